"""The long fixture of tools/backfill_fixture.py, and what shows its planted steps."""

import json
import subprocess
import sys

from projects import ROOT, column

CALLS = ("-b", r"\.Polyval\.track_python_calls\(1\)")
SIZE = ("-b", r"\.Polyval\.track_stablehlo_chars\(1\)")
SIZE_NAME = "polyval.Polyval.track_stablehlo_chars"
WARM = ("-b", r"\.Polyval\.time_run\(1\)")


class LongHistory:
    """At the usual length, every test meets the same few commits, and the cache has them ready."""

    def __init__(self, folder, length=24):
        self.path = folder / "upstream"
        tool = [sys.executable, ROOT / "tools/backfill_fixture.py", self.path, str(length)]
        self.commits = json.loads(subprocess.check_output(tool))

    def serve(self, project):
        project.env["JAXWATCH_JAX_REPO"] = str(self.path)
        return project

    def around(self, name, before):
        return f"{self.commits[name]}~{before}..{self.commits[name]}"


def sizes(project):
    return {commit: column(file, SIZE_NAME)[0] for commit, file in project.results().items()}
