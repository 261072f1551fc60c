/// @file
/// @brief Takes codes from a stage to the lanes that give them to the tensor cores.
///
/// Each class holds a lane's codes of one atom, for `kChunk` instructions:
/// - `lane_offset(row)` is the part of the lane's addresses that never changes, if its warp starts at `row`.
/// - `load(lane, row, instruction)` takes that plus a stage's address, and reads `row` rows further on.
/// - `pair(instruction, i)` has the codes of a `Fragment`'s pair `i`, among bits that mean nothing. Integers
///   are at the bottom of each half, and fp8 is in the two lowest bytes.
#pragma once

#include "common/ldmatrix.cuh"
#include "common/packing.cuh"
#include "wgmma/staged_lines.cuh"
#include "wgmma/weights/constants.cuh"

namespace cutlass_py {

/// @brief 4-bit codes, whose order makes an instruction's one word.
class PackedCodes {
 public:
  static DEVICE uint32_t lane_offset(int row) {
    return square(row, lane_index() / 8 % kChunk) + lane_index() % 8 * 16;
  }

  DEVICE void load(uint32_t lane, int row, int instruction) {
    load_blocks<kChunk, kAreCodesMnMajor>(words_, lane + square(row, instruction));
  }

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

/// @brief Where 8-bit codes are in a stage. They come as their owner left them, in swizzled boxes.
struct ByteLayout {
  static DEVICE int offset(int row, int k) {
    unsigned const along = kAreCodesMnMajor ? row : k, across = kAreCodesMnMajor ? k : row;
    return along / kCodeBoxWidth * kCodeBoxBytes +
           swizzled_offset<kCodeBoxWidth>(across, along % kCodeBoxWidth);
  }

  /// @brief The swizzle is linear over XOR, so the lane's part of an address and a constant part combine.
  static DEVICE uint32_t address(uint32_t lane, int row, int k) {
    constexpr int kSwizzled = kRowBytes - 16;
    return (lane ^ (offset(row, k) & kSwizzled)) + (offset(row, k) & ~kSwizzled);
  }
};

/// @brief Bytes that follow one another along K. `ldmatrix` would give a lane four neighbours, and it needs
/// two.
class RowBytes : ByteLayout {
 public:
  static DEVICE uint32_t lane_offset(int row) { return offset(row + lane_index() / 4, lane_index() % 4 * 2); }

  DEVICE void load(uint32_t lane, int row, int instruction) {
#pragma unroll
    for (int i = 0; i < 4 * kChunk; ++i)
      asm volatile("ld.shared.u16 %0, [%1];"
                   : "=r"(pairs_[i])
                   : "r"(address(lane, row + i % 2 * 8, kInstructionK * instruction + i / 2 * 8))
                   : "memory");
  }

  DEVICE uint32_t pair(int instruction, int i) const {
    uint32_t const bytes = pairs_[4 * instruction + i];
    return kAreCodesFloats ? bytes : __byte_perm(bytes, 0, 0x4140);
  }

 private:
  uint32_t pairs_[4 * kChunk];
};

/// @brief Bytes that follow one another along M. A word has two values of K for two neighbouring rows.
class ColumnBytes : ByteLayout {
 public:
  static DEVICE uint32_t lane_offset(int row) { return offset(row, lane_index()); }

  DEVICE void load(uint32_t lane, int row, int instruction) {
#pragma unroll
    for (int i = 0; i < kChunk; i += 2)
      load_blocks<4, true>(words_ + 2 * i, address(lane, row, kInstructionK * (instruction + i)));
  }

  DEVICE uint32_t pair(int instruction, int i) const {
    uint32_t const word = words_[2 * instruction + i / 2];
    return kAreCodesFloats ? __byte_perm(word, 0, i % 2 ? 0x31 : 0x20) : word >> i % 2 * 8;
  }

 private:
  uint32_t words_[2 * kChunk];
};

using Codes = Conditional<kBitsA == 4, PackedCodes, Conditional<kAreCodesMnMajor, ColumnBytes, RowBytes>>;

/// @brief Moves the sums of neighbouring rows, as `ColumnBytes` makes them, to where the epilogue expects
/// them.
template <int kRegisters>
DEVICE void separate_rows(float (&sums)[kRegisters]) {
  bool const has_upper_rows = lane_index() < 16, is_odd = lane_index() / 4 % 2;
  int const source = lane_index() / 8 * 4 + lane_index() % 4 + 16 * is_odd;
#pragma unroll
  for (int i = 0; i < kRegisters / 2; ++i) {
    float &first = sums[i / 2 * 4 + i % 2], &second = sums[i / 2 * 4 + i % 2 + 2];
    float const x = __shfl_sync(~0u, has_upper_rows ? first : second, source);
    float const y = __shfl_sync(~0u, has_upper_rows ? second : first, source ^ 16);
    first = is_odd ? y : x, second = is_odd ? x : y;
  }
}

}  // namespace cutlass_py
