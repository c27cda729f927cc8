"""Inverts a batch block by block on a Dask cluster. A singular matrix reaches the caller as LinAlgError.

Usage: python dask_blocks.py [scheduler address]. With no address it starts a local cluster. It needs
`dask` and `distributed`, and batchla on every worker.
"""

import sys
from typing import Any

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import batchla

COUNT, BLOCK, SINGULAR = 400_000, 50_000, 123_456


def invert_block(block: Any, block_info: Any) -> Any:
    # Faults must be raised here: a deferred one would stay in the worker's process.
    try:
        return batchla.inv(block, errors="raise")
    except batchla.LinAlgError as error:
        if error.index:
            start = block_info[0]["array-location"][0][0]
            error.index = (start + error.index[0],)
            error.args = (f"in the block that starts at {start}: {error}",)
        raise


def invert(a: Any) -> Any:
    """Each block needs whole matrices, so only the batch axis is split."""
    return a.rechunk({1: -1, 2: -1}).map_blocks(invert_block, meta=np.empty((0, 0, 0), a.dtype))


def main() -> None:
    a = da.random.default_rng(0).uniform(-1, 1, (COUNT, 3, 3), chunks=(BLOCK, 3, 3)) + 4 * np.eye(3)
    product = da.map_blocks(np.matmul, invert(a), a)
    residual = abs(product - np.eye(3)).max().compute()
    print(f"Inverted {COUNT:,} matrices in {a.numblocks[0]} blocks; the largest residual is {residual:.1e}")
    assert residual < 1e-14

    a[SINGULAR] = np.diag([3.0, 0, 5])
    try:
        invert(a).sum().compute()
    except batchla.LinAlgError as error:
        print(f"LinAlgError at {error.index}, {error}")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        with Client(sys.argv[1]):
            main()
    else:
        # batchla has threads of its own, so a worker needs only one.
        with (
            LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster,
            Client(cluster),
        ):
            main()
