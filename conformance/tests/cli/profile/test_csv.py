"""The CSV's columns, and ``--append``."""

import shlex
from pathlib import Path

import pytest

from conformance.released import PROFILE_CSV
from conformance.support.profiler import SGEMM, SMALL, column, rows, run, saved

OUT = Path("out.gemm.csv")


def test_the_columns_between_the_order_and_the_stages_are_cutlasss():
    [row] = rows(f"{SMALL} --kernels={SGEMM} --C=*:n")
    items = " ".join(f"--{name}={value}" for name, value in row.items())
    assert (  # As CUTLASS 4 prints them for this kernel, but for the blanks.
        "--raster_order= --runtime_input_datatype_a=invalid --runtime_input_datatype_b=invalid "
        "--use_pdl=false --enable_sm90_mixed_dtype_shuffle_test=false --swizzle_size= --op_class=simt "
        "--accum=f32 --cta_m=128 --cta_n=128 --cta_k=8 --cluster_m=1 --cluster_n=1 --cluster_k=1 "
        "--cluster_m_fallback=0 --cluster_n_fallback=0 --cluster_k_fallback=0 --stages=2 "
    ) in items


def test_a_released_csv_is_appended_to_in_its_own_columns():
    OUT.write_bytes(before := PROFILE_CSV.read_bytes())
    assert run("--m=8 --n=8 --k=8 --beta=0,1 --tags=run:second --output=out --append").exit_code == 0
    table, changed = saved(), dict.fromkeys(["run", "Runtime", "GB/s", "GFLOPs"])
    assert OUT.read_bytes().startswith(before) and column(table, "run") == ["first"] * 2 + ["second"] * 2
    assert [row | changed for row in table[2:]] == [row | changed for row in table[:2]]


@pytest.mark.parametrize(("flags", "words"), [("", "adds 'run'"), ("--tags=run:1,day:2", "lacks 'day'")])
def test_the_column_that_differs_is_named(flags, words):
    OUT.write_bytes(PROFILE_CSV.read_bytes())
    result = run(f"{SMALL} --output=out --append {flags}")
    assert result.exit_code == 2 and words in result.stderr


def test_a_tag_may_stand_in_for_a_column_that_a_released_csv_lacks():
    assert column(rows(f"{SMALL} --tags=use_pdl:mine"), "use_pdl") == ["mine"]


@pytest.mark.parametrize("rest", ["", "x\r\n" * 100_000], ids=["short", "long"])
@pytest.mark.parametrize("line", [1, 2, 3])
def test_an_unclosed_quote_is_refused_by_its_line(line, rest):
    run(f"{SMALL} --beta=0,1 --output=out")
    lines = OUT.read_text().splitlines(keepends=True)
    lines[line - 1] = lines[line - 1].replace(",", ',"', 1)
    OUT.write_bytes(before := "".join([*lines, rest]).encode())
    result = run(f"{SMALL} --output=out --append")
    assert (result.exit_code, result.stdout, OUT.read_bytes()) == (2, "", before)
    assert f"line {line} of out.gemm.csv has an unclosed" in result.stderr


def test_a_tag_may_hold_quotes_and_line_breaks():
    for _ in range(2):
        assert run(f"{SMALL} --output=out --append --tags='note:\"a\nb'").exit_code == 0
    assert column(saved(), "note", "m") == ['"a\nb 48'] * 2


def test_the_csv_has_cutlasss_columns_and_appends():
    for value in ("2.2", "2.3"):
        run(f"{SMALL} --output=report.csv --append --tags=cutlass:{value},at:12:30")
    header = Path("report.gemm.csv").read_text().splitlines()[0]
    assert header.startswith(
        "cutlass,at,Problem,Provider,OperationKind,Operation,Disposition,Status,gemm_kind,m,"
    )
    assert header.endswith(",Bytes,Flops,Flops/Byte,Runtime,GB/s,GFLOPs")
    assert column(saved("report"), "cutlass", "at") == ["2.2 12:30", "2.3 12:30"]

    result = run(f"{SMALL} --output=report --append=true")
    assert (result.exit_code, len(saved("report"))) == (2, 2) and "other columns" in result.stderr
    run(f"{SMALL} --output=report")
    assert len(saved("report")) == 1


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", ' =A1&"x"'])
def test_a_tag_stays_text_in_a_spreadsheet(text):
    [row] = rows(f"{SMALL} --tags={shlex.quote(f'note:{text},=name:a;b')}")
    assert (row["note"], row["'=name"]) == (f"'{text}", "a;b")
