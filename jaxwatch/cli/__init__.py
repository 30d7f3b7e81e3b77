"""The `jaxwatch` command: what asv has no command for."""

import sys

import typer

from jaxwatch.cli import cases, hosted, hunt, machines, reasons, setup, suite
from jaxwatch.cli.options import Typed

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
    # What follows -- is for a script, if a script stands before it.
    is_split = "--" in typed and any(
        word.lower().endswith((".py", ".ipynb")) for word in typed[: typed.index("--")]
    )
    own = typed[: typed.index("--")] if is_split else typed
    app(own, obj=Typed(own, typed[len(own) + 1 :]))
