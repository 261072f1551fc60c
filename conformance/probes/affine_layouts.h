// Drives the affine layouts.
#pragma once

#include "cutlass/layout/matrix.h"

using namespace cutlass;
using namespace cutlass::layout;

template <class Layout>
void emit_layout(std::string const& label, Layout const& layout) {
  emit(label, layout.stride()), emit(label, layout.stride(0)), emit(label, layout.stride(1));
  emit(label, layout(make_Coord(3, 4))), emit(label, layout.capacity(make_Coord(5, 6)));
}

template <class Layout>
void affine() {
  using Stride = typename Layout::Stride;
  emit("default", Layout().stride());
  emit_layout("lone", Layout(int64_t(11)));
  emit_layout("packed", Layout::packed(make_Coord(5, 6)));
  Layout spread = Affine2Layout_Factory<Layout>::layout_factory(make_Coord(5, 6), Stride({2, 3}));
  emit_layout("spread", spread);
  emit_layout("pair", Layout(spread.stride(0), spread.stride(1)));
  spread.stride()[0] += 1, spread.stride(1) += 1;
  emit("changed", spread.stride());
}

inline void rank_four() {
  using Half = Coord<2, int64_t>;
  AffineRankN<4> const layout(Half({400, 2}), Half({10, 50}));
  emit("halves", layout.stride()), emit("halves", layout(make_Coord(1, 2, 3, 4)));
  emit("halves", layout.capacity(make_Coord(3, 4, 5, 6)));
  emit("packed", AffineRankN<4>::packed(make_Coord(3, 4, 5, 6)).stride());
}
