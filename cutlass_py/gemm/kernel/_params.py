"""The kernels' run-time arguments."""

from __future__ import annotations

from typing import Any, ClassVar, overload

from ...core.elements import int32_t
from ...core.integers import ceil_div
from ...core.named_coords import GemmCoord
from ...core.overloads import bind, integer
from ...core.pointer import Pointer, as_pointer
from ...core.struct import Struct, coerce
from ...core.tensor_ref import TensorRef, as_ref


class KernelParams(Struct):
    """The fields that every kernel's ``Params`` has."""

    problem_size: GemmCoord
    """The m, n and k of the product, in elements."""
    grid_tiled_shape: GemmCoord
    """Tiles along M and N, and the grid's depth, as the swizzle's ``get_tiled_shape`` gives them."""
    params_A: Any
    """What the iterators over A derive from its leading dimension, once for all threads."""
    ref_A: TensorRef
    """The left factor, m by k."""
    params_B: Any
    """What the iterators over B derive from its leading dimension."""
    ref_B: TensorRef
    """The right factor, k by n."""
    params_D: Any
    """What the iterators over D derive from its leading dimension."""
    ref_D: TensorRef
    """The output, m by n."""

    _parameters: ClassVar[tuple[str, ...]]
    """The constructor's."""
    _optional: ClassVar[int] = 0
    """How many of the last have defaults."""

    def _construct(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        names = self._parameters
        required = len(names) - self._optional
        used = [name for at, name in enumerate(names) if at < max(required, len(args)) or name in kwargs]
        given = bind("Params", (used, ()), args, kwargs)
        for field in self._fields:
            setattr(self, field, given.get(field, _unset(field)))
        if given:
            for operand in self._operands:
                setattr(self, f"params_{operand}", (getattr(self, f"ref_{operand}").layout(),))
            if min(self.problem_size) < 0 or min(self.grid_tiled_shape) < 0:
                found = f"problem_size is {self.problem_size} and grid_tiled_shape {self.grid_tiled_shape}"
                raise ValueError(f"sizes must not be negative, but {found}")
            self._divide_k(self._type._owner.Mma.Shape.kK)

    def _divide_k(self, step: int) -> None:
        """Set the fields that count along K, given the main loop's `step`."""
        raise NotImplementedError

    @property
    def _operands(self) -> list[str]:
        return [field[-1] for field in self._fields if field.startswith("ref_")]

    @property
    def _slices(self) -> int:
        if (slices := self.grid_tiled_shape.k()) < 1:
            raise ValueError(
                f"grid_tiled_shape.k() counts slices of K, so it must be at least 1, not {slices}"
            )
        return slices

    def _converted(self, field: str, value: Any) -> Any:
        kernel = self._type._owner
        if field in ("problem_size", "grid_tiled_shape"):
            return GemmCoord(value)
        if field == "semaphore":
            return as_pointer(value, int32_t, field)
        if field in ("output_op", "epilogue"):
            return coerce(kernel.Epilogue.OutputOp.Params, value, field)
        if field.startswith("ref_"):
            return as_ref(value, kernel._iterator(field[-1]).TensorRef, field)
        if field.startswith("params_"):
            return coerce(kernel._iterator(field[-1]).Params, value, field)
        return integer(value, field)


def _unset(field: str) -> Any:
    if field.startswith(("ref_", "params_", "output_op", "epilogue")):
        return ()
    return {"problem_size": (0, 0, 0), "grid_tiled_shape": (0, 0, 0), "semaphore": None}.get(field, 0)


class _ParamsWithSource(KernelParams):
    params_C: Any
    """What the iterators over C derive from its leading dimension."""
    ref_C: TensorRef
    """The addend, m by n. It may be D itself, or null if beta is 0."""
    gemm_k_iterations: int
    """Steps that a block's main loop takes over a whole slice of K."""


class GemmParams(_ParamsWithSource):
    output_op: Any
    """The output operation's ``Params``: alpha and beta."""
    semaphore: Pointer | None
    """An ``int32_t`` for each tile, which says whose turn it is when K is split. All start and end as 0."""
    gemm_k_size: int
    """Elements of K in a slice: a whole number of steps, so the last slices may be shorter, or empty."""

    _fields = (
        *("problem_size", "grid_tiled_shape", "params_A", "ref_A", "params_B", "ref_B", "params_C", "ref_C"),
        *("params_D", "ref_D", "output_op", "semaphore", "gemm_k_iterations", "gemm_k_size"),
    )
    _parameters = (*_fields[:2], "ref_A", "ref_B", "ref_C", "ref_D", "output_op", "semaphore")
    _optional = 2

    @overload
    def __init__(self) -> None: ...
    @overload
    def __init__(
        self,
        problem_size: Any,
        grid_tiled_shape: Any,
        ref_A: Any,
        ref_B: Any,
        ref_C: Any,
        ref_D: Any,
        output_op: Any = (),
        semaphore: Any = None,
    ) -> None: ...
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """An empty problem, or one to run. Tuples serve for the sizes, the refs and `output_op`."""
        self._construct(args, kwargs)

    def _divide_k(self, step: int) -> None:
        self.gemm_k_iterations = ceil_div(self.problem_size.k(), step * self._slices)
        self.gemm_k_size = self.gemm_k_iterations * step


class BatchedParams(_ParamsWithSource):
    stride_A: int
    """Elements from one matrix of A to the next."""
    stride_B: int
    """Elements from one matrix of B to the next."""
    stride_C: int
    """Elements from one matrix of C to the next."""
    stride_D: int
    """Elements from one matrix of D to the next."""
    epilogue: Any
    """The output operation's ``Params``: alpha and beta."""
    batch_count: int
    """The number of products."""

    _fields = (
        *("problem_size", "grid_tiled_shape"),
        *(f"{stem}_{operand}" for operand in "ABCD" for stem in ("params", "ref", "stride")),
        *("epilogue", "batch_count", "gemm_k_iterations"),
    )
    _parameters = tuple(field for field in _fields[:-1] if not field.startswith("params_"))

    @overload
    def __init__(self) -> None: ...
    @overload
    def __init__(
        self,
        problem_size: Any,
        grid_tiled_shape: Any,
        ref_A: Any,
        stride_A: int,
        ref_B: Any,
        stride_B: int,
        ref_C: Any,
        stride_C: int,
        ref_D: Any,
        stride_D: int,
        epilogue: Any,
        batch_count: int,
    ) -> None: ...
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """An empty problem, or one to run. Tuples serve for the sizes, the refs and `epilogue`."""
        self._construct(args, kwargs)

    def _divide_k(self, step: int) -> None:
        self.gemm_k_iterations = ceil_div(self.problem_size.k(), step)


class SplitKParams(KernelParams):
    output_op: Any
    """The ``Params`` of the operation that stores a slice's sums."""
    splitk_slice_stride: int
    """Elements from one slice's matrix of sums to the next. `ref_D` is the first."""
    gemm_k_size: int
    """Elements of K in each slice but the last, which takes the rest: a whole number of steps, or none."""

    _fields = (
        *("problem_size", "grid_tiled_shape", "params_A", "ref_A", "params_B", "ref_B", "params_D", "ref_D"),
        *("output_op", "splitk_slice_stride", "gemm_k_size"),
    )
    _parameters = tuple(field for field in _fields[:-1] if not field.startswith("params_"))

    @overload
    def __init__(self) -> None: ...
    @overload
    def __init__(
        self,
        problem_size: Any,
        grid_tiled_shape: Any,
        ref_A: Any,
        ref_B: Any,
        ref_D: Any,
        output_op: Any,
        splitk_slice_stride: int,
    ) -> None: ...
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """An empty problem, or one to run. Tuples serve for the sizes, the refs and `output_op`."""
        self._construct(args, kwargs)

    def _divide_k(self, step: int) -> None:
        self.gemm_k_size = self.problem_size.k() // (step * self._slices) * step
