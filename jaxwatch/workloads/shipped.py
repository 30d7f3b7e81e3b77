"""The suite that comes with jaxwatch, and the part of it that serves a library's cases."""

from pathlib import Path

from jaxwatch.files import write_whole

# Where a library's project has it. It is written anew, so the repository holds only cases.
FOR_A_LIBRARY = ".asv/suite/benchmarks"

_PACKAGE = Path(__file__).parents[1]
_FOR_CASES = ("__init__.py", "_metrics.py", "_case_files.py", "cases.py")


def folder() -> Path:
    """The folder with `benchmarks` and the configuration: in the wheel, or in the checkout."""
    return _PACKAGE / "_shipped" if (_PACKAGE / "_shipped").is_dir() else _PACKAGE.parent


def files_for_cases() -> dict[str, bytes]:
    return {name: (folder() / "benchmarks" / name).read_bytes() for name in _FOR_CASES}


def write_for_library(root: Path) -> None:
    suite = root / FOR_A_LIBRARY
    for name, content in files_for_cases().items():
        if not (suite / name).is_file() or (suite / name).read_bytes() != content:
            write_whole(suite / name, content)
    if not (cases := suite.with_name("cases")).is_symlink():
        cases.symlink_to("../../cases")
