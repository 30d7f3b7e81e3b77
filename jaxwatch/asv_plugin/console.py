"""jaxwatch's log and errors, on asv's console."""

import contextlib
import functools
import logging
import signal
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path

from asv import util
from asv.console import log as asv_log

from jaxwatch.errors import JaxwatchError
from jaxwatch.files import NoRoom, require_room

log = logging.getLogger(__name__)

# What a user can mend.
USERS_ERRORS = (JaxwatchError, util.UserError, OSError)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        record.msg, record.args = record.getMessage(), ()  # asv's formatter ignores arguments.
        logging.getLogger().handle(record)


@functools.cache
def start() -> None:
    """Sends the log to asv's console, and lets SIGTERM end a command as Ctrl-C does."""
    ours = logging.getLogger("jaxwatch")
    ours.addHandler(_Handler())
    ours.propagate = False
    ours.setLevel(logging.DEBUG if asv_log.is_debug_enabled() else logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)


@functools.cache
def start_without_asv() -> None:
    """For jaxwatch's own commands, before which asv has not opened its console."""
    asv_log.enable()
    start()


def end_line() -> None:
    """asv leaves the log's last line open."""
    asv_log.flush()


@contextlib.contextmanager
def clear_errors(status: int) -> Iterator[None]:
    """Turns what a user can mend into a message and an exit status."""
    try:
        yield
    except (*USERS_ERRORS, KeyboardInterrupt) as error:
        end_line()
        is_interrupt = isinstance(error, KeyboardInterrupt)
        print("Interrupted." if is_interrupt else f"Error: {error}", file=sys.stderr)
        if not (is_interrupt or isinstance(error, NoRoom)):
            _mention_a_full_disk()
        sys.exit(130 if is_interrupt else status)
    except Exception:  # Left to Python, it would exit with 1, which may mean a regression.
        end_line()
        print(f"{traceback.format_exc()}Error: that is a fault of jaxwatch.", file=sys.stderr)
        sys.exit(status)


def _mention_a_full_disk() -> None:
    """git, uv and asv each have their own words for it, and some have none."""
    try:
        require_room(Path.cwd())
        require_room()
    except NoRoom as cause:
        print(cause, file=sys.stderr)
    except OSError as error:
        log.debug("Cannot tell whether the disk is full: %s", error)
