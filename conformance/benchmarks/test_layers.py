"""`matmul` against cuBLAS on real models' linear layers, at ordinary numbers of tokens."""

from .problems import layer_rows


def pytest_generate_tests(metafunc):
    rows = layer_rows(metafunc.config.getoption("problem_seed"))
    metafunc.parametrize("row", sorted(rows, key=lambda row: row.group), ids=str)


def test_row(row, race_cublas):
    race_cublas(row)
