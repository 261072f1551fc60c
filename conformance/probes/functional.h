// Applies NVIDIA's function objects and array converters to awkward values.
#pragma once

#include <cmath>

#include "cutlass/complex.h"
#include "cutlass/functional.h"
#include "cutlass/numeric_conversion.h"

using namespace cutlass;

/// Value `i` of operand `which`. None is zero, and floats include an infinity and a NaN.
template <class T>
T operand(int which, int i) {
  int const n = (i * i * 37 + i * 11 + which * 53) % 199 - 99;
  if constexpr (requires(T z) { z.imag(); }) {
    using Real = typename RealType<T>::Type;
    return T(operand<Real>(which, i), operand<Real>(which + 3, i + 9));
  } else if constexpr (std::is_integral_v<T>) {
    return T(n ? n : 5);
  } else {
    return T(i == which ? NAN : i == which + 3 ? INFINITY : n / 7.0 + 0.013);
  }
}

template <class T, int N>
Array<T, N> operands(int which) {
  Array<T, N> values;
  for (int i = 0; i < N; ++i) values[i] = operand<T>(which, i);
  return values;
}

/// Emits the operands as "0", "1" and so on, and the results as "result".
template <class Op, class... T>
void on_numbers() {
  for (int i = 0; i < 24; ++i) {
    int which = 0;
    auto const next = [&]<class U>(U*) {
      U const value = operand<U>(which, i);
      emit(std::to_string(which++), value);
      return value;
    };
    emit("result", std::apply(Op(), std::tuple{next(static_cast<T*>(nullptr))...}));
  }
}

/// Emits the operands, and a result for each mix of arrays (a) and a scalar (s), which is the last element.
template <template <class...> class Op, class T, int kOperands>
void on_arrays() {
  constexpr int N = 11;
  auto const x = operands<T, N>(0), y = operands<T, N>(1), z = operands<T, N>(2);
  emit("0", x), emit("1", y), emit("2", z);
  Op<Array<T, N>> op;
  if constexpr (kOperands == 1) {
    emit("a", op(x));
  } else if constexpr (kOperands == 2) {
    emit("aa", op(x, y)), emit("as", op(x, T(y.back()))), emit("sa", op(T(x.back()), y));
  } else {
    emit("aaa", op(x, y, z)), emit("asa", op(x, T(y.back()), z)), emit("saa", op(T(x.back()), y, z));
    if constexpr (std::is_same_v<T, half_t>) emit("aas", op(x, y, T(z.back())));
  }
}

template <class T>
using Minimum = minimum<T>;
template <class T>
using Maximum = maximum<T>;

inline void scalar_op() {
  for (int i = 0; i < 11; ++i) {
    float const x = operand<float>(0, i), y = operand<float>(1, i);
    emit("0", x), emit("1", y), emit("result", minimum<Array<float, 4>>::scalar_op(x, y));
  }
}

/// Converts several arrays, whose values `scale` can take out of the result's range.
template <class T, class S, int N>
void converted(int scale) {
  for (int which = 0; which < 8; ++which) {
    Array<S, N> source;
    for (int i = 0; i < N; ++i) source[i] = S(operand<S>(which, i + which / 2) * S(scale));
    emit("source", source), emit("result", NumericArrayConverter<T, S, N>()(source));
  }
}

/// Clamps whole numbers, on which every version's rounding agrees.
template <class T, class S>
void clamped() {
  for (int n : {-100000, -129, -128, -127, -9, -8, -1, 0, 3, 7, 8, 126, 127, 128, 300, 100000}) {
    emit("source", S(n)), emit("result", NumericConverterClamp<T, S>()(S(n)));
  }
}
