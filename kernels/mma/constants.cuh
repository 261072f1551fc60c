/// @file
/// @brief What `families/mma/` chooses for a kernel. Pitches and alignments are in bytes.
#pragma once

#include "common/params.cuh"

namespace cutlass_py {

using host::kAlignmentA, host::kAlignmentB;  ///< Of a factor's lines in global memory.
using host::kLags;  ///< Whether a warp multiplies one set of fragments while it loads the next.
using host::kLanesA, host::kLanesB;              ///< The lanes that share the copying of one line.
using host::kPitchA, host::kPitchB;              ///< Of its lines in shared memory.
using host::kPitchD;                             ///< Of the rows that a warp stages on their way out.
using host::kStageBytes;                         ///< Of one step of A and B.
using host::kStages;                             ///< Steps that shared memory holds at once.
using host::kStoreKind;                          ///< A `Store`: how a warp writes its outputs.
using host::kThreads, host::kResidentBlocks;     ///< A block's threads, and a processor's blocks.
using host::kTileM, host::kTileN, host::kTileK;  ///< A block's tile, and its step over K.
using host::kWarpM, host::kWarpN, host::kWarpK;  ///< A warp's share of that.

}  // namespace cutlass_py
