/// @file
/// @brief The schedulers of grouped products. See `tiled.cuh` for the interface.
///
/// They read the offsets, so a whole warp must call them, and only after `follow_previous_kernel`.
#pragma once

#include "common/schedulers/groups.cuh"
#include "common/schedulers/tiled.cuh"

namespace cutlass_py {

/// @brief What the host knows of the tiles of groups along M or N.
struct StripGrid {
  Divisor strip_tiles;  ///< Across one strip. A cluster's tiles count as one.
  int band_strips;  ///< The strips of a group that the tiles in flight span, to share them in L2: a power of
                    ///< two.
};

/// @brief Deals the tiles of groups along M or N to persistent clusters in turn, one group after another.
///
/// A cluster lies along a strip, so its blocks share a group. A group's strips are as even as they can be,
/// since a sliver would load as much of the other factor as a full strip does, and since blocks that drift
/// apart no longer share it in L2.
/// @tparam kWidthStep A strip's width is a multiple of it, unless the strip ends its group.
template <int kWidthStep>
class StripScheduler {
 public:
  using Arguments = StripGrid;

  DEVICE StripScheduler(Params const& params, StripGrid const& grid, Cluster const& cluster, int tile_m,
                        int tile_n)
      : params_(params),
        grid_(grid),
        cluster_(cluster),
        most_width_(kAlongM ? tile_m : tile_n),
        tile_length_(kAlongM ? tile_n : tile_m),
        finder_(params, most_width_),
        index_(cluster.index()) {}

  DEVICE int slice() const { return 0; }

  DEVICE bool has_next() { return finder_.has_strip(strip()); }

  DEVICE bool next(Tile& tile) {
    if (!has_next()) return false;
    Group const group = finder_.find_strip(strip());
    unsigned const size = group.end - group.begin, strips = ceil_div<unsigned>(size, most_width_);

    // A band's strips take the same tile of the other factor at the same time, so memory delivers it once.
    unsigned const band = (strip() - group.first_strip) & -grid_.band_strips;
    unsigned const band_strips = min(strips - band, unsigned(grid_.band_strips));
    unsigned const in_band = index_ - (group.first_strip + band) * grid_.strip_tiles.value;
    unsigned const own = band + in_band % band_strips, units = ceil_div<unsigned>(size, kWidthStep);
    auto const edge = [&](unsigned i) {
      return group.begin + int(min((i * (units / strips) + min(i, units % strips)) * kWidthStep, size));
    };
    int const begin = edge(own), end = edge(own + 1);
    int const across = (in_band / band_strips * cluster_.size() + cluster_.rank()) * tile_length_;

    Batch const batch{0, group.index};
    tile = kAlongM ? Tile{begin, across, 0, params_.k, batch, batch, end, params_.n}
                   : Tile{across, begin, 0, params_.k, batch, batch, params_.m, end};
    index_ += cluster_.count();
    return true;
  }

  /// @brief Where the last group ends. No tile lies past it.
  DEVICE int covered() { return finder_.covered(); }

 private:
  static constexpr bool kAlongM = kGroupAxis == Axis::kM;

  DEVICE int strip() const { return grid_.strip_tiles.divide(index_).x; }

  Params const& params_;
  StripGrid const& grid_;
  Cluster const& cluster_;
  int const most_width_, tile_length_;
  GroupFinder<> finder_;
  int index_;
};

/// @brief `TiledScheduler` for groups along K: each matrix of the batch has its group's range of K.
template <class AnyParams = Params>
class DepthScheduler : public TiledScheduler {
 public:
  DEVICE DepthScheduler(AnyParams const& params, TileGrid const& grid, Cluster const& cluster, int tile_m,
                        int tile_n)
      : TiledScheduler(params, grid, cluster, tile_m, tile_n), finder_(params, 1) {}

  DEVICE bool next(Tile& tile) {
    if (!TiledScheduler::next(tile)) return false;
    Group const group = finder_.find_group(tile.batch.inner);
    tile.k_begin = group.begin, tile.k_end = group.end;
    return true;
  }

 private:
  GroupFinder<AnyParams> finder_;
};

}  // namespace cutlass_py
