/// @file
/// @brief Copies tiles of A or B to shared memory with ordinary loads, whatever their strides and types.
#pragma once

#include "common/schedulers/grid.cuh"

namespace cutlass_py {

DEVICE constexpr int gcd(int a, int b) { return b ? gcd(b, a % b) : a; }

/// @brief Whether K is an operand's contiguous axis.
template <class Source, bool kIsA>
constexpr bool kContiguousInK = kIsA ? Source::kRowMajor : Source::kColumnMajor;

/// @brief One thread's part in copying an operand, one step over K after another.
///
/// Rows of A and columns of B beyond the matrix are not read: whatever stands in for them only reaches
/// outputs that are never stored. K needs no bounds checks, as its partial step comes first, padded in front
/// with zeros.
/// @tparam Stage One step in shared memory: `Scalar`, `kSize`, `offset(mn, k)`, and how many neighbours
///   along K and along M or N are contiguous (`kRunK`, `kRunMn`).
/// @tparam kExtent The tile's M or N.
/// @tparam kDepth The tile's K.
template <class Source, bool kIsA, class Stage, int kExtent, int kDepth, int kThreads>
class OperandLoader {
  using Element = typename Source::Element;
  using Scalar = typename Stage::Scalar;

  static constexpr bool kAlongK = kContiguousInK<Source, kIsA>;
  static constexpr int kAccess = Source::kAccess, kBytes = kAccess * sizeof(Element);
  static constexpr int kRun = gcd(kAccess, kAlongK ? Stage::kRunK : Stage::kRunMn);

  // Neighbouring threads read neighbouring memory. Along K they cover whole 32-byte sectors, but no more
  // rows of the stage than its skew spreads over the banks.
  static constexpr int kSpanK =
      8 * Stage::kRunK * sizeof(Element) < 32 ? 32 / sizeof(Element) : 8 * Stage::kRunK;
  static constexpr int kInnerThreads = gcd((kAlongK ? gcd(kDepth, kSpanK) : kExtent) / kAccess, kThreads);
  static constexpr int kInnerPitch = kInnerThreads * kAccess, kOuterPitch = kThreads / kInnerThreads;
  static constexpr int kPitchMn = kAlongK ? kOuterPitch : kInnerPitch, kCountMn = ceil_div(kExtent, kPitchMn);
  static constexpr int kPitchK = kAlongK ? kInnerPitch : kOuterPitch, kCountK = ceil_div(kDepth, kPitchK);
  // Many lines' addresses take fewer registers and instructions if each follows from the one before.
  static constexpr bool kWalks = kAlongK && kCountMn > 4;

 public:
  /// `cp.async` can neither convert nor scatter. What it cannot copy waits in registers instead.
  static constexpr bool kAsync =
      __CUDA_ARCH__ >= 800 && kSame<Element, Scalar> && kRun == kAccess && kBytes >= 4;

  DEVICE OperandLoader(Source const& source, Params const& params, Tile const& tile, void* stages)
      : stages(static_cast<Scalar*>(stages)),
        k_stride(kIsA ? source.column_stride() : source.row_stride()),
        mn_stride(kIsA ? source.row_stride() : source.column_stride()),
        padding((kDepth - 1) - (tile.k_end - tile.k_begin - 1) % kDepth) {
    int const inner = threadIdx.x % kInnerThreads * kAccess, outer = threadIdx.x / kInnerThreads;
    first_mn = kAlongK ? outer : inner;
    first_k = kAlongK ? inner : outer;
    int const k = tile.k_begin - padding + first_k;
    int const mn = (kIsA ? tile.row : tile.column) + first_mn;
    left = (kIsA ? params.m : params.n) - mn;
    next = kIsA ? source.at(tile.batch, mn, k) : source.at(tile.batch, k, mn);
  }

  /// @brief Starts to copy the next step into `stage`, if `wanted`. A branch would split the main loop.
  template <bool kFirst>
  DEVICE void request(int stage, bool wanted) {
    Element const* line = next;
    int const lines = wanted ? left : 0;
    for_each([&](int i, int j) {
      if (kWalks && i > 0 && j == 0) {
        line += kPitchMn * mn_stride;
        asm("" : "+l"(line));  // Or the compiler would multiply again.
      }
      Element const* from = (kWalks ? line : next + i * kPitchMn * mn_stride) + j * kPitchK * k_stride;
      bool const is_read = kWalks ? i * kPitchMn < lines : wanted && i * kPitchMn < left;
      bool const exists = !kFirst || first_k + j * kPitchK >= padding;
      if constexpr (kAsync) {
        copy_async(target(stage, i * kPitchMn, j * kPitchK), from, is_read, exists);
      } else {
        held[i][j] = is_read && exists ? *reinterpret_cast<Access const*>(from) : Access{};
      }
    });
    next += kDepth * k_stride;
  }

  /// @brief Writes what `request` left in registers. Call it as late as possible.
  DEVICE void deliver(int stage) const {
    if constexpr (!kAsync) {
      for_each([&](int i, int j) {
#pragma unroll
        for (int first = 0; first < kAccess; first += kRun) {
          Vector<Scalar, kRun> run;
#pragma unroll
          for (int e = 0; e < kRun; ++e) run[e] = to_scalar(held[i][j][first + e]);
          Scalar* to =
              target(stage, i * kPitchMn + (kAlongK ? 0 : first), j * kPitchK + (kAlongK ? first : 0));
          *reinterpret_cast<Vector<Scalar, kRun>*>(to) = run;
        }
      });
    }
  }

 private:
  using Access = Vector<Element, kAccess>;

  template <class Visit>
  DEVICE void for_each(Visit visit) const {
#pragma unroll
    for (int i = 0; i < kCountMn; ++i) {
#pragma unroll
      for (int j = 0; j < kCountK; ++j) {
        // Only the last round can have more threads than work.
        bool const has_mn = (i + 1) * kPitchMn <= kExtent || first_mn + i * kPitchMn < kExtent;
        bool const has_k = (j + 1) * kPitchK <= kDepth || first_k + j * kPitchK < kDepth;
        if (has_mn && has_k) visit(i, j);
      }
    }
  }

  /// Whole runs along K are split off, so that the compiler sees one address and many immediate offsets.
  DEVICE Scalar* target(int stage, int mn, int k) const {
    int const part = k % Stage::kRunK;
    return stages + (stage * Stage::kSize + Stage::offset(first_mn, first_k + part)) +
           Stage::offset(mn, k - part);
  }

  static DEVICE Scalar to_scalar(Element x) {
    // Tensor cores ignore the low bits of a tf32.
    if constexpr (kSame<Element, tfloat32_t>) x.value = __uint_as_float(__float_as_uint(x.value) & ~0x1FFFu);
    return convert<Scalar>(x);
  }

  /// Writes zeros, and reads nothing, unless `exists`.
  static DEVICE void copy_async(Scalar* to, Element const* from, bool wanted, bool exists) {
#define CUTLASS_PY_COPY(cache)                                                            \
  asm volatile(                                                                           \
      "{.reg .pred p; setp.ne.u32 p, %4, 0;\n"                                            \
      "@p cp.async." cache ".shared.global.L2::128B [%0], [%1], %2, %3;}" ::"r"(address), \
      "l"(from), "n"(kBytes), "r"(exists ? kBytes : 0), "r"(int(wanted)))
    uint32_t const address = __cvta_generic_to_shared(to);
    // Only 16-byte copies may bypass L1.
    if constexpr (kBytes == 16) CUTLASS_PY_COPY("cg");
    if constexpr (kBytes < 16) CUTLASS_PY_COPY("ca");
#undef CUTLASS_PY_COPY
  }

  Scalar* const stages;
  int64_t const k_stride, mn_stride;
  int const padding;
  int first_mn, first_k;
  int left;  ///< Rows of A or columns of B, from this thread's first to the last.
  Element const* next;
  Access held[kCountMn][kCountK];
};

/// @brief Keeps a ring of `kRing` stages of A and B filled. Every thread of the block makes every call.
template <class LoaderA, class LoaderB, int kRing>
struct StageRing {
  /// Steps that are loaded before the main loop starts.
  static constexpr int kAhead = kRing > 1 ? kRing - 1 : 1;

  LoaderA a;
  LoaderB b;

  /// @brief Loads the first stages, of `steps` in all.
  DEVICE void prime(int steps) {
    follow_previous_kernel();
    request<true>(0, true);
    deliver(0);
#pragma unroll
    for (int stage = 1; stage < kAhead; ++stage) {
      request(stage, stage < steps);
      deliver(stage);
    }
  }

  template <bool kFirst = false>
  DEVICE void request(int stage, bool wanted) {
    a.template request<kFirst>(stage, wanted);
    b.template request<kFirst>(stage, wanted);
  }

  DEVICE void deliver(int stage) const {
    a.deliver(stage);
    b.deliver(stage);
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;" ::: "memory");
#endif
  }

  /// @brief Waits until the oldest stage has arrived, and every thread has left the one before it.
  DEVICE void await() const {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_group %0;" ::"n"(kAhead - 1) : "memory");
#endif
    __syncthreads();
  }

  static DEVICE int after(int stage) { return stage == kRing - 1 ? 0 : stage + 1; }
};

}  // namespace cutlass_py
