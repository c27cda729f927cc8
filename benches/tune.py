"""Times variants of a plan's tuning table. It needs a library built with `--features tuning`.

Each line of standard input is a case and the settings to try, all combinations of them:

    inv/f32/65536x32x32 lanes=8,16 threads=32,64
"""

import itertools
import multiprocessing
import os
import sys
from collections.abc import Iterator

from batchla import _call
from cases import Case
from gpu import THRESHOLD, WORKLOADS, measure


def variants(line: str) -> Iterator[tuple[Case, str]]:
    name, *settings = line.split()
    choices = [[f"{key}={v}" for v in values.split(",")] for key, values in (s.split("=") for s in settings)]
    return ((Case(name), ",".join(choice)) for choice in itertools.product(*choices))


def apply(settings: str) -> None:
    os.environ["BATCHLA_TUNE"] = settings
    _call._state.prepared.clear()  # It remembers workspace sizes.


def compile_into_cache(case: Case, settings: str) -> bool:
    apply(settings)
    try:
        WORKLOADS[case.operation](case).ours()
    except RuntimeError as error:
        print(case.name, settings, str(error)[:300], flush=True)
        return False
    return True


def main() -> None:
    wanted = [variant for line in sys.stdin if line.strip() for variant in variants(line)]
    with multiprocessing.get_context("fork").Pool(min(16, len(os.sched_getaffinity(0)))) as pool:
        compiled = pool.starmap(compile_into_cache, wanted, chunksize=1)
    for case, group in itertools.groupby(
        itertools.compress(wanted, compiled), key=lambda variant: variant[0]
    ):
        workload, results = WORKLOADS[case.operation](case), []
        for _, settings in group:
            apply(settings)
            us, ratio = measure(workload.ours, workload, window_s=0.003)
            results.append((us, settings + ("" if ratio < THRESHOLD else " INACCURATE")))
        print(f"{case.name}, floor {workload.floor_us:.0f}", flush=True)
        for us, settings in sorted(results):
            print(f"{us:8.0f} {settings}")


if __name__ == "__main__":
    main()
