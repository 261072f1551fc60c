/// @file
/// @brief The sizes that an elastic kernel learns only when it runs.
#pragma once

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
  DEVICE int stage_bytes() const { return kBytesA + factor_bytes(kMnMajorB, tile_n()); }
};

}  // namespace cutlass_py
