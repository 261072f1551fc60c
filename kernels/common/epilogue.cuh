/// @file
/// @brief The epilogue that the families share: from accumulators to outputs, a few neighbours at a time.
#pragma once

#include "common/params.cuh"

namespace cutlass_py {

/// @brief Evaluates the epilogue for one thread, at offsets from an origin in one output matrix.
///
/// With constant offsets, addresses and bounds reduce to immediates. To keep several loads in flight,
/// `fetch` the inputs of many outputs before the first is stored: a store may alias them.
struct Epilogue {
  /// @brief The sources' elements for `N` neighbours in a row.
  template <int N>
  struct Inputs {
    Compute values[N][kSourceCount + 1];
  };

  Params const& params;
  Batch batch;
  int first_row, first_column;

  /// @brief How many elements of its row exist from an offset on; zero or less outside the matrix.
  DEVICE int valid(int row, int column) const {
    return row < params.m - first_row ? params.n - first_column - column : 0;
  }

  /// @param column With the origin's, a multiple of `N`.
  template <int N>
  DEVICE Inputs<N> fetch(int row, int column) const {
    Inputs<N> inputs;
    params.sources.for_each([&](auto const& source, int slot) {
      // A bias is the same in every row. Leaving the row out of its guard lets the compiler see that.
      int const count =
          source.kRowStep == Step::kZero ? params.n - first_column - column : valid(row, column);
      auto const values = source.template load<N>(locate(source, row, column), count);
#pragma unroll
      for (int i = 0; i < N; ++i) inputs.values[i][slot] = convert<Compute, kRounding>(values[i]);
    });
    return inputs;
  }

  /// @param ups In a gated product, the sums of the gate's partner.
  template <int N>
  DEVICE Vector<ElementD, N> apply(Vector<Accumulator, N> const& sums, Inputs<N> const& inputs,
                                   Vector<Accumulator, N> const& ups = {}) const {
    auto const result = [&](int i) {
      return evaluate(convert<Compute, kRounding>(sums[i]), params.scalars, inputs.values[i],
                      convert<Compute, kRounding>(ups[i]));
    };
    if constexpr (N % 2 == 0) {
      Vector<Vector<ElementD, 2>, N / 2> pairs;
#pragma unroll
      for (int i = 0; i < N; i += 2)
        pairs[i / 2] = convert_pair<ElementD, kRounding>(result(i), result(i + 1));
      return bit_cast<Vector<ElementD, N>>(pairs);
    } else {
      Vector<ElementD, N> outputs;
#pragma unroll
      for (int i = 0; i < N; ++i) outputs[i] = convert<ElementD, kRounding>(result(i));
      return outputs;
    }
  }

  /// @brief Writes those of `N` neighbours in a row that lie inside the matrix.
  template <int N>
  DEVICE void store(int row, int column, Vector<ElementD, N> const& outputs) const {
    params.d.store(locate(params.d, row, column), valid(row, column), outputs);
  }

  /// @brief Fetches, applies and stores.
  template <int N>
  DEVICE void operator()(int row, int column, Vector<Accumulator, N> const& sums) const {
    store(row, column, apply(sums, fetch<N>(row, column)));
  }

  template <class AnyTensor>
  DEVICE auto* locate(AnyTensor const& tensor, int row, int column) const {
    return tensor.at(batch, first_row, first_column) + row * tensor.row_stride() +
           column * tensor.column_stride();
  }
};

}  // namespace cutlass_py
