/// @file
/// @brief Loads the epilogue's sources while the tensor cores are still busy.
#pragma once

#include "common/epilogue.cuh"
#include "wgmma/constants.cuh"

namespace cutlass_py {

/// @brief One thread's share of the sources of `kOutputAtoms` x 16 rows of a tile.
///
/// The host picks the sources that registers can hold, with a bit for each. A row that every row repeats,
/// such as a bias, is spread over the warp's lanes (`kEarlyRows`). In a transposed product a bias is a
/// column, of which a thread needs two values an atom (`kEarlyColumns`). A whole matrix is held like the sums
/// (`kEarlyMatrices`). All are kept as loaded, since converting them would wait for memory. The rest load
/// when they are needed.
class TileSources {
 public:
  /// @brief The loads of a matrix come in parts, since a long run of them would stall the warp.
  static constexpr int kParts = kEarlyMatrices ? 4 : 0;

  Epilogue const epilogue;

  DEVICE TileSources(Params const& params, Batch batch, int first_row, int first_column)
      : epilogue{params, batch, first_row + lane() / 4, first_column + lane() % 4 * 2} {
    for_each(kEarlyRows, [&](auto const& source, int slot) {
#pragma unroll
      for (int i = 0; i < ceil_div(kOutputN, kWarpColumns); ++i) {
        int const column = first_column + kWarpColumns * i + 2 * lane();
        held_[slot][i] = load_pair(source, source.at(batch, 0, column), params.n - column);
      }
    });
    for_each(kEarlyColumns, [&](auto const& source, int slot) {
#pragma unroll
      for (int i = 0; i < 2 * kOutputAtoms; ++i) {
        int const row = i / 2 * kAtomRows + i % 2 * 8;
        held_[slot][i] = load_pair(source, epilogue.locate(source, row, 0), epilogue.valid(row, 0) > 0);
      }
    });
  }

  DEVICE void load(int part) {
    for_each(kEarlyMatrices, [&](auto const& source, int slot) {
#pragma unroll
      for (int i = 0; i < kPairs; ++i) {
        int const row = i / kPairsPerAtom * kAtomRows + i % 2 * 8, column = i % kPairsPerAtom / 2 * 8;
        if (i * kParts / kPairs == part)
          held_[slot][i] =
              load_pair(source, epilogue.locate(source, row, column), epilogue.valid(row, column));
      }
    });
  }

  /// @brief The inputs of this thread's two pairs in a block of 16 x 8. Call it with the whole warp.
  DEVICE Vector<Epilogue::Inputs<2>, 2> inputs(int atom, int column) const {
    // The compiler drops the loads whose values are replaced below.
    Vector<Epilogue::Inputs<2>, 2> inputs;
    for (int half = 0; half < 2; ++half)
      inputs[half] = epilogue.fetch<2>(kAtomRows * atom + 8 * half, column);
    for_each(kEarlyRows, [&](auto const& source, int slot) {
      Held pair;
      for (int i = 0; i < (sizeof(*source.data) + 1) / 2; ++i)
        pair[i] =
            __shfl_sync(~0u, held_[slot][column / kWarpColumns][i], column % kWarpColumns / 2 + lane() % 4);
      for (int half = 0; half < 2; ++half) supply(inputs[half], source, slot, pair);
    });
    for_each(kEarlyColumns, [&](auto const& source, int slot) {
      for (int half = 0; half < 2; ++half) supply(inputs[half], source, slot, held_[slot][2 * atom + half]);
    });
    for_each(kEarlyMatrices, [&](auto const& source, int slot) {
      for (int half = 0; half < 2; ++half)
        supply(inputs[half], source, slot, held_[slot][atom * kPairsPerAtom + column / 4 + half]);
    });
    return inputs;
  }

 private:
  static constexpr int kPairsPerAtom = kOutputN / 4, kPairs = kOutputAtoms * kPairsPerAtom;
  static constexpr int kWarpColumns = 2 * kWarpThreads;  ///< Of an early row, with a pair in each lane.
  using Held = Vector<uint32_t, 2>;

  static DEVICE int lane() { return threadIdx.x % kWarpThreads; }

  template <class Visit>
  DEVICE void for_each(int slots, Visit visit) const {
    epilogue.params.sources.for_each([&](auto const& source, int slot) {
      if constexpr (2 * sizeof(*source.data) <= sizeof(Held))
        if (slots >> slot & 1) visit(source, slot);
    });
  }

  template <class Source, class Element>
  static DEVICE Held load_pair(Source const& source, Element const* first, int valid) {
    auto const pair = source.template load<2, Bits<2 * sizeof(Element)>>(first, valid);
    return {{pair[0], pair[sizeof(Element) / 4]}};
  }

  template <class Source>
  static DEVICE void supply(Epilogue::Inputs<2>& inputs, Source const&, int slot, Held held) {
    using Element = typename Source::Element;
    auto const elements = bit_cast<Vector<Element, sizeof(Held) / sizeof(Element)>>(held);
    for (int i = 0; i < 2; ++i)
      inputs.values[i][slot] =
          convert<Compute, kRounding>(elements[Source::kColumnStep == Step::kZero ? 0 : i]);
  }

  Held held_[kSourceCount + 1][kPairs];
};

}  // namespace cutlass_py
