"""Commands that make a project, and that free the disk."""

import contextlib
import shlex
import shutil
from pathlib import Path
from typing import Annotated

import typer

from jaxwatch.asv_plugin.console import clear_errors, end_line, start_without_asv
from jaxwatch.builds.cache import disk
from jaxwatch.cli import library
from jaxwatch.cli.template import create_project
from jaxwatch.errors import JaxwatchError
from jaxwatch.files import cache_dir, cache_in_use, scratch_folder
from jaxwatch.project import CONFIG_FILE, Config
from jaxwatch.report.numbers import format_value

app = typer.Typer()


@app.command()
def init(
    folder: Annotated[Path | None, typer.Argument(help="Made if it does not exist.")] = None,
    is_library: Annotated[
        bool, typer.Option("--library", help="Track and gate the library in this repository.")
    ] = False,
    install_from: Annotated[
        str | None,
        typer.Option(help="Where its workflows get jaxwatch.", show_default="where this came from"),
    ] = None,
) -> None:
    """Make an asv project with the suite and a folder for your own cases, or one for a library."""
    if is_library:
        return _init_library((folder or Path()).resolve(), install_from)
    if not folder or install_from:
        raise typer.BadParameter("Name a folder for the project, or give --library.")
    with clear_errors(2):
        create_project(folder)
    print(f"Made an asv project. Each case file in {folder / 'cases'} is a benchmark. Next:")
    print(f"  cd {shlex.quote(str(folder))}\n  asv run -b cases\n  asv publish\n  asv preview")


def _init_library(root: Path, install_from: str | None) -> None:
    with clear_errors(2):
        start_without_asv()
        written = library.create_in(root, install_from)
        end_line()
    print("Wrote:", *written, sep="\n  ")
    if tests := Config.read(root / CONFIG_FILE).tests:
        print(f'The gate will run these, which are "tests" in {CONFIG_FILE}:', *tests, sep="\n  ")
    print("Put your own cases in cases/, and commit all this. Then, on a branch:")
    print("  asv continuous main HEAD")


@app.command()
def clean(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say how much.")] = False,
) -> None:
    """Delete the cached downloads and environments. Results stay."""
    with clear_errors(2):
        folders = disk.cache_folders()
        size = format_value(disk.size_of(folders), "bytes")
        try:
            with contextlib.nullcontext() if dry_run else cache_in_use(alone=True):
                for folder in [] if dry_run else folders:
                    # Moved away first, or an interruption would leave half an environment in use.
                    with scratch_folder(folder) as trash:
                        shutil.move(folder, trash)
        except BlockingIOError:
            raise JaxwatchError("A run is using the cache. Clean it when that has ended.") from None
        print(f"{'Would free' if dry_run else 'Freed'} {size} in {cache_dir()}.")
