"""Takes the scales out of a product: into its epilogue where they can go there, and else into a pass."""

from __future__ import annotations

from ctypes import c_float, c_int32
from dataclasses import dataclass

from ....core import elements as e
from ....core.elements import ElementType
from ...expression import ACCUMULATOR, UP, Epilogue, Expression, apply, source
from ...problem import WHOLE, Operand, Problem, Scale, replaced, source_name
from ..common.arguments import Argument, Divisor, divisor
from ..common.gpu import Gpu
from ..common.kernel import Kernel
from .passes import Copy, pass_kernel
from .step import Product, Scratch, Step, copying

_FLOAT8 = {e.float_e4m3_t, e.float_e5m2_t}
_BYTES = {e.int8_t, e.uint8_t}
_MOST_EXACT_K = {False: ((1 << 31) - 1) // 128**2, True: ((1 << 31) - 1) // 255**2}
"""By whether a factor is unsigned, the longest sum of products of bytes that cannot overflow."""
_THREADS, _PER_THREAD = 256, 8


class Blocks(Argument):
    _fields_ = (
        *((name, Divisor) for name in ("rows", "columns")),
        *((name, c_int32) for name in ("row_shift", "column_shift")),
        ("zero", c_float),
    )


@dataclass
class Dequantize(Copy):
    """``kernels/passes/dequantize.cu``: the numbers that A's codes stand for, in a row-major D.

    The sources are the scales and the zero points, where there are such arrays.
    """

    scale: Scale | None = None
    packed: ElementType | None = None
    """The type of the codes, if they are in the 4-bit order."""

    @classmethod
    def of(
        cls,
        codes: Operand,
        sizes: tuple[int, int],
        element: ElementType,
        name: str,
        product: Product,
        scratch: Scratch,
    ) -> Dequantize:
        """From `codes`, the operand `name` of `product` or its transpose, to new scratch of `element`."""
        tables = {product.buffers[key]: table for key, table, _ in codes.companions(name, sizes)}
        distinct = [x.distinct_matrices(product.problem.batch) for x in (codes, *tables.values())]
        outer, inner = map(max, zip(*distinct, strict=True))
        target, buffer = scratch.matrices(element, (outer, inner), *sizes)
        stored = codes._replace(element=e.uint8_t if codes.is_packed else codes.element, scale=None)
        unused = e.float32, Epilogue(ACCUMULATOR, e.float32)
        return cls(
            Problem(*sizes, sizes[1], (outer, inner), stored, target, target, (*tables.values(),), *unused),
            copying(product.buffers[name], buffer) | {source_name(i): x for i, x in enumerate(tables)},
            codes.scale,
            codes.element if codes.is_packed else None,
        )

    @property
    def is_of_factor(self) -> bool:
        """If not, it widens a table of scales."""
        return not self.buffers["a"].endswith("_scale")

    def kernel(self, gpu: Gpu) -> Kernel:
        scale = self.scale or Scale(self.problem.a, (WHOLE, WHOLE))
        blocks = Blocks(
            *(divisor(min(side, (1 << 31) - 1)) for side in scale.block),
            *scale.shift,
            0 if isinstance(scale.zero, Operand) else scale.zero,
        )
        return pass_kernel(
            "dequantize",
            self.problem,
            gpu,
            (16, _THREADS * _PER_THREAD // 16),
            _THREADS,
            blocks,
            access=_PER_THREAD,
            input_access=_PER_THREAD,
            kPacked=bool(self.packed),
            kSigned=self.packed is e.int4b_t,
        )


def has_narrow_scales(problem: Problem) -> bool:
    """Whether both factors are scaled, and not both by float32."""
    a, b = problem.a.scale, problem.b.scale
    return bool(a and b and {a.values.element, b.values.element} != {e.float32})


def widen_scales(product: Product, scratch: Scratch) -> list[Step]:
    """Copy 16-bit scales to float32, which costs far less than to dequantize their factors."""
    problem, buffers = product.problem, dict(product.buffers)
    passes: list[Step] = []

    def widened(factor: Operand, name: str, extents: tuple[int, int]) -> Operand:
        if (scale := factor.scale) and scale.values.element is not e.float32:
            table, sizes = f"{name}_scale", scale.extents(*extents)
            passes.append(step := Dequantize.of(scale.values, sizes, e.float32, table, product, scratch))
            buffers[table], scale = step.buffers["d"], scale._replace(values=step.problem.d)
        return factor._replace(scale=scale, up=factor.up and widened(factor.up, f"{name}_up", extents))

    a, b = widened(problem.a, "a", (problem.m, problem.k)), widened(problem.b, "b", (problem.k, problem.n))
    return [*passes, Product(replaced(problem, a=a, b=b).normalized(), buffers, product.config)]


def multiplies_codes(problem: Problem) -> bool:
    """Whether tensor cores can multiply the codes as they are, and the epilogue apply all the scales."""
    types = {problem.a.element, problem.b.element}
    is_exact = types <= _BYTES and problem.k <= _MOST_EXACT_K[e.uint8_t in types]
    return (types <= _FLOAT8 or is_exact) and all(
        not factor.scale or _can_fold(factor, problem.k) for factor in (problem.a, problem.b.transposed())
    )


def unscale(product: Product, scratch: Scratch) -> list[Step]:
    """An ordinary product of the same numbers, after any passes that it needs."""
    product = _folded(_folded(product, "a"), "b")
    problem = product.problem
    if multiplies_codes(problem):
        accumulator = e.int32_t if problem.a.element.is_integer else problem.accumulator
        return [replaced(product, problem=replaced(problem, accumulator=accumulator))]
    element = _common_type(problem)

    def dequantize(factor: Operand, extent: int, name: str) -> tuple[Step, Operand] | None:
        if factor.element is element and not factor.scale:
            return None
        by_rows = not factor.is_column_major
        codes, sizes = (
            (factor, (extent, problem.k)) if by_rows else (factor.transposed(), (problem.k, extent))
        )
        step = Dequantize.of(codes, sizes, element, name, product, scratch)
        return step, step.problem.d if by_rows else step.problem.d.transposed()

    passes, plain = product.with_copied_factors(dequantize)
    return [*passes, replaced(plain, problem=plain.problem.normalized())]


def _common_type(problem: Problem) -> ElementType:
    """What to multiply in. Only a factor that the caller gave in a narrower type makes the other round."""
    for factor in (problem.a, problem.b):
        if factor.element.bits > 8:
            return factor.element
    # float16 holds every 8-bit code exactly, and every GPU has tensor cores for it.
    return e.float32 if problem.a.scale or problem.b.scale else e.half_t


def _folded(product: Product, name: str) -> Product:
    """With the scales of the factor `name` as sources of the epilogue, if they can be."""
    problem = product.problem
    factor: Operand = getattr(problem, name)
    if not factor.scale or not _can_fold(factor if name == "a" else factor.transposed(), problem.k):
        return product

    sources, buffers = [*problem.sources], dict(product.buffers)
    leaves: dict[Expression, Expression] = {}
    # The factor that is no gate scales both sums.
    halves = [(name, factor, [ACCUMULATOR] + [UP] * (not factor.up)), (f"{name}_up", factor.up, [UP])]
    for key, half, sums in halves:
        if half and half.scale:
            leaves |= {each: apply("multiply", each, source(len(sources))) for each in sums}
            buffers[source_name(len(sources))] = buffers[f"{key}_scale"]
            sources.append(half.scale.values)
    problem = replaced(
        problem,
        **{name: factor._replace(scale=None, up=factor.up and factor.up._replace(scale=None))},
        sources=tuple(sources),
        epilogue=problem.epilogue._replace(expression=problem.epilogue.expression.substituted(leaves)),
    )
    return Product(problem.normalized(), buffers, product.config)


def _can_fold(factor: Operand, k: int) -> bool:
    """Whether a factor whose columns run along K has no zero point, and a scale for each row or for all."""
    scale = factor.scale
    return (
        scale is not None
        and not (scale.zero or factor.is_packed)
        and scale.block[0] in (1, WHOLE)
        and scale.block[1] >= k
        and (not factor.up or _can_fold(factor.up, k))
    )
