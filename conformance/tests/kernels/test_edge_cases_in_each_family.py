"""Huge grids, odd addresses, overlap and saturation, tried on every kernel family and on the CPU."""

import mmap

import numpy as np
import pytest

from conformance.fuzz.entries import pinned, planned
from conformance.support.hard_values import verify
from conformance.support.libraries import CUPY, NUMPY, Layout
from conformance.support.products import assert_equal, product

FAMILIES = ["wgmma", "mma", "simt", "small"]


def cases(families):
    on_gpu = [pytest.param(CUPY, family, marks=pytest.mark.gpu, id=family) for family in families]
    return pytest.mark.parametrize(("library", "family"), [pytest.param(NUMPY, None, id="cpu"), *on_gpu])


everywhere, tiled = cases(FAMILIES), cases(FAMILIES[:3])


def running(family, split=False):
    def fits(config):
        return (config.split_k > 1) == split

    def run(*arrays, **options):
        config = pinned(family, "hard", fits)(*arrays, **options)._planned.config
        assert config.family == family and fits(config)

    return run if family else planned


@everywhere
def test_more_matrices_than_a_grid_is_deep(library, family):
    verify(library, product(65_537, 2, 8, 8, "f16", "NTN"), "whole", running(family))


@tiled
@pytest.mark.parametrize("axis", ["m", "n"])
def test_more_tiles_than_a_grid_is_high(library, family, axis):
    long = 65_537 * 256 if library.on_gpu else 65_537
    ramp = library.array(np.resize(np.arange(251, dtype="float16"), long))
    one, d = library.array(np.ones((1, 1)), "float16"), library.module.zeros(long, "float16")
    a, b, out = (ramp[:, None], one, d[:, None]) if axis == "m" else (one, ramp[None], d[None])
    running(family)(a, b, out=out)
    assert np.array_equal(library.download(d).view("u2"), library.download(ramp).view("u2"))


@everywhere
@pytest.mark.parametrize("axis", ["batch", "row"])
def test_offsets_beyond_32_bits(library, family, axis):
    """Every array is a few elements of one 9 GB buffer, the rest of which is never touched."""
    batch, rows = 2049, 3
    far = (1 << 32) + (1 << 20)
    steps = (far // (batch - 1), 16, 1) if axis == "batch" else (64, far // (rows - 1), 1)
    try:
        buffer = (
            library.module.empty(2 * far + (1 << 22), "uint8")
            if library.on_gpu
            else sparse(2 * far + (1 << 22))
        )
    except (MemoryError, OSError):
        pytest.skip("needs 9 GB of addresses")
    spacing = 64 if axis == "batch" else 1 << 18
    a, b, c, out = (
        library.view(buffer, "float16", (batch, rows, rows), steps, i * spacing) for i in range(4)
    )
    values = np.random.default_rng(0).integers(-3, 4, (3, batch, rows, rows))
    for array, each in zip((a, b, c), values, strict=True):
        array[...] = library.array(each, "float16")
    running(family)(a, b, c, out=out)
    assert_equal(library, out, values[0] @ values[1] + values[2])


def sparse(size):
    # Unlike NumPy's allocator, this does not ask for huge pages.
    return np.frombuffer(mmap.mmap(-1, size), np.uint8)


@pytest.mark.gpu
@pytest.mark.parametrize("family", FAMILIES)
def test_more_than_2_to_the_31_outputs_in_a_batch(family):
    cupy, batch = CUPY.module, (1 << 19) + 17
    a = cupy.broadcast_to(
        (cupy.arange(batch) % 7 + 1).astype("float16")[:, None, None], (batch, 64, 8)
    ).copy()
    out = cupy.zeros((batch, 64, 64), "float16")
    running(family)(a, cupy.ones((batch, 8, 64), "float16"), out=out)
    assert (out == 8 * a[:, :1, :1]).all()


@everywhere
@pytest.mark.parametrize("layout", [Layout("T", offset=1), Layout(padding=16), Layout(reversed_axis=-2)])
def test_odd_addresses_corners_and_backward_rows(library, family, layout):
    layouts = dict.fromkeys(("a", "b", "c", "out"), layout)
    verify(library, product(2049, 2, 4, 3, "f16", c=(2049, 2, 4), layouts=layouts), "whole", running(family))


@everywhere
def test_a_shared_matrix_an_unread_c_and_a_sum_beyond_the_output_type(library, family):
    a = library.module.broadcast_to(library.array(np.full((8, 256), 32), "float16"), (2049, 8, 256))
    b, out = (
        library.array(np.full(x, y, "float16")) for x, y in [((2049, 256, 8), 32), ((2049, 8, 8), np.nan)]
    )
    running(family)(a, b, out, alpha=1 / 1024, beta=0, out=out)
    assert_equal(library, out, np.full((2049, 8, 8), 256))


@everywhere
def test_a_narrow_integer_output_saturates(library, family):
    verify(library, product(2049, 4, 8, 16, "s8", "NTN", out_type="s8"), "normal", running(family))


@everywhere
def test_c_may_be_the_output(library, family):
    case = product(2049, 8, 8, 8, "f16", c=(2049, 8, 8), options={"beta": -2})
    verify(library, case, "whole", running(family), in_place=True)


@tiled
def test_a_split_sum_meets_c_and_the_activation_once(library, family):
    case = product(1, 8, 8, 16_384, "f16", out_type="f32", c=(1, 8, 8), options={"activation": "relu"})
    verify(library, case, "whole", running(family, split=True), in_place=True)
