"""The real commands in this process, on a made-up JAX: no install, and no measuring process."""

import dataclasses
import itertools
import json
import random

import made_up_jax
from projects import NOWHERE, ROOT, Project

from jaxwatch.builds.environments import Builds, Environment
from jaxwatch.investigate import journal, runner
from jaxwatch.investigate.advice.switches import Switches
from jaxwatch.probe.caller import client
from jaxwatch.probe.caller.interpreter import Interpreter
from jaxwatch.probe.case import Unsupported
from jaxwatch.probe.outcome import Outcome, ProbeFailure

RELEASED = ROOT / "tests/released"
_OTHER_FAMILIES = (
    *("checkpointed_grad.py", "host_feed.py", "known_*", "linear_recurrence.py"),
    *("naive_scan_grad.py", "staged_constant.py", "static_indexing.py", "unrolled_returns.py"),
)
BOX = {"machine": "box", "os": "Linux", "arch": "x86_64", "cpu": "A", "num_cpu": "2", "ram": "8GB"}


_subjects = {}  # By commit. Asking git for each process would take most of a test's time.


def _install(builds, build):
    def versions(revision):
        if revision.release:
            return revision.label, revision.label
        if revision.commit not in _subjects:
            _subjects[revision.commit] = builds.history.git(revision.line).subject(revision.commit)
        return [*_subjects[revision.commit].split(), "0.4.33"][:2]

    jax, jaxlib = versions(build.pinned_jax or build.revision)
    jaxlib = versions(build.jaxlib_of)[1] if build.jaxlib_of else jaxlib
    libraries = dict(text.split("==") for text in (*build.requirements, *build.overrides))
    build = dataclasses.replace(
        build, packages=made_up_jax.packages(jax, jaxlib), libraries=libraries
    )
    interpreter = Interpreter(
        "scripted", (jax, "code"), (jax, jaxlib), dict(build.settings), conditions=builds.conditions
    )
    return Environment(build, interpreter, {"jaxlib": jaxlib})


def _measure(jobs, timeout):
    return [_outcome(job, probe.interpreter) for probe, job in jobs]


def _outcome(job, interpreter):
    subject = job.subject.own_file or job.subject
    found = made_up_jax.outcome(
        subject, job.task.name.lower(), *interpreter.expects, interpreter.settings
    )
    if isinstance(found, Unsupported):
        return Outcome.unsupported(str(found))
    return found.outcome if isinstance(found, ProbeFailure) else Outcome(found)


def add_noise(monkeypatch, seed, spread=0.1, bursts=0.05, mishaps=()):
    """Timings scatter by `spread`, some come out up to twice as long, and some processes die.

    `mishaps` are the numbers of those, counting from 0.
    """
    chance, numbers, quiet = random.Random(seed), itertools.count(), made_up_jax.outcome

    def noisy(*asked):
        if next(numbers) in mishaps:
            return ProbeFailure("crash", "the process was killed by SIGKILL")
        if not isinstance(found := quiet(*asked), dict):
            return found
        speed = chance.lognormvariate(0, spread) * (
            1 + chance.random() * (chance.random() < bursts)
        )
        return {k: v * speed if "_time" in k else v for k, v in found.items()}

    monkeypatch.setattr(made_up_jax, "outcome", noisy)


def script(monkeypatch):
    monkeypatch.setattr(Switches, "of", lambda _: Switches({}, {}))
    monkeypatch.setattr(journal, "KEPT_SECONDS", 0)  # A test may change its JAX between commands.
    monkeypatch.setattr(Builds, "install", _install)
    monkeypatch.setattr(Builds, "announce_downloads", lambda *_: None)
    monkeypatch.setattr(Environment, "require_intact", lambda _: None)
    for module in (client, runner):
        monkeypatch.setattr(module, "measure_in_turns", _measure)


def scripted_project(parent, with_results=False, whole_suite=False):
    """A copy of the project that the released `jaxwatch init` made, for use under `script`.

    Without its results or `whole_suite`, it has only the case files and Polyval, which is quicker.
    """
    without = () if with_results or whole_suite else _OTHER_FAMILIES
    project = Project(
        parent, source=RELEASED / "project", with_results=with_results, without=without
    )
    made_up_jax.write_upstream(parent / "upstream")
    (parent / "home/.asv-machine.json").write_text(json.dumps({"box": BOX, "version": 1}))
    project.env |= {
        "JAXWATCH_JAX_REPO": str(parent / "upstream"),
        "UV_DEFAULT_INDEX": f"{NOWHERE}/simple",
        "npm_config_registry": NOWHERE,
    }
    return project
