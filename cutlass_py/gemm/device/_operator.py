"""What the device-level operators share: most template arguments, the checks, and the launch."""

from __future__ import annotations

import dataclasses
import functools
import logging
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, overload

from ...backends import Plan, make_plan
from ...backends.describe import describe
from ...backends.problem import UnsupportedError
from ...core import arch
from ...core.arrays import CPU
from ...core.descriptions import GemmDescription
from ...core.elements import ElementType, element_type, uint1b_t
from ...core.layouts import TRANSPOSED
from ...core.overloads import integer
from ...core.shapes import GemmShape
from ...core.status import Status
from ...core.template import Object, TypeValue, static_assert
from ...core.tensor_ref import TensorRefType
from ...core.type_ids import LAYOUT_TYPE_IDS, GemmKind
from ...epilogue.thread._linear_combination import OutputOp
from ._arguments import GemmArguments
from ._configuration import DefaultGemmConfiguration, check_tags
from ._reduction import Work, kernel_config, reduce, typical_problem
from ._validation import Refusal, check_unmoved

_log = logging.getLogger("cutlass_py")
_cached_plan = functools.lru_cache(maxsize=256)(make_plan)


class _Ready(NamedTuple):
    """All that a launch needs."""

    work: Work
    plan: Plan
    addresses: tuple[int, ...]


def _make_ready(args: GemmArguments) -> _Ready:
    work = reduce(args._type._owner, args)
    plan = _cached_plan(work.problem, work.device, work.config)
    return _Ready(work, plan, tuple(each.address for each in work.arguments))


class Launcher(Object):
    """An operator object: it holds one set of arguments, and the kernel that they need."""

    _type: ClassVar[DeviceOperator]
    _ready: _Ready | None = None

    def __init__(self) -> None:
        """An operator with no arguments yet."""
        self._ready = None

    def initialize(self, args: Any, workspace: Any = None, stream: Any = None) -> Status:
        """Check `args` as `can_implement` does, keep a copy, and compile the kernel if need be.

        The operator keeps the arrays alive. After a failure it holds no arguments, so that `run`
        cannot repeat an earlier call by mistake. `workspace` and `stream` serve only operators
        whose `get_workspace_size` is not zero.
        """
        return self._prepare(args)

    def update(self, args: Any, workspace: Any = None) -> Status:
        """Replace all of the arguments, sizes and scalars included, with the same checks as `initialize`."""
        return self._prepare(args)

    def run(self, stream: Any = None) -> Status:
        """Compute D from what the arrays hold now.

        On a GPU the work is queued on `stream`, by default the current one of D's library, and the
        call does not wait for it. Without arguments from `initialize`, it returns ``kErrorInternal``.
        """
        if self._ready is None:
            return self._report(Refusal(Status.kErrorInternal, "run() needs a successful initialize() first"))
        work, plan, addresses = self._ready
        try:
            check_unmoved(work.arguments)
        except Refusal as refusal:
            return self._report(refusal)
        plan.run(addresses, work.scalars, work.library, stream)
        return Status.kSuccess

    @overload
    def __call__(self, stream: Any = None) -> Status: ...
    @overload
    def __call__(self, args: Any, workspace: Any = None, stream: Any = None) -> Status: ...
    def __call__(self, *given: Any, **named: Any) -> Status:
        """With `args`, `initialize` and then `run`; without, `run` again."""
        if "args" in named or len(given) > 1 or (given and isinstance(given[0], GemmArguments | tuple)):
            return self._initialize_and_run(*given, **named)
        return self.run(*given, **named)

    @property
    def description(self) -> GemmDescription:
        """What really runs for the arguments that it holds, the CPU included; before that, its type's."""
        if self._ready is None:
            return self._type.description
        work, plan, _ = self._ready
        return self._type._describe(work.problem, plan.config)

    def __reduce__(self) -> tuple[Any, ...]:
        # Addresses and loaded kernels mean nothing to a copy, which starts without arguments.
        rebuild, kind, state = super().__reduce__()
        return rebuild, kind, state | {"_ready": None}

    def _initialize_and_run(self, args: Any, workspace: Any = None, stream: Any = None) -> Status:
        status = self.initialize(args, workspace, stream)
        return self.run(stream) if status is Status.kSuccess else status

    def _prepare(self, args: Any) -> Status:
        self._ready = None
        try:
            ready = self._type._as_arguments(args)._memoized(_make_ready)
            check_unmoved(ready.work.arguments)
        except Refusal as refusal:
            return self._report(refusal)
        except UnsupportedError as error:
            return self._report(Refusal(Status.kErrorNotSupported, str(error)))
        self._ready = ready
        return Status.kSuccess

    def _report(self, refusal: Refusal) -> Status:
        _log.warning("%s returned %s: %s", self._type._name, refusal.status.name, refusal)
        return refusal.status


@dataclass(frozen=True, init=False, repr=False)
class DeviceOperator(TypeValue[Launcher]):
    """An instantiated operator. A subclass takes the template arguments and names the ``Arguments``."""

    ElementA: ElementType
    """The type of A. Tensor cores multiply ``float32`` as tf32."""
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
    """The type of the running sums."""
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
    """Elements of A in one load. Its address, its strides, m and k must be multiples of it."""
    kAlignmentB: int
    """Elements of B in one load. Its address, its strides, k and n must be multiples of it."""
    Operator: Any
    """The inner operation on one element of A, one of B and the sum."""

    _object = Launcher
    _name: ClassVar[str]
    _kind: ClassVar[GemmKind]
    _swizzles: ClassVar[tuple[type, ...]]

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
        """Elements of C or D in one access. Their addresses and strides, m and n must be multiples of it."""
        return self.EpilogueOutputOp.kCount

    @property
    def description(self) -> GemmDescription:
        """The GPU kernel that the template arguments ask for. An initialized object says what runs."""
        return self._describe(typical_problem(self), kernel_config(self))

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
        """Bytes of scratch memory that the caller must give to `initialize`: none."""
        self._as_arguments(args)
        return 0

    def __repr__(self) -> str:
        return (
            f"{self._name}({', '.join(str(getattr(self, field.name)) for field in dataclasses.fields(self))})"
        )

    def _instantiate(self, **given: Any) -> None:
        """Set the fields from the template arguments, where None asks for the default."""
        if given["ElementAccumulator"] is None:
            given["ElementAccumulator"] = given["ElementC"]
        elements = ("ElementA", "ElementB", "ElementC", "ElementAccumulator")
        given |= {name: element_type(given[name]) for name in elements}
        check_tags(given["OperatorClass"], given["ArchTag"])
        for name in [
            name for name, value in given.items() if value is None and name in vars(DefaultGemmConfiguration)
        ]:
            defaults = DefaultGemmConfiguration(
                given["OperatorClass"], given["ArchTag"], *map(given.get, elements)
            )
            static_assert(
                hasattr(defaults, name), f"{name} must be given: {defaults.OperatorClass} has no default"
            )
            given[name] = getattr(defaults, name)
        given |= {name: integer(given[name], name[1:]) for name in ("kStages", "kAlignmentA", "kAlignmentB")}
        vars(self).update(given)
        self._check_types()
        self._check_tiling()

    def _check_types(self) -> None:
        for name in ("LayoutA", "LayoutB", "LayoutC"):
            layout = getattr(self, name)
            is_known = isinstance(layout, type) and layout in TRANSPOSED
            static_assert(is_known, f"{name} must be RowMajor or ColumnMajor", **{name: layout})
        a, b, total, op = self.ElementA, self.ElementB, self.ElementAccumulator, self.EpilogueOutputOp
        types = {"ElementA": a, "ElementB": b, "ElementAccumulator": total}
        are_integers = a.is_integer and b.is_integer
        static_assert(
            (are_integers or not total.is_integer)
            and (total.kind == "complex" or "complex" not in (a.kind, b.kind)),
            "the accumulator must be able to hold a product of A and B",
            **types,
        )
        rules = {
            arch.OpMultiplyAdd: True,
            arch.OpMultiplyAddSaturate: are_integers and total.is_integer,
            arch.OpXorPopc: a is b is uint1b_t,
        }
        static_assert(
            rules.get(self.Operator, False),
            "Operator must be OpMultiplyAdd, OpMultiplyAddSaturate for integers, or OpXorPopc for bits",
            Operator=self.Operator,
            **types,
        )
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
            self.ThreadblockSwizzle in self._swizzles,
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

    def _as_arguments(self, args: Any) -> GemmArguments:
        if isinstance(args, tuple):
            args = self.Arguments(*args)
        if not isinstance(args, GemmArguments) or args._type._owner != self:
            found = "another operator's" if isinstance(args, GemmArguments) else type(args).__name__
            raise TypeError(f"args must be this operator's Arguments, not {found}")
        return args

    def _refusal(self, args: Any) -> Refusal | None:
        try:
            work = reduce(self, self._as_arguments(args))
            check_unmoved(work.arguments)
            if work.device != CPU:
                from ...backends.cuda import driver, selection

                selection.check(work.problem, work.config, driver.gpu(work.device))
        except Refusal as refusal:
            return refusal
        except UnsupportedError as error:
            return Refusal(Status.kErrorNotSupported, str(error))
        return None

    def _describe(self, problem: Any, config: Any) -> GemmDescription:
        description = describe(problem, config)
        description.gemm_kind = self._kind
        for operand in "ABC":
            tensor = getattr(description, operand)
            tensor.layout = LAYOUT_TYPE_IDS[getattr(self, f"Layout{operand}")]
            tensor.alignment = getattr(self, f"kAlignment{operand}")
        return description
