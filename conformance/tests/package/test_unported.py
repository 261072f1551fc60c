"""Asking for a name that the package lacks."""

import importlib
import pickle

import pytest

import cutlass_py
from cutlass_py.core.unported import UNPORTED


@pytest.mark.parametrize("scope", UNPORTED)
def test_a_name_of_cutlass_is_said_not_to_be_ported(scope):
    module = importlib.import_module(f"cutlass_py.{scope}".rstrip("."))
    for name in UNPORTED[scope].split():
        assert not hasattr(module, name)
        assert name not in dir(module)
        with pytest.raises(AttributeError, match=rf"{name} is not ported.*docs/limits\.md"):
            getattr(module, name)


def test_a_misspelt_name_is_not_called_unported():
    with pytest.raises(AttributeError, match="has no attribute 'Gem'") as raised:
        cutlass_py.gemm.device.Gem  # noqa: B018
    assert "ported" not in str(raised.value)
    # Python suggests a spelling from these.
    assert (raised.value.name, raised.value.obj) == ("Gem", cutlass_py.gemm.device)


def test_star_imports_and_pickles_are_unharmed():
    names = {}
    exec("from cutlass_py.gemm.device import *", names)
    assert names.keys() - {"__builtins__"} == {*cutlass_py.gemm.device.__all__}
    assert pickle.loads(pickle.dumps(names["Gemm"])) is cutlass_py.gemm.device.Gemm
