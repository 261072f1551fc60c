"""Programs written against a release still run, and what they stored still opens."""

import dataclasses
import enum
import inspect
import json
import pickle
import pkgutil
import shutil

import numpy as np
import pytest

import cutlass_py
from conformance.harness.spec import evaluate
from conformance.released import SURFACE, TUNING_V1, TYPES, surface
from conformance.support.problems import packed_problem
from conformance.support.processes import output, start
from cutlass_py.backends.cuda import tuning
from cutlass_py.backends.cuda.common.gpu import H100
from cutlass_py.backends.cuda.planning import selection
from cutlass_py.backends.problem import KernelConfig, Mnk

NAMES = json.loads(SURFACE.read_text())
ENTRIES = json.loads(TUNING_V1.read_text())["cards"][H100.name]
PICKLES = pickle.loads(TYPES.read_bytes())


@pytest.mark.parametrize(
    "path", [pytest.param(path, marks=[pytest.mark.torch] * (".torch." in path)) for path in NAMES]
)
def test_a_released_name_keeps_its_parameters(path):
    value, released = pkgutil.resolve_name(path), NAMES[path]
    # An enumeration's parameters are Python's, and differ between its versions.
    if not released or isinstance(value, enum.EnumType):
        return
    parameters = list(inspect.signature(value).parameters.values())
    kept = [each for each in parameters if each.name in released]
    assert [each.name for each in kept] == released
    for position, added in enumerate(parameters):
        if added not in kept and added.name[0] != "_":
            assert added.default is not added.empty, f"old calls do not pass {added.name}"
            assert added.kind is added.KEYWORD_ONLY or position >= len(kept), f"{added.name} shifts others"


@pytest.mark.parametrize(
    ("namespace", "names"),
    [
        pytest.param(name, names, marks=[pytest.mark.torch] * ("torch" in name), id=f"{release}-{name}")
        for release, name, names in surface.pinned()
    ],
)
def test_a_namespace_keeps_its_released_names_parameters_and_flags(namespace, names):
    current = surface.current(namespace)
    assert names.keys() - current.keys() == set()
    broken = [
        f"{name} {then}"
        for name, words in names.items()
        for then in words
        if not any(surface.serves(now, then) for now in current[name])
    ]
    assert broken == []


def test_a_call_may_only_gain_defaults_and_optional_parameters():
    released = "run(a,b=,*,c=)"
    for now in released, "run(a=,b=,*,c=)", "run(a,b=,c=)", "run(a,b=,d=,*,e=,c=)":
        assert surface.serves(now, released), now
    for now in "run(a,b,*,c=)", "run(a,d=,b=,*,c=)", "run(a,*,b=,c=)", "run(0,b=,*,c=)", "run(a,b=)":
        assert not surface.serves(now, released), now
    for now in "run(a,b=,*,c=,d)", "start(a,b=,*,c=)", "run":
        assert not surface.serves(now, released), now


@pytest.mark.parametrize("is_offered", [True, False], ids=["offered", "no longer offered"])
@pytest.mark.parametrize("key", ENTRIES, ids=lambda key: key.split()[0])
def test_a_stored_entry_selects_its_kernel(key, is_offered, cache_folder, monkeypatch, caplog):
    shutil.copy(TUNING_V1, tuning.path())
    if not is_offered:
        monkeypatch.setattr(selection, "ranked", lambda problem, gpu: [])
    _, batch, m, n, k = map(int, key.split()[0].split("x"))
    fields = {name: tuple(x) if isinstance(x, list) else x for name, x in ENTRIES[key].items()}
    shapes = {name: Mnk(*fields[name]) for name in ("tile", "warp", "instruction")}

    assert tuning.lookup(packed_problem(batch, m, n, k, "bf16", "NT"), H100) == KernelConfig(
        **fields | shapes
    )
    assert not caplog.records


def test_a_pickled_type_opens_before_the_package_is_imported():
    script = "import pickle, sys; print(type(pickle.loads(bytes.fromhex(sys.argv[1]))).__name__)"
    code = next(code for code in PICKLES if code.startswith("gemm.LinearScaling(") and code.endswith(")"))
    assert output(start(script, PICKLES[code].hex())) == "LinearScaling"


@pytest.mark.parametrize("code", PICKLES, ids=lambda code: code.partition("(")[0])
def test_a_pickled_type_opens(code):
    assert {pickle.loads(PICKLES[code])} == {evaluate(code)}


@pytest.mark.parametrize("code", [code for code in PICKLES if code.endswith("GemmKernel")])
def test_a_kernel_keeps_the_members_of_its_description(code):
    released, kernel = pickle.loads(PICKLES[code]), evaluate(code)
    names = ["family", "Shape", "WarpCount", "kThreadCount", "OutputOp", "ThreadblockSwizzle"]
    assert [each.name for each in dataclasses.fields(released)] == names
    assert [getattr(kernel, name) for name in names] == [getattr(released, name) for name in names]
    assert kernel != dataclasses.replace(released, kThreadCount=1)


def test_the_reduction_kernel_still_unpacks():
    operator = cutlass_py.gemm.device.GemmSplitKParallel(
        *[cutlass_py.float32, cutlass_py.layout.RowMajor] * 3
    )
    output_op, reduction_op = kernel = operator.ReductionKernel
    assert (output_op, reduction_op) == kernel[:] == (operator.EpilogueOutputOp, operator.ReductionOp)
    assert len(kernel) == 2
    assert {kernel} == {cutlass_py.reduction.kernel.ReduceSplitK(kernel.Shape, *kernel)}


def test_a_fragment_is_still_an_ordinary_array():
    fragment = cutlass_py.Array(cutlass_py.half_t, 4)()
    assert repr(fragment) == repr(np.zeros(4, np.float16)) and fragment.flags.owndata
    assert type(fragment + 1) is np.ndarray and type(fragment.sum()) is np.float16
    assert repr(pickle.loads(pickle.dumps(fragment))) == repr(fragment)


def test_a_released_name_is_still_listed_and_starred():
    for scope, _, name in (path.rpartition(".") for path in NAMES if ".torch" not in path):
        if inspect.ismodule(module := pkgutil.resolve_name(scope)):
            assert name in module.__all__ and name in dir(module), f"{scope}.{name}"
