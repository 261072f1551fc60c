"""The product of two Dask arrays on a local cluster, with `matmul` as the kernel of each block.

    pip install "dask[array,distributed]"
    python docs/examples/dask_matmul.py [--gpu]

The factors are f16. Each block's product is f32, so that the sum over K's blocks rounds to f16 only once.
"""

import argparse
import sys

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import cutlass_py as cutlass


def blocked_matmul(a, b):
    """`a` and `b` are Dask matrices of NumPy or CuPy blocks."""

    def product(x, y):
        return cutlass.matmul(x, y, out_dtype=np.float32)[:, None, :]

    like = np.empty_like(a._meta, np.float32, shape=(0, 0, 0))
    partials = da.blockwise(product, "ikj", a, "ik", b, "kj", adjust_chunks={"k": 1}, meta=like)
    return partials.sum(axis=1).astype(a.dtype)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--gpu", action="store_true", help="keep the blocks in CuPy arrays")
    options = parser.parse_args(arguments)

    random = np.random.default_rng(0)
    a, b = (random.standard_normal(shape).astype(np.float16) for shape in [(600, 700), (700, 500)])
    factors = [da.from_array(x, chunks=256) for x in (a, b)]
    if options.gpu:
        factors = [x.to_backend("cupy") for x in factors]

    # With several cards, dask_cuda.LocalCUDACluster() goes here.
    cluster = LocalCluster(n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster):
        d = blocked_matmul(*factors).to_backend("numpy").compute()

    # One rounding to f16, and the error of a sum of K terms in f32.
    exact, size = a.astype(float) @ b.astype(float), abs(a.astype(float)) @ abs(b.astype(float))
    error = np.max(abs(d - exact) / (2**-11 * abs(exact) + a.shape[1] * 2**-24 * size))
    print(f"Largest error of {d.size:,} elements, as a share of its bound: {error:.2f}")
    return 0 if error <= 1 else 1


if __name__ == "__main__":
    sys.exit(main())
