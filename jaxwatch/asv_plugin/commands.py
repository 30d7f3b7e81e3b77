"""asv's commands, each turned into a call with a project."""

import argparse
import contextlib
import functools
import logging
import os
import shlex
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from asv.benchmarks import Benchmarks
from asv.commands.continuous import Continuous
from asv.commands.setup import Setup
from asv.machine import Machine, MachineCollection

from jaxwatch.analysis.judging import GateVerdict
from jaxwatch.asv_plugin import tables, upkeep
from jaxwatch.asv_plugin.console import USERS_ERRORS, clear_errors, end_line
from jaxwatch.asv_plugin.patches import COMMANDS, ORIGINAL, patch, patched
from jaxwatch.asv_plugin.preview import preview
from jaxwatch.asv_plugin.profile import profile
from jaxwatch.asv_plugin.publish import publish
from jaxwatch.asv_plugin.run import run
from jaxwatch.builds.revisions.stretches import oldest_first
from jaxwatch.errors import JaxwatchError
from jaxwatch.files import write_whole
from jaxwatch.investigate.causes.bisection import greatest_change
from jaxwatch.investigate.questions.gate import Gate
from jaxwatch.investigate.runner import Runner
from jaxwatch.model import Revision, Verdict
from jaxwatch.project import Config, Project
from jaxwatch.report import gate_json, gate_markdown, terminal
from jaxwatch.report.plain_values import show_value
from jaxwatch.track import machines
from jaxwatch.track.run import RunOptions, record_revisions
from jaxwatch.workloads.suite import ask_asv

log = logging.getLogger(__name__)

_MEASURING = ("continuous", "find", "profile", "rm", "run")
_EXIT_STATUS: dict[GateVerdict, int] = {"pass": 0, "accepted": 0, "regression": 1, "error": 2}


def install() -> None:
    for name in COMMANDS:
        patch(f"asv {name}", functools.partial(_command, name), contextlib.ExitStack())


def _command(name: str, conf: Any, args: Any) -> Any:
    # In the gate, 1 means a regression.
    with clear_errors(2 if name == "continuous" else 1), contextlib.ExitStack() as stack:
        # asv has changed to the folder of its configuration.
        project = Project(Path.cwd(), Config.checked(vars(conf)))
        if name in _MEASURING:
            stack.enter_context(project.measuring_alone())
        return _HANDLERS[name](project, conf, args)


def _gate(project: Project, _: Any, args: Any) -> int:
    names = (args.base or f"{args.branch}^", args.branch)
    selection = [word for pattern in args.bench or () for word in ("-b", pattern)]
    command = shlex.join(["asv", "continuous", *names, *selection])
    gate = Gate(project, names, command, args.bench, _given_factor(args))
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
    terminal.print_gate_report(report, args.only_changed)
    print(f"Report: {os.path.relpath(folder)}/report.md and report.json")
    return _EXIT_STATUS[report.verdict]


def _given_factor(args: Any) -> float | None:
    """Return --factor, or None where asv has only filled in its own default of 1.1.

    A typed number is a new object, even if it equals that default. A test pins this.
    """
    parser = Continuous.setup_arguments(argparse.ArgumentParser().add_subparsers())
    return None if args.factor is parser.get_default("factor") else args.factor


def _find(project: Project, _: Any, args: Any) -> None:
    """Bisect a range. asv's own would name a commit in a flat one, and stop at a broken one."""
    if args.env_spec:
        raise JaxwatchError("asv find installs each commit itself, so it takes no -E or --python.")
    line = oldest_first(project.history, args.range)
    if not (workloads := project.suite.select(args.bench).workloads()):
        raise JaxwatchError(f"No benchmark matches '{args.bench}'. docs/suite.md lists them.")

    def store(revision: Revision) -> None:
        if not args.skip_save:
            options = RunOptions(args.bench, args.machine, in_pairs=False)
            record_revisions(project, [revision], options, show_value)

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


def _machine(_: Project, conf: Any, args: Any) -> None:
    """Change this machine's description. asv's own drops each answer that equals its default."""
    defaults = Machine.get_defaults()
    if answers := {k: v for k, v in vars(args).items() if k in defaults and v != defaults[k]}:
        described = machines.described(None) | answers
        MachineCollection.save(machines.checked_name(described["machine"]), described)
    else:
        ORIGINAL["asv machine"](conf, args)


def _publish(project: Project, _: Any, args: Any) -> None:
    publish(project, args.range, args.html_dir)


def _gh_pages(project: Project, conf: Any, args: Any) -> None:
    with patched(publish=lambda _: publish(project)):
        ORIGINAL["asv gh-pages"](conf, args)


def _setup(_: Project, conf: Any, args: Any) -> None:
    Setup.run(conf, parallel=1, env_spec=args.env_spec)


_HANDLERS: dict[str, Callable[[Project, Any, Any], Any]] = {
    "check": _check,
    "compare": tables.compare,
    "continuous": _gate,
    "find": _find,
    "gh-pages": _gh_pages,
    "machine": _machine,
    "preview": preview,
    "profile": profile,
    "publish": _publish,
    "rm": upkeep.remove,
    "run": run,
    "setup": _setup,
    "show": tables.show,
    "update": upkeep.update,
}
