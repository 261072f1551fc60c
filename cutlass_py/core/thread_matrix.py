"""A matrix in one thread's registers."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np

from .coord import CoordLike
from .instantiation import at_least, whole_element
from .layouts import RowMajor
from .named_coords import MatrixCoord
from .shapes import Array
from .template import Object, TypeValue, static_assert
from .tensor_ref import TensorRef
from .tensor_view import TensorView


class ThreadMatrix(Object):
    _type: ClassVar[Matrix]

    def __init__(self, diag: Any = None) -> None:
        """Zeros, with the fragment `diag` along the diagonal if it is given."""
        self._fragment = self._type.Base()
        if diag is not None:
            steps = np.arange(self._type.Diagonal.kElements)
            self._fragment[self._type.layout()((steps, steps))] = self._type.Diagonal._checked(diag, "diag")

    def ref(self) -> TensorRef:
        """A reference to the elements. Write one with ``matrix.ref()[row, column] = x``."""
        return self._type.TensorRef(self._fragment, self._type.layout())

    def const_ref(self) -> TensorRef:
        """A reference that refuses writes."""
        return self._type.ConstTensorRef(self.ref())

    def view(self) -> TensorView:
        """A reference that knows the extent."""
        return self._type.TensorView(self.ref(), self._type.extent())  # type: ignore[return-value]

    def const_view(self) -> TensorView:
        """A view that refuses writes."""
        return self._type.ConstTensorView(self.view())  # type: ignore[return-value]

    def at(self, coord: CoordLike) -> Any:
        """The element at a row and column."""
        if not self.view().contains(coord):
            raise IndexError(f"{MatrixCoord(coord)} is outside a matrix of extent {self._type.extent()}")
        return self.ref().at(coord)

    def capacity(self) -> int:
        """The number of elements."""
        return len(self._fragment)

    # C++ derives it from `Array`, but NumPy's arrays have a `view` of their own, so it holds one instead.

    def __getattr__(self, name: str) -> Any:
        if name in ("clear", "fill", "front", "back", "empty", "max_size"):
            return getattr(self._fragment, name)
        return super().__getattr__(name)

    def __getitem__(self, pos: Any) -> Any:
        return self._fragment[pos]

    def __setitem__(self, pos: Any, value: Any) -> None:
        self._fragment[pos] = value

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        return np.array(self._fragment, dtype, copy=copy)

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self), _fragment=self._fragment.copy())
        return other


class Matrix(TypeValue[ThreadMatrix]):
    """A small matrix in one thread's registers. ``np.asarray(matrix)`` is its fragment, and no copy.

    An object also has the fragment's indexing and methods, such as ``clear``.

    Args:
        Element: The type of each element, at least a byte wide.
        Rows: The number of rows.
        Columns: The number of columns.
        Layout: Where each element lies in the fragment.
    """

    _object = ThreadMatrix

    def __init__(self, Element: Any, Rows: int, Columns: int, Layout: Any = RowMajor) -> None:
        element, (rows, columns) = whole_element(Element, "Element"), at_least(1, Rows=Rows, Columns=Columns)
        ref, view = TensorRef.of(element, Layout), TensorView.of(element, Layout)
        static_assert(ref.kRank == 2, "Layout must be that of a matrix", Layout=Layout)
        self._arguments = element, rows, columns, Layout
        self.Base = Array(element, rows * columns)
        """The fragment that holds the elements."""
        self.Element = element
        """The type of each element."""
        self.kRows = rows
        """The number of rows."""
        self.kColumns = columns
        """The number of columns."""
        self.Layout = Layout
        """The class that maps a row and column to a place in the fragment."""
        self.Reference = element
        """What `at` returns: a value, since Python has no references."""
        self.kRank = 2
        """Components in a coordinate."""
        self.Index = ref.Index
        """The type of a coordinate's components."""
        self.LongIndex = ref.LongIndex
        """The type of an offset."""
        self.TensorCoord = ref.TensorCoord
        """The layout's coordinate class."""
        self.Stride = ref.Stride
        """The type that holds the layout's strides."""
        self.TensorRef = ref
        """The type that `ref` gives."""
        self.ConstTensorRef = ref.ConstTensorRef
        """The type that `const_ref` gives."""
        self.TensorView = view
        """The type that `view` gives."""
        self.ConstTensorView = view.ConstTensorView
        """The type that `const_view` gives."""
        self.Diagonal = Array(element, min(rows, columns))
        """A fragment as long as the diagonal."""
        fits = self.layout().capacity(self.extent()) == rows * columns
        static_assert(
            fits, "Layout must pack the matrix with no gaps", Layout=Layout, Rows=rows, Columns=columns
        )

    def extent(self) -> MatrixCoord:
        """The rows and columns."""
        return MatrixCoord(self.kRows, self.kColumns)

    def layout(self) -> Any:
        """The packed layout of that extent."""
        return self.Layout.packed(self.extent())
