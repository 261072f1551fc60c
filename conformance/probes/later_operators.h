// GemmUniversal, GemmGrouped and the swizzles of some width. Only SIMT kernels can multiply on a host.
#pragma once

#include "block_turns.h"  // First, since it stands in for the semaphore's PTX.
//
#include "cutlass/gemm/device/gemm_grouped.h"
#include "cutlass/gemm/device/gemm_universal.h"
#include "cutlass/gemm/kernel/default_gemm_grouped.h"

using namespace cutlass::arch;
using namespace cutlass::layout;
using namespace cutlass::gemm;
using namespace cutlass::gemm::threadblock;
using cutlass::epilogue::thread::LinearCombination;

/// Operand `seed`'s memory, as `numbers` in the tests gives it.
inline std::vector<float> numbers(int seed) {
  std::vector<float> values;
  for (long i = 0; i < 1536; ++i) values.push_back((i * i + seed * i + seed) % 101 % 7 - 3);
  return values;
}

/// Runs the kernel on matrices with lines of 20, 21, 22 and 23, which lie 480, 484, 488 and 492 apart.
template <class Operator, int kBeta>
void run(GemmUniversalMode mode, GemmCoord size, int count) {
  using Kernel = typename Operator::GemmKernel;
  std::vector<float> memory[] = {numbers(1), numbers(2), numbers(3), numbers(4)};
  void* pointers[4];
  float* lists[4][3];
  int indices[3][20];
  for (int x = 0; x < 4; ++x) {
    for (int i = 0; i < 3; ++i) lists[x][i] = memory[x].data() + (i + x) % 3 * 500;
    pointers[x] = mode == GemmUniversalMode::kArray ? static_cast<void*>(lists[x]) : memory[x].data();
  }
  for (int x = 0; x < 3; ++x)
    for (int i = 0; i < 20; ++i) indices[x][i] = (i * (3 + 4 * x) + x) % 20;

  typename Operator::Arguments args(mode, size, count, {2, kBeta}, pointers[0], pointers[1], pointers[2],
                                    pointers[3], 480, 484, 488, 492, 20, 21, 22, 23, indices[0], indices[1],
                                    indices[2]);
  if constexpr (requires { Operator::to_underlying_arguments(args); })
    args = Operator::to_underlying_arguments(args);
  typename Kernel::Params params(args, 1, 1);
  std::vector<int> locks(64);
  params.semaphore = locks.data();
  gridDim = params.get_grid_dims();
  auto shared = std::make_unique<typename Kernel::SharedStorage>();
  for (blockIdx.z = 0; blockIdx.z < gridDim.z; ++blockIdx.z)
    for (blockIdx.y = 0; blockIdx.y < gridDim.y; ++blockIdx.y)
      for (blockIdx.x = 0; blockIdx.x < gridDim.x; ++blockIdx.x)
        block(Kernel::kThreadCount, [&] { Kernel()(params, *shared); });
  emit("type", host::type_name<Operator>());
  emit("D", memory[3].data(), memory[3].size());
}

/// Runs two blocks on three products, whose matrices lie 500 apart and have lines of 20 to 25.
template <class Operator>
void run_group() {
  using Kernel = typename Operator::BaseKernel;
  std::vector<float> memory[] = {numbers(1), numbers(2), numbers(3), numbers(4)};
  GemmCoord sizes[] = {{19, 17, 18}, {1, 20, 3}, {20, 5, 9}};
  float* lists[4][3];
  int64_t leading[4][3];
  for (int x = 0; x < 4; ++x)
    for (int i = 0; i < 3; ++i)
      lists[x][i] = memory[x].data() + (i + x) % 3 * 500, leading[x][i] = 20 + x + i;

  typename Operator::Arguments const args(sizes, 3, 2, {2, -1}, lists[0], lists[1], lists[2], lists[3],
                                          leading[0], leading[1], leading[2], leading[3], sizes);
  std::vector<char> schedule(Operator::get_workspace_size(args));
  Kernel::ProblemVisitor::host_precompute(sizes, 3, 2, schedule.data());
  typename Kernel::Params const params(args, schedule.data(), Operator::group_tile_count(args));
  gridDim = Operator::get_grid_shape(args);
  auto shared = std::make_unique<typename Kernel::SharedStorage>();
  for (blockIdx = {0, 0, 0}; blockIdx.x < gridDim.x; ++blockIdx.x)
    block(Kernel::kThreadCount, [&] { Kernel()(params, *shared); });
  emit("D", memory[3].data(), memory[3].size());
}

/// What the host API says of a problem. A kernel's parameters say it without asking for a GPU.
template <class Operator>
void plan(GemmUniversalMode mode, GemmCoord size, int count) {
  typename Operator::Arguments args(mode, size, count, {}, nullptr, nullptr, nullptr, nullptr, 0, 0, 0,
                                    1 << 20, 1024, 1024, 1024, 1024);
  if constexpr (requires { Operator::to_underlying_arguments(args); })
    args = Operator::to_underlying_arguments(args);
  typename Operator::GemmKernel::Params const params(args, 1, 1);
  dim3 const grid = params.get_grid_dims();
  for (unsigned extent : {grid.x, grid.y, grid.z}) emit("grid", extent);
  emit("workspace", params.get_workspace_size());
  emit("status", Operator::GemmKernel::can_implement(args));
}

alignas(256) inline char memory[4096];

inline int place(void const* pointer) { return pointer ? static_cast<char const*>(pointer) - memory : -1; }

#define FIELD(name) emit(prefix + #name, args.name)
#define POINTER(name) emit(prefix + #name, place(args.name))

template <class Arguments>
void emit_fields(std::string const& prefix, Arguments const& args, bool has_strides = true) {
  FIELD(mode), FIELD(problem_size), FIELD(batch_count);
  emit(prefix + "epilogue", args.epilogue.alpha), emit(prefix + "epilogue", args.epilogue.beta);
  POINTER(ptr_A), POINTER(ptr_B), POINTER(ptr_C), POINTER(ptr_D);
  if constexpr (requires { args.avail_sms; }) {
    FIELD(avail_sms);
  } else {
    POINTER(ptr_gather_A_indices), POINTER(ptr_gather_B_indices), POINTER(ptr_scatter_D_indices);
  }
  if (!has_strides) return;  // C++ leaves them unset.
  FIELD(batch_stride_A), FIELD(batch_stride_B), FIELD(batch_stride_C), FIELD(batch_stride_D);
  FIELD(stride_a), FIELD(stride_b), FIELD(stride_c), FIELD(stride_d);
  FIELD(lda), FIELD(ldb), FIELD(ldc), FIELD(ldd);
}

template <class Operator>
void fields(auto... last) {
  using Arguments = typename Operator::Arguments;
  using Stride = Coord<1, int64_t>;
  auto const make = [&](auto... strides) {
    return Arguments(GemmUniversalMode::kBatched, {136, 264, 40}, 5, {2, 3}, memory, memory + 64,
                     memory + 128, memory + 192, 21, 22, 23, 24, strides..., last...);
  };
  emit_fields("default ", Arguments(), false);
  emit_fields("leading ", make(304, 312, 320, 328));
  emit_fields("strides ", make(Stride(304), Stride(312), Stride(320), Stride(328)));
  emit_fields("transposed ", make(304, 312, 320, 328).transposed_problem());
  if constexpr (requires { Operator::to_underlying_arguments(Arguments()); })
    emit_fields("underlying ", Operator::to_underlying_arguments(make(304, 312, 320, 328)));
}

inline int const* index_at(int offset) { return reinterpret_cast<int const*>(memory + offset); }

template <class Operator>
void grouped() {
  GemmCoord sizes[] = {{300, 70, 16}, {8, 500, 64}, {129, 65, 16}, {0, 9, 32}, {640, 8, 64}};
  int64_t lists[8][5];
  for (int i = 0; i < 40; ++i) lists[i / 5][i % 5] = i;
  typename Operator::Arguments args;
  emit("default", args.problem_count), emit("default", args.threadblock_count);
  emit("default", args.output_op.alpha), emit("default", Operator::group_tile_count(args));
  args = {sizes,   4,        7,        {2, 3},   nullptr,  nullptr, nullptr,
          nullptr, lists[0], lists[1], lists[2], lists[3], sizes};
  for (GemmCoord size : sizes) emit("problem_tile_count", Operator::problem_tile_count(size));
  emit("group_tile_count", Operator::group_tile_count(args));
  emit("workspace", Operator::get_workspace_size(args));
  dim3 const grid = Operator::get_grid_shape(args);
  for (unsigned extent : {grid.x, grid.y, grid.z}) emit("grid", extent);
  Operator::sort_problems(4, sizes, lists[0], lists[1], lists[2], lists[3], lists[4], lists[5], lists[6],
                          lists[7]);
  for (GemmCoord size : sizes) emit("sorted sizes", size);
  emit("sorted lists", lists[0], 40);
}

/// The tile of each block, in the order of launch, for 3 rows of tiles and 1 to 9 columns.
template <class Swizzle>
void bands() {
  for (int columns = 1; columns < 10; ++columns) {
    GemmCoord const tiles(3, columns, 2);
    dim3 const grid = Swizzle().get_grid_shape(tiles);
    emit("log_tile", Swizzle().get_log_tile(tiles));
    for (blockIdx.z = 0; blockIdx.z < grid.z; ++blockIdx.z)
      for (blockIdx.y = 0; blockIdx.y < grid.y; ++blockIdx.y)
        for (blockIdx.x = 0; blockIdx.x < grid.x; ++blockIdx.x)
          emit("tiles", Swizzle().get_tile_offset(Swizzle().get_log_tile(tiles)));
  }
}
