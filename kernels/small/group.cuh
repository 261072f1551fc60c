/// @file
/// @brief What a block of a `small` kernel holds, and its copies to and from shared memory.
#pragma once

#include "common/params.cuh"
#include "mma/ptx.cuh"
#include "mma/store_run.cuh"

namespace cutlass_py {

using host::kFixed;    ///< Whether the `Layout` is compiled in, as it must be for tiny matrices to be fast.
using host::kSlabs;    ///< Whether a matrix is a slab of a long A's and D's rows.
using host::kThreads;  ///< Of a block.

/// @brief Where the matrices of A, B or D lie in shared memory.
struct Staging {
  int offset, pitch;
  int capacity;      ///< Matrices: the block's, or 1 if the whole batch shares one.
  Divisor lines;     ///< Of one matrix: its rows, or its columns if those are contiguous.
  Divisor accesses;  ///< That copy one line.
};

/// @brief The sizes that `families/small/` works out.
struct Layout {
  int m, n, k;  ///< Of one matrix, or one slab.
  int group;    ///< Matrices in a block.
  /// A matrix is cut into parts, one for each worker: so many down, across, and in all.
  int parts_m;
  Divisor parts_n, parts;
  Staging a, b, d;
};

/// @brief The quotient and the remainder. By a constant, the compiler finds a shorter way than `Divisor`'s.
DEVICE int2 divide(unsigned dividend, Divisor const& by) {
  return kFixed ? int2{int(dividend / by.value), int(dividend % by.value)} : by.divide(dividend);
}

/// @brief A block's share of the problem.
struct Share {
  int first, count;  ///< The first of its matrices, and how many.
  int row, rows;     ///< The first of the rows that it takes of each, and how many.

  /// @param slabs Of one matrix.
  DEVICE Share(Params const& params, Layout const& layout, Divisor const& slabs) {
    if constexpr (kSlabs) {
      auto const [matrix, slab] = slabs.divide(blockIdx.x);
      first = matrix, count = 1, row = slab * layout.m, rows = min(layout.m, params.m - row);
    } else {
      first = blockIdx.x * layout.group, count = min(layout.group, params.batches - first);
      row = 0, rows = layout.m;
    }
  }
};

/// @brief The block's matrices of A, B or D in shared memory.
/// @tparam kDense Whether there are no gaps between the elements in global memory.
/// @tparam kFlat Whether there is no padding here either. The group is then one run of bytes. It lies at its
///   global address modulo 16, and so moves in whole vectors whatever the matrices' size.
/// @tparam kSliced Whether it holds just the share's rows.
template <class AnyTensor, int kAlignment, bool kDense, bool kFlat, bool kSliced>
class Group {
  using Element = typename AnyTensor::Element;
  static constexpr bool kRowMajor = !AnyTensor::kColumnMajor;
  static constexpr int kAccessBytes = AnyTensor::kAccess * sizeof(Element);

 public:
  DEVICE Group(Params const& params, AnyTensor const& tensor, Staging const& staging, int group,
               Share const& share)
      : params(params),
        tensor(tensor),
        staging(staging),
        first(!kSlabs && staging.capacity < group ? 0 : share.first),
        row(kSliced ? share.row : 0),
        lines(kSliced && kRowMajor ? share.rows : min(share.count, staging.capacity) * staging.lines.value),
        global(reinterpret_cast<char*>(tensor.at(params.batch(first), row))),
        shift(kFlat ? misalignment(global) & -kAlignment : 0),
        staged(shared_memory() + staging.offset + shift) {}

  DEVICE SharedMatrix<Element, kRowMajor, 0, kAlignment> operator[](int matrix) const {
    return {staged + (staging.capacity > 1 ? matrix * staging.lines.value * staging.pitch : 0),
            staging.pitch};
  }

  DEVICE void request() const {
    if constexpr (kFlat) {
#pragma unroll
      for (int start = 0; start < most_lines() * staging.pitch; start += 16 * kThreads) {
        int const at = start + 16 * threadIdx.x - shift;
        copy_async<16>(staged + at, global + at, 16, at + 16 <= lines * staging.pitch);
      }
    } else {
      for_each_access([](char* in_shared, char* in_global, bool exists) {
        copy_async<kAccessBytes>(in_shared, in_global, kAccessBytes, exists);
      });
    }
  }

  /// @brief Copies what follows a run's last whole vector, as the array may end there. It waits for memory.
  DEVICE void copy_rest(int warp) const {
    if constexpr (kFlat && kAlignment < 16) {
      int const bytes = lines * staging.pitch, at = (shift + bytes & -16) - shift + threadIdx.x % 32;
      if (threadIdx.x / 32 == warp && at >= 0 && at < bytes) staged[at] = global[at];
    }
  }

  DEVICE void store() const {
    if constexpr (kFlat) {
      store_run<kAlignment, kThreads>(global, staged, lines * staging.pitch, most_lines() * staging.pitch);
    } else {
      for_each_access([](char* in_shared, char* in_global, bool exists) {
        if (exists) copy_bytes<kAccessBytes>(in_global, in_shared);
      });
    }
  }

 private:
  /// A bound on `lines` that lets the loops of a fixed layout unroll.
  DEVICE int most_lines() const { return kFixed ? staging.capacity * staging.lines.value : lines; }

  /// Visits the shared and global addresses of each of this thread's accesses, and whether it exists.
  template <class Visit>
  DEVICE void for_each_access(Visit visit) const {
#pragma unroll kFixed ? 16 : 4
    for (int start = 0; start < most_lines() * staging.accesses.value; start += kThreads) {
      int const index = start + threadIdx.x;
      auto const [line, part] = divide(index, staging.accesses);
      auto const [matrix, across] = kSlabs ? int2{0, line} : divide(line, staging.lines);
      int const along = part * AnyTensor::kAccess;
      auto* const strided = tensor.at(params.batch(first + matrix), row + (kRowMajor ? across : along),
                                      kRowMajor ? along : across);
      visit(staged + line * staging.pitch + part * kAccessBytes,
            kDense ? global + index * kAccessBytes : reinterpret_cast<char*>(strided),
            index < lines * staging.accesses.value);
    }
  }

  Params const& params;
  AnyTensor const& tensor;
  Staging const& staging;
  int const first, row;
  int const lines;  ///< Of all the matrices.
  char* const global;
  int const shift;
  char* const staged;
};

}  // namespace cutlass_py
