"""Long sequences of moves, loads and stores, by our iterators and by NVIDIA's.

Where NVIDIA's member is at fault, its iterator gets there by other members, and the step names the deviation.
"""

import copy
import functools
from typing import NamedTuple

import numpy as np
import pytest

from conformance.harness.host import Probe
from cutlass_py import Pointer
from cutlass_py.gemm import Operand

from .cases import ITERATORS, LANES, SIMT, SUMS, TURING, VOLTA, VOLTA_SUMS, WMMA, WMMA_SUMS, ours, scrambled

MEMORY_BYTES = 1 << 17
OPERATORS = {"increment": "++", "decrement": "--", "__iadd__": "+=", "__isub__": "-="}


class Step(NamedTuple):
    method: str
    arguments: tuple = ()
    cpp: str | None = None
    """What NVIDIA's iterator does instead, if not the same."""
    deviation: str | None = None

    @property
    def moves_data(self):
        return self.method.startswith(("load", "store"))

    @property
    def member(self):
        return f"operator{OPERATORS[self.method]}" if self.method in OPERATORS else self.method


def call(method, *arguments, on="it"):
    """A call in C++, with its semicolon."""
    spelt = [str(each).replace("(", "{").replace(")", "}") for each in arguments]
    if method in OPERATORS:
        return f"{on}.operator{OPERATORS[method]}({', '.join(spelt)});"
    return f"{on}.{method}({', '.join(['frag'] * method.startswith(('load', 'store')) + spelt)});"


def negative(tiles):
    return -tiles[0], -tiles[1]


LOAD, STORE, FORWARD, BACK = Step("load"), Step("store"), Step("increment"), Step("decrement")


def main_loop(along, groups, partitions):
    """What `MmaPipelined` does with the last warp's iterator, over four tiles of K in two stages."""
    yield Step("add_tile_offset", (along(1, groups * (partitions - 1)),))
    for _ in range(2):
        for k_group in [*range(groups)] * 2:
            yield from (Step("set_kgroup_index", (k_group,)), LOAD, FORWARD)
        yield Step("add_tile_offset", (along(0, -2 * groups * partitions),))


def compound_moves(forth, back, adds_wrongly=False):
    instead = (call("add_tile_offset", forth), "warp-iterator-compound") if adds_wrongly else ()
    yield from (Step("__iadd__", (forth,), *instead), LOAD)
    yield from (
        Step("__isub__", (back,), call("add_tile_offset", negative(back)), "warp-iterator-compound"),
        LOAD,
    )


def along_k(k_axis):
    return lambda line, k: (line, k) if k_axis else (k, line)


def simt_factor(name, kind):
    along = along_k(kind.kOperand is Operand.kA)
    yield from main_loop(along, getattr(kind, "kGroupPerTile", 4), getattr(kind, "kPartitionsK", 1))
    yield from (Step("add_tile_offset", (along(-3, 2),)), LOAD, BACK, BACK, BACK, LOAD)
    yield from (Step("add_pointer_offset", (-5,)), LOAD)
    yield from (Step("load_with_pointer_offset", (offset,)) for offset in (24, 13, -7))


def swizzled_factor(name, kind):
    is_crosswise, is_matrix = "Crosswise" in name, "Major" in name
    k_axis = int(kind.kOperand is Operand.kA if is_matrix else not is_crosswise)
    along, base = along_k(k_axis), kind.Base if is_matrix else kind
    depth = "kContiguous" if is_crosswise else "kStrided"
    groups, partitions = (
        getattr(base.Shape, depth) // getattr(base.InstructionShape, depth),
        getattr(base, "kPartitionsK", 1),
    )
    section, row = groups * partitions, 1024 // kind.Element.bits

    yield from main_loop(along, groups, partitions)
    # Even numbers of tiles, since NVIDIA's congruous iterators of 32 lines lose the carry of two odd moves.
    yield from compound_moves(along(2, section), along(4, 2 * section), adds_wrongly="RowMajor" in name)
    yield from (Step("add_pointer_offset", (3 * row,)), LOAD, Step("load_with_byte_offset", (-48,)))
    in_bytes = (call("load_with_byte_offset", 128), "warp-sub-byte-offset") if kind.Element.bits < 8 else ()
    yield Step("load_with_pointer_offset", (row,), *in_bytes)

    tiles = along(2, -section)
    moved = f"other = it; {call('add_tile_offset', tiles, on='other')}"
    for step, offset in (
        (Step("load", (tiles,)), 0),
        (Step("load", (tiles, row)), 128),
        (Step("load_with_byte_offset", (tiles, 32)), 32),
    ):
        yield step._replace(
            cpp=moved + call("load_with_byte_offset", offset, on="other"), deviation="warp-load-at-offset"
        )

    if is_crosswise or "BCongruous" in name:
        back = Step("decrement", (), ";", "warp-iterator-decrement")
        yield from (Step("increment", (), "other = it; ++it;"), *[FORWARD] * groups)
        yield from (*[back] * groups, back._replace(cpp="it = other;"), LOAD)
    else:
        yield from (BACK, LOAD)
    if is_crosswise and name.startswith(TURING):
        # From the middle of a warp's part, the index decides when the other warps' parts are skipped.
        yield Step("add_tile_offset", (along(0, 1),))
        yield from (Step("set_kgroup_index", (groups + 1,)), *(FORWARD, LOAD) * (groups + 1))


def wmma_factor(name, kind):
    along = along_k(kind.kOperand is Operand.kA)
    yield from main_loop(along, 2, 1)
    yield from compound_moves(along(1, 3), along(3, 1))
    yield Step("decrement", deviation="warp-iterator-decrement" if kind.kOperand is Operand.kB else None)
    yield from (LOAD, Step("add_pointer_offset", (40,)), LOAD, Step("load_with_byte_offset", (-48,)))


def accumulators(name, kind):
    # NVIDIA's loads of a column-major SIMT tile do not compile.
    loads = name != f"{SIMT}<kC,ColumnMajor>"
    for move in (
        Step("add_tile_offset", ((0, -1),)),
        FORWARD,
        Step("add_pointer_offset", (24,)),
        Step("add_tile_offset", ((-1, 2),)),
        BACK,
    ):
        yield from (move, *[LOAD] * loads, STORE)
    yield from [Step("load_with_pointer_offset", (-40,))] * loads
    yield Step("store_with_pointer_offset", (16,))
    if name == WMMA_SUMS:
        yield Step("set_kgroup_index", (1,))
    if not name.startswith(SIMT):
        yield from compound_moves((1, -1), (-1, 1))
    if name.startswith((SUMS, VOLTA_SUMS)):
        for verb in ("load", "store"):
            yield from (Step(verb, ((3, 2),)), Step(verb, ((-1, 4), 6)))
            instead = call(f"{verb}_with_pointer_offset", 96 // kind.Element.bits)
            yield Step(f"{verb}_with_byte_offset", (12,), instead, "accumulator-byte-offset")


def script(name, spelling):
    if name.startswith((f"{SIMT}<kA", f"{SIMT}<kB")):
        return [*simt_factor(name, ours(spelling))]
    chosen = {TURING: swizzled_factor, VOLTA: swizzled_factor, WMMA: wmma_factor}
    return [*chosen.get(name.partition("<")[0], accumulators)(name, ours(spelling))]


def in_cpp(spelling, stride, steps):
    statements = []
    for number, step in enumerate(steps):
        statement = step.cpp or call(step.method, *step.arguments)
        if step.method.startswith("store"):
            statement = f"w.fill({number}); {statement} w.stored();"
        statements.append(statement + " w.loaded();" * step.method.startswith("load"))
    return f"WALK({stride}, ([&] {{ {' '.join(statements)} }})(), {spelling})"


def walk_of(name, spelling, stride):
    steps = script(name, spelling)
    members = {step.member for step in steps} - (
        {"set_kgroup_index"} if "Crosswise" in name and VOLTA in name else set()
    )
    members |= {f"{name.partition('<')[0]}(ref,lane_id)"} | ({"Fragment"} if "Wmma" in name else set())
    marks = [pytest.mark.spec(name, members=sorted(members), oracle="headers")]
    marks += [
        pytest.mark.spec(name, members=step.member, oracle="headers", deviation=step.deviation)
        for step in steps
        if step.deviation
    ]
    return pytest.param(spelling, stride, steps, marks=marks, id=f"{name}-{stride}")


WALKS = [walk_of(name, *case) for name, cases in ITERATORS.items() for case in cases.items()]
PROBE = Probe("warp_walks", (in_cpp(*walk.values) for walk in WALKS), header="warp")
WEIGHTS = functools.cache(lambda: scrambled(0, 32 * 4096 + MEMORY_BYTES))


def by_lane(seed, lanes, count):
    return (
        WEIGHTS()[seed : seed + lanes * 4096].reshape(lanes, -1)[:, :count]
        if lanes > 1
        else WEIGHTS()[None, seed : seed + count]
    )


def bytes_of(frag, bits):
    """Each row of `frag`, as it lies in registers."""
    if bits >= 8:
        return frag.view(np.uint8)
    each_bit = np.unpackbits(frag.view(np.uint8)[..., None], axis=-1, count=bits, bitorder="little")
    return np.packbits(each_bit.reshape(len(frag), -1), axis=-1, bitorder="little")


@pytest.mark.parametrize(("spelling", "stride", "steps"), WALKS)
def test_walk(spelling, stride, steps):
    kind, theirs = ours(spelling), PROBE[in_cpp(spelling, stride, steps)]
    element, (size,), sums = kind.Element, theirs["bytes"], []
    memory = WEIGHTS()[:MEMORY_BYTES].astype(np.uint8)
    start = Pointer(memory.view(element.dtype) if element.bits >= 8 else memory, element=element)
    it = kind((start + MEMORY_BYTES * 4 // element.bits, stride), LANES)
    frag = kind.Fragment() if "Wmma" in spelling else np.stack([kind.Fragment()] * 32)
    rows = frag.reshape(1 if "Wmma" in spelling else 32, -1)

    for number, step in enumerate(steps):
        if step.method.startswith("store"):
            rows.view(np.uint8)[...] = by_lane(number, len(rows), size)
        result = getattr(it, step.method)(*[frag] * step.moves_data, *step.arguments)
        assert result is (None if step.moves_data or step.method == "set_kgroup_index" else it)
        if step.method.startswith("store"):
            sums.append(memory @ WEIGHTS()[:MEMORY_BYTES])
        elif step.moves_data:
            held = bytes_of(rows, element.bits)
            assert not held[:, size:].any(), "a load fills one k-group, which is all of the later fragment"
            sums.append((held[:, :size] * by_lane(0, len(rows), size)).sum())
        copy.copy(it).increment().add_tile_offset((1, 1)).add_pointer_offset(1)  # A copy is independent.
    assert sums == theirs["sums"].tolist()
