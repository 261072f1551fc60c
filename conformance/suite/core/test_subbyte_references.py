"""References to packed elements."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cutlass_py as cutlass
from conformance.harness import each_name
from conformance.harness.host import Probe
from conformance.support.members import members_test
from cutlass_py import ConstSubbyteReference, Pointer, ReferenceFactory, SubbyteReference, int4b_t

CLASSES = ("SubbyteReference", "ConstSubbyteReference")
PACKINGS = [("int4b_t", "uint8_t"), ("uint4b_t", "uint32_t"), ("uint1b_t", "uint16_t")]
FACTORIES = {"int4b_t": "ReferenceFactory<subbyte>", "int16_t": "ReferenceFactory<whole>"}
PROBE = Probe(
    "subbyte_references",
    [
        *(f"referred<{name}<{', '.join(packing)}>>()" for name in CLASSES for packing in PACKINGS),
        *(f"assigned<{', '.join(packing)}>()" for packing in PACKINGS),
        *(f"factory<{element}>()" for element in FACTORIES),
    ],
    header="containers",
)

test_members = members_test(
    "subbyte_reference_members",
    {name: [f"{name}<{', '.join(packing)}>" for packing in PACKINGS] for name in CLASSES},
    header="containers",
)


@each_name(
    CLASSES,
    "__init__ storage_pointer element_offset get __int__ __float__ __iadd__ __isub__ operator-(ref)",
    oracle="headers",
)
@pytest.mark.parametrize("packing", PACKINGS, ids="-".join)
def test_reference_finds_its_element_as_nvidias(name, packing):
    expected = {
        label: values.tolist() for label, values in PROBE[f"referred<{name}<{', '.join(packing)}>>()"].items()
    }
    Reference = getattr(cutlass, name)(*(getattr(cutlass, each) for each in packing))
    items = np.array(expected.pop("before"), np.uint8).view(Reference.Storage)
    found = {label: [] for label in expected}

    def report(label, ref):
        item = ref.storage_pointer() - Pointer(items)
        found[label] += item, ref.element_offset(), int(ref.get()), ref - Reference(items)

    report("first", Reference(items))
    for offset in range(12):
        ref = Reference(items, offset)
        report("made", ref)
        found["int"].append(int(ref))
        found["float"].append(float(ref))
        ref += 7
        report("on", ref)
        ref -= 5
        report("back", ref)
    found["null"].append(Reference().element_offset())
    assert found == expected
    assert Reference().storage_pointer() is None


@each_name(CLASSES, "__add__ __sub__ __iadd__ __isub__", oracle="numpy", deviation="subbyte-reference-steps")
@given(st.binary(min_size=8, max_size=8), st.integers(0, 15), st.integers(0, 15))
def test_reference_moves_in_either_direction(name, data, start, end):
    memory = np.frombuffer(data, np.uint8)
    codes = np.stack([memory & 15, memory >> 4], axis=1).ravel()
    ref = getattr(cutlass, name)(cutlass.uint4b_t)(memory, start)
    assert int(ref + (end - start)) == int(ref - (start - end)) == codes[end]
    assert ref - (ref + 3) == -3
    ref += end - start
    assert (int(ref), ref.element_offset()) == (codes[end], end % 2)
    ref -= end - start
    assert ref == codes[start]


@pytest.mark.spec("SubbyteReference::set", oracle="headers")
@pytest.mark.parametrize("packing", PACKINGS, ids="-".join)
def test_write_leaves_the_neighbours_as_nvidias_does(packing):
    expected = PROBE[f"assigned<{', '.join(packing)}>()"]
    Reference, memory = (
        SubbyteReference(*(getattr(cutlass, n) for n in packing)),
        expected["before"].astype("u1"),
    )
    for offset in range(1, 24, 3):
        Reference(memory, offset).set(offset % 2)
        Reference(memory, offset + 1).set(Reference(memory, 31 - offset))
    assert memory.tolist() == expected["after"].tolist()


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=pytest.mark.spec(f"{each}::get", oracle="headers"))
        for name, each in FACTORIES.items()
    ],
)
def test_factory_reaches_elements_of_any_width(name):
    expected, element = PROBE[f"factory<{name}>()"], getattr(cutlass, name)
    memory = expected["before"].astype(np.uint8).view(np.uint8 if element.bits < 8 else element)
    assert [int(ReferenceFactory(element).get(memory, i)) for i in range(8)] == expected["values"].tolist()


def test_factory_keeps_a_pointer_const():
    memory = np.zeros(2, np.uint8)
    ReferenceFactory(int4b_t).get(memory, 3).set(-2)
    assert memory.tolist() == [0, 0xE0]
    memory.flags.writeable = False
    assert isinstance(ReferenceFactory(int4b_t).get(memory, 3), ConstSubbyteReference(int4b_t))


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: SubbyteReference(cutlass.half_t), ValueError, "whole number of elements"),
        (lambda: SubbyteReference(int4b_t, cutlass.float32), ValueError, "Storage must be an integer"),
        (lambda: ReferenceFactory(int4b_t, False), ValueError, "share a byte"),
        (lambda: SubbyteReference(int4b_t)().get(), ValueError, "null"),
        (lambda: SubbyteReference(int4b_t)(np.zeros(2, np.float32)), TypeError, "must point to int4b_t"),
        (lambda: SubbyteReference(int4b_t)(cutlass.Array(int4b_t, 2)()), TypeError, "packed into uint8_t"),
        (lambda: SubbyteReference(int4b_t)(np.zeros(2, np.uint8), 4).get(), IndexError, "outside"),
        (lambda: SubbyteReference(int4b_t)(np.zeros(2, np.uint8)).set(8), TypeError, "cannot hold"),
        (lambda: SubbyteReference(int4b_t)(np.frombuffer(b"a", np.uint8)).set(1), ValueError, "read-only"),
    ],
)
def test_refusal_gives_its_reason(make, error, message):
    with pytest.raises(error, match=message):
        make()
