import pytest


@pytest.fixture
def cache_folder(tmp_path, monkeypatch):
    """An empty folder, which this process and its children take for the kernel cache."""
    monkeypatch.setenv("CUTLASS_PY_CACHE_DIR", str(tmp_path))
    return tmp_path
