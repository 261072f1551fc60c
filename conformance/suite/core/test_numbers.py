"""The scalar types, their limits and printing, and arithmetic at compile time."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cutlass_py as cutlass
from conformance.harness import each_member, load
from conformance.harness.host import Probe
from conformance.support.members import members_test
from conformance.support.printed_types import from_printed
from cutlass_py import ScalarIO, half_t, integer_subbyte, numeric_limits

PRINTED = {
    "printed(int8_t(65))": (cutlass.int8_t, 65),
    "printed(uint8_t(200))": (cutlass.uint8_t, 200),
    "printed(-12345678)": (cutlass.int32_t, -12345678),
    "printed(half_t(0.1f))": (half_t, 0.1),
    "printed(1234567.f)": (cutlass.float32, 1234567),
    "printed(2e-7)": (cutlass.float64, 2e-7),
    "printed(0.0)": (cutlass.float64,),
    "printed(complex<float>(1.5f, -2))": (cutlass.complex64, 1.5 - 2j),
}
LIMITS = {
    member.name: f'emit("", Limits::{member.name}{"" if member.kind == "constant" else "().raw()"})'
    for member in load().entity("numeric_limits").members
}
SUBBYTE = {
    f"using S = {name}; "
    'emit("bits", sizeof_bits<S>::value), emit("mask", S::bits_mask_), emit("sign", S::sign_mask_), '
    'emit("signed", std::is_signed_v<S::xint_t>), emit("bytes", sizeof(S::xint_t)), '
    'emit("bytes", sizeof(S::Storage))': arguments
    for name, arguments in {"int4b_t": (4,), "uint4b_t": (4, False), "uint1b_t": (1, False)}.items()
}
SIZES = (1, 2, 3, 7, 8, 9, 100, 128, 2**30 - 1)
ENUMERATED = {
    **{name: [f"{name}<{n}>" for n in SIZES] for name in ("log2_down", "log2_up", "sqrt_est")},
    **{f"{name}<1>": [f"{name}<{n}, 1, 5>" for n in (32, 33)] for name in ("log2_down", "log2_up")},
    "divide_assert": ["divide_assert<96, 32>", "divide_assert<-96, 4>"],
}
VALUES = {each: f'emit("", {each}::value)' for spellings in ENUMERATED.values() for each in spellings}
PROBE = Probe("numbers", ["halves()", *PRINTED, *LIMITS.values(), *SUBBYTE, *VALUES.values()])

test_members = members_test(
    "number_members",
    {
        "is_pow2": [f"is_pow2<{n}>" for n in (0, -4, *SIZES)],
        **{name: [f"{name}<3, -5>", f"{name}<3, 5>"] for name in ("Min", "Max")},
        "RealType": ["RealType<half_t>", "RealType<int>"],
        "RealType<complex>": ["RealType<complex<float>>", "RealType<complex<double>>"],
    },
    header="numbers",
)


@each_member(list(ENUMERATED), "value", oracle="headers")
def test_computed_constant_is_nvidias(entity, member):
    for spelling in ENUMERATED[entity.id]:
        assert from_printed(f"cutlass::{spelling}").value == PROBE[VALUES[spelling]][""]


@pytest.mark.spec("half_t", members="bitcast convert", oracle="headers")
def test_half_has_nvidias_bits():
    emitted = PROBE["halves()"]
    halves = half_t.bitcast(emitted["bits"])
    assert_array_equal(half_t.convert(x=halves), emitted["values"].astype(np.float32), strict=True)
    assert half_t.bitcast(0x3C00) == half_t(1)
    for name in ("flt", "n"):
        converted = [half_t.convert(**{name: value}).view(np.uint16) for value in emitted[name].tolist()]
        assert converted == emitted[f"from {name}"].tolist()


def test_spellings_that_the_spec_gives_for_a_halfs_fields_are_right():
    emitted = PROBE["halves()"]
    reasons = {member.name: member.reason for member in load().entity("half_t").unported}
    for field in ("exponent", "mantissa", "signbit"):
        code = reasons[field].split("`")[-2]
        assert [eval(code, {"np": np, "h": h}) for h in half_t.bitcast(emitted["bits"])] == [*emitted[field]]


@each_member("numeric_limits", list(LIMITS), oracle="headers")
def test_limit_of_half_is_nvidias(member):
    value, (expected,) = getattr(numeric_limits(half_t), member), PROBE[LIMITS[member]][""]
    if member == "round_style":  # The standard's number for rounding to nearest.
        assert (value, expected) == (cutlass.FloatRoundStyle.round_to_nearest, 1)
    else:
        assert (value().view(np.uint16) if callable(value) else value) == expected


@pytest.mark.spec("integer_subbyte", members="kBits kSigned T Storage kMask", oracle="headers")
def test_subbyte_integer_is_described_as_nvidias():
    for call, arguments in SUBBYTE.items():
        kind, emitted = integer_subbyte(*arguments), PROBE[call]
        assert (kind.kBits, kind.kMask, kind.kSigned) == (
            emitted["bits"],
            emitted["mask"],
            emitted["sign"] > 0,
        )
        assert kind.T.dtype == f"{'ui'[emitted['signed'][0]]}{emitted['bytes'][0]}"
        assert kind.Storage.dtype == f"u{emitted['bytes'][1]}"


@pytest.mark.spec("ScalarIO", members="ScalarIO value", oracle="headers")
@pytest.mark.parametrize("call", PRINTED)
def test_number_prints_as_in_cpp(call):
    (element, *value), emitted = PRINTED[call], PROBE[call]
    scalar = ScalarIO(element)(*value)
    assert (str(scalar), complex(scalar.value)) == (emitted["text"][0], complex(*emitted["value"]))


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: cutlass.log2_up(0), ValueError, "N must be at least 1"),
        (lambda: cutlass.divide_assert(7, 2), ValueError, "must divide Dividend, but Dividend = 7"),
        (lambda: cutlass.divide_assert(7, 0), ValueError, "must divide"),
        (lambda: integer_subbyte(2), ValueError, "Bits = 2"),
        (lambda: numeric_limits(cutlass.float32), ValueError, "half_t only"),
        (lambda: half_t.bitcast(1.0), TypeError, "integer"),
        (lambda: half_t.bitcast(0x10000), OverflowError, "0xffff"),
        (lambda: half_t.convert(1j), TypeError, "real number"),
        (lambda: ScalarIO(half_t)([1, 2]), TypeError, "one number"),
    ],
)
def test_refusal_gives_its_reason(make, error, message):
    with pytest.raises(error, match=message):
        make()
