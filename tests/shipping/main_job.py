"""The main job on an installed batchla. Its arguments are kinds of array: numpy, cupy, torch (on a GPU)."""

import importlib
import sys

import numpy as np

import batchla

values = np.random.default_rng(0).uniform(-1, 1, (100_000, 3, 3)).astype("f") + 4 * np.eye(3, dtype="f")
values[777] = np.diag([3, 0, 5])
healthy = np.arange(len(values)) != 777

for name in sys.argv[1:]:
    module = importlib.import_module(name)
    a = module.tensor(values, device="cuda") if name == "torch" else module.asarray(values)
    x, (u, s, vh) = batchla.inv(a, errors="defer"), batchla.svd(a)
    assert type(x) is type(s) is type(a)
    try:
        batchla.check()
    except batchla.LinAlgError as error:
        print(f"{name}: matrix {error.index[0]}, pivot {error.code}")
    to_numpy = {"numpy": np.asarray, "cupy": lambda y: y.get(), "torch": lambda y: y.cpu().numpy()}[name]
    x, u, s, vh = map(to_numpy, (x, u, s, vh))
    assert np.isnan(x[777]).all()
    assert abs(x[healthy] @ values[healthy] - np.eye(3)).max() < 1e-5
    assert abs(u * s[:, None] @ vh - values).max() < 1e-4
