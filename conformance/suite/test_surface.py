"""Names, kinds, signatures and defaults: tests for each entity of the spec. None counts in the ledger."""

import enum
import functools
import inspect
import pickle
import re
from collections import defaultdict
from pathlib import Path
from types import ModuleType

import pytest

from conformance.harness import binding
from conformance.harness.pages import entities_by_page, lacking
from conformance.harness.plugin import spec_of
from conformance.harness.signatures import mismatches
from conformance.harness.spec import LISTED_TIERS, evaluate, explicit_parameters, resolve_path
from cutlass_py.core.elements import ElementType

DOCS = Path(__file__).parents[2] / "docs"


def pytest_generate_tests(metafunc):
    spec = spec_of(metafunc.config)
    entities = [entity for entity in spec.entities.values() if entity.reason is None]
    cases = {
        "entity": entities,
        "owner": [entity for entity in entities if entity.members],
        "template": [entity for entity in entities if entity.template and not entity.primary],
        "instantiated": [entity for entity in entities if entity.sample_code],
        "listed": [
            entity
            for entity in entities
            if entity.tier in LISTED_TIERS
            and entity.kind not in ("function", "typedef")
            and (entity.template is None or entity.sample_code)
        ],
    }
    for name in cases.keys() & set(metafunc.fixturenames):
        metafunc.parametrize(name, [*map(case, cases[name])])


def case(subject):
    return pytest.param(subject, id=subject.id.replace("::", "."))


@pytest.fixture
def spec(request):
    return spec_of(request.config)


def test_entity_is_exported_and_described(entity):
    resolved = entity.resolve()
    scope, _, name = entity.python_path.rpartition(".")
    if entity.parent is None and isinstance(module := resolve_path(scope), ModuleType):
        assert name in module.__all__
    assert isinstance(resolved, enum.EnumType) == (entity.kind == "enum")
    if entity.kind == "typedef" and entity.value.isidentifier():
        assert resolved is resolve_path(f"{scope}.{entity.value}")
    elif entity.kind != "typedef":
        assert callable(resolved)
        assert inspect.getdoc(resolved)
    for name in entity.extensions:
        assert binding.docstring(entity.sample(), name), f"the extension {name} has no docstring"


def test_template_takes_the_documented_parameters(template):
    assert not mismatches(template.template, binding.signatures(binding.template_of(template)))


def test_what_came_later_is_a_member_or_a_keyword(spec):
    for entity in (entity for entity in spec.entities.values() if entity.later):
        names = {name for member in entity.declared for name in (member.name, member.label)}
        if entity.parent is None:
            names |= {name for x in binding.signatures(binding.template_of(entity)) for name in x.parameters}
        assert entity.later.keys() <= names, entity


def test_instantiation_is_an_immutable_value(instantiated):
    sample = instantiated.sample()
    assert {sample} == {evaluate(instantiated.sample_code), pickle.loads(pickle.dumps(sample))}
    for member in instantiated.members:
        if member.kind in ("constant", "typedef"):
            with pytest.raises(AttributeError):
                setattr(sample, member.python_name, None)


def test_members_have_their_kinds_signatures_and_docstrings(owner):
    faults = []
    for member in owner.members:
        try:
            check_member(member)
        except (AssertionError, AttributeError) as error:
            faults.append(f"{member.label}: {error}")
    if faults:
        pytest.fail("\n".join(faults), pytrace=False)


def check_member(member):
    value = binding.lookup(member)
    declaration = member.declaration
    if declaration.parameters is not None:
        function = binding.holder(member) if member.kind == "constructor" else value
        is_symbol = bool(re.match(r"operator\W", member.name)) and member.name != "operator()"
        expected = list(explicit_parameters(declaration))
        if member.python_name == "__setitem__":
            expected.append(expected[0])
        elif is_symbol and member.kind == "function":
            expected.pop()
        forms = [expected]
        if declaration.template and len(expected) > len(declaration.parameters):
            forms.append([*declaration.template, *declaration.parameters])  # As in ldsm<Layout, 4>(D, ptr).
        faults = [mismatches(form, binding.signatures(function), names=not is_symbol) for form in forms]
        assert not all(faults), faults[0]
        if member.kind == "static_method":
            assert inspect.ismethod(value) or "self" not in inspect.signature(value).parameters
    elif member.kind == "enumerator":
        assert isinstance(value, enum.Enum)
        assert value.name == member.name
    elif member.kind == "constant":
        assert isinstance(value, int | enum.Enum)
    elif member.kind == "nested":
        assert callable(value)
    elif member.kind == "typedef":
        assert not isinstance(value, int | float | str | None)
        assert not inspect.isroutine(value)
    else:
        assert not inspect.isroutine(value)
    assert binding.member_docstring(member), "it has no docstring"


@functools.cache
def forms_by_path(spec):
    forms = defaultdict(list)
    for entity in spec.entities.values():
        forms[entity.python_path].append(entity)
    return forms


def allowed_names(entity, spec):
    """The members of an entity, of its template's other forms and of its bases; and their parameters."""
    names = set()
    for other in forms_by_path(spec)[entity.python_path]:
        names |= {member.python_name for member in other.members} | set(other.extensions)
        names |= {parameter.python_name for parameter in other.template or ()}
    for base in entity.bases:
        names |= allowed_names(spec.entity(base.partition("<")[0]), spec)
    return names | ({"of"} if hasattr(entity.resolve(), "of") else set())


def test_class_has_no_public_name_that_the_spec_lacks(listed, spec):
    assert binding.public_names(listed.sample()) - allowed_names(listed, spec) == set()


def test_an_entity_lists_every_member_of_its_page(spec):
    unlisted = {
        entity.id: set(page.members) - {member.name for member in entity.declared}
        for page, entity in entities_by_page(spec).items()
        if entity
    }
    assert {name: members for name, members in unlisted.items() if members} == {}


def test_spec_has_every_page_of_cutlass_2_0(spec):
    assert lacking(spec) == []


def test_package_has_no_public_name_that_the_spec_and_the_manual_lack(spec):
    manual = "\n".join(page.read_text(encoding="utf-8") for page in DOCS.glob("*.md"))
    described = set(re.findall(r"\.\. auto\w+:: cutlass_py\.([\w.]+)", manual))
    in_tables = set(re.findall(r"^\| `(\w+)` \|", manual, re.MULTILINE))
    in_spec = {entity.python_path for entity in spec.entities.values() if entity.reason is None}

    unknown = []
    for module in binding.public_modules():
        scope = module.__name__.partition(".")[2]
        for name in module.__all__:
            value, path = getattr(module, name), f"{scope}.{name}".lstrip(".")
            is_known = path in in_spec | described or scope in described or name == "__version__"
            is_known |= isinstance(value, ElementType) and name in in_tables
            if not is_known and not isinstance(value, ModuleType):
                unknown.append(path)
    assert unknown == []
