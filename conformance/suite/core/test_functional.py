"""The function objects, and the converters that clamp or take fragments."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import cutlass_py as cutlass
from conformance.harness import each_name
from conformance.harness.host import Probe
from conformance.support.members import members_test
from cutlass_py import (
    Array,
    FloatRoundStyle,
    NumericArrayConverter,
    NumericConverterClamp,
    complex64,
    float32,
    half_t,
    int4b_t,
    int8_t,
    int32_t,
)

TYPES = {
    "int": int32_t,
    "int8_t": int8_t,
    "uint8_t": cutlass.uint8_t,
    "int4b_t": int4b_t,
    "half_t": half_t,
    "float": float32,
    "double": cutlass.float64,
    "complex<float>": complex64,
    "complex<double>": cutlass.complex128,
}
OPERANDS = {"negate": 1, "multiply_add": 3, "xor_add": 3}
REAL, COMPLEX = ["int", "int8_t", "uint8_t", "half_t", "double"], "complex<float>"
NUMBERS = {
    **{name: [*REAL, COMPLEX] for name in ("plus", "minus", "multiplies")},
    **dict.fromkeys(("divides", "negate", "maximum", "minimum"), REAL),
    **dict.fromkeys(("maximum<f32>", "minimum<f32>"), ("float",)),
    "xor_add": ["int", "uint8_t"],
    "multiply_add": [
        "half_t",
        "float",
        "int8_t",
        "half_t, half_t, float",
        "int8_t, int8_t, int",
        f"float, float, {COMPLEX}",
        f"{COMPLEX}, {COMPLEX}, complex<double>",
    ],
    "multiply_add<complex,complex>": [COMPLEX],
    "multiply_add<complex,real>": [f"{COMPLEX}, float, {COMPLEX}"],
    "multiply_add<real,complex>": [f"float, {COMPLEX}, {COMPLEX}"],
}
ARITHMETIC = ("plus", "minus", "multiplies", "divides", "negate", "multiply_add")
ARRAYS = {
    **{f"{name}<Array>": ["float", "int8_t"] for name in ARITHMETIC},
    **{f"{name}<Array_f16>": ["half_t"] for name in ARITHMETIC},
    **{f"{name}<Array>": ["float", "int8_t", "half_t"] for name in ("maximum", "minimum")},
}
CONVERSIONS = {
    "NumericArrayConverter": [
        ("float", "int", 3, 1_000_003),
        ("int8_t", "int", 3, 5),
        ("float", "double", 5, 1),
    ],
    "NumericArrayConverter<f16,f32,2>": [("half_t", "float", 2, 6000)],
    "NumericArrayConverter<f32,f16,2>": [("float", "half_t", 2, 1)],
    "NumericArrayConverter<f16,f32,N>": [("half_t", "float", 7, 6000), ("half_t", "float", 1, 1)],
    "NumericArrayConverter<f32,f16,N>": [("float", "half_t", 7, 1)],
}
CLAMPS = [("int8_t", "int"), ("int8_t", "float"), ("int4b_t", "int"), ("int", "double")]


def operand_types(name, arguments):
    listed = arguments.split(", ")
    return listed * (OPERANDS.get(name, 2) // len(listed))


def on_numbers(name, arguments):
    return f"on_numbers<{name}<{arguments}>, {', '.join(operand_types(name, arguments))}>()"


def on_arrays(name, element):
    template = name.capitalize() if name.endswith("mum") else name
    return f"on_arrays<{template}, {element}, {OPERANDS.get(name, 2)}>()"


def template_name(entity):
    return entity.partition("<")[0]


PROBE = Probe(
    "functional",
    [
        *(on_numbers(template_name(entity), each) for entity, forms in NUMBERS.items() for each in forms),
        *(on_arrays(template_name(entity), each) for entity, forms in ARRAYS.items() for each in forms),
        *("converted<{}, {}, {}>({})".format(*case) for cases in CONVERSIONS.values() for case in cases),
        *(f"clamped<{result}, {source}>()" for result, source in CLAMPS),
        "scalar_op()",
    ],
)


def typed(values, element):
    """Emitted values as an array of `element`. A complex number was emitted as its two parts."""
    parts = values.astype(float).view(complex) if element.kind == "complex" else values
    return parts.astype(element.dtype)


def assert_same(found, expected):
    assert found.dtype == expected.dtype
    assert_array_equal(found.real, expected.real, strict=True)
    assert_array_equal(found.imag, expected.imag, strict=True)


@each_name(NUMBERS, "operator()", oracle="headers")
def test_operation_on_numbers_has_nvidias_bits(name):
    template = template_name(name)
    for arguments in NUMBERS[name]:
        emitted = PROBE[on_numbers(template, arguments)]
        types = [*map(TYPES.get, operand_types(template, arguments))]
        op = getattr(cutlass, template)(*map(TYPES.get, arguments.split(", ")))()
        operands = [typed(emitted[str(number)], element) for number, element in enumerate(types)]
        expected = typed(emitted["result"], types[-1])
        assert_same(np.array([*map(op, *operands)]), expected)
        assert_same(op(*operands), expected)  # A number for each thread.


@each_name(ARRAYS, "operator()", oracle="headers")
def test_operation_on_fragments_has_nvidias_bits(name):
    template = template_name(name)
    for spelling in ARRAYS[name]:
        emitted, element = PROBE[on_arrays(template, spelling)], TYPES[spelling]
        Fragment = Array(element, 11)
        op = getattr(cutlass, template)(Fragment)()
        fragments = [typed(emitted.pop(n), element) for n in "012"]
        for form, result in emitted.items():
            operands = [x if letter == "a" else x[-1] for letter, x in zip(form, fragments, strict=False)]
            assert_same(op(*operands), typed(result, element))
            operands[form.index("a")] = Fragment(operands[form.index("a")], threads=3)
            assert_same(op(*operands), np.tile(typed(result, element), (3, 1)))


@pytest.mark.spec("minimum<Array>::scalar_op", oracle="headers")
def test_scalar_op_keeps_a_nan_on_its_left():
    emitted = {label: typed(values, float32) for label, values in PROBE["scalar_op()"].items()}
    assert_same(cutlass.minimum(Array(float32, 4)).scalar_op(emitted["0"], emitted["1"]), emitted["result"])


@pytest.mark.spec(
    "divides::operator()", "negate::operator()", oracle="property", deviation="complex-operations"
)
def test_complex_numbers_divide_and_negate():
    assert cutlass.negate(complex64)()(1 - 2j) == -1 + 2j
    assert cutlass.divides(complex64)()(-5 + 10j, 3 + 4j) == pytest.approx(1 + 2j)


@pytest.mark.spec("divides::operator()", oracle="numpy")
@given(st.integers(-(2**63) + 1, 2**63 - 1), st.integers(-(2**63), 2**63 - 1).filter(bool))
def test_integer_quotient_truncates(x, y):
    assert cutlass.divides(cutlass.int64_t)()(x, y) == abs(x) // abs(y) * (-1 if (x < 0) != (y < 0) else 1)


def test_operands_are_left_as_they_were_and_may_be_named():
    Fragment = Array(int32_t, 2)
    x = Fragment([5, 9])
    assert cutlass.minus(Fragment)()(scalar=1, rhs=x).tolist() == [-4, -8]
    assert cutlass.minus(Fragment)()(x, scalar=1).back() == 8
    assert cutlass.multiply_add(Fragment)()(c=x, a=x, scalar=2).tolist() == [15, 27]
    assert x.tolist() == [5, 9]


test_converter_members = members_test(
    "converter_members",
    {
        "NumericConverterClamp": ["NumericConverterClamp<int4b_t, float>"],
        "NumericArrayConverter": ["NumericArrayConverter<float, int, 3, FloatRoundStyle::round_toward_zero>"],
        "NumericArrayConverter<f16,f32,2>": ["NumericArrayConverter<half_t, float, 2>"],
        **{
            f"NumericArrayConverter<{label}>": [
                f"NumericArrayConverter<{arguments}, FloatRoundStyle::round_toward_zero>"
            ]
            for label, arguments in {
                "f32,f16,2": "float, half_t, 2",
                "f16,f32,N": "half_t, float, 6",
                "f32,f16,N": "float, half_t, 5",
            }.items()
        },
    },
    header="functional",
)


@each_name(CONVERSIONS, "convert operator()", oracle="headers")
def test_fragment_converts_to_nvidias_bits(name):
    for case in CONVERSIONS[name]:
        emitted, (result, source, count, _) = PROBE["converted<{}, {}, {}>({})".format(*case)], case
        Converter = NumericArrayConverter(TYPES[result], TYPES[source], count)
        fragments = typed(emitted["source"], TYPES[source]).reshape(-1, count)
        expected = typed(emitted["result"], TYPES[result]).reshape(-1, count)
        assert_same(Converter.convert(fragments), expected)
        assert_same(Converter()(fragments[-1]), expected[-1])


@pytest.mark.spec(
    "NumericArrayConverter<f16,f32,N>::convert", oracle="property", deviation="array-converter-toward-zero"
)
def test_fragment_converts_toward_zero():
    Converter = NumericArrayConverter(half_t, float32, 3, FloatRoundStyle.round_toward_zero)
    assert Converter.convert([2049.9, -2051.9, 0.5]).tolist() == [2048, -2050, 0.5]


def test_converted_fragment_is_a_copy():
    source = Array(float32, 2)()
    NumericArrayConverter(float32, float32, 2)()(source).fill(1)
    assert not source.any()


@pytest.mark.spec("NumericConverterClamp", members="convert operator()", oracle="headers")
@pytest.mark.parametrize(("result", "source"), CLAMPS)
def test_clamp_stops_at_the_limits(result, source):
    emitted, Clamp = (
        PROBE[f"clamped<{result}, {source}>()"],
        NumericConverterClamp(TYPES[result], TYPES[source]),
    )
    converted = Clamp.convert(typed(emitted["source"], TYPES[source]))
    assert converted.dtype == TYPES[result].dtype
    assert converted.tolist() == [*map(int, map(Clamp(), emitted["source"]))] == emitted["result"].tolist()


@pytest.mark.spec("NumericConverterClamp::convert", oracle="property", deviation="converter-clamp")
def test_clamp_rounds_and_reaches_the_highest_int():
    converted = NumericConverterClamp(int32_t, float32).convert([3e9, -np.inf, 2.75, np.nan])
    assert converted.tolist() == [2**31 - 1, -(2**31), 3, -(2**31)]


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: cutlass.plus(int4b_t), ValueError, "only for storage, but T = int4b_t"),
        (lambda: cutlass.plus(cutlass.tfloat32_t), ValueError, "only for storage"),
        (lambda: cutlass.maximum(complex64), ValueError, "no order"),
        (lambda: cutlass.xor_add(float32), ValueError, "integer type"),
        (lambda: cutlass.multiply_add(complex64, float32, float32), ValueError, "imaginary part"),
        (lambda: cutlass.multiply_add(Array(half_t, 4), C=Array(float32, 4)), ValueError, "one type"),
        (lambda: cutlass.plus(float32)()(np.ones(2), 1), TypeError, "lhs must be .* of float32"),
        (lambda: cutlass.plus(int8_t)()(1, 200), TypeError, "rhs is 200, which int8_t cannot hold"),
        (lambda: cutlass.plus(int8_t)()(0.5, 1), TypeError, "cannot hold"),
        (lambda: cutlass.plus(Array(int8_t, 2))()([1], [1, 2]), ValueError, "2 elements in its last axis"),
        (lambda: cutlass.plus(Array(int8_t, 2))()(1, 2), TypeError, "needs a fragment"),
        (lambda: cutlass.divides(int8_t)()(1, 0), ZeroDivisionError, "by zero"),
        (lambda: NumericConverterClamp(float32, float32), ValueError, "T must be int32_t"),
        (lambda: NumericArrayConverter(half_t, float32, 2).convert([1]), ValueError, "2 elements"),
    ],
)
def test_refusal_gives_its_reason(make, error, message):
    with pytest.raises(error, match=message):
        make()
