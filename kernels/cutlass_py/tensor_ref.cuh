/**
 * @file
 * @brief The CUTLASS 2.0 shapes and references that the WMMA iterator uses.
 */
#pragma once

namespace cutlass_py {

/// A matrix's extents, at compile time.
template <int Row_, int Column_>
struct MatrixShape {
  static constexpr int kRow = Row_;              ///< Rows.
  static constexpr int kColumn = Column_;        ///< Columns.
  static constexpr int kCount = Row_ * Column_;  ///< Elements.
};

/// A position in a matrix.
class MatrixCoord {
 public:
  /// Row first.
  __host__ __device__ constexpr MatrixCoord(int row = 0, int column = 0) : row_(row), column_(column) {}
  /// The row.
  __host__ __device__ constexpr int row() const { return row_; }
  /// The column.
  __host__ __device__ constexpr int column() const { return column_; }

 private:
  int row_, column_;
};

namespace gemm {

/// The extents of a product: an M x K matrix times a K x N one.
template <int M = 1, int N = 1, int K = 1>
struct GemmShape {
  static constexpr int kM = M;  ///< Rows of the result.
  static constexpr int kN = N;  ///< Columns of the result.
  static constexpr int kK = K;  ///< The length of each dot product.
};

}  // namespace gemm

namespace layout {

/// The layout in which each row is contiguous.
class RowMajor {
 public:
  using Index = int;            ///< The type of a coordinate or stride.
  using LongIndex = long long;  ///< The type of an offset.

  /// Rows start `ldm` elements apart.
  __host__ __device__ constexpr RowMajor(Index ldm = 0) : ldm_(ldm) {}
  /// The offset of `coord`, in elements.
  __host__ __device__ constexpr LongIndex operator()(MatrixCoord const& coord) const {
    return static_cast<LongIndex>(coord.row()) * ldm_ + coord.column();
  }
  /// Elements between rows.
  __host__ __device__ constexpr Index stride(int) const { return ldm_; }

 private:
  Index ldm_;
};

}  // namespace layout

/// A pointer and a layout: a matrix without its size.
template <typename Element_, typename Layout_>
class TensorRef {
 public:
  using Element = Element_;                      ///< The type of an element.
  using Layout = Layout_;                        ///< Maps coordinates to offsets.
  using Index = typename Layout::Index;          ///< The type of a coordinate or stride.
  using LongIndex = typename Layout::LongIndex;  ///< The type of an offset.

  /// Refers to the matrix whose first element is at `ptr`.
  __host__ __device__ TensorRef(Element* ptr = nullptr, Layout const& layout = Layout())
      : ptr_(ptr), layout_(layout) {}
  /// The first element.
  __host__ __device__ Element* data() const { return ptr_; }
  /// Elements between neighbours along strided dimension `dim`.
  __host__ __device__ Index stride(int dim) const { return layout_.stride(dim); }
  /// The offset of `coord`, in elements.
  __host__ __device__ LongIndex offset(MatrixCoord const& coord) const { return layout_(coord); }
  /// Moves by `offset_` elements.
  __host__ __device__ TensorRef& add_pointer_offset(LongIndex offset_) {
    ptr_ += offset_;
    return *this;
  }
  /// Makes `coord` the first element.
  __host__ __device__ TensorRef& add_coord_offset(MatrixCoord const& coord) {
    return add_pointer_offset(offset(coord));
  }

 private:
  Element* ptr_;
  Layout layout_;
};

}  // namespace cutlass_py
