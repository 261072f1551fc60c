"""Reads the weights of quantized checkpoints."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from ..backends.arrays import generic
from ..core.elements import uint4b_t
from ._quantized import Block, Quantized, check_matrices, checked_block

_AWQ_ORDER = (0, 2, 4, 6, 1, 3, 5, 7)
"""The column that each code of a word belongs to, from the low bits up."""

_Fetch = Callable[..., Any]


class _Layer(NamedTuple):
    """A weight with a row for each output, as ``torch.nn.Linear`` has it."""

    codes: Any
    scale: Any
    zero: Any
    block: Block
    is_4_bit: bool
    groups: Any = None
    """The group of each input, if the checkpoint lists them."""


def read_quantized(
    tensors: Mapping[str, Any], name: str, config: Mapping[str, Any], *, order: Any = None
) -> Quantized:
    """The weight of one linear layer of a GPTQ, AWQ or compressed-tensors checkpoint, for ``matmul(x, w)``.

    Args:
        tensors: The checkpoint's arrays by name, on the device where the result should be.
        name: The layer's, such as ``"model.layers.0.mlp.up_proj"``, or ``""`` if `tensors` are its own.
        config: The ``quantization_config`` of the checkpoint's ``config.json``.
        order: For a layer whose groups are scattered over its inputs, ``g_idx.argsort()``. The result then
            has its rows in that order, for ``matmul(x[..., order], w)``.

    Returns:
        A matrix with a row for each input and a column for each output.

    Raises:
        KeyError: A tensor is missing.
        TypeError: A tensor's type is not the format's.
        ValueError: The format is another, the tensors do not fit `config`, or the groups are scattered.
    """

    def fetch(suffix: str, is_optional: bool = False) -> Any:
        key = f"{name}.{suffix}" if name else suffix
        if key not in tensors and not is_optional:
            raise KeyError(f"the checkpoint has no tensor {key!r}, which a quantized layer of its format has")
        return tensors.get(key)

    if not isinstance(config, Mapping):
        raise TypeError(f"config must be the mapping that config.json holds, not {type(config).__name__}")
    readers = {"gptq": _gptq, "awq": _awq, "compressed-tensors": _compressed_tensors}
    read = readers[_setting(config, "quant_method", [*readers])]
    codes, scale, zero, block, is_4_bit, groups = read(fetch, config)

    if groups is None and order is not None:
        raise ValueError("order is for a layer that has a g_idx, and this one has none")
    if groups is not None:
        inputs = range(codes.shape[-1])
        if order is not None:
            if sorted(order.tolist()) != [*inputs]:
                raise ValueError(f"order must list each of the layer's {len(inputs)} inputs once")
            codes, groups = codes[..., order], groups[order]
        if groups.tolist() != [i // (block[1] or len(inputs)) for i in inputs]:
            raise ValueError(
                f"g_idx does not put the {len(inputs)} inputs in consecutive groups of {block[1] or 'all'}. "
                "If desc_act has scattered them, pass order=g_idx.argsort() and multiply x[..., order]"
            )
    if hasattr(zero, "shape") and zero.min() == zero.max():
        zero = zero.min().item()  # Kernels then have no zero points to load.
    return Quantized(codes, scale, block, zero=zero, dtype=uint4b_t if is_4_bit else None).mT


def _gptq(fetch: _Fetch, config: Mapping[str, Any]) -> _Layer:
    bits, formats = _setting(config, "bits", [4, 8]), ["gptq", "gptq_v2"]
    versions = [_setting(config, key, formats, None) for key in ("checkpoint_format", "format")]
    _setting(config, "is_marlin_format", [False], False)
    zeros = _words(fetch, "qzeros")
    if (versions[0] or versions[1]) != "gptq_v2":
        # Each is stored less one. Writers subtract from whole words, so a zero point of 0 borrows.
        zeros = zeros + {4: 0x11111111, 8: 0x01010101}[bits]
    codes, zero = _unpacked(_words(fetch, "qweight").T, bits), _unpacked(zeros, bits).T
    block = _grouping(config)
    groups = fetch("g_idx", is_optional=not (config.get("desc_act") and block[1]))
    return _Layer(codes, fetch("scales").T, zero, block, bits == 4, groups)


def _awq(fetch: _Fetch, config: Mapping[str, Any]) -> _Layer:
    _setting(config, "bits", [4])
    _setting(config, "zero_point", [True], True)
    for key in ("version", "format", "checkpoint_format"):
        _setting(config, key, ["gemm", "GEMM"], None)
    codes, zero = (_unpacked(_words(fetch, suffix), 4, _AWQ_ORDER).T for suffix in ("qweight", "qzeros"))
    return _Layer(codes, fetch("scales").T, zero, _grouping(config), True)


def _compressed_tensors(fetch: _Fetch, config: Mapping[str, Any]) -> _Layer:
    schemes = [group for group in (config.get("config_groups") or {}).values() if group.get("weights")]
    if not schemes or any(each["weights"] != schemes[0]["weights"] for each in schemes):
        raise ValueError(
            "config_groups must describe weights in one way; leave in it only this layer's group"
        )
    if config.get("transform_config"):
        raise ValueError("a checkpoint with a transform_config needs its inputs rotated, and is not read")
    weights, formats = schemes[0]["weights"], [f"{x}-quantized" for x in ("pack", "int", "float", "naive")]
    storage = _setting(schemes[0], "format", formats, None) or _setting(config, "format", formats)
    bits = _setting(weights, "num_bits", [4, 8] if weights.get("type", "int") == "int" else [8])
    blocks: dict[str, Any] = {
        "tensor": (None, None),
        "channel": (1, None),
        "group": (1, weights.get("group_size")),
        "block": weights.get("block_structure"),
    }
    strategy = _setting(weights, "strategy", [*blocks])
    block, scale = checked_block(blocks[strategy]), fetch("weight_scale")
    groups = fetch("weight_g_idx", is_optional=weights.get("actorder") not in (True, "group", "dynamic"))
    zero = None if weights.get("symmetric", True) else fetch("weight_zero_point")
    if strategy == "tensor":
        scale, zero = scale.reshape(1, 1), zero if zero is None else zero.reshape(1, 1)
    if storage != "pack-quantized":
        return _Layer(fetch("weight"), scale, zero, block, False, groups)

    # Packing makes signed codes unsigned, and those zero points that it packs too.
    rows, columns = fetch("weight_shape").tolist()[-2:]
    codes, offset = _unpacked(_words(fetch, "weight_packed"), bits), 1 << (bits - 1)
    if codes.shape[-2] != rows or not 0 <= codes.shape[-1] - columns < 32 // bits:
        raise ValueError(f"weight_packed does not hold {rows} by {columns} codes of {bits} bits")
    if zero is not None and strategy in ("channel", "group"):
        by_columns = _unpacked(_words(fetch, "weight_zero_point").swapaxes(-1, -2), bits)
        zero = by_columns[..., :rows].swapaxes(-1, -2)
    else:
        zero = offset if zero is None else generic.converted(zero, "int32") + offset
    return _Layer(codes[..., :columns], scale, zero, block, bits == 4, groups)


def _setting(config: Mapping[str, Any], key: str, choices: Sequence[Any], *default: Any) -> Any:
    """The value of `key`, or if it has none, the `default` where one is given."""
    if (value := config.get(key)) is None and default:
        return default[0]
    if value not in choices:
        raise ValueError(
            f"the checkpoint's {key} is {value!r}, but must be {' or '.join(map(repr, choices))}"
        )
    return value


def _grouping(config: Mapping[str, Any]) -> Block:
    if not isinstance(size := config.get("group_size"), int) or not (size > 0 or size == -1):
        raise ValueError(
            f"the checkpoint's group_size is {size!r}, but must be positive, or -1 for all inputs"
        )
    return 1, None if size == -1 else size


def _words(fetch: _Fetch, suffix: str) -> Any:
    check_matrices(words := fetch(suffix), suffix)
    if (held := generic.type_name(words.dtype)) != "int32":
        raise TypeError(f"{suffix} has type {held}, but packed codes must be int32")
    return words


def _unpacked(words: Any, bits: int, order: Sequence[int] = ()) -> Any:
    """The codes of each word along the last axis, one a byte. By default the first is in the low bits."""
    count = 32 // bits
    with generic.beside(words):
        codes = generic.zeros(
            generic.converted(words[:0], "uint8"), (*words.shape[:-1], words.shape[-1] * count)
        )
        for i, place in enumerate(order or range(count)):
            codes[..., place::count] = generic.converted(words >> bits * i & (1 << bits) - 1, "uint8")
    return codes
