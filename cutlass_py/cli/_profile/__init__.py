"""``cutlass-py profile``. Its flags are ``cutlass_profiler``'s."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from ..._version import __version__
from .._devices import Device, find_device
from .._info import info
from .._problems import SIZES, Case, Product, matmul_product
from .._values import MAX_RUNS
from . import files, screen
from .cublas import Cublas
from .data import memory_needs
from .filters import Picker
from .kernels import Contender, Refused, library_kernel, matmul_kernels
from .measure import Bench, Result
from .options import Options, UsageError, help_table, parse, sweep

SETTINGS = {"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []}

_USAGE = """\
Usage: cutlass-py profile [--flag=value ...]

Runs, verifies and times GEMMs, with cutlass_profiler's flags. Problems and filters take comma lists, and \
integers also take first:last:step; every combination runs. With no kernel filter, it runs the kernel that \
matmul would choose."""


def profile(context: typer.Context) -> None:
    """Run, verify and time GEMMs, with cutlass_profiler's flags."""
    try:
        options = parse(context.args)
        if options.help:
            Console(highlight=False, markup=False).print(_USAGE, help_table())
        elif options.version:
            typer.echo(f"cutlass_py {__version__}")
        elif options.device_info:
            info()
        elif options.mode == "enumerate":
            _enumerate(options)
        else:
            with contextlib.ExitStack() as stack:
                raise typer.Exit(_Sweep(options, stack).run())
    except BrokenPipeError:
        raise  # Typer ends quietly, as `head` expects.
    except (UsageError, OSError) as error:
        _note(f"Error: {error}")
        raise typer.Exit(2) from None


def _note(text: str) -> None:
    typer.echo(text, err=True)


def _enumerate(options: Options) -> None:
    picker = Picker(options, None)
    cases = list(
        dict.fromkeys(Case(A=x.A, B=x.B, C=x.C, D=x.D, gemm_kind=x.gemm_kind) for x in sweep(options))
    )
    names = dict.fromkeys(entry.name for case in cases for entry in picker.admitted(case))
    if not names:
        raise UsageError(picker.why_none(cases[0]))
    _note_misses(picker)
    typer.echo("\n".join(names))


def _note_misses(picker: Picker) -> None:
    if stray := picker.stray_patterns():
        _note(f"No kernel's name matches {stray}.")
    for name, differences in picker.stand_ins.items():
        _note(f"No kernel has that shape, so the nearest stands in: {name}, with {differences}.")


class _Sweep:
    """Whatever could stop a sweep is checked as this is made, before any file is opened."""

    def __init__(self, options: Options, stack: contextlib.ExitStack) -> None:
        self._options, self._cases = options, sweep(options)
        try:
            self._device = device = find_device(options.devices[0])
        except ValueError as error:
            raise UsageError(f"--device: {error}") from None
        stack.enter_context(device.current())
        self._cublas = _open_cublas(options, device, stack)
        self._bench = Bench(options, device, _checker(options, device, self._cublas is not None))
        self._picker = Picker(options, device.gpu and device.gpu.capability)
        self._uses_pdl = device.gpu is not None and device.gpu.capability >= 90
        runs = self._count_runs()
        self._check_memory()

        self._junit = options.junit_output and files.with_ending(options.junit_output, ".junit.xml")
        output = options.output and files.with_ending(options.output, ".csv")
        self._plot = options.plot and _plotter(options.plot)
        for path in filter(None, (output, self._junit, options.plot)):
            _check_writable(path)
        self._csv = output and files.CsvFile(output, options.tags, options.append)
        if self._csv:
            stack.callback(self._csv.close)

        self._results: list[Result] = []
        console = Console(stderr=True)
        self._progress = Progress(
            *(BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()),
            console=console,
            auto_refresh=False,  # A thread would disturb the timing.
            transient=True,
            redirect_stdout=False,
            disable=not console.is_terminal,
        )
        self._task = self._progress.add_task("", total=runs)

    def run(self) -> int:
        """The exit status."""
        options = self._options
        self._say(f"GEMM on {self._device.name}")
        if self._device.gpu is None and (options.has_filter or options.split_k_slices != (None,)):
            self._say("On the CPU every kernel runs as NumPy's BLAS, so the times do not tell tiles apart.")
        _note_misses(self._picker)
        if options.use_pdl not in (None, self._uses_pdl):
            _note("--use_pdl changes nothing: launches overlap from compute capability 9.0, and only there.")
        if len(options.devices) > 1:
            _note("--devices: only the first is used, since a sweep runs on one device.")
        if set(options.allocations) - {self._device.number}:
            _note("--allocations changes nothing, since the arrays are on the device that runs the kernel.")
        if set(options.swizzle_size) - {1}:
            _note("--swizzle_size changes nothing, since no kernel here supports it.")
        if options.has_filter and set(options.raster_order) - {"heuristic"}:
            _note("--raster_order changes nothing, since the library's kernels do not support it.")
        status = 0
        try:
            # Older releases of Rich end even a disabled bar with an empty line.
            with contextlib.nullcontext() if self._progress.disable else self._progress:
                for number, case in enumerate(self._cases, 1):
                    status |= not self._run_case(number, case)
        except KeyboardInterrupt:
            _note(f"Interrupted after {len(self._results):,} results, which are kept.")
            status = 130

        results = self._results
        if len(results) > 1:
            self._say(screen.summary(results, options))
        if options.enable_kernel_performance_search:
            self._say(screen.fastest(results, "of all"))
        if self._junit:
            self._junit.write_text(files.junit(results), encoding="utf-8")
        if self._plot:
            self._plot(results, self._device.name)
        return status

    def _run_case(self, number: int, case: Case) -> bool:
        """Whether all went well: no kernel of ours was wrong, and not every kernel refused."""
        options, found = self._options, []
        for result in self._results_of(number, case):
            found.append(result)
            if options.report_not_run or not result.is_refusal:
                self._report(result)
        ours = [each for each in found if each.kernel.provider == "CUTLASS"] or found
        is_refused = bool(ours) and all(each.is_refusal for each in ours)
        if is_refused and not options.report_not_run:
            self._report(ours[0])
        unverified = "not_verified" if options.verification_required else None
        faults = ours[:1] if is_refused else [x for x in ours if x.is_fault or x.disposition == unverified]
        for result in faults:
            with self._without_progress():
                _note(f"Problem {number}, {result.kernel.name}: {result.reason or 'it was not verified'}")
        if options.enable_best_kernel_for_fixed_shape:
            self._say(screen.fastest(found, f"for problem {number}"))
        return not faults

    def _results_of(self, number: int, case: Case) -> Iterator[Result]:
        providers = self._options.providers or ("cutlass", "cublas")
        by_product: dict[Product, list[Contender]] = defaultdict(list)
        for kernel in self._kernels(case):
            kernel.facts["use_pdl"] = str(self._uses_pdl).lower()
            by_product[kernel.product].append(kernel)
        for product, ours in by_product.items():
            kernels = ours if "cutlass" in providers or isinstance(ours[0], Refused) else []
            if self._cublas and "cublas" in providers and not (kernels and self._options.mode == "trace"):
                kernels = [*kernels, self._cublas.kernel(product)]
            if self._options.print_kernel_before_running:
                with self._without_progress():
                    _note("\n".join(f"Running {kernel.name}" for kernel in kernels))
            yield from self._bench.results(number, kernels)
            self._progress.update(self._task, advance=len(ours) if self._is_listed(case) else 1, refresh=True)

    def _is_listed(self, case: Case) -> bool:
        """Whether it takes the library's kernels, for a filter or because `matmul` has none of its kind."""
        is_narrow = any(x.element and x.element.bits < 8 for x in (case.A, case.B))
        return self._options.has_filter or is_narrow or case.gemm_kind not in ("universal", "gemm", "batched")

    def _kernels(self, case: Case) -> list[Contender]:
        if self._is_listed(case):
            return [library_kernel(case, entry) for entry in self._picker.for_case(case)]
        return matmul_kernels(case, self._device.gpu, self._options.searches)

    def _count_runs(self) -> int:
        """Also drops the problems that no kernel matches."""
        counts = [len(self._picker.for_case(x)) if self._is_listed(x) else 1 for x in self._cases]
        if not any(counts):
            raise UsageError(self._picker.why_none(self._cases[0]))
        if sum(counts) > MAX_RUNS:
            raise UsageError(
                f"{len(counts):,} problems with up to {max(counts):,} kernels make {sum(counts):,} runs, "
                f"but a sweep may have {MAX_RUNS:,}"
            )
        if not all(counts):
            reason = self._picker.why_none(self._cases[counts.index(0)]).partition(" The nearest")[0]
            _note(f"{counts.count(0):,} problems have no kernel, and are left out. For the first, {reason}")
            self._cases = list(itertools.compress(self._cases, counts))
        return sum(counts)

    def _check_memory(self) -> None:
        # Sizes vary independently, so the last in order has the most of each.
        largest = {case[len(SIZES) :]: case for case in sorted(self._cases, key=lambda x: x[: len(SIZES)])}
        for case in largest.values():
            listed = {kernel.product for kernel in self._kernels(case)} if self._is_listed(case) else None
            for product in listed or [matmul_product(case)]:
                for place, needed in memory_needs(product, *self._bench).items():
                    if needed > place.memory_bytes:
                        sizes = " ".join(f"--{name}={getattr(case, name)}" for name in SIZES)
                        raise UsageError(
                            f"{sizes} needs about {needed / 1e9:,.0f} GB on the {place.name}, "
                            f"which has {place.memory_bytes / 1e9:.0f}"
                        )

    def _report(self, result: Result) -> None:
        self._results.append(result)
        if self._csv:
            self._csv.add(result)
        self._say(screen.block(result, len(self._cases)))

    def _say(self, text: str | None) -> None:
        if text and self._options.verbose:
            with self._without_progress():
                typer.echo(text)

    @contextlib.contextmanager
    def _without_progress(self) -> Iterator[None]:
        live = self._progress.live
        was_shown = live.is_started
        live.stop()
        yield
        if was_shown:
            live.start(refresh=True)


def _open_cublas(options: Options, device: Device, stack: contextlib.ExitStack) -> Cublas | None:
    providers: Sequence[str] = options.providers or ()
    lack = "it needs a GPU"
    if device.gpu:
        try:
            return stack.enter_context(contextlib.closing(Cublas(device)))
        except OSError:
            lack = 'it is not installed; pip install "cuda-toolkit[cublas]" brings it'
    if providers == ("cublas",):
        raise UsageError(f"--providers: cuBLAS cannot run, because {lack}")
    if "cublas" in providers or (device.gpu and not providers):
        _note(f"cuBLAS is left out, because {lack}.")
    return None


def _checker(options: Options, device: Device, has_cublas: bool) -> Device:
    """A GPU takes the float64 product with cuBLAS, whichever of its two names is given."""
    providers = set(options.verification_providers)
    if has_cublas and providers - {"host"}:
        return device
    if "host" not in providers and options.verification_enabled:
        raise UsageError(
            "--verification-providers: cublas and device need a GPU and cuBLAS; host needs neither"
        )
    return device.host


def _plotter(path: Path) -> Callable[[Sequence[Result], str], None]:
    if path.suffix.lower() != ".svg":
        raise UsageError(f"--plot draws an SVG, so {path} must end in .svg")
    try:
        from .plot import plot  # It imports matplotlib, which is optional and slow to load.
    except ImportError as error:
        raise UsageError(
            f'--plot needs matplotlib ({error}): run pip install ".[plot]" in the checkout'
        ) from None
    return functools.partial(plot, path=path)


def _check_writable(path: Path) -> None:
    if (
        path.is_dir()
        or not path.parent.is_dir()
        or not os.access(path if path.exists() else path.parent, os.W_OK)
    ):
        raise UsageError(f"{path} cannot be written")
