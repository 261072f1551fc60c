"""Explains which kernel runs a problem, and why."""

from __future__ import annotations

import math
from dataclasses import dataclass

from ..backends.cuda.common.gpu import Gpu
from ..backends.cuda.common.scheduler import most_strips, tile_count
from ..backends.cuda.families import family_of
from ..backends.cuda.planning import selection
from ..backends.cuda.planning.route import Route
from ..backends.describe import kernel_name
from ..backends.problem import KernelConfig, Problem, UnsupportedError, replaced
from ..core.integers import ceil_div
from ._explanation import Explanation, counted
from ._routes import detours
from ._svg import PALETTE, WIDTH, Figure

_SHOWN_CANDIDATES = 6
_GAP = 6


@dataclass(frozen=True, eq=False, repr=False)
class KernelExplanation(Explanation):
    """The GPU kernel of a plan or an operator. Its times are estimates, not measurements."""

    kernel: str
    """The kernel's name."""
    gpu: str
    """The card that the figures are for."""
    tile: tuple[int, int, int]
    """One block's share of the output (m, n), and its step over K."""
    stages: int
    """Steps over K that shared memory holds at once."""
    shared_bytes: int | None
    """A block's dynamic shared memory. None if the kernel cannot run on this card."""
    waves: float | None
    """Tiles for each multiprocessor. None if there are no sizes yet, or nothing to run."""
    reasons: tuple[str, ...]
    """Why this kernel, and what else is launched with it."""
    candidates: tuple[tuple[str, float], ...]
    """The kernels that `matmul` ranked, best first, each with its estimated microseconds."""
    _config: KernelConfig
    _subject: str
    _facts: tuple[str, ...]

    def _lines(self) -> list[str]:
        lines = [self._subject, f"  {self.kernel}", "", *self._facts, "", *self.reasons]
        if self.candidates:
            lines += ["", "Estimated microseconds:"]
            lines += [f" {time:10.1f}  {name}" for name, time in self.candidates[:_SHOWN_CANDIDATES]]
        return lines

    def _figure(self) -> Figure:
        figure = Figure(self.kernel)
        figure.heading(self._subject)
        for text in self._facts:
            figure.paragraph(text)
        if family_of(self._config).is_tiled:
            self._draw_tile(figure)
        figure.heading("Why")
        for reason in self.reasons:
            figure.paragraph(reason)
        if self.candidates:
            self._draw_candidates(figure)
        return figure

    def _draw_tile(self, figure: Figure) -> None:
        tile, warp, stages = self._config.tile, self._config.warp, self.stages
        unit, depth = family_of(self._config).worker, stages * tile.k
        figure.heading("One block, to scale")
        figure.paragraph(
            f"Left and above are the stages of A and B in shared memory. The {unit}s multiply the strong "
            "pair into their registers while the others are filled."
        )
        scale = min((WIDTH - _GAP) / (depth + tile.n), 300 / (depth + tile.m))
        step, corner = tile.k * scale, depth * scale + _GAP
        left = (WIDTH - corner - tile.n * scale) / 2
        for stage in range(stages):
            offset = (stages - 1 - stage) * step
            a = left + offset, corner, step, tile.m * scale
            b = left + corner, offset, tile.n * scale, step
            for name, box, size in (("A", a, f"{tile.m}x{tile.k}"), ("B", b, f"{tile.k}x{tile.n}")):
                figure.box(*box, PALETTE[6], 0.2 if stage else 0.55)
                figure.label_inside(*box, *(() if stage else (f"{name} {size}", name)))
        width, height, rows = warp.n * scale, warp.m * scale, tile.m // warp.m
        for index in range(rows * (tile.n // warp.n)):
            box = left + corner + index // rows * width, corner + index % rows * height, width, height
            figure.box(*box, PALETTE[index % len(PALETTE)])
            figure.label_inside(*box, f"{unit} {warp.m}x{warp.n}", f"{warp.m}x{warp.n}")
        figure.y += corner + tile.m * scale

    def _draw_candidates(self, figure: Figure) -> None:
        shown = self.candidates[:_SHOWN_CANDIDATES]
        longest = max(time for _, time in shown) or 1
        figure.heading("Estimated microseconds")
        for name, time in shown:
            colour = PALETTE[0] if name == self.kernel else PALETTE[6]
            figure.box(0, 2, WIDTH * time / longest, 20, colour)
            figure.label(4, 12, _short(name), 10, "start")
            figure.label(WIDTH - 4, 12, f"{time:.1f}", 11, "end")
            figure.y += 22


def explain_plan(problem: Problem, config: KernelConfig | None, gpu: Gpu) -> KernelExplanation:
    """`config` is the kernel that the plan has on `gpu`, or None if its arrays are elsewhere."""
    ranking = list(selection.considered(problem, gpu))
    time, best = ranking[0]
    reasons = [] if config else ["This is what would run if the arrays were on that card."]
    if config in (None, best):
        reason = f"Of {counted(len(ranking), 'candidate')}, it has the least estimated time, {time:.1f} µs."
        if len(ranking) > 1:
            reason += f" The next has {ranking[1][0]:.1f}."
        reasons.append(reason)
    else:
        reasons.append("autotune() measured it to be faster than the kernel with the least estimated time.")
    candidates = tuple((kernel_name(problem, each), time) for time, each in ranking)
    return _explain(problem, config or best, gpu, reasons, candidates, has_sizes=True)


def explain_operator(problem: Problem, config: KernelConfig, gpu: Gpu, has_sizes: bool) -> KernelExplanation:
    reasons = ["The operator's template arguments fix the family, the tile and the stages."]
    return _explain(problem, config, gpu, reasons, (), has_sizes)


def _explain(
    problem: Problem,
    config: KernelConfig,
    gpu: Gpu,
    reasons: list[str],
    candidates: tuple[tuple[str, float], ...],
    has_sizes: bool,
) -> KernelExplanation:
    sizes = f"{problem.batch_count:,} x ({problem.m} x {problem.n} x {problem.k})"
    if problem.groups:
        sizes = f"{problem.m} x {problem.n} x {problem.k} in {counted(problem.batch_count, 'group')}"
    subject = f"{sizes if has_sizes else 'An operator'} on the {gpu.name}"
    family = family_of(config)
    facts = [family.summary] + [_tiling(config)] * family.is_tiled
    shared_bytes = waves = None
    try:
        if problem.is_empty or not problem.k:
            raise UnsupportedError("there is nothing to multiply")
        selection.check(problem, config, gpu)
    except UnsupportedError as refusal:
        reasons.append(f"It does not run there: {refusal}.")
    else:
        route = Route(problem.normalized(), config)
        step = route.product
        kernel = step.kernel(gpu)
        shared_bytes = kernel.shared_bytes
        facts.append(
            f"A block has {kernel.threads} threads and {shared_bytes / 1024:.3g} KiB of dynamic shared "
            f"memory, of the {gpu.shared_bytes // 1024} that it may have."
        )
        if has_sizes:
            # A fused gate's tiles cover both halves.
            run = step.problem
            covered = replaced(run, m=run.m << bool(run.a.up), n=run.n << bool(run.b.up))
            tiles = _tile_count(covered, *config.tile[:2]) * config.split_k
            tiles = tiles if family.is_tiled else kernel.blocks
            waves = tiles / gpu.processors
            facts.append(_waves(tiles, covered, config, gpu))
            reasons += detours(problem, config, route)
    name = kernel_name(problem, config)
    figures = name, gpu.name, config.tile, config.stages, shared_bytes, waves
    return KernelExplanation(*figures, tuple(reasons), candidates, config, subject, tuple(facts))


def _tiling(config: KernelConfig) -> str:
    tile, warp, instruction = config.tile, config.warp, config.instruction
    text = (
        f"The tile is {tile}, in {counted(config.stages, 'stage')}. "
        f"A {family_of(config).worker} takes {warp}, by instructions of {instruction}."
    )
    if config.cluster != (1, 1):
        text += " Clusters of {}x{} blocks share their loads.".format(*config.cluster)
    if config.ping_pong:
        text += " Two warpgroups take alternate tiles, each hiding the other's epilogue."
    if config.elastic:
        text += " The tile's N and the stages are run-time arguments, so nearby widths share this kernel."
    return text


def _tile_count(problem: Problem, tile_m: int, tile_n: int) -> int:
    """Where groups divide the output, the most that any offsets could give."""
    if not problem.groups or problem.groups.axis == "k":
        return tile_count(problem, tile_m, tile_n)
    sides = (problem.m, tile_m), (problem.n, tile_n)
    (extent, width), other = sides if problem.groups.axis == "m" else sides[::-1]
    return most_strips(extent, problem.batch_count, width) * ceil_div(*other)


def _waves(tiles: int, problem: Problem, config: KernelConfig, gpu: Gpu) -> str:
    waves = tiles / gpu.processors
    if problem.groups and problem.groups.axis != "k":
        return (
            f"Whatever the offsets, there are at most {counted(tiles, 'tile')}, which on {gpu.processors} "
            f"multiprocessors make {waves:.2f} waves."
        )
    text = (
        f"{counted(tiles, 'tile')} on {gpu.processors} multiprocessors make {waves:.2f} waves, "
        f"so {waves / math.ceil(waves):.0%} of the places in them are filled."
    )
    outputs = problem.m * problem.n * problem.batch_count * config.split_k
    padding = 1 - outputs / (tiles * config.tile.m * config.tile.n)
    if family_of(config).is_tiled and padding >= 0.005:
        text += f" {padding:.0%} of the tiles' area lies past the output's edges."
    return text


def _short(name: str) -> str:
    """A kernel's name without the package and the four types, which all candidates share."""
    family, *parts = name.removeprefix("cutlass_py_").split("_")
    return " ".join([family, *parts[4:]])
