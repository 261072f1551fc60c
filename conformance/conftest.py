"""Settings and fixtures shared by every test."""

import pytest
from hypothesis import HealthCheck, settings

from conformance.harness.plugin import (  # noqa: F401
    pytest_addoption,
    pytest_configure,
    pytest_itemcollected,
    pytest_runtest_makereport,
    pytest_runtest_setup,
)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture
def hopper():
    from cutlass_py.backends.cuda.runtime import driver

    if driver.gpu(0).capability != 90:
        pytest.skip("needs a Hopper GPU")
