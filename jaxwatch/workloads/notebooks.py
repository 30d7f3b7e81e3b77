"""A notebook's cells as plain Python, for a build that has no IPython."""

import ast
import re
import warnings
from dataclasses import dataclass
from pathlib import Path

from jaxwatch.errors import JaxwatchError

MAX_BYTES = 100_000_000  # Saved plots make a notebook large.
_RUN = ("time", "timeit", "env")  # By probe/magics.py.
_AROUND_A_CELL = ("time", "capture", "prun")
# They concern the editor or the display.
_IDLE = re.compile(
    r"matplotlib|(re|un)?load_ext|autoreload|aimport|config|pinfo2?|precision|xmode|pdb|whos?"
    r"|watermark|tensorflow_version|pwd|ls|html|markdown|latex|javascript|svg"
)
_COMMENTS_ABOVE_A_MAGIC = re.compile(r"\A(?:[ \t]*(?:#.*|\r)?\n)+(?=%%)")  # As Colab's #@title is.
_WORDS_OF_A_COMMAND = 8  # Whole words, so that no part of a secret escapes its hiding.
_RUNS_A_SCRIPT = re.compile(r"\b(python[\d.]*|uv run) (?!-m pip|-V|--version)")
_COMMANDS = ("pip", "conda", "mamba", "uv", "bash", "sh", "script", "system", "getoutput")


@dataclass(frozen=True)
class Cells:
    """What a notebook holds."""

    python: tuple[tuple[int, str], ...]  # The number of each cell, and its code without magics.
    source: str  # All its code, as it was typed.
    skipped: list[str]  # Shell commands, which would change this machine on every run.

    @property
    def other_programs(self) -> list[str]:
        """The skipped commands that run Python, where the notebook's real work may be."""
        return list(filter(_RUNS_A_SCRIPT.search, self.skipped))


def read(path: Path) -> Cells:
    import nbformat  # With IPython, it takes a second.

    if path.stat().st_size > MAX_BYTES:
        raise JaxwatchError(f"{path.name} is over {MAX_BYTES:,} bytes. Clear its outputs.")
    try:
        with warnings.catch_warnings(action="ignore"):
            cells = nbformat.reads(path.read_text("utf-8-sig"), as_version=4).cells
        typed = [str(cell.source) for cell in cells if cell.cell_type == "code"]
    except Exception as error:  # nbformat raises many kinds.
        raise JaxwatchError(
            f"{path.name} is not a notebook that can be read ({str(error)[:100]}). Open it in "
            "Jupyter, and save it again."
        ) from None
    skipped: list[str] = []
    python = tuple(
        (number, _as_python(source, f"{path.name}, cell {number}", skipped))
        for number, source in enumerate(typed, start=1)
    )
    return Cells(python, "\n\n".join(f"# %%\n{source}" for source in typed), skipped)


def _as_python(source: str, place: str, skipped: list[str]) -> str:
    """It keeps each line's number."""
    from IPython.core.inputtransformer2 import TransformerManager

    source = _COMMENTS_ABOVE_A_MAGIC.sub(lambda found: "\n" * found[0].count("\n"), source)
    blank = "\n" * source[: len(source) - len(source.lstrip())].count("\n")
    code = blank + TransformerManager().transform_cell(source.replace("\r\n", "\n"))
    try:
        calls = [n for n in ast.walk(ast.parse(code)) if isinstance(n, ast.Call)]
    except SyntaxError as error:
        raise JaxwatchError(f"{place}, line {error.lineno}: SyntaxError: {error.msg}") from None
    kept = code
    for call in calls:
        method = ast.unparse(call.func).removeprefix("get_ipython().")
        if method not in ("run_line_magic", "run_cell_magic", "system", "getoutput"):
            continue
        words = [str(each.value) for each in call.args if isinstance(each, ast.Constant)]
        name = words[0] if method.startswith("run_") and words else method
        if method == "run_cell_magic" and name in _AROUND_A_CELL:
            return blank + "\n" + _as_python(words[2], place, skipped)
        if name in _COMMANDS:
            skipped.append(" ".join(" ".join(words).split()[:_WORDS_OF_A_COMMAND]))
        elif name in _RUN:
            continue
        elif not _IDLE.fullmatch(name):
            raise JaxwatchError(
                f"{place}, line {call.lineno}: jaxwatch cannot run %{name}. Write it in plain "
                "Python, or take it out."
            )
        kept = kept.replace(ast.get_source_segment(code, call) or "\0", "None", 1)
    return kept
