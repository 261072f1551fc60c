/// @file
/// @brief Runs one call of a documented struct, for the Python class of the same name.
///
/// Each twin's fields are its arguments, eight bytes each, as `backends/twins.py` packs them. Registers
/// come and go as arrays with one row a thread.

#include "cutlass_py/gemm/gemm_epilogue.cuh"
#include "problem.cuh"

#if NEEDS_TOOLKIT
#include "cutlass_py/epilogue/warp/tile_iterator_wmma_tensor_op.cuh"
#endif

namespace cutlass_py {

using Integer = long long;

/// @brief The block's shared memory, which starts as a copy of `image` and is copied back at the end.
template <class Storage, class Scalar, bool kWrites = true>
struct Mirrored {
  Scalar* image;
  int count;
  Storage& storage;

  __device__ Mirrored(Scalar* image, int count) : image(image), count(count), storage(shared()) {
    for (int i = threadIdx.x; i < count; i += blockDim.x) reinterpret_cast<Scalar*>(&storage)[i] = image[i];
    __syncthreads();
  }

  __device__ ~Mirrored() {
    __syncthreads();
    if (!kWrites) return;
    for (int i = threadIdx.x; i < count; i += blockDim.x) image[i] = reinterpret_cast<Scalar*>(&storage)[i];
  }

  __device__ static Storage& shared() {
    extern __shared__ uint4 memory[];
    return *reinterpret_cast<Storage*>(memory);
  }
};

template <class Transformer, class Source>
struct Transform {
  Source const* src;
  Integer offset;
  typename Transformer::OutputFragment* dst;

  __device__ void operator()() const { Transformer().transform(src[blockIdx.x], offset, dst[blockIdx.x]); }
};

/// @brief `Functor::evaluate`, without C if `old` is null.
template <class Functor, class Sums, class Outputs>
struct Evaluate {
  double alpha, beta;
  Sums const* accum;
  Outputs const* old;
  Outputs* output;

  __device__ void operator()() const {
    using Scalar = typename Functor::Scalar;
    Functor const functor({Scalar(alpha), Scalar(beta)});
    int const i = blockIdx.x;
    old ? functor.evaluate(accum[i], old[i], output[i]) : functor.evaluate(accum[i], output[i]);
  }
};

/// @brief `multiply`, or `multiply_add` if `c` is not null.
template <class MultiplyAdd, class FragmentB, class FragmentCd>
struct Scale {
  double a;
  FragmentB const* b;
  FragmentCd const* c;
  FragmentCd* d;

  __device__ void operator()() const {
    typename FragmentCd::Element const factor(a);
    int const i = blockIdx.x;
    c ? MultiplyAdd().multiply_add(factor, b[i], c[i], d[i]) : MultiplyAdd().multiply(factor, b[i], d[i]);
  }
};

template <class Iterator, bool kStores>
struct MoveShared {
  typename Iterator::Scalar* image;
  Integer count, pointer_offset, d;
  typename Iterator::Fragment* fragments;

  __device__ void operator()() const {
    Mirrored<typename Iterator::SharedStorage, typename Iterator::Scalar, kStores> shared(image, count);
    Iterator iterator({}, shared.storage);
    iterator.add_pointer_offset(pointer_offset);
    if constexpr (kStores) {
      iterator.store(fragments[threadIdx.x]);
    } else {
      iterator.load(fragments[threadIdx.x], d);
    }
  }
};

/// @brief The fields of `GemmGlobalIteratorCd::Params`.
template <class Iterator>
struct Matrix {
  typename Iterator::Pointer pointer;
  Integer fields[6];

  __device__ typename Iterator::Params params() const {
    auto const field = [&](int i) { return typename Iterator::Index(fields[i]); };
    return {pointer, field(0), field(1), field(2), field(3), field(4), field(5)};
  }
};

template <class Iterator, bool kStores>
struct MoveGlobal {
  Matrix<Iterator> matrix;
  Integer rows, column, row, offset, pred_offset;
  typename Iterator::Fragment* fragments;

  __device__ void operator()() const {
    Iterator iterator(matrix.params(), make_Coord(0, 0, rows), make_Coord(0, column, row), offset,
                      pred_offset);
    if constexpr (kStores) {
      iterator.store_post_increment(fragments[threadIdx.x]);
    } else {
      iterator.load_post_increment(fragments[threadIdx.x]);
    }
  }
};

template <class Epilogue, bool kBetaIsZero>
struct RunEpilogue {
  using Scalar = typename Epilogue::Scalar;
  using Staged = typename Epilogue::SharedStoreIteratorD::Scalar;

  Matrix<typename Epilogue::GlobalLoadIteratorC> c;
  Matrix<typename Epilogue::GlobalStoreIteratorD> d;
  Integer stride_h, m, n, column, row;
  double alpha, beta;
  typename Epilogue::Accumulators* accumulators;
  Staged* image;
  Integer count;

  __device__ void operator()() const {
    typename Epilogue::Params const params{
        typename Epilogue::Index(stride_h), 0, c.params(), d.params(), {}, {}, {Scalar(alpha), Scalar(beta)}};
    Mirrored<typename Epilogue::SharedStorage, Staged> shared(image, count);
    Epilogue(params, shared.storage, m, n)
        .template epilogue_with_or_without_beta<kBetaIsZero>(make_Coord(0, column, row),
                                                             accumulators[threadIdx.x]);
  }
};

#if NEEDS_TOOLKIT
/// @brief `matrices` holds each fragment as a packed row-major matrix, whatever its alignment.
template <class Iterator, bool kStores>
struct MoveWmma {
  using Element = typename Iterator::Element;

  Element* tile;
  Integer stride;
  Element* matrices;

  __device__ void operator()() const {
    using namespace nvcuda::wmma;
    constexpr int kColumns = Iterator::OperatorShape::kN, kSize = Iterator::OperatorShape::kM * kColumns;
    constexpr int kCount = Iterator::Fragment::kElements;
    Mirrored<Element[kCount][kSize], Element, !kStores> shared(matrices, kCount * kSize);
    Iterator iterator({tile, int(stride)}, threadIdx.x);
    typename Iterator::Fragment fragments;
    if constexpr (kStores) {
      for (int i = 0; i < kCount; ++i)
        load_matrix_sync(fragments[i], shared.storage[i], kColumns, mem_row_major);
      iterator.store(fragments);
    } else {
      iterator.load(fragments);
      for (int i = 0; i < kCount; ++i)
        store_matrix_sync(shared.storage[i], fragments[i], kColumns, mem_row_major);
    }
  }
};
#endif

extern "C" __global__ void __launch_bounds__(THREADS) run_twin(TWIN const twin) { twin(); }

}  // namespace cutlass_py
