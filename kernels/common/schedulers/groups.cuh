/// @file
/// @brief Finds the groups of a grouped product, from offsets that only the device can read.
#pragma once

#include "common/params.cuh"

namespace cutlass_py {

/// @brief One group's range of the grouped axis.
struct Group {
  int index, begin, end;
  int first_strip;  ///< How many strips the groups before it have.
};

/// @brief The extent of the axis that the groups divide.
DEVICE int grouped_extent(Params const& params) {
  return kGroupAxis == Axis::kM ? params.m : kGroupAxis == Axis::kN ? params.n : params.k;
}

/// @brief One warp's walk through the offsets, 32 at a time and only forwards.
///
/// Each group is cut into *strips* as wide as a tile, which are numbered through all the groups. An offset is
/// clamped between the one before it and the extent, so groups never overlap or leave the arrays.
/// Call every member with the whole warp, and only after `follow_previous_kernel`.
template <class AnyParams = Params>
class GroupFinder {
 public:
  DEVICE GroupFinder(AnyParams const& params, int strip_width) : params_(params), strip_width_(strip_width) {}

  /// @brief Whether any group has this strip. Strips must be asked for in rising order.
  DEVICE bool has_strip(int strip) {
    while (!__any_sync(~0u, strip < end_strip_))
      if (!advance()) return false;
    return true;
  }

  /// @brief The group of the strip that `has_strip` has just found.
  DEVICE Group find_strip(int strip) const {
    return held_by(__ffs(__ballot_sync(~0u, strip < end_strip_)) - 1);
  }

  /// @brief A group by its index, which must exist and be no less than the last one asked for.
  DEVICE Group find_group(int index) {
    while (index >= first_ + kLanes) advance();
    return held_by(index - first_);
  }

  /// @brief Where the last group ends.
  DEVICE int covered() { return find_group(params_.batches - 1).end; }

 private:
  static constexpr int kLanes = 32;

  DEVICE int strips(int width) const { return unsigned(width + strip_width_ - 1) / strip_width_; }

  DEVICE Group held_by(int lane) const {
    int const begin = __shfl_sync(~0u, begin_, lane), end = __shfl_sync(~0u, end_, lane);
    return {first_ + lane, begin, end, __shfl_sync(~0u, end_strip_, lane) - strips(end - begin)};
  }

  /// Takes the next 32 groups, one a lane. Those past the last are empty.
  DEVICE bool advance() {
    if (first_ + kLanes >= params_.batches) return false;
    first_ += kLanes;
    int const lane = threadIdx.x % kLanes;
    auto const offset = [&](int group) { return params_.offsets.at({}, 0, min(group, params_.batches - 1)); };
    // Otherwise each later round would wait for memory in turn.
    if (first_ == 0) asm volatile("prefetch.global.L1 [%0];" ::"l"(offset(kLanes * lane + kLanes)));

    int const start = __shfl_sync(~0u, end_, kLanes - 1),
              start_strip = __shfl_sync(~0u, end_strip_, kLanes - 1);
    auto const given = *offset(first_ + lane);
    int const extent = grouped_extent(params_);
    end_ = given < start ? start : given > extent ? extent : int(given);
#pragma unroll
    for (int distance = 1; distance < kLanes; distance *= 2)
      end_ = max(end_, __shfl_up_sync(~0u, end_, distance));
    int const previous = __shfl_up_sync(~0u, end_, 1);
    begin_ = lane == 0 ? start : previous;

    end_strip_ = strips(end_ - begin_);
#pragma unroll
    for (int distance = 1; distance < kLanes; distance *= 2)
      if (int const before = __shfl_up_sync(~0u, end_strip_, distance); lane >= distance)
        end_strip_ += before;
    end_strip_ += start_strip;
    return true;
  }

  AnyParams const& params_;
  int const strip_width_;
  int first_ = -kLanes;                      ///< The group that lane 0 holds.
  int begin_ = 0, end_ = 0, end_strip_ = 0;  ///< Of this lane's group.
};

/// @brief Writes zeros to the rows of D from `covered` on; with groups along N, to those columns.
///
/// Call it with the whole of each of `warps` warps, which may be in any blocks.
DEVICE void zero_past_groups(Params const& params, int covered, int64_t warp, int64_t warps) {
  constexpr bool kRows = kGroupAxis == Axis::kM;
  int const length = kRows ? params.n : params.m, lane = threadIdx.x % 32;
  int64_t const step = kRows ? params.d.column_stride() : params.d.row_stride();
  int64_t const bytes = int64_t(length) * sizeof(ElementD);
  for (int64_t line = covered + warp; line < grouped_extent(params); line += warps) {
    ElementD* const first = kRows ? params.d.at({}, line, 0) : params.d.at({}, 0, line);
    if (step == 1 && (reinterpret_cast<uint64_t>(first) | bytes) % sizeof(uint4) == 0) {
#pragma unroll 1
      for (int i = lane; i < bytes / sizeof(uint4); i += 32) reinterpret_cast<uint4*>(first)[i] = {};
    } else {
#pragma unroll 1
      for (int i = lane; i < length; i += 32) first[i * step] = {};
    }
  }
}

}  // namespace cutlass_py
