"""The array libraries behind one interface, and arrays placed in poisoned buffers between guard bands."""

import math
from dataclasses import dataclass

import ml_dtypes  # noqa: F401 (gives NumPy the names of bfloat16 and the fp8 types)
import numpy as np
import pytest

POISON = 0xFF  # NaN in every floating-point type.
GUARD_BYTES = 1024  # A multiple of every alignment.


class NumPy:
    name = "numpy"
    on_gpu = False
    has_negative_strides = True

    def __repr__(self):
        return self.name

    @property
    def marks(self):
        return [pytest.mark.gpu] * self.on_gpu + [pytest.mark.torch] * self.name.startswith("torch")

    @property
    def module(self):
        return pytest.importorskip(self.name.partition("-")[0])

    def has(self, dtype):
        return True

    def dtype(self, dtype):
        return np.dtype(dtype)

    def owns(self, array):
        return type(array) is self.module.ndarray

    def upload(self, raw):
        # NumPy promises 16-byte alignment, which is all that a kernel can use.
        return raw.copy()

    def download(self, array):
        return np.array(array)

    def view(self, raw, dtype, shape, strides, offset):
        """An array over the bytes `raw`. Strides, none negative, and offset are in elements."""
        size = np.dtype(dtype).itemsize
        return np.ndarray(shape, dtype, raw, offset * size, [stride * size for stride in strides])

    def array(self, values, dtype=None):
        """A packed copy of `values` in this library."""
        return Placed(self, np.asarray(values, dtype)).array

    def full(self, shape, value, dtype="float32"):
        """`value` may be an array that broadcasts to `shape`."""
        return self.array(np.broadcast_to(value, shape), dtype)


class CuPy(NumPy):
    name = "cupy"
    on_gpu = True

    def has(self, dtype):
        return not np.dtype(dtype).name.startswith("float8")

    def upload(self, raw):
        return self.module.asarray(raw)

    def download(self, array):
        return array.get()

    def view(self, raw, dtype, shape, strides, offset):
        size = np.dtype(dtype).itemsize
        steps = tuple(stride * size for stride in strides)
        return self.module.ndarray(shape, np.dtype(dtype), raw.data + offset * size, steps)


class Torch(NumPy):
    has_negative_strides = False

    def __init__(self, device):
        self.name, self.device, self.on_gpu = f"torch-{device}", device, device == "cuda"

    def dtype(self, dtype):
        return getattr(self.module, np.dtype(dtype).name)

    def owns(self, array):
        return type(array) is self.module.Tensor and array.device.type == self.device

    def upload(self, raw):
        return self.module.tensor(raw, device=self.device)

    def download(self, array):
        dtype = np.dtype(str(array.dtype).removeprefix("torch."))
        packed = self.module.empty(array.numel() + 1, dtype=array.dtype)
        packed[:-1].view(array.shape).copy_(array)
        return packed.view(self.module.uint8).numpy().view(dtype)[:-1].reshape(tuple(array.shape))

    def view(self, raw, dtype, shape, strides, offset):
        return raw.view(self.dtype(dtype)).as_strided(shape, strides, offset)


NUMPY, TORCH_CPU, CUPY, TORCH_CUDA = NumPy(), Torch("cpu"), CuPy(), Torch("cuda")


def on(*libraries):
    """Runs a test once for each of `libraries`, which it takes as `library`."""
    return pytest.mark.parametrize("library", [pytest.param(x, marks=x.marks, id=x.name) for x in libraries])


def on_hopper(test):
    return pytest.mark.gpu(pytest.mark.usefixtures("hopper")(test))


on_every_library = on(NUMPY, TORCH_CPU, CUPY, TORCH_CUDA)
on_each_device = on(NUMPY, TORCH_CUDA)
on_gpu_libraries = on(CUPY, TORCH_CUDA)


@dataclass(frozen=True)
class Layout:
    """How an array lies in its buffer. The default is packed, aligned and row-major."""

    order: str = "N"
    """N is row-major and T column-major. H puts the rows outside the inner batch axis, as attention does."""
    padding: int = 0
    """Elements added to the leading dimension."""
    multiple: int = 1
    """The leading dimension is then rounded up to a multiple of this."""
    step: int = 1
    """Elements between neighbours on the fastest axis."""
    offset: int = 0
    """Elements by which the array misses an aligned address."""
    reversed_axis: int | None = None
    """An axis that runs backwards, in the libraries that allow it."""

    def strides(self, shape):
        axes = list(range(len(shape)))  # Slowest first.
        if self.order == "T" and len(shape) >= 2:
            axes[-2:] = axes[-1], axes[-2]
        if self.order == "H" and len(shape) >= 3:
            axes[-3:-1] = axes[-2], axes[-3]
        strides, stride = [0] * len(shape), self.step
        for axis in reversed(axes):
            strides[axis] = stride
            stride *= max(shape[axis], 1)
            if axis == axes[-1]:
                stride = math.ceil((stride + self.padding) / self.multiple) * self.multiple
        return strides


PACKED = Layout()


class Placed:
    """`array` holds `values` in `library`, and every other byte of its buffer is poison."""

    def __init__(self, library, values, layout=PACKED):
        self.library, self.layout = library, layout
        self.dtype, self.shape = values.dtype, values.shape
        self.strides = layout.strides(self.shape)
        span = 1 + sum(
            max(extent - 1, 0) * step for extent, step in zip(self.shape, self.strides, strict=True)
        )
        self.before = np.full((layout.offset + span) * values.itemsize + 2 * GUARD_BYTES, POISON, np.uint8)
        self._view(NUMPY, self.before)[...] = values
        self.buffer = library.upload(self.before)
        self.array = self._view(library, self.buffer)

    def read(self):
        """The array's values now. Fails if anything around them has changed."""
        raw = self.library.download(self.buffer)
        values = self._view(NUMPY, raw).copy()
        self._view(NUMPY, raw)[...] = self._view(NUMPY, self.before)
        stray = np.flatnonzero(raw != self.before) - GUARD_BYTES
        assert not stray.size, f"{stray.size} bytes outside the array were written, at offsets {stray}"
        return values

    def is_untouched(self):
        return np.array_equal(self.library.download(self.buffer), self.before)

    def _view(self, library, raw):
        offset = GUARD_BYTES // self.dtype.itemsize + self.layout.offset
        array = library.view(raw, self.dtype, self.shape, self.strides, offset)
        if self.layout.reversed_axis is None or not self.shape or not self.library.has_negative_strides:
            return array
        return array[
            (slice(None),) * (self.layout.reversed_axis % len(self.shape)) + (slice(None, None, -1),)
        ]


def poisoned(library, shape, dtype, layout=PACKED):
    """An output that shows which of its elements were never written."""
    dtype = np.dtype(dtype)
    values = np.full(math.prod(shape) * dtype.itemsize, POISON, np.uint8).view(dtype).reshape(shape)
    return Placed(library, values, layout)


class Lent:
    """An array with nothing but DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()
