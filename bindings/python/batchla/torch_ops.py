"""Importing this registers `torch.ops.batchla`, which a saved graph needs before it can be loaded."""

from ._pytorch import layer as _layer  # noqa: F401
