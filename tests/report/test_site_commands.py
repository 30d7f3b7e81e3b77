"""A command that a newcomer copies from the site does what the site says."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from browser import open_view
from projects import ROOT, git
from projects import Project as Folder

pytestmark = pytest.mark.slow


@pytest.mark.long
def test_a_copied_command_runs_in_a_fresh_clone(browser, tmp_path):
    git(tmp_path, "clone", "--quiet", ROOT, clone := tmp_path / "clone")
    site = tmp_path / "site"
    asv = Path(sys.executable).with_name("asv")
    subprocess.run([asv, "publish", "-o", site, "jax-v0.4.30..jax-v0.4.33"], cwd=clone, check=True)
    with browser.visiting(site) as page:
        open_view(page, "#regression?name=polyval.Polyval.time_run(1)&in=0.4.33")
        command = page.locator(".command code", has_text="asv continuous").first.inner_text()
    # As a newcomer has it: with no environment active, and no machine registered.
    outside = [p for p in os.environ["PATH"].split(os.pathsep) if not p.startswith(sys.prefix)]
    env = {**Folder(tmp_path).env, "PATH": os.pathsep.join(outside)}
    done = subprocess.run(
        ["sh", "-c", command], cwd=clone, env=env, stdin=subprocess.DEVNULL, capture_output=True
    )
    assert done.returncode == 1 and b"Failed: 1 worse" in done.stdout + done.stderr, done
