"""The results as CSV and as JUnit XML."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from ... import library
from .measure import Result
from .options import UsageError

_HEADER = (
    "Problem,Provider,OperationKind,Operation,Disposition,Status,gemm_kind,m,n,k,A,B,C,D,alpha,beta,"
    "split_k_mode,split_k_slices,batch_count,raster_order,runtime_input_datatype_a,runtime_input_datatype_b,"
    "use_pdl,enable_sm90_mixed_dtype_shuffle_test,swizzle_size,op_class,accum,cta_m,cta_n,cta_k,"
    "cluster_m,cluster_n,cluster_k,cluster_m_fallback,cluster_n_fallback,cluster_k_fallback,"
    "stages,warps_m,warps_n,warps_k,inst_m,inst_n,inst_k,min_cc,max_cc,"
    "Bytes,Flops,Flops/Byte,Runtime,GB/s,GFLOPs"
)
COLUMNS = _HEADER.split(",")

# What CUTLASS writes for a kernel without these features. Older files lack the columns.
_FEATURES = {
    **{f"runtime_input_datatype_{x}": "invalid" for x in "ab"},
    "use_pdl": "false",
    "enable_sm90_mixed_dtype_shuffle_test": "false",
    **{f"cluster_{axis}_fallback": 0 for axis in "mnk"},
}


def arguments(result: Result) -> dict[str, Any]:
    """The product, under the names of its flags."""
    product = result.kernel.product
    found: dict[str, Any] = dict(zip("mnk", product.mnk, strict=True)) | {"batch_count": product.D.batch}
    found |= {name: each.tensor for name, each in zip("ABCD", product.operands, strict=True)}
    return found | {name: str(getattr(product, name)).strip("()") for name in ("alpha", "beta")}


def telling(problems: Sequence[dict[str, Any]], known: Sequence[str]) -> list[str]:
    """The arguments that tell `problems` apart, beyond the `known` ones. B is left out if it follows A."""

    def distinct(names: Sequence[str]) -> int:
        return len({tuple(problem[name] for name in names) for problem in problems})

    found: list[str] = []
    for name in problems[0]:
        if distinct([*known, *found, name]) > distinct([*known, *found]):
            found.append(name)
    return found


def row(result: Result) -> dict[str, Any]:
    """By column. Those that do not apply are left out."""
    kernel, product = result.kernel, result.kernel.product
    found = {
        "Problem": result.problem,
        "Provider": kernel.provider,
        "OperationKind": "gemm",
        "Operation": kernel.name,
        "Disposition": result.disposition,
        "Status": library.to_string(result.status),
        **arguments(result),
        **(_FEATURES if kernel.provider == "CUTLASS" else {}),
        **kernel.facts,
        "Bytes": product.bytes,
        "Flops": product.flops,
        "Flops/Byte": product.flops // product.bytes,
    }
    if slices := kernel.facts.get("split_k_slices"):
        found["split_k_mode"] = "parallel" if slices > 1 else "serial"
    if seconds := result.seconds:
        rates = {"Runtime": seconds * 1e3, "GB/s": product.bytes / seconds / 2**30, "GFLOPs": result.gflops}
        found |= {name: f"{rate:.6g}" for name, rate in rates.items()}
    return found


def with_ending(path: Path, ending: str) -> Path:
    """CUTLASS puts the kind of operation before the extension, whether or not that was given."""
    return path.with_name(f"{path.name.removesuffix(ending).removesuffix('.gemm')}.gemm{ending}")


def _as_text(text: str) -> str:
    """A spreadsheet would take these first characters for the start of a formula."""
    return f"'{text}" if re.match(r"\s*[=+\-@＝＋－＠]|[\t\r\n]", text) else text  # noqa: RUF001


def _header(text: str, path: Path) -> list[str]:
    """Every row is read, since a quote left open anywhere would swallow the rows that are added."""
    reader, line = csv.reader(io.StringIO(text), strict=True), 1
    try:
        header = next(reader)
        line += reader.line_num
        for _ in reader:
            line = reader.line_num + 1
    except csv.Error as error:
        raise UsageError(
            f"--append: the row at line {line} of {path} has an unclosed or stray quote, or is otherwise "
            f"not CSV ({error}); mend it, or give another --output"
        ) from None
    return header


class CsvFile:
    """Each row reaches the file at once, so an interrupted sweep keeps all that it finished."""

    def __init__(self, path: Path, tags: Sequence[tuple[str, str]], appends: bool) -> None:
        self._tags = {_as_text(name): _as_text(value) for name, value in tags}
        if clashes := (self._tags.keys() & COLUMNS) - _FEATURES.keys():
            raise UsageError(f"--tags: the CSV already has a column named {min(clashes)}")
        columns = list(dict.fromkeys([*self._tags, *COLUMNS]))
        earlier = path.read_text("utf-8-sig", "replace") if appends and path.exists() else ""
        header = _header(earlier, path) if earlier else columns
        theirs, ours = Counter([*header, *_FEATURES.keys() - header]), Counter(columns)
        if theirs != ours:
            odd = f"lacks {min(ours - theirs)!r}" if ours - theirs else f"adds {min(theirs - ours)!r}"
            raise UsageError(
                f"--append: {path} has other columns: its first line, split at commas, {odd}; "
                "give the same --tags, or another --output"
            )
        self._file = path.open("a" if earlier else "w", encoding="utf-8", errors="replace", newline="")
        self._writer = csv.DictWriter(self._file, header, extrasaction="ignore", lineterminator="\r\n")
        if not earlier:
            self._writer.writeheader()
        elif not earlier.endswith("\n"):
            self._file.write("\r\n")
        self._file.flush()

    def add(self, result: Result) -> None:
        self._writer.writerow(row(result) | self._tags)
        self._file.flush()

    def close(self) -> None:
        self._file.close()


def junit(results: Sequence[Result]) -> str:
    """A test case for each result of ours."""
    suite = ElementTree.Element("testsuite", name="cutlass-py profile")
    for result in (each for each in results if each.kernel.provider == "CUTLASS"):
        problem = " ".join(f"{name}={value}" for name, value in arguments(result).items())
        case = ElementTree.SubElement(suite, "testcase", classname=result.kernel.name, name=problem)
        case.set("time", f"{result.seconds or 0:.6g}")
        if result.disposition != "passed":
            kind = {"incorrect": "failure", "failed": "error"}.get(result.disposition, "skipped")
            ElementTree.SubElement(case, kind, message=result.reason or result.disposition)
    kinds = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    suite.attrib |= {name: str(len(suite.findall(path))) for name, path in kinds.items()}
    ElementTree.indent(suite)
    return ElementTree.tostring(suite, "unicode", xml_declaration=True) + "\n"
