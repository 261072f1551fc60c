/// @file
/// @brief Takes a warp's `wgmma` accumulators through the epilogue to global memory.
#pragma once

#include "common/epilogue.cuh"
#include "common/row_store.cuh"
#include "hopper/mma.cuh"
#include "hopper/ptx.cuh"

namespace cutlass_py {

/// @brief Writes 16 rows at a time, in pieces of `kPieceColumns`. Each warp has its own `kStagingBytes`, so
/// warps never wait for one another.
///
/// An aligned row-major D goes by TMA (`kStoreByTma`), any other row-major D by `RowStore`
/// (`kStoreByRows`), and the rest straight from registers. With `kDeferStores`, the finished outputs wait in
/// registers, and leave while the next tile's products run.
class Writer {
 public:
  DEVICE Writer(Params const& params, ptx::TensorMap const& map, char* staging, uint64_t policy)
      : params_(params), map_(map), staging_(staging), policy_(policy) {}

  /// @brief Starts to bring in the sources' part of 16 rows, so that `write` does not wait on memory.
  DEVICE void prefetch(Batch batch, int first_row, int first_column) const {
    int const columns = min(kTileN, params_.n - first_column);
    params_.sources.for_each([&](auto source, int) {
      using Source = decltype(source);
      constexpr int kSize = sizeof(typename Source::Element), kSector = 32 / kSize;
      if constexpr (Source::kRowMajor && Source::kRowStep == Step::kZero) {
        if (lane() * kSector < columns)
          ptx::prefetch_l1(source.at(batch, 0, first_column + lane() * kSector));
      } else if constexpr (Source::kRowMajor) {
        if (lane() < min(16, params_.m - first_row))
          ptx::prefetch_l2(source.at(batch, first_row + lane(), first_column), columns * kSize);
        __syncwarp();
      }
    });
  }

  DEVICE void write(wgmma::Accumulators const& sums, Batch batch, int first_row, int first_column) {
    store_all_held();
    if (first_row >= params_.m) return;
    Epilogue const epilogue{params_, batch, first_row + lane() / 4, first_column + lane() % 4 * 2};
    int const columns = min(kTileN, params_.n - first_column);
#pragma unroll
    for (int piece = 0; piece < kTileN; piece += kPieceColumns) {
      if (!kDeferStores && piece >= columns) break;
      Outputs const outputs = evaluate(epilogue, sums, piece);
      if constexpr (kDeferStores) {
        held_[piece / kPieceColumns] = outputs;
      } else if constexpr (kStoreByTma) {
        store_by_tma(outputs, {first_column + piece, first_row, batch.inner, batch.outer});
      } else if constexpr (kStoreByRows) {
        int const start = piece - piece % Rows::kColumns;
        Rows const rows{staging_, params_.d.at(batch, first_row, first_column + start),
                        params_.d.row_stride()};
        for_each_pair(piece, [&](int i, int row, int column) {
          for (int j = 0; j < 2; ++j)
            rows.put(lane() / 4 + row, lane() % 4 * 2 + column - start + j, outputs[i][j]);
        });
        int const end = piece + kPieceColumns;
        if (end % Rows::kColumns == 0 || end >= columns) rows.flush(params_.m - first_row, columns - start);
      } else {
        for_each_pair(piece, [&](int i, int row, int column) { epilogue.store(row, column, outputs[i]); });
      }
    }
    if constexpr (kDeferStores) {
      held_at_ = {first_column, first_row, batch.inner, batch.outer};
      held_count_ = ceil_div(columns, kPieceColumns);
    }
  }

  /// @brief Stores one of the pieces that `write` held back. Call it while the tensor cores are busy.
  DEVICE void store_one_held() {
    if constexpr (kDeferStores) {
      if (held_count_ <= 0) return;
      store_by_tma(held_[0], held_at_);
      held_at_.x += kPieceColumns, --held_count_;
      // Registers cannot be indexed at run time, so the queue moves up instead.
#pragma unroll
      for (int i = 1; i < kHeldPieces; ++i) held_[i - 1] = held_[i];
    }
  }

  DEVICE void finish() {
    store_all_held();
    // Shared memory must outlive the stores that read it.
    if (kStoreByTma && lane() == 0) ptx::wait_for_store_reads<0>();
  }

 private:
  static constexpr int kPairs = kPieceColumns / 4, kRowBytes = kPieceColumns * sizeof(ElementD);
  static constexpr int kBuffers = kStoreByTma ? kStagingBytes / (16 * kRowBytes) : 1;
  static constexpr int kHeldPieces = kDeferStores ? kTileN / kPieceColumns : 1;
  using Outputs = Vector<Vector<ElementD, 2>, kPairs>;
  using Rows = RowStore<256>;

  static DEVICE int lane() { return threadIdx.x % 32; }

  /// Visits this thread's pairs of a piece, with their offsets from its first element of the tile.
  template <class Visit>
  static DEVICE void for_each_pair(int piece, Visit visit) {
#pragma unroll
    for (int i = 0; i < kPairs; ++i)
      if (piece + i / 2 * 8 < kTileN) visit(i, i % 2 * 8, piece + i / 2 * 8);
  }

  static DEVICE Outputs evaluate(Epilogue const& epilogue, wgmma::Accumulators const& sums, int piece) {
    Epilogue::Inputs<2> inputs[kPairs];
    Outputs outputs;
    for_each_pair(piece, [&](int i, int row, int column) { inputs[i] = epilogue.fetch<2>(row, column); });
    for_each_pair(piece, [&](int i, int row, int column) {
      outputs[i] = epilogue.apply(sums.pair(row, column), inputs[i]);
    });
    return outputs;
  }

  DEVICE void store_all_held() {
#pragma unroll 1
    while (kDeferStores && held_count_ > 0) store_one_held();
  }

  /// The offset of an element in a buffer that TMA reads with the swizzle of `kRowBytes`.
  static DEVICE int swizzled(int row, int column) {
    int const offset = row * kRowBytes + column * sizeof(ElementD);
    return offset ^ (offset >> 3 & (kRowBytes - 16));
  }

  DEVICE void store_by_tma(Outputs const& outputs, int4 at) {
    char* const buffer = staging_ + buffer_ * 16 * kRowBytes;
    buffer_ = buffer_ + 1 == kBuffers ? 0 : buffer_ + 1;
    if (lane() == 0) ptx::wait_for_store_reads<kBuffers - 1>();
    __syncwarp();
    if constexpr (sizeof(ElementD) == 2 && kPieceColumns % 16 == 0) {
      auto const matrices = bit_cast<Vector<uint4, sizeof(Outputs) / 16>>(outputs);
#pragma unroll
      for (int i = 0; i < kPieceColumns / 16; ++i)
        ptx::store_matrices(ptx::shared_address(buffer) + swizzled(lane() % 16, 16 * i + lane() / 16 * 8),
                            matrices[i]);
    } else {
      for_each_pair(0, [&](int i, int row, int column) {
        *reinterpret_cast<Vector<ElementD, 2>*>(
            buffer + swizzled(lane() / 4 + row, lane() % 4 * 2 + column)) = outputs[i];
      });
    }
    ptx::fence_async_shared();
    __syncwarp();
    if (lane() == 0) map_.store(ptx::shared_address(buffer), at, policy_);
  }

  Params const& params_;
  ptx::TensorMap const& map_;
  char* const staging_;
  uint64_t const policy_;
  int buffer_ = 0;
  Outputs held_[kHeldPieces];
  int4 held_at_;
  int held_count_ = 0;
};

}  // namespace cutlass_py
