"""Checks a jaxwatch project's asv.conf.json, which asv reads before it loads the plug-in.

Left to asv, a missing comma gives a traceback and the status of a regression. So the wheel puts
this file among asv's own plug-ins, where it imports nothing of jaxwatch. Other projects are left
alone.
"""

import sys
from pathlib import Path
from typing import Any

from asv import util
from asv.commands import Command
from asv.config import Config

_NEEDED = {"plugins": '[".jaxwatch.asv_plugin"]', "environment_type": '"jaxwatch"'}


def setup() -> None:
    run = Command.run_from_args.__func__

    def checked(command: Any, args: Any) -> Any:
        path = Path(args.config or "asv.conf.json")
        is_ours = path.is_file() and any(
            word in path.read_bytes() for word in (b"jaxwatch", b"pinned_jax")
        )
        if is_ours and (problem := _problem_in(path)):
            print(f"Error: Correct {path}. {problem}", file=sys.stderr)
            return 2 if command.__name__ == "Continuous" else 1
        return run(command, args)

    Command.run_from_args = classmethod(checked)


def _problem_in(path: Path) -> str | None:
    try:
        conf = Config.load(str(path))
    except (ValueError, TypeError, util.UserError) as error:
        return f"It cannot be read: {str(error).replace('<string>:', 'line ')}"
    lacking = [f'"{key}": {value}' for key, value in _NEEDED.items() if not getattr(conf, key)]
    return f"It needs {' and '.join(lacking)}." if lacking else None
