/// @file
/// @brief The constants of a `wgmma` kernel, and its limits.
#pragma once

#include "common/params.cuh"

namespace cutlass_py {

// What `families/wgmma/` chooses. Its `WGMMA_*` macros also name the instruction, the scheduler and the
// main loop.
using host::kBitsA;         ///< Of one element.
using host::kClusterSplit;  ///< Whether the blocks of a cluster split K, and add their sums by `Exchange`.
using host::kConsumers;     ///< Warpgroups that multiply.
using host::kDeferStores;   ///< Whether outputs leave during the next tile's products.
using host::kEarlyRows, host::kEarlyColumns, host::kEarlyMatrices;  ///< Sources that load ahead, a bit each.
using host::kElastic;  ///< Whether `kTileN` and `kStages` are only the most that a launch's `Ring` may have.
using host::kGroupBoxRows;  ///< Of the boxes that load a factor whose rows the groups divide.
using host::kInstructionN;  ///< `kTileN`, or half of it where a whole product would not fit beside the sums.
using host::kMnMajorA, host::kMnMajorB;  ///< Whether M or N is a factor's contiguous axis, instead of K.
using host::kPieceColumns;               ///< Columns that `Writer` stores at once.
using host::kPingPong;          ///< Whether two consumers take alternate tiles, instead of sharing each.
using host::kPrefetchedSource;  ///< The slot of the source that has a tensor map, or -1.
using host::kProducerRegisters, host::kConsumerRegisters;  ///< For each thread, once they have changed hands.
using host::kRingBytes;                                    ///< Of all the stages.
using host::kStages;                                       ///< Steps over K that the ring holds.
using host::kStagingBytes;    ///< Each consumer warp's shared memory for its outputs.
using host::kStoreByColumns;  ///< Whether TMA stores a column-major D.
using host::kStoreByTma, host::kStoreByRows, host::kStoreByStrips;  ///< How `Writer` stores.
using host::kThreads, host::kSharedBytes;                           ///< Of a block.
using host::kTileM, host::kTileN, host::kTileK;                     ///< A block's tile.
using host::kWidthStep;  ///< Between the widths for which an elastic kernel has a main loop.

// What the hardware fixes.
constexpr int kWarpThreads = 32, kWarpgroupWarps = 4, kWarpgroupThreads = kWarpgroupWarps * kWarpThreads;
constexpr int kAtomRows = 64;                           ///< The M of one instruction.
constexpr int kWarpRows = kAtomRows / kWarpgroupWarps;  ///< One warp's share of those.
constexpr int kInstructionBytes = 32;                   ///< The K of one instruction.
constexpr int kRowBytes = 128;                          ///< Of a row in shared memory: one swizzle wide.
constexpr int kSwizzleBytes = 8 * kRowBytes;            ///< The swizzle repeats after eight rows.

/// A step over K is one *panel*, of a row's bytes. Only one that dequantizes may have several.
constexpr int kPanelK = kRowBytes / sizeof(ElementB), kPanels = kTileK / kPanelK;
constexpr int kStepInstructions = kRowBytes / kInstructionBytes;
/// An MN-major factor lies in square boxes with a row for each value of K.
constexpr int kBoxSide = kPanelK, kBoxBytes = kBoxSide * kRowBytes;

constexpr int kConsumersPerTile = kPingPong ? 1 : kConsumers;
constexpr int kAtoms = kTileM / kAtomRows / kConsumersPerTile;  ///< Instructions along M in one warpgroup.

// A gate fills the first half of a tile's rows or columns and its partner the second, so that a thread holds
// both sums of each of its outputs. Along M, they are its two atoms.
constexpr int kOutputM = kTileM >> kGatedA, kOutputN = kTileN >> kGatedB, kOutputAtoms = kAtoms >> kGatedA;
constexpr int kAtomPitch = kGatedA ? kOutputM : kAtomRows;  ///< Rows of a stage between a warpgroup's atoms.

/// @brief The bytes of `extent` rows of A, or columns of B, in a panel.
DEVICE constexpr int factor_bytes(bool is_mn_major, int extent) {
  return is_mn_major ? ceil_div(extent, kBoxSide) * kBoxBytes : extent * kRowBytes;
}

constexpr int kBytesA = kTileM * kTileK * kBitsA / 8;

static_assert(WGMMA_DEQUANTIZES || (sizeof(ElementA) == sizeof(ElementB) && kPanels == 1),
              "A and B must take the same step over K");
static_assert(sizeof(ElementB) == 2 || sizeof(ElementB) == 8 || !(kMnMajorA || kMnMajorB),
              "`wgmma` transposes only 16-bit factors");
static_assert(kAtoms > 0 && kTileM == kAtoms * kAtomRows * kConsumersPerTile, "consumers take whole atoms");
static_assert(kTileN % 8 == 0 && kTileN <= 256, "the instruction's N is a multiple of 8, up to 256");
static_assert(kTileM <= 256, "a TMA box has at most 256 rows");
static_assert(kStages >= 2, "a stage is released only once the next one's products have started");
static_assert(kBytesA % kSwizzleBytes == 0 && kRingBytes % kSwizzleBytes == 0, "tiles start on a swizzle");
static_assert(!kPingPong || kConsumers == 2, "ping-pong takes two consumers");
static_assert(kConsumers == 1 ||
                  (kProducerRegisters + kConsumers * kConsumerRegisters) * kWarpgroupThreads <= 1 << 16,
              "a processor has 64 Ki registers");
static_assert(!kClusterSplit || !(kPingPong || kDeferStores), "a block that splits K has only one tile");
static_assert(!kClusterSplit || (sizeof(Accumulator) == 4 && !kSaturate), "slices are added as plain words");
static_assert(!kDeferStores || (kStoreByTma && kOutputAtoms == 1),
              "only one atom's TMA stores can be held back");
static_assert(!kElastic || (kStoreByTma == (sizeof(ElementD) == 2) && !kStoreByRows && !kClusterSplit),
              "an elastic kernel stores 16-bit outputs by TMA, and partial sums from registers");
static_assert(!kStoreByTma || kOutputN % kPieceColumns == 0, "TMA stores whole pieces");
static_assert(!kElastic || kInstructionN == kTileN, "an elastic width is one instruction's");
static_assert(!kGatedA || kAtoms == 2, "a gate along M is a warpgroup's first atom");
static_assert(!kGatedB || (!kElastic && kOutputN % 8 == 0), "a gate along N is a fixed half of the sums");
static_assert(kGroupAxis == Axis::kNone || !kClusterSplit, "groups are not split along K");
static_assert((kGroupAxis != Axis::kM || (kStoreByTma && !kElastic)) &&
                  (kGroupAxis != Axis::kN || kElastic || !(kStoreByTma || kStoreByRows)),
              "only staged lines and single elements can be cut at a group's end");
static_assert(kGroupAxis != Axis::kK || (kMnMajorA && kMnMajorB), "a group starts at any line of boxes");

}  // namespace cutlass_py
