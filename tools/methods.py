"""Records whether an edit of the probe changed what it measures.

Usage: .venv/bin/python tools/methods.py            lists the files that wait for that answer
       .venv/bin/python tools/methods.py same       it measures as before, and every version stays
       .venv/bin/python tools/methods.py raise TASK ...   those tasks' series start anew
"""

import json
import sys
from pathlib import Path

import jaxwatch.probe
from jaxwatch.files import short_digest
from jaxwatch.probe.tasks import Task
from jaxwatch.workloads.fingerprint import bare_tree, shape_of
from jaxwatch.workloads.methods import CASE_FILE, NUMBERS_FILE

PROBE = Path(jaxwatch.probe.__file__).parent


def main(answer: str = "", *raised: str) -> None:
    known = json.loads(NUMBERS_FILE.read_bytes())
    code = {
        str(path.relative_to(PROBE)): short_digest(shape_of(bare_tree(path)))
        for path in sorted(PROBE.glob("**/*.py"))
        if "sandbox" not in path.parts
    }
    tasks = [CASE_FILE, *(task.name.lower() for task in Task if task.function.startswith("calls."))]
    if not answer:
        edited = sorted({name for name, _ in code.items() ^ known["code"].items()})
        sys.exit(f"The probe has changed, in {', '.join(edited)}.\n\n{__doc__}" if edited else 0)
    if answer != ("raise" if raised else "same") or not set(raised) <= set(tasks):
        sys.exit(f"{__doc__}\nThe tasks: {', '.join(tasks)}")
    numbers = {task: known["numbers"].get(task, 1) + (task in raised) for task in tasks}
    NUMBERS_FILE.write_text(json.dumps({"numbers": numbers, "code": code}, indent=1) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
