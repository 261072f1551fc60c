/// @file
/// @brief Maps a flat index to a tile of the output.
#pragma once

#include "common/params.cuh"

namespace cutlass_py {

/// @brief One tile's work.
struct Tile {
  int row, column;  ///< Its first element.
  int k_begin, k_end;
  Batch batch;              ///< Of A and B.
  Batch output_batch;       ///< Of D, which differs under split-K.
  int row_end, column_end;  ///< It writes nothing from these on: the matrix's ends, or its group's.
};

/// @brief Numbers each matrix's tiles in bands of tile rows, a column of the band at a time, so that the
/// tiles in flight share their operands in L2. `backends/cuda/common/scheduler.py` fills it in.
/// With `kBandsOfColumns`, its rows are the matrix's columns, and the other way round.
struct TileGrid {
  int tile_count;  ///< Over all batches and slices.
  Divisor matrix_tiles, band_tiles, band_rows, last_band_rows, slices;
  int whole_bands, last_column;

  template <int kTileM, int kTileN>
  DEVICE Tile locate(Params const& params, int index) const {
    return locate(params, index, kTileM, kTileN);
  }

  DEVICE Tile locate(Params const& params, int index, int tile_m, int tile_n) const {
    auto const [matrix, in_matrix] = matrix_tiles.divide(index);
    auto const [batch_index, slice] = slices.divide(matrix);
    auto const [band, in_band] = band_tiles.divide(in_matrix);
    auto const [step, row] = band < whole_bands ? band_rows.divide(in_band) : last_band_rows.divide(in_band);
    // Odd bands run backwards, to start on the columns that L2 still holds.
    int const column = kBackAndForth && band % 2 ? last_column - step : step;
    int const k_begin = slice * params.slice_k;
    Batch const batch = params.batch(batch_index);
    int const line = band * band_rows.value + row;
    return {(kBandsOfColumns ? column : line) * tile_m,
            (kBandsOfColumns ? line : column) * tile_n,
            k_begin,
            k_begin + min(params.slice_k, params.k - k_begin),
            batch,
            params.output_batch(batch, slice),
            params.m,
            params.n};
  }
};

}  // namespace cutlass_py
