"""The launches that one GEMM takes. Four rewrites in turn add what a family should not have to know."""

from __future__ import annotations

from collections.abc import Callable

from ...expression import ACCUMULATOR, Epilogue
from ...problem import KernelConfig, Operand, Problem, replaced
from ..common.family import is_plain
from ..common.gpu import Gpu
from ..common.kernel import Kernel
from ..common.scheduler import split_range
from ..families import family_of
from .passes import Pack, Reduce
from .recode import Recode
from .step import WORKSPACE, Product, Scratch, Step


class Route:
    """How `config` runs `problem`, which must be normalized and have an output."""

    def __init__(self, problem: Problem, config: KernelConfig, workspace: int = 0) -> None:
        """`workspace` is the bytes that the caller lends for split-K's partial sums."""
        self.scratch = Scratch(workspace)
        self.steps: list[Step] = [Product(problem, {name: name for name in problem.names}, config)]
        for rewrite in (_transpose, _recode, _pack, split):
            self.steps = [
                new
                for step in self.steps
                for new in (rewrite(step, self.scratch) if isinstance(step, Product) else [step])
            ]
        self.buffers = [*problem.names, *[WORKSPACE] * bool(workspace), *self.scratch.offsets]
        """The names of the addresses that a run has: the caller's, and then the scratch memory's."""

    @property
    def product(self) -> Product:
        """There is one unless K is empty."""
        return next(step for step in self.steps if isinstance(step, Product))

    def microseconds(self, gpu: Gpu) -> float:
        return float(sum(step.count(gpu).weigh() for step in self.steps))

    def kernels(self, gpu: Gpu) -> list[tuple[Step, Kernel]]:
        """Raises `UnsupportedError` if the family refuses."""
        return [(step, step.kernel(gpu)) for step in self.steps]


def _transpose(product: Product, scratch: Scratch) -> list[Step]:
    """``d.T = b.T @ a.T``, on the same memory."""
    if not product.config.transposed:
        return [product]
    buffers = {**product.buffers, "a": product.buffers["b"], "b": product.buffers["a"]}
    return [Product(product.problem.transposed().normalized(), buffers, product.config)]


def _recode(product: Product, scratch: Scratch) -> list[Step]:
    """Unpack each factor that the family cannot read, and leave an encoded epilogue to a pass of its own."""
    problem, family = product.problem, family_of(product.config)
    counts_bits = problem.operator == "xor_popc"
    if counts_bits:
        # Each bit is unpacked beside its complement, which makes the count a sum of products.
        product = replaced(product, problem=replaced(problem, k=2 * problem.k, operator="add"))

    def unpack(factor: Operand, extent: int, buffer: str) -> tuple[Step, Operand] | None:
        if not problem.k or family.reads(factor):
            return None
        batch, sizes = factor.distinct_matrices(problem.batch), (extent, product.problem.k)
        target, name = scratch.matrices(family.factor_type(factor.element), batch, *sizes)
        return Recode.unpacking(factor, target, batch, sizes, _copying(buffer, name), counts_bits), target

    unpacks, plain = _with_copied_factors(product, unpack)
    if is_plain(problem.d) and all(map(is_plain, problem.sources)):
        return [*unpacks, plain]
    sums, name = scratch.matrices(problem.accumulator, problem.batch, problem.m, problem.n)
    finish = Recode(replaced(problem, k=1, a=sums, b=sums, operator="add"), _reading(product, name))
    return [*unpacks, _keeping_sums(plain, sums, name), finish]


def _pack(product: Product, scratch: Scratch) -> list[Step]:
    """Copy each factor whose strides or alignment the family cannot load."""
    problem, family = product.problem, family_of(product.config)

    def pack(factor: Operand, extent: int, buffer: str) -> tuple[Step, Operand] | None:
        if not problem.k or not (order := family.packing(factor, extent, problem.k)):
            return None
        batch, by_rows = factor.distinct_matrices(problem.batch), order == "rows"
        source, sizes = (
            (factor, (extent, problem.k)) if by_rows else (factor.transposed(), (problem.k, extent))
        )
        target, name = scratch.matrices(factor.element, batch, *sizes)
        step = Pack.of(source, target, batch, sizes, _copying(buffer, name))
        return step, target if by_rows else target.transposed()

    packs, packed = _with_copied_factors(product, pack)
    return [*packs, packed]


def split(product: Product, scratch: Scratch) -> list[Step]:
    """Keep each slice's sums, and add them up in a second kernel. With no K, that kernel is all there is."""
    problem, config = product.problem, product.config
    if not problem.k:
        nothing = Operand(problem.accumulator, (0, 0, 0, 1))
        return [Reduce(replaced(problem, a=nothing, b=nothing), product.buffers)]
    slices, _ = split_range(problem.k, config)
    if slices != config.split_k:
        product = replaced(product, config=replaced(config, split_k=slices))
    if slices == 1 or config.cluster_split:
        return [product]
    batch = slices * problem.batch[0], problem.batch[1]
    partials, name = scratch.matrices(problem.accumulator, batch, problem.m, problem.n, may_borrow=True)
    reduction = Reduce(replaced(problem, k=slices, a=partials, b=partials), _reading(product, name))
    return [_keeping_sums(product, partials, name), reduction]


def _with_copied_factors(
    product: Product, copy: Callable[[Operand, int, str], tuple[Step, Operand] | None]
) -> tuple[list[Step], Product]:
    """The steps that `copy` makes of A and of B's transpose, and `product` on their results.

    `copy` takes a factor whose columns run along K, its rows and its buffer. It gives a step and the factor's
    new layout, or None to leave it where it is.
    """
    problem, buffers, steps = product.problem, dict(product.buffers), []
    if copied := copy(problem.a, problem.m, buffers["a"]):
        step, a = copied
        problem, buffers["a"] = replaced(problem, a=a), step.buffers["d"]
        steps.append(step)
    if copied := copy(problem.b.transposed(), problem.n, buffers["b"]):
        step, b = copied
        problem, buffers["b"] = replaced(problem, b=b.transposed()), step.buffers["d"]
        steps.append(step)
    return steps, Product(problem, buffers, product.config)


def _keeping_sums(product: Product, sums: Operand, buffer: str) -> Product:
    """`product` with no epilogue, writing its accumulators to `buffer`."""
    epilogue = Epilogue(ACCUMULATOR, product.problem.accumulator)
    problem = replaced(product.problem, d=sums, sources=(), epilogue=epilogue)
    return Product(
        problem, {"a": product.buffers["a"], "b": product.buffers["b"], "d": buffer}, product.config
    )


def _copying(source: str, target: str) -> dict[str, str]:
    """A pass reads A alone, so its B is only there to fill ``Params``."""
    return {"a": source, "b": source, "d": target}


def _reading(product: Product, sums: str) -> dict[str, str]:
    """The buffers of a pass that applies `product`'s epilogue to its `sums`."""
    return {**product.buffers, **_copying(sums, product.buffers["d"])}
