/// @file
/// @brief Clusters of blocks.
#pragma once

#include "common/types.cuh"

namespace cutlass_py {

/// @brief A block's place among those that work on adjacent tiles. Ranks go down each column in turn.
///
/// Both extents are powers of two. They are run-time values, so that another shape costs no compile.
struct Cluster {
  int rows, columns;

  DEVICE int size() const { return rows * columns; }
  DEVICE int rank() const { return blockIdx.x & (size() - 1); }
  DEVICE int row() const { return blockIdx.x & (rows - 1); }
  DEVICE int column() const { return rank() >> (__ffs(rows) - 1); }

  /// @brief Which of the grid's clusters this is, and how many there are.
  DEVICE int index() const { return blockIdx.x >> (__ffs(size()) - 1); }
  DEVICE int count() const { return gridDim.x >> (__ffs(size()) - 1); }

  /// @brief The ranks in this block's row, or in its column; 0 if it is alone there.
  DEVICE uint16_t row_mask() const {
    return columns > 1 ? ((1 << size()) - 1) / ((1 << rows) - 1) << row() : 0;
  }
  DEVICE uint16_t column_mask() const { return rows > 1 ? ((1 << rows) - 1) << rows * column() : 0; }
};

}  // namespace cutlass_py
