"""The launches that one GEMM takes. Rewrites in turn add what a family should not have to know."""

from __future__ import annotations

from typing import Literal

from ...problem import KernelConfig, Operand, Problem, replaced, transposed_name
from ..common.family import Family, is_plain
from ..common.gpu import Gpu
from ..common.kernel import Kernel
from ..common.rules import require
from ..common.scheduler import split_range
from ..families import family_of
from .forms import forms, rewritten
from .passes import Pack, Reduce
from .recode import Recode
from .step import WORKSPACE, Product, Scratch, Step, copying, runs_down


class Route:
    """How `config` runs `problem`, which must be normalized and have an output."""

    def __init__(self, problem: Problem, config: KernelConfig, workspace: int = 0) -> None:
        """`workspace` is the bytes that the caller lends for split-K's partial sums."""
        family = family_of(config)
        for form in forms(Product.of(problem, config), workspace):
            steps, self.scratch = rewritten(form.steps, [_transpose], form.scratch), form.scratch
            if all(family.takes(step.problem, config) for step in steps if isinstance(step, Product)):
                break
        self.steps = rewritten(steps, (_recode, _pack, split), self.scratch)
        self.buffers = [*problem.names, *[WORKSPACE] * bool(workspace), *self.scratch.offsets]
        """The names of the addresses that a run has: the caller's, and then the scratch memory's."""

    @property
    def product(self) -> Product:
        """There is one unless K is empty. Of a gate's two, it is the last."""
        return next(step for step in reversed(self.steps) if isinstance(step, Product))

    def microseconds(self, gpu: Gpu) -> float:
        return float(sum(step.count(gpu).weigh() for step in self.steps))

    def kernels(self, gpu: Gpu) -> list[tuple[Step, Kernel]]:
        """Raises `UnsupportedError` if the family refuses."""
        return [(step, step.kernel(gpu)) for step in self.steps]


def _transpose(product: Product, scratch: Scratch) -> list[Step]:
    """``d.T = b.T @ a.T``, on the same memory."""
    if not product.config.transposed:
        return [product]
    buffers = {transposed_name(name): buffer for name, buffer in product.buffers.items()}
    return [Product(product.problem.transposed().normalized(), buffers, product.config)]


def _recode(product: Product, scratch: Scratch) -> list[Step]:
    """Unpack each factor that the family cannot read, and leave an encoded epilogue to a pass of its own."""
    problem, family = product.problem, family_of(product.config)
    counts_bits = problem.operator == "xor_popc"
    if counts_bits:
        # Each bit is unpacked beside its complement, which makes the count a sum of products.
        product = replaced(product, problem=replaced(problem, k=2 * problem.k, operator="add"))

    def unpack(factor: Operand, extent: int, name: str) -> tuple[Step, Operand] | None:
        if not problem.k or factor.scale or family.reads(factor):
            return None
        batch, sizes = factor.distinct_matrices(problem.batch), (extent, product.problem.k)
        target, buffer = scratch.matrices(family.factor_type(factor.element), batch, *sizes)
        buffers = copying(product.buffers[name], buffer)
        if indices := product.buffers.get(f"{name}_indices"):
            buffers |= {"a_indices": indices, "b_indices": indices}
        return Recode.unpacking(factor, target, batch, sizes, buffers, counts_bits), target

    unpacks, plain = product.with_copied_factors(unpack)
    if is_plain(problem.d) and all(map(is_plain, problem.sources)):
        return [*unpacks, plain]
    sums, name = scratch.sums(problem, problem.batch)
    finish = Recode(replaced(problem, k=1, a=sums, b=sums, operator="add"), _reading(product, name))
    return [*unpacks, plain.keeping_sums(sums, name), finish]


def _pack(product: Product, scratch: Scratch) -> list[Step]:
    """Copy each factor whose strides or alignment the family cannot load."""
    problem, family = product.problem, family_of(product.config)

    def pack(factor: Operand, extent: int, name: str) -> tuple[Step, Operand] | None:
        if not problem.k or factor.is_packed or not (order := _order(problem, family, factor, extent, name)):
            return None
        batch, by_rows = factor.distinct_matrices(problem.batch), order == "rows"
        source, sizes = (
            (factor, (extent, problem.k)) if by_rows else (factor.transposed(), (problem.k, extent))
        )
        target, buffer = scratch.matrices(factor.element, batch, *sizes)
        step = Pack.of(source, target, batch, sizes, copying(product.buffers[name], buffer))
        return step, (target if by_rows else target.transposed())._replace(scale=factor.scale)

    packs, packed = product.with_copied_factors(pack)
    return [*packs, packed]


def _order(
    problem: Problem, family: Family, factor: Operand, extent: int, name: str
) -> Literal["rows", "columns"] | None:
    """`Family.packing`, with no line of the result divided by groups unless the family allows it."""
    if family.reads_in_place(problem, name):
        return None
    order, cut = family.packing(factor, extent, problem.k), problem.groups and problem.groups.axis
    if family.cuts_lines or cut not in ("k", {"a": "m", "b": "n"}[name[0]]):
        return order
    if cut == "k":
        return "columns" if order or not factor.is_column_major else None
    return "rows" if order or factor.strides[3] != 1 else None


def split(product: Product, scratch: Scratch) -> list[Step]:
    """Keep each slice's sums, and add them up in a second kernel. With no K, that kernel is all there is."""
    problem, config = product.problem, product.config
    if not problem.k:
        nothing = Operand(problem.accumulator, (0, 0, 0, 1))
        return [Reduce(replaced(problem, a=nothing, b=nothing, groups=None), product.buffers)]
    slices, _ = split_range(problem.k, config)
    if slices != config.split_k:
        product = replaced(product, config=replaced(config, split_k=slices))
    if slices == 1 or config.cluster_split:
        return [product]
    require(
        not (problem.groups or problem.a.up or problem.b.up),
        "a second kernel cannot add the slices of K of a grouped or gated product",
    )
    batch = slices * problem.batch[0], problem.batch[1]
    partials, name = scratch.sums(problem, batch, may_borrow=True)
    # The second kernel walks along rows.
    whole, read = problem, partials
    if runs_down(problem.d):
        whole, read = problem.transposed().normalized(), partials.transposed()
    adding = replaced(whole, k=slices, a=read, b=read)
    return [product.keeping_sums(partials, name), Reduce(adding, _reading(product, name))]


def _reading(product: Product, sums: str) -> dict[str, str]:
    """The buffers of a pass that applies `product`'s epilogue to its `sums`."""
    return {**product.buffers, **copying(sums, product.buffers["d"])}
