// How a probe reports: `emit(label, value)` appends to that label's list.
#pragma once

#include <cstdio>
#include <string>
#include <type_traits>

#include "cutlass/array.h"
#include "cutlass/coord.h"
#include "cutlass/numeric_types.h"

inline void emit(std::string const& label, std::string const& text) {
  printf("%s\ts\t%s\n", label.c_str(), text.c_str());
}

/// Takes a number or an enumerator; or an `Array` or a `Coord`, which gives all its elements.
template <class T>
  requires(!std::is_convertible_v<T, std::string>)
void emit(std::string const& label, T value) {
  if constexpr (std::is_unsigned_v<T>) {
    printf("%s\ti\t%llu\n", label.c_str(), static_cast<unsigned long long>(value));
  } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    printf("%s\ti\t%lld\n", label.c_str(), static_cast<long long>(value));
  } else if constexpr (requires { T::kElements; }) {
    for (int i = 0; i < T::kElements; ++i) emit(label, typename T::Element(value[i]));
  } else if constexpr (requires { T::kRank; }) {
    for (int i = 0; i < T::kRank; ++i) emit(label, value[i]);
  } else if constexpr (requires { value.imag(); }) {
    emit(label, value.real()), emit(label, value.imag());
  } else if constexpr (cutlass::sizeof_bits<T>::value < 8) {
    emit(label, int(value));
  } else {
    printf("%s\tf\t%.17g\n", label.c_str(), double(value));
  }
}

/// Takes `count` values that lie in a row.
template <class T>
void emit(std::string const& label, T const* values, size_t count) {
  for (size_t i = 0; i < count; ++i) emit(label, values[i]);
}
