"""How a call is timed."""

import statistics
import time
from collections.abc import Callable
from typing import Any

WINDOWS = 5


def once_us(call: Callable[[], Any], wait: Callable[[Any], Any]) -> float:
    """The second of two calls."""
    wait(call())
    start = time.perf_counter()
    wait(call())
    return 1e6 * (time.perf_counter() - start)


def time_us(call: Callable[[], Any], wait: Callable[[], Any], window_s: float = 0.02) -> float:
    """The median of five windows of back-to-back calls, after a warm-up."""

    def window(calls: int) -> float:
        wait()
        start = time.perf_counter()
        for _ in range(calls):
            call()
        wait()
        return (time.perf_counter() - start) / calls

    window(1)
    calls = max(1, round(window_s / window(2)))
    return 1e6 * statistics.median(window(calls) for _ in range(WINDOWS))


def best_us(*calls: Callable[[], Any]) -> list[float]:
    """Each call's shortest time. They take turns, so that other load on the machine falls on all alike."""
    times: list[list[float]] = [[] for _ in calls]
    while len(times[0]) < 3 or sum(map(sum, times)) < 0.5:
        for call, own in zip(calls, times, strict=True):
            for _ in range(2):
                start = time.perf_counter()
                call()
                own.append(time.perf_counter() - start)
    return [1e6 * min(own) for own in times]
