"""What the tests of `batchla.torch.enable()` share."""

import contextlib
from unittest import mock

import pytest
import torch

import batchla
from batchla._function import FailedError
from batchla._pytorch.aten import work

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
on_each_device = pytest.mark.parametrize("device", DEVICES)
needs_enable = pytest.mark.skipif(torch.__version__ < "2.9", reason="enable() needs PyTorch 2.9")


@contextlib.contextmanager
def serving(device, always=True):
    """Enables batchla, and gives a list that collects the names of the operations that the library runs."""
    names, run = [], work.run

    def recorded(function, *arguments, **keywords):
        try:
            result = run(function, *arguments, **keywords)
        except FailedError:
            names.append(function.operation.name)
            raise
        names.append(function.operation.name)
        return result

    with mock.patch.object(work, "run", recorded), batchla.torch.enable(device, always=always):
        yield names


def listed(results):
    return list(results) if isinstance(results, tuple | list) else [results]


def outcome(function, *arguments, **keywords):
    """The results in a list, or the error's class and first line."""
    try:
        return listed(function(*arguments, **keywords))
    except RuntimeError as error:
        return type(error), str(error).partition("\n")[0]


def layouts(results):
    return [(x.shape, x.stride(), x.dtype, x.device, x.is_conj()) for x in results]


def assert_close(actual, expected, tolerance, note=""):
    """Outcomes agree, to that part of each result's largest finite entry."""
    if isinstance(expected, tuple) or isinstance(actual, tuple):
        assert actual == expected, note
        return
    for x, y in zip(actual, expected, strict=True):
        is_rounded = (y.is_floating_point() or y.is_complex()) and y.numel()
        atol = tolerance * max(y.detach().abs().nan_to_num(0, 0).max().item(), 1) if is_rounded else 0
        torch.testing.assert_close(
            x, y, rtol=0, atol=atol, equal_nan=True, msg=lambda text: f"{text}\n{note}"
        )
