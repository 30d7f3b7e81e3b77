"""A git repository shaped like JAX's own, made from real sdists, with faults planted in it."""

import re
import shutil
from datetime import UTC, datetime, timedelta

from packaging.version import Version
from projects import git, replace_in

from jaxwatch.builds.releases.catalog import Catalog
from jaxwatch.builds.sources import read_tar


class UpstreamFixture:
    """`commits` names the first-parent commits of main, oldest first."""

    def __init__(self, path):
        self.path = path
        self.commits = {}
        self._time = datetime(2024, 8, 1, tzinfo=UTC)
        path.mkdir()
        git(path, "init", "--quiet", "--initial-branch=main")
        (path / "jaxlib").mkdir()
        (path / "jaxlib/__init__.py").write_text("raise ImportError('source, not the binary')\n")
        self._unpack("0.4.31", next_version="0.4.32", minimum_jaxlib="0.4.30")
        self._commit("start")
        git(path, "tag", "jax-v0.4.31")  # The same name as on the release line.
        git(path, "update-ref", "refs/pull/1/head", "HEAD")
        self._harmless("docs only", "README.md")

        self._edit("jax/__init__.py", "\nimport ", "\nimport a_missing_module\nimport ")
        self._commit("broken")
        self._edit("jax/__init__.py", "\nimport a_missing_module", "")
        self._commit("mended")
        self._harmless("comment", "jax/lax/__init__.py")

        git(path, "checkout", "--quiet", "-b", "pull-request")
        start = "def block_until_ready(x):\n"
        self._edit("jax/_src/api.py", start, f"{start}  __import__('time').sleep(0.005)\n")
        self._git_at_next_time("commit", "--quiet", "--all", "-m", "Wait before waiting")
        self.slow_commit = git(path, "rev-parse", "HEAD")  # In the branch that "slowdown" merges.
        git(path, "checkout", "--quiet", "main")
        self._git_at_next_time("merge", "--quiet", "--no-ff", "-m", "slowdown", "pull-request")
        self.commits["slowdown"] = git(path, "rev-parse", "HEAD")
        self._harmless("more docs", "README.md")

        self._edit(
            "jax/_src/lax/slicing.py",
            "strides):\n  if strides is not None:",
            "strides):\n  if True:",
        )
        self._commit("static slices")

        git(path, "checkout", "--quiet", "-b", "my-branch")
        self._edit(
            "jax/_src/lax/control_flow/loops.py",
            "  num_trips, remainder =",
            "  unroll = 4\n  num_trips, remainder =",
        )
        self._git_at_next_time("commit", "--quiet", "--all", "-m", "Always unroll")
        git(path, "checkout", "--quiet", "main")

        self._time = datetime(2024, 9, 16, 12, tzinfo=UTC)  # jaxlib 0.4.33 came out at 18:39.
        self._unpack("0.4.31", next_version="0.4.33", minimum_jaxlib="0.4.31")
        self._commit("before the switch")
        self._unpack("0.4.33", next_version="0.4.34", minimum_jaxlib="0.4.33")
        self._commit("switch")

    def _unpack(self, version, next_version, minimum_jaxlib):
        catalog = Catalog()
        files = read_tar(catalog.sdist(catalog.find(Version(version))), f"jax-{version}")
        shutil.rmtree(self.path / "jax", ignore_errors=True)
        for name, content in files.items():
            if name.startswith("jax/") or name == "setup.py":
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                (self.path / name).write_bytes(content)
        file = self.path / "jax/version.py"
        text = file.read_text()
        for pattern, line in [
            ("_version = .*", f'_version = "{next_version}"'),
            ("_release_version: .*", "_release_version: str | None = None"),
            ("_minimum_jaxlib_version = .*", f"_minimum_jaxlib_version = '{minimum_jaxlib}'"),
        ]:
            text = re.sub(f"(?m)^{pattern}", line, text)
        file.write_text(text)

    def _edit(self, name, old, new):
        replace_in(self.path / name, old, new)

    def _harmless(self, message, name):
        with (self.path / name).open("a") as file:
            file.write(f"# {message}\n")
        self._commit(message)

    def _commit(self, message):
        git(self.path, "add", "--all")
        self._git_at_next_time("commit", "--quiet", "-m", message)
        self.commits[message] = git(self.path, "rev-parse", "HEAD")

    def _git_at_next_time(self, *args):
        self._time += timedelta(hours=4)
        written = self._time - timedelta(days=30 * (len(self.commits) % 3))  # Steps backwards.
        dates = {
            "GIT_COMMITTER_DATE": self._time.isoformat(),
            "GIT_AUTHOR_DATE": written.isoformat(),
        }
        git(self.path, *args, **dates)
