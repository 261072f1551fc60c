// Takes a block's tile iterators through a list of steps, and reports what each step shows.
#pragma once

#include <sstream>
#include <vector>

#include "cutlass/layout/matrix.h"
#include "cutlass/layout/pitch_linear.h"
#include "cutlass/matrix_shape.h"
#include "cutlass/tensor_view.h"
#include "cutlass/transform/pitch_linear_thread_map.h"
#include "cutlass/transform/threadblock/predicated_tile_iterator.h"
#include "cutlass/transform/threadblock/predicated_tile_iterator_2dthreadtile.h"
#include "cutlass/transform/threadblock/regular_tile_access_iterator_pitch_linear.h"
#include "cutlass/transform/threadblock/regular_tile_iterator_pitch_linear.h"
#include "cutlass/transform/threadblock/regular_tile_iterator_pitch_linear_2dthreadtile.h"
#include "cutlass/transform/threadblock/regular_tile_iterator_tensor_op.h"
#include "cutlass/transform/threadblock/regular_tile_iterator_tensor_op_sm70.h"

using cutlass::AlignedArray, cutlass::MatrixShape, cutlass::half_t, cutlass::uint4b_t;
using namespace cutlass::layout;
using namespace cutlass::transform;
using namespace cutlass::transform::threadblock;

struct Step {
  std::string method;
  std::vector<int> arguments;
};

/// The tensor starts in the middle, so that an iterator may go back.
alignas(128) inline unsigned char memory[1 << 16];
inline unsigned char* const tensor = memory + sizeof memory / 2;

/// Fills bytes with a pattern that does not repeat. `tile_walks.py` has the same.
inline void scramble(void* bytes, size_t count, unsigned seed) {
  for (unsigned i = 0; i < count; ++i) {
    unsigned const mixed = (i + seed * 65537) * 2654435761u;
    static_cast<unsigned char*>(bytes)[i] = (mixed ^ mixed >> 15) * 2246822519u >> 24;
  }
}

/// zlib's CRC-32, which keeps the recording small.
inline unsigned checksum(void const* bytes, size_t count) {
  unsigned sum = ~0u;
  for (size_t i = 0; i < count; ++i) {
    sum ^= static_cast<unsigned char const*>(bytes)[i];
    for (int bit = 0; bit < 8; ++bit) sum = sum >> 1 ^ (sum & 1) * 0xedb88320;
  }
  return ~sum;
}

/// A step that loads or stores. It shows the checksum of all fragments, or of the memory.
template <class Iterator>
void transfer(std::vector<Iterator>& threads, Step const& step, int number) {
  std::vector<typename Iterator::Fragment> fragments(threads.size());
  size_t const bytes = fragments.size() * sizeof fragments[0];
  scramble(fragments.data(), bytes, number + 1);
  auto const& [method, given] = step;
  for (size_t id = 0; id < threads.size(); ++id) {
    auto& it = threads[id];
    auto& frag = fragments[id];
    if (method == "load" && given.empty()) it.load(frag);
    if (method == "store" && given.empty()) it.store(frag);
    if (method == "load_with_pointer_offset") it.load_with_pointer_offset(frag, given[0]);
    if (method == "store_with_pointer_offset") it.store_with_pointer_offset(frag, given[0]);
    // The matrix forms declare these too, but they do not compile.
    if constexpr (requires { it.load(frag, PitchLinearCoord()), Iterator::Shape::kStrided; }) {
      if (method == "load" && given.size()) it.load(frag, {given[0], given[1]});
      if (method == "store" && given.size()) it.store(frag, {given[0], given[1]});
    }
  }
  emit(std::to_string(number),
       method.starts_with("load") ? checksum(fragments.data(), bytes) : checksum(memory, sizeof memory));
}

/// Any other step, for one thread.
template <class Iterator>
void act(Iterator& it, int id, Step const& step, int number) {
  auto const& [method, given] = step;
  std::string const label = std::to_string(number);
  if (method == "increment") ++it;
  if (method == "add_pointer_offset") it.add_pointer_offset(given[0]);
  if constexpr (requires { --it; }) {
    if (method == "decrement") --it;
  }
  if constexpr (requires { it.add_tile_offset({0, 0}); }) {
    if (method == "add_tile_offset") it.add_tile_offset({given[0], given[1]});
  }
  if constexpr (!requires { typename Iterator::Fragment; }) {
    if (method == "set_iteration_index") it.set_iteration_index(given[0]);
    if (method == "get") emit(label, reinterpret_cast<unsigned char*>(it.get()) - tensor);
  }
  if constexpr (requires { it.valid(); }) {
    if (method == "valid") emit(label, it.valid());
  }
  if constexpr (requires { typename Iterator::Mask; }) {
    typename Iterator::Mask mask;
    if (method == "clear_mask") it.clear_mask();
    if (method == "enable_mask") it.enable_mask();
    if (method == "set_mask") scramble(&mask, sizeof mask, id), it.set_mask(mask);
    if (method == "get_mask") it.get_mask(mask), emit(label, mask);
  }
}

/// `start` is the leading dimension, followed by the constructor's other integers.
template <class Iterator>
Iterator construct(std::vector<int> const& start, int id) {
  auto* pointer = reinterpret_cast<typename Iterator::Element*>(tensor);
  typename Iterator::Layout layout(start[0]);
  if constexpr (requires { typename Iterator::Params; }) {
    static typename Iterator::Params params;  // Some iterators keep a reference.
    params = typename Iterator::Params(layout);
    if (start.size() == 3) return Iterator(params, pointer, {start[1], start[2]}, id);
    return Iterator(params, pointer, {start[1], start[2]}, id, {start[3], start[4]});
  } else if constexpr (requires { Iterator({pointer, layout}, id, 4); }) {
    return Iterator({pointer, layout}, id, start[1]);
  } else {
    return Iterator({pointer, layout}, id);
  }
}

/// Emits what each step shows under its number, thread by thread.
template <class Iterator>
void walk(std::vector<int> const& start, std::vector<Step> const& steps) {
  emit("type", host::type_name<Iterator>());
  scramble(memory, sizeof memory, 0);
  std::vector<Iterator> threads;
  for (int id = 0; id < Iterator::ThreadMap::kThreads; ++id)
    threads.push_back(construct<Iterator>(start, id));
  for (int number = 0; Step const& step : steps) {
    if (step.method.starts_with("load") || step.method.starts_with("store")) {
      if constexpr (requires { typename Iterator::Fragment; }) transfer(threads, step, number);
    } else {
      for (int id = 0; Iterator& it : threads) act(it, id++, step, number);
    }
    ++number;
  }
}

/// Reads steps such as "load, add_tile_offset 1 -2", since a compiler is slow with long lists of strings.
inline std::vector<Step> steps(std::string const& text) {
  std::vector<Step> all;
  std::istringstream list(text);
  for (std::string item; getline(list, item, ',');) {
    std::istringstream words(item);
    words >> all.emplace_back().method;
    for (int argument; words >> argument;) all.back().arguments.push_back(argument);
  }
  return all;
}
