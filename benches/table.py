"""Results as a Markdown table."""

from collections.abc import Sequence
from pathlib import Path


class Table:
    """Prints each row as it comes, and keeps `path` current, so that a run cut short loses nothing."""

    def __init__(self, title: str, columns: Sequence[str], path: Path | None) -> None:
        self._path, self._text = path, ""
        self._write(f"{title}\n")
        self.add(*columns)
        self.add(*["---"] * len(columns))

    def add(self, *cells: str | float | None) -> None:
        self._write("| " + " | ".join(map(_format, cells)) + " |")

    def _write(self, line: str) -> None:
        print(line, flush=True)
        self._text += line + "\n"
        if self._path:
            self._path.write_text(self._text)


def read(path: Path) -> list[dict[str, str]]:
    lines = [line.strip("|").split("|") for line in path.read_text().splitlines() if line.startswith("|")]
    columns, _, *rows = ([cell.strip() for cell in line] for line in lines)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def _format(cell: str | float | None) -> str:
    if cell is None or isinstance(cell, str):
        return cell or ""
    return f"{cell:.0f}" if cell >= 100 else f"{cell:.3g}"


def verdict(accurate: bool, fast: bool | None) -> str:
    return "INACCURATE" if not accurate else {None: "", True: "met", False: "MISSED"}[fast]
