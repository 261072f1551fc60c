"""A thread's predicates, and their iterators."""

import copy
import pickle

import pytest

from conformance.harness.host import Probe
from conformance.support.members import members_test
from cutlass_py import PredicateVector

VECTORS = {"PredicateVector<18>": PredicateVector(18), "PredicateVector<37, 3, 5>": PredicateVector(37, 3, 5)}
WALKS = {
    name: f"walked<PredicateVector<18>, PredicateVector<18>::{name}>()"
    for name in ("Iterator", "ConstIterator")
}
PROBE = Probe(
    "predicate_vector", [*(f"predicates<{name}>()" for name in VECTORS), *WALKS.values()], header="containers"
)

test_members = members_test(
    "predicate_vector_members", {"PredicateVector": [*VECTORS, "PredicateVector<33, 8>"]}, header="containers"
)


def every(step, Vector):
    vector = Vector()
    for i in range(Vector.kPredicates):
        vector.set(i, i % step == 0)
    return vector


@pytest.mark.spec(
    "PredicateVector",
    members="PredicateVector fill clear enable operator[] at set operator&= operator|= begin end",
    oracle="headers",
)
@pytest.mark.spec("PredicateVector::Iterator::set", oracle="headers")
@pytest.mark.parametrize("name", VECTORS)
def test_vector_acts_as_nvidias(name):
    expected, Vector = PROBE[f"predicates<{name}>()"], VECTORS[name]

    def check(label, vector):
        assert list(vector) == expected[label].tolist()

    check("false", Vector(False))
    check("true", Vector())
    thirds = every(3, Vector)
    both, either = copy.copy(thirds), copy.copy(thirds)
    both &= every(2, Vector)
    either |= every(2, Vector)
    for label, vector in {"set": thirds, "and": both, "or": either}.items():
        check(label, vector)
    for method in ("fill", "clear", "enable"):
        getattr(both, method)()
        check(method, both)

    it = both.begin()
    for count in range(Vector.kPredicates):
        it.set(count % 4 == 1)
        it.increment()
    assert it == both.end()
    check("iterated", both)


@pytest.mark.spec("PredicateVector::is_zero", oracle="property", deviation="predicates-unused-bits")
@pytest.mark.parametrize("name", VECTORS)
def test_vector_is_zero_once_its_last_predicate_is_false(name):
    vector = VECTORS[name](True)
    for i in range(vector.kPredicates):
        assert not vector.is_zero()
        vector.set(i, False)
    assert vector.is_zero()


STEPS = "__init__ operator++ operator-- operator+= operator-= operator+ operator== operator!= get at"


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(
            name,
            marks=[
                pytest.mark.spec(f"PredicateVector::{name}", members=STEPS + more, oracle="headers"),
                pytest.mark.spec("PredicateVector", members=name, oracle="headers"),
            ],
        )
        for name, more in {"Iterator": "", "ConstIterator": " operator-"}.items()
    ],
)
def test_iterator_walks_as_nvidias(name):
    expected, vector = PROBE[WALKS[name]], every(3, PredicateVector(18))
    Iterator, found = getattr(vector, name), []

    def report(moved):
        it = Iterator(moved)
        (position,) = (i for i in range(18) if not (it != Iterator(vector, i)))  # noqa: SIM202
        assert it.at() == it.get()
        found.append((position, it.get(), it == Iterator(vector, 3)))

    it = Iterator(vector, 2)
    report(it)
    report(it.increment())
    it += 6
    report(it)
    report(it.decrement())
    it -= 5
    report(it)
    report(it + 4)
    if name == "ConstIterator":
        report(it - 2)
    assert found == [*zip(expected["positions"], expected["values"], expected["same"], strict=True)]


@pytest.mark.spec(
    "PredicateVector::TrivialIterator", members="__init__ operator++ operator*", oracle="headers"
)
@pytest.mark.spec("PredicateVector", members="TrivialIterator", oracle="headers")
def test_trivial_iterator_is_always_true():
    vector = PredicateVector(18)(False)
    assert repr(vector.TrivialIterator) == "PredicateVector(18, 4, 0).TrivialIterator"
    for arguments in ((), (vector,), (vector.begin(),)):
        it = vector.TrivialIterator(*arguments)
        assert [it.get(), it.increment().get()] == PROBE[WALKS["Iterator"]]["trivial"].tolist()


@pytest.mark.spec("PredicateVector", members="const_begin const_end", oracle="property")
@pytest.mark.spec(
    "PredicateVector::Iterator::operator-", oracle="property", deviation="predicate-iterator-minus"
)
def test_the_ends_enclose_every_predicate():
    vector = every(3, PredicateVector(7))
    expected = [i % 3 == 0 for i in range(7)]
    assert [(vector.const_begin() + i).get() for i in range(7)] == expected
    for end in (vector.end(), vector.const_end()):
        assert [(end - i).get() for i in range(7, 0, -1)] == expected
    assert not hasattr(vector.const_begin(), "set")
    assert pickle.loads(pickle.dumps(vector.begin() + 3)).get()


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: PredicateVector(8, 6, 3), ValueError, "fit in its 8 bits, but kPredicatesPerByte = 6"),
        (lambda: PredicateVector(0), ValueError, "at least 1"),
        (lambda: PredicateVector(3)().set(3), IndexError, "idx is 3"),
        (lambda: PredicateVector(3)().end().get(), IndexError, "idx is 3"),
        (lambda: PredicateVector(3).Iterator(PredicateVector(4)()), TypeError, "vec must be"),
        (lambda: PredicateVector(3)().__ior__(PredicateVector(4)()), TypeError, "other vector must be"),
    ],
)
def test_refusal_gives_its_reason(make, error, message):
    with pytest.raises(error, match=message):
        make()
