"""The operator whose arguments choose between one product, its slices, and a batch."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from ...core import arch
from ...core.arch import ACCESS_BITS
from ...core.integers import ceil_div, round_up
from ...core.layouts import ColumnMajor, NoPermute, RowMajor
from ...core.named_coords import dim3
from ...core.shapes import GemmShape
from ...core.status import Status
from ...core.template import static_assert
from ...core.type_ids import ComplexTransform, GemmKind
from ...operators.checks import Refusal
from ...operators.job import Job, validate
from ...operators.request import Place, Request, Sizes
from ...operators.several import first_of, in_one_launch, independent
from .._default_grouped import check_unpermuted
from .._modes import GemmUniversalMode as Mode
from ..threadblock import (
    GemmBatchedIdentityThreadblockSwizzle,
    GemmIdentityThreadblockSwizzle,
    ThreadblockSwizzleStreamK,
)
from ._gemm import SWIZZLES
from ._universal_arguments import INDICES, Arguments, ArgumentsOfStreamK
from ._variants import ColumnMajorForm, LaterOperator, Reordering

_EVERY_PROCESSOR = 1 << 30


class GemmUniversal(LaterOperator, Reordering):
    """``D = alpha * op(A) @ op(B) + beta * C``: once, in slices of K, or for a batch, as its `mode` says.

    It has `Gemm`'s template arguments up to `AlignmentB`, and takes bare pointers and leading dimensions::

        import numpy as np
        from cutlass_py import Status, float32, gemm
        from cutlass_py.layout import RowMajor

        m, n, k, count = 128, 64, 32, 3
        A, B, D = (np.ones((count, *shape), np.float32) for shape in ((m, k), (k, n), (m, n)))
        Sgemm = gemm.device.GemmUniversal(float32, RowMajor, float32, RowMajor, float32, RowMajor)
        args = Sgemm.Arguments(gemm.GemmUniversalMode.kBatched, (m, n, k), count, (2,), A, B, None, D,
                               m * k, k * n, 0, m * n, k, n, n, n)
        assert Sgemm()(args) == Status.kSuccess and (D == 64).all()

    Gathering and scattering act on the lines that a leading dimension separates: the rows of a row-major
    matrix, and the columns of a column-major one. `initialize` and `can_implement` read the indices, and so
    wait for a GPU. They refuse one that is outside its array, or that two lines of D share. `run` does not
    check them again: one that has since left its array reads zeros, or writes nothing.

    Args:
        ElementA: The type of A.
        LayoutA: `RowMajor`, `ColumnMajor`, or an interleaved or affine layout.
        ElementB: The type of B.
        LayoutB: Likewise.
        ElementC: The type of C and D.
        LayoutC: Likewise. `ColumnMajor` gives the form that exchanges the operands.
        ElementAccumulator: The type of the sums. It defaults to `ElementC`, so f16 outputs sum in f16
            unless this says ``float32``. Such sums differ between a CPU and a GPU: see the member.
        OperatorClass: Which unit multiplies.
        ArchTag: The oldest GPU to serve.
        ThreadblockShape: One block's tile.
        WarpShape: One warp's share of it.
        InstructionShape: One instruction's share of that.
        EpilogueOutputOp: What turns a sum into an output.
        ThreadblockSwizzle: The order in which blocks take tiles, or `ThreadblockSwizzleStreamK`.
        Stages: Steps over K that shared memory holds at once.
        AlignmentA: Elements of A in one load.
        AlignmentB: Elements of B in one load.
        Operator: The inner operation.
        TransformA: Whether A is conjugated.
        TransformB: Whether B is conjugated.
        GatherA: Whether the lines of A are picked by indices.
        GatherB: Whether the lines of B are.
        ScatterD: Whether the lines of C and D are.
        PermuteDLayout: `NoPermute`.
        ReorderedB: Whether an interleaved B has been through ``reorder_column``, as CUTLASS's kernel needs.
    """

    GatherA: bool
    """Whether the lines of A are picked by ``ptr_gather_A_indices``."""
    GatherB: bool
    """Whether the lines of B are picked by ``ptr_gather_B_indices``."""
    ScatterD: bool
    """Whether the lines of C and D are picked by ``ptr_scatter_D_indices``."""
    PermuteDLayout: Any
    """`NoPermute`."""

    _name = "GemmUniversal"
    _kind = GemmKind.kGemm
    _swizzles = (*SWIZZLES, GemmBatchedIdentityThreadblockSwizzle, ThreadblockSwizzleStreamK)

    def __init__(
        self,
        ElementA: Any,
        LayoutA: Any,
        ElementB: Any,
        LayoutB: Any,
        ElementC: Any,
        LayoutC: Any,
        ElementAccumulator: Any = None,
        OperatorClass: Any = arch.OpClassSimt,
        ArchTag: Any = arch.Sm70,
        ThreadblockShape: GemmShape | None = None,
        WarpShape: GemmShape | None = None,
        InstructionShape: GemmShape | None = None,
        EpilogueOutputOp: Any = None,
        ThreadblockSwizzle: Any = GemmIdentityThreadblockSwizzle,
        Stages: int | None = None,
        AlignmentA: int | None = None,
        AlignmentB: int | None = None,
        Operator: Any = None,
        TransformA: ComplexTransform = ComplexTransform.kNone,
        TransformB: ComplexTransform = ComplexTransform.kNone,
        GatherA: bool = False,
        GatherB: bool = False,
        ScatterD: bool = False,
        PermuteDLayout: Any = NoPermute,
        *,
        ReorderedB: bool | None = None,
    ) -> None:
        self._instantiate(locals())
        check_unpermuted(PermuteDLayout)
        for operand in self._indexed_operands:
            layout = self._signature.forms[operand].layout
            rule = "only a RowMajor or ColumnMajor operand can be gathered or scattered"
            static_assert(layout in (RowMajor, ColumnMajor), rule, **{f"the layout of {operand}": layout})
            static_assert(not self._is_stream_k, "ThreadblockSwizzleStreamK cannot gather or scatter")

    @property
    def Arguments(self) -> Any:
        """The struct of one call's mode, size, pointers, strides and scalars."""
        return ArgumentsOfStreamK(self) if self._is_stream_k else Arguments(self)

    def get_workspace_size(self, args: Any) -> int:
        """The bytes that CUTLASS asks for. Only the mode ``kGemm`` needs them, if it has several slices.

        In the mode ``kGemmSplitKParallel`` they hold every slice's D, and may be given as `ptr_D`.
        Stream-K needs none.
        """
        args = self._as_arguments(args)
        if args.mode is Mode.kGemmSplitKParallel:
            return int(self.ElementC.size * max(args.batch_stride_D, 0) * self._slices(args)[0])
        return self._workspace_size(args) or 0

    def get_grid_shape(self, args: Any) -> dim3:
        """The blocks that CUTLASS would launch for `args`. For stream-K it is one for each tile and batch."""
        args = self._as_arguments(args)
        is_sliced = args.mode in (Mode.kGemm, Mode.kGemmSplitKParallel)
        m, n, depth = (
            *self._tiles(args.problem_size),
            self._slices(args)[0] if is_sliced else args.batch_count,
        )
        if self._is_stream_k:
            return dim3(m * n, 1, 1 if is_sliced else depth)
        return self.ThreadblockSwizzle().get_grid_shape((m, n, depth))  # type: ignore[no-any-return]

    @property
    def _is_stream_k(self) -> bool:
        return self.ThreadblockSwizzle is ThreadblockSwizzleStreamK

    @property
    def _indexed_operands(self) -> str:
        return "A" * self.GatherA + "B" * self.GatherB + "CD" * self.ScatterD

    def _slices(self, args: Any) -> tuple[int, int]:
        """How many slices CUTLASS cuts K into, and the length of all but the last: whole 128-bit accesses."""
        k, asked = max(args.problem_size.k(), 0), max(args.batch_count, 1)
        length = round_up(
            ceil_div(k, asked), ceil_div(ACCESS_BITS, min(self.ElementA.bits, self.ElementB.bits))
        )
        return ceil_div(k, length) if k else asked, length

    def _workspace_size(self, args: Any) -> int | None:
        is_split = args.mode is Mode.kGemm and not self._is_stream_k and self._slices(args)[0] > 1
        return self._semaphore_bytes(args.problem_size) if is_split else None

    def _jobs(self, args: Any) -> Sequence[Job]:
        mode, count = args.mode, args.batch_count
        if mode is Mode.kInvalid or (mode is Mode.kGemmSplitKParallel and self._is_stream_k):
            raise Refusal(
                Status.kErrorInvalidProblem, f"mode is {mode.name}, which this operator does not have"
            )
        if count < (least := int(mode in (Mode.kGemm, Mode.kGemmSplitKParallel))):
            reason = f"batch_count must be at least {least} in the mode {mode.name}, but is {count}"
            raise Refusal(Status.kErrorInvalidProblem, reason)
        for operand in "ABCD":
            pointer = getattr(args, f"ptr_{operand}")
            if pointer is not None and isinstance(pointer, list | tuple) != (mode is Mode.kArray):
                wanted = "a list of pointers" if mode is Mode.kArray else "one pointer"
                raise Refusal(
                    Status.kErrorInvalidProblem, f"ptr_{operand} must be {wanted} in the mode {mode.name}"
                )

        m, n, k = args.problem_size
        places = {operand: self._place(args, operand) for operand in "ABCD"}
        request = Request(self._signature, Sizes(m, n, k), places, args.epilogue)
        if mode is Mode.kArray:
            return in_one_launch(independent(_listed(request, args)))
        if mode is Mode.kGemmSplitKParallel:
            return independent(_sliced(request, *self._slices(args)))
        if mode is Mode.kBatched:
            return [validate(request._replace(sizes=Sizes(m, n, k, count)))]
        job = validate(request._replace(sizes=Sizes(m, n, k, 1, count)))
        if self._is_stream_k and count == 1 and args.avail_sms not in (0, 1):
            job = job._replace(processors=_EVERY_PROCESSOR if args.avail_sms < 0 else args.avail_sms)
        return [job]

    def _place(self, args: Any, operand: str) -> Place:
        letter, name = operand.lower(), f"batch_stride_{operand}"
        leading = getattr(args, f"ld{letter}")
        strides = args._strides(f"stride_{letter}", leading) if leading else getattr(args, f"stride_{letter}")
        has_batches = args.mode is Mode.kBatched or (args.mode is Mode.kGemmSplitKParallel and operand == "D")
        place = self._signature.forms[operand].place(
            f"ptr_{operand}",
            getattr(args, f"ptr_{operand}"),
            strides._values,
            getattr(args, name) * has_batches,
        )
        indices = INDICES[min("ABCD".index(operand), 2)]
        is_indexed = operand in self._indexed_operands
        return place._replace(
            batch_stride_name=name, indices=(indices, getattr(args, indices)) if is_indexed else None
        )


class ColumnMajorGemmUniversal(ColumnMajorForm, GemmUniversal):
    """`GemmUniversal` with a column-major output, which computes ``D.T = op(B).T @ op(A).T`` instead.

    The tile shapes and the swizzle apply to the exchanged product: their M runs along the columns of D.
    """


def _listed(request: Request, args: Any) -> Iterator[Request]:
    """Each product of a request whose places hold lists of pointers."""
    count = args.batch_count
    lists = {
        operand: [None] * count if place.pointer is None else first_of(place.pointer, count, place.name)
        for operand, place in request.places.items()
    }
    for index in range(count):
        places = {}
        for operand, place in request.places.items():
            name = f"{place.name}[{index}]"
            places[operand] = place._replace(
                name=name, pointer=args._pointer(place.name, lists[operand][index], name)
            )
        yield request._replace(places=places)


def _sliced(request: Request, slices: int, length: int) -> Iterator[Request]:
    """The whole slices of K as one batch, then the last if it is shorter. Every slice reads the same C."""
    forms, places, k = request.signature.forms, request.places, request.sizes.k
    steps = {"C": 0, "D": places["D"].batch_stride}
    picked = set()  # The factors that are gathered along K.
    for operand in "AB":
        form, place = forms[operand], places[operand]
        is_row_major, group = form.orientation
        is_across_lines = form.axes[not is_row_major] == "k"
        if is_across_lines and slices > 1 and length % group:
            reason = (
                f"a slice has {length} of k, which is not a multiple of the {group} lines that interleave"
            )
            raise Refusal(Status.kErrorMisalignedOperand, reason)
        steps[operand] = (
            length // group * place.leading_dimension if is_across_lines else length * group * place.step
        )
        if is_across_lines and place.indices:
            steps[operand] = 0
            picked.add(operand)

    # A batch shares its indices, so slices that have their own run one by one.
    whole = k // length if length else slices
    for first, count in (
        [(first, 1) for first in range(slices)] if picked else [(0, whole), (whole, slices - whole)]
    ):
        moved = {}
        for operand, place in places.items():
            pointer = place.pointer and place.pointer + first * steps[operand]
            moved[operand] = place._replace(pointer=pointer, batch_stride=steps[operand] * (slices > 1))
            if operand in picked and place.indices:
                name, indices = place.indices
                moved[operand] = moved[operand]._replace(indices=(name, indices and indices + first * length))
        if count:
            sizes = request.sizes._replace(k=min(length, k - first * length), batch_count=count)
            yield request._replace(sizes=sizes, places=moved)
