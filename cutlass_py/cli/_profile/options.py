"""``cutlass_profiler``'s flags.

Typer cannot read them: a switch may stand alone or take ``=false``, and ``-`` and ``_`` are one.
"""

# `_flag` makes fields.
# ruff: noqa: RUF009

from __future__ import annotations

import codecs
import dataclasses
import difflib
import itertools
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from rich.table import Table
from rich.text import Text

from .. import _values as values
from .._problems import SIZES, Case
from .._values import MAX_RUNS, Distribution, Tensor, boolean, choice, listed, sizes, whole

GEMM_KINDS = ("gemm", "batched", "array", "planar_complex", "planar_complex_batched")


class UsageError(Exception):
    """The command line cannot run. Nothing has been written."""


class Flag(NamedTuple):
    name: str
    parse: Callable[[str], Any]
    help: str
    aliases: tuple[str, ...] = ()
    alone: str | None = None
    """What it means without a value, if it may have none."""


def _flag(
    default: Any, parse: Callable[[str], Any], help: str, *aliases: str, alone: str | None = None
) -> Any:
    return field(
        default=default, metadata={"flag": (parse, help, aliases, "true" if parse is boolean else alone)}
    )


def _patterns(text: str) -> tuple[str, ...]:
    if not (found := tuple(filter(None, listed(str)(text)))):
        raise ValueError("it names no kernel")
    return found


def _patterns_in_file(path: str) -> tuple[str, ...]:
    data = Path(path).read_bytes()
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # As PowerShell writes.
    lines = data.decode("utf-16" if is_wide else "utf-8-sig").splitlines()
    return _patterns(",".join(line.partition("#")[0] for line in lines))


def _path(text: str) -> Path:
    if not text or text.endswith("/") or Path(text).name in ("", ".."):
        raise ValueError(f"{text!r} does not name a file")
    return Path(text)


def _tags(text: str) -> tuple[tuple[str, str], ...]:
    return tuple(values.pairs(text.split(",")).items())


def _device(text: str) -> int | str:
    return "cpu" if text.lower() == "cpu" else whole(text)


def _allocations(text: str) -> tuple[int, ...]:
    """The devices that it names. A negative number stands for the one that runs the kernel."""
    numbers = [each.strip() for each in values.pairs(text.split(",")).values()]
    return tuple(whole(each) for each in numbers if not re.fullmatch(r"-\d+", each))


def _addend(text: str) -> Tensor:
    """CUTLASS gives C the type void in a kernel that never reads it. Here a beta of 0 does that."""
    return values.tensor(re.sub(r"^void\b", "*", text))


def _static_type(text: str) -> None:
    if text.lower() != "invalid":
        raise ValueError("no kernel here takes a type at run time; give it in --A or --B")


def _inert(parse: Callable[[str], Any], *aliases: str) -> Any:
    return _flag(None, parse, "Read, but no kernel here supports it.", *aliases)


_tensors, _scalars = listed(values.tensor), listed(values.scalar)
_mode = choice("profile", "dry_run", "enumerate", "trace", dry="dry_run", single="trace")
_raster_order = choice("heuristic", "along_m", "along_n", h="heuristic", m="along_m", n="along_n")


@dataclass(frozen=True)
class Options:
    """What the flags say. None stands for a flag that was left out."""

    operation: str = _flag("gemm", choice("gemm"), "gemm.", "function")
    gemm_kind: tuple[str, ...] = _flag(
        ("universal",), listed(choice("universal", *GEMM_KINDS)), f"universal, {', '.join(GEMM_KINDS)}."
    )
    m: tuple[int, ...] | None = _flag(None, sizes, "Rows of A and C. [1024]", "problem-size::m")
    n: tuple[int, ...] | None = _flag(None, sizes, "Columns of B and C. [1024]", "problem-size::n")
    k: tuple[int, ...] | None = _flag(None, sizes, "Columns of A and rows of B. [1024]", "problem-size::k")
    batch_count: tuple[int, ...] | None = _flag(None, sizes, "Products. [1; 8 with no size and no filter]")
    A: tuple[Tensor, ...] = _flag((Tensor(),), _tensors, "type:layout, as in f16:row. * leaves it open.")
    B: tuple[Tensor, ...] = _flag((Tensor(),), _tensors, "The same for B.")
    C: tuple[Tensor, ...] = _flag((Tensor(),), listed(_addend), "The same for the addend.")
    D: tuple[Tensor, ...] = _flag((Tensor(),), _tensors, "The same for the output. [as C]")
    alpha: tuple[complex, ...] = _flag((1,), _scalars, "The scale of the product. [1]", "epilogue::alpha")
    beta: tuple[complex, ...] = _flag((0,), _scalars, "The scale of C. [0]", "epilogue::beta")
    split_k_slices: tuple[int | None, ...] = _flag((None,), sizes, "Slices of K. [1, or matmul's choice]")
    split_k_mode: tuple[str, ...] = _flag(
        (), listed(choice("serial", "parallel")), "serial or parallel. Both add the slices in order."
    )
    raster_order: tuple[str, ...] = _flag(
        (), listed(_raster_order), "heuristic (H), along_m (M) or along_n (N), for matmul's kernels."
    )
    swizzle_size: tuple[int, ...] = _flag((), sizes, "Read, but no kernel here supports it.")
    use_pdl: bool | None = _flag(None, boolean, "Read, but launches always overlap from sm_90 on.")
    runtime_input_datatype_a: None = _inert(_static_type, "runtime-input-datatype::a")
    runtime_input_datatype_b: None = _inert(_static_type, "runtime-input-datatype::b")
    enable_sm90_mixed_dtype_shuffle_test: bool | None = _inert(boolean)
    cluster_m_fallback: tuple[int, ...] | None = _inert(listed(whole), "cluster-shape-fallback::m")
    cluster_n_fallback: tuple[int, ...] | None = _inert(listed(whole), "cluster-shape-fallback::n")
    cluster_k_fallback: tuple[int, ...] | None = _inert(listed(whole), "cluster-shape-fallback::k")

    kernels: tuple[str, ...] = _flag((), _patterns, "Parts of names; * joins the pieces of one.")
    kernels_file: tuple[str, ...] = _flag((), _patterns_in_file, "A file of more of those, one a line.")
    ignore_kernels: tuple[str, ...] = _flag((), _patterns, "Parts of names to leave out.")
    filters: dict[str, tuple[Any, ...]] = field(default_factory=dict)
    """The values that each of `FILTERS` admits, if it was given."""

    mode: str = _flag("profile", _mode, "profile, dry_run, enumerate or trace.")
    devices: tuple[int | str | None, ...] = _flag(
        (None,),
        listed(_device),
        "A GPU's number, or cpu; of a list, the first. [0 if there is one]",
        "device",
    )
    allocations: tuple[int, ...] = _flag(
        (), _allocations, "name:device,... Read, but all are on that device."
    )
    providers: tuple[str, ...] | None = _flag(
        None, listed(choice("cutlass", "cublas")), "cutlass, cublas. [both]"
    )
    enable_best_kernel_for_fixed_shape: bool = _flag(False, boolean, "Name each problem's fastest kernel.")
    enable_kernel_performance_search: bool = _flag(False, boolean, "Name the whole sweep's fastest kernel.")

    dist: Distribution | None = _flag(
        None,
        values.distribution,
        "uniform,min:X,max:X or gaussian,mean:X,stddev:X or sequential,start:X,delta:X or identity; "
        "then scale:BITS.",
    )
    seed: int = _flag(2019, whole, "Of the random inputs. [2019]")
    initialization_provider: str = _flag(
        "device", choice("host", "device"), "host draws every element; device repeats a million. [device]"
    )
    initialization_enabled: bool = _flag(True, boolean, "If false, the inputs are zeros.", "initialization")

    profiling_enabled: bool = _flag(True, boolean, "Whether to time. [true]")
    warmup_iterations: int | None = _flag(None, whole, "Untimed calls. [10; fewer if slow]")
    profiling_iterations: int | None = _flag(
        None, whole, "Timed calls; 0 for a duration. [100; fewer if slow]"
    )
    profiling_duration: float | None = _flag(
        None, values.milliseconds, "Milliseconds to time each kernel for."
    )
    min_iterations: int = _flag(10, whole, "The least calls in that duration. [10]")
    sleep_duration: float = _flag(0, values.milliseconds, "Milliseconds of rest before each timing. [0]")
    use_cuda_graphs: bool = _flag(True, boolean, "Time without Python between the launches. [true]")
    workspace_count: int = _flag(0, whole, "Copies of the arrays to rotate. [0: three times the cache]")
    llc_capacity: int | None = _flag(None, whole, "KiB of that cache. [the GPU's L2]")

    verification_enabled: bool = _flag(True, boolean, "Check every element against float64. [true]")
    verification_providers: tuple[str, ...] = _flag(
        ("cublas", "host"), listed(choice("cublas", "device", "host")), "Where: cublas, device, host."
    )
    verification_required: bool = _flag(False, boolean, "Fail if a result is not verified. [false]")
    epsilon: float | None = _flag(None, values.amount, "Relative error allowed. [the types' error bound]")
    nonzero_floor: float = _flag(1 / 256, values.amount, "The least that it is relative to. [1/256]")
    save_workspace: str = _flag(
        "never", choice("never", "incorrect", "always"), "never, incorrect or always."
    )

    output: Path | None = _flag(None, _path, "x or x.csv writes x.gemm.csv.")
    append: bool = _flag(False, boolean, "Add to that file. [false]")
    tags: tuple[tuple[str, str], ...] = _flag((), _tags, "Leading columns, as name:value,...")
    junit_output: Path | None = _flag(None, _path, "x writes x.gemm.junit.xml.")
    plot: Path | None = _flag(None, _path, "An SVG chart of the speeds. [profile.svg]", alone="profile.svg")
    report_not_run: bool = _flag(False, boolean, "Also report kernels that refuse a problem. [false]")
    sort_results_flops_per_sec: bool = _flag(False, boolean, "Put the fastest first in the summary. [false]")
    sort_results: bool = _flag(
        False,
        boolean,
        "Sort the summary by flops a byte, least first. [false]",
        "sort-results-flops-per-byte",
    )
    print_kernel_before_running: bool = _flag(False, boolean, "Name each kernel before it runs. [false]")
    error_on_no_match: bool = _flag(
        True, boolean, "Read, but running nothing is always an error.", "error-if-nothing-is-profiled"
    )
    verbose: bool = _flag(True, boolean, "Print the results. [true]")

    device_info: bool = _flag(False, boolean, "Show the device, and stop.")
    version: bool = _flag(False, boolean, "Show the version, and stop.")
    help: bool = _flag(False, boolean, "Show this, and stop.")

    @property
    def has_filter(self) -> bool:
        """Whether it asks for the library's kernels, and not for `matmul`'s."""
        return bool(self.kernels or self.kernels_file or self.ignore_kernels or self.filters)

    @property
    def searches(self) -> bool:
        return self.enable_best_kernel_for_fixed_shape or self.enable_kernel_performance_search


_SHAPES = {
    "cta": ("threadblock-shape", "A block's tile"),
    "cluster": ("cluster-shape", "Blocks of a cluster"),
    "warps": ("warp-count", "Warps of a block"),
    "inst": ("instruction-shape", "The instruction's extent"),
}
_op_class = choice("simt", "tensorop", "wmmatensorop", wmma="wmmatensorop")

FILTERS = (
    Flag("op_class", listed(_op_class), "simt, tensorop or wmmatensorop.", ("opcode-class",)),
    Flag("accum", listed(lambda x: values.element(x).short_name), "The sums' type.", ("accumulator-type",)),
    *(
        Flag(f"{name}_{axis}", sizes, f"{help} along {axis.upper()}.", (f"{alias}::{axis}",))
        for name, (alias, help) in _SHAPES.items()
        for axis in "mnk"
    ),
    Flag("stages", sizes, "Stages of the pipeline.", ("threadblock-stages",)),
    Flag(
        "min_cc",
        listed(whole),
        "Runs on this compute capability or a later one.",
        ("minimum-compute-capability",),
    ),
    Flag("max_cc", listed(whole), "Runs on this one or an earlier one.", ("maximum-compute-capability",)),
)

# CUTLASS joins the words of a problem's flags with underscores, and those of the others with hyphens.
_PROBLEM_FLAGS = tuple(itertools.takewhile(lambda name: name != "kernels", Options.__annotations__))
FLAGS = tuple(
    flag
    for each in dataclasses.fields(Options)
    for flag in (
        [
            Flag(
                each.name if each.name in _PROBLEM_FLAGS else each.name.replace("_", "-"),
                *each.metadata["flag"],
            )
        ]
        if each.metadata
        else FILTERS
    )
)

_HEADINGS = {
    "operation": "Problem",
    "kernels": "Kernel filters",
    "mode": "What to run",
    "dist": "Data",
    "profiling-enabled": "Timing",
    "verification-enabled": "Checking",
    "output": "Report",
    "device-info": "About",
}

_UNSUPPORTED = {
    "compute_capability": "cutlass-py explain --cc shows the kernel for another GPU",
    "library_algo_mode": "cuBLAS chooses its own algorithm",
    "library_algos": "cuBLAS chooses its own algorithm",
    "sm_count": "a kernel may use every multiprocessor",
    "testlist_file": "give the problems as lists, and the kernels in --kernels-file",
}


def _key(name: str) -> str:
    return name.replace("-", "_").lower()


def parse(arguments: Sequence[str]) -> Options:
    """Raises `UsageError`. A flag that is given twice keeps its last value."""
    known = {_key(name): flag for flag in FLAGS for name in (flag.name, *flag.aliases)}
    given: dict[str, Any] = {"filters": {}}
    # A pasted result may bring its label, and what a shell left of the backslashes between its lines.
    words = (each for each in arguments if not re.fullmatch(r"Arguments:|[\s\\]+", each))
    waiting = ["--help" if each == "-h" else re.sub(r"^\s+--", "--", each) for each in words]
    while waiting:
        name, equals, text = waiting.pop(0).partition("=")
        flag = known.get(_key(name[2:])) if name.startswith("--") else None
        if flag is None:
            raise UsageError(_unknown(name, known))
        if not equals:
            if waiting and not waiting[0].startswith("--"):
                text = waiting.pop(0)
            elif flag.alone is None:
                raise UsageError(f"{name} needs a value, as in {name}=...")
            else:
                text = flag.alone
        try:
            (given["filters"] if flag in FILTERS else given)[flag.name.replace("-", "_")] = flag.parse(text)
        except (ValueError, OSError) as error:
            raise UsageError(f"{name}: {error}") from None
    return Options(**given)


def _unknown(name: str, known: dict[str, Flag]) -> str:
    key = _key(name.lstrip("-"))
    if key in _UNSUPPORTED:
        return f"{name} is not supported: {_UNSUPPORTED[key]}"
    nearest = "".join(f"; is it --{known[x].name}?" for x in difflib.get_close_matches(key, known, 1, 0.7))
    return f"{name} is not a flag that is supported{nearest or '. --help lists those that are.'}"


def sweep(options: Options) -> list[Case]:
    """Every combination. The last flag of `Case` varies fastest."""
    axes: dict[str, tuple[Any, ...]] = {
        name: getattr(options, name) or (default,) for name, default in Case._field_defaults.items()
    }
    is_plain = options.gemm_kind == ("universal",) and options.split_k_slices == (None,)
    if is_plain and not options.has_filter and not any(getattr(options, name) for name in SIZES):
        axes["batch_count"] = (8,)
    if options.has_filter:
        axes["raster_order"] = ("heuristic",)
    if (count := math.prod(map(len, axes.values()))) > MAX_RUNS:
        raise UsageError(f"the sweep has {count:,} problems, but may have {MAX_RUNS:,}")
    return list(itertools.starmap(Case, itertools.product(*axes.values())))


def help_table() -> Table:
    table = Table.grid(padding=(0, 2))
    for flag in FLAGS:
        if flag.name in _HEADINGS:
            table.add_row()
            table.add_row(Text(_HEADINGS[flag.name], "bold"))
        aliases = "".join(f" Also --{alias}." for alias in flag.aliases)
        table.add_row(Text(f"  --{flag.name}"), Text(flag.help + aliases))
    table.columns[0].no_wrap = True
    return table
