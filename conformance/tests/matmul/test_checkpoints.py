"""`read_quantized`, on layers that each format's own package wrote, and on rarer ones spelt out here."""

import numpy as np
import pytest

import cutlass_py as cutlass
from conformance.recordings.checkpoints import layers
from conformance.support.libraries import NUMPY, on_every_library
from conformance.support.products import assert_equal

GPTQ = {"quant_method": "gptq", "bits": 4, "group_size": 8}
AWQ = {"quant_method": "awq", "bits": 4, "group_size": 8, "version": "gemm", "zero_point": True}

SCALES = np.arange(1, 17).reshape(2, 8).astype(np.float16)
CODES = np.repeat(np.arange(16)[:, None], 8, 1)
"""16 inputs by 8 outputs. Each is the number of its input."""
ZEROS = np.array([range(8), range(8, 16)])
WEIGHT = (CODES - ZEROS.repeat(8, 0)) * SCALES.repeat(8, 0)


def words(*rows):
    return np.array(rows, np.uint32).view(np.int32)


def gptq_tensors(zeros=(0x76543210, 0xFEDCBA98), **more):
    qweight = words([0x76543210] * 8, [0xFEDCBA98] * 8)
    return {"qweight": qweight, "qzeros": words(zeros).T, "scales": SCALES, **more}


def compressed(format="pack-quantized", **weights):
    scheme = {"num_bits": 4, "type": "int", "strategy": "group", "group_size": 8, **weights}
    return {
        "quant_method": "compressed-tensors",
        "format": format,
        "config_groups": {"g": {"weights": scheme}},
    }


def read(library, tensors, config, **options):
    named = {f"layer.{name}": library.array(values) for name, values in tensors.items()}
    return cutlass.read_quantized(named, "layer", config, **options)


PACKED = {
    "weight_packed": words(*[[0x76543210, 0xFEDCBA98]] * 8),
    "weight_scale": SCALES.T,
    "weight_shape": np.array([8, 16]),
}
CASES = layers() | {
    "gptq v2": (gptq_tensors(), GPTQ | {"checkpoint_format": "gptq_v2"}, WEIGHT),
    # The zero point of 0 has borrowed from its neighbour.
    "gptq v1": (gptq_tensors((0x654320FF, 0xEDCBA987), g_idx=np.arange(16) // 8), GPTQ, WEIGHT),
    "packed with a partial word": (
        PACKED | {"weight_shape": np.array([8, 13])},
        compressed(),
        ((CODES - 8) * SCALES.repeat(8, 0))[:13],
    ),
}


@on_every_library
@pytest.mark.parametrize("name", CASES)
def test_a_layer_has_its_weights(library, name):
    tensors, config, weight = CASES[name]
    if not all(library.has(x.dtype) for x in tensors.values()):
        pytest.skip("CuPy has no fp8")
    order = tensors["g_idx"].argsort() if config.get("desc_act") else None
    options = {} if order is None else {"order": library.array(order)}
    actual = read(library, tensors, config, **options).dequantize()
    assert_equal(library, actual, weight if order is None else weight[order])


def test_equal_zero_points_become_a_number():
    assert read(NUMPY, gptq_tensors((0x77777777,) * 2), GPTQ).zero == 8


def test_scattered_groups_are_read_in_the_order_that_gathers_them():
    groups, x = np.arange(16) % 2, np.arange(32, dtype=np.float32).reshape(2, 16)
    tensors, config, order = gptq_tensors(g_idx=groups), GPTQ | {"format": "gptq_v2"}, groups.argsort()
    with pytest.raises(ValueError, match=r"g_idx .* pass order=g_idx.argsort\(\)"):
        read(NUMPY, tensors, config)
    product = cutlass.matmul(x[:, order], read(NUMPY, tensors, config, order=order))
    np.testing.assert_array_equal(product, x @ ((CODES - ZEROS[groups]) * SCALES[groups]))


@pytest.mark.parametrize(
    ("tensors", "config", "error", "message"),
    [
        ({}, "gptq", TypeError, "config must be the mapping"),
        ({}, {"quant_method": "bitsandbytes"}, ValueError, "quant_method is 'bitsandbytes'"),
        ({}, GPTQ, KeyError, "no tensor 'layer.qzeros'"),
        ({}, GPTQ | {"bits": 3}, ValueError, "bits is 3, but must be 4 or 8"),
        ({}, GPTQ | {"checkpoint_format": "marlin"}, ValueError, "checkpoint_format is 'marlin'"),
        ({}, AWQ | {"version": "gemv"}, ValueError, "version is 'gemv'"),
        ({}, compressed(type="float"), ValueError, "num_bits is 4"),
        ({}, compressed() | {"transform_config": {"u": 1}}, ValueError, "transform_config"),
        (gptq_tensors(qweight=np.ones((4, 8), np.int16)), GPTQ, TypeError, "qweight has type int16"),
        (gptq_tensors(), GPTQ | {"group_size": 4}, ValueError, "scale has shape"),
        (gptq_tensors(), GPTQ | {"bits": 8}, ValueError, "scale has shape"),
        (gptq_tensors(), AWQ, ValueError, "scale has shape"),
        (gptq_tensors(), GPTQ | {"desc_act": True}, KeyError, "layer.g_idx"),
        (PACKED, compressed(actorder="group"), KeyError, "layer.weight_g_idx"),
        (PACKED, compressed(num_bits=8), ValueError, "does not hold 8 by 16 codes of 8 bits"),
        (PACKED, compressed(symmetric=False), KeyError, "layer.weight_zero_point"),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(tensors, config, error, message):
    with pytest.raises(error, match=message):
        read(NUMPY, tensors, config)
