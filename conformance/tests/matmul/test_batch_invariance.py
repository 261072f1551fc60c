"""`batch_invariant=True`: every kernel that it admits, and the CPU, give the model's bits."""

import dataclasses
import functools

import numpy as np
import pytest

import cutlass_py as cutlass
from conformance.recordings.bits import problems
from conformance.support.composites import planned
from conformance.support.hard_values import KINDS, Values, arguments, assert_same_bits, call, compute, verify
from conformance.support.libraries import NUMPY, TORCH_CPU, TORCH_CUDA, Layout, Placed, on, on_each_device
from conformance.support.problems import packed_problem
from conformance.support.products import OPERAND_TYPES, TYPES, forced, product
from cutlass_py import reference
from cutlass_py.backends.cuda.common import invariance
from cutlass_py.backends.cuda.common.gpu import H100, TYPICAL_GPUS
from cutlass_py.backends.cuda.families import small
from cutlass_py.backends.cuda.planning import selection
from cutlass_py.backends.problem import UnsupportedError

INVARIANT = {"batch_invariant": True}

# Types that share their kernels' code take the tiles in turn.
TWINS = [["f16", "bf16"], ["e4m3", "e5m2"], ["s8", "u8"], ["tf32"], ["f32"], ["f64"], ["c64"], ["c128"]]


def invariant(*arguments):
    """Its output has the accumulator's type, which shows every bit of the sums."""
    problem = packed_problem(*arguments)
    return dataclasses.replace(
        problem, d=problem.d._replace(element=problem.accumulator), batch_invariant=True
    )


def sizes(type, family):
    """Batch, m, n and k. The tiles have edges, and K ends inside a block and inside fp8's chain."""
    if family == "small":
        return 37, 19, 24, 40
    depths = {"tf32": 76, "f32": 44, "f64": 44, "c64": 20, "c128": 20}
    return (
        (1, 136, 136, depths[type])
        if type in ("f64", "c64", "c128")
        else (1, 264, 264, depths.get(type, 168))
    )


def every_kernel():
    for twins in TWINS:
        tiled, whole = (invariant(*sizes(twins[0], family), twins[0]) for family in ("tiled", "small"))
        configs = [config for _, config in selection.ranked(tiled, H100)]
        configs += [x for x in small.configurations(whole, H100) if invariance.adds_in_order(whole, x)]
        # A cluster's shape is a run-time argument.
        kernels = {}
        for config in sorted(configs, key=repr):
            kernels.setdefault(dataclasses.replace(config, cluster=(1, 1)), []).append(config)
        for turn, (kernel, variants) in enumerate(kernels.items()):
            type = twins[turn % len(twins)]
            yield pytest.param(type, variants, id=f"{type}-{kernel.family}-{kernel.tile}-{turn}")


@functools.lru_cache(maxsize=32)
def modelled(type, size, kind):
    wide = "f32" if type in ("f16", "bf16", "e4m3", "e5m2") else None
    case = product(*size, type, "NTN", out_type=wide, options=INVARIANT)
    arrays, options = arguments(case, kind)
    return case, arrays, options, call(reference.matmul, arrays, options)


def kinds(type):
    return KINDS[1:2] if type in ("s8", "u8") else KINDS[1:]


@pytest.mark.gpu
@pytest.mark.parametrize(("type", "configs"), list(every_kernel()))
def test_kernel_gives_the_bits_of_the_model(type, configs):
    for turn, kind in enumerate(kinds(type) * (len(configs) if len(kinds(type)) == 1 else 1)):
        config, size = configs[turn % len(configs)], sizes(type, configs[0].family)
        case, arrays, options, expected = modelled(type, size, kind)
        try:
            assert_same_bits(compute(TORCH_CUDA, case, arrays, options, forced(config)), expected)
        except AssertionError as error:
            pytest.fail(f"on {kind} values, {error}", pytrace=False)


@pytest.mark.parametrize("type", OPERAND_TYPES)
def test_cpu_gives_the_bits_of_the_model(type):
    layouts = {"a": Layout("T", offset=1), "b": Layout(padding=3, reversed_axis=-2), "out": Layout("T")}
    for name, (case, kind) in problems().items():
        if name.startswith((f"{type}-normal", f"{type}-special")):
            verify(NUMPY, dataclasses.replace(case, layouts=layouts), kind)


@on(TORCH_CPU)
def test_a_plan_on_tensors_gives_them_too(library):
    verify(library, product((2, 3), 9, 17, 200, "bf16", options=INVARIANT), "spread", planned)


@on_each_device
@pytest.mark.parametrize("type", ["f16", "bf16", "tf32", "e4m3", "f32", "f64", "c64"])
def test_a_row_depends_on_its_own_inputs_alone(library, type):
    # On a GPU, sizes at which `matmul` would otherwise split K, or take the small family.
    rows, k, many = (300, 4100, 2100) if library.on_gpu else (20, 140, 5)
    options = INVARIANT | {"tf32": type == "tf32", "activation": None if type == "c64" else "silu"}
    options["out_dtype"] = TYPES[type if type in ("f64", "c64") else "f32"]

    def run(a, b, layout=None):
        a, b = (Placed(library, x, layout or Layout()).array for x in (a, b))
        return library.download(cutlass.matmul(a, b, **options))

    a, b = (Values(len(shape)).draw("normal", shape, TYPES[type]) for shape in [(rows, k), (1, k, 24)])
    whole = run(a, b)[0]
    assert_same_bits(run(a[7], b)[0], whole[7])
    assert_same_bits(run(a[::-1], b, Layout("T", offset=1))[0], whole[::-1])
    assert_same_bits(run(a.reshape(5, -1, k), b[[0] * 5]).reshape(whole.shape), whole)
    assert_same_bits(run(a, b[0, :, 3]), whole[:, 3])

    a, b = a[:4, :21], b[:, :21, :4]
    assert_same_bits(run(np.tile(a, (many, 1, 1)), b[[0] * many])[-1], run(a, b)[0])


@pytest.mark.gpu
@pytest.mark.parametrize("size", [(1, 72, 136, 16_392), (1, 1024, 1024, 512), (4096, 16, 16, 16)])
def test_by_default_a_call_repeats_its_bits(size):
    arrays, options = arguments(product(*size, "bf16", out_type="f32"), "spread")
    arrays = {name: TORCH_CUDA.array(values) for name, values in arrays.items()}
    first, *rest = (TORCH_CUDA.download(call(cutlass.matmul, arrays, options)) for _ in range(10))
    for each in rest:
        assert_same_bits(each, first)


@pytest.mark.parametrize(
    "gpu", [gpu for gpu in TYPICAL_GPUS.values() if gpu is not H100], ids=lambda x: x.name
)
def test_a_gpu_that_has_not_been_recorded_is_refused(gpu):
    with pytest.raises(UnsupportedError, match=f"batch_invariant.*recorded.*{gpu.name}"):
        selection.choose(invariant(1, 64, 64, 64), gpu)


@pytest.mark.parametrize("type", OPERAND_TYPES)
def test_k_is_never_split(type):
    split = selection.choose(packed_problem(1, 64, 64, 65_536, type), H100)
    problem = invariant(1, 64, 64, 65_536, type)
    assert split.split_k > 1
    assert {config.split_k for _, config in selection.ranked(problem, H100)} == {1}
    with pytest.raises(UnsupportedError, match="batch-invariant order"):
        selection.check(problem, split, H100)
