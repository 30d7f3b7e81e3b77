"""Which source line an instruction is laid on, where a branch has changed a library."""

from types import SimpleNamespace

from projects import git

from jaxwatch.analysis.hlo_places import Places
from jaxwatch.builds.git import Git
from jaxwatch.files import write_whole
from jaxwatch.investigate.changed_lines import changed_lines
from jaxwatch.model import Build, Line, Revision

HLO = """%body (p: f32[]) -> f32[] {{
  %sin.1 = f32[] sine(%p), metadata={{source_file="/trees/1/lib/cg.py" source_line=2}}
}}
ENTRY %main (x: f32[]) -> f32[] {{
  %while.1 = f32[] while(%x), body=%body, metadata={{source_file="/trees/1/lib/cg.py" source_line={}}}
}}
"""


def test_both_sides_name_a_moved_line_alike_and_the_head_names_the_new_one(tmp_path):
    git(tmp_path, "init", "--quiet")
    builds = []
    for code in ("start\nloop\n", "start\nnew\nnewer\nloop\n"):
        write_whole(tmp_path / "src/lib/cg.py", code)
        git(tmp_path, "add", "--all")
        git(tmp_path, "commit", "--quiet", "-m", "Edit")
        builds.append(Build(Revision(Line.PROJECT, git(tmp_path, "rev-parse", "HEAD"))))
    old, new = changed_lines(SimpleNamespace(project=Git(tmp_path)), *builds)
    before, after = Places(HLO.format(2), old), Places(HLO.format(4), new)
    assert before.of("while.1") == after.of("while.1") == "cg.py:4"
    assert (before.changed_within("while.1"), after.changed_within("while.1")) == ("", "cg.py:2")
