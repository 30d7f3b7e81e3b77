"""Commands for long runs, on one machine or many."""

import typer

app = typer.Typer()
