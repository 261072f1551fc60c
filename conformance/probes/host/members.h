// Reports a type's typedefs and constants, for `support/members.py`.
#pragma once

#include <string>
#include <type_traits>

namespace host {

inline std::string argument_in(std::string const& function) {
  size_t const start = function.find('<') + 1;
  return function.substr(start, function.rfind('>') - start);
}

template <class T>
std::string type_name() {
  return argument_in(__PRETTY_FUNCTION__);
}

template <auto kValue>
std::string value_name() {
  // An unscoped enumerator prints as its own name, and we would then compare our value with itself.
  if constexpr (std::is_convertible_v<decltype(kValue), long long>) return std::to_string(+kValue);
  return argument_in(__PRETTY_FUNCTION__);
}

}  // namespace host

#define TYPEDEF(name) \
  if constexpr (requires { typename T::name; }) emit(#name, host::type_name<typename T::name>());
#define CONSTANT(name) \
  if constexpr (requires { host::value_name<T::name>(); }) emit(#name, host::value_name<T::name>());
#define MEMBERS(members, ...)       \
  []<class T>(T*) {                 \
    emit("", host::type_name<T>()); \
    members                         \
  }(static_cast<__VA_ARGS__*>(nullptr))
