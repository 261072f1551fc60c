"""Checks seeded random problems, on the GPU if there is one, and prints a command for each that fails."""

import argparse
import multiprocessing
import os
import shutil
import sys
import time
from concurrent.futures import ProcessPoolExecutor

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
    start, failed = time.monotonic(), 0
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        for future in [pool.submit(failures, seed, task, device) for task in tasks(seed, options.count)]:
            for line in future.result():
                failed += 1
                print(line, flush=True)
    seconds = time.monotonic() - start
    print(f"{failed} of {options.count} problems failed (seed {seed}, {device}, {seconds:.0f} s)")
    return failed > 0


if __name__ == "__main__":
    sys.exit(main())
