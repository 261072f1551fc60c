"""Compiles the kernels of a model's products before its first call."""

from __future__ import annotations

import collections
import itertools
import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor, nn

from ..backends.problem import Problem
from ..core.arrays import CPU, view
from ..linalg._call import Call
from ..linalg._options import Options
from ..linalg._quantized import Grouped, take_apart
from ..linalg._recipe import bind
from . import _quantized
from ._linear import cast_input

if TYPE_CHECKING:
    from ..backends.cuda.common.kernel import Kernel, Source

_ROWS = (1, 16, 128, 1024, 8192)
"""A product with no shortlist gets the kernels that are chosen for these numbers of rows."""


class Product(NamedTuple):
    """One that a model will compute at any number of rows."""

    modules: tuple[nn.Module, ...]
    """The owner of its weight, or those of a gate's two halves."""
    name: str
    """The weight's."""
    format: str | None
    """That to which the weight is about to be quantized."""
    activation: str | None = None
    tf32: bool = False
    batch_invariant: bool = False
    gated: bool = False

    @property
    def biases(self) -> list[Tensor]:
        name = "bias" if self.name == "weight" else f"{self.name}_bias"
        return [bias for module in self.modules if (bias := getattr(module, name, None)) is not None]

    @property
    def stored(self) -> Tensor:
        """The first weight, or its codes."""
        weight = getattr(self.modules[0], self.name)
        return weight if isinstance(weight, Tensor) else weight._arrays[0]


def load(products: Iterable[Product]) -> int:
    """Load the forward kernels of those `products` that are on a GPU, and count them."""
    distinct = {_kind(product): product for product in products if product.stored.is_cuda}
    if not distinct:
        return 0
    from ..backends.cuda.plan import load_kernels

    seen: set[tuple[Source, str, int]] = set()

    def unseen() -> Iterator[tuple[Source, str, int]]:
        for kernel, device in _kernels([*distinct.values()]):
            if (each := (kernel.source, kernel.entry, device)) not in seen:
                seen.add(each)
                yield each

    loading = load_kernels(unseen())
    if not (sys.stderr and sys.stderr.isatty()):
        return sum(1 for _ in loading)
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task("Compiling kernels", total=None)
        for _ in loading:
            progress.update(task, total=len(seen), advance=1)
    return len(seen)


def _kernels(products: list[Product]) -> Iterator[tuple[Kernel, int]]:
    """In the order in which to compile them, so that the cores start early and finish together.

    Products with the same options share a shortlist, and each list starts with its slowest compiles.
    """
    from ..backends.cuda.plan import kernels_for

    def lists(product: Product) -> Iterator[list[tuple[Kernel, int]]]:
        device = product.stored.get_device()
        return ([(x, device) for x in kernels_for(problem, device)] for problem in _problems(product))

    by_options = collections.defaultdict(list)
    for product in products:
        by_options[product[2:], len(product.biases)].append(product)
    groups = [itertools.chain.from_iterable(map(lists, group)) for group in by_options.values()]
    yield from filter(None, itertools.chain.from_iterable(itertools.zip_longest(*map(next, groups))))
    for kernels in itertools.chain.from_iterable(groups):
        yield from kernels


def _problems(product: Product) -> list[Problem]:
    """What `product` will ask of its device at each of `_ROWS`, for a packed input."""
    module = product.modules[0]
    with torch.no_grad():
        factors = [cast_input(_quantized.factor(x, product.name, product.format)) for x in product.modules]
        *experts, depth, _ = factors[0].shape
        dtype = getattr(module, "_unquantized_type", product.stored.dtype)
        x = cast_input(product.stored.new_empty((1, depth), dtype=dtype))
        b, bias = (each[0] if len(each) == 1 else each or None for each in (factors, product.biases))
        b = Grouped(b, x.new_empty(experts, dtype=torch.int64)) if experts else b
        x, b, bias, parts = take_apart(x, b, bias, product.gated)
        tf32 = product.tf32 and x.dtype is torch.float32 and b.dtype is torch.float32
        options = Options(bias=bias, activation=product.activation, tf32=tf32, parts=parts)
        recipe, _, arrays = bind(x, b, options._replace(batch_invariant=product.batch_invariant))
        # A problem names no device, and planning it for the CPU compiles nothing.
        views = {
            name: view(x, name)._replace(device=CPU) for name, x in zip(recipe.arguments, arrays, strict=True)
        }
    name = recipe.arguments[0]
    inputs = (
        {name: views[name]._replace(address=0, shape=(rows, depth), strides=(depth, 1))} for rows in _ROWS
    )
    return [Call(recipe, views | each, None, None).problem for each in inputs]


def _kind(product: Product) -> tuple[object, ...]:
    """Products of one kind take the same kernels."""
    layouts = ((x.shape, x.stride(), x.dtype, x.device) for x in (product.stored, *product.biases))
    return type(product.modules[0]), *product[2:], *layouts
