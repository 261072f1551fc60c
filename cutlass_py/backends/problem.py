"""A GEMM without its pointers, and a kernel without its code."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeVar

from ..core import elements as e
from ..core.elements import ElementType
from ..core.integers import ceil_div
from .expression import Epilogue

MAX_ALIGNMENT = 16
"""Bytes of the widest access, and so the most alignment that any kernel can use."""

_Frozen = TypeVar("_Frozen")


def replaced(value: _Frozen, **fields: Any) -> _Frozen:
    """``dataclasses.replace`` without ``__post_init__``, at a quarter of the cost."""
    copy = object.__new__(type(value))
    vars(copy).update(vars(value), **fields)
    return copy


def address_alignment(address: int) -> int:
    """The largest power of two, up to `MAX_ALIGNMENT`, that divides `address`."""
    address |= MAX_ALIGNMENT
    return address & -address


TileOrder = Literal["bands", "columns", "rows", "columns2", "columns4", "columns8"]
"""Blocks take tiles in bands that suit L2, down each column, along each row, or down several columns."""

Operator = Literal["add", "saturate", "xor_popc", "f16", "bf16", "tf32", "tf32x3", "gaussian"]
"""How products are made and summed.

Integer sums wrap ("add"), stick at the accumulator's limits ("saturate"), or count the bits that differ.
float32 factors may be rounded to "f16" or "bf16", and complex64 ones cut to "tf32". "tf32x3" splits either
into a big and a small tf32, and adds all their products but that of the small ones. "gaussian" multiplies
complex128 by three real products.
"""


class Encoding(NamedTuple):
    """What strides alone cannot say about an operand. Only operators and the library have any."""

    groups: tuple[int, int] = (1, 1)
    """Rows, and columns, that interleave. They are neighbours in memory, and a stride separates groups."""
    conjugate: bool = False
    imaginary: int | None = None
    """For planar complex, the distance from a real part to its imaginary part. Strides count parts too."""
    listing: Literal["", "addresses", "strides"] = ""
    """If set, the operand is a pointer array: a table of each matrix's address, or address and stride."""
    indexed: tuple[int, int] = (0, 0)
    """If rows, or columns, are picked by an array of indices, how many there are to pick from.

    An index outside that range reads zeros and writes nothing. Sources use the indices of `Problem.d`.
    """
    reordered: bool = False
    """Whether an interleaved B has been through CUTLASS's ``reorder_column``."""

    def transposed(self) -> Encoding:
        return self if self is PLAIN else self._replace(groups=self.groups[::-1], indexed=self.indexed[::-1])


PLAIN = Encoding()

WHOLE = 1 << 30
"""The side of a block that spans its axis. The scales' stride along that axis is 0."""

CODE_RANGES = {
    e.float_e4m3_t: (448, 0),
    e.float_e5m2_t: (57344, 0),
    e.int8_t: (127, 0),
    e.uint8_t: (127, 128),
    e.int4b_t: (7, 0),
    e.uint4b_t: (7, 8),
}
"""For `quantize`: the largest magnitude of a code, and the code that stands for zero."""

Named = tuple[str, "Operand", tuple[int, int]]
"""An operand's name, layout, and rows and columns."""

Feature = Literal["groups", "gate", "scales", "zero points", "shifted scales", "packed codes"]
"""What a problem may have that a kernel could overlook, and so must declare."""


class Scale(NamedTuple):
    """Element (i, j) of a quantized factor means ``(code - zero) * values[i // block[0], j // block[1]]``."""

    values: Operand
    """float32, float16 or bfloat16, with any strides. Those of the batch axes work as the factor's do."""
    block: tuple[int, int]
    """The last block of each axis may be partial."""
    zero: Operand | float = 0
    """One number, or one for each block, of any real type."""
    shift: tuple[int, int] = (0, 0)
    """Added to (i, j) to find a scale, or a packed code: for an `Operand.up` that no address can start."""

    def extents(self, rows: int, columns: int) -> tuple[int, int]:
        """Those of `values`, for a factor of these."""
        return ceil_div(rows + self.shift[0], self.block[0]), ceil_div(columns + self.shift[1], self.block[1])

    def transposed(self) -> Scale:
        zero = self.zero.transposed() if isinstance(self.zero, Operand) else self.zero
        return Scale(self.values.transposed(), self.block[::-1], zero, self.shift[::-1])

    def normalized(self, batch: tuple[int, int], rows: int, columns: int) -> Scale:
        """With 0 for each stride that is never used."""
        extents = (*batch, *self.extents(rows, columns))

        def trimmed(table: Operand) -> Operand:
            outer, inner, row, column = (x * (n > 1) for x, n in zip(table.strides, extents, strict=True))
            return table._replace(strides=(outer, inner, row, column))

        zero = trimmed(self.zero) if isinstance(self.zero, Operand) else self.zero
        return self._replace(values=trimmed(self.values), zero=zero)


class Operand(NamedTuple):
    """How a batch of matrices lies in memory."""

    element: ElementType
    strides: tuple[int, int, int, int]
    """Elements between outer batches, inner batches, rows and columns. Zero broadcasts."""
    alignment: int = MAX_ALIGNMENT
    """`address_alignment` of the first element."""
    encoding: Encoding = PLAIN
    scale: Scale | None = None
    """What makes numbers of a quantized factor's codes."""
    up: Operand | None = None
    """If this factor is a gate, its partner: of the same extents, type and block, at an address of its own.

    The other factor multiplies both, and the epilogue reads the second product as `expression.UP`.
    """

    @property
    def is_packed(self) -> bool:
        """Whether it has 4-bit codes in the private order, which runs along the axis of stride 1."""
        return self.scale is not None and self.element.bits == 4

    @property
    def is_column_major(self) -> bool:
        return self.strides[2] == 1 != self.strides[3]

    def transposed(self) -> Operand:
        element, (outer, inner, row, column), alignment, encoding, scale, up = self
        return Operand(
            element,
            (outer, inner, column, row),
            alignment,
            encoding.transposed(),
            scale and scale.transposed(),
            up and up.transposed(),
        )

    def normalized(self, batch: tuple[int, int], rows: int, columns: int) -> Operand:
        """With the strides that are never used, those of axes of extent 1, set to suit a kernel."""
        element, (outer, inner, row, column), alignment, encoding, scale, up = self
        if self.is_packed or any(encoding.indexed):
            pass  # Its strides say which way the order runs, or an index multiplies them.
        elif rows == 1:
            row, column = (0, 1) if columns == 1 or column == 1 else (1, column)
        elif columns == 1:
            column = 0 if row == 1 else 1
        return Operand(
            element,
            (outer * (batch[0] > 1), inner * (batch[1] > 1), row, column),
            alignment,
            encoding,
            scale and scale.normalized(batch, rows, columns),
            up and up.normalized(batch, rows, columns),
        )

    def companions(self, name: str, extents: tuple[int, int]) -> Iterator[Named]:
        """The arrays that come with the factor `name`: its scales and zero points, and its partner's all."""
        if scale := self.scale:
            yield f"{name}_scale", scale.values, scale.extents(*extents)
            if isinstance(scale.zero, Operand):
                yield f"{name}_zero", scale.zero, scale.extents(*extents)
        if self.up:
            yield f"{name}_up", self.up, extents
            yield from self.up.companions(f"{name}_up", extents)

    def distinct_matrices(self, batch: tuple[int, int]) -> tuple[int, int]:
        """The extents of the batch axes, but 1 where the operand is broadcast."""
        return batch[0] if self.strides[0] else 1, batch[1] if self.strides[1] else 1


INDICES = Operand(e.int32_t, (0, 0, 0, 1), e.int32_t.size)
"""The one row of indices that serves a whole batch of an `Encoding.indexed` operand."""


def source_name(slot: int) -> str:
    """The name of the operand that the expression ``source(slot)`` reads."""
    return f"source{slot}"


def transposed_name(name: str) -> str:
    """What `Problem.transposed` calls the operand `name`: "a" is "b", "b_scale" is "a_scale", and so on."""
    factor, mark, rest = name.partition("_")
    return {"a": "b", "b": "a"}.get(factor, factor) + mark + rest


def operand_fields(operands: Mapping[str, Operand]) -> dict[str, Any]:
    """The fields of a `Problem` that has `operands`, which are named as `Problem.operands` names them."""
    rest = {name: operand for name, operand in operands.items() if not name.endswith("_indices")}
    fields: dict[str, Any] = {name: rest.pop(name) for name in "abd"}
    return fields | {"sources": tuple(rest[source_name(slot)] for slot in range(len(rest)))}


class Groups(NamedTuple):
    """Gives each inner batch its own range of one axis. The batch is (1, groups), of one group or more.

    Group g ends at ``offsets[g]``, clamped between the end of group g - 1 (or 0) and the axis's extent.
    Every operand is indexed as in any batch, from the start of the whole axis, so one that all the groups
    share has an inner batch stride of 0. Along M or N that is `d`, which past the last group is set to zero
    with no epilogue. Along K it is both factors, and an empty group's sums are zero.
    """

    offsets: Operand
    """One row of int32 or int64, which the host of a GPU never reads."""
    axis: Literal["m", "n", "k"]
    """Only a transposed problem has "n"."""

    def transposed(self) -> Groups:
        return Groups(self.offsets, "k" if self.axis == "k" else "n" if self.axis == "m" else "m")


@dataclass(frozen=True)
class Problem:
    """``d = epilogue(a @ b, sources)`` for each batch; `a` is m by k, `b` is k by n, the rest m by n."""

    m: int
    n: int
    k: int
    batch: tuple[int, int]
    """Two axes, outer first, so that attention heads are read in place."""
    a: Operand
    b: Operand
    d: Operand
    sources: tuple[Operand, ...]
    """The arrays that the epilogue reads, such as C and the bias. One may be `d` itself."""
    accumulator: ElementType
    epilogue: Epilogue
    operator: Operator = "add"
    batch_invariant: bool = False
    """Whether only kernels that add in the one modelled order may run."""
    groups: Groups | None = None
    sizes: tuple[Mnk, ...] = ()
    """Each inner batch's own, if they differ. `m`, `n` and `k` then bound them, and operands list strides."""

    def operands(self) -> Iterator[Named]:
        """Each operand's name, layout, and rows and columns. A plan takes addresses in this order."""
        m, n, k = self.m, self.n, self.k
        yield "a", self.a, (m, k)
        yield "b", self.b, (k, n)
        yield "d", self.d, (m, n)
        for slot, source in enumerate(self.sources):
            yield source_name(slot), source, (m, n)
        if not self.is_ordinary:
            yield from self.a.companions("a", (m, k))
            yield from self.b.companions("b", (k, n))
            if self.groups:
                yield "offsets", self.groups.offsets, (1, self.batch[1])
        for name, operand, extents in (("a", self.a, (m, k)), ("b", self.b, (k, n)), ("d", self.d, (m, n))):
            if any(indexed := operand.encoding.indexed):
                yield f"{name}_indices", INDICES, (1, extents[not indexed[0]])

    @property
    def is_ordinary(self) -> bool:
        """Whether it has no `features`."""
        a, b = self.a, self.b
        return not (self.groups or a.scale or b.scale or a.up or b.up)

    @property
    def features(self) -> frozenset[Feature]:
        if self.is_ordinary:
            return frozenset()
        factors = [x for x in (self.a, self.b, self.a.up, self.b.up) if x]
        scales = [x.scale for x in factors if x.scale]
        has: dict[Feature, object] = {
            "groups": self.groups,
            "gate": self.a.up or self.b.up,
            "scales": scales,
            "zero points": any(scale.zero for scale in scales),
            "shifted scales": any(scale.shift != (0, 0) for scale in scales),
            "packed codes": any(x.is_packed for x in factors),
        }
        return frozenset(feature for feature, is_present in has.items() if is_present)

    @property
    def names(self) -> list[str]:
        return [name for name, _, _ in self.operands()]

    @property
    def may_saturate(self) -> bool:
        """Whether any input could make a saturating sum differ from one that wraps."""
        largest_product = 1 << (self.a.element.bits + self.b.element.bits)
        return self.operator == "saturate" and self.k * largest_product > 1 << (self.accumulator.bits - 1)

    @property
    def batch_count(self) -> int:
        return self.batch[0] * self.batch[1]

    @property
    def is_empty(self) -> bool:
        """Whether there is no output to write."""
        return 0 in (self.m, self.n, self.batch_count)

    def normalized(self) -> Problem:
        """The same problem, with every operand `Operand.normalized`."""
        batch, m, n, k = self.batch, self.m, self.n, self.k
        return replaced(
            self,
            a=self.a.normalized(batch, m, k),
            b=self.b.normalized(batch, k, n),
            d=self.d.normalized(batch, m, n),
            sources=tuple(source.normalized(batch, m, n) for source in self.sources),
        )

    def transposed(self) -> Problem:
        """The same work as ``d.T = b.T @ a.T``; each address passes to its `transposed_name`."""
        return replaced(
            self,
            m=self.n,
            n=self.m,
            a=self.b.transposed(),
            b=self.a.transposed(),
            d=self.d.transposed(),
            sources=tuple(source.transposed() for source in self.sources),
            groups=self.groups and self.groups.transposed(),
            sizes=tuple(Mnk(n, m, k) for m, n, k in self.sizes),
        )


class Mnk(NamedTuple):
    m: int
    n: int
    k: int

    def __str__(self) -> str:
        return f"{self.m}x{self.n}x{self.k}"


@dataclass(frozen=True)
class KernelConfig:
    """How a kernel divides a problem: chosen for the shape, or given by template arguments."""

    family: str
    """A name in `cuda.families.FAMILIES`."""
    tile: Mnk
    """One block's share of the output, and its step over K."""
    warp: Mnk
    """One warp's share of the tile; in the `wgmma` family, one warpgroup's."""
    instruction: Mnk
    stages: int
    """Steps over K that shared memory holds at once."""
    cluster: tuple[int, int] = (1, 1)
    """Blocks along M and N that share their loads."""
    split_k: int = 1
    """Blocks that share one tile's range of K."""
    access: tuple[int, int] | None = None
    """Elements of A and of B in one global load; None takes the widest that the operands allow."""
    staged_epilogue: bool = False
    """Whether a `simt` kernel ends in CUTLASS 1.x's ``GemmEpilogue``."""
    ping_pong: bool = False
    """Whether two `wgmma` warpgroups take alternate tiles, each hiding the other's epilogue."""
    transposed: bool = False
    """Whether the kernel computes the output's transpose. The shapes above are then of that product."""
    tile_order: TileOrder = "bands"
    """What an operator's swizzle asks for. It applies to the kernel's product, transposed or not."""
    cluster_split: bool = False
    """Whether the `split_k` blocks are in one cluster and add their sums there, with no second kernel."""
    elastic: bool = False
    """Whether a `wgmma` kernel takes `tile.n` and `stages` when it runs, so that widths share a compile."""

    @property
    def partial_sums(self) -> int:
        """How many copies of the output the product writes for a second kernel to add; 1 if there is none."""
        return 1 if self.cluster_split else self.split_k


class UnsupportedError(ValueError):
    """No kernel, or not the one asked for, can run this problem on this device."""
