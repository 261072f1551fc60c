"""Measurements that need a new process and an empty cache. Each prints its figures as JSON."""

import json
import sys
import time

import cupy
import numpy as np

import cutlass_py as cutlass
from cutlass_py.backends.cuda.runtime import cache, compiler


def first_call():
    a = cupy.asarray(np.ones((8, 1024, 1024), np.float16))  # `cupy.ones` would warm NVRTC up.
    cupy.cuda.runtime.deviceSynchronize()
    start = time.perf_counter()
    d = cutlass.matmul(a, a)
    cupy.cuda.runtime.deviceSynchronize()
    seconds = time.perf_counter() - start
    assert (d.get() == 1024).all()
    return {"value": seconds}


def compiles(seed):
    import torch

    from .contenders import make_inputs, ours, plan_all
    from .problems import random_rows

    seconds = []
    compile_source = compiler._compile

    def timed_compile(source):
        start = time.perf_counter()
        cubin = compile_source(source)
        seconds.append(time.perf_counter() - start)
        return cubin

    compiler._compile = timed_compile
    for row in plan_all(random_rows(int(seed))):
        ours(row)(make_inputs(row, torch.empty))  # A plan may leave a compile to its first call.
    torch.cuda.synchronize()
    return {"value": max(seconds), "compiles": len(cache.entries())}


if __name__ == "__main__":
    name, *arguments = sys.argv[1:]
    print(json.dumps({"first_call": first_call, "compiles": compiles}[name](*arguments)))
