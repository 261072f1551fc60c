/// @file
/// @brief The warpgroup matrix instruction. `problem.cuh` picks its form with the `WGMMA_*` macros.
#pragma once

#include "wgmma/constants.cuh"

// An `asm` statement must spell out each operand. The accumulators start at %3; these list the rest.
#define WGMMA_REGISTERS_4(X) X(4) X(5) X(6)
#define WGMMA_REGISTERS_8(X) WGMMA_REGISTERS_4(X) X(7) X(8) X(9) X(10)
#define WGMMA_REGISTERS_12(X) WGMMA_REGISTERS_8(X) X(11) X(12) X(13) X(14)
#define WGMMA_REGISTERS_16(X) WGMMA_REGISTERS_12(X) X(15) X(16) X(17) X(18)
#define WGMMA_REGISTERS_20(X) WGMMA_REGISTERS_16(X) X(19) X(20) X(21) X(22)
#define WGMMA_REGISTERS_24(X) WGMMA_REGISTERS_20(X) X(23) X(24) X(25) X(26)
#define WGMMA_REGISTERS_28(X) WGMMA_REGISTERS_24(X) X(27) X(28) X(29) X(30)
#define WGMMA_REGISTERS_32(X) WGMMA_REGISTERS_28(X) X(31) X(32) X(33) X(34)
#define WGMMA_REGISTERS_36(X) WGMMA_REGISTERS_32(X) X(35) X(36) X(37) X(38)
#define WGMMA_REGISTERS_40(X) WGMMA_REGISTERS_36(X) X(39) X(40) X(41) X(42)
#define WGMMA_REGISTERS_44(X) WGMMA_REGISTERS_40(X) X(43) X(44) X(45) X(46)
#define WGMMA_REGISTERS_48(X) WGMMA_REGISTERS_44(X) X(47) X(48) X(49) X(50)
#define WGMMA_REGISTERS_52(X) WGMMA_REGISTERS_48(X) X(51) X(52) X(53) X(54)
#define WGMMA_REGISTERS_56(X) WGMMA_REGISTERS_52(X) X(55) X(56) X(57) X(58)
#define WGMMA_REGISTERS_60(X) WGMMA_REGISTERS_56(X) X(59) X(60) X(61) X(62)
#define WGMMA_REGISTERS_64(X) WGMMA_REGISTERS_60(X) X(63) X(64) X(65) X(66)
#define WGMMA_REGISTERS_68(X) WGMMA_REGISTERS_64(X) X(67) X(68) X(69) X(70)
#define WGMMA_REGISTERS_72(X) WGMMA_REGISTERS_68(X) X(71) X(72) X(73) X(74)
#define WGMMA_REGISTERS_76(X) WGMMA_REGISTERS_72(X) X(75) X(76) X(77) X(78)
#define WGMMA_REGISTERS_80(X) WGMMA_REGISTERS_76(X) X(79) X(80) X(81) X(82)
#define WGMMA_REGISTERS_84(X) WGMMA_REGISTERS_80(X) X(83) X(84) X(85) X(86)
#define WGMMA_REGISTERS_88(X) WGMMA_REGISTERS_84(X) X(87) X(88) X(89) X(90)
#define WGMMA_REGISTERS_92(X) WGMMA_REGISTERS_88(X) X(91) X(92) X(93) X(94)
#define WGMMA_REGISTERS_96(X) WGMMA_REGISTERS_92(X) X(95) X(96) X(97) X(98)
#define WGMMA_REGISTERS_100(X) WGMMA_REGISTERS_96(X) X(99) X(100) X(101) X(102)
#define WGMMA_REGISTERS_104(X) WGMMA_REGISTERS_100(X) X(103) X(104) X(105) X(106)
#define WGMMA_REGISTERS_108(X) WGMMA_REGISTERS_104(X) X(107) X(108) X(109) X(110)
#define WGMMA_REGISTERS_112(X) WGMMA_REGISTERS_108(X) X(111) X(112) X(113) X(114)
#define WGMMA_REGISTERS_116(X) WGMMA_REGISTERS_112(X) X(115) X(116) X(117) X(118)
#define WGMMA_REGISTERS_120(X) WGMMA_REGISTERS_116(X) X(119) X(120) X(121) X(122)
#define WGMMA_REGISTERS_124(X) WGMMA_REGISTERS_120(X) X(123) X(124) X(125) X(126)
#define WGMMA_REGISTERS_128(X) WGMMA_REGISTERS_124(X) X(127) X(128) X(129) X(130)

#define WGMMA_NAME(i) ", %" #i
#define WGMMA_OPERAND(i) , WGMMA_CONSTRAINT(registers[i - 3])

namespace cutlass_py::wgmma {

/// @brief Describes a tile in shared memory that is aligned to `kSwizzleBytes` and swizzled by 128 bytes.
///
/// A K-major tile is rows of `kRowBytes`. An MN-major one is a run of boxes of `kBoxBytes`.
/// @param instruction Which of a stage's instructions reads it.
template <bool kMnMajor>
DEVICE uint64_t descriptor(uint32_t tile, int instruction) {
  // Addresses and offsets are in units of 16 bytes. A K-major tile has no leading offset, and encodes 1.
  constexpr uint32_t kUnit = 16, kAddressMask = 0x3FFFF, kSwizzle128 = 1;
  constexpr uint32_t kLeading = kMnMajor ? kBoxBytes / kUnit : 1, kStride = kSwizzleBytes / kUnit;
  constexpr int kAdvance = kMnMajor ? kBoxBytes / kStepInstructions : kInstructionBytes;
  uint32_t const low = (tile & kAddressMask) / kUnit + instruction * (kAdvance / kUnit) + (kLeading << 16);
  return uint64_t(kStride | kSwizzle128 << 30) << 32 | low;
}

template <int kN>
struct Width {
  static constexpr int kValue = kN;
};

/// @brief Calls `visit` with the `Width` that is `n`, which must be among `WGMMA_WIDTHS`.
template <class Visit>
DEVICE void with_width(int n, Visit visit) {
  switch (n) {
#define WGMMA_CASE(width, count) \
  case width:                    \
    return visit(Width<width>{});
    WGMMA_WIDTHS(WGMMA_CASE)
#undef WGMMA_CASE
  }
  __builtin_unreachable();
}

DEVICE void fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

DEVICE void commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int kPending>
DEVICE void wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending) : "memory");
}

/// @brief One thread's part of a 64 x `kTileN` product. Each warp of the warpgroup has 16 rows.
struct Accumulators {
  using Register = WGMMA_REGISTER_TYPE;
  static constexpr int kPerPair = 2 * sizeof(Accumulator) / sizeof(Register);
  static constexpr int kRegisters = kAtomRows * kTileN / (2 * kWarpgroupThreads) * kPerPair;
  Register registers[kRegisters];

  /// @brief Starts to add `a * b` to the first `kN` columns of the sums, or to replace them with it.
  template <int kN>
  DEVICE void multiply(uint64_t a, uint64_t b, int accumulate) {
    // The inputs are listed as outputs, to come first and so have fixed numbers.
#define WGMMA_MULTIPLY(n, count)                                                                            \
  if constexpr (kN == n)                                                                                    \
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0;\n wgmma.mma_async.sync.aligned.m64n" #n WGMMA_TYPES \
                 " {%3" WGMMA_REGISTERS_##count(WGMMA_NAME) "}, %0, %1, p" WGMMA_MODIFIERS "; }"            \
                 : "+l"(a), "+l"(b), "+r"(accumulate),                                                      \
                   WGMMA_CONSTRAINT(registers[0]) WGMMA_REGISTERS_##count(WGMMA_OPERAND));
    WGMMA_WIDTHS(WGMMA_MULTIPLY)
#undef WGMMA_MULTIPLY
  }

  /// @brief Keeps the compiler from moving an access to the sums across a `fence` or a `wait`.
  template <int kCount = kRegisters>
  DEVICE void pin() {
#pragma unroll
    for (int i = 0; i < kCount; ++i) asm volatile("" : WGMMA_CONSTRAINT(registers[i])::"memory");
  }

  /// @brief The two sums at row `lane / 4 + row`, column `2 * (lane % 4) + column` of the warp's 16 rows.
  /// @param row 0 or 8.
  /// @param column A multiple of 8.
  DEVICE Vector<Accumulator, 2> pair(int row, int column) const {
    int const index = column / 4 + row / 8;
    Vector<Register, kPerPair> held;
#pragma unroll
    for (int i = 0; i < kPerPair; ++i) held[i] = registers[kPerPair * index + i];
    return bit_cast<Vector<Accumulator, 2>>(held);
  }
};

}  // namespace cutlass_py::wgmma
