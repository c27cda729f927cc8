"""Everything here is built and run outside the checkout, with none of the settings that point into it."""

import shutil

import pytest

from shipping.commands import run
from support import ROOT


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """Installed in one place, and moved to another."""
    folder = tmp_path_factory.mktemp("prefix")
    run("make", "-C", ROOT, "install", f"PREFIX={folder}/installed")
    return shutil.move(folder / "installed", folder / "moved")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
