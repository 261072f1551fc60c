"""The epilogue in which each thread writes its own accumulators."""

from __future__ import annotations

from typing import Any, ClassVar, overload

import numpy as np

from ...core.coord import CoordLike
from ...core.elements import element_type
from ...core.layouts import RowMajor
from ...core.named_coords import GemmCoord
from ...core.overloads import Integers
from ...core.shapes import GemmShape
from ...core.struct import Empty, NestedType, Struct, coerce
from ...core.template import Object, TypeValue, static_assert
from ...core.tensor_ref import TensorRef, TensorRefType, as_ref
from ...core.threads import fragment, gather, scatter, watching
from ..warp import FragmentIteratorTensorOp, TileIteratorTensorOp
from ._agreement import check_order
from ._default_thread_maps import warp_count
from ._epilogue import SharedStorage
from ._epilogue_base import block_ids, check_storage
from ._output import apply, check_overlap


class DirectParams(Struct):
    """The output's matrices, and the arguments of the two operations."""

    destination_ref: TensorRef
    """D, the whole matrix."""
    source_ref: TensorRef
    """C, the whole matrix. It may be null if the output operation does not need it."""
    output_op: Any
    """The output operation's ``Params``."""
    convert_op: Any
    """The conversion's ``Params``."""

    _fields = ("destination_ref", "source_ref", "output_op", "convert_op")

    @overload
    def __init__(self, destination_ref: Any, source_ref: Any, output_op: Any, convert_op: Any) -> None: ...
    @overload
    def __init__(self, destination_ref: Any, source_ref: Any, output_op: Any) -> None: ...
    def __init__(self, destination_ref: Any, source_ref: Any, output_op: Any, convert_op: Any = ()) -> None:
        """Copy the arguments. A tuple stands for any of them, and `convert_op` has its default."""
        self.destination_ref, self.source_ref = destination_ref, source_ref
        self.output_op, self.convert_op = output_op, convert_op

    def _converted(self, field: str, value: Any) -> Any:
        epilogue = self._type._owner
        if field.endswith("_ref"):
            return as_ref(value, epilogue.TensorRef, field)
        op = epilogue.OutputOp if field == "output_op" else epilogue.ConvertOp
        return coerce(op.Params, value, field)


class Params(NestedType[DirectParams]):
    """The output's matrices, and the arguments of the two operations."""

    _object = DirectParams


class _Epilogue(Object):
    _type: ClassVar[DirectEpilogueTensorOp]

    def __init__(
        self, params: Any, shared_storage: Empty, thread_idx: Integers, warp_idx: Integers, lane_idx: Integers
    ) -> None:
        """Act for one thread, or for many if the ids are arrays."""
        kind, tile = self._type, self._type.Operator.Shape
        check_storage(shared_storage, kind)
        self._params = params = kind.Params._coerce(params, "params")
        self._output_op, self._convert_op = kind.OutputOp(params.output_op), kind.ConvertOp(params.convert_op)
        _, warp, lane = block_ids(kind.WarpCount.kCount, thread_idx, warp_idx, lane_idx)
        across, down = np.divmod(np.expand_dims(warp, -1), kind.WarpCount.kM)
        self._rows, self._columns = kind._rows[lane] + down * tile.kM, kind._columns[lane] + across * tile.kN

    def __call__(self, problem_size: CoordLike, tb_tile_coord: CoordLike, accumulators: Any) -> None:
        """Write the threads' `accumulators` to tile number `tb_tile_coord`, as far as `problem_size` goes."""
        kind, size, tile = self._type, GemmCoord(problem_size), GemmCoord(tb_tile_coord)
        sums = fragment(accumulators, kind.FragmentC, self._rows.shape[:-1], "accumulators")
        places = self._rows + tile.m() * kind.Shape.kM, self._columns + tile.n() * kind.Shape.kN
        inside = (places[0] < size.m()) & (places[1] < size.n())
        source = np.zeros(sums.shape, kind.Element.dtype)
        c, d = self._params.source_ref, self._params.destination_ref

        if self._output_op.is_source_needed():
            with watching() as accesses:
                for ref in d, c:
                    gather(ref.data(), ref.layout()(places), mask=inside)
            check_overlap(accesses[:1], accesses[1:])
            gather(c.data(), c.layout()(places), mask=inside, into=source)
        converted = apply(self._convert_op, sums, source, kind.ConvertOp.kCount)
        result = apply(self._output_op, converted, source, kind.OutputOp.kCount)
        scatter(d.data(), d.layout()(places), result, mask=inside)


class DirectEpilogueTensorOp(TypeValue[_Epilogue]):
    """Writes ``mma.sync`` accumulators straight to a row-major output, one element at a time.

    It needs no shared memory and no barrier, but each access of a warp is spread over eight rows. That is
    the waste which `Epilogue` avoids.

    Args:
        Shape: The block's tile, a `GemmShape`.
        Operator: The warp's product, a ``gemm.warp.MmaTensorOp``.
        PartitionsK: It must be 1, since nothing adds the sums of different warps.
        Element: The output's type.
        OutputOp: An operation from ``epilogue.thread``.
        ConvertOp: An ``epilogue.thread.Convert``, from the accumulators' type to the one `OutputOp` takes.
    """

    _object = _Epilogue

    def __init__(
        self, Shape: GemmShape, Operator: Any, PartitionsK: int, Element: Any, OutputOp: Any, ConvertOp: Any
    ) -> None:
        static_assert(PartitionsK == 1, "a direct epilogue needs PartitionsK of 1", PartitionsK=PartitionsK)
        element, op = element_type(Element), Operator.Policy.Operator
        self._arguments = Shape, Operator, 1, element, OutputOp, ConvertOp
        self.Shape = Shape
        """The block's tile."""
        self.Operator = Operator
        """The warp's product."""
        self.WarpCount = warp_count(Shape, Operator.Shape, PartitionsK)
        """The warps along M, N and K. They are numbered along M first."""
        self.FragmentC = Operator.FragmentC
        """All the accumulators of a thread."""
        self.Element = element
        """The type of C and D."""
        self.Layout: type[RowMajor] = RowMajor
        """The layout of C and D."""
        self.OutputOp = OutputOp
        """Makes an element of D from a converted accumulator and an element of C."""
        self.ConvertOp = ConvertOp
        """Converts the accumulators first."""
        self.TensorRef = TensorRefType(element, RowMajor)
        """A reference to C or D."""
        static_assert(
            self.FragmentC.kElements % OutputOp.kCount == self.FragmentC.kElements % ConvertOp.kCount == 0,
            "the operations' counts must divide a thread's accumulators",
            FragmentC=self.FragmentC,
            OutputOp=OutputOp,
            ConvertOp=ConvertOp,
        )
        # The iterators of `Epilogue` know where each register belongs.
        tiles = TileIteratorTensorOp(Operator.Shape, op.Shape, op.ElementC, Operator.LayoutC)
        registers = FragmentIteratorTensorOp(
            Operator.Shape, op.Shape, op.ElementC, op.FragmentC, RowMajor
        )._registers
        iteration, position = np.unravel_index(np.argsort(registers, axis=None), registers.shape)
        rows, self._columns = tiles._places[..., position]
        self._rows = rows + iteration * tiles.Shape.kRow
        check_order(Operator, np.array([self._rows, self._columns]))

    @property
    def Params(self) -> Params:
        """The struct of the output's matrices, and of the arguments of the two operations."""
        return Params(self)

    @property
    def SharedStorage(self) -> SharedStorage:
        """An empty struct, since this epilogue needs no shared memory."""
        return SharedStorage(self)
