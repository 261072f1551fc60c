"""The operands and the results of the runs in ``golden/device_gemm_results.json``."""

import hashlib

import numpy as np

from conformance.harness import golden

UNWRITTEN = -777


def cases_of(name):
    return [case for case in golden("device_gemm_results")["cases"] if case["class"] == name]


def buffers(library, run, dtype):
    """A, B, C and D before a run."""
    index = np.arange(8192)
    c = np.full(index.size, np.nan) if run["c_is_nan"] else (7 * index + 3) % 17 - 8
    values = (3 * index + 1) % 11 - 5, (5 * index + 2) % 13 - 6, c, np.full(run["D_size"], UNWRITTEN)
    return [library.array(each, dtype) for each in values]


def assert_is_cutlasss(d, run):
    if "D" in run:
        np.testing.assert_array_equal(d, np.array(run["D"], float))
    else:
        assert hashlib.sha256((d + 0.0).tobytes()).hexdigest() == run["D_sha256"]


def assert_is_one_product(d):
    """D after a 1x1x1 problem, with an alpha and a beta of 9."""
    assert d.tolist() == [9 * -4 * -4 + 9 * -5] + [UNWRITTEN] * (d.size - 1)
