"""asv's commands, each turned into a call with a project."""

import argparse
import contextlib
import functools
import logging
import os
import shlex
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from asv.benchmarks import Benchmarks
from asv.commands.setup import Setup

from jaxwatch.analysis.judging import GateVerdict
from jaxwatch.asv_plugin import upkeep
from jaxwatch.asv_plugin.console import USERS_ERRORS, clear_errors, end_line
from jaxwatch.asv_plugin.patches import COMMANDS, ORIGINAL, patch, patched
from jaxwatch.asv_plugin.preview import preview
from jaxwatch.asv_plugin.profile import profile
from jaxwatch.asv_plugin.publish import publish
from jaxwatch.asv_plugin.run import run
from jaxwatch.asv_plugin.serving import serving
from jaxwatch.builds.revisions.stretches import oldest_first
from jaxwatch.errors import JaxwatchError
from jaxwatch.files import write_whole
from jaxwatch.investigate.bisection import greatest_change
from jaxwatch.investigate.gate import Gate
from jaxwatch.investigate.runner import Runner
from jaxwatch.model import Revision, Verdict
from jaxwatch.project import Config, Project
from jaxwatch.report import gate_json, gate_markdown, terminal
from jaxwatch.track import machines
from jaxwatch.workloads.suite import ask_asv

log = logging.getLogger(__name__)

_MEASURING = ("continuous", "find", "profile", "rm", "run")
_OFFLINE = ("compare", "show")  # They show what was measured, and that is here already.
_EXIT_STATUS: dict[GateVerdict, int] = {"pass": 0, "accepted": 0, "regression": 1, "error": 2}


def install() -> None:
    for name in COMMANDS:
        patch(f"asv {name}", functools.partial(_command, name), contextlib.ExitStack())


def _command(name: str, conf: Any, args: Any) -> Any:
    # In the gate, 1 means a regression.
    with clear_errors(2 if name == "continuous" else 1), contextlib.ExitStack() as stack:
        # asv has changed to the folder of its configuration.
        project = Project(Path.cwd(), Config.checked(vars(conf)))
        if name in _OFFLINE:
            project.history.stay_offline()
        if name in _MEASURING:
            stack.enter_context(project.measuring_alone())
        conf = stack.enter_context(serving(project))

        def publish_to(conf: Any, range_spec: str | None = None, **_: Any) -> None:
            publish(project, range_spec, conf.html_dir)

        # Some of asv's commands go on to these two.
        stack.enter_context(patched(run=lambda conf, **kw: run(project, **kw), publish=publish_to))
        if name in _OURS:
            return _OURS[name](project, conf, args)
        return ORIGINAL[f"asv {name}"](conf, args)


def _gate(project: Project, _: Any, args: Any) -> int:
    # asv has put its own defaults in `args`, which hides whether the user gave these two.
    parser, words = argparse.ArgumentParser(add_help=False), sys.argv[1:]
    parser.add_argument("--factor", "-f", type=float)
    parser.add_argument("--only-changed", action="store_true")
    typed, _ = parser.parse_known_args(words)
    names = (args.base or f"{args.branch}^", args.branch)
    gate = Gate(project, names, shlex.join(["asv", *words]), args.bench, typed.factor)
    folder = project.state / "gate"
    for stale in folder.glob("report.*"):
        stale.unlink()
    if args.quick or args.attribute:
        gate.answer.notes.append(
            "--quick and --attribute are ignored: the gate chooses its samples."
        )
    try:
        if args.env_spec:
            raise JaxwatchError(
                "asv continuous installs both sides itself. Leave out -E and --python."
            )
        report = gate_json.report_of(gate, gate.judge(), None)
    except USERS_ERRORS as error:
        report = gate_json.report_of(gate, "error", str(error))
    except Exception as error:  # Left to Python, it would exit with 1, which means a regression.
        log.error("%s", traceback.format_exc())
        report = gate_json.report_of(gate, "error", f"The gate itself failed: {error!r}")
    write_whole(folder / "report.json", gate_json.dump(report))
    write_whole(folder / "report.md", gate_markdown.render(report))
    end_line()
    terminal.print_gate_report(report, typed.only_changed)
    print(f"Report: {os.path.relpath(folder)}/report.md and report.json")
    return _EXIT_STATUS[report.verdict]


def _find(project: Project, _: Any, args: Any) -> None:
    """asv's own names a commit even in a flat range, and stops at one that does not run."""
    if args.env_spec:
        raise JaxwatchError("asv find installs each commit itself, so it takes no -E or --python.")
    line = oldest_first(project.history, args.range)
    if not (workloads := project.suite.select(args.bench).workloads()):
        raise JaxwatchError(f"No benchmark matches '{args.bench}'. docs/suite.md lists them.")

    def store(revision: Revision) -> None:
        if not args.skip_save:
            options = {"machine": args.machine, "show_stderr": args.show_stderr}
            run(project, [revision.commit], bench=[args.bench], in_pairs=False, **options)

    wanted: Verdict = "improvement" if args.invert else "regression"
    with Runner(project.builds) as runner:
        found = greatest_change(runner, workloads, line, wanted, store)
    if found is None:
        log.info("No %s between %s and %s.", wanted, line[0].label, line[-1].label)
    else:
        subject = project.history.git(line[0].line).subject(found[0].head.commit)
        log.info("%s", terminal.describe_found(*found, subject))


def _check(project: Project, *_: Any) -> None:
    Benchmarks.check_tree(folder := project.suite.folder)
    output = ask_asv(folder, project.working_builds.working_code, "check")
    log.info("%s", f"{output}\nNo problems found.".strip())


def _compare(project: Project, conf: Any, args: Any) -> Any:
    """Among several machines it takes one that has both revisions, and this one if it can."""
    store = project.store
    if not args.machine and len(names := store.machines()) > 1:
        own = machines.own(project)["machine"]
        commits = [project.history.resolve(n).commit for n in (args.revision1, args.revision2)]

        def fitness(name: str) -> tuple[int, bool, int]:
            found = sum(any(store.results(name, commit)) for commit in commits)
            return found, name == own, len(store.result_paths(name))

        args.machine = max(names, key=fitness)
        if fitness(args.machine)[0] < len(commits):
            raise JaxwatchError(
                f"No machine has plain values of both {args.revision1} and {args.revision2}. "
                "Measure them with 'asv run', or see the upgrade check of 'asv publish'."
            )
        log.info("These are the results of '%s'. --machine chooses another's.", args.machine)
    return ORIGINAL["asv compare"](conf, args)


def _setup(_: Project, conf: Any, args: Any) -> None:
    Setup.run(conf, parallel=1, env_spec=args.env_spec)


_OURS: dict[str, Callable[[Project, Any, Any], Any]] = {
    "check": _check,
    "compare": _compare,
    "continuous": _gate,
    "find": _find,
    "preview": preview,
    "profile": profile,
    "rm": upkeep.remove,
    "setup": _setup,
    "update": upkeep.update,
}
