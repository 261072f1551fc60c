"""Problem number N of a seed.

A compile takes as long as thirty checks, so problems come in groups. A group shares what decides the kernel:
types, layouts, alignments, epilogue and entry point. Sizes, strides, offsets and values vary within it.
"""

import dataclasses
import math
from random import Random
from typing import NamedTuple

from conformance.support.hard_values import BOUNDED_KINDS, EPILOGUES, KINDS
from conformance.support.libraries import Layout
from conformance.support.products import ACTIVATIONS, Product

from . import composites
from .entries import OPERATOR_CLASSES, OPERATORS

GROUP = 50

_TYPES = ["f16", "bf16", "f32"] * 3 + ["tf32", "f64", "s8"] * 2 + ["u8", "c64", "c128", "e4m3", "e5m2"]
_ENTRIES = ["matmul", "disguised", "dlpack", "plan", "in place", "array scales"]
_ENTRIES += ["wgmma", "wgmma", "mma", "mma", "simt", "small"]
_PARTNERS = {"s8": "u8", "u8": "s8", "e4m3": "e5m2", "e5m2": "e4m3"}
_OUTPUTS = {
    "s8": ["s8", "u8", "f32", "f16"],
    "c64": ["c128"],
    "c128": ["c64"],
    "e4m3": ["f32", "e4m3", "e5m2"],
}
_COMPOSITE_SHARE = 0.3
_MOST_ELEMENTS, _MOST_PRODUCTS = 150_000, 6_000_000
_LEAST_OUTPUTS = 1000  # A step of the model's chain costs as much for fewer.
_MODEL_COSTS = {"f32": 3, "c64": 12, "f64": 30, "c128": 120}  # Of a multiply-add, over a tensor core's.


class Case(NamedTuple):
    product: Product
    kind: str
    """Of its values."""
    entry: str
    """A way in, an operator class, or the family of a kernel to force."""
    group: str
    """Seeds the entry point's own choices."""

    @property
    def needs_torch(self):
        return self.product.type in ("e4m3", "e5m2") or self.entry == "disguised"


def case(seed, number):
    name = f"{seed} {number // GROUP}"
    group, own = Random(name), Random(f"{seed} #{number}")
    if group.random() < _COMPOSITE_SHARE:
        return composites.draw(group, own, _layout)
    type, entry = group.choice(_TYPES), group.choice(_ENTRIES + list(OPERATORS))
    if entry in OPERATORS and type in OPERATOR_CLASSES:
        return Case(*_for_operator(type, entry, group, own), entry, name)
    entry = "matmul" if entry in OPERATORS else entry
    return Case(*_for_matmul(type, entry, group, own), entry, name)


def _for_matmul(type, entry, group, own):
    is_invariant, is_complex = group.random() < 0.5, type.startswith("c")
    batch = group.choice([(), (), (3,), (3,), (2, 3), (2, 2, 3), (150,)]) if entry != "small" else (2100,)
    has_function = group.random() < 0.25
    cost = _MODEL_COSTS.get(type, 1) if is_invariant or has_function else 1
    # `small` is compiled for each size, and `matmul` would choose other kernels for distant ones.
    spread = 1 if entry == "small" else 1.5 if entry in ("wgmma", "mma", "simt") else 1.1
    units = group.choice([(16, 16, 16), (8, 8, 8), *(group.choices([1, 1, 2, 4, 16], k=3) for _ in range(3))])
    m, n, k = _sizes(group, own, math.prod(batch), units, spread, cost)
    if batch and batch[-1] > 3:
        batch = (batch[0] + own.randrange(batch[0] // 8),)

    def broadcast(shape):
        kept = shape[group.choice([0, 0, 0, 1, 2]) :]
        return tuple(group.choice([extent] * 3 + [1]) for extent in kept)

    a, b = group.choice(
        [(batch, batch), (batch, batch), (batch, broadcast(batch)), (broadcast(batch), batch)]
    )
    fields, options = {}, {"batch_invariant": is_invariant}
    if entry == "in place" or group.random() < 0.4:
        fields["c"] = (*batch, m, n) if entry == "in place" else broadcast((*batch, m, n))
    if group.random() < 0.4:
        fields["bias"] = group.choice([(n,), (n,), (m, 1), (*batch, 1, n)])
    if not is_complex and group.random() < 0.4:
        options["activation"] = group.choice(["relu"] * 4 + ACTIVATIONS)
    is_modelled = options.get("activation") in (None, "relu")
    if is_modelled and has_function:
        options["epilogue"] = "gate" if is_complex else group.choice(list(EPILOGUES))

    if is_invariant and is_modelled:
        kinds = KINDS
    else:
        kinds = ["whole"] if "epilogue" in options else BOUNDED_KINDS[: 4 if is_modelled else 2]
    is_whole = group.random() < 0.4 or kinds == ["whole"]
    scales = [-2, 3, -1] if is_whole else [0.3 - 0.7j, -1.7 + 0.1j] if is_complex else [0.3, -1.7]
    options |= {"alpha": own.choice(scales)} if entry == "array scales" or group.random() < 0.6 else {}
    options |= {"beta": own.choice(scales)} if "c" in fields else {}

    layouts = {name: _layout(group, own) for name in ("a", "b", "out", *fields)}
    outputs = _OUTPUTS.get(type) or _OUTPUTS.get(_PARTNERS.get(type), ["f16", "bf16", "f32", "f32", "f64"])
    types = type, group.choice([None, _PARTNERS.get(type)]), group.choice([None, group.choice(outputs)])
    shapes = (*a, m, k), (*b, k, n)
    product = Product(*shapes, *types, **fields, layouts=layouts, options=options, seed=own.getrandbits(32))
    return product, own.choice(kinds)


def _for_operator(type, entry, group, own):
    """Operators need aligned operands with a contiguous axis, and C in D's order."""
    batch = (own.randint(2, 4),) if entry in ("GemmBatched", "library") else ()
    m, n, k = _sizes(group, own, 3, (16, 16, 16), 1.5, 1, degenerate=False)
    orders = dict(zip(("a", "b", "out"), group.choices("NT", k=3), strict=True))
    layouts = {
        name: Layout(order, 16 * own.randrange(3), offset=16 * own.randrange(3))
        for name, order in (orders | {"c": orders["out"]}).items()
    }
    options = {"alpha": own.choice([1, -2, 3]), "beta": own.choice([1, -2, 0])}
    product = Product(
        (*batch, m, k), (*batch, k, n), type, c=(*batch, m, n), layouts=layouts, options=options
    )
    kind = "whole" if type == "s8" else own.choice(BOUNDED_KINDS[:3])
    return dataclasses.replace(product, seed=own.getrandbits(32)), kind


def _sizes(group, own, matrices, units, spread, cost, degenerate=True):
    """M, N and K within `spread` of the group's. Each is an odd multiple of its unit, or any of 16."""
    ranges = [(1, 16), (16, 128), (16, 128), (128, 400), (128, 400)]
    typical = [group.uniform(*group.choice(ranges)) for _ in units]
    typical[2] *= group.choice([1] * 6 + [20])
    while True:
        m, n, k = typical
        products = max(matrices * m * n, _LEAST_OUTPUTS * (cost > 1)) * k * cost
        if products <= _MOST_PRODUCTS and matrices * (m * n + m * k + k * n) <= _MOST_ELEMENTS:
            break
        axis = group.randrange(3)
        typical[axis] = max(1, typical[axis] * 0.7)
    sizes = []
    for size, unit in zip(typical, units, strict=True):
        unit = min(unit, 2 ** int(math.log2(size) + 1)) if degenerate else unit
        count = max(1, round(size * spread ** own.uniform(-1, 1) / unit))
        fixed = group.choices([None, 1, 0], [60, 4, 1])[0] if degenerate else None
        sizes.append(unit * (count | (unit < 16)) if fixed is None else fixed)
    return sizes


def _layout(group, own):
    """Paddings and offsets vary by multiples of 16, which keeps the group's alignment."""
    order, is_padded = group.choice("NNTTH"), group.random() < 0.5
    layout = Layout(
        order, 16 * own.randint(1, 3) * is_padded, group.choice([1, 1, 16]), offset=16 * own.randrange(9)
    )
    if group.random() < 0.6:
        return layout
    return dataclasses.replace(
        layout,
        step=group.choice([1, 1, 1, 1, 2, 3]),
        offset=layout.offset + group.choice([0, 1, 2, 3, 4]),
        reversed_axis=group.choice([None] * 4 + [-1, -2, 0]),
    )
