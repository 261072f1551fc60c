/// @file
/// @brief Takes codes from a stage to the lanes that give them to the tensor cores.
#pragma once

#include "common/packing.cuh"
#include "wgmma/weights/constants.cuh"

namespace cutlass_py {

/// @brief A lane's 4-bit codes for `kChunk` instructions: a word for each, from one `ldmatrix`.
class PackedCodes {
 public:
  /// @brief The part of this lane's addresses that never changes.
  /// @param row The warp's first in the tile.
  static DEVICE uint32_t lane_offset(int row) {
    int const lane = threadIdx.x % kWarpThreads;
    return square(row, lane / 8 % kChunk) + lane % 8 * 16;
  }

  /// @param lane A stage's address, plus `lane_offset`.
  /// @param row Past the warp's first.
  DEVICE void load(uint32_t lane, int row, int first_instruction) {
    uint32_t const from = lane + square(row, first_instruction);
    uint32_t* const w = words_;
#define CUTLASS_PY_LDMATRIX(modifier)                                                           \
  if constexpr (kChunk == 2)                                                                    \
    asm volatile("ldmatrix.sync.aligned.m8n8.x2" modifier ".shared.b16 {%0, %1}, [%2];"         \
                 : "=r"(w[0]), "=r"(w[1])                                                       \
                 : "r"(from)                                                                    \
                 : "memory");                                                                   \
  else                                                                                          \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" modifier ".shared.b16 {%0, %1, %2, %3}, [%4];" \
                 : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3])                               \
                 : "r"(from)                                                                    \
                 : "memory")
    if constexpr (kAreCodesMnMajor) {
      CUTLASS_PY_LDMATRIX(".trans");
    } else {
      CUTLASS_PY_LDMATRIX("");
    }
#undef CUTLASS_PY_LDMATRIX
  }

  /// @brief The codes of a `Fragment`'s pair `i`, in the low bits of each half, under others.
  DEVICE uint32_t pair(int instruction, int i) const {
    return words_[instruction] >> 4 * (kAreCodesMnMajor ? i / 2 + i % 2 * 2 : i);
  }

 private:
  static DEVICE int square(int row, int instruction) {
    int const strip = row / kSquareSide;
    return kSquareBytes * (kAreCodesMnMajor ? instruction * (kOutputM / kSquareSide) + strip
                                            : strip * kTileInstructions + instruction);
  }

  uint32_t words_[4];
};

/// @brief The same for 8-bit codes, which lie as their owner left them, and so are read a pair at a time.
class ByteCodes {
 public:
  static DEVICE uint32_t lane_offset(int row) {
    int const lane = threadIdx.x % kWarpThreads;
    return swizzled(row + lane / 4, lane % 4 * 2);
  }

  DEVICE void load(uint32_t lane, int first_row, int first_instruction) {
#pragma unroll
    for (int i = 0; i < 4 * kChunk; ++i) {
      int const row = first_row + i % 2 * 8, k = kInstructionK * first_instruction + i / 2 * 8;
      if constexpr (kAreCodesMnMajor)
        for (int j = 0; j < 2; ++j)
          asm volatile("ld.shared.u8 %0, [%1];"
                       : "=r"(held_[i][j])
                       : "r"(address(lane, row, k + j))
                       : "memory");
      else
        asm volatile("ld.shared.u16 %0, [%1];" : "=r"(held_[i][0]) : "r"(address(lane, row, k)) : "memory");
    }
  }

  /// @brief Integers are in the low byte of each half, and fp8 in the two lowest bytes.
  DEVICE uint32_t pair(int instruction, int i) const {
    uint32_t const* const held = held_[4 * instruction + i];
    if constexpr (kAreCodesMnMajor) return __byte_perm(held[0], held[1], kAreCodesFloats ? 0x1140 : 0x1410);
    return kAreCodesFloats ? held[0] : __byte_perm(held[0], 0, 0x4140);
  }

 private:
  static DEVICE int swizzled(int row, int k) {
    unsigned const along = kAreCodesMnMajor ? row : k, across = kAreCodesMnMajor ? k : row;
    int const offset = along / kCodeBoxWidth * kCodeBoxBytes + across * kCodeBoxWidth + along % kCodeBoxWidth;
    return offset ^ (offset >> 3 & (kCodeBoxWidth - 16));
  }

  /// The swizzle is linear over XOR, so the lane's part of an address and this constant part combine.
  static DEVICE uint32_t address(uint32_t lane, int row, int k) {
    constexpr int kSwizzled = kRowBytes - 16;
    int const offset = swizzled(row, k);
    return (lane ^ (offset & kSwizzled)) + (offset & ~kSwizzled);
  }

  uint32_t held_[4 * kChunk][2];
};

using Codes = Conditional<kBitsA == 4, PackedCodes, ByteCodes>;

}  // namespace cutlass_py
