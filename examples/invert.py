"""Inverts a million 3x3 matrices, one of them singular, and hears of it without waiting."""

import contextlib
import importlib.util
import time
from typing import Any

import numpy as np

import batchla


def on_best_device(values: Any) -> tuple[Any, str]:
    if importlib.util.find_spec("torch"):
        import torch

        if torch.cuda.is_available():
            return torch.tensor(values, device="cuda"), f"GPU ({torch.cuda.get_device_name()})"
    return values, "CPU"


values = np.random.default_rng(0).uniform(-1, 1, (1_000_000, 3, 3)).astype(np.float32) + 4 * np.eye(
    3, dtype="f"
)
values[777] = np.diag([3, 0, 5])
a, device = on_best_device(values)
print(f"Inverting {len(a):,} matrices on the {device}")

inverse = batchla.inv(a, errors="defer")
while (fault := batchla.poll()) is None:
    time.sleep(1e-4)  # A real program would enqueue its next step here.
print("Polled:", fault)
with contextlib.suppress(batchla.LinAlgError):
    batchla.check()  # Takes the fault, which would otherwise be printed at exit.

info = batchla.inv_ex(a).info
print("info[776:779] =", info[776:779].tolist())
healthy = info[:, 0] == 0
error = abs(inverse[healthy] @ a[healthy] @ inverse[healthy] - inverse[healthy]).max()
print(f"The other {int(healthy.sum()):,} are inverted; the largest residual is {float(error):.1e}")
assert error < 1e-5
