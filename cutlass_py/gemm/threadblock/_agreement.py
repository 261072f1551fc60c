"""Checks that a main loop's parts take each element of A and B to the warp that expects it.

Parts of the right sizes compile in C++ whatever their order, and then give a wrong product. The package's own
iterators list their coordinates in ``_places``. A user's need not, and are then taken on trust.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ...core.template import static_assert


def check_registers(name: str, loader: Any, storer: Any) -> None:
    """Each register must be stored as the element that it was loaded as."""
    loaded, stored = getattr(loader, "_places", None), getattr(storer, "_places", None)
    if loaded is None or stored is None:
        return
    rule = f"Iterator{name} and SmemIterator{name} must agree on which element each register holds"
    static_assert(loaded.shape == stored.shape, rule, threads=(loaded.shape[1], stored.shape[1]))
    for thread, register in np.argwhere((loaded != stored).any(axis=0))[:1]:
        first, second = (tuple(each[:, thread, register].tolist()) for each in (loaded, stored))
        raise ValueError(
            f"{rule}, but thread {thread} loads {first} into register {register} and stores it as {second}; "
            "a transposed map agrees only if a thread's accesses all lie along one axis"
        )


def check_stages(loop: Any, name: str, k_axis: int) -> None:
    """The threads must store each stage where the warps will read it."""
    storer, warp, storage = getattr(loop, f"SmemIterator{name}"), loop.Operator, loop.SharedStorage
    reader = getattr(warp, f"Iterator{name}")
    static_assert(
        getattr(reader, "_partitions", 1) == 1 or reader._groups >= loop.kWarpGemmIterations,
        f"the warp's iterator over {name} would skip to another partition of K in the middle of a step",
        Shape=loop.Shape,
        Operator=warp,
    )
    if not hasattr(storer, "_step_axis"):
        return
    wanted = getattr(warp, f"Element{name}"), getattr(warp, f"Layout{name}")
    static_assert(
        (storer.Element, storer.Layout) == wanted,
        f"SmemIterator{name} must store the warp's Element{name} in its Layout{name}",
        **{"it has": (storer.Element, storer.Layout), "the warp": wanted},
    )
    static_assert(
        loop.kStages == 1 or storer._step_axis ^ storer._is_row_major == k_axis,
        f"SmemIterator{name} must advance along K, where the next stage is",
        kAdvanceRank=storer.kAdvanceRank,
    )
    extent, room = [*storer.Shape.toCoord()], getattr(storage, f"Shape{name}")
    extent[k_axis] *= loop.kStages
    offsets = np.ravel(getattr(storage, f"Layout{name}")()(storer.TensorCoord(*np.indices(extent))))
    static_assert(
        offsets.min() >= 0 and offsets.max() < room.kCount and np.bincount(offsets).max() == 1,
        f"Layout{name} must give each element of the padded stages its own place among them",
        Layout=storer.Layout,
        **{f"Shape{name}": room},
    )
