"""Every change that the plug-in makes to asv, but for two that `publish` makes as it runs."""

import contextlib
import functools
import logging
import signal
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import asv.commands.run
from asv import benchmarks, environment, graph, results, runner, util
from asv.commands import asv_profiling, compare, continuous, find, preview, publish, rm, setup, show
from asv.console import log as asv_log
from asv.machine import Machine
from asv.plugins import regressions
from filelock import FileLock, Timeout

from jaxwatch.asv_plugin import machine, result_files, run, spawner, storage, suite
from jaxwatch.asv_plugin.environment import init_existing
from jaxwatch.asv_plugin.find import find as find_commit
from jaxwatch.asv_plugin.gate import gate
from jaxwatch.asv_plugin.project import history
from jaxwatch.asv_plugin.publish import publish as publish_site
from jaxwatch.asv_plugin.publish import summary_graphs
from jaxwatch.asv_plugin.regressions import publish_regressions
from jaxwatch.asv_plugin.unfinished import SavedAsItGoes
from jaxwatch.builds.sources import remove_cut_bytecode
from jaxwatch.errors import JaxwatchError
from jaxwatch.files import NoRoom, require_room
from jaxwatch.orphans import no_orphans

log = logging.getLogger(__name__)

Command = Callable[[Any, Any], Any]


def install() -> None:
    _log_through_asv()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # asv then ends its children.

    util.write_json = storage.write_json
    util.load_json = compare.load_json = show.load_json = result_files.load_json
    results.Results = asv.commands.run.Results = SavedAsItGoes
    Machine.load = staticmethod(machine.load)
    benchmarks.Benchmarks.discover = staticmethod(_discover)
    environment.ExistingEnvironment.__init__ = init_existing
    runner.get_spawner = spawner.get_spawner
    graph.GraphSet.get_summary_graphs = summary_graphs
    regressions.Regressions.publish = staticmethod(publish_regressions)
    asv.commands.run.run_benchmarks = run.run_benchmarks
    asv.commands.run.skip_benchmarks = run.skip_benchmarks
    asv.commands.run.iter_results_for_machine_and_hash = run.complete_results
    asv.commands.run.Run.run = staticmethod(run.run)
    publish.Publish.run = staticmethod(publish_site)

    ours: dict[Any, Command] = {
        asv.commands.run.Run: _alone(asv.commands.run.Run.run_from_conf_args),
        find.Find: _alone(find_commit),
        continuous.Continuous: _alone(gate),
        asv_profiling.Profile: _alone(asv_profiling.Profile.run_from_conf_args),
        rm.Rm: _alone(rm.Rm.run_from_conf_args),
        preview.Preview: functools.partial(_preview, preview.Preview.run_from_conf_args),
        setup.Setup: _setup,
        compare.Compare: _offline(functools.partial(_compare, compare.Compare.run_from_conf_args)),
        show.Show: _offline(show.Show.run_from_conf_args),
    }
    for command in util.iter_subclasses(asv.commands.Command):
        status = 2 if command is continuous.Continuous else 1  # There, 1 means a regression.
        body = ours.get(command, command.run_from_conf_args)
        command.run_from_conf_args = staticmethod(clear_errors(status)(body))


@contextlib.contextmanager
def clear_errors(status: int) -> Iterator[None]:
    """Turns what a user can mend into a message and an exit status."""
    try:
        yield
    except (JaxwatchError, util.UserError, OSError, KeyboardInterrupt) as error:
        asv_log.flush()
        is_interrupt = isinstance(error, KeyboardInterrupt) or str(error) == "Interrupted."
        print("Interrupted." if is_interrupt else f"Error: {error}", file=sys.stderr)
        if not (is_interrupt or isinstance(error, NoRoom)):
            _mention_a_full_disk()
        sys.exit(130 if is_interrupt else status)


def _mention_a_full_disk() -> None:
    """git, uv and asv each have their own words for it, and some have none."""
    try:
        require_room(Path.cwd())
        require_room()
    except NoRoom as cause:
        print(cause, file=sys.stderr)
    except OSError as error:
        log.debug("Cannot tell whether the disk is full: %s", error)


@contextlib.contextmanager
def measuring_alone() -> Iterator[None]:
    """Two runs at once would spoil each other's timings, and overwrite each other's results."""
    history().store.mkdir(exist_ok=True)
    lock = FileLock(history().store / "measuring.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        log.warning("Another run is measuring in this project. Waiting for it to end.")
        lock.acquire()
    try:
        remove_cut_bytecode(history().root / "benchmarks")
        with no_orphans():
            yield
    finally:
        lock.release()


def _alone(command: Command) -> Command:
    return measuring_alone()(command)


def _offline(command: Command) -> Command:
    def read(conf: Any, args: Any) -> Any:
        history().stay_offline()
        return command(conf, args)

    return read


def _discover(conf: Any, *_: Any, regex: suite.Patterns = None, check: bool = False) -> Any:
    return suite.discover(conf, regex, check)


def _setup(conf: Any, args: Any) -> None:
    setup.Setup.run(conf, parallel=1, env_spec=args.env_spec)


def _compare(command: Command, conf: Any, args: Any) -> Any:
    args.machine = args.machine or machine.own_among_several(conf)
    return command(conf, args)


def _preview(serve: Command, conf: Any, args: Any) -> Any:
    if not Path(args.html_dir or conf.html_dir).is_dir():
        raise JaxwatchError("There is no site to show yet. Make it with 'asv publish'.")
    return serve(conf, args)


def _log_through_asv() -> None:
    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            # asv's formatter ignores a record's arguments.
            record.msg, record.args = record.getMessage(), ()
            logging.getLogger().handle(record)

    ours = logging.getLogger("jaxwatch")
    ours.addHandler(Handler())
    ours.propagate = False
    ours.setLevel(logging.DEBUG if asv_log.is_debug_enabled() else logging.INFO)
