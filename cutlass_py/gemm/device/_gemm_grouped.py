"""Products of different sizes, in one launch."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, Self, overload

from ...core.arrays import library_of
from ...core.integers import ceil_div
from ...core.named_coords import GemmCoord, dim3
from ...core.overloads import integer
from ...core.status import Status
from ...core.struct import NestedType
from ...core.template import static_assert
from ...core.type_ids import GemmKind
from ...operators.checks import Refusal
from ...operators.job import Job
from ...operators.prepare import resident_blocks
from ...operators.request import Request, Sizes
from ...operators.several import first_of, in_one_launch, independent
from .._default_grouped import GemmKernel as GroupedKernel
from .._modes import GroupScheduleMode
from ..threadblock import GemmBatchedIdentityThreadblockSwizzle
from ._arguments import OperatorArguments, given_fields
from ._gemm import SWIZZLES
from ._universal_arguments import LEADING_DIMENSIONS, POINTERS
from ._variants import LaterOperator

_SCHEDULE_ENTRY_BYTES = 8


class GroupedArguments(OperatorArguments):
    problem_sizes: Any
    """Each product's (m, n, k): a list, or an integer array of three columns on any device."""
    problem_count: int
    """The number of products. The lists may be longer."""
    threadblock_count: int
    """The blocks that CUTLASS launches, from `sufficient`. It must be positive. We launch one a tile."""
    output_op: Any
    """The output operation's ``Params``, which all the products share."""
    ptr_A: Any
    """A list of each product's left operand."""
    ptr_B: Any
    """A list of each product's right operand."""
    ptr_C: Any
    """A list of each product's addend. It may be null if beta is 0."""
    ptr_D: Any
    """A list of each product's output. None of them may overlap another, or another's input."""
    lda: Any
    """The leading dimension of each A: a list, or an integer array on any device."""
    ldb: Any
    """The leading dimension of each B."""
    ldc: Any
    """The leading dimension of each C. It may be null if `ptr_C` is."""
    ldd: Any
    """The leading dimension of each D."""
    host_problem_sizes: Any
    """`problem_sizes` again, for `group_tile_count`."""

    _fields = (
        *("problem_sizes", "problem_count", "threadblock_count", "output_op"),
        *(*POINTERS, *LEADING_DIMENSIONS, "host_problem_sizes"),
    )

    @overload
    def __init__(self) -> None: ...
    # fmt: off
    @overload
    def __init__(
        self, problem_sizes: Any, problem_count: int, threadblock_count: int, output_op: Any,
        ptr_A: Any, ptr_B: Any, ptr_C: Any, ptr_D: Any, lda: Any, ldb: Any, ldc: Any, ldd: Any,
        host_problem_sizes: Any = None,
    ) -> None: ...
    # fmt: on
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """An empty group to fill in, or its fields. Only `initialize` and `update` read the lists."""
        unset = dict.fromkeys(self._fields) | {"problem_count": 0, "threadblock_count": 0, "output_op": ()}
        given = given_fields(self._fields[:-1], self._fields[-1:], args, kwargs)
        for field, value in (unset | given).items():
            setattr(self, field, value)

    def __copy__(self) -> Self:
        other = super().__copy__()
        vars(other).update({name: value for name, value in vars(self).items() if name != "output_op"})
        return other

    def _converted(self, field: str, value: Any) -> Any:
        if field == "output_op" or field.endswith("_count"):
            return super()._converted(field, value)
        is_array = field not in POINTERS and library_of(value) and value.ndim == 1 + field.endswith("sizes")
        if value is None or isinstance(value, list | tuple) or is_array:
            return value
        wanted = "a list of arrays or Pointers" if field in POINTERS else "a list or an array"
        entry = "an (m, n, k)" if field.endswith("sizes") else "one entry"
        found = f"an array of shape {tuple(value.shape)}" if library_of(value) else type(value).__name__
        raise TypeError(f"{field} must be {wanted}, with {entry} for each product, not {found}")


class Arguments(NestedType[GroupedArguments]):
    """One call's sizes, pointers, leading dimensions and scalars. It refers to the lists, and copies none."""

    _object = GroupedArguments


class GemmGrouped(LaterOperator):
    """``D[i] = alpha * op(A[i]) @ op(B[i]) + beta * C[i]``, for products that each have their own size.

    `initialize` checks every product on the host. On a GPU it then uploads a table of them and waits for the
    stream, and each `run` is one launch. So repeat a group with `run`, and call `update` after a list
    changes. With `Sm90`'s tensor cores, WMMA, or a sub-byte or interleaved operand, each product is a
    launch of its own.

    Args:
        GemmKernel: The ``GemmKernel`` of a `DefaultGemmGrouped`.
    """

    BaseKernel: Any
    """`GemmKernel` again."""

    _name = "GemmGrouped"
    _kind = GemmKind.kArray
    _swizzles = (*SWIZZLES, GemmBatchedIdentityThreadblockSwizzle)

    def __init__(self, GemmKernel: Any) -> None:
        rule = "GemmKernel must be kernel.DefaultGemmGrouped(...).GemmKernel"
        static_assert(isinstance(GemmKernel, GroupedKernel), rule, GemmKernel=GemmKernel)
        self._instantiate(GemmKernel._owner._given | {"BaseKernel": GemmKernel})

    @property
    def GemmKernel(self) -> Any:
        """The template argument."""
        return self.BaseKernel

    @property
    def MathOperator(self) -> Any:
        """The inner operation. Here `Operator` is the same, while in CUTLASS that is the warp's product."""
        return self.Operator

    @property
    def Arguments(self) -> Arguments:
        """The struct of one call's sizes, pointers, leading dimensions and scalars."""
        return Arguments(self)

    def problem_tile_count(self, problem: Any) -> int:
        """The tiles that cover `problem`'s m by n. As in CUTLASS, no layout of C exchanges the two."""
        (m, n, _), tile = GemmCoord(problem), self.ThreadblockShape
        return ceil_div(m, tile.kM) * ceil_div(n, tile.kN)

    def group_tile_count(self, args: Any) -> int:
        """The tiles of all the products, or -1 if ``host_problem_sizes`` is null."""
        args = self._as_arguments(args)
        sizes = args.host_problem_sizes
        return -1 if sizes is None else self._tile_count(sizes, args.problem_count, "host_problem_sizes")

    def get_workspace_size(self, args: Any) -> int:
        """The bytes that CUTLASS asks for: none, unless with ``kHostPrecompute``. We never use them."""
        args = self._as_arguments(args)
        blocks: int = args.threadblock_count
        mode = self.BaseKernel._owner._given["GroupScheduleMode"]
        if mode is GroupScheduleMode.kDeviceOnly or blocks < 1:
            return 0
        return _SCHEDULE_ENTRY_BYTES * ceil_div(max(self.group_tile_count(args), 0), blocks) * blocks

    def get_grid_shape(self, args: Any) -> dim3:
        """The blocks that CUTLASS would launch: ``threadblock_count`` in a row."""
        return dim3(self._as_arguments(args).threadblock_count, 1, 1)

    def sufficient(
        self, problem_sizes_ptr: Any = None, problem_count: int = 0, available_sm_count: int = -1
    ) -> int:
        """A ``threadblock_count``: the blocks that fill the multiprocessors, or the products' tiles if fewer.

        A lone product on the whole GPU gets a block for each tile. It is 0 if the kernel does not fit.
        """
        blocks, processors = resident_blocks(self._signature)
        is_limited = 0 <= integer(available_sm_count, "available_sm_count") <= processors
        resident = max(blocks, 0) * (available_sm_count if is_limited else processors)
        if problem_sizes_ptr is None or not problem_count or blocks < 1:
            return resident
        tiles = self._tile_count(problem_sizes_ptr, problem_count, "problem_sizes_ptr")
        return tiles if problem_count == 1 and not is_limited else min(tiles, resident)

    def sort_problems(
        self,
        problem_count: int,
        problem_sizes_ptr: Any,
        lda_host_ptr: Any,
        ldb_host_ptr: Any,
        ldc_host_ptr: Any,
        ldd_host_ptr: Any,
        offset_A_ptr: Any,
        offset_B_ptr: Any,
        offset_C_ptr: Any,
        offset_D_ptr: Any,
    ) -> None:
        """Reorder these lists or NumPy arrays in place, the longest K first, so that blocks end together."""
        lists = {name: value for name, value in locals().items() if name.endswith("_ptr")}
        if integer(problem_count, "problem_count") < 0:
            raise ValueError(f"problem_count must not be negative, but is {problem_count}")
        for name, each in lists.items():
            if not hasattr(each, "__setitem__") or len(each) < problem_count:
                raise ValueError(f"{name} must be a list or an array of at least {problem_count} entries")
        order = sorted(range(problem_count), key=lambda index: -_sizes(problem_sizes_ptr[index]).k)
        # One list may be given twice, so all are read before any is written.
        moved = [
            [each[i] for i in order] if isinstance(each, list) else each[order] for each in lists.values()
        ]
        for each, entries in zip(lists.values(), moved, strict=True):
            each[:problem_count] = entries

    def __repr__(self) -> str:
        return f"GemmGrouped({self.BaseKernel})"

    @property
    def _tile_order(self) -> Any:
        return "rows"

    def _tile_count(self, sizes: Any, count: int, name: str) -> int:
        try:
            return sum(math.prod(self._tiles(each)) for each in _entries(sizes, count, name))
        except Refusal as refusal:
            raise ValueError(str(refusal)) from None

    def _jobs(self, args: Any) -> Sequence[Job]:
        count, blocks = args.problem_count, args.threadblock_count
        if count < 0:
            raise Refusal(Status.kErrorInvalidProblem, f"problem_count must not be negative, but is {count}")
        jobs = independent(self._requests(args))
        if jobs and blocks < 1:
            reason = f"threadblock_count must be positive, but is {blocks}; sufficient() gives one"
            raise Refusal(Status.kErrorInvalidProblem, reason)
        return in_one_launch(jobs)

    def _requests(self, args: Any) -> Iterator[Request]:
        def entries(field: str) -> list[Any]:
            return _entries(getattr(args, field), count, field)

        count, signature, columns = args.problem_count, self._signature, {}
        for operand, field, leading in zip("ABCD", POINTERS, LEADING_DIMENSIONS, strict=True):
            is_null = getattr(args, field) is None
            pointers = [None] * count if is_null else entries(field)
            columns[operand] = pointers, [0] * count if is_null and operand == "C" else entries(leading)
        for index, size in enumerate(entries("problem_sizes")):
            places = {}
            for operand, (pointers, distances) in columns.items():
                name, form = f"ptr_{operand}[{index}]", signature.forms[operand]
                layout = form.layout(integer(distances[index], f"ld{operand.lower()}[{index}]"))
                pointer = args._pointer(f"ptr_{operand}", pointers[index], name)
                places[operand] = form.place(name, pointer, layout._stride._values)
            yield Request(signature, _sizes(size), places, args.output_op)


def _entries(values: Any, count: int, name: str) -> list[Any]:
    """The first `count` of a sequence, or of an array on any device. Reading from a GPU waits for it."""
    return first_of(values.tolist() if library_of(values) else values or (), count, name, "problem_count")


def _sizes(problem: Any) -> Sizes:
    return Sizes(*GemmCoord(problem))
