// Drives NVIDIA's scalar types, and what it says about them.
#pragma once

#include <cmath>
#include <sstream>

#include "cutlass/complex.h"
#include "cutlass/core_io.h"
#include "cutlass/fast_math.h"
#include "cutlass/real.h"

using namespace cutlass;
using Limits = std::numeric_limits<half_t>;

inline void halves() {
  for (int bits = 0; bits < 0x10000; bits += 331) {
    half_t const h = half_t::bitcast(bits);
    emit("bits", h.raw()), emit("values", half_t::convert(h));
    emit("exponent", h.exponent()), emit("mantissa", h.mantissa()), emit("signbit", h.signbit());
  }
  for (float x : {0.1f, -1.00048828125f, 1.00146484375f, 65519.f, 65520.f, 2.9e-8f, 3e-8f, -INFINITY}) {
    emit("flt", x), emit("from flt", half_t::convert(x).raw());
  }
  for (int n : {0, -7, 2049, 2051, 65519, -70000}) emit("n", n), emit("from n", half_t::convert(n).raw());
}

template <class T>
void printed(T value) {
  std::ostringstream text;
  text << ScalarIO<T>(value);
  emit("text", text.str()), emit("value", ScalarIO<T>(value).value);
}
