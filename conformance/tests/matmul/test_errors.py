"""Bad input is refused before anything is written, by an error that names the argument and the values."""

import numpy as np
import pytest

import cutlass_py as cutlass
from conformance.support.libraries import (
    NUMPY,
    TORCH_CPU,
    TORCH_CUDA,
    on,
    on_every_library,
    on_gpu_libraries,
    poisoned,
)


def assert_refused(library, error, words, entry=None, **changes):
    """A good call with `changes`, in which a tuple stands for ones of that shape, raises `error`."""
    out = poisoned(library, (2, 13, 17), "float32")
    arguments = {"a": (2, 13, 11), "b": (2, 11, 17), "out": out.array} | changes
    for name, value in arguments.items():
        if isinstance(value, tuple):
            arguments[name] = library.array(np.ones(value), "float32")
    with pytest.raises(error) as raised:
        (entry or cutlass.matmul)(arguments.pop("a"), arguments.pop("b"), **arguments)
    for word in words:
        raised.match(rf"\b{word}\b")
    assert out.is_untouched()


BAD_ARGUMENTS = {
    "inner-sizes": ({"b": (2, 19, 17)}, ValueError, ["a", "b", "11", "19"]),
    "batches": ({"b": (3, 11, 17)}, ValueError, ["a", "b", "2", "3"]),
    "scalar-operand": ({"a": ()}, ValueError, ["a"]),
    "list-operand": ({"b": [[1.0] * 17] * 11}, TypeError, ["b", "list"]),
    "missing-operand": ({"a": None}, TypeError, ["a"]),
    "c-shape": ({"c": (13, 19)}, ValueError, ["c", "19", "17"]),
    "c-larger-than-result": ({"c": (3, 2, 13, 17)}, ValueError, ["c", "3"]),
    "bias-shape": ({"bias": (13,)}, ValueError, ["bias", "13", "17"]),
    "scalar-bias": ({"bias": np.float32(1)}, TypeError, ["bias", "array", "scalar"]),
    "small-out": ({"out": (2, 13, 16)}, ValueError, ["out", "16", "17"]),
    "out-without-batch": ({"out": (13, 17)}, ValueError, ["out", "2"]),
    "list-out": ({"out": []}, TypeError, ["out", "list"]),
    "conflicting-out-dtype": ({"out_dtype": np.float16}, (TypeError, ValueError), ["out", "out_dtype"]),
    "unknown-out-dtype": ({"out": None, "out_dtype": "float128s"}, TypeError, ["out_dtype"]),
    "beta-without-c": ({"beta": 2}, ValueError, ["beta", "c"]),
    "text-alpha": ({"alpha": "2"}, TypeError, ["alpha"]),
    "array-alpha": ({"alpha": (2, 13, 17)}, TypeError, ["alpha"]),
    "complex-alpha": ({"alpha": 1j}, (TypeError, ValueError), ["alpha"]),
    "unknown-activation": ({"activation": "swish"}, ValueError, ["activation", "swish", "silu"]),
    "inputs-without-epilogue": ({"epilogue_inputs": [1.0]}, ValueError, ["epilogue_inputs"]),
    "uncallable-epilogue": ({"epilogue": "relu"}, TypeError, ["epilogue"]),
}


@on_every_library
@pytest.mark.parametrize("entry", ["matmul", "MatmulPlan"])
@pytest.mark.parametrize("fault", BAD_ARGUMENTS)
def test_bad_argument(library, entry, fault):
    changes, error, words = BAD_ARGUMENTS[fault]
    assert_refused(library, error, words, getattr(cutlass, entry), **changes)


@on_every_library
@pytest.mark.parametrize(
    ("a", "b"),
    [("float32", "float64"), ("float16", "bfloat16"), ("int8", "float16"), ("int32",) * 2, ("bool",) * 2],
)
def test_types_that_differ_or_have_no_product(library, a, b):
    arrays = {"a": library.array(np.ones((2, 13, 11)), a), "b": library.array(np.ones((2, 11, 17)), b)}
    assert_refused(library, TypeError, ["a"], **arrays)


@on_every_library
@pytest.mark.parametrize("strides", [(0, 17, 1), (221, 16, 1), (221, 17, 0), (220, 17, 1)], ids=str)
def test_out_that_overlaps_itself(library, strides):
    raw = poisoned(library, (2, 13, 17), "float32")
    assert_refused(
        library, ValueError, ["out"], out=library.view(raw.buffer, "float32", raw.shape, strides, 0)
    )
    assert raw.is_untouched()


@on_every_library
def test_complex_values_are_not_cut_to_real_ones(library):
    a, b, c = (library.array(np.ones(shape), "complex64") for shape in [(2, 13, 11), (11, 17), (13, 17)])
    assert_refused(library, TypeError, [], a=a, b=b)
    assert_refused(library, TypeError, ["c"], c=c)
    assert_refused(library, (TypeError, ValueError), ["relu"], a=a, b=b, out=None, activation="relu")


def test_read_only_out():
    out = np.zeros((2, 13, 17), np.float32)
    cutlass.matmul(np.zeros((2, 13, 11), np.float32), np.ones((2, 11, 17), np.float32), out=out)
    out.flags.writeable = False  # An earlier, good call with the same layout must not vouch for this one.
    assert_refused(NUMPY, ValueError, ["out", "read-only"], out=out)
    assert not out.any()


def test_masked_array():
    assert_refused(NUMPY, TypeError, ["a", "mask"], a=np.ma.ones((2, 13, 11), np.float32))


def test_stream_for_arrays_on_the_cpu():
    assert_refused(NUMPY, ValueError, ["stream"], stream=7)


@on_gpu_libraries
@pytest.mark.parametrize("name", ["a", "b", "c", "bias", "out"])
def test_mixed_devices(library, name):
    shape = {"a": (2, 13, 11), "b": (2, 11, 17)}.get(name, (2, 13, 17))
    assert_refused(library, ValueError, [name, "CPU", "GPU"], **{name: np.ones(shape, np.float32)})


@on(TORCH_CPU, TORCH_CUDA)
@pytest.mark.parametrize("name", ["b", "bias", "out"])
def test_tensor_that_requires_a_gradient(library, name):
    torch = library.module
    shapes = {"a": (2, 13, 11), "b": (2, 11, 17), "bias": (17,), "out": (2, 13, 17)}
    arrays = {each: torch.ones(shape, device=library.device) for each, shape in shapes.items()}
    cutlass.matmul(**arrays)
    arrays[name].requires_grad_()
    assert_refused(library, ValueError, [name, "gradient"], **arrays)


@on(TORCH_CPU, TORCH_CUDA)
def test_tensor_whose_memory_is_not_its_values(library):
    b = library.module.ones((11, 17), device=library.device)
    assert_refused(library, TypeError, ["b", "sparse"], b=b.to_sparse())
    for options in {}, {"epilogue": np.negative}:
        assert_refused(library, ValueError, ["b", "meta"], b=b.to("meta"), **options)
        assert_refused(library, ValueError, ["bias", "meta"], bias=b[0].to("meta"), **options)
