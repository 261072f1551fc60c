"""Which of the library's kernels the flags select."""

import re
from pathlib import Path

import pytest

import cutlass_py as cutlass
from conformance.support.profiler import SGEMM, SMALL, names, run


def test_filters_agree_with_the_manifest():
    manifest = cutlass.library.Manifest()
    manifest.initialize()
    tiles = {each.name: each.tile_description for each in (operation.description() for operation in manifest)}
    assert names("") == list(tiles)
    assert names("--kernels=dgemm,s1688*nt --ignore-kernels=batched") == [
        name for name in tiles if re.search("dgemm|s1688.*nt", name) and "batched" not in name
    ]
    assert names("--threadblock-shape::m=64,256 --stages=3:4 --max_cc=89") == [
        name
        for name, tile in tiles.items()
        if tile.threadblock_shape.m() in (64, 256)
        and tile.threadblock_stages in (3, 4)
        and tile.minimum_compute_capability < 90
    ]
    assert names("--kernels=cutlass_simt_sgemm_128x128_nn --gemm_kind=gemm --C=*:n --cta_k=8") == [SGEMM]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_kernels_file_reads_alike_however_it_was_saved(encoding):
    Path("list.txt").write_bytes(f"{SGEMM}\r\n\r\n  dgemm*tn \r\n\n".encode(encoding))
    assert (
        names("--kernels-file=list.txt --kernels=zgemm") == names(f"--kernels={SGEMM},dgemm*tn,zgemm") != []
    )


def test_a_comment_in_a_kernels_file_selects_nothing():
    Path("list.txt").write_text(f"# Too slow: dgemm, zgemm\n{SGEMM}  # The default\n")
    assert names("--kernels-file=list.txt") == names(f"--kernels={SGEMM}") != []


@pytest.mark.parametrize("flags", ["--mode=enumerate", f"{SMALL} --mode=dry_run"])
def test_a_misspelt_pattern_among_good_ones_is_named(flags):
    assert run(f"{flags} --kernels={SGEMM}").stderr == ""
    result = run(f"{flags} --kernels={SGEMM},dgmem")
    assert (result.exit_code, result.stderr) == (0, "No kernel's name matches dgmem.\n")
