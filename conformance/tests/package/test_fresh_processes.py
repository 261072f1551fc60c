"""What depends on a fresh process: imports, forks, unusual folders, and a kernel cache that is shared."""

import ast
import importlib
import inspect
import shutil

import pytest

from conformance.support.libraries import CUPY, NUMPY, on
from conformance.support.processes import ROOT, output, start

PRINT_PRODUCT = """
    import importlib, sys
    import numpy as np
    import cutlass_py as cutlass

    library, dtype, size, *body = sys.argv[1:]
    ones = importlib.import_module(library).asarray(np.ones((int(size),) * 2, dtype))
    options = {"epilogue": eval(f"lambda x: {body[0]}")} if body else {}
    print(*set(cutlass.matmul(ones, ones, **options).ravel().tolist()))
"""


@on(NUMPY, CUPY)
def test_epilogues_of_one_name_do_not_share_a_kernel(library, tmp_path):
    def run(body):
        return output(start(PRINT_PRODUCT, library, "float32", 8, body, CUTLASS_PY_CACHE_DIR=tmp_path))

    assert run("x + 1") == "9.0"
    kernels = set(tmp_path.glob("*.kernel"))
    assert run("x + 2") == "10.0"
    assert set(tmp_path.glob("*.kernel")) == kernels, "a scalar is a run-time argument"
    assert run("x * 2") == "16.0"


@pytest.mark.gpu
def test_processes_race_on_an_empty_cache_and_survive_a_cut_file(tmp_path):
    def run(count):
        processes = [
            start(PRINT_PRODUCT, CUPY, "float16", 64, CUTLASS_PY_CACHE_DIR=tmp_path) for _ in range(count)
        ]
        return [output(process) for process in processes]

    assert run(8) == ["64.0"] * 8
    kernels = list(tmp_path.glob("*.kernel"))
    assert kernels
    for kernel in kernels:
        kernel.write_bytes(kernel.read_bytes()[:1000])
    assert run(1) == ["64.0"]


def test_names_that_load_on_first_use_are_listed_and_found():
    script = """
        import sys
        import cutlass_py

        print("cutlass_py.gemm" in sys.modules, set(cutlass_py.__all__) <= set(dir(cutlass_py)))
        from cutlass_py import *
        print(Fragment.__name__, gemm.__name__, hasattr(cutlass_py, "absent"))
    """
    assert output(start(script)).split() == ["False", "True", "Fragment", "cutlass_py.gemm", "False"]


@pytest.mark.parametrize(
    "name", ["", ".arch", ".epilogue", ".gemm", ".gemm.threadblock", ".reduction", ".transform"]
)
def test_type_checkers_see_what_loads_on_first_use(name):
    package = importlib.import_module(f"cutlass_py{name}")
    seen = {"__package__": package.__name__}
    for statement in ast.walk(ast.parse(inspect.getsource(package))):
        if isinstance(statement, ast.ImportFrom):
            exec(ast.unparse(statement), seen)
    assert [each for each in package.__all__ if getattr(package, each) is not seen.get(each)] == []


def test_importing_touches_neither_cuda_nor_pytorch():
    script = """
        import sys
        import numpy as np
        import cutlass_py

        cutlass_py.matmul(np.ones((8, 8)), np.ones((8, 8)))
        print(*{"cuda", "cupy", "torch"} & set(sys.modules))
    """
    assert output(start(script)) == ""


@pytest.mark.gpu
def test_child_forked_after_the_import_can_use_the_gpu():
    prologue = """
    import os, sys
    import cutlass_py

    if os.fork():
        sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert output(start(prologue + PRINT_PRODUCT, CUPY, "float32", 8)) == "8.0"


@on(NUMPY, CUPY)
def test_folders_with_spaces_and_other_scripts(library, tmp_path):
    install, cache, temporary = (tmp_path / f"données 行列 {role}" for role in range(3))
    shutil.copytree(ROOT / "cutlass_py", install / "cutlass_py")
    shutil.copytree(ROOT / "kernels", install / "cutlass_py" / "kernels")
    temporary.mkdir()
    script = PRINT_PRODUCT + "    print(cutlass.__file__)"
    process = start(script, library, "float32", 8, cwd=install, CUTLASS_PY_CACHE_DIR=cache, TMPDIR=temporary)
    assert output(process).splitlines() == ["8.0", str(install / "cutlass_py" / "__init__.py")]
