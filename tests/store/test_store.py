"""The one reader and writer of results/."""

import collections

import pytest
from scripted import script, scripted_project

from jaxwatch.store import formats


@pytest.mark.slow
def test_a_command_parses_each_file_once(tmp_path, monkeypatch):
    script(monkeypatch)
    project, read, counts = scripted_project(tmp_path, with_results=True), formats.read_bytes, {}
    project.asv("run", "-k", "jax/main^!", "-m", "box", "-b", "just-discover")
    monkeypatch.setattr(formats, "read_bytes", lambda p: counts.update([p.name]) or read(p))
    for command in (
        ("asv", "publish"),
        ("jaxwatch", "confirm", "-m", "box"),
        ("asv", "run", "-k", "0.4.30..0.4.37", "-m", "box", "-b", "slow_trace.track_hlo"),
    ):
        counts = collections.Counter()
        project.run(*command)
        del counts["hardware.txt"]  # It is one line of text.
        assert len(counts) > 6 and set(counts.values()) == {1}, command
