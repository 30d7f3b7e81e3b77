"""Points asv's own code at one project: its histories, its suite and its store."""

import contextlib
import functools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from asv import util
from asv.benchmarks import Benchmarks
from asv.config import Config
from asv.machine import Machine

from jaxwatch.asv_plugin.environment import init_existing
from jaxwatch.asv_plugin.patches import ORIGINAL, patched
from jaxwatch.asv_plugin.repo import JaxRepo
from jaxwatch.asv_plugin.spawner import ProbeSpawner
from jaxwatch.files import write_whole
from jaxwatch.project import Project
from jaxwatch.store.folder import Store
from jaxwatch.store.formats import UnreadableFile
from jaxwatch.track import machines
from jaxwatch.workloads.suite import Suite


@contextlib.contextmanager
def serving(project: Project) -> Iterator[Any]:
    """Yields a copy of the configuration in asv's form, for the caller to change as it needs."""
    with patched(
        get_repo=lambda conf: _repo(project, conf),
        load_json=functools.partial(_load_json, project.store),
        write_json=functools.partial(_write_json, project.store),
        load_machine=_load_machine,
        discover=lambda conf, *_, regex=None: as_benchmarks(conf, project.suite.select(regex)),
        init_existing=init_existing,
        get_spawner=lambda env, *_, **__: ProbeSpawner(env, project.suite),
    ):
        yield Config.from_json(project.config.model_dump())


def as_benchmarks(conf: Any, suite: Suite) -> Any:
    """A suite's selection, in asv's form."""
    everything = Benchmarks(conf, suite.benchmarks.values())
    selected = everything.filter_out(everything.keys() - {s.benchmark for s in suite.series})
    for name in (name for name, benchmark in selected.items() if benchmark["params"]):
        selected.benchmark_selection[name] = [s.index for s in suite.series if s.benchmark == name]
    return selected


def _repo(project: Project, conf: Any) -> Any:
    # asv asks for none where it runs an existing environment and stores nothing.
    return ORIGINAL["get_repo"](conf) if conf.dvcs == "none" else JaxRepo(project)


def _load_json(store: Store, path: str, api_version: int | None = None, **options: Any) -> Any:
    """asv's own takes no BOM, and lets a wrong shape crash its callers."""
    try:
        content = store.checked_json(Path(path).absolute())
    except UnreadableFile as error:
        raise util.UserError(str(error)) from None  # asv then names it, and goes on.
    if content is None:
        return ORIGINAL["load_json"](path, api_version, **options)
    return content if api_version is None else {k: v for k, v in content.items() if k != "version"}


def _write_json(
    store: Store, path: str, data: Any, api_version: int | None = None, compact: bool = False
) -> None:
    content = data if api_version is None else {**data, "version": api_version}
    if not store.save_json(Path(path).absolute(), content):
        write_whole(Path(path).resolve(), json.dumps(content, indent=4, sort_keys=True))


def _load_machine(
    machine_name: str | None = None, interactive: bool = False, **answers: Any
) -> Any:
    if interactive:
        machines.described(machine_name, register=True)
    elif answers.keys() & dict(Machine.fields).keys():
        # `asv machine` passes on only the answers that differ from their defaults.
        answers = {**machines.described(machine_name), **answers}
    return ORIGINAL["load_machine"](machine_name=machine_name, **answers)
