"""Checks seeded random problems, on the GPU if there is one, and prints a command for each that fails."""

import argparse
import multiprocessing
import os
import shutil
import sys
import time
from concurrent.futures import ProcessPoolExecutor, as_completed

from .cases import case
from .work import check, failures, tasks


def main():
    parser = argparse.ArgumentParser(prog="python -m conformance.fuzz", description=__doc__)
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", type=int, metavar="NUMBER", help="print one problem and check it here")
    parser.add_argument(
        "--device", choices=["cpu", "gpu"], default="gpu" if shutil.which("nvidia-smi") else "cpu"
    )
    parser.add_argument("--jobs", type=int, default=min(16, os.cpu_count()), help="processes")
    options = parser.parse_args()
    seed, device = options.seed, options.device
    if options.only is not None:
        print(case(seed, options.only), flush=True)
        return check(seed, options.only, device)

    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    start, checked, failed = time.monotonic(), 0, 0
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        sizes = {pool.submit(failures, seed, task, device): len(task) for task in tasks(seed, options.count)}
        for future in as_completed(sizes):
            for line in future.result():
                failed += 1
                print(line, flush=True)
            checked += sizes[future]
            if sizes[future] and (checked % 2000 < sizes[future] or checked == options.count):
                seconds = time.monotonic() - start
                print(
                    f"{failed} of {checked} problems failed (seed {seed}, {device}, {seconds:.0f} s)",
                    flush=True,
                )
    return failed > 0


if __name__ == "__main__":
    sys.exit(main())
