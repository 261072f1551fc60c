"""The multiply-add instructions, from one thread's ``a * b + c`` to a warp's tensor-core product."""

from __future__ import annotations

import functools
from typing import Any, ClassVar, NamedTuple

from ..backends import twins
from ..core.arch import WARP_SIZE, OpMultiplyAdd, OpMultiplyAddSaturate, OpXorPopc
from ..core.arrays import CPU, view
from ..core.elements import (
    ElementType,
    float32,
    float64,
    half_t,
    int4b_t,
    int8_t,
    int16_t,
    int32_t,
    uint1b_t,
    uint4b_t,
    uint8_t,
)
from ..core.layouts import ColumnMajor, RowMajor
from ..core.overloads import integer
from ..core.shapes import Array, GemmShape
from ..core.template import Object, static_assert
from . import _arithmetic, _gpu, _lanes
from ._product import Product, ProductType, operands

_ROW, _COLUMN, _EITHER, _ANY = (RowMajor,), (ColumnMajor,), (RowMajor, ColumnMajor), ()
_WRAPS_OR_SATURATES = (OpMultiplyAdd, OpMultiplyAddSaturate)


class _Instruction(NamedTuple):
    """The template arguments that go with one shape. An empty tuple allows any."""

    threads: int
    factors: tuple[ElementType, ...]
    accumulators: tuple[ElementType, ...]
    layouts: tuple[tuple[Any, ...], ...]
    operators: tuple[type, ...] = (OpMultiplyAdd,)


_INSTRUCTIONS = {
    (1, 1, 1): _Instruction(1, _ANY, _ANY, (_ANY, _ANY, _ANY), _ANY),
    (2, 1, 1): _Instruction(1, (half_t,), (half_t,), (_ANY, _ANY, _ANY)),
    (1, 2, 1): _Instruction(1, (half_t,), (half_t,), (_ANY, _ANY, _ROW)),
    (2, 2, 1): _Instruction(1, (half_t,), (half_t,), (_COLUMN, _ROW, _EITHER)),
    (1, 1, 2): _Instruction(1, (int16_t,), (int32_t,), (_ROW, _COLUMN, _ANY)),
    (1, 1, 4): _Instruction(1, (int8_t,), (int32_t,), (_ANY, _ANY, _ANY)),
    (8, 8, 4): _Instruction(8, (half_t,), (half_t, float32), (_EITHER, _EITHER, _ROW)),
    (16, 16, 4): _Instruction(32, (half_t,), (half_t, float32), (_EITHER, _EITHER, _ROW)),
    (16, 8, 8): _Instruction(32, (half_t,), (half_t, float32), (_ROW, _COLUMN, _ROW)),
    (8, 8, 16): _Instruction(32, (int8_t, uint8_t), (int32_t,), (_ROW, _COLUMN, _ROW), _WRAPS_OR_SATURATES),
    (8, 8, 32): _Instruction(32, (int4b_t, uint4b_t), (int32_t,), (_ROW, _COLUMN, _ROW), _WRAPS_OR_SATURATES),
    (8, 8, 128): _Instruction(32, (uint1b_t,), (int32_t,), (_ROW, _COLUMN, _ROW), (OpXorPopc,)),
}
# Ampere's, which has the shape of Volta's.
_DOUBLES = _Instruction(32, (float64,), (float64,), (_ROW, _COLUMN, _ROW))


class _Mma(Object):
    _type: ClassVar[Mma]

    def __call__(self, d: Any, a: Any, b: Any, c: Any) -> None:
        """Fill `d` with ``a * b + c``. It may be `c` itself.

        A tensor core's fragments have the shape ``(lanes, kElements)``, for one warp of 32 lanes or for
        several in a row. Those of one thread need no leading axis. Further leading axes broadcast, so one
        call can stand for many instructions.

        On CuPy or PyTorch arrays the GPU runs the instruction itself. They must be contiguous and do not
        broadcast. A 4-bit element takes an ``int8`` or a ``uint8`` there, of which the low bits count.
        """
        kind, result = self._type, view(d, "d")
        lanes = result.shape[-2:-1] if kind._threads > 1 else ()
        if kind._threads > 1 and (not lanes or lanes[0] % WARP_SIZE):
            raise ValueError(
                "whole warps run a tensor core, so d must have the shape (lanes, kElements) with a "
                f"multiple of 32 lanes, not {result.shape}"
            )
        given = {
            "d": (d, kind.FragmentC),
            "a": (a, kind.FragmentA),
            "b": (b, kind.FragmentB),
            "c": (c, kind.FragmentC),
        }
        held = {} if result.device == CPU else _gpu.BYTE_FOR
        views = operands(
            {
                name: (x, held.get(of.Element, of.Element), (*lanes, of.kElements))
                for name, (x, of) in given.items()
            }
        )
        if twins.gpu_memory(None, **dict(zip(given, views, strict=True))):
            _gpu.run_mma(kind, views)
        else:
            _product(kind)(views, axes=1 + len(lanes))


class Mma(ProductType[_Mma]):
    """One multiply-add instruction, ``d = a * b + c``, on the fragments that threads hold in registers.

    ========= ======== ======================== ===================== ========================== ======
    Shape     kThreads A and B                  C                     Layouts of A, B and C      Since
    ========= ======== ======================== ===================== ========================== ======
    1x1x1     1        any                      any                   any                        Sm50
    2x1x1     1        half_t                   half_t                any                        Sm60
    1x2x1     1        half_t                   half_t                any, any, row              Sm60
    2x2x1     1        half_t                   half_t                column, row, either        Sm60
    1x1x2     1        int16_t                  int32_t               row, column, any           Sm61
    1x1x4     1        int8_t                   int32_t               any                        Sm61
    8x8x4     8        half_t                   half_t or float32     either, either, row        Sm70
    16x16x4   32       half_t                   half_t or float32     either, either, row        Sm70
    16x8x8    32       half_t                   half_t or float32     row, column, row           Sm75
    8x8x16    32       int8_t or uint8_t        int32_t               row, column, row           Sm75
    8x8x32    32       int4b_t or uint4b_t      int32_t               row, column, row           Sm75
    8x8x128   32       uint1b_t                 int32_t               row, column, row           Sm75
    8x8x4     32       float64                  float64               row, column, row           Sm80
    ========= ======== ======================== ===================== ========================== ======

    The last is an extension of CUTLASS 2.0, for `gemm.warp.MmaComplexTensorOp`.

    From Turing on, four neighbouring lanes share a row of A, a column of B and a row of C. On Volta a warp
    computes four separate 8x8x4 products: lanes 0 to 3 and 16 to 19 the first, and so on. 16x16x4 is that
    same instruction, named for the tile that the warp level makes of the four.

    One thread's floating-point instruction is fused, so it rounds once, to nearest. The exceptions are
    1x1x1 into ``half_t``, and other mixtures in which C++ gives the product another type than the sum:
    those round the product too. A complex product is four real ones. Integers wrap, except that
    `OpMultiplyAddSaturate` clamps a tensor core's whole sum.

    A tensor core's halves are added as an H100 adds them. The K products are exact. They and C are each cut
    toward zero, 25 bits below the largest exponent among them, and added exactly. That sum is cut toward
    zero to ``float32``, or rounded to the nearest ``half_t``. Other GPUs keep other numbers of bits, and
    those after Volta may emulate its instruction, so their last bits can differ. A tensor core's doubles
    are modelled as fused multiply-adds, in the order of K.

    Args:
        Shape: The instruction's size, a `GemmShape`.
        kThreads: The threads that share one product.
        ElementA: The type of A's elements.
        LayoutA: The order of A's elements.
        ElementB: The type of B's elements.
        LayoutB: The order of B's elements.
        ElementC: The type of the accumulators.
        LayoutC: The order of the accumulators.
        Operator: `OpMultiplyAdd`; for 8x8x16 and 8x8x32 also `OpMultiplyAddSaturate`; for 8x8x128 only
            `OpXorPopc`. 1x1x1 takes any, and always multiplies and adds.
    """

    _object = _Mma

    def __init__(
        self,
        Shape: GemmShape,
        kThreads: int,
        ElementA: Any,
        LayoutA: Any,
        ElementB: Any,
        LayoutB: Any,
        ElementC: Any,
        LayoutC: Any,
        Operator: Any,
    ) -> None:
        super().__init__(Shape, ElementA, LayoutA, ElementB, LayoutB, ElementC, LayoutC, Operator)
        self._threads = threads = integer(kThreads, "kThreads")
        self._arguments = Shape, threads, *self._operands, Operator
        self._check()
        # Each quarter of Volta's 16x16x4 needs its own rows of A and columns of B, so they are held twice.
        shared, sharers = (GemmShape(8, 8, 4), 8) if self._is_volta else (Shape, threads)
        self.FragmentA = Array(self.ElementA, shared.kMK // sharers)
        """One thread's part of A."""
        self.FragmentB = Array(self.ElementB, shared.kKN // sharers)
        """One thread's part of B."""
        self.FragmentC = Array(self.ElementC, shared.kMN // sharers)
        """One thread's part of C and of D."""

    @property
    def _is_volta(self) -> bool:
        return self._threads > 1 and self.Shape.kK == 4 and self.ElementA is half_t

    def _lanes(self) -> tuple[_lanes.Held, _lanes.Held, _lanes.Held]:
        """What each lane holds of a tensor core's A, B and C."""
        return (
            _lanes.volta(self.LayoutA, self.LayoutB, self.ElementC)
            if self._is_volta
            else _lanes.turing(self.Shape)
        )

    def _check(self) -> None:
        names = {size: "x".join(map(str, size)) for size in _INSTRUCTIONS}
        size = self.Shape.kM, self.Shape.kN, self.Shape.kK
        static_assert(size in names, f"Shape must be one of {', '.join(names.values())}", Shape=self.Shape)
        takes, title = _INSTRUCTIONS[size], names[size]
        if size == (8, 8, 4) and float64 in self._elements:
            takes, title = _DOUBLES, f"float64 {title}"
        for name, value, allowed in zip(
            ("kThreads", "ElementA", "ElementB", "ElementC", "LayoutA", "LayoutB", "LayoutC", "Operator"),
            (self._threads, *self._elements, *self._layouts, self.Operator),
            (
                (takes.threads,),
                takes.factors,
                takes.factors,
                takes.accumulators,
                *takes.layouts,
                takes.operators,
            ),
            strict=True,
        ):
            rule = f"{name} of the {title} instruction must be {' or '.join(map(str, allowed))}"
            static_assert(not allowed or value in allowed, rule, **{name: value})


@functools.cache
def _product(kind: Mma) -> Product:
    if kind._threads > 1:
        a, b, c = (held.places() for held in kind._lanes())
        return Product.of(a, b, c, *_arithmetic.tensor_core(kind.ElementC, kind.Operator))
    # Only the 2x2x1 instruction has a matrix whose order matters.
    a, b, c = kind._packed_places(RowMajor, RowMajor, kind.LayoutC if kind.Shape.kMN == 4 else RowMajor)
    return Product.of(a, b, c, *_arithmetic.cuda_core(*kind._elements, fuses=kind.Shape.kMN > 1))
