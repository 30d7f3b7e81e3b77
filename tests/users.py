"""Somebody who types commands in a folder outside any project."""

import json
import subprocess
import textwrap

from projects import Project, call

# What a case needs to act differently on each release.
HEADER = """import os, time, jax, jaxlib.version, jax.numpy as jnp
JAX = jax.__version__
"""


class User:
    def __init__(self, folder):
        self.env = Project(folder).env
        self.folder = folder / "my cäses"
        self.folder.mkdir()

    def write(self, body, name="case.py"):
        (self.folder / name).write_text(HEADER + textwrap.dedent(body))
        return name

    def run(self, *args, status, **variables):
        done = call(["jaxwatch", *args], self.folder, {**self.env, **variables})
        allowed = status if isinstance(status, tuple) else (status,)
        assert done.returncode in allowed and "Traceback" not in done.stderr, done
        return done

    def ask(self, command, *args, **options):
        return json.loads(self.run(command, "--json", *args, **options).stdout)

    def spawn(self, *command):
        subprocess.run(command, cwd=self.folder, env=self.env, check=True)
