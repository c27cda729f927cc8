"""C++ kernels for `torch.ops.batchla`. The batchla package finds and loads them."""

from pathlib import Path

LIBRARY = str(Path(__file__).with_name("_kernels.abi3.so"))
