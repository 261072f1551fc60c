// Drives the classes of gemm::warp. Fragments and buffers are reported as checksums, to keep long walks
// small.
#pragma once

#include <span>

#include "wmma.h"
// These need the one above.
#include "cutlass/arch/memory.h"
#include "cutlass/gemm/warp/default_mma_tensor_op.h"
#include "cutlass/gemm/warp/default_mma_wmma_tensor_op.h"
#include "cutlass/gemm/warp/mma_complex_tensor_op.h"
#include "cutlass/gemm/warp/mma_simt.h"
#include "cutlass/gemm/warp/mma_tensor_op_sm70.h"

using namespace cutlass;
using namespace cutlass::gemm;
using namespace cutlass::gemm::warp;
using namespace cutlass::layout;

/// A number that tells nothing of its neighbours'.
inline uint32_t scrambled(uint32_t i) {
  i *= 2654435761u;
  return (i ^ i >> 15) * 2246822519u >> 12;
}

/// The bytes that hold an array's elements. Every type is compared by them, whatever they mean.
template <class T>
std::span<uint8_t> bytes_of(T& value) {
  return {reinterpret_cast<uint8_t*>(&value), sizeof value};
}

inline void scramble(std::span<uint8_t> bytes, uint32_t seed) {
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = scrambled(seed + i);
}

inline uint64_t checksum(std::span<uint8_t> bytes, uint32_t seed) {
  uint64_t sum = 0;
  for (size_t i = 0; i < bytes.size(); ++i) sum += uint64_t(bytes[i]) * scrambled(seed + i);
  return sum;
}

constexpr int kMemoryBytes = 1 << 17;
alignas(128) inline uint8_t memory[kMemoryBytes];

/// One warp's iterator, which starts in the middle of `memory`.
template <class Iterator>
struct Walker {
  Iterator it;
  typename Iterator::Fragment frag;
  int const lane = threadIdx.x;
  // Every lane has the whole of a WMMA fragment, so one speaks for all.
  static constexpr bool kIsWmma = requires { typename Iterator::WmmaShape; };

  explicit Walker(int stride)
      : it({reinterpret_cast<typename Iterator::Element*>(memory + kMemoryBytes / 2), stride}, threadIdx.x) {}

  void loaded() {
    uint64_t sum = 0;
    for (uint64_t part : host::exchange(checksum(bytes_of(frag), lane * 4096)))
      if (!kIsWmma || !sum) sum += part;
    if (lane == 0) emit("sums", sum);
  }

  void fill(int seed) { scramble(bytes_of(frag), seed + (kIsWmma ? 0 : lane * 4096)); }

  void stored() {
    __syncthreads();
    if (lane == 0) emit("sums", checksum(memory, 0));
    __syncthreads();
  }
};

#define WALK(stride, steps, ...)                 \
  scramble(memory, 0);                           \
  block(32, [] {                                 \
    Walker<__VA_ARGS__> w(stride);               \
    auto &it = w.it, other = it;                 \
    auto& frag = w.frag;                         \
    if (w.lane == 0) emit("bytes", sizeof frag); \
    steps;                                       \
  })

/// Stands in for a tensor core. It needs no other lane, and its result tells which parts it was given.
template <class Instruction>
struct Traced : Instruction {
  template <class C, class A, class B>
  void operator()(C& d, A const& a, B const& b, C const& c) const {
    auto at = []<class F>(F const& frag, int i) {
      return double(typename F::Element(frag[i % F::kElements]));
    };
    for (int i = 0; i < C::kElements; ++i) d[i] = typename C::Element(3 * at(c, i) + at(a, i) * at(b, i));
  }
};

template <class T>
T small(uint32_t seed) {
  if constexpr (requires(T value) { value.imag(); }) {
    return T(small<float>(2 * seed), small<float>(2 * seed + 1));
  } else {
    return T(float(int(scrambled(seed) % 15) - 7));
  }
}

/// The numbers in a fragment, which may be an array of WMMA's fragments.
template <class Fragment>
auto numbers(Fragment& frag) {
  using Element = typename Fragment::Element;
  if constexpr (requires { typename Element::element_type; }) {
    using T = typename Element::element_type;
    return std::span(reinterpret_cast<T*>(&frag), sizeof frag / sizeof(T));
  } else {
    return std::span(reinterpret_cast<Element*>(&frag), Fragment::kElements);
  }
}

/// One lane's result of one call, on small integers.
template <class Mma>
void multiply() {
  auto filled = [](auto frag, uint32_t seed) {
    for (auto& number : numbers(frag)) number = small<std::remove_reference_t<decltype(number)>>(seed++);
    return frag;
  };
  auto const c = filled(typename Mma::FragmentC(), 20000);
  typename Mma::FragmentC d;
  Mma()(d, filled(typename Mma::FragmentA(), 0), filled(typename Mma::FragmentB(), 10000), c);
  for (auto number : numbers(d)) emit("d", double(number));
}

template <class Policy>
void lane_places() {
  for (int lane = 0; lane < 32; ++lane) emit("places", Policy::get_lane_layout().inverse(lane));
}
