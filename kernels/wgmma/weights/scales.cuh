/// @file
/// @brief Brings each consumer thread the scales and zero points of its rows, straight from global memory.
///
/// They may have any strides and are a small part of the traffic, so they do not go through the ring.
#pragma once

#include "common/schedulers/grid.cuh"
#include "wgmma/instruction.cuh"
#include "wgmma/weights/decode.cuh"

namespace cutlass_py {

using ScaleElement = decltype(Params::a_scale)::Element;

/// @brief The entries of a table of blocks for a thread's rows, as loaded: converting them would wait.
template <class Table>
class BlockEntries {
 public:
  /// @param up_table That of a gate's partner, if there is one.
  /// @param row The thread's first.
  DEVICE BlockEntries(Table const& table, Table const& up_table, Tile const& tile, int row)
      : table_(table), up_table_(up_table), batch_(tile.batch), row_(row), last_row_(tile.row_end - 1) {}

  DEVICE void load(int block) {
#pragma unroll
    for (int i = 0; i < 2 * kAtoms; ++i) held_[i] = *locate(i, block);
  }

  DEVICE void prefetch(int block) const {
#pragma unroll
    for (int i = 0; i < 2 * kAtoms; ++i) asm volatile("prefetch.global.L2 [%0];" ::"l"(locate(i, block)));
  }

  DEVICE Vector<float, 2> operator[](int atom) const {
    return {convert<float>(held_[2 * atom]), convert<float>(held_[2 * atom + 1])};
  }

 private:
  DEVICE auto const* locate(int i, int block) const {
    unsigned const row = min(row_ + i / 2 % kOutputAtoms * kAtomRows + i % 2 * kRowGap, last_row_);
    return (i / 2 < kOutputAtoms ? table_ : up_table_).at(batch_, row / kBlockRows, block);
  }

  Table const &table_, &up_table_;
  Batch const batch_;
  int const row_, last_row_;
  typename Table::Element held_[2 * kAtoms];
};

/// @brief Stands for the `BlockEntries` of zero points where there is only one.
struct OneZero {
  DEVICE void load(int) {}
  DEVICE void prefetch(int) const {}
  DEVICE Vector<float, 2> operator[](int) const { return {kZeroPoint, kZeroPoint}; }
};

template <class AnyParams>
DEVICE auto zero_points(AnyParams const& params, Tile const& tile, int row) {
  if constexpr (!kHasZeroTable)
    return OneZero{};
  else if constexpr (kGatedA)
    return BlockEntries(params.a_zero, params.a_up_zero, tile, row);
  else
    return BlockEntries(params.a_zero, params.a_zero, tile, row);
}

template <class AnyParams>
DEVICE auto const& up_scales(AnyParams const& params) {
  if constexpr (kGatedA)
    return params.a_up_scale;
  else
    return params.a_scale;
}

/// @brief What both kinds of scaling read.
struct BlockTables {
  BlockEntries<decltype(Params::a_scale)> scales;
  decltype(zero_points(*static_cast<Params*>(nullptr), Tile{}, 0)) zeros;

  DEVICE BlockTables(Params const& params, Tile const& tile, int row)
      : scales(params.a_scale, up_scales(params), tile, row), zeros(zero_points(params, tile, row)) {}

  DEVICE void load(int block) { scales.load(block), zeros.load(block); }
  DEVICE void prefetch(int block) const { scales.prefetch(block), zeros.prefetch(block); }
};

/// @brief For blocks that span K. The weights stay exact, and the sums are scaled.
class RowScaling {
 public:
  Decoder<void> decoders[kAtoms];

  DEVICE RowScaling(Params const& params, Tile const& tile, int row) : tables_(params, tile, row) {
    tables_.load(0);
#pragma unroll
    for (int atom = 0; atom < kAtoms; ++atom) decoders[atom] = {{1, 1}, tables_.zeros[atom]};
  }

  static DEVICE void prefetch(Params const& params, Tile const& tile, int row) {
    BlockTables(params, tile, row).prefetch(0);
  }

  DEVICE void reach(int) {}

  DEVICE void finish(wgmma::Accumulators& sums, int atom) const {
    Vector<float, 2> const scales = tables_.scales[atom];
#pragma unroll
    for (int i = 0; i < sums.kRegisters; ++i) sums.registers[i] *= scales[i / 2 % 2];
  }

 private:
  BlockTables tables_;
};

/// @brief For blocks that divide K.
///
/// K is cut into *spans*, each within one block and one step. The four lanes that share their rows each load
/// one span of a *round*, a round before it is needed, and lend it to the others in turn.
class BlockScaling {
 public:
  Decoder<ScaleElement> decoders[kAtoms];  ///< Of the current span.

  DEVICE BlockScaling(Params const& params, Tile const& tile, int row)
      : tables_(params, tile, row), k_(tile.k_begin + threadIdx.x % 4 * kSpan), last_k_(tile.k_end - 1) {
    tables_.load(block(0));
    prefetch_rounds();
  }

  /// @brief Asks L2 for a tile's first rounds.
  static DEVICE void prefetch(Params const& params, Tile const& tile, int row) {
    BlockScaling const scaling(params, tile, row, 0);
    scaling.tables_.prefetch(scaling.block(0));
    scaling.prefetch_rounds();
  }

  /// @brief Call it with the whole warp before each of a step's instructions is decoded, in order.
  DEVICE void reach(int instruction) {
    if (instruction * kInstructionK % kSpan != 0) return;
    int const in_step = instruction * kInstructionK / kSpan,
              lane = kSpans % 4 == 0 ? in_step % 4 : span_++ % 4;
    if (in_step % 4 == 0 && lane == 0) {
#pragma unroll
      for (int atom = 0; atom < kAtoms; ++atom) round_[atom] = {tables_.scales[atom], tables_.zeros[atom]};
      k_ += kRound;
      tables_.load(block(0)), tables_.prefetch(block(kRoundsAhead));
    }
#pragma unroll
    for (int atom = 0; atom < kAtoms; ++atom) decoders[atom] = round_[atom].of_lane(lane);
  }

  DEVICE void finish(wgmma::Accumulators&, int) const {}

 private:
  /// The greatest power of two that divides both.
  static constexpr int kSpan = (kBlockK | kTileK) & -(kBlockK | kTileK), kSpans = kTileK / kSpan;
  static constexpr int kRound = 4 * kSpan;
  static constexpr int kRoundsAhead = ceil_div(1024, kRound);  ///< A round is shorter than memory's latency.

  DEVICE BlockScaling(Params const& params, Tile const& tile, int row, int)
      : tables_(params, tile, row), k_(tile.k_begin + threadIdx.x % 4 * kSpan), last_k_(tile.k_end - 1) {}

  /// Past the end of K, B is zero, and any scale will do.
  DEVICE int block(int rounds_on) const {
    return unsigned(min(k_ + rounds_on * kRound, last_k_)) / (kBlockK + !kBlockK);
  }

  DEVICE void prefetch_rounds() const {
#pragma unroll 1
    for (int round = 1; round <= kRoundsAhead; ++round) tables_.prefetch(block(round));
  }

  BlockTables tables_;
  Decoder<ScaleElement> round_[kAtoms];
  int k_;  ///< Where this lane's span of the loaded round starts.
  int const last_k_;
  unsigned span_ = 0;
};

using Scaling = Conditional<kBlockK == 0, RowScaling, BlockScaling>;

}  // namespace cutlass_py
