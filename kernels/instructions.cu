/// @file
/// @brief Runs one instruction of `arch`, for `arch.Mma` and `arch.ldsm` on GPU arrays.
///
/// `problem.cuh` names the struct to run as TWIN, and its PTX instruction as OPCODE. A struct's fields are
/// its arguments, eight bytes each. Fragments are arrays with one row a thread, and one item an element.

#include "common/types.cuh"
#include "problem.cuh"

namespace cutlass_py {

DEVICE int64_t thread_index() { return int64_t(blockIdx.x) * blockDim.x + threadIdx.x; }

/// @brief The registers that hold one thread's `kCount` elements of `kBits` each, from the low bits up.
template <int kBits, int kCount>
struct Registers {
  static constexpr int kWords = (kBits * kCount + 31) / 32;
  static constexpr int kPiece = kBits < 8 ? kBits : 8;  ///< The bits that one byte of the array holds.
  static constexpr int kBytes = kBits * kCount / kPiece;

  uint32_t words[kWords] = {};

  DEVICE explicit Registers(uint8_t const* fragments) {
    for (int i = 0; i < kBytes; ++i) {
      uint32_t const piece = fragments[thread_index() * kBytes + i] & ((1 << kPiece) - 1);
      words[i * kPiece / 32] |= piece << (i * kPiece % 32);
    }
  }

  DEVICE void store(uint8_t* fragments) const {
    static_assert(kBits >= 8);
    for (int i = 0; i < kBytes; ++i) fragments[thread_index() * kBytes + i] = words[i / 4] >> (i % 4 * 8);
  }
};

/// @brief `mma.sync`, or the dot product of one thread's packed integers.
template <class A, class B, class C>
struct Packed {
  int64_t threads;  ///< Whole warps, for `mma.sync`.
  uint8_t *d_array, *a_array, *b_array, *c_array;

  DEVICE void operator()() const {
    if (thread_index() >= threads) return;
    A const fragment_a(a_array);
    B const fragment_b(b_array);
    C sums(c_array);
    multiply_add(sums.words, fragment_a.words, fragment_b.words);
    sums.store(d_array);
  }

  DEVICE static void multiply_add(uint32_t* c, uint32_t const* a, uint32_t const* b) {
    if constexpr (C::kWords == 1) {
      // dp2a takes bytes for its second factor, so two pairs of 16 bits have no instruction.
      if constexpr (kSame<A, Registers<16, 2>>) {
        c[0] += uint32_t(int16_t(a[0]) * int16_t(b[0])) + uint32_t(int16_t(a[0] >> 16) * int16_t(b[0] >> 16));
      } else {
        asm(OPCODE " %0, %1, %2, %0;" : "+r"(c[0]) : "r"(a[0]), "r"(b[0]));
      }
    } else if constexpr (A::kWords == 1) {
      asm volatile(OPCODE " {%0, %1}, {%2}, {%3}, {%0, %1};" : "+r"(c[0]), "+r"(c[1]) : "r"(a[0]), "r"(b[0]));
    } else if constexpr (C::kWords == 2) {
      asm volatile(OPCODE " {%0, %1}, {%2, %3}, {%4}, {%0, %1};"
                   : "+r"(c[0]), "+r"(c[1])
                   : "r"(a[0]), "r"(a[1]), "r"(b[0]));
    } else if constexpr (B::kWords == 1) {
      asm volatile(OPCODE " {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                   : "+r"(c[0]), "+r"(c[1]), "+r"(c[2]), "+r"(c[3])
                   : "r"(a[0]), "r"(a[1]), "r"(b[0]));
    } else if constexpr (C::kWords == 4) {
      asm volatile(OPCODE " {%0, %1, %2, %3}, {%4, %5}, {%6, %7}, {%0, %1, %2, %3};"
                   : "+r"(c[0]), "+r"(c[1]), "+r"(c[2]), "+r"(c[3])
                   : "r"(a[0]), "r"(a[1]), "r"(b[0]), "r"(b[1]));
    } else {
      asm volatile(OPCODE
                   " {%0, %1, %2, %3, %4, %5, %6, %7}, {%8, %9}, {%10, %11},"
                   " {%0, %1, %2, %3, %4, %5, %6, %7};"
                   : "+r"(c[0]), "+r"(c[1]), "+r"(c[2]), "+r"(c[3]), "+r"(c[4]), "+r"(c[5]), "+r"(c[6]),
                     "+r"(c[7])
                   : "r"(a[0]), "r"(a[1]), "r"(b[0]), "r"(b[1]));
    }
  }
};

/// @brief `mma.sync` on doubles, which take registers of 64 bits.
struct Doubles {
  int64_t threads;  ///< Whole warps.
  double* d;
  double const *a, *b, *c;

  DEVICE void operator()() const {
    int64_t const i = thread_index();
    asm volatile(OPCODE " {%0, %1}, {%2}, {%3}, {%4, %5};"
                 : "=d"(d[2 * i]), "=d"(d[2 * i + 1])
                 : "d"(a[i]), "d"(b[i]), "d"(c[2 * i]), "d"(c[2 * i + 1]));
  }
};

DEVICE float fused(float a, float b, float c) { return fmaf(a, b, c); }
DEVICE double fused(double a, double b, double c) { return fma(a, b, c); }
DEVICE int fused(int a, int b, int c) { return uint32_t(a) * b + c; }

DEVICE float fused(half_t a, half_t b, float c) {
  float x, y;
  asm("cvt.f32.f16 %0, %2; cvt.f32.f16 %1, %3;" : "=f"(x), "=f"(y) : "h"(a.bits), "h"(b.bits));
  return fmaf(x, y, c);
}

template <class T>
DEVICE Complex<T> fused(Complex<T> a, T b, Complex<T> c) {
  return {fused(a.real, b, c.real), fused(a.imag, b, c.imag)};
}

template <class T>
DEVICE Complex<T> fused(T a, Complex<T> b, Complex<T> c) {
  return fused(b, a, c);
}

template <class T>
DEVICE Complex<T> fused(Complex<T> a, Complex<T> b, Complex<T> c) {
  return fused(Complex<T>{-a.imag, a.real}, b.imag, fused(a, b.real, c));
}

/// @brief One thread's 1x1x1 instruction.
template <class A, class B, class C>
struct Scalar {
  int64_t threads;
  C* d;
  A const* a;
  B const* b;
  C const* c;

  DEVICE void operator()() const {
    if (int64_t const i = thread_index(); i < threads) d[i] = fused(a[i], b[i], c[i]);
  }
};

/// @brief One thread's outer product of halves, two neighbouring outputs to an instruction.
template <int kM, int kN, bool kIsRowMajor>
struct Paired {
  int64_t threads;
  uint8_t* d_array;
  uint16_t const *a, *b;
  uint8_t* c_array;

  DEVICE void operator()() const {
    if (thread_index() >= threads) return;
    Registers<16, kM * kN> sums(c_array);
    for (int pair = 0; pair < kM * kN / 2; ++pair) {
      uint32_t x = 0, y = 0;
      for (int half = 0; half < 2; ++half) {
        int const i = 2 * pair + half;
        x |= uint32_t(a[thread_index() * kM + (kIsRowMajor ? i / kN : i % kM)]) << 16 * half;
        y |= uint32_t(b[thread_index() * kN + (kIsRowMajor ? i % kN : i / kM)]) << 16 * half;
      }
      asm(OPCODE " %0, %1, %2, %0;" : "+r"(sums.words[pair]) : "r"(x), "r"(y));
    }
    sums.store(d_array);
  }
};

/// @brief `ldmatrix`, for a block of one warp. It reads only shared memory, so each row is copied there.
template <int kMatrices>
struct LoadMatrices {
  uint32_t* registers;
  uint8_t const* array;
  int64_t const* offsets;  ///< Of each lane's row, in bytes.

  DEVICE void operator()() const {
    __shared__ Vector<uint8_t, 16> rows[32];
    if (threadIdx.x < 8 * kMatrices) {
      for (int i = 0; i < 16; ++i) rows[threadIdx.x][i] = array[offsets[thread_index()] + i];
    }
    __syncthreads();
    uint32_t const row = __cvta_generic_to_shared(&rows[threadIdx.x]);
    uint32_t* const d = registers + thread_index() * kMatrices;
    if constexpr (kMatrices == 1) {
      asm volatile(OPCODE " {%0}, [%1];" : "=r"(d[0]) : "r"(row) : "memory");
    } else if constexpr (kMatrices == 2) {
      asm volatile(OPCODE " {%0, %1}, [%2];" : "=r"(d[0]), "=r"(d[1]) : "r"(row) : "memory");
    } else {
      asm volatile(OPCODE " {%0, %1, %2, %3}, [%4];"
                   : "=r"(d[0]), "=r"(d[1]), "=r"(d[2]), "=r"(d[3])
                   : "r"(row)
                   : "memory");
    }
  }
};

extern "C" __global__ void run_twin(TWIN const twin) { twin(); }

}  // namespace cutlass_py
