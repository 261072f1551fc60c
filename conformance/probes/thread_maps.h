// Drives the thread maps, and a thread's transpose.
#include "cutlass/transform/pitch_linear_thread_map.h"
#include "cutlass/transform/thread/transpose.h"

using namespace cutlass::transform;

template <int Contiguous, int Strided>
using S = cutlass::layout::PitchLinearShape<Contiguous, Strided>;

template <class Map>
void starts() {
  emit("iterations", cutlass::make_Coord(Map::Iterations::kContiguous, Map::Iterations::kStrided));
  emit("delta", cutlass::make_Coord(Map::Delta::kContiguous, Map::Delta::kStrided));
  for (int thread = 0; thread < Map::kThreads; ++thread) emit("starts", Map::initial_offset(thread));
}

template <int Count>
void transposed() {
  cutlass::Array<int8_t, Count> source, result;
  for (int i = 0; i < Count; ++i) source[i] = int8_t(37 * i - 100);
  thread::Transpose<Count, S<4, 4>, int8_t>().transform(result, source);
  emit("source", source);
  emit("result", result);
}
