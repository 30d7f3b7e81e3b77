"""`jaxwatch init --library`: makes a library's own repository a project."""

import importlib.metadata
import json
import logging
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import jinja2

from jaxwatch.builds.git import Git, GitError
from jaxwatch.builds.libraries import requirements
from jaxwatch.builds.releases.catalog import Catalog
from jaxwatch.cli import existing_tests
from jaxwatch.errors import JaxwatchError
from jaxwatch.files import write_whole
from jaxwatch.model import Line
from jaxwatch.project import CONFIG_FILE
from jaxwatch.workloads import shipped

log = logging.getLogger(__name__)

_TEMPLATES = Path(__file__).with_name("templates")
_NO_PACKAGES = ("benchmarks", "cases", "docs", "examples", "scripts", "test", "tests", "tools")


def create_in(root: Path, source: str | None) -> list[str]:
    """Write a library's configuration, workflows and example, and return the files written.

    `source` is where the workflows get jaxwatch.
    """
    project, git = requirements.project_in(root), Git(root)
    if not (name := requirements.name_in(project)):
        raise JaxwatchError(
            f"{root} has no pyproject.toml with a name under [project]. Run this at the root of "
            "the library's repository."
        )
    if not git.find_commit("HEAD") or git.prefix():
        raise JaxwatchError(
            f"{root} is not the top of a git repository with a commit. Make it one."
        )
    if (root / CONFIG_FILE).exists():
        raise JaxwatchError(f"{root / CONFIG_FILE} exists already. Move it away first.")
    branch, package = _main_branch(git), _package(root, name, project)
    results = "jaxwatch-results" if (root / "results").exists() else "results"
    texts = {"package": package, "branch": branch, "results": results}
    texts["source"] = _checked(source or _own_source())
    templates = jinja2.Environment(
        *("<%", "%>", "<<", ">>"),
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    targets = {f".github/workflows/{p.stem}": p.name for p in _TEMPLATES.glob("jaxwatch-*.j2")}
    targets |= {} if any(root.glob("cases/*.py")) else {"cases/example.py": "example.py.j2"}
    files = {path: templates.get_template(each).render(texts) for path, each in targets.items()}
    files = dict(sorted(files.items()))
    files[CONFIG_FILE] = _configuration(git, name, branch, results)  # Last: it marks a project.
    for taken in [path for path in files if (root / path).exists()]:
        log.warning("%s exists already, and is left as it is.", taken)
        del files[taken]
    for path, text in files.items():
        write_whole(root / path, text)
    _warn_of_discovery(root, package, project)
    return list(files)


def _configuration(git: Git, name: str, branch: str, results: str) -> str:
    settings = json.loads((shipped.folder() / CONFIG_FILE).read_bytes())
    del settings["project_url"]
    (catalog := Catalog()).refresh()
    tips = map(git.find_commit, (f"origin/{branch}", branch, "HEAD"))
    settings |= {
        "project": name,
        "branches": [Line.PROJECT.value, Line.RELEASES.value],
        "benchmark_dir": shipped.FOR_A_LIBRARY,
        "results_dir": results,
        "library": name,
        "main_branch": branch,
        "pinned_library": next(filter(None, tips)),
        "tests": existing_tests.entries_for(git.path),
    }
    return json.dumps(settings | {"pinned_jax": str(catalog.newest.version)}, indent=4) + "\n"


def _package(root: Path, name: str, project: Mapping[str, Any]) -> str:
    """Return the name to import: what the back end is told, the name's folder, or the only one."""
    tool = project.get("tool", {})
    wheel = tool.get("hatch", {}).get("build", {}).get("targets", {}).get("wheel", {})
    told = [tool.get("flit", {}).get("module", {}).get("name"), *wheel.get("packages", [])]
    wanted = [Path(each).name for each in told if each] + [re.sub(r"[-.]", "_", name).lower()]
    for folder in (root / "src", root):
        packages = [path.parent.name for path in sorted(folder.glob("*/__init__.py"))]
        packages = [each for each in packages if each not in _NO_PACKAGES]
        modules = [path.stem for path in folder.glob("*.py")]
        named = [each for each in packages + modules if each.lower() in map(str.lower, wanted)]
        if named or len(packages) == 1:
            return (named or packages)[0]
    raise JaxwatchError(
        f"The package of {name} is neither in {root} nor in its src folder. Expected: "
        f"{wanted[0]}/__init__.py."
    )


def _main_branch(git: Git) -> str:
    try:
        return git.text("symbolic-ref", "--short", "refs/remotes/origin/HEAD").partition("/")[2]
    except GitError:
        usual = (
            b for b in ("main", "master") if git.find_commit(b) or git.find_commit(f"origin/{b}")
        )
        return next(usual, None) or git.text("branch", "--show-current") or "main"


def _own_source() -> str:
    """Return what pip would install this copy of jaxwatch from."""
    noted = importlib.metadata.distribution("jaxwatch").read_text("direct_url.json")
    if not noted:
        raise JaxwatchError(
            "This jaxwatch does not say where it came from. Tell the workflows with "
            "--install-from git+https://HOST/PATH/jaxwatch@COMMIT."
        )
    origin = json.loads(noted)
    if vcs := origin.get("vcs_info"):
        return f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
    if "dir_info" in origin and (folder := requirements.folder_in(origin["url"])):
        try:
            address, commit = (
                Git(folder).text("remote", "get-url", "origin"),
                Git(folder).find_commit("HEAD"),
            )
        except GitError:
            return str(origin["url"])
        parts = urlsplit(re.sub(r"^git@([^:]+):", r"https://\1/", address))
        if parts.scheme in ("http", "https"):  # Without a login, which must not be committed.
            return f"git+{parts._replace(netloc=parts.netloc.rpartition('@')[2]).geturl()}@{commit}"
    return str(origin["url"])


def _checked(source: str) -> str:
    if "${{" in source or not source.isprintable():
        raise JaxwatchError(f"--install-from {source!r} is not a requirement or an address.")
    if "file:" in source or source.startswith(("/", "~")):
        log.warning(
            "The workflows install jaxwatch from %s, which a hosted runner cannot reach. Give "
            "--install-from an address, or correct JAXWATCH_SOURCE in each of them.",
            source,
        )
    return source


def _warn_of_discovery(root: Path, package: str, project: Mapping[str, Any]) -> None:
    """Warn where setuptools would now find several folders at the top, and refuse to choose."""
    backend = project.get("build-system", {}).get("build-backend", "setuptools")
    own = project.get("tool", {}).get("setuptools", {})
    is_told = {"packages", "py-modules"} & own.keys() or any(root.glob("setup.[cp]*"))
    if backend.startswith("setuptools") and not is_told and not (root / "src").is_dir():
        log.warning(
            "setuptools would take 'cases' for a second package. Add to pyproject.toml:\n"
            '[tool.setuptools.packages.find]\ninclude = ["%s*"]',
            package,
        )
