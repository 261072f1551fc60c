"""Compares typedefs and constants with what g++ makes of NVIDIA's headers."""

import pytest

from conformance.harness import load
from conformance.harness.host import Probe

from .printed_types import from_printed

_MACROS = {"typedef": "TYPEDEF", "constant": "CONSTANT"}


def members_test(name, instantiations, *, header=None, without=None, templates=None, make=None):
    """A test that each entity's typedefs and constants are NVIDIA's. Assign it to a name ``test_...``.

    Args:
        name: Of the recording.
        instantiations: For each entity, some C++ types that are of that form. Any spelling will do, even
            ``DefaultMma<...>::IteratorA``: our type is made from the name that the compiler prints.
        header: The probe that has the includes and ``using`` directives, if it is not called `name`.
        without: For an entity, or for ``"*"``, members that cannot be compared, separated by spaces. Those
            in a ``[[change]]`` are left out anyway.
        templates: As for `from_printed`.
        make: What makes our type from its spelling, where the printed name will not do.
    """
    spec, without = load(), without or {}
    changed = {member for change in spec.changes for member in change.members}
    calls, cases = {}, []
    for key, spellings in instantiations.items():
        entity = spec.entity(key)
        declared = [member for member in entity.members if member.kind in _MACROS]
        macros = " ".join(f"{_MACROS[member.kind]}({member.name})" for member in declared)
        calls[key] = [f"MEMBERS({macros}, {spelling})" for spelling in spellings]
        left_out = f"{without.get(key, '')} {without.get('*', '')}".split()
        compared = [each for each in declared if each.name not in left_out and each.id not in changed]
        assert compared and spellings, f"there is nothing to compare for {key}"
        claim = pytest.mark.spec(entity.id, members=[each.name for each in compared], oracle="headers")
        cases.append(pytest.param(key, compared, marks=claim, id=key.replace("::", ".")))
    probe = Probe(name, [call for each in calls.values() for call in each], header=header)

    @pytest.mark.parametrize(("key", "compared"), cases)
    def test(key, compared):
        faults = []
        for call, spelling in zip(calls[key], instantiations[key], strict=True):
            printed = {label: str(values[0]) for label, values in probe[call].items()}
            kind = make(spelling) if make else from_printed(printed[""], templates)
            for member in compared:
                ours, theirs = getattr(kind, member.python_name), printed.get(member.name)
                if fault := _difference(ours, theirs, templates):
                    faults.append(f"{member.name} {fault}\n    in {kind}")
        assert not faults, "\n".join(faults)

    return test


def _difference(ours, theirs, templates):
    if theirs is None:
        return "is not a public member in NVIDIA's headers"
    try:
        return None if ours == from_printed(theirs, templates) else f"is {ours}, but should be {theirs}"
    except (AttributeError, TypeError, ValueError, LookupError) as error:
        return f"should be {theirs}, which cannot be made: {error!r}"
