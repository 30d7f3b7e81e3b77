"""The `jaxwatch` command: what asv has no command for."""

import sys
from pathlib import Path

import typer

from jaxwatch.cli import cases, hosted, hunt, machines, reasons, setup, suite
from jaxwatch.cli.options import Typed
from jaxwatch.workloads.modules import module_named

app = typer.Typer(
    help="Track JAX's performance. To measure the suite, use asv run and asv continuous.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for commands in (cases, reasons, hunt, suite, machines, hosted, setup):
    app.add_typer(commands.app)


def main() -> None:
    typed = sys.argv[1:]
    # What follows -- is for the user's code, if that is named before it.
    is_split = "--" in typed and any(map(_names_code, typed[1 : typed.index("--")]))
    own = typed[: typed.index("--")] if is_split else typed
    app(own, obj=Typed(own, typed[len(own) + 1 :]))


def _names_code(word: str) -> bool:
    is_file = word.lower().endswith((".py", ".ipynb")) or "::" in word
    return is_file or word == "-m" or Path(word).is_dir() or bool(module_named(word, Path.cwd()))
