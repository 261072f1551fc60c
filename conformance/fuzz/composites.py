"""Draws grouped, quantized and gated problems. Half have the types and blocks that fast kernels are for."""

from typing import NamedTuple

from conformance.support.composites import CODE_TYPES, Codes, Composite
from conformance.support.libraries import Layout
from conformance.support.products import ACTIVATIONS

_SIDES = [None, None, 1, 1, 3, 16, 32, 48, 64, 128]
_TABLE_TYPES = ["f32", "f16", "bf16"]


class CompositeCase(NamedTuple):
    product: Composite
    entry: str

    @property
    def needs_torch(self):
        return self.product.needs_fp8_arrays


def draw(group, own, any_layout):
    """`group` makes the choices that decide the kernel, and `own` the rest."""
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
        fields |= {"ends": tuple(ends), "divides": divides, "offsets": group.choice(["int32", "int64"])}
    elif group.random() < 0.3:
        fields["batches"] = group.choice(
            [((3,), ()), ((2,), (2,)), ((), (2,)), ((2, 1), (3,)), ((2, 1, 2), (2, 1))]
        )
    if is_usual:
        orders = {"a": "T" if divides == "k" else "N", "b": group.choice("NT") if is_plain else "N"}
        layouts = {name: Layout(order, multiple=16) for name, order in orders.items()}
        layouts["table"] = Layout(group.choice("NT"))
    else:
        layouts = {name: any_layout(group, own) for name in ("a", "b", "table", "bias", "offsets", "out")}
    product = Composite(
        m, n, k, a, b, **fields, layouts=layouts, whole=own.random() < 0.6, seed=own.getrandbits(32)
    )
    return CompositeCase(product, "function" if divides or group.random() < 0.7 else "composite plan")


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
