"""Builds libbatchla.so with cargo and puts it in the wheel with the headers and the CMake package."""

import json
import shutil
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CargoHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if not shutil.which("cargo"):
            raise RuntimeError("building batchla needs Rust's cargo on PATH; see https://rustup.rs")
        command = ["cargo", "build", "--release", "--locked", "--message-format=json-render-diagnostics"]
        lines = subprocess.run(command, cwd=self.root, check=True, stdout=subprocess.PIPE).stdout.splitlines()
        files = (name for line in lines for name in json.loads(line).get("filenames", []))
        library = next(name for name in files if name.endswith("libbatchla.so"))
        major = self.metadata.version.split(".")[0]
        places = {Path(library): f"lib/libbatchla.so.{major}"}
        for pattern, folder in (("include/*", "include"), ("cmake/*.cmake", "lib/cmake/batchla")):
            places |= {file: f"{folder}/{file.name}" for file in Path(self.root).glob(pattern)}
        for file, place in places.items():
            if version == "editable":
                copy = Path(__file__).with_name("batchla") / place
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(file, copy)
            else:
                build_data["force_include"][str(file)] = f"batchla/{place}"
        # The library is loaded with ctypes, so one wheel serves every Python.
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data["pure_python"] = False
