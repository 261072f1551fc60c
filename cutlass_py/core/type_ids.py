"""The library's run-time names for what templates say with types."""

from typing import Any

from .blocked_layouts import ColumnMajorInterleaved, RowMajorInterleaved
from .elements import ELEMENT_TYPES, ElementType
from .layouts import ColumnMajor, RowMajor
from .status import ScopedEnum


class LayoutTypeID(ScopedEnum):
    """A layout, as a run-time value."""

    kUnknown = 0
    """Any layout, in a query."""
    kColumnMajor = 1
    """Each column is contiguous."""
    kRowMajor = 2
    """Each row is contiguous."""
    kColumnMajorInterleavedK4 = 3
    """Columns in groups of 4, within which the 4 elements of a row are neighbours."""
    kRowMajorInterleavedK4 = 4
    """Rows in groups of 4, within which the 4 elements of a column are neighbours."""
    kColumnMajorInterleavedK16 = 5
    """Columns in groups of 16, within which the 16 elements of a row are neighbours."""
    kRowMajorInterleavedK16 = 6
    """Rows in groups of 16, within which the 16 elements of a column are neighbours."""
    kTensorNCHW = 7
    """Images, by batch, channel, row and column; columns vary fastest."""
    kTensorNHWC = 8
    """Images, by batch, row, column and channel; channels vary fastest."""
    kInvalid = 9
    """Not set, or not recognised."""


class NumericTypeID(ScopedEnum):
    """An element type, as a run-time value. Types newer than CUTLASS 2.0 come after `kInvalid`."""

    kUnknown = 0
    """Any type, in a query."""
    kVoid = 1
    """No data."""
    kB1 = 2
    """A single bit."""
    kU4 = 3
    """An unsigned integer of 4 bits."""
    kU8 = 4
    """An unsigned integer of 8 bits."""
    kU16 = 5
    """An unsigned integer of 16 bits."""
    kU32 = 6
    """An unsigned integer of 32 bits."""
    kU64 = 7
    """An unsigned integer of 64 bits."""
    kS4 = 8
    """A signed integer of 4 bits."""
    kS8 = 9
    """A signed integer of 8 bits."""
    kS16 = 10
    """A signed integer of 16 bits."""
    kS32 = 11
    """A signed integer of 32 bits."""
    kS64 = 12
    """A signed integer of 64 bits."""
    kF16 = 13
    """IEEE half precision, 16 bits."""
    kF32 = 14
    """IEEE single precision, 32 bits."""
    kF64 = 15
    """IEEE double precision, 64 bits."""
    kCF16 = 16
    """A complex number of two 16-bit floats."""
    kCF32 = 17
    """A complex number of two 32-bit floats."""
    kCF64 = 18
    """A complex number of two 64-bit floats."""
    kCS4 = 19
    """A complex number of two signed 4-bit integers."""
    kCS8 = 20
    """A complex number of two signed 8-bit integers."""
    kCS16 = 21
    """A complex number of two signed 16-bit integers."""
    kCS32 = 22
    """A complex number of two signed 32-bit integers."""
    kCS64 = 23
    """A complex number of two signed 64-bit integers."""
    kCU4 = 24
    """A complex number of two unsigned 4-bit integers."""
    kCU8 = 25
    """A complex number of two unsigned 8-bit integers."""
    kCU16 = 26
    """A complex number of two unsigned 16-bit integers."""
    kCU32 = 27
    """A complex number of two unsigned 32-bit integers."""
    kCU64 = 28
    """A complex number of two unsigned 64-bit integers."""
    kInvalid = 29
    """Not set, or not recognised."""
    kBF16 = 30
    """bfloat16: single precision's range, with 8 significant bits."""
    kTF32 = 31
    """TensorFloat-32: stored as single precision, multiplied with 11 significant bits."""
    kFE4M3 = 32
    """An 8-bit float with 4 exponent bits, whose largest value is 448."""
    kFE5M2 = 33
    """An 8-bit float with 5 exponent bits, whose largest finite value is 57344."""


class ComplexTransform(ScopedEnum):
    """What happens to a complex operand as it is read."""

    kNone = 0
    """Nothing."""
    kConjugate = 1
    """Its imaginary parts change sign."""


class OperationKind(ScopedEnum):
    """What an operation computes."""

    kGemm = 0
    """A matrix product."""
    kInvalid = 1
    """Not set, or not recognised."""


class ScalarPointerMode(ScopedEnum):
    """Where alpha and beta are."""

    kHost = 0
    """In host memory; they are read when the operation is called."""
    kDevice = 1
    """In GPU memory; the kernel reads them, so earlier work on the stream may set them."""
    kInvalid = 2
    """Not set, or not recognised."""


class SplitKMode(ScopedEnum):
    """How blocks that share one tile's range of K add up their partial sums."""

    kNone = 0
    """K is not split."""
    kSerial = 1
    """They take turns, within one kernel."""
    kParallel = 2
    """They write to a workspace, which a second kernel sums."""
    kParallelSerial = 3
    """Both: groups take turns, and a second kernel sums the groups."""
    kInvalid = 4
    """Not set, or not recognised."""


class OpcodeClassID(ScopedEnum):
    """Which of the GPU's units multiplies: an operator class, as a run-time value."""

    kSimt = 0
    """Ordinary multiply-adds."""
    kTensorOp = 1
    """Tensor cores, through their native instruction."""
    kWmmaTensorOp = 2
    """Tensor cores, through the WMMA interface."""
    kInvalid = 3
    """Not set, or not recognised."""


class GemmKind(ScopedEnum):
    """How a GEMM finds its matrices, and so which configuration and arguments it takes."""

    kGemm = 0
    """One product."""
    kBatched = 1
    """Many products, whose matrices lie a fixed stride apart."""
    kArray = 2
    """Many products, with a pointer for each matrix."""
    kPlanarComplex = 3
    """One complex product, with real and imaginary parts in separate matrices."""
    kPlanarComplexBatched = 4
    """Many planar complex products, a fixed stride apart."""
    kInvalid = 5
    """Not set, or not recognised."""


NUMERIC_TYPE_IDS: dict[ElementType, NumericTypeID] = {
    element: NumericTypeID[f"k{element.short_name.upper()}"] for element in ELEMENT_TYPES
}
LAYOUT_TYPE_IDS: dict[Any, LayoutTypeID] = {
    RowMajor: LayoutTypeID.kRowMajor,
    ColumnMajor: LayoutTypeID.kColumnMajor,
    ColumnMajorInterleaved(4): LayoutTypeID.kColumnMajorInterleavedK4,
    RowMajorInterleaved(4): LayoutTypeID.kRowMajorInterleavedK4,
    ColumnMajorInterleaved(16): LayoutTypeID.kColumnMajorInterleavedK16,
    RowMajorInterleaved(16): LayoutTypeID.kRowMajorInterleavedK16,
}
