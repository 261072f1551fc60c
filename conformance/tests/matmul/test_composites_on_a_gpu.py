"""What only a GPU can get wrong in grouped, quantized and gated products: order, waiting and memory."""

import numpy as np
import pytest

import cutlass_py as cutlass
from conformance.support.composites import Codes, Composite, verify
from conformance.support.libraries import CUPY, TORCH_CUDA, Layout, on, on_hopper
from conformance.support.products import assert_equal, whole_values
from conformance.support.streams import new_stream


@on(CUPY)
@pytest.mark.parametrize("divides", ["m", "k"])
def test_thousands_of_small_groups(library, divides):
    ends = tuple(np.random.default_rng(0).integers(0, 4, 2500).cumsum().tolist())
    m, k, order = (4000, 72, "N") if divides == "m" else (24, 4000, "T")
    verify(library, Composite(m, 16, k, ends=ends, divides=divides, layouts={"a": Layout(order)}))


@on(TORCH_CUDA)
@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_groups_may_lie_beyond_2_to_the_31_elements(library, dtype):
    torch, (x, w) = library.module, whole_values((200, 64), (3, 64, 64))
    memory = torch.empty(2**31 + 2**25, dtype=library.dtype(dtype), device=library.device)
    matrices = memory.as_strided(w.shape, (2**30, 64, 1)).copy_(library.array(w, dtype))
    rows = memory.as_strided(x.shape, (2**31 // 198 // 64 * 64, 1), 2**15)
    left, offsets = library.array(x, dtype), library.array([70, 71, 200], "int32")
    spans = slice(70), slice(70, 71), slice(71, 200)

    expected = np.vstack([x[span] @ matrix for span, matrix in zip(spans, w, strict=True)])
    assert_equal(library, cutlass.grouped_matmul(left, matrices, offsets, out=rows), expected.astype(dtype))
    expected = np.stack([x[span].T @ x[span] for span in spans])
    result = cutlass.grouped_matmul(left.T, rows.copy_(left), offsets, out=matrices)
    assert_equal(library, result, expected.astype(dtype))


@on(CUPY)
def test_a_kernel_waits_for_the_offsets_codes_and_scales_of_the_one_before(library):
    """A launch overlaps the end of the last, and in a graph nothing comes between them."""
    x, w = (library.array(np.ones(shape), "bfloat16") for shape in [(64, 1024), (2, 512, 1024)])
    marks, ones = library.array(np.zeros((2, 4096)), "int8"), library.array(np.ones(4096), "int8")

    def step():
        results = [cutlass.grouped_matmul(x, w.mT, cutlass.matmul(marks, ones))]
        results.append(cutlass.matmul(x, cutlass.quantize(w[0], "int8", (1, 128)).T))
        for blocks in [(1, None)] * 2, [(1, 128), (128, 128)]:
            a, b = map(cutlass.quantize, (x, w[0]), [cutlass.float_e4m3_t] * 2, blocks)
            results.append(cutlass.matmul(a, b.T))
        return results

    step()
    stream, current = new_stream(library)
    library.module.cuda.Device().synchronize()
    with current:
        stream.begin_capture()
        grouped, *scaled = step()
        graph = stream.end_capture()
        for value, end in (2, 9), (-4, 50), (1, 0):
            x[...], w[...], marks[...] = value, value, 0
            marks[1, :end] = 1
            graph.launch()
            expected = np.full((64, 512), 1024 * value**2)
            assert_equal(library, grouped, expected * (np.arange(64) < end)[:, None])
            for result in scaled:
                assert_equal(library, result, expected)


@on_hopper
@on(TORCH_CUDA)
@pytest.mark.parametrize(
    ("a", "b"),
    [
        (None, Codes("int4", (1, 128))),
        (None, Codes("int8", (1, None))),
        (Codes("float8_e4m3fn", (1, None)), Codes("float8_e4m3fn", (1, None))),
        (Codes("float8_e4m3fn", (1, 128)), Codes("float8_e4m3fn", (128, 128))),
    ],
    ids=["int4", "int8", "fp8 by row", "fp8 by block"],
)
def test_no_copy_of_the_weights_is_allocated(library, a, b):
    torch = library.module
    x, w = (torch.ones(shape, device="cuda").bfloat16() for shape in [(16, 2048), (2, 4096, 2048)])
    x = cutlass.quantize(x, a.type, a.block) if a else x
    one, both = (cutlass.quantize(each, b.type, b.block).mT for each in (w[0], w))
    offsets = torch.tensor([3, 16], device="cuda")
    for call, expected in [
        (lambda: cutlass.matmul(x, one), 2048),
        (lambda: cutlass.grouped_matmul(x, both, offsets, gated=True), 2048**2),
    ]:
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        result = call()
        assert torch.cuda.max_memory_allocated() - before < w[0].numel() // 2
        assert (result == expected).all()
