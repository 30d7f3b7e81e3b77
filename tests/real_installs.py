"""Libraries that are really built and installed, on which only the measuring is made up."""

from dataclasses import replace
from pathlib import Path

from scripted import script

from jaxwatch.builds.environments import Builds


def make_up_measurements(monkeypatch):
    """A case named slow_loop.py gets twice the HLO where the installed tiny_lib has any STEPS."""
    really_install = Builds.install

    def install(builds, build):
        found = really_install(builds, build)
        folders = found.interpreter.paths + found.interpreter.libraries
        files = (Path(folder, "tiny_lib/__init__.py") for folder in folders)
        has_grown = any("STEPS = 0" not in file.read_text() for file in files if file.exists())
        acts_like = "0.4.33" if has_grown else "0.4.31"  # In made_up_jax.py.
        return replace(found, interpreter=replace(found.interpreter, expects=(acts_like,) * 2))

    script(monkeypatch)
    monkeypatch.setattr(Builds, "install", install)
