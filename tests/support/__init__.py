"""What the tests share."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def run_python(code, **environment):
    """Runs `code` in a new process that can import batchla and this package. None unsets a variable."""
    environment = {**os.environ, "PYTHONPATH": f"{ROOT}/bindings/python:{ROOT}/tests", **environment}
    environment = {name: str(value) for name, value in environment.items() if value is not None}
    done = subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
