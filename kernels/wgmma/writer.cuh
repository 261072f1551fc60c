/// @file
/// @brief Takes a warp's `wgmma` accumulators through the epilogue to global memory.
#pragma once

#include "wgmma/column_store.cuh"
#include "wgmma/instruction.cuh"
#include "wgmma/ptx.cuh"
#include "wgmma/ring.cuh"
#include "wgmma/row_store.cuh"
#include "wgmma/sources.cuh"
#include "wgmma/staged_lines.cuh"
#include "wgmma/strip_store.cuh"

namespace cutlass_py {

/// @brief Writes 16 rows at a time, in pieces of `kPieceColumns`. Each warp has its own `kStagingBytes`.
///
/// An aligned row-major D goes by TMA (`kStoreByTma`), and so does an elastic kernel's column-major one, by
/// `ColumnStore` (`kStoreByColumns` too). Any other row-major D goes by `RowStore` (`kStoreByRows`), a
/// weight-only kernel's column-major one by `store_strips` (`kStoreByStrips`), and the rest straight from
/// registers. With `kDeferStores`, the finished outputs wait in registers, and leave while the next tile's
/// products run.
class Writer {
 public:
  using Sums = wgmma::Accumulators[kAtoms];
  static constexpr int kHeldPieces = kDeferStores ? kOutputN / kPieceColumns : 0;

  DEVICE Writer(Params const& params, Ring const& ring, ptx::TensorMap const& map, int warp, char* staging,
                uint64_t policy)
      : params_(params), ring_(ring), map_(map), warp_(warp), staging_(staging), policy_(policy) {}

  /// @brief The pieces held from the tile before must have been stored.
  DEVICE void write(Sums const& sums, TileSources const& sources, Tile const& tile, int atom, int first_row) {
    // Deferred outputs are made even past the edge: only then can the compiler see that the old ones are
    // dead.
    int const stored_row = kStoreByColumns ? first_row & -kAtomRows : first_row;
    if (!kDeferStores && stored_row >= tile.row_end) return;
    // Groups along M or N share one D.
    Batch const batch = kGroupAxis == Axis::kM || kGroupAxis == Axis::kN ? Batch{} : tile.output_batch;
    int const first_column = tile.column, rows = tile.row_end - stored_row;
    int const columns = min(ring_.tile_n() >> kGatedB, tile.column_end - first_column);
#pragma unroll
    for (int piece = 0; piece < kOutputN; piece += kPieceColumns) {
      if (!kDeferStores && piece >= columns) break;
      Outputs const outputs = evaluate(sums, sources, atom, piece);
      if constexpr (kDeferStores) {
        held_[piece / kPieceColumns] = bit_cast<Held>(outputs);
      } else if constexpr (kStoreByTma) {
        store_by_tma(outputs, {first_column + piece, stored_row, batch.inner, batch.outer}, rows,
                     columns - piece);
      } else if constexpr (kStoreByStrips) {
        store_strips(outputs, staging_, params_.d.at(batch, first_row, first_column + piece),
                     params_.d.column_stride(), rows, columns - piece);
      } else if constexpr (kStoreByRows) {
        int const start = piece - piece % Rows::kColumns;
        Rows const staged{staging_, params_.d.at(batch, first_row, first_column + start),
                          params_.d.row_stride()};
        for_each_pair(piece, [&](int i, int row, int column) {
          for (int j = 0; j < 2; ++j)
            staged.put(lane() / 4 + row, lane() % 4 * 2 + column - start + j, outputs[i][j]);
        });
        int const end = piece + kPieceColumns;
        if (end % Rows::kColumns == 0 || end >= columns) staged.flush(rows, columns - start);
      } else {
        for_each_pair(piece, [&](int i, int row, int column) {
          if constexpr (kGroupAxis != Axis::kN && !kElastic)
            sources.epilogue.store(kAtomRows * atom + row, column, outputs[i]);
          else
            for (int j = 0; j < 2; ++j)
              if (lane() % 4 * 2 + column + j < columns)
                sources.epilogue.store<1>(kAtomRows * atom + row, column + j, {outputs[i][j]});
        });
      }
    }
    if constexpr (kDeferStores) {
      held_at_ = {first_column, stored_row, batch.inner, batch.outer};
      held_rows_ = rows, held_columns_ = stored_row < tile.row_end ? columns : 0;
    }
  }

  /// @brief Stores a piece that `write` held back. Call it for each while the tensor cores are busy.
  DEVICE void store_held(int piece) {
    int const columns = held_columns_ - piece * kPieceColumns;
    if (columns <= 0) return;
    int4 const at = {held_at_.x + piece * kPieceColumns, held_at_.y, held_at_.z, held_at_.w};
    store_by_tma(bit_cast<Outputs>(held_[piece]), at, held_rows_, columns);
  }

  DEVICE void finish() {
#pragma unroll
    for (int piece = 0; piece < kHeldPieces; ++piece) store_held(piece);
    // Shared memory must outlive the stores that read it.
    if (kStoreByTma && ptx::elect_one()) ptx::wait_for_store_reads<0>();
  }

 private:
  static constexpr int kPairs = kPieceColumns / 4, kPieceBytes = kPieceColumns * sizeof(ElementD);
  static constexpr int kBuffers = kStoreByTma ? kStagingBytes / (kWarpRows * kPieceBytes) : 1;
  using Outputs = Vector<Vector<ElementD, 2>, kPairs>;
  using Held = Bits<sizeof(Outputs)>;
  using Rows = RowStore<256>;
  static_assert(kBuffers >= 1 && (!kStoreByRows || kStagingBytes >= Rows::kBytes), "too little staging");

  static DEVICE int lane() { return threadIdx.x % kWarpThreads; }

  /// Visits this thread's pairs of a piece, with their offsets from its first element of the tile.
  template <class Visit>
  static DEVICE void for_each_pair(int piece, Visit visit) {
#pragma unroll
    for (int i = 0; i < kPairs; ++i)
      if (piece + i / 2 * 8 < kOutputN) visit(i, i % 2 * 8, piece + i / 2 * 8);
  }

  static DEVICE Outputs evaluate(Sums const& sums, TileSources const& sources, int atom, int piece) {
    Vector<Epilogue::Inputs<2>, 2> inputs[kPairs / 2];
    Outputs outputs;
    for_each_pair(piece, [&](int i, int row, int column) {
      if (row == 0) inputs[i / 2] = sources.inputs(atom, column);
    });
    for_each_pair(piece, [&](int i, int row, int column) {
      auto const ups = sums[atom + kGatedA].pair(row, column + kGatedB * kOutputN);
      outputs[i] = sources.epilogue.apply(sums[atom].pair(row, column), inputs[i / 2][i % 2], ups);
    });
    return outputs;
  }

  /// The offset of an element in a buffer that TMA reads with the swizzle of `kPieceBytes`.
  static DEVICE int swizzled(int row, int column) {
    return swizzled_offset<kPieceBytes>(row, column * sizeof(ElementD));
  }

  /// A template, so that only the branch taken has to compile.
  template <class AnyOutputs>
  DEVICE void store_by_tma(AnyOutputs const& outputs, int4 at, int rows, int columns) {
    int const buffer = buffer_;
    buffer_ = buffer_ + 1 == kBuffers ? 0 : buffer_ + 1;
    if (ptx::elect_one()) ptx::wait_for_store_reads<kBuffers - 1>();
    if constexpr (kStoreByColumns)
      ColumnStore{params_, map_, policy_, warp_}(outputs, staging_, buffer, at, columns);
    else
      store_rows(outputs, staging_ + buffer * kWarpRows * kPieceBytes, at, rows, columns);
  }

  DEVICE void store_rows(Outputs const& outputs, char* buffer, int4 at, int rows, int columns) const {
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
    // A whole box would reach into the next group, or the next tile.
    bool const is_cut = (kGroupAxis == Axis::kM && rows < kWarpRows) || (kElastic && columns < kPieceColumns);
    if (is_cut)
      store_lines<kPieceBytes>(buffer, params_.d.at({at.w, at.z}, at.y, at.x), params_.d.row_stride(),
                               min(rows, kWarpRows), columns);
    if (ptx::elect_one()) {
      if (!is_cut) map_.store(ptx::shared_address(buffer), at, policy_);
      ptx::commit_stores();
    }
  }

  Params const& params_;
  Ring const& ring_;
  ptx::TensorMap const& map_;
  int const warp_;
  char* const staging_;
  uint64_t const policy_;
  int buffer_ = 0;
  Held held_[kHeldPieces + 1];
  int4 held_at_;
  int held_rows_, held_columns_ = 0;
};

}  // namespace cutlass_py
