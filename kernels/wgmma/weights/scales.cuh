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

  DEVICE void load(int slot, int block) {
#pragma unroll
    for (int i = 0; i < 2 * kAtoms; ++i) held_[slot][i] = *locate(i, block);
  }

  DEVICE void prefetch(int block) const {
#pragma unroll
    for (int i = 0; i < 2 * kAtoms; ++i) asm volatile("prefetch.global.L2 [%0];" ::"l"(locate(i, block)));
  }

  DEVICE Vector<float, 2> operator()(int slot, int atom) const {
    return {convert<float>(held_[slot][2 * atom]), convert<float>(held_[slot][2 * atom + 1])};
  }

 private:
  DEVICE auto const* locate(int i, int block) const {
    unsigned const row = min(row_ + i / 2 % kOutputAtoms * kAtomRows + i % 2 * kRowGap, last_row_);
    return (i / 2 < kOutputAtoms ? table_ : up_table_).at(batch_, row / kBlockRows, block);
  }

  Table const &table_, &up_table_;
  Batch const batch_;
  int const row_, last_row_;
  typename Table::Element held_[kLaneSpans][2 * kAtoms];
};

/// @brief Stands for the `BlockEntries` of zero points where there is only one.
struct OneZero {
  DEVICE void load(int, int) {}
  DEVICE void prefetch(int) const {}
  DEVICE Vector<float, 2> operator()(int, int) const { return {kZeroPoint, kZeroPoint}; }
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

  DEVICE void load(int slot, int block) { scales.load(slot, block), zeros.load(slot, block); }
  DEVICE void prefetch(int block) const { scales.prefetch(block), zeros.prefetch(block); }
};

/// @brief For blocks that span K. The weights stay exact, and the sums are scaled.
class RowScaling {
 public:
  using Decoders = Vector<Decoder<void>, kAtoms>;
  Decoders decoders;

  DEVICE RowScaling(Params const& params, Tile const& tile, int row) : tables_(params, tile, row) {
    tables_.load(0, 0);
#pragma unroll
    for (int atom = 0; atom < kAtoms; ++atom) decoders[atom] = {{}, tables_.zeros(0, atom)};
  }

  static DEVICE void prefetch(Params const& params, Tile const& tile, int row) {
    BlockTables(params, tile, row).prefetch(0);
  }

  DEVICE void reach(int) {}

  DEVICE void finish(wgmma::Accumulators& sums, int atom) const {
    Vector<float, 2> const scales = tables_.scales(0, atom);
#pragma unroll
    for (int i = 0; i < sums.kRegisters; ++i) sums.registers[i] *= scales[i / 2 % 2];
  }

 private:
  BlockTables tables_;
};

/// @brief For blocks that divide K.
///
/// The four lanes that share their rows each load `kLaneSpans` spans of a *round*, a round before they are
/// needed, and lend them to the others in turn.
class BlockScaling {
 public:
  using Decoders = Vector<Decoder<Conditional<kScalesSums, void, ScaleElement>>, kAtoms>;
  Decoders decoders;  ///< Of the current span.

  DEVICE BlockScaling(Params const& params, Tile const& tile, int row)
      : tables_(params, tile, row), k_(first_k(tile)), last_k_(tile.k_end - 1) {
    load_round();
    prefetch(params, tile, row);
  }

  /// @brief Asks L2 for a tile's first rounds.
  static DEVICE void prefetch(Params const& params, Tile const& tile, int row) {
    BlockTables const tables(params, tile, row);
#pragma unroll 1
    for (int k = first_k(tile); k < min(tile.k_begin + kRound + kAhead, tile.k_end); k += 4 * kSpan)
      tables.prefetch(block(k));
  }

  /// @brief Call it with the whole warp before each of a step's instructions is decoded, in order.
  DEVICE void reach(int instruction) {
    if (instruction * kInstructionK % kSpan != 0) return;
    int const in_step = instruction * kInstructionK / kSpan, in_round = span_++ % (4 * kLaneSpans);
    int const lane = kTileK % (4 * kSpan) == 0 ? in_step % 4 : in_round % 4;
    if (in_step % 4 == 0 && lane == 0) in_round == 0 ? begin_round() : next_slot();
#pragma unroll
    for (int atom = 0; atom < kAtoms; ++atom) decoders[atom] = round_[0][atom].of_lane(lane);
  }

  DEVICE void finish(wgmma::Accumulators&, int) const {}

 private:
  static constexpr int kRound = 4 * kLaneSpans * kSpan;
  /// How far L2 is asked ahead of the loads, since a round is shorter than memory's latency.
  static constexpr int kAhead = ceil_div(2048, kRound) * kRound;

  static DEVICE int first_k(Tile const& tile) { return tile.k_begin + lane_index() % 4 * kSpan; }
  static DEVICE int block(unsigned k) { return k / (kBlockK + !kBlockK); }

  DEVICE void load_round(bool prefetches = false) {
#pragma unroll
    for (int slot = 0; slot < kLaneSpans; ++slot, k_ += 4 * kSpan) {
      tables_.load(slot, block(min(k_, last_k_)));  // Past the end of K, B is zero, and any scale will do.
      if (prefetches && k_ + kAhead <= last_k_) tables_.prefetch(block(k_ + kAhead));
    }
  }

  DEVICE void begin_round() {
#pragma unroll
    for (int i = 0; i < kLaneSpans * kAtoms; ++i) {
      int const slot = i / kAtoms, atom = i % kAtoms;
      round_[slot][atom] = {tables_.scales(slot, atom), tables_.zeros(slot, atom)};
    }
    load_round(true);
  }

  DEVICE void next_slot() {
#pragma unroll
    for (int slot = 1; slot < kLaneSpans; ++slot) round_[slot - 1] = round_[slot];
  }

  BlockTables tables_;
  Decoders round_[kLaneSpans];
  int k_;  ///< Where the next span that this lane will load starts.
  int const last_k_;
  unsigned span_ = 0;
};

using Scaling = Conditional<kBlockK == 0, RowScaling, BlockScaling>;

}  // namespace cutlass_py
