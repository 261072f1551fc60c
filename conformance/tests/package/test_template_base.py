"""What every class template gets from `TypeValue`."""

import pickle

import pytest

from conformance.harness import binding
from cutlass_py import MatrixShape, half_t
from cutlass_py.core.cpp import cpp
from cutlass_py.core.template import TypeValue
from cutlass_py.gemm import GemmShape


class Strip(TypeValue):
    def __init__(self, Count):
        self._arguments = (Count,)
        self.kCount = Count
        """Elements in the strip."""


class PaddedStrip(Strip):
    def __init__(self, Count, Padding=1):
        super().__init__(Count)
        self._arguments = Count, Padding
        self.kCount += Padding


class RenamedStrip(Strip):
    pass


def test_a_derived_template_assigns_members_after_its_base():
    strip = PaddedStrip(8)
    assert (strip.kCount, repr(strip)) == (9, "PaddedStrip(8, 1)")
    assert {strip, PaddedStrip(8, Padding=1), pickle.loads(pickle.dumps(strip))} == {strip}


@pytest.mark.parametrize("template", [Strip, PaddedStrip, RenamedStrip])
@pytest.mark.parametrize("name", ["kCount", "kOther"])
def test_nothing_changes_after_instantiation(template, name):
    with pytest.raises(AttributeError, match=f"is a type, so its {name} cannot change"):
        setattr(template(8), name, 1)
    with pytest.raises(AttributeError, match="cannot change"):
        delattr(template(8), name)


def test_templates_with_the_same_arguments_differ():
    assert Strip(8) != RenamedStrip(8)


def test_the_string_after_an_assignment_documents_the_member():
    assert binding.docstring(PaddedStrip(8), "kCount") == "Elements in the strip."
    assert binding.defined_names(MatrixShape)[:2] == ["kRow", "kColumn"]


def test_only_a_template_that_names_its_namespace_is_spelt_in_cpp():
    assert cpp(GemmShape(16, 8, 4)) == "gemm::GemmShape<16, 8, 4>"
    with pytest.raises(TypeError, match="exists only in Python"):
        cpp(Strip(half_t))
