"""Sharing a process, a GPU and an allocator with PyTorch and CuPy."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import batchla
from cases import CASES
from support import run_python
from support.sizes import STAGED_ORDER, VENDOR_DTYPE, VENDOR_ORDER

on_each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])

#: Each loads one library and makes it invert a matrix that, on a GPU, takes cuSOLVER.
STEPS = {
    "batchla": """
import batchla
from support import inverse, target
print(inverse.invert(target.Target("gpu" if device == "cuda" else "cpu"), a).inverse.real.max())""",
    "torch": """
import torch
arrays.append(torch.tensor(a, device=device))
print(float(torch.linalg.inv(arrays[-1]).real.max()))""",
    "cupy": """
import cupy
arrays.append(cupy.array(a))
print(float(cupy.linalg.inv(arrays[-1]).real.max()))""",
}


@pytest.mark.slow
@pytest.mark.parametrize(
    "order",
    [
        "batchla torch",
        "torch batchla",
        *(
            pytest.param(order, marks=pytest.mark.gpu)
            for order in ("batchla torch cupy", "torch cupy batchla", "cupy batchla torch")
        ),
    ],
)
def test_the_order_of_loading_does_not_matter(order):
    device, names = "cuda" if "cupy" in order else "cpu", order.split()
    code = f"import numpy; device, arrays = {device!r}, []"
    code += f"; a = 4 * numpy.eye({VENDOR_ORDER}, dtype={VENDOR_DTYPE!r})"
    code += "".join(STEPS[name] for name in names)
    code += "\nfor x in arrays: print(float(batchla.inv(x).real.max()))"
    assert run_python(code).split() == ["0.25"] * (2 * len(names) - 1)


EXIT = """
import os, threading, numpy, torch, batchla
os.dup2(1, 2)
host, started = numpy.ones((10**6, 1, 1)), threading.Event()
a = torch.eye({n}, device={device!r}).repeat({batch}, 1, 1)
a[-1] = 0

def forever():
    while True:
        batchla.inv(host)
        started.set()

threading.Thread(target=forever, daemon=True).start()
started.wait()
for _ in range(30):
    batchla.inv(a, errors="defer")
print("in flight" if a.is_cpu or not torch.cuda.current_stream().query() else "idle")
"""


@pytest.mark.slow
@on_each_device
def test_python_exits_with_work_in_flight_and_prints_only_its_fault(device):
    said = run_python(EXIT.format(device=device, n=STAGED_ORDER, batch=8192 if device == "cuda" else 2))
    first, second = sorted(said.splitlines(), reverse=True)
    assert first == "in flight"
    assert second.startswith("batchla: no check() took this LinAlgError: inv:")


@on_each_device
@pytest.mark.parametrize("tracked", [False, True], ids=["direct", "operators"])
def test_a_side_stream_races_with_allocations_on_another(device, tracked):
    """The side stream lags, so its temporaries and workspaces are freed long before they are used."""
    streams, done = torch.get_device_module(device), threading.Event()
    cases = [(name, 3, 3) for name in CASES] + [
        ("inv", STAGED_ORDER, STAGED_ORDER),
        ("svd", 300, 5),
    ]
    cases = [(name, CASES[name].inputs(m, n)) for name, m, n in cases]
    originals = [[torch.tensor(x, device=device) for x in given] for _, given in cases]
    streams.synchronize()

    def scribble():
        with streams.stream(streams.Stream()):
            while not done.wait(0.001):
                _ = [torch.full((1 << bits,), torch.nan, device=device) for bits in range(5, 20)]

    def call(name, arrays):
        late = [x.clone().requires_grad_(tracked and x.is_floating_point()) for x in arrays]
        return CASES[name].results(late)

    with ThreadPoolExecutor(1) as pool, streams.stream(streams.Stream()), batchla.errstate("defer"):
        scribbling, rounds = pool.submit(scribble), []
        try:
            for _ in range(4):
                if device == "cuda":
                    torch.cuda._sleep(200_000_000)
                rounds.append(
                    [call(name, arrays) for (name, _), arrays in zip(cases, originals, strict=True)]
                )
            batchla.check()
        finally:
            done.set()
        scribbling.result()
        for results in rounds:
            for (name, given), actual in zip(cases, results, strict=True):
                CASES[name].assert_as_on_the_cpu(given, actual)


@on_each_device
def test_threads_on_the_vendor_paths_raise_their_own_faults_alone(device):
    streams, n = torch.get_device_module(device), VENDOR_ORDER if device == "cuda" else 130

    def work(thread):
        with streams.stream(streams.Stream()):
            scale, size = 2.0**thread, 130 + thread
            a = scale * torch.eye(n, dtype=getattr(torch, VENDOR_DTYPE), device=device)
            values = torch.arange(size, 0.0, -1, device=device)
            singular = a.clone()
            singular[thread] = 0
            for _ in range(3):
                assert torch.equal(batchla.inv(a), a / scale**2)
                with pytest.raises(batchla.LinAlgError, match=f"pivot {thread + 1} is exactly zero"):
                    batchla.inv(singular)
                torch.testing.assert_close(batchla.svdvals(values.diag()), values)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
