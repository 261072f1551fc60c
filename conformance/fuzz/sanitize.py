"""Runs every kernel family under compute-sanitizer: `python -m conformance.fuzz.sanitize`.

Each array has an allocation of its own and no guard bands, so that one byte past its end is an error.
"""

import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from conformance.support import libraries
from conformance.support.hard_values import verify
from conformance.support.libraries import CUPY, TORCH_CUDA, Layout
from conformance.support.products import product

from . import entries

TOOLS = ("memcheck", "racecheck")

JOBS = {  # A process each: the family, and its types.
    "wgmma": ("wgmma", ["bf16"]),
    "wgmma, other types": ("wgmma", ["tf32", "s8"]),
    "wgmma, fp8": ("wgmma", ["e4m3"]),
    "wgmma, float64": ("wgmma", ["f64"]),
    "mma": ("mma", ["f16", "s8"]),
    "mma, wide types": ("mma", ["tf32", "f64"]),
    "simt": ("simt", ["f32", "c64"]),
    "small": ("small", ["f16", "f32", "f64"]),
    "operators": (None, ["f16"]),
}
OPERATORS = [
    *(("GemmBatched", tags) for tags in (entries.WMMA, entries.SIMT, entries.AMPERE, entries.HOPPER)),
    ("Gemm", entries.SIMT),
    ("GemmSplitKParallel", entries.WMMA),
]
ODD = {name: Layout(order, offset=1) for name, order in (("a", "T"), ("b", "N"), ("out", "N"))}


def problems(family, type):
    """Products with edge tiles, aligned and not, and what to want of the kernel for each."""

    def fused(batch, m, n, k, **fields):
        return product(batch, m, n, k, type, "NTN", c=(batch, m, n), bias=(n,), **fields)

    if family == "small":
        yield product(2051, 16, 8, 16, type), lambda config: True
        yield fused(2051, 3, 5, 7, layouts=ODD), lambda config: True
        yield fused(2051, 19, 21, 37, layouts=ODD), lambda config: True
        yield product(3, 20_001, 5, 181, type), lambda config: config.tile.m < 20_001
        return
    yield fused(2, 136, 144, 208), lambda config: config.split_k == 1
    if (family, type) == ("wgmma", "f64"):  # It takes only aligned factors, and adds no slices in a cluster.
        yield fused(3, 261, 67, 38), lambda config: config.cluster != (1, 1)
        return
    yield fused(2, 67, 131, 37, layouts=ODD), lambda config: config.split_k == 1
    if type == "f16":
        yield product(1, 67, 131, 141, type, layouts={"b": Layout(reversed_axis=-2)}), lambda config: True
    yield product(1, 40, 24, 6160, type), lambda config: config.partial_sums > 1
    if family == "wgmma":
        yield fused(1, 72, 40, 2064), lambda config: config.cluster_split
    if type == "bf16":
        yield fused(1, 136, 264, 2064), lambda config: config.cluster_split and config.cluster != (1, 1)
        yield product(1, 264, 264, 136, type), lambda config: config.cluster != (1, 1)
        yield product(140, 72, 16, 72, type), lambda config: config.ping_pong
        yield product(2, 203, 136, 136, type, "NTN", bias=(136,)), lambda config: config.elastic
        yield (
            product(1, 328, 264, 200, type, "TNN"),
            lambda config: config.elastic and config.cluster == (2, 2),
        )
        yield fused(140, 72, 72, 72), lambda config: config.split_k == 1 and config.tile[:2] == (64, 32)
        yield fused(2, 5, 7, 0), lambda config: True


def run_job(name):
    family, types = JOBS[name]
    libraries.GUARD_BYTES = 0
    CUPY.module.cuda.set_allocator(None)
    for type in types:
        if family is None:
            fields = {"layouts": {"c": Layout()}, "options": {"alpha": 2, "beta": -1}, "seed": 1}
            for operator, tags in OPERATORS:
                batch = (2,) * (operator == "GemmBatched")
                case = product(batch, 144, 80, 272, type, "NTN", c=(*batch, 144, 80), **fields)
                verify(CUPY, case, "whole", entries.operator(operator, CUPY, case, tags))
            continue
        for number, (case, fits) in enumerate(problems(family, type)):

            def run(*arrays, fits=fits, salt=f"{type} {number}", **options):
                config = entries.pinned(family, salt, fits)(*arrays, **options)._planned.config
                assert not arrays[0].shape[-1] or (config.family == family and fits(config)), config

            verify(TORCH_CUDA if type == "e4m3" else CUPY, case, "whole", run)


def sanitize(tool, name):
    """Whether the job was clean. Prints its verdict, or all that it said."""
    command = ["compute-sanitizer", "--tool", tool, "--error-exitcode=1", "--print-limit=5"]
    # CuPy and PyTorch probe the driver with calls that fail harmlessly; ours raise.
    command += ["--report-api-errors=no", sys.executable, "-m", __spec__.name, name]
    environment = os.environ | {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1", "OMP_NUM_THREADS": "1"}
    done = subprocess.run(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    summary = re.search(r"SUMMARY: (0 .*)", done.stdout)
    is_clean = done.returncode == 0 and summary is not None
    print(f"{tool:10}{name:20}{summary[1] if is_clean else 'FAILED' + os.linesep + done.stdout}", flush=True)
    return is_clean


def main():
    if not shutil.which("compute-sanitizer"):
        return "compute-sanitizer is not on the PATH; it comes with the CUDA toolkit"
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        verdicts = [pool.submit(sanitize, tool, name) for tool in TOOLS for name in JOBS]
    return not all(verdict.result() for verdict in verdicts)


if __name__ == "__main__":
    sys.exit(run_job(sys.argv[1]) if sys.argv[1:] else main())
