"""The real commands in this process, on a made-up JAX: no install, and no measuring process."""

import dataclasses
import json

import made_up_jax
from projects import NOWHERE, ROOT, Project

from jaxwatch.builds.environments import Builds, Environment
from jaxwatch.investigate import runner
from jaxwatch.probe import client
from jaxwatch.probe.process import Interpreter

RELEASED = ROOT / "tests/released"
BOX = {"machine": "box", "os": "Linux", "arch": "x86_64", "cpu": "A", "num_cpu": "2", "ram": "8GB"}


def _install(builds, build):
    def versions(revision):
        if revision.release:
            return revision.label, revision.label
        return [*builds.history.git(revision.line).subject(revision.commit).split(), "0.4.33"][:2]

    jax, jaxlib = versions(build.pinned_jax or build.revision)
    jaxlib = versions(build.jaxlib_of)[1] if build.jaxlib_of else jaxlib
    libraries = dict(text.split("==") for text in (*build.requirements, *build.overrides))
    build = dataclasses.replace(
        build, packages=made_up_jax.packages(jax, jaxlib), libraries=libraries
    )
    interpreter = Interpreter("scripted", (jax, "code"), (jax, jaxlib), dict(build.settings))
    return Environment(build, interpreter, {"jaxlib": jaxlib})


def _measure(probes, case, task, timeout):
    interpreters = [probe._interpreter for probe in probes]
    return [made_up_jax.outcome(case, task, *each.expects, each.settings) for each in interpreters]


def script(monkeypatch):
    monkeypatch.setattr(Builds, "install", _install)
    monkeypatch.setattr(Builds, "announce_downloads", lambda *_: None)
    monkeypatch.setattr(Environment, "require_intact", lambda _: None)
    for module in (client, runner):
        monkeypatch.setattr(module, "measure_in_turns", _measure)


def scripted_project(parent, with_results=False):
    """A copy of the project that the released `jaxwatch init` made, for use under `script`."""
    project = Project(parent, source=RELEASED / "project", with_results=with_results)
    made_up_jax.write_upstream(parent / "upstream")
    (parent / "home/.asv-machine.json").write_text(json.dumps({"box": BOX, "version": 1}))
    project.env |= {
        "JAXWATCH_JAX_REPO": str(parent / "upstream"),
        "UV_DEFAULT_INDEX": f"{NOWHERE}/simple",
        "npm_config_registry": NOWHERE,
    }
    return project
