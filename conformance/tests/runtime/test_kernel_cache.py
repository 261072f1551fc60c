"""The JIT's disk cache. NVRTC needs no GPU."""

import errno
import os
import stat
import sys
import tempfile

import pytest

from conformance.support.libraries import CUPY, NUMPY, on
from conformance.support.problems import packed_problem
from conformance.support.processes import output, start
from cutlass_py.backends.cuda.common.gpu import H100
from cutlass_py.backends.cuda.planning import passes
from cutlass_py.backends.cuda.runtime import cache, compiler

pytest.importorskip("cuda.bindings.nvrtc")

SOURCE = passes.Reduce(packed_problem(1, 8, 8, 1, "f32"), {}).kernel(H100).source


@pytest.fixture
def compiles(tmp_path, monkeypatch):
    """The sources that were compiled, into an empty cache."""
    monkeypatch.setenv("CUTLASS_PY_CACHE_DIR", str(tmp_path / "données 行列"))
    seen, compile_source = [], compiler.compile_source
    monkeypatch.setattr(
        compiler, "compile_source", lambda source: seen.append(source) or compile_source(source)
    )
    return seen


def test_a_kernel_is_compiled_once_and_kept_private(compiles):
    cubin = compiler.cubin(SOURCE)
    assert cubin.startswith(b"\x7fELF")
    assert compiler.cubin(SOURCE) == cubin
    assert compiles == [SOURCE]
    (file,) = cache.folder().iterdir()
    assert (stat.S_IMODE(file.stat().st_mode), stat.S_IMODE(file.parent.stat().st_mode)) == (0o600, 0o700)


@pytest.mark.parametrize("damage", [lambda x: x[:-9], lambda x: b"", lambda x: x[:99] + b"?" + x[100:]])
def test_a_damaged_file_is_replaced(compiles, damage):
    cubin = compiler.cubin(SOURCE)
    (file,) = cache.entries()
    file.write_bytes(damage(file.read_bytes()))
    assert [compiler.cubin(SOURCE), compiler.cubin(SOURCE)] == [cubin, cubin]
    assert len(compiles) == 2


def test_a_file_under_another_name_is_not_trusted(compiles):
    cache.write("one", b"code")
    (cache.folder() / "one.kernel").rename(cache.folder() / "other.kernel")
    assert cache.read("other") is None


def test_a_cache_that_cannot_be_written_costs_a_warning(compiles, caplog):
    cache.folder().write_text("a file where the folder should be")
    assert compiler.cubin(SOURCE).startswith(b"\x7fELF")
    assert "could not be cached" in caplog.text


def test_the_cache_is_bounded(compiles, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 3500)
    for number in range(9):
        cache.write(f"key{number}", bytes(1000))
    assert len(cache.entries()) == 3


def test_the_key_covers_sources_headers_options_and_version(monkeypatch):
    changed = [
        SOURCE._replace(header=SOURCE.header + " "),
        SOURCE._replace(architecture="sm_80"),
        SOURCE._replace(file="passes/pack.cu"),
    ]
    keys = [compiler.cache_key(source) for source in (SOURCE, *changed)]
    edited = {**compiler._files(), "common/types.cuh": b"// edited"}
    for name, replacement in [
        ("nvrtc_version", lambda: (99, 0)),
        ("_options", lambda source: ("-G",)),
        ("_files", lambda: edited),
    ]:
        with monkeypatch.context() as patch:
            patch.setattr(compiler, name, replacement)
            keys.append(compiler.cache_key(SOURCE))
    assert len(set(keys)) == len(keys)


def test_a_compile_error_carries_the_log():
    with pytest.raises(RuntimeError, match=r"(?s)reduce\.cu for sm_90a.*no such luck"):
        compiler.compile_source(SOURCE._replace(header="#error no such luck\n"))


def test_a_compile_beside_another_gives_the_same_kernel_from_a_new_process(compiles):
    with compiler._compiling:
        cubin = compiler.cubin(SOURCE)
        assert not compiles
        with pytest.raises(RuntimeError, match="no such luck"):
            compiler.cubin(SOURCE._replace(header="#error no such luck\n"))
    assert cubin == compiler.compile_source(SOURCE).cubin


@pytest.mark.parametrize("executable", [None, "application", "python-that-is-gone"])
def test_without_an_interpreter_to_start_every_compile_is_made_here(compiles, monkeypatch, executable):
    monkeypatch.setattr(sys, "executable", executable)
    with compiler._compiling:
        assert compiler.cubin(SOURCE).startswith(b"\x7fELF") and compiles == [SOURCE]


def test_a_read_only_cache_is_still_read(cache_folder, monkeypatch, caplog):
    def refuse(**_):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    cache.write("old", b"code")
    monkeypatch.setattr(tempfile, "mkstemp", refuse)
    cache.write("new", b"code")
    assert (cache.read("old"), cache.read("new")) == (b"code", None)
    assert os.strerror(errno.EROFS) in caplog.text


FULL_DISK = """
    import resource, sys
    from cutlass_py.backends.cuda.runtime import cache

    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
    if sys.argv[1] == "cupy":
        import cupy, numpy, cutlass_py

        ones = cupy.asarray(numpy.ones((64, 64), "float16"))
        assert (cutlass_py.matmul(ones, ones).get() == 64).all()
    cache.write("key", bytes(5000))
    print(cache.read("key"))
"""


@on(NUMPY, CUPY)
def test_a_full_disk_leaves_no_part_of_a_file(library, cache_folder):
    assert output(start(FULL_DISK, library, PYTHONDONTWRITEBYTECODE=1)) == "None"
    assert list(cache_folder.iterdir()) == []


def test_what_a_killed_writer_left_is_removed(cache_folder):
    stale, fresh = cache_folder / "stale.partial", cache_folder / "fresh.partial"
    stale.touch(), fresh.touch()
    os.utime(stale, (0, 0))
    cache.write("key", b"code")
    assert (stale.exists(), fresh.exists()) == (False, True)


def test_a_kernel_that_another_user_could_have_written_is_not_loaded(cache_folder, monkeypatch):
    cache.write("key", b"code")
    (file,) = cache.entries()
    file.chmod(0o606)
    assert cache.read("key") is None
    file.chmod(0o644)
    assert cache.read("key") == b"code"
    monkeypatch.setattr(os, "geteuid", lambda: file.stat().st_uid + 1)
    assert cache.read("key") == (b"code" if file.stat().st_uid == 0 else None)
