"""`matmul` against cuBLAS on problems that nobody tuned for."""

from .problems import random_rows


def pytest_generate_tests(metafunc):
    metafunc.parametrize("row", random_rows(metafunc.config.getoption("problem_seed")), ids=str)


def test_row(row, race_cublas):
    race_cublas(row)
