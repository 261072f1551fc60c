"""LinearCombination and LinearCombinationClamp."""

import copy
import pickle

import numpy as np
import pytest

from conformance.harness import each_member, golden
from conformance.support.golden_cases import decode, right_value
from conformance.support.spelling import from_cpp
from cutlass_py import (
    Array,
    FloatRoundStyle,
    Pointer,
    complex64,
    float32,
    float64,
    half_t,
    int8_t,
    int32_t,
    uint8_t,
)
from cutlass_py.epilogue.thread import LinearCombination, LinearCombinationClamp

NAMES = ["LinearCombination", "LinearCombinationClamp"]
STYLES = [
    f"round_{style}"
    for style in ("indeterminate", "toward_zero", "to_nearest", "toward_infinity", "toward_neg_infinity")
]
CASES = [case for case in golden("linear_combination")["cases"] if case["class"] in NAMES]


def claiming(members, oracle, nested=""):
    """Runs a test for each operation, which it takes as `template`."""
    marks = {name: pytest.mark.spec(name + nested, members=members, oracle=oracle) for name in NAMES}
    return pytest.mark.parametrize(
        "template", [pytest.param(from_cpp(name), marks=marks[name]) for name in NAMES]
    )


def deviation_of(case):
    """The fault, if any, that this case's rows may record."""
    output = case["ElementOutput"]
    if case["class"] == "LinearCombinationClamp" and output != "int8_t":
        return "clamp-limits"
    is_float_to_integer = "int" in output and case["ElementCompute"] == "float"
    return "output-rounding" if is_float_to_integer or case["Round"] != "round_to_nearest" else None


def golden_cases():
    for case in CASES:
        deviation = deviation_of(case)
        members = "__init__ operator() is_source_needed set_k_partition Params"
        claim = pytest.mark.spec(case["class"], members=members, oracle="golden", deviation=deviation)
        yield pytest.param(
            case, marks=claim, id="-".join(value for value in case.values() if isinstance(value, str))
        )


@pytest.mark.parametrize("case", list(golden_cases()))
@np.errstate(all="ignore")
def test_bit_patterns(case):
    output, accumulator, compute = (
        from_cpp(case[f"Element{role}"]) for role in ("Output", "Accumulator", "Compute")
    )
    Op = from_cpp(case["class"])(output, 1, accumulator, compute, FloatRoundStyle[case["Round"]])
    sums, source = decode(case["accumulator"], accumulator), decode(case["source"], output)
    for run in case["runs"]:
        alpha, beta = decode([run["alpha"], run["beta"]], compute)
        op = Op(params := Op.Params(alpha, beta))
        assert params.alpha.dtype == params.beta.dtype == compute.dtype
        op.set_k_partition(run["k_partition"])
        assert op.is_source_needed() is run["is_source_needed"]

        expected = decode(run["out"], output)
        if deviation_of(case):
            beta = compute(1) if run["k_partition"] else beta
            scaled = alpha * sums.astype(compute) + beta * source.astype(compute)
            right = np.array([right_value(float(value), output) for value in scaled], output)
            # Where no rounding or clamping takes place, CUTLASS is right too.
            is_plain = (right == scaled) & (np.abs(scaled) <= 127)
            if (case["class"], output) != ("LinearCombinationClamp", int32_t):
                assert np.array_equal(right[is_plain], expected[is_plain])
            expected = right

        result = op(sums[:, None], source[:, None])[:, 0]
        is_number = ~np.isnan(expected)
        assert result.dtype == output.dtype and np.isnan(result[~is_number]).all()
        assert result[is_number].tobytes() == expected[is_number].tobytes(), (run, result, expected)


@claiming("Params() alpha beta", "golden", nested="::Params")
def test_default_scalars(template):
    for case in (case for case in CASES if case["class"] == template.__name__):
        compute = from_cpp(case["ElementCompute"])
        params = template(float32, 1, float32, compute).Params()
        assert [params.alpha, params.beta] == list(decode(case["default_alpha_beta"], compute))
        assert params.alpha.dtype == compute.dtype


@claiming("Params(alpha,beta) Params(alpha_ptr,beta_ptr) alpha_ptr beta_ptr", "property", nested="::Params")
def test_scalars_by_value_or_by_pointer(template):
    Op, scalars = template(float32, 2), np.array([2, -3], np.float32)
    by_value = Op.Params(alpha=2, beta=-3)
    by_pointer = Op.Params(alpha_ptr=scalars, beta_ptr=Pointer(scalars, 1))
    mixed = Op.Params(2, 99)
    mixed.beta_ptr = scalars[1:]
    assert (by_value.alpha_ptr, by_value.beta_ptr, by_pointer.alpha, by_pointer.beta) == (None, None, 0, 0)
    assert (by_pointer.alpha_ptr[0], by_pointer.beta_ptr[0]) == (2, -3)
    for params in (by_value, by_pointer, mixed, (2, -3), (scalars, scalars[1:])):
        assert Op(params)([1, 10], [100, 1000]).tolist() == [-298, -2980]


@each_member(NAMES, kinds="typedef constant", oracle="spec")
def test_typedefs(entity, member):
    expected = {
        "ElementOutput": half_t,
        "ElementAccumulator": float32,
        "ElementCompute": float64,
        "kCount": 4,
        "kRound": FloatRoundStyle.round_toward_zero,
        "FragmentOutput": Array(half_t, 4),
        "FragmentAccumulator": Array(float32, 4),
        "ComputeFragment": Array(float64, 4),
    }
    Op = entity.resolve()(np.float16, 4, float32, float64, FloatRoundStyle.round_toward_zero)
    assert getattr(Op, member) == expected[member]


@pytest.mark.spec("LinearCombinationClamp::operator()", oracle="property", deviation="clamp-limits")
@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (int8_t, [-128, -128, 127, 127]),
        (uint8_t, [0, 0, 200, 255]),
        (int32_t, [-(2**31), -200, 200, 2**31 - 1]),
        (half_t, [-65504, -200, 200, 65504]),
        (float32, [-(2.0**40), -200, 200, 2.0**40]),
    ],
)
def test_the_limits_are_the_output_types(output, expected):
    Op = LinearCombinationClamp(output, 4, float32, float32)
    assert Op(Op.Params())([-(2**40), -200, 200, 2**40], Op.FragmentOutput()).tolist() == expected


@pytest.mark.spec("LinearCombinationClamp::operator()", oracle="property", deviation="clamp-uniform")
def test_uniform_is_added_before_the_clamp():
    op = LinearCombinationClamp(int8_t, 2, int32_t, float32)((2, 1))
    assert op([1, 60], [3, 3], uniform=10).tolist() == [15, 127]


@pytest.mark.spec("LinearCombination::operator()", oracle="property", deviation="output-rounding")
@pytest.mark.parametrize(
    ("style", "expected"),
    [
        ("round_to_nearest", [-2, -1, 2, 4, 127]),
        ("round_toward_zero", [-2, 0, 2, 3, 127]),
        ("round_toward_infinity", [-2, 0, 3, 4, 127]),
        ("round_toward_neg_infinity", [-3, -1, 2, 3, 127]),
    ],
)
def test_every_rounding_style_is_honoured(style, expected):
    Op = LinearCombination(int8_t, 5, float32, float32, FloatRoundStyle[style])
    assert Op(Op.Params())([-2.5, -0.75, 2.5, 3.5, 300], [0] * 5).tolist() == expected


@pytest.mark.spec("FloatRoundStyle", members=STYLES, oracle="spec")
def test_rounding_styles_are_numbered_in_order():
    assert [FloatRoundStyle[name].value for name in STYLES] == [0, 1, 2, 3, 4]


def test_complex_scalars():
    assert LinearCombination(complex64, 1)((1j, 2))([3 + 1j], [1j]).tolist() == [-1 + 5j]


def test_types_and_params_are_values():
    Op = LinearCombination(half_t, 8, float32, float32)
    assert pickle.loads(pickle.dumps(Op)) == Op != LinearCombinationClamp(half_t, 8, float32, float32)
    params = Op.Params(2, 3)
    copies = copy.copy(params), pickle.loads(pickle.dumps(params))
    params.alpha = 5
    assert copies[0] == copies[1] == Op.Params(2, 3) != params


FLOAT_OP = LinearCombination(float32, 2)


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda: LinearCombination(float32, 0), ValueError, "Count = 0"),
        (lambda: LinearCombination(float32, 1, complex64), ValueError, "imaginary part"),
        (lambda: LinearCombinationClamp(complex64, 1), ValueError, "only real numbers"),
        (lambda: LinearCombination(int32_t, 1).Params(0.5, 0), TypeError, "alpha is 0.5.*int32_t"),
        (lambda: LinearCombination(int8_t, 1).Params(1, 200), TypeError, "beta is 200.*int8_t"),
        (lambda: FLOAT_OP.Params(1j, 0), TypeError, "is real"),
        (lambda: FLOAT_OP.Params("1", 0), TypeError, "alpha must be a number"),
        (lambda: FLOAT_OP.Params(np.ones(1), np.ones(1)), TypeError, "alpha_ptr must hold float32"),
        (lambda: FLOAT_OP.Params(1, 2, 3), TypeError, r"\(alpha, beta\)"),
        (lambda: setattr(FLOAT_OP.Params(), "alfa", 2), AttributeError, "alpha, beta"),
        (lambda: FLOAT_OP(LinearCombination(half_t, 2).Params()), TypeError, "params must be"),
        (lambda: FLOAT_OP((1, 0))([1, 2, 3], [1, 2, 3]), ValueError, "2 elements in its last axis"),
        (lambda: FLOAT_OP((1, 0))([None, 2]), TypeError, "accumulator must be a number"),
        (lambda: LinearCombination(int32_t, 2)((1, 0))([1.5, 2]), TypeError, "1.5, which int32_t cannot"),
        (lambda: FLOAT_OP((1, 0))(np.ones(2), [1, 2]), TypeError, "array of float32"),
    ],
)
def test_mistakes_are_named(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake()
