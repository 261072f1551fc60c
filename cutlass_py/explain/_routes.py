"""Says what a route does besides one plain launch."""

from __future__ import annotations

from ..backends.cuda.planning.passes import Pack
from ..backends.cuda.planning.recode import Recode
from ..backends.cuda.planning.route import Route
from ..backends.cuda.planning.scales import Dequantize
from ..backends.cuda.planning.step import Product
from ..backends.problem import KernelConfig, Problem
from ._explanation import counted


def detours(problem: Problem, config: KernelConfig, route: Route) -> list[str]:
    """A sentence for each thing that applies, in the order in which they happen."""
    steps, product, scratch_bytes = route.steps, route.product, route.scratch.bytes
    before = steps[: steps.index(product)]
    copies = sum(isinstance(step, Pack | Recode) for step in before)
    conversions = [step for step in before if isinstance(step, Dequantize)]
    widened = [x.problem.d.element for x in conversions if x.is_of_factor]
    sources = [product.buffers[name] for name in product.problem.names if name.startswith("source")]
    features = product.problem.features
    copied = {1: "One operand is", 2: "Both operands are"}.get(copies, f"{copies} arrays are")
    notes = {
        "It computes the output's transpose, with the operands exchanged; the shapes are of that product.": (
            config.transposed
        ),
        f"The kernel cannot read the codes, so {counted(len(widened), 'factor')} must first be converted to "
        f"{widened and widened[0]} in scratch memory; the estimate includes that.": widened,
        "The kernel takes float32 scales, so a small pass first widens them.": len(conversions)
        > len(widened),
        f"{copied} first copied into a layout that the kernel can load; the estimate includes that.": copies,
        "The kernel finds each group's range from the offsets, on the GPU.": problem.groups,
        "The kernel reads the codes as they are, and applies their scales itself.": "scales" in features,
        "Scales that do not vary along K multiply the sums in the epilogue.": any(
            buffer.endswith("_scale") for buffer in sources
        ),
        "A tile has both halves of the gate, which its epilogue combines.": "gate" in features,
        "The kernel runs twice. It keeps the sums of the gate's partner in scratch memory, and reads them "
        "in the gate's epilogue; the estimate includes both.": any(isinstance(x, Product) for x in before),
        f"K is split {config.split_k} ways to fill the multiprocessors. A second kernel adds the partial "
        "sums in a fixed order, and applies the epilogue once.": config.partial_sums > 1,
        f"K is split {config.split_k} ways within each cluster, whose blocks add their sums in a fixed order "
        "through shared memory.": config.split_k > config.partial_sums,
        f"That takes {scratch_bytes / 1e6:.3g} MB of scratch memory.": scratch_bytes,
    }
    return [note for note, applies in notes.items() if applies]
