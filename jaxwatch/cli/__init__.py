"""The `jaxwatch` command: what asv has no command for."""

import sys

import typer

from jaxwatch.cli import cases, machines, setup, suite

app = typer.Typer(
    help="Track JAX's performance. To measure the suite, use asv run and asv continuous.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for commands in (cases, suite, machines, setup):
    app.add_typer(commands.app)


def main() -> None:
    app(obj=sys.argv[1:])  # A report quotes the command as it was typed.
