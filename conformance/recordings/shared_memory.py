"""Records WMMA's lane layouts, and Nsight Compute's counts of shared-memory wavefronts.

`python -m conformance.recordings.shared_memory` needs a GPU and `ncu`. It rewrites LANES and COUNTS.
"""

import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cutlass_py.backends.cuda.common.kernel import Source
from cutlass_py.backends.cuda.runtime import compiler

ROOT = Path(__file__).parents[2]
LANES = ROOT / "cutlass_py/explain/wmma_lanes.json"
COUNTS = ROOT / "conformance/results/bank-conflicts.json"

METRICS = {
    f"{kind}_{name}": f"{counter}_{op}.sum"
    for kind, op in (("load", "ld"), ("store", "st"))
    for name, counter in (
        ("instructions", "smsp__inst_executed_op_shared"),
        ("wavefronts", "l1tex__data_pipe_lsu_wavefronts_mem_shared_op"),
        ("conflicts", "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op"),
    )
}
WMMA_SHAPES = [(16, 16, 16), (32, 8, 16), (8, 32, 16)]
WORDS = {2: "short", 4: "int", 8: "int2", 16: "int4"}


class Case(NamedTuple):
    function: str
    type: str
    threads: int = 32
    argument: int = 0
    indices: tuple[int, ...] = ()


def patterns():
    """Bare accesses of one warp, which pin down when lanes share a wavefront."""
    lane, random = np.arange(32), np.random.default_rng(0)
    common = [lane, 0 * lane, 2 * lane, 32 * lane, lane % 2 * 32 + lane // 2, random.integers(0, 64, 32)]
    by_one, by_two = lane // 2, lane // 4 * 2 + lane % 2
    wide = [by_one, by_two, 2 * by_one, 8 * by_two, lane % 4, lane % 8, lane % 16, lane // 8, lane // 2 % 8]
    wide += [
        np.where(lane < 16, by_one, by_two),
        np.where(lane < 16, by_one, lane),
        np.where(lane < 31, by_one, 16),
    ]
    wide += [
        np.minimum(lane, lane ^ 3),
        random.integers(0, 64, 16)[by_one],
        random.integers(0, 64, 16)[by_two],
    ]
    wide += [
        lane % 16 * 2 + lane // 16,
        np.where(lane < 8, 8 * lane, lane),
        np.where(lane % 16 < 8, by_one, by_two),
    ]
    for size, word in WORDS.items():
        for indices in common + wide * (size > 4):
            yield Case("pattern", word, argument=size, indices=tuple(indices.tolist()))


def classes():
    tile = "Shape<8, 128, 128>, Shape<1, 4, 2>, Shape<1, 4, 8>"
    for operand, rest in [
        ("A", "float, {}, 4, 4"),
        ("B", "float, {}, 4, 4"),
        ("A", "double, {}, 2, 2"),
        ("A", "float, {}, 2, 0"),
        ("B", "float, {}, 1, 0"),
    ]:
        arguments = rest.format(f"{tile}, Shape<1, 1, 1>, 2")
        yield Case("load", f"GemmSharedLoadTile{operand}Traits<{arguments}>", 256)
    stores = [
        ("float", 4, 0),
        ("float", 4, 4),
        ("float", 4, 16),
        ("float", 2, 0),
        ("float", 2, 16),
        ("float", 1, 0),
        ("float", 1, 8),
        ("double", 2, 0),
        ("double", 2, 8),
    ]
    for scalar, access, skew in stores:
        yield Case("store", f"GemmSharedStoreTileDTraits<{scalar}, {tile}, {access}, {skew}>", 256)
    for scalar, access in [("float", 1), ("float", 4), ("double", 1)]:
        yield Case("load", f"GemmSharedLoadTileDTraits<{scalar}, {tile}, 16, {access}, 16>", 256)
    for config, scalar, threads in [
        ("SgemmConfig<Shape<8, 128, 128>, Shape<8, 8, 8>>", "float", 256),
        ("DgemmConfig<Shape<8, 64, 128>, Shape<8, 8, 8>>", "double", 128),
    ]:
        traits = f"SimplifiedGemmEpilogueTraits<{config}, LinearScaling<{scalar}>>"
        yield Case("whole_epilogue", f"GemmEpilogue<{traits}>", threads, 128)
    for shape, fragment in fragments():
        iterator = f"TileIteratorWmmaTensorOp<GemmShape<64, 64, 32>, {shape}, {fragment}, RowMajor>"
        yield from (Case("wmma", iterator, 32, stride) for stride in (64, 72, 80))


def fragments(elements=("float", "half_t")):
    for shape in ("GemmShape<{}, {}, {}>".format(*shape) for shape in WMMA_SHAPES):
        yield from ((shape, f"WmmaAccumulator<{shape}, {element}>") for element in elements)


def layouts():
    names = [(f"{m}x{n}x{k} {element}", n) for m, n, k in WMMA_SHAPES for element in ("f32", "f16", "s32")]
    types = (fragment for _, fragment in fragments(("float", "half_t", "int")))
    return {
        name: Case("lanes", type, 32, columns) for (name, columns), type in zip(names, types, strict=True)
    }


def counted():
    return [*patterns(), *classes()]


def compiled(architecture):
    """The cubin, and the name of each case's kernel."""
    kernels = {}
    for case in [*counted(), *layouts().values()]:
        kernels.setdefault(case[:2], f"{'layout' if case.function == 'lanes' else 'counted'}_{len(kernels)}")
    text = Path(__file__).with_suffix(".cu").read_text() + "".join(
        f'extern "C" __global__ void {name}(void* global, int n) {{ {function}<{type}>(global, n); }}\n'
        for (function, type), name in kernels.items()
    )
    return compiler.cubin(Source("problem.cuh", text, architecture, cuda_headers=True)), kernels


def launch_all():
    """Runs under ncu. Writes LANES."""
    import cupy

    cubin, kernels = compiled(f"sm_{cupy.cuda.Device().compute_capability}")
    memory = cupy.empty(1 << 18, np.int32)
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        Path(file.name).write_bytes(cubin)
        module = cupy.RawModule(path=file.name)

        def launch(case):
            memory[:32].set(np.array(case.indices or [0] * 32, np.int32))
            kernel = module.get_function(kernels[case[:2]])
            kernel((1,), (case.threads,), (memory, np.int32(case.argument)), shared_mem=48 << 10)
            return memory[:256].get().reshape(32, 8).tolist()

        card = cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()
        save(LANES, card, [{"fragment": name, "lanes": launch(case)} for name, case in layouts().items()])
        for case in counted():
            launch(case)


def save(path, card, rows):
    lines = ",\n".join(json.dumps(row, separators=(",", ":")) for row in rows)
    path.parent.mkdir(exist_ok=True)
    path.write_text(f'{{"card": "{card}", "rows": [\n{lines}\n]}}\n')


def main():
    options = (
        "--csv --page raw --print-units base --clock-control none --cache-control none -k regex:^counted"
    )
    command = ["ncu", *options.split(), "--metrics", ",".join(METRICS.values())]
    command += [sys.executable, "-m", __spec__.name, "launch"]
    run = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
    table = [
        row
        for row in csv.DictReader(line for line in run.stdout.splitlines() if line.startswith('"'))
        if row["ID"]
    ]
    if run.returncode or len(table) != len(counted()):
        sys.exit(run.stdout + run.stderr)
    rows = [
        case._asdict() | {name: int(float(row[metric].replace(",", ""))) for name, metric in METRICS.items()}
        for case, row in zip(counted(), table, strict=True)
    ]
    save(COUNTS, json.loads(LANES.read_text())["card"], rows)


if __name__ == "__main__":
    launch_all() if sys.argv[1:] == ["launch"] else main()
