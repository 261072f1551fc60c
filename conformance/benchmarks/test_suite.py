"""`matmul` against cuBLAS on the rows of `suite.csv`."""

import pytest

from .problems import suite


@pytest.mark.parametrize("row", suite(), ids=str)
def test_row(row, race_cublas):
    race_cublas(row)
