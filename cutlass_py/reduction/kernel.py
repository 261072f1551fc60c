"""``cutlass::reduction::kernel``: the kernel that finishes a product whose slices of K ran at once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, overload

import numpy as np

from ..core.arch import MAX_THREADS
from ..core.coord import CoordLike
from ..core.instantiation import at_least, of_kind
from ..core.integers import ceil_div
from ..core.layouts import RowMajor
from ..core.named_coords import MatrixCoord, dim3
from ..core.overloads import Integers, bind, integer
from ..core.shapes import AlignedArray, Array, MatrixShape
from ..core.struct import Empty, NestedType, Struct, coerce
from ..core.template import Object, TypeValue, static_assert
from ..core.tensor_ref import TensorRef, as_ref
from ..core.threads import fragment, gather, overlaps, scatter, watching

__all__ = ["ReduceSplitK"]


class _Params(Struct):
    problem_size: MatrixCoord
    """The rows and columns of the output. The columns must be a multiple of `kElementsPerAccess`."""
    partitions: int
    """The matrices of partial sums to add."""
    partition_stride: int
    """Bytes from one partition to the next. The constructor takes it in elements."""
    workspace: TensorRef
    """The first partition."""
    destination: TensorRef
    """The output, D."""
    source: TensorRef
    """The addend, C. It may be D itself, or null if the output operation does not need it."""
    output: Any
    """The ``Params`` of `OutputOp`: alpha and beta."""
    reduction: Any
    """The ``Params`` of `ReductionOp`."""

    _fields = (
        *("problem_size", "partitions", "partition_stride"),
        *("workspace", "destination", "source", "output", "reduction"),
    )

    @overload
    def __init__(self) -> None: ...
    @overload
    def __init__(
        self,
        problem_size: CoordLike,
        partitions: int,
        partition_stride: int,
        workspace: Any,
        destination: Any,
        source: Any,
        output: Any = (),
        reduction: Any = (),
    ) -> None: ...
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """An empty problem to fill in, or the fields in order. Tuples serve for the size, refs and params."""
        fields = self._fields
        forms = (), fields[:-2], fields[:-1], (*fields[:-2], "reduction"), fields
        given = {"problem_size": (0, 0), "partitions": 0, "partition_stride": 0} | bind(
            "Params", forms, args, kwargs
        )
        for field in fields:
            setattr(self, field, given.get(field, ()))
        self.partition_stride = self.partition_stride * self._type._owner.ElementWorkspace.bits // 8

    def _converted(self, field: str, value: Any) -> Any:
        owner = self._type._owner
        match field:
            case "problem_size":
                return MatrixCoord(value)
            case "workspace":
                return as_ref(value, owner.WorkspaceTensorRef, field)
            case "destination" | "source":
                return as_ref(value, owner.OutputTensorRef, field)
            case "output" | "reduction":
                op = owner.OutputOp if field == "output" else owner.ReductionOp
                return coerce(op.Params, value, field)
        if integer(value, field) < 0:
            raise ValueError(f"{field} must not be negative, but is {value}")
        return int(value)


class Params(NestedType[_Params]):
    """One launch's size, pointers and scalars. It refers to the arrays, and copies none of them."""

    _object = _Params


class SharedStorage(NestedType[Empty]):
    """Empty, since the threads exchange nothing."""

    _object = Empty


class _ReduceSplitK(Object):
    _type: ClassVar[ReduceSplitK]

    def __call__(self, params: Any, storage: Any, block: Sequence[int]) -> None:
        """Run the block whose index in `grid_shape` is `block`, and so fill one tile of the destination."""
        kind, vector = self._type, self._type.kElementsPerAccess
        params = kind.Params._coerce(params, "params")
        kind.SharedStorage._coerce(storage, "storage")
        stride = self._checked_stride(params)
        start = self._starts(params, block)
        inside = np.asarray(start < params.problem_size)[:, None]

        offsets = params.workspace.offset(start)[:, None] + stride * np.arange(params.partitions)
        partial_sums = gather(params.workspace.data(), offsets, vector=vector, mask=inside)
        add, total = kind.ReductionOp(params.reduction), kind.FragmentAccumulator(threads=len(inside))
        for partition in range(params.partitions):
            total = add(total, partial_sums[:, partition * vector : (partition + 1) * vector])

        finish, outputs = kind.OutputOp(params.output), Array(kind.ElementOutput, vector)
        source = outputs(threads=len(inside))
        if finish.is_source_needed():
            offsets = params.source.offset(start)[:, None]
            gather(params.source.data(), offsets, vector=vector, mask=inside, into=source)
        result = fragment(finish(total, source), outputs, (len(inside),), "the result of OutputOp")
        offsets = params.destination.offset(start)[:, None]
        scatter(params.destination.data(), offsets, result, vector=vector, mask=inside)

    def _check_launch(self, params: Any) -> None:
        """What `Kernel` asks before the first block: that no block would fault, or race with another."""
        kind, vector = self._type, self._type.kElementsPerAccess
        params = kind.Params._coerce(params, "params")
        stride, (rows, columns) = self._checked_stride(params), params.problem_size
        if min(rows, columns) <= 0:
            return
        starts = MatrixCoord(*np.mgrid[:rows, :columns:vector].reshape(2, -1))
        read = [(params.workspace, stride * partition) for partition in range(params.partitions)]
        if kind.OutputOp(params.output).is_source_needed():
            read.append((params.source, 0))
        with watching() as accesses:
            for ref, offset in (params.destination, 0), *read:
                gather(ref.data(), ref.offset(starts) + offset, vector=vector)
        if any(overlaps(accesses[:1], [access]) for access in accesses[1:]):
            raise ValueError(
                "the source or a partition overlaps the destination without being it, so threads would read "
                "what others have overwritten"
            )

    def _starts(self, params: Any, block: Sequence[int]) -> MatrixCoord:
        """The first element of each thread's access."""
        kind, (x, y, z) = self._type, (integer(each, "block") for each in block)
        grid, threads = kind.grid_shape(params.problem_size), kind.block_shape()
        if not (0 <= x < grid.x and 0 <= y < grid.y and z == 0):
            raise ValueError(f"block {(x, y, z)} is outside the grid {tuple(grid)}")
        thread: Integers = np.arange(threads.x * threads.y)
        row, access = divmod(thread, threads.x)
        return MatrixCoord(
            y * kind.Shape.kRow + row, x * kind.Shape.kColumn + access * kind.kElementsPerAccess
        )

    def _checked_stride(self, params: Any) -> int:
        """Elements between partitions, once it is clear that no two threads store to one place."""
        rows, columns = params.problem_size
        vector = self._type.kElementsPerAccess
        element = self._type.ElementWorkspace
        if columns % vector:
            raise ValueError(f"the {columns} columns are not a whole number of accesses of {vector} elements")
        if rows > 1 and abs(ldd := params.destination.stride(0)) < columns:
            raise ValueError(f"the destination's stride of {ldd} is shorter than a row of {columns} elements")
        stride, remainder = divmod(8 * params.partition_stride, element.bits)
        if remainder:
            raise ValueError(
                f"partition_stride is {params.partition_stride} bytes, not a whole number of {element}"
            )
        return int(stride)


class ReduceSplitK(TypeValue[_ReduceSplitK]):
    """The second kernel of `GemmSplitKParallel`: it adds up the slices' results, and applies the epilogue.

    Each thread owns one vector of the output. It loads that vector from every partition, adds them in order,
    and stores what `OutputOp` makes of the total. No thread waits for another, and the order is fixed, so
    the result is the same in every run, as it would not be with atomic additions.

    Args:
        Shape: One block's tile of the output, a `MatrixShape`.
        OutputOp: What turns a total into an output, such as `LinearCombination`.
        ReductionOp: What adds a partition to the total, such as `thread.ReduceAdd`.
        PartitionsPerStage: Loads that a GPU thread starts before it adds any. The result is the same.
    """

    _object = _ReduceSplitK

    def __init__(
        self, Shape: MatrixShape, OutputOp: Any, ReductionOp: Any, PartitionsPerStage: int = 4
    ) -> None:
        shape = of_kind(Shape, MatrixShape, "Shape")
        (per_stage,) = at_least(1, PartitionsPerStage=PartitionsPerStage)
        for name, operation, member in (
            ("OutputOp", OutputOp, "ElementOutput"),
            ("ReductionOp", ReductionOp, "Element"),
        ):
            if not hasattr(operation, member):
                raise TypeError(
                    f"{name} must be an instantiated operation with an {member}, not {operation!r}"
                )
        vector, total = OutputOp.kCount, ReductionOp.ElementAccumulator
        rule = f"a row of Shape must be a whole number of accesses, for 1 to {MAX_THREADS} threads in all"
        fits = shape.kColumn % vector == 0 and 0 < shape.kCount // vector <= MAX_THREADS
        static_assert(fits, rule, Shape=shape, kElementsPerAccess=vector)
        static_assert(
            getattr(ReductionOp, "kCount", vector) == vector
            and getattr(OutputOp, "ElementAccumulator", total) is total,
            "OutputOp must take the fragment that ReductionOp gives",
            OutputOp=OutputOp,
            ReductionOp=ReductionOp,
        )
        self._arguments = shape, OutputOp, ReductionOp, per_stage
        self.Shape = shape
        """One block's tile of the output."""
        self.ReductionOp = ReductionOp
        """What adds the partial sums."""
        self.OutputOp = OutputOp
        """What turns a total into an output."""
        self.kElementsPerAccess: int = vector
        """Neighbouring elements of a row that one thread owns."""
        self.kPartitionsPerStage = per_stage
        """Loads that a GPU thread starts before it adds any, to hide their latency."""
        self.ElementWorkspace = ReductionOp.Element
        """The type of a partial sum."""
        self.ElementAccumulator = total
        """The type of a total."""
        self.ElementOutput = OutputOp.ElementOutput
        """The type of the source and the destination."""
        self.WorkspaceTensorRef = TensorRef.of(self.ElementWorkspace, RowMajor)
        """A reference to one partition."""
        self.OutputTensorRef = TensorRef.of(self.ElementOutput, RowMajor)
        """A reference to the source or the destination."""
        self.FragmentAccumulator = Array(total, vector)
        """One thread's totals."""

    @property
    def FragmentWorkspace(self) -> AlignedArray:
        """What a thread loads from one partition."""
        return AlignedArray(self.ElementWorkspace, self.kElementsPerAccess)

    @property
    def FragmentOutput(self) -> AlignedArray:
        """What a thread loads from the source, and stores to the destination."""
        return AlignedArray(self.ElementOutput, self.kElementsPerAccess)

    @property
    def Params(self) -> Params:
        """The struct of one launch's size, pointers and scalars."""
        return Params(self)

    @property
    def SharedStorage(self) -> SharedStorage:
        """An empty struct, since the threads exchange nothing. ``()`` stands for it."""
        return SharedStorage(self)

    def grid_shape(self, problem_size: CoordLike) -> dim3:
        """The blocks that cover the output: x counts tiles along a row, and y down a column."""
        rows, columns = MatrixCoord(problem_size)
        if min(rows, columns) < 0:
            raise ValueError(f"problem_size must not be negative, but is {(rows, columns)}")
        return dim3(ceil_div(columns, self.Shape.kColumn), ceil_div(rows, self.Shape.kRow))

    def block_shape(self) -> dim3:
        """The threads of a block: x counts accesses along a row, and y rows."""
        return dim3(self.Shape.kColumn // self.kElementsPerAccess, self.Shape.kRow)
