"""Times the first call of each kernel: compiled anew, then read from the disk cache by a second process."""

import os
import subprocess
import sys
import tempfile
import time

from table import Table, verdict

CASES = [("float32", n) for n in (3, 8, 16, 32, 64, 128, 129, 224, 225)]
CASES += [("float64", 8), ("float64", 128), ("complex64", 8), ("complex64", 64), ("float16", 64)]


def print_milliseconds() -> None:
    import torch

    import batchla

    batchla.inv(torch.ones(1, 1, device="cuda"))  # Starts CUDA and loads NVRTC.
    for dtype, n in CASES:
        a = torch.eye(n, dtype=getattr(torch, dtype), device="cuda")
        start = time.perf_counter()
        batchla.inv(a)
        print(1e3 * (time.perf_counter() - start))


def main() -> None:
    with tempfile.TemporaryDirectory() as cache:
        # NVRTC would otherwise find its result in the driver's own cache.
        environment = {**os.environ, "BATCHLA_CACHE_DIR": cache, "CUDA_CACHE_DISABLE": "1"}
        runs = [
            subprocess.check_output([sys.executable, __file__, "child"], env=environment) for _ in range(2)
        ]
    table = Table("Targets: 2000 ms and 50 ms", ["inv", "compiled, ms", "cached, ms", ""], None)
    for (dtype, n), cold, warm in zip(CASES, *(map(float, run.split()) for run in runs), strict=True):
        table.add(f"{dtype} n={n}", cold, warm, verdict(True, cold <= 2000 and warm <= 50))


if __name__ == "__main__":
    print_milliseconds() if sys.argv[1:] == ["child"] else main()
