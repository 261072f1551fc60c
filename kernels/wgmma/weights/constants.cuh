/// @file
/// @brief The constants of a weight-only kernel, whose A is quantized and whose B has a 16-bit type.
#pragma once

#include "wgmma/constants.cuh"

namespace cutlass_py {

// What `families/wgmma/codes.py` chooses.
using host::kAreCodesMnMajor;           ///< Whether M is the axis along which the codes follow one another.
using host::kBlockRows, host::kBlockK;  ///< The extents of a block that shares a scale. 0 spans K.
using host::kChunk;                     ///< Instructions along K whose weights are decoded together.
using host::kHasZeroTable;  ///< Whether each block has its own zero point. If not, it is `kZeroPoint`.
using host::kLaneSpans;     ///< How many spans' scales a lane loads at once.
using host::kLeastCode;     ///< Of an integer type.
using host::kScalesSums;    ///< Whether a span's scale multiplies its sums, instead of its weights.
using host::kSpan;          ///< K is cut into *spans* of this length, each within one block and one step.
using host::kZeroPoint;

constexpr int kInstructionK = kInstructionBytes / sizeof(ElementB),
              kTileInstructions = kTileK / kInstructionK;
constexpr int kGreatestCode = kLeastCode + (1 << kBitsA) - 1;
constexpr bool kAreCodesFloats = kIsNarrowFloat<ElementA>;

// A step's codes are one matrix, or a gate's and then its partner's. These are the extents of one, along the
// axis that is contiguous in memory and across it.
constexpr int kCodesAlong = kAreCodesMnMajor ? kOutputM : kTileK,
              kCodesAcross = kAreCodesMnMajor ? kTileK : kOutputM;
/// Bytes come in boxes as wide as their swizzle. Packed squares need no swizzle, and come in one box.
constexpr int kCodeBoxWidth = kBitsA == 4 || kCodesAlong < kRowBytes ? kCodesAlong : kRowBytes;
constexpr int kCodeBoxBytes = kCodeBoxWidth * kCodesAcross * kBitsA / 8;

/// Between a thread's two rows of an atom. The instruction's are 8 apart, but `ColumnBytes` gives it
/// neighbours.
constexpr int kRowGap = kAreCodesMnMajor && kBitsA == 8 ? 1 : 8;

DEVICE int lane_index() { return threadIdx.x % kWarpThreads; }

/// @brief Two 16-bit floats: neighbours along K.
using Pair = uint32_t;

/// @brief A thread's share of an instruction's A. Pair `i` is at row `lane / 4 + 8 * (i % 2)` of the warp's
/// 16, and column `2 * (lane % 4) + 8 * (i / 2)`.
using Fragment = Vector<Pair, 4>;

static_assert(kOneOf<ElementB, half_t, bfloat16_t>, "weights become B's type");
static_assert(kCodesAlong % kCodeBoxWidth == 0, "a tile has whole boxes");
static_assert(kTileInstructions % kChunk == 0, "a step has whole chunks");
static_assert(kSpan % kInstructionK == 0, "an instruction's weights in one row share a scale");
static_assert(!kScalesSums || kSpan % (kChunk * kInstructionK) == 0,
              "a span's sums are those of whole chunks");

}  // namespace cutlass_py
