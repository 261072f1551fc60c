"""What the device-level operators share: most template arguments, and their checks."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Sequence
from typing import Any, ClassVar, Self

from ...backends.describe import describe
from ...backends.problem import TileOrder
from ...core import arch
from ...core.affine_layouts import is_affine
from ...core.blocked_layouts import LayoutTranspose, is_operand_layout
from ...core.descriptions import GemmDescription
from ...core.elements import ElementType, element_type
from ...core.integers import ceil_div
from ...core.layouts import ColumnMajor
from ...core.named_coords import GemmCoord
from ...core.overloads import integer
from ...core.shapes import GemmShape
from ...core.status import Status
from ...core.template import TypeValue, static_assert
from ...core.tensor_ref import TensorRefType
from ...core.type_ids import LAYOUT_TYPE_IDS, ComplexTransform, GemmKind, LayoutTypeID
from ...epilogue.thread._output_op import OutputOp
from ...operators.checks import Refusal
from ...operators.job import Job, typical_problem, validate
from ...operators.prepare import check
from ...operators.request import Request, Signature, Sizes
from ._arguments import OperatorArguments
from ._arithmetic import ON_WARPS, check_arithmetic
from ._configuration import DefaultGemmConfiguration, check_tags
from ._kernel import gemm_kernel
from ._launcher import Launcher
from ._signature import signature_of

_SEMAPHORE_BYTES = 4
_FLAGS = {"kSplitKSerial", "kIsBetaZero", "GatherA", "GatherB", "ScatterD"}


class DeviceOperator(TypeValue[Launcher]):
    """An instantiated operator. A subclass takes the template arguments and names the ``Arguments``."""

    ElementA: ElementType
    """The type of A. Tensor cores multiply ``float32`` as tf32, by dropping bits that CUTLASS rounds."""
    LayoutA: Any
    """How each matrix of A lies in memory."""
    ElementB: ElementType
    """The type of B."""
    LayoutB: Any
    """How each matrix of B lies in memory."""
    ElementC: ElementType
    """The type of C and D."""
    LayoutC: Any
    """How each matrix of C and D lies in memory."""
    ElementAccumulator: ElementType
    """The type of the running sums.

    The CPU keeps f16 sums in ``float32`` and rounds once, while a GPU rounds after each instruction. So 4,096
    ones add up to 4096 on a CPU, but to 2048 in a GPU's ordinary multiply-adds. Use ``float32`` to agree.
    """
    OperatorClass: Any
    """Which unit multiplies: ordinary multiply-adds, or tensor cores."""
    ArchTag: Any
    """The oldest GPU that the operator is meant for. It picks the defaults and the instruction."""
    ThreadblockShape: GemmShape
    """One block's tile of the output, and its step over K, in elements."""
    WarpShape: GemmShape
    """One warp's share of that tile; with `Sm90`'s tensor cores, one warpgroup's."""
    InstructionShape: GemmShape
    """The product that one instruction computes. Where a GPU lacks that one, the nearest serves."""
    EpilogueOutputOp: OutputOp[Any]
    """What turns a sum and an element of C into an element of D."""
    ThreadblockSwizzle: Any
    """How blocks map to tiles and batches."""
    kStages: int
    """Steps over K that shared memory holds at once."""
    kAlignmentA: int
    """Elements of A in one load. Its address, its strides and its contiguous extent are multiples of it.

    In the operators of CUTLASS 2.0, with a tag before `Sm80`, so is its other extent.
    """
    kAlignmentB: int
    """Elements of B in one load. The rule is `kAlignmentA`'s."""
    Operator: Any
    """The inner operation on one element of A, one of B and the sum."""

    _object = Launcher
    _name: ClassVar[str]
    _kind: ClassVar[GemmKind]
    _swizzles: ClassVar[tuple[type, ...]]
    _column_major_form: ClassVar[type[DeviceOperator]]
    _is_later: ClassVar[bool] = False
    """Whether it came after CUTLASS 2.0, and so has neither that release's kernels nor its alignment rule."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        is_column_major = (args[5] if len(args) > 5 else kwargs.get("LayoutC")) is ColumnMajor
        return object.__new__(cls._column_major_form if is_column_major else cls)  # type: ignore[return-value]

    def __call__(self, *args: Any, **kwargs: Any) -> Launcher:
        if args or kwargs:
            raise TypeError(
                f"this {self._name} is a type, and its constructor takes no arguments; "
                f"make an object and call that, as in {self._name}()(args)"
            )
        return super().__call__()

    @property
    def Arguments(self) -> Any:
        raise NotImplementedError

    @property
    def TensorRefA(self) -> TensorRefType:
        """The type of ``ref_A``: a read-only reference with A's element and layout."""
        return TensorRefType(self.ElementA, self.LayoutA, const=True)

    @property
    def TensorRefB(self) -> TensorRefType:
        """The type of ``ref_B``: a read-only reference with B's element and layout."""
        return TensorRefType(self.ElementB, self.LayoutB, const=True)

    @property
    def TensorRefC(self) -> TensorRefType:
        """The type of ``ref_C``: a read-only reference with C's element and layout."""
        return TensorRefType(self.ElementC, self.LayoutC, const=True)

    @property
    def TensorRefD(self) -> TensorRefType:
        """The type of ``ref_D``: as `TensorRefC`, but writable."""
        return TensorRefType(self.ElementC, self.LayoutC)

    @property
    def kAlignmentC(self) -> int:
        """Elements of C or D in one access. The rule is `kAlignmentA`'s."""
        return self.EpilogueOutputOp.kCount

    @property
    def GemmKernel(self) -> Any:
        """The kernel, a type from `gemm.kernel`. Its parts can be looked at, and run on NumPy arrays.

        With a column-major output it is `UnderlyingOperator`'s. Where CUTLASS 2.0 has no kernel for these
        arguments, as for `Sm80`'s tensor cores, it gives only the GPU kernel's family, warps and threads.

        Two things keep it true to the operator. An interleaved kernel reads B as `ReorderedB` says, while
        `DefaultGemm`'s always wants it reordered. And `OutputOp` is always `EpilogueOutputOp`, although
        `GemmSplitKParallel`'s first kernel runs ``Epilogue.OutputOp``, a `Convert`.
        """
        return gemm_kernel(self, "GemmKernel")

    @property
    def description(self) -> GemmDescription:
        """The GPU kernel that the template arguments ask for. An initialized object says what runs."""
        return self._describe(typical_problem(self._signature), self._signature.config)

    def can_implement(self, args: Any) -> Status:
        """Whether `args` can run, or else the kind of fault, which `explain` names. It compiles nothing.

        It checks sizes, alignments, leading dimensions, the ends of every array, overlaps and devices,
        and on a GPU, that there is a kernel and that it fits.
        """
        refusal = self._refusal(args)
        return Status.kSuccess if refusal is None else refusal.status

    def explain(self, args: Any) -> str:
        """Why `can_implement` refuses `args`, naming the argument and its values; empty if it does not."""
        return str(self._refusal(args) or "")

    def get_workspace_size(self, args: Any) -> int:
        """Bytes of scratch memory that the caller must give to `initialize`: none, unless K is split."""
        return self._workspace_size(self._as_arguments(args)) or 0

    def __repr__(self) -> str:
        _, *parameters = inspect.signature(type(self).__init__).parameters
        members = vars(self)
        values = [
            members[name if name in members else f"k{name}"] for name in parameters if name != "ReorderedB"
        ]
        values += ["ReorderedB=True"] * ("ReorderedB" in members)
        return f"{self._name}({', '.join(map(str, values))})"

    def __reduce__(self) -> tuple[Any, ...]:
        return object.__new__, (type(self),), self._members()

    def __setstate__(self, members: dict[str, Any]) -> None:
        vars(self).update(members, _is_frozen=True)

    @functools.cached_property
    def _arguments(self) -> tuple[Any, ...]:  # type: ignore[override]
        """Every member, since `UnderlyingOperator` exchanges some that no template argument sets."""
        return tuple(self._members().values())

    def _members(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name[0] != "_"}

    def _instantiate(self, arguments: dict[str, Any]) -> None:
        """Set the fields from a constructor's ``locals()``, where None asks for the default."""
        declared = (name for base in reversed(type(self).__mro__) for name in inspect.get_annotations(base))
        fields = [name for name in declared if name[0] != "_"]
        given = {name if name in fields else f"k{name}": value for name, value in arguments.items()}
        given = {name: given[name] for name in fields}
        if given["ElementAccumulator"] is None:
            given["ElementAccumulator"] = given["ElementC"]
        elements = ("ElementA", "ElementB", "ElementC", "ElementAccumulator")
        given |= {name: element_type(given[name]) for name in elements}
        check_tags(given["OperatorClass"], given["ArchTag"])
        # Sm90's defaults are a warpgroup's, which cannot change its factors.
        tag = (
            arch.Sm80 if given["Operator"] in ON_WARPS and given["ArchTag"] is arch.Sm90 else given["ArchTag"]
        )
        for name in [
            name for name, value in given.items() if value is None and name in vars(DefaultGemmConfiguration)
        ]:
            defaults = DefaultGemmConfiguration(given["OperatorClass"], tag, *map(given.get, elements))
            static_assert(
                hasattr(defaults, name), f"{name} must be given: {defaults.OperatorClass} has no default"
            )
            given[name] = getattr(defaults, name)
        given |= {name: integer(given[name], name[1:]) for name in ("kStages", "kAlignmentA", "kAlignmentB")}
        for name in given.keys() & _FLAGS:
            keyword = name.removeprefix("k")
            static_assert(given[name] in (False, True), f"{keyword} must be a bool", **{keyword: given[name]})
            given[name] = bool(given[name])
        vars(self).update(given)
        self._check_types()
        self._check_tiling()

    def _check_types(self) -> None:
        for name in ("LayoutA", "LayoutB", "LayoutC"):
            layout = getattr(self, name)
            rule = f"{name} must be RowMajor, ColumnMajor or interleaved, or an affine layout of rank 2"
            static_assert(is_operand_layout(layout) or is_affine(layout), rule, **{name: layout})
        check_arithmetic(self)
        total, op = self.ElementAccumulator, self.EpilogueOutputOp
        static_assert(
            isinstance(op, OutputOp),
            "EpilogueOutputOp must be an instantiation from epilogue.thread, since a GPU cannot run Python",
            EpilogueOutputOp=op,
        )
        static_assert(
            (op.ElementOutput, op.ElementAccumulator) == (self.ElementC, total),
            "EpilogueOutputOp must take the operator's accumulator and give its ElementC",
            EpilogueOutputOp=op,
            ElementC=self.ElementC,
            ElementAccumulator=total,
        )
        static_assert(
            self.ThreadblockSwizzle in self._swizzles or type(self.ThreadblockSwizzle) in self._swizzles,
            f"ThreadblockSwizzle must be {' or '.join(map(str, self._swizzles))}",
            ThreadblockSwizzle=self.ThreadblockSwizzle,
        )

    def _check_tiling(self) -> None:
        shapes = {name: getattr(self, name) for name in ("ThreadblockShape", "WarpShape", "InstructionShape")}
        for name, shape in shapes.items():
            is_shape = isinstance(shape, GemmShape) and shape.kM * shape.kN * shape.kK > 0
            static_assert(is_shape, f"{name} must be a GemmShape with no zero extent", **{name: shape})
        for whole, part in (("ThreadblockShape", "WarpShape"), ("WarpShape", "InstructionShape")):
            static_assert(
                not any(
                    getattr(shapes[whole], axis) % getattr(shapes[part], axis) for axis in ("kM", "kN", "kK")
                ),
                f"{part} must divide {whole}",
                **{whole: shapes[whole], part: shapes[part]},
            )
        static_assert(self.kStages > 0, "a pipeline needs at least one stage", Stages=self.kStages)
        alignments = {
            "AlignmentA": self.kAlignmentA,
            "AlignmentB": self.kAlignmentB,
            "kAlignmentC": self.kAlignmentC,
        }
        are_powers = all(value > 0 and value.bit_count() == 1 for value in alignments.values())
        static_assert(are_powers, "alignments must be powers of two", **alignments)

    def _as_arguments(self, args: Any) -> Any:
        if isinstance(args, tuple):
            args = self.Arguments(*args)
        if not isinstance(args, OperatorArguments) or args._type._owner != self:
            found = "another operator's" if isinstance(args, OperatorArguments) else type(args).__name__
            raise TypeError(f"args must be this operator's Arguments, not {found}")
        return args

    @property
    def _signature(self) -> Signature:
        return signature_of(self)

    @property
    def _tile_order(self) -> TileOrder:
        return self.ThreadblockSwizzle._order  # type: ignore[no-any-return]

    def _jobs(self, args: Any) -> Sequence[Job]:
        """The launches that `args` ask for. Raises `Refusal`."""
        self._check_arguments(args)
        signature, places = self._signature, {}
        for operand, form in signature.forms.items():
            ref = getattr(args, name := f"ref_{operand}")
            places[operand] = form.place(
                name, ref._pointer, ref._layout._stride._values, args._batch_stride(operand)
            )
        m, n, k = args.problem_size
        sizes = Sizes(m, n, k, args._batch_count(), args._slices())
        return [validate(Request(signature, sizes, places, args.epilogue))]

    def _tiles(self, problem_size: Any) -> tuple[int, int]:
        """Along the M and the N of the kernel's product, which for a column-major output is the transpose."""
        m, n, _ = (max(0, extent) for extent in GemmCoord(problem_size))
        m, n = (n, m) if self.LayoutC is ColumnMajor else (m, n)
        return ceil_div(m, self.ThreadblockShape.kM), ceil_div(n, self.ThreadblockShape.kN)

    def _semaphore_bytes(self, problem_size: Any) -> int:
        """What CUTLASS asks for to split K serially, so that a port's allocations stand: an int a tile."""
        return _SEMAPHORE_BYTES * math.prod(self._tiles(problem_size))

    def _exchanged(self) -> Any:
        """The operator of ``D.T = B.T @ A.T`` on the same memory."""
        given = self._members()
        static_assert("ReorderedB" not in given, "a reordered B cannot change places with A")
        for stem in ("Element", "Layout", "kAlignment", "kTransform", "Gather"):
            if f"{stem}A" in given:
                given[f"{stem}A"], given[f"{stem}B"] = given[f"{stem}B"], given[f"{stem}A"]
        for name in ("LayoutA", "LayoutB", "LayoutC"):
            given[name] = LayoutTranspose(given[name]).type
        form = self._column_major_form
        other: DeviceOperator = object.__new__(
            form if given["LayoutC"] is ColumnMajor else form.__bases__[-1]
        )
        other.__setstate__(given)
        return other

    def _refusal(self, args: Any) -> Refusal | None:
        try:
            for job in self._jobs(self._as_arguments(args)):
                check(job)
        except Refusal as refusal:
            return refusal
        return None

    def _check_arguments(self, args: Any) -> None:
        """Raise `Refusal` for what this operator's template arguments rule out."""

    def _workspace_size(self, args: Any) -> int | None:
        """Bytes; None if the workspace may be null."""
        return None

    def _conjugates(self, operand: str) -> bool:
        return False

    def _describe(self, problem: Any, config: Any) -> GemmDescription:
        description = describe(problem, config)
        description.gemm_kind = self._kind
        for operand in "ABC":
            tensor = getattr(description, operand)
            tensor.layout = LAYOUT_TYPE_IDS.get(getattr(self, f"Layout{operand}"), LayoutTypeID.kUnknown)
            tensor.alignment = getattr(self, f"kAlignment{operand}")
        description.transform_A, description.transform_B = (
            ComplexTransform(int(self._conjugates(operand))) for operand in "AB"
        )
        return description
