"""NumericConverter, Convert and LinearCombinationRelu."""

import numpy as np
import pytest

from conformance.harness import each_member, golden, load
from conformance.support.golden_cases import decode, right_value
from conformance.support.spelling import from_cpp
from cutlass_py import (
    Array,
    FloatRoundStyle,
    NumericConverter,
    Pointer,
    complex64,
    float32,
    float64,
    half_t,
    int4b_t,
    int8_t,
    int32_t,
    uint1b_t,
    uint4b_t,
)
from cutlass_py.epilogue.thread import Convert, LinearCombinationRelu

GOLDEN = golden("numeric_converter")["cases"]
RELU, INTEGER_RELU = RELUS = ["thread::LinearCombinationRelu", "LinearCombinationRelu<int,float>"]
CONVERTERS = [name for name in load().entities if name.startswith("NumericConverter")]
SPECIALIZED = {
    ("int8_t", "float"): "<s8,f32>",
    ("float", "float"): "<T,T>",
    ("float", "half_t"): "<f32,f16>",
    ("half_t", "float", "round_to_nearest"): "<f16,f32,nearest>",
    ("half_t", "float", "round_toward_zero"): "<f16,f32,zero>",
}


def assert_same_bits(result, expected):
    is_number = ~np.isnan(expected)
    assert result.dtype == expected.dtype and np.isnan(result[~is_number]).all()
    assert result[is_number].tobytes() == expected[is_number].tobytes(), (result, expected)


def converter_cases():
    for case in GOLDEN:
        # CUTLASS's clamping converter truncates, and ours always clamps a float.
        if case["class"] == "NumericConverter" or case["S"] == "float":
            key = case["T"], case["S"], case.get("Round", "round_toward_zero")
            name = "NumericConverter" + SPECIALIZED.get(key, SPECIALIZED.get(key[:2], ""))
            deviation = "converter-rounding"
            claim = pytest.mark.spec(name, members="convert operator()", oracle="golden", deviation=deviation)
            yield pytest.param(case, key, marks=claim, id="-".join((case["class"], *key)))


@pytest.mark.parametrize(("case", "key"), list(converter_cases()))
@np.errstate(all="ignore")
def test_converted_bits(case, key):
    result, source, style = from_cpp(key[0]), from_cpp(key[1]), FloatRoundStyle[key[2]]
    values, expected = decode(case["in"], source), decode(case["out"], result)
    is_nearest = style is FloatRoundStyle.round_to_nearest
    if (result.is_integer and not source.is_integer and is_nearest) or (result is half_t and not is_nearest):
        right = np.array([right_value(float(value), result) for value in values], result)
        is_faulty = values % 1 != 0 if result.is_integer else np.isinf(expected) & np.isfinite(values)
        expected = np.where(is_faulty, right, expected)
    elif (result, source, is_nearest) == (float32, int32_t, False):
        too_far = np.abs(expected.astype(float)) > np.abs(values.astype(float))
        expected = np.where(too_far, np.nextafter(expected, np.float32(0)), expected)
    elif (result, source) == (half_t, float64):
        assert np.array_equal(values.astype(np.float32).astype(np.float16), expected)
        expected = values.astype(np.float16)
    elif case["class"] == "NumericConverterClamp":
        expected = np.where(np.isnan(values), 0, expected)

    Converter = NumericConverter(result, source, style)
    assert_same_bits(Converter.convert(values), expected)
    assert_same_bits(np.array([Converter()(value) for value in values]), expected)


@each_member(CONVERTERS, kinds="typedef constant", oracle="spec")
def test_converter_typedefs(entity, member):
    result, source, *style = from_cpp(entity.sample_code.partition("(")[2][:-1])
    expected = {"result_type": result, "source_type": source, "round_style": (*style, FloatRoundStyle(2))[0]}
    assert getattr(entity.sample(), member) is expected[member]


@pytest.mark.parametrize(("element", "lowest"), [(uint1b_t, 0), (uint4b_t, 0), (int4b_t, -8), (int8_t, -128)])
def test_a_narrower_integer_keeps_the_low_bits(element, lowest):
    values = np.arange(-300, 300, dtype=np.int32)
    narrow = NumericConverter(element, int32_t)()(values)
    assert np.array_equal(narrow.astype(int), (values - lowest) % 2**element.bits + lowest)


@pytest.mark.spec("thread::Convert", members="Convert Params operator()", oracle="spec")
@pytest.mark.spec("thread::Convert::Params", members="Params", oracle="spec")
def test_convert_gives_the_converters_bits_and_ignores_the_rest():
    case, Op = GOLDEN[0], Convert(half_t, 2, float32)
    sums = decode(case["in"], float32).reshape(-1, 2)
    for op in (Op(), Op(Op.Params())):
        result = op(sums, np.full(sums.shape, np.nan, np.float16), uniform=5)
        assert_same_bits(result.ravel(), decode(case["out"], half_t))


@each_member("thread::Convert", "is_source_needed is_source_ever_needed", oracle="spec")
def test_convert_needs_no_source(member):
    assert getattr(Convert(half_t, 2)(), member)() is False


@each_member(["thread::Convert", *RELUS], kinds="typedef constant", oracle="spec")
def test_typedefs(entity, member):
    style, is_convert = FloatRoundStyle.round_toward_zero, entity.name == "Convert"
    total = int32_t if "<" in entity.id else half_t
    compute = total if is_convert else float32
    expected = {
        "ElementOutput": int8_t,
        "ElementAccumulator": total,
        "ElementCompute": compute,
        "kRound": style,
    }
    expected |= {"FragmentOutput": Array(int8_t, 4), "FragmentAccumulator": Array(total, 4)}
    expected |= {"kCount": 4, "ComputeFragment": Array(compute, 4)}
    Op = entity.resolve()(int8_t, 4, total, *[compute] * (not is_convert), style)
    assert getattr(Op, member) == expected[member]
    assert from_cpp(repr(Op)) == Op


@each_member(["thread::Convert", "LinearCombinationClamp", *RELUS], "Params", oracle="spec")
def test_params_belong_to_their_operation(entity, member):
    Op = entity.sample()
    assert repr(Op.Params) == f"{Op}.Params"


def relu_cases():
    for case in golden("linear_combination")["cases"]:
        if case["class"] == "LinearCombinationRelu":
            types = [case[f"Element{role}"] for role in ("Output", "Accumulator", "Compute")]
            name = INTEGER_RELU if types[1:] == ["int32_t", "float"] else RELU
            members = "__init__ operator() is_source_needed set_k_partition Params"
            marks = [
                pytest.mark.spec(name, members=members, oracle="golden", deviation="relu-rounding"),
                pytest.mark.spec(f"{name}::Params", members="Params() alpha beta threshold", oracle="golden"),
            ]
            yield pytest.param(case, types, marks=marks, id="-".join((*types, case["Round"])))


@pytest.mark.parametrize(("case", "types"), list(relu_cases()))
@np.errstate(all="ignore")
def test_relu_bit_patterns(case, types):
    output, accumulator, compute = map(from_cpp, types)
    Op = LinearCombinationRelu(output, 1, accumulator, compute, FloatRoundStyle[case["Round"]])
    params = Op.Params()
    assert [params.alpha, params.beta, params.threshold] == [*decode(case["default_alpha_beta"], compute), 0]
    assert params.alpha.dtype == params.beta.dtype == params.threshold.dtype == compute.dtype
    sums, source = decode(case["accumulator"], accumulator), decode(case["source"], output)
    for run in case["runs"]:
        alpha, beta, threshold = decode([run["alpha"], run["beta"], run["threshold"]], compute)
        op = Op(Op.Params(alpha, beta, threshold))
        op.set_k_partition(run["k_partition"])
        assert op.is_source_needed() is run["is_source_needed"]

        expected = decode(run["out"], output)
        if compute is float32 and (output.is_integer or case["Round"] != "round_to_nearest"):
            beta = compute(1) if run["k_partition"] else beta
            scaled = np.fmax(alpha * sums.astype(compute) + beta * source.astype(compute), threshold)
            right = np.array([right_value(float(value), output) for value in scaled], output)
            is_faulty = right != scaled if output.is_integer else np.isinf(expected) & np.isfinite(scaled)
            expected = np.where(is_faulty, right, expected)
        # C++ leaves open which of two zeros is the greater, so their signs are not compared.
        result = op(sums[:, None], source[:, None])[:, 0]
        np.testing.assert_array_equal(result, expected, strict=True)


@pytest.mark.parametrize(
    "accumulator",
    [
        pytest.param(
            accumulator,
            marks=[
                pytest.mark.spec(f"{name}::Params", members="Params alpha_ptr beta_ptr", oracle="property"),
                pytest.mark.spec(f"{name}::operator()", oracle="property", deviation="relu-uniform"),
            ],
        )
        for name, accumulator in zip(RELUS, (float32, int32_t), strict=True)
    ],
)
def test_relu_scalars_by_value_or_by_pointer(accumulator):
    Op, scalars = LinearCombinationRelu(float32, 2, accumulator, float32), np.array([2, -3], np.float32)
    by_pointer = Op.Params(alpha_ptr=scalars, beta_ptr=Pointer(scalars, 1), threshold=-4)
    assert (by_pointer.alpha_ptr[0], by_pointer.beta_ptr[0], Op.Params(2, -3).alpha_ptr) == (2, -3, None)
    for params in (Op.Params(alpha=2, beta=-3, threshold=-4), by_pointer, (scalars, scalars[1:], -4)):
        assert Op(params)([1, 10], [100, 1], uniform=5).tolist() == [-4, 22]
    assert Op(Op.Params())([-1, 1], [7, 7]).tolist() == Op((2, 0))([-1, 1], [7, 7], -1).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda: NumericConverter(float32, complex64), ValueError, "imaginary part"),
        (lambda: NumericConverter(half_t, float32, 2), ValueError, "Round = 2"),
        (lambda: NumericConverter(half_t, float32).convert(np.ones(2)), TypeError, "s must hold float32"),
        (lambda: LinearCombinationRelu(complex64, 1), ValueError, "only real numbers"),
        (lambda: LinearCombinationRelu(float32, 1).Params(1, 2, 3, 4), TypeError, "Params takes"),
        (lambda: Convert(half_t, 1)(Convert(half_t, 2).Params()), TypeError, "params must be"),
    ],
)
def test_mistakes_are_named(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake()
