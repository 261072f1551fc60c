// Drives NVIDIA's arrays, buffers, sub-byte references and predicate vectors.
#pragma once

#include "cutlass/aligned_buffer.h"
#include "cutlass/predicate_vector.h"
#include "cutlass/subbyte_reference.h"

using namespace cutlass;

template <class T, int N>
void fragment() {
  Array<T, N> array;
  for (int i = 0; i < N; ++i) array[i] = T(i * 3 % 7 + 1);
  emit("written", array), emit("copy", Array<T, N>(array));
  emit("at", T(array.at(2))), emit("front", T(array.front())), emit("back", T(array.back()));
  emit("empty", array.empty()), emit("max_size", array.max_size());
  array.fill(T(5)), emit("fill", array);
  array.clear(), emit("clear", array);
}

template <class T, int N, int kAlign>
void buffer() {
  AlignedBuffer<T, N, kAlign> memory{};
  for (int i = 0; i < N; ++i) ReferenceFactory<T>::get(memory.data(), i) = T(i % 7);
  emit("bytes", memory.raw_data(), memory.kBytes), emit("alignment", alignof(decltype(memory)));
  emit("empty", memory.empty()), emit("size", memory.size()), emit("max_size", memory.max_size());
}

/// Bytes whose halves and bits all vary.
struct alignas(8) Bytes {
  uint8_t values[16];
  Bytes() {
    for (int i = 0; i < 16; ++i) values[i] = i * 73 + 41;
    emit("before", values, 16);
  }
};

/// Emits the item, the place in it and the value, for a reference made at an offset and then moved.
template <class Reference>
void referred() {
  Bytes bytes;
  auto* const start = reinterpret_cast<typename Reference::Element*>(bytes.values);
  auto const report = [&](char const* label, Reference const& ref) {
    emit(label, ref.storage_pointer() - reinterpret_cast<typename Reference::Storage*>(bytes.values));
    emit(label, ref.element_offset()), emit(label, int(ref.get())), emit(label, ref - Reference(start));
  };
  report("first", Reference(start));
  for (int offset = 0; offset < 12; ++offset) {
    Reference ref(start, offset);
    report("made", ref), emit("int", int(ref)), emit("float", float(int(ref)));
    report("on", ref += 7), report("back", ref -= 5);
  }
  emit("null", Reference(nullptr, 0).element_offset());
}

template <class T, class Storage>
void assigned() {
  Bytes bytes;
  auto* const start = reinterpret_cast<T*>(bytes.values);
  for (int offset = 1; offset < 24; offset += 3) {
    SubbyteReference<T, Storage>(start, offset).set(T(offset % 2));
    SubbyteReference<T, Storage>(start, offset + 1) = SubbyteReference<T, Storage>(start, 31 - offset);
  }
  emit("after", bytes.values, 16);
}

template <class T>
void factory() {
  Bytes bytes;
  auto const* const start = reinterpret_cast<T const*>(bytes.values);
  for (int offset = 0; offset < 8; ++offset) emit("values", T(ReferenceFactory<T>::get(start, offset)));
}

template <class Vector>
void predicates() {
  auto const report = [](char const* label, Vector const& vector) {
    for (int i = 0; i < Vector::kPredicates; ++i) emit(label, vector[i]);
  };
  Vector thirds(false), evens;
  report("false", thirds), report("true", evens);
  for (int i = 0; i < Vector::kPredicates; ++i) thirds.set(i, i % 3 == 0), evens.set(i, i % 2 == 0);
  Vector both = thirds, either = thirds;
  report("set", thirds), report("and", both &= evens), report("or", either |= evens);
  both.fill(), report("fill", both);
  both.clear(), report("clear", both);
  both.enable(), report("enable", both);

  int count = 0;
  for (auto it = both.begin(); it != both.end(); ++it) it.set(count++ % 4 == 1);
  report("iterated", both);
}

/// Walks a vector whose every third predicate is true.
template <class Vector, class Iterator>
void walked() {
  Vector vector;
  for (int i = 0; i < Vector::kPredicates; ++i) vector.set(i, i % 3 == 0);
  auto const report = [&](Iterator it) {
    int position = 0;
    while (it != Iterator(vector, position)) ++position;
    emit("positions", position), emit("values", *it), emit("same", it == Iterator(vector, 3));
  };
  Iterator it(vector, 2);
  report(it), report(++it), report(it += 6), report(--it), report(it -= 5), report(it + 4);
  if constexpr (std::is_same_v<Iterator, typename Vector::ConstIterator>) report(it - 2);
  typename Vector::TrivialIterator trivial(vector);
  emit("trivial", *trivial), emit("trivial", *++trivial);
}
