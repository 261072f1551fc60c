import pytest

from cutlass_py.backends.cuda.runtime import driver


@pytest.fixture
def hopper():
    if driver.gpu(0).capability != 90:
        pytest.skip("needs a Hopper GPU")
