"""Times batchla and its peers side by side on a GPU, checking each one's accuracy."""

import argparse
import contextlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

import batchla
import indexing_family
import lu_family
import peers
import svd_family
from cases import RELATIVE_LIMITS, Case, Workload, select, targets
from table import Table, verdict
from timing import time_us

WORKLOADS: dict[str, Callable[[Case], Workload]] = (
    lu_family.WORKLOADS | svd_family.WORKLOADS | indexing_family.WORKLOADS
)
THRESHOLD = 30


def measure(call: Callable[[], Any], workload: Workload, window_s: float = 0.02) -> tuple[float, float]:
    """Microseconds, and the test ratio."""
    latest = [call()]
    peers.finish(latest[0])
    ratio = workload.ratio(peers.as_tensors(latest[0]))

    def keep_latest() -> None:
        latest[0] = call()

    return time_us(keep_latest, lambda: peers.finish(latest[0]), window_s), ratio


def race(workload: Workload) -> dict[str, float]:
    """The time of each peer that runs and is accurate."""
    times = {}
    for name, set_up in workload.peers.items():
        try:
            us, ratio = measure(set_up(), workload)
        except Exception as error:  # A peer may be missing, or refuse the size.
            print(f"  {name} is out: {str(error).splitlines()[0][:100]}", file=sys.stderr)
            continue
        if ratio < THRESHOLD:
            times[name] = us * workload.shares.get(name, 1)
        else:
            print(f"  {name} is out: its test ratio is {ratio:.3g}", file=sys.stderr)
    return times


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", help="regular expressions, or whole names of unlisted cases")
    parser.add_argument("--alone", action="store_true", help="skip the peers; judge by the recorded times")
    parser.add_argument("--output", type=Path, help="also write the table here")
    options = parser.parse_args()
    cases = select([case for case in targets() if case.operation in WORKLOADS], options.patterns)

    columns = ["case", "µs", "floor", "test ratio", "best peer", "its µs", "torch µs", "result", "target", ""]
    table = Table(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}", columns, options.output)
    ours: dict[str, float] = {}
    all_accurate = True
    for number, case in enumerate(cases, 1):
        if sys.stderr.isatty():
            print(f"[{number}/{len(cases)}] {case.name}", end="\r", file=sys.stderr)
        workload = WORKLOADS[case.operation](case)
        us, ratio = measure(workload.ours, workload)
        ours[case.name], all_accurate = us, all_accurate and ratio < THRESHOLD
        with (
            contextlib.suppress(batchla.LinAlgError, batchla.LinAlgWarning),
            contextlib.redirect_stderr(None),
        ):
            batchla.check()

        limit = RELATIVE_LIMITS.get(case.variant)
        times = {} if options.alone or limit else race(workload)
        best = min(times, key=times.__getitem__, default="")
        result, target, fast = "", "", None
        if limit:
            plain = (
                ours.get(case.plain) or measure((w := WORKLOADS[case.operation](Case(case.plain))).ours, w)[0]
            )
            result, target, fast = f"{us / plain:.2f} of plain", f"≤ {limit}", us <= limit * plain
        elif best:
            result = f"{times[best] / us:.2f}x"
            target, fast = (
                (f"≥ {case.speedup:g}x", times[best] >= case.speedup * us) if case.speedup else ("", None)
            )
        elif case.steering_us:
            target, fast = f"≤ {case.steering_us:g} µs", us <= case.steering_us
        rivals = (best, times.get(best), times.get("torch"))
        table.add(
            case.name, us, workload.floor_us, ratio, *rivals, result, target, verdict(ratio < THRESHOLD, fast)
        )
    return 0 if all_accurate else 1


if __name__ == "__main__":
    sys.exit(main())
