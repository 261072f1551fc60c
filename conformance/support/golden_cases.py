"""What several test modules read from the golden files, and the right answers where CUTLASS's are faults."""

import math
from fractions import Fraction

import numpy as np

from conformance.harness import golden
from cutlass_py import Status

from .spelling import from_cpp


def decode(patterns, element):
    return np.array([int(pattern, 16) for pattern in patterns], f"u{element.size}").view(element.dtype)


def right_value(value, output):
    """`value` rounded to the nearest integer and saturated, or toward zero in f16."""
    if output.is_integer:
        limits = np.iinfo(output.dtype)
        return 0 if math.isnan(value) else round(Fraction(min(max(float(value), limits.min), limits.max)))
    nearest = np.float16(value)
    return np.nextafter(nearest, np.float16(0)) if abs(float(nearest)) > abs(value) else nearest


HOST_API = golden("device_gemm_host_api")


def right_status(members, row):
    """CUTLASS's verdict, but for the faults that it lets through."""
    if row["can_implement"] != 0:
        return Status(row["can_implement"])
    for name, of, axes in (("A", "A", "mk"), ("B", "B", "kn"), ("C", "C", "mn"), ("D", "C", "mn")):
        if row[f"byte_{name}"] % (members[f"kAlignment{of}"] * from_cpp(members[f"Element{of}"]).size):
            return Status.kErrorMisalignedOperand
        lines, length = (row[axis] for axis in (axes if members[f"Layout{of}"] == "RowMajor" else axes[::-1]))
        if row[f"ld{name.lower()}"] < length:
            return Status.kErrorInvalidLayout
    # No row has gaps wide enough for the matrices of D to interleave.
    overlaps = row["batch_count"] > 1 and row["stride_D"] < (lines - 1) * row["ldd"] + length
    return Status.kErrorInvalidLayout if overlaps else Status.kSuccess


DEFAULTS = golden("default_gemm_configuration")["cases"]
INTEGERS = {"int8_t": "s8", "uint8_t": "u8", "int4b_t": "s4", "uint4b_t": "u4"}


def specialization_of(case):
    """The id of the specialization that C++ picks for these arguments."""
    operator_class, tag, a, b, _, _ = case["args"]
    general = {"OpClassSimt": "Simt", "OpClassWmmaTensorOp": "Wmma"}.get(operator_class, tag)
    is_special = case["EpilogueOutputOp"]["template"] == "LinearCombinationClamp"
    return f"DefaultGemmConfiguration<{general}{f',{INTEGERS[a]},{INTEGERS[b]}' if is_special else ''}>"


DEFINED = [case for case in DEFAULTS if case.get("defined", True)]
