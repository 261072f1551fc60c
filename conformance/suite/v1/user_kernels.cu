// Kernels that a user might write over the public headers.

#include "cutlass_py/epilogue/warp/tile_iterator_wmma_tensor_op.cuh"
#include "cutlass_py/gemm/gemm_epilogue.cuh"

namespace cutlass = cutlass_py;
using cutlass::Shape;
using namespace cutlass::gemm;

using Config = SgemmConfig<Shape<8, 32, 64>, Shape<8, 8, 8>>;
using Epilogue = GemmEpilogue<SimplifiedGemmEpilogueTraits<Config, LinearScaling<float>>>;

template <template <class, class, class, class, class, int, int, int> class Traits>
using Reader =
    cutlass::TileLoadIterator<Traits<float const, Config::OutputTile, Config::Warps,
                                     Config::MultiplyAdd::ThreadsPerWarp, Config::InstructionShape, 1, 4, 0>>;

// D = 2 A B - C for one 64 x 32 x 8 tile. B is row-major, and the others are column-major.
extern "C" __global__ void small_gemm(float const* a, float const* b, float const* c, float* d) {
  using ReaderA = Reader<GemmSharedLoadTileATraits>;
  using ReaderB = Reader<GemmSharedLoadTileBTraits>;
  __shared__ ReaderA::SharedStorage shared_a;
  __shared__ ReaderB::SharedStorage shared_b;
  __shared__ Epilogue::SharedStorage shared_d;
  for (int i = threadIdx.x; i < 8 * 64; i += 32) shared_a[i] = a[i];
  for (int i = threadIdx.x; i < 8 * 32; i += 32) shared_b[i] = b[i];
  __syncthreads();

  Epilogue::Accumulators sums = {};
  for (int k = 0; k < 8; ++k) {
    ReaderA::Fragment rows;
    ReaderB::Fragment columns;
    ReaderA({}, shared_a).load(rows, k);
    ReaderB({}, shared_b).load(columns, k);
    for (int i = 0; i < 64; ++i) sums[i] += rows[i % 8] * columns[i / 8];
  }

  Epilogue::Params params;
  params.initialize(GemmDesc<float>{64, 32, 8, 2, -1, a, 64, b, 32, c, 64, d, 64});
  Epilogue(params, shared_d, 64, 32).epilogue(cutlass::make_Coord(0, 0, 0), sums);
}

// Writes a fragment of ones and a fragment of twos, from row 16 and column 40 of a tile 72 wide.
extern "C" __global__ void number_fragments(float* tile) {
  using Wmma = GemmShape<16, 16, 16>;
  using Iterator = cutlass::epilogue::warp::TileIteratorWmmaTensorOp<
      GemmShape<32, 32, 16>, Wmma, cutlass::arch::WmmaAccumulator<Wmma, float>, cutlass::layout::RowMajor>;
  Iterator::Fragment fragments;
  for (int i = 0; i < 2; ++i) nvcuda::wmma::fill_fragment(fragments[i], i + 1.f);

  Iterator iterator({tile, 72}, threadIdx.x);
  iterator.add_tile_offset({2, 1}).add_pointer_offset(8) += {-1, 0};
  iterator.store(fragments);
}
