import pytest

from cutlass_py.cli import _devices
from cutlass_py.cli._profile import kernels


@pytest.fixture(autouse=True)
def in_an_empty_folder_and_on_the_cpu_unless_marked(request, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    if not request.node.get_closest_marker("gpu"):
        monkeypatch.setattr(_devices, "driver_version", lambda: None)


@pytest.fixture
def after_each_call(monkeypatch):
    """Takes a function, which is then called on D's bytes after each run of `matmul`'s kernel."""

    def install(action):
        bind = kernels.Chosen.bind

        def faulty(self, copies, device):
            pairs = zip(bind(self, copies, device), copies, strict=True)
            return [lambda call=call, d=copy[3]: (call(), action(d)) for call, copy in pairs]

        monkeypatch.setattr(kernels.Chosen, "bind", faulty)

    return install
