"""The output operations' and converters' types, parameters and slices of K, against NVIDIA's headers."""

import numpy as np
import pytest

from conformance.harness.host import Probe
from conformance.support.members import members_test
from conformance.support.spelling import from_cpp
from cutlass_py import FloatRoundStyle, Pointer

ZERO = "FloatRoundStyle::round_toward_zero"
test_typedefs_and_constants = members_test(
    "output_ops_members",
    {
        "thread::Convert": [f"Convert<int8_t, 4, half_t, {ZERO}>", "Convert<float, 3>"],
        "LinearCombinationRelu": [
            f"LinearCombinationRelu<int8_t, 4, half_t, float, ScaleType::Default, {ZERO}>"
        ],
        "LinearCombinationRelu<int,float>": ["LinearCombinationRelu<int8_t, 16, int, float>"],
        "NumericConverter": [f"NumericConverter<float, double, {ZERO}>"],
        "NumericConverter<s8,f32>": ["NumericConverter<int8_t, float>"],
        "NumericConverter<T,T>": [f"NumericConverter<half_t, half_t, {ZERO}>"],
        "NumericConverter<f32,f16>": ["NumericConverter<float, half_t>"],
        "NumericConverter<f16,f32,nearest>": ["NumericConverter<half_t, float>"],
        "NumericConverter<f16,f32,zero>": [f"NumericConverter<half_t, float, {ZERO}>"],
    },
    header="output_ops",
)

OPERATIONS = {
    "thread::LinearCombination": "LinearCombination<float, 4>",
    "LinearCombinationClamp": "LinearCombinationClamp<int16_t, 4, int32_t, float>",
    "LinearCombinationRelu": "LinearCombinationRelu<float, 4>",
    "LinearCombinationRelu<int,float>": "LinearCombinationRelu<int32_t, 4, int32_t, float>",
}
PARTITIONS = 0, 1, 2, 3, 64
STYLES = list(FloatRoundStyle)[:3]


def slices(spelt):
    """Each call of the probe, its partition, and its parameters; None stands for the two pointers."""
    threshold = (1,) * ("Relu" in spelt)
    for k_partition in PARTITIONS:
        for scalars in ((2, 0), (2, 3), None):
            words = [f"{x}.0f" for x in scalars] if scalars else ["kScalars", "kScalars + 1"]
            words += [f"{x}.0f" for x in threshold]
            yield f"slice<{spelt}>({k_partition}, {{{', '.join(words)}}})", k_partition, scalars, threshold


CONVERT = "convert<Convert<half_t, 4, float>>()"
ROUND_STYLES = "; ".join(f'emit("value", FloatRoundStyle::{style.name})' for style in STYLES)
PROBE = Probe(
    "output_ops",
    [*(call for spelt in OPERATIONS.values() for call, *_ in slices(spelt)), CONVERT, ROUND_STYLES],
)


def claims(name):
    threshold = ",threshold" * ("Relu" in name)
    fields = f"alpha_ptr beta_ptr Params(alpha,beta{threshold}) Params(alpha_ptr,beta_ptr{threshold})"
    return [
        pytest.mark.spec(name, members="set_k_partition is_source_needed", oracle="headers"),
        pytest.mark.spec(f"{name}::Params", members=fields, oracle="headers"),
    ]


@pytest.mark.parametrize(
    "spelt", [pytest.param(spelt, marks=claims(name)) for name, spelt in OPERATIONS.items()]
)
def test_every_slice_of_k_but_the_first_adds_its_source(spelt):
    Op, pointer = from_cpp(spelt), Pointer(np.array([4, -2], np.float32))
    for call, k_partition, scalars, threshold in slices(spelt):
        expected, params = PROBE[call], Op.Params(*scalars or (pointer, pointer + 1), *threshold)
        op = Op(params)
        op.set_k_partition(k_partition)
        output = op(np.array([3, -4, 5, 0], Op.ElementAccumulator), np.array([7, 2, -1, 9], Op.ElementOutput))
        assert output.tolist() == expected["output"].tolist(), call
        assert op.is_source_needed() == expected["is_source_needed"]
        assert [params.alpha, params.beta] == expected["scalars"].tolist()
        if scalars is None:
            assert [params.alpha_ptr[0], params.beta_ptr[0]] == expected["pointed at"].tolist()


@pytest.mark.spec(
    "thread::Convert",
    members="Convert operator() is_source_needed is_source_ever_needed",
    oracle="headers",
)
@pytest.mark.spec("thread::Convert::Params::Params", oracle="headers")
def test_convert_ignores_its_source():
    Op = from_cpp("Convert<half_t, 4, float>")
    op = Op(Op.Params())
    output = op(np.array([0.1, -2049, 7e4, 3], np.float32), np.array([7, 2, -1, 9], np.float16))
    assert output.tolist() == PROBE[CONVERT]["output"].tolist()
    assert [op.is_source_needed(), op.is_source_ever_needed()] == PROBE[CONVERT]["needs"].tolist()


@pytest.mark.spec("FloatRoundStyle", members=[style.name for style in STYLES], oracle="headers")
def test_round_styles():
    assert [style.value for style in STYLES] == PROBE[ROUND_STYLES]["value"].tolist()
