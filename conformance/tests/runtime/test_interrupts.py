"""Ctrl-C does not wait for the compiler."""

import pytest

from conformance.support.processes import output, start

pytest.importorskip("cuda.bindings.nvrtc")

INTERRUPTED = """
    import atexit, signal, threading
    from cutlass_py.backends.cuda.common.kernel import Source
    from cutlass_py.backends.cuda.runtime import compiler

    def compile_source(source):
        if not interrupted.is_set():
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            interrupted.wait()
        print("compiled")
        return compiler.Compiled(b"cubin", "")

    interrupted, compiler.compile_source = threading.Event(), compile_source
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        compiler.cubin(Source("simt/simt.cu", "", "sm_90"))
    except KeyboardInterrupt:
        print("interrupted")
        interrupted.set()
    atexit.register(compiler.cubin, Source("simt/simt.cu", "", "sm_80"))
"""


def test_a_compile_can_be_interrupted_and_can_run_at_exit(tmp_path):
    printed = output(start(INTERRUPTED, CUTLASS_PY_CACHE_DIR=tmp_path))
    assert printed.split() == ["interrupted", "compiled", "compiled"]
