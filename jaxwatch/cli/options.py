"""The arguments and options that the commands on a case share."""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from jaxwatch.errors import JaxwatchError

_RESERVED_SETTINGS = ("PYTHONPATH", "JAX_PLATFORMS", "JAXWATCH_EXPECTS", "JAXWATCH_SETTINGS")


def repeatable(flag: str, metavar: str, text: str) -> object:
    return typer.Option(flag, metavar=metavar, help=text, show_default=False)


Case = Annotated[
    str,
    typer.Argument(
        help="A script, a notebook, a module, pytest's tests, a file of benchmarks, a file with "
        "build(), or a benchmark's name. Its own arguments follow --."
    ),
]
REVISION = (
    "A release (0.6.2, latest), jax/main, an upstream hash, nightly, installed, or the path of an "
    "environment or a clone. In a library's project or a clone of JAX, also one of "
    "its commits."
)
Rev = Annotated[str, typer.Argument(help=REVISION)]
Env = Annotated[list[str] | None, repeatable("--env", "NAME=VALUE", "Set on every side.")]
With = Annotated[
    list[str] | None,
    repeatable("--with", "PACKAGE", "A library, its folder, or a file that lists libraries."),
]
IsModule = Annotated[bool, typer.Option("-m", help="CASE is a module, as for python -m.")]
Size = Annotated[int | None, typer.Option(min=1, help="For build(size).", show_default="largest")]
Timeout = Annotated[float | None, typer.Option(help="Seconds for one process.", show_default="120")]
Memory = Annotated[
    str | None, typer.Option(help="For one process, such as 4GB.", show_default="40% of RAM")
]
AllowWrite = Annotated[
    list[str] | None, repeatable("--allow-write", "FOLDER", "Let every run really write there.")
]
Tolerance = Annotated[
    float | None,
    typer.Option(min=0, help="The share by which a result may differ.", show_default="rounding"),
]
AnyResult = Annotated[bool, typer.Option("--ignore-result", help="Do not compare the results.")]
Plot = Annotated[Path | None, typer.Option(help="A .png, .svg or .pdf file to draw in.")]
Report = Annotated[Path | None, typer.Option(help="Write Markdown for a JAX issue to this file.")]
Everything = Annotated[bool, typer.Option("--all", help="Show every series, and the evidence.")]
Json = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]


@dataclasses.dataclass
class Typed:
    """A command line, which a report quotes."""

    words: list[str]
    for_the_script: list[str]


@dataclasses.dataclass
class SharedOptions:
    """The arguments that these commands share, as they were typed."""

    context: typer.Context
    case: Case
    is_module: IsModule = False
    env: Env = None
    libraries: With = None
    size: Size = None
    timeout: Timeout = None
    memory: Memory = None
    allowed: AllowWrite = None
    tolerance: Tolerance = None
    ignores_result: AnyResult = False
    plot: Plot = None
    report: Report = None
    shows_all: Everything = False
    as_json: Json = False
    default_plot: Path | None = dataclasses.field(default=None, init=False)

    @property
    def stem(self) -> str:
        """For the names of files."""
        return re.sub(r"\W+", "_", re.sub(r"\.(py|ipynb)$", "", Path(self.case).name)).strip("_")


def parse_settings(texts: Sequence[str] | None) -> dict[str, str]:
    settings = {}
    for text in texts or []:
        name, equals, value = text.partition("=")
        if not (equals and re.fullmatch(r"[A-Za-z_]\w*", name)):
            raise JaxwatchError(
                f"--env {name[:20]!r} is not NAME=VALUE, as in XLA_FLAGS=--a_flag=true."
            )
        if name in _RESERVED_SETTINGS:
            raise JaxwatchError(
                f"--env cannot set {name}, which jaxwatch chooses. For a library use --with, and "
                "for a device JAXWATCH_BACKEND."
            )
        settings[name] = value
    return settings
