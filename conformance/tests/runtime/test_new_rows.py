"""A call at a new M is derived from an earlier one. It must give the driver what a first call would."""

import math
from typing import NamedTuple
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from conformance.support.fake_gpu import FakeGpu
from conformance.support.libraries import PACKED, Layout
from conformance.support.problems import packed_problem
from conformance.support.products import choosing
from cutlass_py.backends.cuda import tuning
from cutlass_py.backends.cuda.common.gpu import H100
from cutlass_py.backends.cuda.families.wgmma.layers import bucket
from cutlass_py.backends.cuda.planning import selection
from cutlass_py.core import elements as e
from cutlass_py.core.arrays import View
from cutlass_py.linalg._calls import Calls
from cutlass_py.linalg._options import Options
from cutlass_py.linalg._recipe import bind

A, B, BIAS, OUT = (i << 44 for i in range(1, 5))


class Layer(NamedTuple):
    n: int = 3072
    k: int = 2048
    element: object = e.bfloat16_t
    a: Layout = PACKED
    b: Layout = Layout("T")
    out: Layout | None = PACKED
    bias: object = None
    """Its element type."""
    options: tuple = ()


def array(address, shape, element, layout=PACKED):
    address += layout.offset * element.size
    return View(address, shape, tuple(layout.strides(shape)), element, 0, True, "cupy", None)


def call(fake, calls, layer, leading, shift=0, out_address=OUT):
    """The launches of one call, the new result's shape, and the windows in which `out` may touch an input."""
    n, k, element = layer[:3]
    a, b = array(A + shift, (*leading, k), element, layer.a), array(B + shift, (k, n), element, layer.b)
    out = layer.out and array(out_address + shift, (*leading, n), element, layer.out)
    bias = layer.bias and array(BIAS + shift, (n,), layer.bias)
    fake.launches = []
    result = calls.run(*bind(a, b, Options(bias=bias, out=out, **dict(layer.options))), out, None)
    return fake.launches, result, newest(calls)._windows


def newest(calls):
    return next(reversed(calls.known.values()))


@pytest.fixture(scope="module", params=[True, False], ids=["patched", "encoded"])
def fake(request, tmp_path_factory):
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("CUTLASS_PY_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield FakeGpu(monkeypatch, maps_take_patches=request.param)


padded = st.builds(Layout, padding=st.sampled_from([0, 64, 1024]), multiple=st.just(64))
layers = st.builds(
    Layer,
    n=st.integers(64, 4000).map(lambda x: 8 * x),
    k=st.integers(512, 4096),
    element=st.sampled_from([e.bfloat16_t, e.half_t]),
    a=padded,
    b=st.builds(Layout, st.sampled_from("TN"), st.sampled_from([0, 64]), st.just(64)),
    out=padded,
    bias=st.sampled_from([None, e.half_t, e.float32]),
    options=st.sampled_from([(), (("activation", "gelu"),), (("alpha", 0.5),), (("batch_invariant", True),)]),
)
rows = st.integers(1, 70) | st.integers(1, 600) | st.integers(1, 20_000)
leading_axes = st.one_of(
    st.tuples(rows), st.tuples(st.integers(1, 4), rows), st.tuples(rows, st.just(1)), st.just((2, 1, 3))
)


def assert_as_first_calls(fake, layer, shapes):
    calls = Calls()
    for leading in shapes:
        assert call(fake, calls, layer, leading) == call(fake, Calls(), layer, leading)


@given(layers, st.booleans(), st.lists(leading_axes, min_size=4, max_size=12, unique=True))
def test_a_layer_launches_the_same_bytes_in_any_order(fake, layer, has_out, shapes):
    layer = layer if has_out else layer._replace(out=None, n=layer.n // 64 * 64)
    assert_as_first_calls(fake, layer, shapes)


@pytest.mark.parametrize(
    "layer",
    [
        Layer(n=64, k=96),
        Layer(a=Layout(offset=1)),
        Layer(a=Layout("T")),
        Layer(a=Layout("H"), out=None),
        Layer(out=Layout(padding=1)),
        Layer(out=Layout(step=2)),
        Layer(element=e.float32),
    ],
)
def test_so_does_any_other_product(fake, layer):
    assert_as_first_calls(fake, layer, [(70,), (2, 3), (0,), (1,), (300,), (), (3, 0), (5, 1)])


def test_layouts_that_take_turns_are_not_confused(fake):
    layouts = PACKED, Layout(padding=64), Layout(offset=8), Layout(offset=1)
    variants = [Layer(a=x) for x in layouts] + [Layer(out=x) for x in (*layouts, None)]
    variants += [Layer(b=PACKED), Layer(element=e.half_t), Layer(bias=e.float32), Layer(bias=e.bfloat16_t)]
    calls = Calls()
    for m in 40, 41, 500:
        for layer in variants[1:]:
            assert call(fake, calls, layer, (m,))[:2] == call(fake, Calls(), layer, (m,))[:2]


@given(layers, st.lists(rows, min_size=3, max_size=6, unique=True))
def test_it_is_the_launch_of_the_chosen_kernels_route(fake, layer, ms):
    """The tiles, which may be a few more, and the hints to L2 are the bucket's. They change no result."""
    calls = Calls()
    for m in ms:
        (actual,), *_ = call(fake, calls, layer, (m,))
        assert newest(calls)._plan._series
        with choosing(selection.choose):
            (exact,), *_ = call(fake, Calls(), layer, (m,))
            (rounded,), *_ = call(fake, Calls(), layer, (bucket(m) if m > 1 else m,))
        pairs = zip(exact.arguments, rounded.arguments, strict=True)
        assert actual == exact._replace(
            dimensions=rounded.dimensions,
            arguments=[y if x[0] in ("TileGrid", "Hints") else x for x, y in pairs],
        )


def test_a_bucket_covers_its_rows_and_few_more():
    assert all(
        m <= bucket(m) <= 64 * math.ceil(m / 64) and bucket(m) < m + max(8, m / 16) for m in range(1, 5000)
    )


def test_repeats_at_new_addresses_do_not_disturb_each_other(fake):
    calls, layer = Calls(), Layer(bias=e.float32)
    for shift, m in enumerate([300, 301, 302, 301, 300, 302, 301]):
        expected = call(fake, Calls(), layer, (m,), shift << 20)
        assert call(fake, calls, layer, (m,), shift << 20)[0] == expected[0]


def test_only_the_first_call_is_checked_and_ranked(fake):
    calls = Calls()
    call(fake, calls, Layer(), (300,))
    with mock.patch.object(calls, "make", None), mock.patch.multiple(selection, choose=None, planner=None):
        for leading in (2,), (4, 100), (9, 1), (5000,):
            call(fake, calls, Layer(), leading)


def test_an_out_that_only_the_new_rows_overlap_is_written_by_a_copy(fake):
    calls, layer = Calls(), Layer()
    beyond = A + 100 * layer.k * 2
    for m, count in (100, 1), (101, 2), (99, 1):
        launches, *_ = call(fake, calls, layer, (m,), out_address=beyond)
        assert len(launches) == count
        assert launches == call(fake, Calls(), layer, (m,), out_address=beyond)[0]


def test_a_tuned_kernel_is_used_at_its_m_alone(fake, cache_folder):
    calls, layer = Calls(), Layer()
    call(fake, calls, layer, (300,))
    problems = {m: packed_problem(1, m, layer.n, layer.k) for m in (301, 302, 303)}
    tuned = selection.ranked(problems[302], H100)[-1][1]
    tuning.store(problems[302], H100, tuned)
    for m, problem in problems.items():
        call(fake, calls, layer, (m,))
        expected = tuned if m == 302 else selection.choose(problem, H100)
        assert newest(calls).config == expected


def test_too_many_rows_are_refused(fake):
    calls = Calls()
    call(fake, calls, Layer(), (300,))
    with pytest.raises(ValueError, match="m is 2147483648, but the limit"):
        call(fake, calls, Layer(), (1 << 31,))
