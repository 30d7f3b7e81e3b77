"""Makes a long history shaped like JAX's own, from real sdists, with steps planted in it.

Usage: .venv/bin/python tools/backfill_fixture.py FOLDER COMMITS

Prints the hashes of the notable commits as JSON. Use the folder as JAXWATCH_JAX_REPO.
"""

import json
import random
import re
import sys
from datetime import UTC, datetime
from pathlib import Path

from packaging.version import Version

from jaxwatch.builds.git import Git
from jaxwatch.builds.releases.catalog import Catalog
from jaxwatch.builds.sources import read_tar

SHARE_OUTSIDE_JAX = 0.39  # As upstream.
SWITCH_AT = 0.7  # From jaxlib 0.4.31 to 0.4.33, which makes Polyval.time_run many times slower.
LOOPS = "jax/_src/lax/control_flow/loops.py"
# Where in the history, in which file, before which line, and what is put there.
PLANTED = {
    "more calls": (0.17, LOOPS, "  xs_flat, xs_tree = tree_flatten(xs)\n",
                   "  for _ in range(3000): (lambda: None)()\n"),
    "unrolled": (0.43, LOOPS, "  num_trips, remainder =", "  unroll = 4\n"),
    "slower": (0.87, "jax/_src/api.py", "  def try_to_block(x):\n",
               "  __import__('time').sleep(0.02)\n"),
}  # fmt: skip
SHOWS_IN = {
    "more calls": r"\.Polyval\.track_python_calls\(1\)",
    "unrolled": r"\.Polyval\.track_stablehlo_chars\(1\)",
    "slower": r"\.Polyval\.time_run\(1\)",
}


def build(folder: Path, count: int, seed: int = 0) -> dict[str, str]:
    """The first commit, the planted ones and the switch, by name."""
    rng, switch = random.Random(seed), int(SWITCH_AT * count)
    names = {int(at * count): name for name, (at, *_) in PLANTED.items()}
    names |= {0: "start", switch: "switch"}
    script, files, planted = [], {}, []
    for number in range(count):
        name, changes = names.get(number), {}
        if name in ("start", "switch"):
            changes = _release("0.4.31", "0.4.32") if number == 0 else _release("0.4.33", "0.4.34")
            files = dict(changes)
        planted += [name] if name in PLANTED else []
        for _, path, line, added in (PLANTED[each] for each in planted if name in (each, "switch")):
            assert line.encode() in files[path]
            files[path] = files[path].replace(line.encode(), (added + line).encode(), 1)
            changes[path] = files[path]
        if not name:
            is_outside = rng.random() < SHARE_OUTSIDE_JAX
            changes = {"README.md" if is_outside else "jax/_src/notes.py": b"# %d\n" % number}
        day = (
            datetime(2024, 8, 1, tzinfo=UTC)
            if number < switch
            else datetime(2024, 9, 17, tzinfo=UTC)
        )
        time, message = int(day.timestamp()) + 60 * number, name or f"Change {number}"
        script.append(
            f"commit refs/heads/main\ncommitter fixture <> {time} +0000\n"
            f"data {len(message)}\n{message}\n".encode()
        )
        script += [b"D jax\n"] if name == "switch" else []
        for path, content in changes.items():
            script.append(
                b"M 100644 inline %s\ndata %d\n%s\n" % (path.encode(), len(content), content)
            )
    folder.mkdir(parents=True)
    git = Git(folder)
    git.init_bare()
    git.run("fast-import", "--quiet", stdin=b"".join(script))
    commits = git.first_parent_commits("--reverse", "main")
    return {name: commits[number] for number, name in names.items()}


def _release(version: str, next_version: str) -> dict[str, bytes]:
    """As upstream has it just after that release."""
    catalog = Catalog()
    release = catalog.find(Version(version))
    assert release
    everything = read_tar(catalog.sdist(release), f"jax-{version}")
    files = {name: text for name, text in everything.items() if re.match(r"jax/|setup.py", name)}
    text = files["jax/version.py"].decode()
    for name, value in (("_version", f'"{next_version}"'), ("_release_version", "None")):
        text = re.sub(rf"(?m)^({name}\b[^=\n]*= ).*", rf"\g<1>{value}", text)
    return {**files, "jax/version.py": text.encode()}


if __name__ == "__main__":
    print(json.dumps(build(Path(sys.argv[1]), int(sys.argv[2])), indent=2))
