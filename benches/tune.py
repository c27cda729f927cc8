"""Times variants of a plan's tuning table. It needs a library built with `--features tuning`.

Each line of standard input is a case and the settings to try, all combinations of them:

    inv/f32/65536x32x32 lanes=8,16 threads=32,64
"""

import itertools
import multiprocessing
import os
import sys
from collections.abc import Iterator

from cases import Case
from gpu import THRESHOLD, WORKLOADS, measure


def variants(line: str) -> Iterator[tuple[Case, str]]:
    name, *settings = line.split()
    choices = [[f"{key}={v}" for v in values.split(",")] for key, values in (s.split("=") for s in settings)]
    return ((Case(name), ",".join(choice)) for choice in itertools.product(*choices))


def compile_into_cache(case: Case, settings: str) -> bool:
    os.environ["BATCHLA_TUNE"] = settings
    try:
        WORKLOADS[case.operation](case).ours()
    except RuntimeError as error:
        print(case.name, settings, str(error)[:300], flush=True)
        return False
    return True


def main() -> None:
    wanted = [variant for line in sys.stdin if line.strip() for variant in variants(line)]
    with multiprocessing.get_context("fork").Pool() as pool:
        compiled = pool.starmap(compile_into_cache, wanted, chunksize=1)
    for case, group in itertools.groupby(
        itertools.compress(wanted, compiled), key=lambda variant: variant[0]
    ):
        workload, results = WORKLOADS[case.operation](case), []
        for _, os.environ["BATCHLA_TUNE"] in group:
            us, ratio = measure(workload.ours, workload, window_s=0.003)
            results.append((us, os.environ["BATCHLA_TUNE"] + ("" if ratio < THRESHOLD else " INACCURATE")))
        print(f"{case.name}, floor {workload.floor_us:.0f}", flush=True)
        for us, settings in sorted(results):
            print(f"{us:8.0f} {settings}")


if __name__ == "__main__":
    main()
