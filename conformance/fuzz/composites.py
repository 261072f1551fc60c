"""Draws grouped, quantized and gated problems. Half have the types and blocks that fast kernels are for."""

import dataclasses
from random import Random
from typing import NamedTuple

import numpy as np

from conformance.support import quantizing
from conformance.support.composites import CODE_TYPES, Codes, Composite, planned, verify
from conformance.support.libraries import Layout
from conformance.support.products import ACTIVATIONS, TYPES, choosing
from cutlass_py.backends.cuda.planning import selection
from cutlass_py.linalg._calls import CALLS

_SIDES = [None, None, 1, 1, 3, 16, 32, 48, 64, 128]
_TABLE_TYPES = ["f32", "f16", "bf16"]


class CompositeCase(NamedTuple):
    product: Composite
    entry: str
    salt: int
    """Seeds the choice of a kernel."""

    @property
    def needs_torch(self):
        return self.product.needs_fp8_arrays

    def check(self, library):
        product = self.product
        if product.ends and not library.on_gpu:  # Only a kernel clamps.
            product = dataclasses.replace(product, ends=tuple(span.stop for span in product.spans()))
        if self.entry != "any kernel":
            return verify(library, product, planned if self.entry == "composite plan" else None)
        CALLS.clear()
        try:
            with choosing(self.any_kernel):
                return verify(library, product)
        finally:
            CALLS.clear()

    def any_kernel(self, problem, gpu):
        """One that a larger problem might take, or else one of those that other GPUs have."""
        if self.salt % 3:
            configs = [config for _, config in selection.considered(problem, gpu)]
        else:
            configs = [config for _, config in selection.ranked(problem, gpu) if config.family != "wgmma"]
        return min(configs, key=lambda config: Random(f"{self.salt} {config}").random())


class QuantizeCase(NamedTuple):
    shape: tuple
    source: str
    type: str
    block: tuple
    layout: Layout
    seed: int

    entry = "quantize"
    needs_torch = False

    def check(self, library):
        rng = np.random.default_rng(self.seed)
        x = rng.standard_normal(self.shape) * 2.0 ** rng.integers(-6, 7, (self.shape[-2], 1))
        quantizing.check(library, x.astype(TYPES[self.source]), self.type, self.block, self.layout)


def draw(group, own, any_layout):
    """`group` makes the choices that decide the kernel, and `own` the rest."""
    return (_quantize if group.random() < 0.1 else _product)(group, own, any_layout)


def _quantize(group, own, any_layout):
    block = group.choice([(1, 128), (128, 128), (1, None), *[tuple(group.choices(_SIDES, k=2))] * 4])
    unit = group.choice([1, 8, 128])
    sizes = (unit * own.randint(1, 400 // unit) if side != 1 else own.randint(1, 12) for side in block)
    shape = (*group.choice([(), (), (2,), (2, 1, 2)]), *sizes)
    source, type = group.choice(["bf16", "bf16", "f16", "f32", "f64"]), group.choice([*CODE_TYPES])
    return QuantizeCase(shape, source, type, block, any_layout(group, own), own.getrandbits(32))


def _product(group, own, any_layout):
    is_usual = group.random() < 0.5
    a, b = (_usual_factors if is_usual else _any_factors)(group)
    is_plain = isinstance(a, str) and isinstance(b, str)
    divides = group.choice(["m", "m", "k", ""] if is_plain else ["m", "", "", "", "m" if is_usual else "k"])
    is_gated = divides != "k" and (group.random() < 0.35 or (is_plain and not divides))
    units = (
        group.choice([(1, 16, 16), (1, 128, 128), (1, 64, 256)])
        if is_usual
        else group.choices([1, 1, 8, 16], k=3)
    )
    typical = [group.choice(x) for x in ([1, 6, 20, 60, 150, 400], [5, 40, 130, 300], [7, 70, 200, 600])]
    m, n, k = (
        unit * max(1, round(x * 1.4 ** own.uniform(-1, 1) / unit))
        for x, unit in zip(typical, units, strict=True)
    )
    fields = {
        "gate": group.choice(["halves", "pair"]) * is_gated,
        "bias": group.choice(["", "", "one", "pair" if is_gated else "one"]),
        "activation": group.choice([None] * 5 + ["relu", "relu", "silu", *ACTIVATIONS]),
        "out_type": group.choice([None, None, None, "f32", "f16", "bf16"]),
        "batch_invariant": is_plain and a != "f64" and divides != "k" and group.random() < 0.25,
    }
    if fields["batch_invariant"]:  # The model is slow.
        m, n = min(m, 70), min(n, 128)
    if divides:
        extent = m if divides == "m" else k
        ends = sorted(
            own.choice([0, extent, *own.choices(range(extent + 1), k=6)]) for _ in range(own.randint(2, 7))
        )
        if own.random() < 0.15:
            ends[own.randrange(len(ends))] = own.choice([-1, 0, extent + 1, 2**31 - 1, -(2**31)])
        fields |= {"ends": tuple(ends), "divides": divides, "offsets": group.choice(["int32", "int64"])}
    elif group.random() < 0.4:
        fields |= {"alpha": group.choice([1, -2, 3]), "beta": group.choice([0, 1, -3])}
        fields |= {"has_array_scales": group.random() < 0.4, "has_epilogue": group.random() < 0.4}
    if not divides and group.random() < 0.3:
        fields["batches"] = group.choice(
            [((3,), ()), ((2,), (2,)), ((), (2,)), ((2, 1), (3,)), ((2, 1, 2), (2, 1))]
        )
    if is_usual:
        orders = {"a": "T" if divides == "k" else "N", "b": group.choice("NT") if is_plain else "N"}
        layouts = {name: Layout(order, multiple=16) for name, order in orders.items()}
        layouts["table"] = Layout(group.choice("NT"))
    else:
        names = "a", "b", "table", "c", "bias", "offsets", "out"
        layouts = {name: any_layout(group, own) for name in names}
    product = Composite(
        m, n, k, a, b, **fields, layouts=layouts, whole=own.random() < 0.6, seed=own.getrandbits(32)
    )
    entry = group.choice(["function", "any kernel", "function" if divides else "composite plan"])
    return CompositeCase(product, entry, group.getrandbits(32))


def _usual_factors(group):
    wide, byte = group.choice(["bf16", "f16"]), group.choice(["e4m3", "e4m3", "s8"])
    type, depth = group.choice(["s4", "u4", "u4", "s8", "u8", "e4m3"]), group.choice([32, 64, 128, 128, None])
    zero = group.choice([8, "u8", wide]) if type[0] == "u" else None
    weights = Codes(type, (depth, 1), group.choice([wide, "f32"]), zero, is_flipped=True)
    blocks = group.choice(
        [((1, None), (None, 1)), ((None, None),) * 2, ((1, 128), (128, 128)), ((1, 128), (128, 1))]
    )
    scaled = Codes(byte, blocks[0]), Codes(byte, blocks[1], is_flipped=True)
    return group.choice([(wide, wide), (wide, weights), scaled])


def _any_factors(group):
    def codes():
        zero = group.choice([None, None, None, 3, 2.5, "u8", "s8", "s32", *_TABLE_TYPES])
        block = tuple(group.choices(_SIDES, k=2))
        return Codes(
            group.choice([*CODE_TYPES]), block, group.choice(_TABLE_TYPES), zero, group.random() < 0.5
        )

    plain, partner = (
        group.choice(["f16", "bf16", "f32", *more]) for more in (["f64", "e4m3"], ["bf16", "s8", "e4m3"])
    )
    return group.choice(
        [(plain, plain), (partner, codes()), (partner, codes()), (codes(), partner), (codes(), codes())]
    )
