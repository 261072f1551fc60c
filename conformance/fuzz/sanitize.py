"""Runs every kernel family under compute-sanitizer: `python -m conformance.fuzz.sanitize`.

Each array has an allocation of its own and no guard bands, so that one byte past its end is an error.
"""

import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from conformance.support import composites, libraries, quantizing
from conformance.support.composites import Codes, Composite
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

ENDS = {"ends": (0, 70, 71, 71, 203)}
WILD = {"ends": (90, -20, 2**31 - 1), "bias": "one"}  # A kernel must clamp these.
WEIGHT, BY_TOKEN = {"layouts": {"b": Layout("T")}}, {"divides": "k", "layouts": {"a": Layout("T")}}
ARRAY_SCALES = {"alpha": -2, "beta": 3, "has_array_scales": True, "has_epilogue": True}
FP8_ROWS = Codes("e4m3", (1, None)), Codes("e4m3", (None, 1), is_flipped=True)
FP8_BLOCKS = Codes("e4m3", (1, 128)), Codes("e4m3", (128, 128), is_flipped=True)
INT4, INT8 = Codes("u4", (128, 1), "bf16", "u8", is_flipped=True), Codes("s8", (None, 1), is_flipped=True)
COMPOSITES = {  # A process each. They take the kernels that a call chooses, and all have edge tiles.
    "grouped": [
        Composite(210, 136, 72, **ENDS, **WEIGHT),
        Composite(1210, 136, 72, **WILD),
        Composite(72, 136, 208, **ENDS, **BY_TOKEN),
        Composite(72, 136, 208, **WILD, **BY_TOKEN),
        Composite(210, 37, 19, "f32", "f32", **WILD, layouts=ODD),
        Composite(37, 19, 210, **ENDS, divides="k", layouts=ODD),
    ],
    "gated": [
        Composite(136, 200, 72, gate="halves", bias="one", **WEIGHT),
        Composite(5, 520, 520, gate="pair", **WEIGHT),
        Composite(136, 200, 72, gate="pair", **ARRAY_SCALES, **WEIGHT),
        Composite(210, 72, 72, gate="halves", **ENDS, **WEIGHT),
        Composite(67, 37, 19, gate="halves", bias="pair", layouts=ODD),
    ],
    "scaled": [
        Composite(70, 144, 208, *FP8_ROWS),
        Composite(136, 200, 72, **ARRAY_SCALES),
        Composite(67, 37, 19, "f32", "f32", **ARRAY_SCALES, layouts=ODD),
        Composite(3, 144, 400, *FP8_BLOCKS),
        Composite(267, 144, 400, *FP8_BLOCKS),
        Composite(210, 144, 208, *FP8_ROWS, **WILD),
        Composite(210, 128, 400, *FP8_BLOCKS, gate="halves", **ENDS),
        Composite(37, 19, 50, Codes("u8", (3, 7), "f16", 2.5), Codes("u4", (48, 5), zero="s32"), layouts=ODD),
    ],
    "weight-only": [
        Composite(3, 200, 4224, b=INT4),
        Composite(267, 200, 392, b=INT4, bias="one"),
        Composite(19, 200, 400, "f16", INT8, **ARRAY_SCALES),
        Composite(210, 48, 384, b=INT4, gate="halves", **ENDS),
        Composite(5, 24, 50, b=Codes("s4", (32, 1)), gate="halves"),
    ],
}
QUANTIZED = [
    ("e4m3", (1, 128)),
    ("e4m3", (128, 128)),
    ("s8", (None, None)),
    ("u4", (32, 1)),
    ("s8", (1, None)),
]
TESTS = {  # A process each, for what `matmul` cannot ask of a kernel.
    "many sizes": "test_batches_of_many_sizes.py",
    "indices": "test_indexed_operands.py",
    "other arithmetic": "test_operator_arithmetic.py",
}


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
        biased = product(2, 203, 264, 136, type, "NTN", bias=(264,))
        yield biased, lambda config: config.elastic and config.transposed
        yield biased, lambda config: config.elastic and not config.transposed and config.ping_pong
        yield biased, lambda config: config.elastic and not config.transposed and not config.ping_pong
        yield (
            product(1, 328, 264, 200, type, "TNN"),
            lambda config: config.elastic and config.cluster == (2, 2),
        )
        yield (
            product(1, 203, 136, 6160, type, "NNN", bias=(136,)),
            lambda config: config.elastic and config.split_k > 1,
        )
        yield product(1, 19, 264, 6160, type), lambda config: config.transposed and config.partial_sums > 1
        yield fused(140, 72, 72, 72), lambda config: config.split_k == 1 and config.tile[:2] == (64, 32)
        yield fused(2, 5, 7, 0), lambda config: True


def run_job(name):
    libraries.GUARD_BYTES = 0
    CUPY.module.cuda.set_allocator(None)
    if name == "quantize":
        return run_quantize()
    if name in TESTS:
        # racecheck takes half a minute for each case of several waves.
        return pytest.main(["-q", "-m", "gpu", "-k", "not waves", f"conformance/tests/kernels/{TESTS[name]}"])
    if name in COMPOSITES:
        for case in COMPOSITES[name]:
            composites.verify(CUPY, case)
        return None
    return run_family(*JOBS[name])


def run_quantize():
    x = np.random.default_rng(0).standard_normal((2, 203, 301)).astype("bfloat16")
    for type, block in QUANTIZED:
        quantizing.check(CUPY, x, type, block, Layout())


def run_family(family, types):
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
        verdicts = [
            pool.submit(sanitize, tool, name)
            for tool in TOOLS
            for name in (*JOBS, *COMPOSITES, *TESTS, "quantize")
        ]
    return not all(verdict.result() for verdict in verdicts)


if __name__ == "__main__":
    sys.exit(run_job(sys.argv[1]) if sys.argv[1:] else main())
