/// @file
/// @brief `D = epilogue(A)`, element by element, for operands that strides alone cannot describe: sub-byte,
/// interleaved, conjugated, planar or indexed. It unpacks a product's factors, or packs its result.
#include "common/epilogue.cuh"
#include "common/schedulers/grid.cuh"

namespace cutlass_py {

using host::kGathers, host::kScatters;            ///< Whether A, and D, have indices.
using host::kSpreadBits, host::kComplementFirst;  ///< See `read_input`.
using host::kThreads, host::kTileM, host::kTileN;

/// @brief How one operand is stored. A sub-byte element's `Tensor` is of the byte type that holds its value.
struct Encoding {
  int64_t imaginary;  ///< If `planar`, from a real part to its imaginary part.
  int group_rows, group_columns, bits;
  int rows, columns;  ///< On an axis that goes through indices, how many there are to pick from; else 0.
  bool planar, conjugate, reordered;

  template <class AnyTensor, class Element = typename AnyTensor::Element>
  DEVICE Element read(AnyTensor const& tensor, int const* indices, Batch batch, int row, int column) const {
    if (!pick(indices, row, column)) return {};
    int64_t const index = locate(tensor, batch, row, column);
    if constexpr (kIsComplex<Element>) {
      auto const* parts = reinterpret_cast<typename Element::Real const*>(tensor.data);
      Element const value = planar ? Element{parts[index], parts[index + imaginary]} : tensor.data[index];
      return conjugate ? op::conjugate(value) : value;
    } else if constexpr (kOneOf<Element, int8_t, uint8_t>) {
      // By way of the top of a byte, from which the shift back extends the sign.
      int64_t const bit = index * bits;
      return Element(uint32_t(tensor.data[bit >> 3]) << (8 - bits - (bit & 7))) >> (8 - bits);
    } else {
      return tensor.data[index];
    }
  }

  template <class AnyTensor, class Element>
  DEVICE void write(AnyTensor const& tensor, int const* indices, Batch batch, int row, int column,
                    Element value) const {
    if (!pick(indices, row, column)) return;
    int64_t const index = locate(tensor, batch, row, column);
    if constexpr (kIsComplex<Element>) {
      if (planar) {
        auto* parts = reinterpret_cast<typename Element::Real*>(tensor.data);
        parts[index] = value.real, parts[index + imaginary] = value.imag;
        return;
      }
    } else if constexpr (kOneOf<Element, int8_t, uint8_t>) {
      if (bits < 8) return write_bits(tensor.data, index * bits, value);
    }
    tensor.data[index] = value;
  }

 private:
  /// Puts an indexed coordinate through `indices`, and says whether the element then exists.
  DEVICE bool pick(int const* indices, int& row, int& column) const {
    if (indices && rows) return unsigned(row = indices[row]) < rows;
    if (indices && columns) return unsigned(column = indices[column]) < columns;
    return true;
  }

  /// Where CUTLASS's `reorder_column` puts a column of a B whose rows interleave by `group`.
  static DEVICE int reorder(int column, int group) {
    int const quarter = group / 4, place = column % group;
    return column - place + place % quarter / 2 * 8 + place / quarter * 2 + place % 2;
  }

  template <class AnyTensor>
  DEVICE int64_t locate(AnyTensor const& tensor, Batch batch, int row, int column) const {
    if (reordered && group_rows > 1) column = reorder(column, group_rows);
    if (reordered && group_columns > 1) row = reorder(row, group_columns);
    return batch.outer * tensor.outer_stride + batch.inner * tensor.inner_stride +
           row / group_rows * tensor.row_stride() + row % group_rows +
           column / group_columns * tensor.column_stride() + column % group_columns;
  }

  /// Saturates. Other threads own the rest of the word, so only atomics may change it.
  template <class Byte>
  DEVICE void write_bits(Byte* data, int64_t bit, Byte value) const {
    int const mask = (1 << bits) - 1, most = mask >> kIsSigned<Byte>;
    uint64_t const address = reinterpret_cast<uint64_t>(data + (bit >> 3));
    auto* const word = reinterpret_cast<uint32_t*>(address & ~3ull);
    int const shift = 8 * (address & 3) + (bit & 7);
    atomicAnd(word, ~(uint32_t(mask) << shift));
    atomicOr(word, uint32_t(min(max(int(value), -most - 1), most) & mask) << shift);
  }
};

struct Encodings {
  Encoding a, d, sources[kSourceCount + 1];
};

/// @brief The indices of A and of D, or null.
template <class AnyParams>
DEVICE Vector<int const*, 2> indices_of(AnyParams const& params) {
  Vector<int const*, 2> indices = {};
  if constexpr (kGathers) indices[0] = params.a_indices.data;
  if constexpr (kScatters) indices[1] = params.d_indices.data;
  return indices;
}

/// @brief An element of A. With `kSpreadBits`, a bit becomes two columns: itself and its complement, or with
/// `kComplementFirst` the other way round. The product of those two forms counts the bits that differ.
template <class AnyTensor>
DEVICE auto read_input(AnyTensor const& a, Encoding const& encoding, int const* indices, Batch batch, int row,
                       int column) {
  if constexpr (kSpreadBits)
    return uint8_t(encoding.read(a, indices, batch, row, column / 2) ^ (column + kComplementFirst) % 2);
  else
    return encoding.read(a, indices, batch, row, column);
}

extern "C" __global__ void __launch_bounds__(kThreads)
    recode(__grid_constant__ Params const params, __grid_constant__ TileGrid const grid,
           __grid_constant__ Encodings const encodings) {
  Tile const tile = grid.locate<kTileM, kTileN>(params, blockIdx.x);
  int const column = tile.column + threadIdx.x % kTileN, end = min(tile.row + kTileM, params.m);
  follow_previous_kernel();
  if (column >= params.n) return;

  int const *const gathered = indices_of(params)[0], *const scattered = indices_of(params)[1];
  for (int row = tile.row + threadIdx.x / kTileN; row < end; row += kThreads / kTileN) {
    Epilogue::Inputs<1> inputs;
    params.sources.for_each([&](auto const& source, int slot) {
      inputs.values[0][slot] = convert<Compute, kRounding>(
          encodings.sources[slot].read(source, scattered, tile.batch, row, column));
    });
    Vector<Accumulator, 1> const value = {
        read_input(params.a, encodings.a, gathered, tile.batch, row, column)};
    encodings.d.write(params.d, scattered, tile.batch, row, column, Epilogue{params}.apply(value, inputs)[0]);
  }
}

}  // namespace cutlass_py
