"""The `wgmma` family: ``kernels/wgmma/``, on Hopper's tensor cores."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator
from ctypes import c_int32
from typing import Literal

from .....core import elements as e
from .....core.arch import WARP_SIZE
from .....core.type_ids import OpcodeClassID
from ....problem import MAX_ALIGNMENT, KernelConfig, Mnk, Operand, Problem, UnsupportedError
from ...common.arguments import Argument
from ...common.codegen import problem_header
from ...common.family import Family
from ...common.gpu import Gpu
from ...common.invariance import adds_in_order
from ...common.kernel import Kernel, Source
from ...common.scheduler import tiled_arguments
from . import cost, layers
from .configs import candidates
from .design import (
    ROW_BYTES,
    STEP_INSTRUCTIONS,
    WARPGROUP_WARPS,
    atom_registers,
    cluster_size,
    consumer_count,
    design,
    is_addressable,
    is_mn_major,
    promotes,
)
from .hints import hints
from .limits import REGISTERS, config_refusal, refusal, shared_memory
from .tensor_maps import tensor_maps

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
}


class Cluster(Argument):
    _fields_ = (("rows", c_int32), ("columns", c_int32))


class Wgmma(Family):
    name = "wgmma"
    summary = "One thread fetches tiles by TMA while warpgroups multiply them on Hopper's tensor cores."
    opcode_class = OpcodeClassID.kTensorOp
    capabilities = (90, 90)
    # TMA serves every access width alike.
    options = frozenset({"cluster", "split_k", "cluster_split", "access", "ping_pong", "tile_order"})
    saturates = True
    worker = "warpgroup"

    def candidates(self, problem: Problem, gpu: Gpu) -> list[KernelConfig]:
        if refusal(problem, gpu):
            return []
        configs = candidates(problem, gpu, transposed=False)
        if problem.m < min(128, problem.n):
            # The instruction's M is always 64, but its N may be narrow.
            configs += candidates(problem.transposed().normalized(), gpu, transposed=True)
        return configs

    def shortlist(self, problem: Problem, gpu: Gpu) -> list[KernelConfig]:
        return layers.kernels(problem, gpu) if layers.is_layer(problem, gpu) else []

    def rank_shortlist(self, problem: Problem, gpu: Gpu) -> Iterator[tuple[float, KernelConfig]]:
        return layers.ranking(problem, gpu) if layers.is_layer(problem, gpu) else iter(())

    def count(self, problem: Problem, config: KernelConfig, gpu: Gpu) -> cost.Counts:
        return cost.count(problem, config, design(problem, config), gpu)

    def adds_in_order(self, problem: Problem, config: KernelConfig) -> bool:
        return adds_in_order(problem, config)

    def packing(self, operand: Operand, extent: int, k: int) -> Literal["rows", "columns"] | None:
        if by_columns := is_mn_major(operand):
            operand, extent = operand.transposed(), k
        # The driver does not promise that a zero stride repeats a row.
        if is_addressable(operand) and (operand.strides[2] or extent == 1):
            return None
        return "columns" if by_columns else "rows"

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
        if reason := refusal(problem, gpu) or config_refusal(problem, config):
            raise UnsupportedError(reason)
        plan, consumers, threads = design(problem, config), consumer_count(config), self.threads(config)
        shared_bytes, staging_bytes = shared_memory(problem, config, plan.store, gpu)
        header = problem_header(
            _of_any_size(problem),
            access=(1, 1),
            output_access=2,
            order=config.tile_order,
            kTileM=config.tile.m,
            kTileN=config.tile.n,
            kStages=config.stages,
            kConsumers=consumers,
            kThreads=threads,
            kSharedBytes=shared_bytes,
            kClusterSplit=config.cluster_split,
            kPingPong=config.ping_pong,
            kMnMajorA=plan.mn_major[0],
            kMnMajorB=plan.mn_major[1],
            kStoreByTma=plan.store.by == "tma",
            kStoreByRows=plan.store.by == "rows",
            kDeferStores=plan.defers_stores,
            kEarlyRows=plan.early_rows,
            kEarlyMatrices=plan.early_matrices,
            kPieceColumns=plan.store.piece_columns,
            kStagingBytes=staging_bytes,
            kProducerRegisters=REGISTERS[consumers][0],
            kConsumerRegisters=REGISTERS[consumers][1],
        )
        params, grid = tiled_arguments(problem, config, plan.band)
        return Kernel(
            Source("wgmma/wgmma.cu", header + _macros(problem, config, plan.mn_major), gpu.architecture),
            "wgmma_gemm",
            blocks=grid.tile_count * cluster_size(config),
            threads=threads,
            shared_bytes=shared_bytes,
            arguments=(params, grid, Cluster(*config.cluster), hints(problem, config, gpu)),
            tensor_maps=tensor_maps(problem, config, plan.store),
            cluster_size=cluster_size(config),
            persistent=not config.cluster_split,
        )


def _of_any_size(problem: Problem) -> Problem:
    """With no stride of 0 for the header to compile in, so that one row shares the kernel of several."""
    a, b, d = (
        x._replace(strides=(*x.strides[:2], x.strides[2] or MAX_ALIGNMENT, x.strides[3] or MAX_ALIGNMENT))
        for x in (problem.a, problem.b, problem.d)
    )
    return dataclasses.replace(problem, a=a, b=b, d=d)


def _macros(problem: Problem, config: KernelConfig, mn_major: tuple[bool, bool]) -> str:
    accumulator = problem.accumulator
    types = ".".join(_PTX_TYPES[element] for element in (accumulator, problem.a.element, problem.b.element))
    types += ".satfinite" * problem.may_saturate
    modifiers = "" if accumulator.is_integer else ", 1, 1"
    if problem.a.element.size == 2:
        modifiers += ", {:d}, {:d}".format(*mn_major)
    macros = {
        "INSTRUCTION": '"m{}n{}k{}.{}"'.format(*config.instruction, types),
        "MODIFIERS": f'"{modifiers}"',
        "REGISTERS": f"WGMMA_REGISTERS_{atom_registers(problem, config)}",
        "REGISTER_TYPE": "float" if accumulator is e.float32 else "int",
        "CONSTRAINT": '"+f"' if accumulator is e.float32 else '"+r"',
        "SCHEDULER": "SlicedScheduler" if config.cluster_split else "TiledScheduler",
        "MAIN_LOOP": "PromotedLoop" if promotes(problem) else "PlainLoop",
    }
    return "".join(f"#define WGMMA_{name} {value}\n" for name, value in macros.items())
