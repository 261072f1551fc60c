"""`ScaleType`, the activations, and the output operations of CUTLASS 2.1 to 2.11."""

import itertools
import math
import pickle

import numpy as np
import pytest

from conformance.harness import each_name, load
from conformance.harness.host import Probe
from conformance.support.libraries import CUPY, NUMPY, on
from conformance.support.members import members_test
from conformance.support.spelling import from_cpp
from conformance.support.stored import Operands, workspace
from cutlass_py import (
    Array,
    FloatRoundStyle,
    Pointer,
    Status,
    complex64,
    float32,
    half_t,
    int8_t,
    int32_t,
    uint8_t,
)
from cutlass_py.epilogue import thread
from cutlass_py.epilogue.thread import (
    FastLinearCombinationClamp,
    LinearCombination,
    LinearCombinationGeneric,
    ScaleType,
)
from cutlass_py.gemm.device import Gemm
from cutlass_py.layout import RowMajor

ZERO = "FloatRoundStyle::round_toward_zero"
test_typedefs_and_constants = members_test(
    "later_output_ops_members",
    {
        "thread::LinearCombination": ["LinearCombination<float, 4, half_t, float, ScaleType::NoBetaScaling>"],
        "FastLinearCombinationClamp": [f"FastLinearCombinationClamp<int8_t, 8, ScaleType::Default, {ZERO}>"],
        "LinearCombinationGeneric": [
            f"LinearCombinationGeneric<Tanh, half_t, 4, int, float, ScaleType::OnlyAlphaScaling, {ZERO}>",
            "LinearCombinationGELU<float, 2>",
        ],
    },
    header="later_output_ops",
    templates={"epilogue::thread::Tanh": lambda: thread.Tanh},
)

OPERATIONS = {
    "thread::LinearCombination": ["LinearCombination<float, 4, float, float, {}>"],
    "LinearCombinationClamp": ["LinearCombinationClamp<int8_t, 4, int32_t, float, {}>"],
    "LinearCombinationRelu": ["LinearCombinationRelu<float, 4, float, float, {}>"],
    "FastLinearCombinationClamp": ["FastLinearCombinationClamp<int8_t, 4, {}>"],
    "LinearCombinationGeneric": [
        "LinearCombinationGeneric<HardSwish, float, 4, float, float, {}>",
        *(f"LinearCombination{name}<float, 4, float, float, {{}}>" for name in ("GELU", "Sigmoid", "Silu")),
    ],
}
SCALES = "Default", "NoBetaScaling", "OnlyAlphaScaling", "Nothing"
SPELLINGS = {
    name: [form.format(f"ScaleType::{scale}") for form in forms for scale in SCALES]
    for name, forms in OPERATIONS.items()
}
FUNCTIONS = {
    "Identity": lambda x: x,
    "ReLu": lambda x: max(x, 0),
    "Sigmoid": lambda x: 1 / (1 + math.exp(-x)),
    "SiLu": lambda x: x / (1 + math.exp(-x)),
    "Tanh": math.tanh,
    "GELU": lambda x: x * math.erfc(-x / math.sqrt(2)) / 2,
    "GELU_taylor": lambda x: x * (1 + math.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2,
    "HardSwish": lambda x: x * min(max(x + 3, 0), 6) / 6,
}
NUMBERS = "; ".join(f'emit("value", ScaleType::{scale})' for scale in SCALES[:3])
PROBE = Probe(
    "later_output_ops",
    [
        *(f"scaled<{spelt}>()" for each in SPELLINGS.values() for spelt in each),
        *(f"activation<{name}>()" for name in FUNCTIONS),
        NUMBERS,
    ],
)


def claims(name):
    """Every function of a later class, or else the overloads that a later release added."""
    entity = load().entity(name)
    members = [*entity.members, *load().entity(f"{entity.id}::Params").members]
    chosen = [x.id for x in members if x.kind not in ("typedef", "constant") and (entity.since or x.since)]
    return pytest.mark.spec(*chosen, oracle="headers")


@pytest.mark.parametrize("name", [pytest.param(name, marks=claims(name)) for name in OPERATIONS])
def test_each_scale_type_in_each_slice(name):
    pointer = Pointer(np.array([4, -2], np.float32))
    given = {"default": (), "alpha": (0.5,), "alpha and beta": (0.5, 3)}
    given |= {"alpha_ptr": (pointer,), "both pointers": (pointer, pointer + 1)}
    for spelt in SPELLINGS[name]:
        Op, expected = from_cpp(spelt.replace("::", ".")), PROBE[f"scaled<{spelt}>()"]
        # 4.2's ReLU gives NaN in a slice that is not the last, where 2.11's is a plain combination.
        plain = PROBE[f"scaled<{spelt.replace('Relu', '')}>()"]
        expected = {label: np.where(np.isnan(x), plain[label], x) for label, x in expected.items()}
        for label, arguments in given.items():
            params = Op.Params(*arguments)
            pointed_at = (at[0] if at else -1 for at in (params.alpha_ptr, params.beta_ptr))
            assert [params.alpha, params.beta, *pointed_at] == expected[label].tolist(), (spelt, label)

        sums, source = (
            np.array([6, -4, 600, 0], Op.ElementAccumulator),
            np.array([1, 2, -1, -2], Op.ElementOutput),
        )
        found = {"is_source_needed": [], "with source": [], "alone": []}
        for label, index in itertools.product(("alpha", "alpha and beta", "both pointers"), (None, 0, 1)):
            op = Op(given[label])
            if index is not None:
                op.set_k_partition(index, 2)
            found["is_source_needed"] += [op.is_source_needed()]
            found["with source"] += op(sums, source).tolist()
            found["alone"] += op(sums).tolist()
        # Only an activation's last bits may differ. Each operation of CUTLASS's rounds to float.
        tolerance = 1e-6 * (name == "LinearCombinationGeneric")
        for label, values in found.items():
            np.testing.assert_allclose(
                values, expected[label], tolerance, tolerance, err_msg=f"{spelt} {label}"
            )
        # At a sum of 600 every activation has saturated, so even those bits agree.
        for label in ("with source", "alone"):
            assert found[label][2::4] == expected[label][2::4].tolist(), (spelt, label)


@each_name(FUNCTIONS, spelt="thread::{}::operator()", oracle="headers")
def test_an_activation(name):
    values, template = np.array([-7, -2.5, -0.75, 0, 0.125, 1, 2.875, 9], np.float32), getattr(thread, name)
    found, expected = template(Array(float32, 8))()(values), PROBE[f"activation<{name}>()"]["values"]
    np.testing.assert_allclose(found, expected, 1e-6, 1e-6)
    assert [template(float32)()(x) for x in values.tolist()] == found.tolist()
    is_exact = (values == 0) | (name in ("Identity", "ReLu"))
    assert found[is_exact].tolist() == expected[is_exact].tolist()


@pytest.mark.spec("ScaleType", members=["Kind", *SCALES[:3]], oracle="headers")
@pytest.mark.spec("ScaleType", members="OnlyAlphaPerChannelScaling Nothing", oracle="spec")
def test_the_scale_types_numbers():
    assert [getattr(ScaleType, scale).value for scale in SCALES[:3]] == PROBE[NUMBERS]["value"].tolist()
    assert [ScaleType.OnlyAlphaPerChannelScaling.value, ScaleType.Nothing.value] == [3, 4]
    assert ScaleType.Kind(1) is ScaleType.NoBetaScaling


@pytest.mark.spec("FastLinearCombinationClamp::operator()", oracle="property", deviation="fast-clamp-range")
def test_the_fast_clamp_takes_large_sums_and_unsigned_outputs():
    sums = np.array([200 << 22, 1 << 30, -(1 << 23), 3 << 22], np.int32)
    assert FastLinearCombinationClamp(uint8_t, 4)((2.0**-22,))(sums).tolist() == [200, 255, 0, 3]


def test_the_scale_and_the_rounding_come_in_either_order():
    scale, zero = ScaleType.NoBetaScaling, FloatRoundStyle.round_toward_zero
    types = half_t, 8, float32, float32
    spellings = {
        LinearCombination(*types, scale, zero),
        LinearCombination(*types, scale, Round=zero),
        LinearCombination(*types, zero, Scale=scale),
    }
    (Op,) = spellings
    assert (Op.kScale, Op.kRound) == (scale, zero)
    assert Op == pickle.loads(pickle.dumps(Op)) == from_cpp(repr(Op)) != LinearCombination(*types, zero)
    assert LinearCombination(*types, ScaleType.Default, zero) == LinearCombination(*types, zero)
    assert FastLinearCombinationClamp(int8_t, 4, zero).kRound is zero


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: LinearCombination(float32, 1, Scale=ScaleType.OnlyAlphaPerChannelScaling), "PerChannel"),
        (lambda: LinearCombination(float32, 1, Scale=1), "Scale = 1"),
        (lambda: LinearCombinationGeneric(np.tanh, float32, 1), "ActivationFunctor must be"),
        (lambda: LinearCombinationGeneric(thread.GELU(float32), float32, 1), "without its argument"),
        (lambda: thread.LinearCombinationGELU(int32_t, 1), "GELU is not defined"),
        (lambda: thread.ReLu(complex64), "ReLu is not defined"),
        (lambda: FastLinearCombinationClamp(half_t, 8), "must be an integer"),
    ],
)
def test_mistakes_are_named(mistake, words):
    with pytest.raises(ValueError, match=words):
        mistake()


def run(library, Op, scalars, slices=1):
    Operator = Gemm(*(float32, RowMajor) * 3, EpilogueOutputOp=Op, SplitKSerial=True)
    x = Operands.of(Operator, library, size := (33, 20, 40))
    args = Operator.Arguments(size, *x.refs, scalars, slices)
    assert Operator()(args, workspace(library, Operator.get_workspace_size(args))) is Status.kSuccess
    return x


@on(NUMPY, CUPY)
@pytest.mark.parametrize(
    ("scale", "alpha", "beta"), [("NoBetaScaling", 2, 1), ("OnlyAlphaScaling", 2, 0), ("Nothing", 1, 0)]
)
def test_an_operator_leaves_out_what_the_scale_type_does(library, scale, alpha, beta):
    x = run(library, LinearCombination(float32, 1, Scale=getattr(ScaleType, scale)), (2, 5))
    x.check(alpha * x.a @ x.b + beta * x.c)


@on(NUMPY, CUPY)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_an_operator_applies_an_activation_once_to_the_whole_sum(library, name):
    x = run(library, LinearCombinationGeneric(getattr(thread, name), float32, 1), (0.125, 0.5), slices=3)
    expected = np.vectorize(FUNCTIONS[name], [float])(0.125 * x.a @ x.b + 0.5 * x.c)
    np.testing.assert_allclose(x.d.read(), expected, 1e-5, 1e-6)
