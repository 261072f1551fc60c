/// @file
/// @brief The operations of an epilogue expression, under NumPy's names.
///
/// Each rounds once and none is contracted with its neighbour, so an expression gives the same bits
/// in every kernel. Narrow floats are widened by the generated code.
#pragma once

#include "common/types.cuh"

namespace cutlass_py::op {

// Integers wrap, which C++ promises only of the unsigned ones.
template <class T>
DEVICE T add(T x, T y) {
  return T(uint64_t(x) + uint64_t(y));
}
template <class T>
DEVICE T multiply(T x, T y) {
  return T(uint64_t(x) * uint64_t(y));
}
template <class T>
DEVICE T negative(T x) {
  return T(0 - uint64_t(x));
}
template <class T>
DEVICE T fma(T x, T y, T z) {
  return add(multiply(x, y), z);
}
template <class T>
DEVICE T absolute(T x) {
  return x < 0 ? negative(x) : x;
}

DEVICE float add(float x, float y) { return __fadd_rn(x, y); }
DEVICE float multiply(float x, float y) { return __fmul_rn(x, y); }
DEVICE float negative(float x) { return -x; }
DEVICE float fma(float x, float y, float z) { return __fmaf_rn(x, y, z); }
DEVICE float absolute(float x) { return fabsf(x); }

DEVICE double add(double x, double y) { return __dadd_rn(x, y); }
DEVICE double multiply(double x, double y) { return __dmul_rn(x, y); }
DEVICE double negative(double x) { return -x; }
DEVICE double fma(double x, double y, double z) { return __fma_rn(x, y, z); }
DEVICE double absolute(double x) { return fabs(x); }

template <class T>
DEVICE Complex<T> add(Complex<T> x, Complex<T> y) {
  return {add(x.real, y.real), add(x.imag, y.imag)};
}
template <class T>
DEVICE Complex<T> multiply(Complex<T> x, Complex<T> y) {
  return {fma(-x.imag, y.imag, multiply(x.real, y.real)), fma(x.imag, y.real, multiply(x.real, y.imag))};
}
template <class T>
DEVICE Complex<T> negative(Complex<T> x) {
  return {-x.real, -x.imag};
}
template <class T>
DEVICE Complex<T> fma(Complex<T> x, Complex<T> y, Complex<T> z) {
  return {fma(-x.imag, y.imag, fma(x.real, y.real, z.real)),
          fma(x.imag, y.real, fma(x.real, y.imag, z.imag))};
}
template <class T>
DEVICE Complex<T> conjugate(Complex<T> x) {
  return {x.real, -x.imag};
}

/// @brief `x`, with any NaN replaced by the one whose bits are all set but the sign.
DEVICE double one_nan(double x) { return x != x ? __longlong_as_double(~0ull >> 1) : x; }
DEVICE float one_nan(float x) { return x != x ? __int_as_float(~0u >> 1) : x; }
template <class T>
DEVICE Complex<T> one_nan(Complex<T> x) {
  return {one_nan(x.real), one_nan(x.imag)};
}

template <class T>
DEVICE bool is_true(T x) {
  return x != 0;
}
template <class T>
DEVICE bool is_true(Complex<T> x) {
  return x.real != 0 || x.imag != 0;
}

template <class T>
DEVICE T conjugate(T x) {
  return x;
}
template <class T>
DEVICE T subtract(T x, T y) {
  return add(x, negative(y));
}
template <class T>
DEVICE T square(T x) {
  return multiply(x, x);
}
template <class T>
DEVICE T where(T condition, T x, T y) {
  return is_true(condition) ? x : y;
}

// NaN passes through these, as it does in NumPy.
template <class T>
DEVICE T maximum(T x, T y) {
  return x > y || x != x ? x : y;
}
template <class T>
DEVICE T minimum(T x, T y) {
  return x < y || x != x ? x : y;
}
template <class T>
DEVICE T sign(T x) {
  return x > 0 ? T(1) : x < 0 ? T(-1) : x == 0 ? T(0) : x;
}
template <class T>
DEVICE T relu(T x) {
  return x <= 0 ? T(0) : x;
}

#if __CUDA_ARCH__ >= 800
DEVICE float relu(float x) {
  asm("max.NaN.f32 %0, %0, 0f00000000;" : "+f"(x));
  return x;
}
#endif

#define CUTLASS_PY_OPERATION(name, result) \
  template <class T>                       \
  DEVICE T name(T x, T y = {}) {           \
    return T(result);                      \
  }

CUTLASS_PY_OPERATION(less, x < y)
CUTLASS_PY_OPERATION(less_equal, x <= y)
CUTLASS_PY_OPERATION(greater, x > y)
CUTLASS_PY_OPERATION(greater_equal, x >= y)
CUTLASS_PY_OPERATION(equal, x == y)
CUTLASS_PY_OPERATION(not_equal, x != y)
CUTLASS_PY_OPERATION(logical_and, x&& y)
CUTLASS_PY_OPERATION(logical_or, x || y)
CUTLASS_PY_OPERATION(logical_xor, !x != !y)
CUTLASS_PY_OPERATION(logical_not, !x)
CUTLASS_PY_OPERATION(isnan, x != x)
CUTLASS_PY_OPERATION(isinf, ::isinf(x))
CUTLASS_PY_OPERATION(isfinite, ::isfinite(x))
CUTLASS_PY_OPERATION(divide, x / y)
CUTLASS_PY_OPERATION(reciprocal, 1 / x)
CUTLASS_PY_OPERATION(fmax, ::fmax(x, y))
CUTLASS_PY_OPERATION(fmin, ::fmin(x, y))
CUTLASS_PY_OPERATION(copysign, ::copysign(x, y))
CUTLASS_PY_OPERATION(hypot, ::hypot(x, y))
CUTLASS_PY_OPERATION(arctan2, ::atan2(x, y))
CUTLASS_PY_OPERATION(sqrt, ::sqrt(x))
CUTLASS_PY_OPERATION(cbrt, ::cbrt(x))
CUTLASS_PY_OPERATION(exp, ::exp(x))
CUTLASS_PY_OPERATION(exp2, ::exp2(x))
CUTLASS_PY_OPERATION(expm1, ::expm1(x))
CUTLASS_PY_OPERATION(log, ::log(x))
CUTLASS_PY_OPERATION(log2, ::log2(x))
CUTLASS_PY_OPERATION(log10, ::log10(x))
CUTLASS_PY_OPERATION(log1p, ::log1p(x))
CUTLASS_PY_OPERATION(logaddexp,
                     x == y ? x + T(0.6931471805599453) : maximum(x, y) + ::log1p(::exp(-::fabs(x - y))))
CUTLASS_PY_OPERATION(arcsin, ::asin(x))
CUTLASS_PY_OPERATION(arccos, ::acos(x))
CUTLASS_PY_OPERATION(arctan, ::atan(x))
CUTLASS_PY_OPERATION(sinh, ::sinh(x))
CUTLASS_PY_OPERATION(cosh, ::cosh(x))
CUTLASS_PY_OPERATION(tanh, ::tanh(x))
CUTLASS_PY_OPERATION(arcsinh, ::asinh(x))
CUTLASS_PY_OPERATION(arccosh, ::acosh(x))
CUTLASS_PY_OPERATION(arctanh, ::atanh(x))
CUTLASS_PY_OPERATION(erf, ::erf(x))
CUTLASS_PY_OPERATION(floor, ::floor(x))
CUTLASS_PY_OPERATION(ceil, ::ceil(x))
CUTLASS_PY_OPERATION(trunc, ::trunc(x))
CUTLASS_PY_OPERATION(rint, ::rint(x))

#undef CUTLASS_PY_OPERATION

// These have a hundred instructions or more. A copy for each of a thread's outputs takes seconds to compile.
template <class T>
__device__ __noinline__ T power(T x, T y) {
  return T(::pow(x, y));
}
template <class T>
__device__ __noinline__ T sin(T x) {
  return T(::sin(x));
}
template <class T>
__device__ __noinline__ T cos(T x) {
  return T(::cos(x));
}
template <class T>
__device__ __noinline__ T tan(T x) {
  return T(::tan(x));
}

/// @brief `1 / (1 + 2^x)`. In `float` it is two special-function instructions, good to a few ulps.
DEVICE float logistic_base2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  x = add(x, 1.f);
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
DEVICE double logistic_base2(double x) { return 1 / (1 + ::exp2(x)); }

constexpr double kLog2E = 1.4426950408889634;

template <class T>
DEVICE T sigmoid(T x) {
  return logistic_base2(multiply(x, T(-kLog2E)));
}
template <class T>
DEVICE T silu(T x) {
  return multiply(x, sigmoid(x));
}
template <class T>
DEVICE T gelu(T x) {
  return multiply(x, fma(::erf(multiply(x, T(0.7071067811865476))), T(0.5), T(0.5)));
}

/// @brief Uses `(1 + tanh u) / 2 = sigmoid(2u)`, which is faster and does not cancel for negative `u`.
template <class T>
DEVICE T gelu_tanh(T x) {
  constexpr double kScale = -2 * 0.7978845608028654 * kLog2E;
  return multiply(x, logistic_base2(multiply(x, fma(square(x), T(kScale * 0.044715), T(kScale)))));
}

}  // namespace cutlass_py::op
