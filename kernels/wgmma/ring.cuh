/// @file
/// @brief The sizes that an elastic kernel learns only when it runs.
#pragma once

#include "common/schedulers/grid.cuh"
#include "wgmma/constants.cuh"

namespace cutlass_py {

/// @brief The tile's N, and the stages of that tile which shared memory holds.
///
/// A narrower tile can fill the card's last wave, or fit a ragged N, and an elastic kernel takes one with no
/// compile. In any other kernel these are constants.
struct Ring {
  int any_tile_n, any_stages;

  DEVICE int tile_n() const { return kElastic ? any_tile_n : kTileN; }
  DEVICE int stages() const { return kElastic ? any_stages : kStages; }
  DEVICE int panel_bytes() const { return factor_bytes(kMnMajorB, tile_n()); }  ///< Of B.
  DEVICE int stage_bytes() const { return kBytesA + kPanels * panel_bytes(); }

  /// @brief The N of the instructions that multiply `tile`. With groups along N, each tile has its own.
  DEVICE int instruction_n(Tile const& tile) const {
    if (kGroupAxis == Axis::kN && kElastic)
      return ceil_div(tile.column_end - tile.column, kWidthStep) * kWidthStep;
    return kElastic ? any_tile_n : kInstructionN;
  }
};

}  // namespace cutlass_py
