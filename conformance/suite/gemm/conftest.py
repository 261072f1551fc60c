"""Fixtures of the operators' tests."""

from unittest import mock

import pytest

from cutlass_py.backends.cuda.runtime import driver


@pytest.fixture
def without_a_gpu(monkeypatch):
    monkeypatch.setattr(driver, "gpu", mock.Mock(side_effect=RuntimeError("there is no driver")))
