"""The `wgmma` family: ``kernels/wgmma/``, on Hopper's tensor cores."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator
from typing import Literal

from .....core import elements as e
from .....core.arch import WARP_SIZE
from .....core.type_ids import OpcodeClassID
from ....problem import MAX_ALIGNMENT, KernelConfig, Mnk, Operand, Problem, UnsupportedError, replaced
from ...common.codegen import problem_header
from ...common.cost import Counts
from ...common.family import Family, Planner
from ...common.gpu import H100, Gpu
from ...common.invariance import adds_in_order
from ...common.kernel import Kernel, Source
from ...common.offers import Offer, listed
from . import codes, cost, featured, featured_cost, layers, ways, weight_only_cost
from .build import Build
from .design import (
    ELASTIC_SPAN,
    ROW_BYTES,
    STEP_INSTRUCTIONS,
    WARPGROUP_WARPS,
    consumer_count,
    dequantizes,
    design,
    group_box_rows,
    is_loadable,
    is_mn_major,
    prefetched_source,
    product_type,
    promotes,
    widest,
    width_step,
)
from .features import cut_refusal, loads_gate, scale_blocks
from .layer_planner import LayerPlanner
from .limits import REGISTERS, config_refusal, refusal, shared_memory

_PTX_TYPES = {
    e.half_t: "f16",
    e.bfloat16_t: "bf16",
    e.tfloat32_t: "tf32",
    e.float_e4m3_t: "e4m3",
    e.float_e5m2_t: "e5m2",
    e.int8_t: "s8",
    e.uint8_t: "u8",
    e.float32: "f32",
    e.int32_t: "s32",
    e.float64: "f64",
}


class Wgmma(Family):
    name = "wgmma"
    summary = "One thread fetches tiles by TMA while warpgroups multiply them on Hopper's tensor cores."
    opcode_class = OpcodeClassID.kTensorOp
    capabilities = (90, 90)
    # TMA serves every access width alike.
    options = frozenset(
        {"cluster", "split_k", "cluster_split", "access", "ping_pong", "elastic", "tile_order"}
    )
    saturates = True
    takes_groups = True
    cuts_lines = False
    worker = "warpgroup"

    def candidates(self, problem: Problem, gpu: Gpu) -> list[KernelConfig]:
        return listed(self.offers(problem, gpu))

    def offers(self, problem: Problem, gpu: Gpu) -> Iterator[Offer]:
        if not (problem.groups or refusal(problem, gpu)):
            yield ways.offer(problem, gpu)

    def shortlist(self, problem: Problem, gpu: Gpu) -> list[KernelConfig]:
        if featured.serves(problem):
            return featured.kernels(problem, gpu)
        return layers.kernels(problem, gpu) if layers.is_layer(problem, gpu) else []

    def rank_shortlist(self, problem: Problem, gpu: Gpu) -> Iterator[tuple[float, KernelConfig]]:
        if featured.serves(problem):
            return featured.ranking(problem, gpu)
        return layers.ranking(problem, gpu) if layers.is_layer(problem, gpu) else iter(())

    def planner(self, problem: Problem, gpu: Gpu) -> Planner | None:
        if featured.serves(problem):
            return featured.planner(problem, gpu, self._build)
        return LayerPlanner(problem, gpu, self._build) if layers.is_layer(problem, gpu) else None

    def count(self, problem: Problem, config: KernelConfig, gpu: Gpu) -> Counts:
        if dequantizes(problem):
            return weight_only_cost.count(problem, config, gpu)
        if not problem.is_ordinary:
            return featured_cost.count(problem, config, gpu)
        # The correction knows a problem as it is ranked: with the rows of D contiguous.
        traits = cost.Traits.of(problem, config, is_turned=problem.d.is_column_major)
        ranked = problem.transposed().normalized() if traits.is_turned else problem
        return cost.count(ranked, config, traits, cost.Output.of(ranked), gpu)

    def adds_in_order(self, problem: Problem, config: KernelConfig) -> bool:
        # `DoubleLoop` takes the values of a step in an order of its own, and a group along K starts mid-step.
        is_shifted = problem.groups and problem.groups.axis == "k"
        return adds_in_order(problem, config) and problem.accumulator is not e.float64 and not is_shifted

    def applies_scales(self, problem: Problem, config: KernelConfig) -> bool:
        has_loop = dequantizes(problem) or bool(scale_blocks(problem))
        return has_loop and not (refusal(problem, H100) or config_refusal(problem, config))

    def applies_gate(self, problem: Problem, config: KernelConfig) -> bool:
        return loads_gate(problem) and not config_refusal(problem, config)

    def reads_in_place(self, problem: Problem, name: str) -> bool:
        factor = {"a": problem.a, "a_up": problem.a.up}.get(name)
        return factor is not None and dequantizes(problem) and codes.lies_in_place(factor, problem.m)

    def packing(self, operand: Operand, extent: int, k: int) -> Literal["rows", "columns"] | None:
        # `mma` serves float64 at any alignment nearly as fast, so `refusal` turns the rest away.
        if is_loadable(operand, extent, k) or operand.element.size == 8:
            return None
        return "columns" if is_mn_major(operand) else "rows"

    def for_unpacked(self, config: KernelConfig, stored_bits: int, unpacked_bits: int) -> KernelConfig:
        depth = 8 * ROW_BYTES // unpacked_bits
        return dataclasses.replace(
            config,
            tile=config.tile._replace(k=depth),
            warp=config.warp._replace(k=depth * config.warp.k // config.tile.k),
            instruction=config.instruction._replace(k=depth // STEP_INSTRUCTIONS),
        )

    def warps(self, config: KernelConfig) -> Mnk:
        groups = super().warps(config)
        return groups._replace(m=WARPGROUP_WARPS * groups.m)

    def threads(self, config: KernelConfig) -> int:
        warps = self.warps(config)
        consumers = math.prod(warps) * (1 + config.ping_pong)
        # Registers change hands between whole warpgroups. A lone consumer needs none, so one warp loads.
        return WARP_SIZE * (
            consumers + (WARPGROUP_WARPS if warps.m > WARPGROUP_WARPS or config.ping_pong else 1)
        )

    def _kernel(self, problem: Problem, config: KernelConfig, gpu: Gpu) -> Kernel:
        return self._build(problem, config, gpu).kernel(problem, config, gpu)

    def _build(self, problem: Problem, config: KernelConfig, gpu: Gpu) -> Build:
        if reason := refusal(problem, gpu) or config_refusal(problem, config) or cut_refusal(problem):
            raise UnsupportedError(reason)
        plan, consumers, threads = design(problem, config), consumer_count(config), self.threads(config)
        if consumers == 1 and scale_blocks(problem):
            threads += WARP_SIZE  # To copy the scales.
        shared, compiled = shared_memory(problem, config, plan.store, gpu), widest(config)
        header = problem_header(
            _of_any_size(problem),
            access=(1, 1),
            # A group may start at any column.
            output_access=1 if problem.groups and problem.groups.axis == "n" else 2,
            order=config.tile_order,
            kTileM=config.tile.m,
            kTileN=compiled.tile.n,
            kTileK=config.tile.k,
            kBitsA=problem.a.element.bits,
            kInstructionN=compiled.instruction.n,
            kWidthStep=width_step(problem, config),
            kGroupBoxRows=group_box_rows(problem, config.tile),
            kStages=compiled.stages,
            kElastic=config.elastic,
            kRingBytes=shared.ring,
            kConsumers=consumers,
            kThreads=threads,
            kSharedBytes=shared.block,
            kClusterSplit=config.cluster_split,
            kPingPong=config.ping_pong,
            kMnMajorA=plan.mn_major[0],
            kMnMajorB=plan.mn_major[1],
            kStoreByTma=plan.store.by in ("tma", "columns"),
            kStoreByColumns=plan.store.by == "columns",
            kStoreByRows=plan.store.by == "rows",
            kStoreByStrips=plan.store.by == "strips",
            kDeferStores=plan.defers_stores,
            kEarlyRows=plan.early_rows,
            kEarlyColumns=plan.early_columns,
            kEarlyMatrices=plan.early_matrices,
            kPrefetchedSource=prefetched_source(problem, config),
            kPieceColumns=plan.store.piece_columns,
            kStagingBytes=shared.staging,
            kProducerRegisters=REGISTERS[consumers][0],
            kConsumerRegisters=REGISTERS[consumers][1],
            **(codes.constants(problem, compiled) if dequantizes(problem) else {}),
        )
        source = Source(
            "wgmma/wgmma.cu", header + _macros(problem, compiled, plan.mn_major), gpu.architecture
        )
        return Build(source, threads, shared.block, plan.store)


def _of_any_size(problem: Problem) -> Problem:
    """With no stride of 0 for the header to compile in, so that one row shares the kernel of several."""
    a, b, d = (
        x._replace(strides=(*x.strides[:2], x.strides[2] or MAX_ALIGNMENT, x.strides[3] or MAX_ALIGNMENT))
        for x in (problem.a, problem.b, problem.d)
    )
    # A column is read one element at a time, so whether M is even should not matter either.
    sources = (x if x.strides[3] == 1 else x._replace(alignment=1) for x in problem.sources)
    return replaced(problem, a=a, b=b, d=d, sources=tuple(sources))


def _scheduler(problem: Problem, config: KernelConfig) -> str:
    if not problem.groups:
        return "SlicedScheduler" if config.cluster_split else "TiledScheduler"
    names = {"m": "StripScheduler<kOutputM>", "n": "StripScheduler<kWidthStep>", "k": "DepthScheduler<>"}
    return names[problem.groups.axis]


def _macros(problem: Problem, config: KernelConfig, mn_major: tuple[bool, bool]) -> str:
    accumulator, most = product_type(problem), config.instruction.n
    b = problem.b.element
    a = b if dequantizes(problem) else problem.a.element
    types = ".".join(_PTX_TYPES[element] for element in (accumulator, a, b))
    types += ".satfinite" * problem.may_saturate
    modifiers = "" if accumulator.is_integer else ", 1, 1"
    if b.size == 2:
        modifiers += "".join(
            f", {x:d}" for x in mn_major[dequantizes(problem) :]
        )  # Registers have one order.
    register, constraint = {e.float32: ("float", "f"), e.float64: ("double", "d")}.get(
        accumulator, ("int", "r")
    )
    step, blocks = width_step(problem, config), scale_blocks(problem)
    widths = (
        range(most, 0 if problem.groups else most - ELASTIC_SPAN, -step)[::-1] if config.elastic else [most]
    )
    loop = (
        "DoubleLoop<>" if accumulator is e.float64 else "PromotedLoop" if promotes(problem) else "PlainLoop"
    )
    macros = {
        "WIDTHS(X)": " ".join(f"X({n}, {n * min(accumulator.size, 4) // 8})" for n in widths),
        "TYPES": f'"k{config.instruction.k}.{types}"',
        "MODIFIERS": f'"{modifiers}"',
        "REGISTER_TYPE": register,
        "CONSTRAINT": f'"+{constraint}"',
        "SCHEDULER": _scheduler(problem, config),
        "MAIN_LOOP": loop,
        "SCALES": "BlockScales<{}, {}, {}, {}>".format(*blocks) if blocks else "NoScales",
        "LOADER_A": "Loader<Axis::kM>",
        "DEQUANTIZES": "0",
    }
    if dequantizes(problem):
        macros |= codes.macros(widths)
    return "".join(f"#define WGMMA_{name} {value}\n" for name, value in macros.items())
