"""A throw-away copy of this project, for the tools that try out long runs."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import uv

from jaxwatch.builds.packages.index_settings import default_url
from jaxwatch.builds.packages.pythons import find_python

ROOT = Path(__file__).parents[1]
UPSTREAM_URL = "https://jax.invalid/jax.git"  # Redirected to the fixture, so that git must fetch.


class Copy:
    def __init__(self, folder: Path, upstream: Path, cache: Path) -> None:
        self.root, home, temporary = (folder / name for name in ("project", "home", "tmp"))
        for part in ("benchmarks", "scan_impls", "jaxwatch"):
            shutil.copytree(ROOT / part, self.root / part)
        shutil.copy(ROOT / "asv.conf.json", self.root)
        for each in (home, temporary):
            each.mkdir()
        (home / ".gitconfig").write_text(f'[url "{upstream}"]\n\tinsteadOf = {UPSTREAM_URL}\n')
        uv_cache = subprocess.check_output([uv.find_uv_bin(), "cache", "dir"], text=True).strip()
        self.env = {
            **os.environ,
            "UV_DEFAULT_INDEX": default_url(),
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "HOME": str(home),
            "TMPDIR": str(temporary),
            "UV_CACHE_DIR": uv_cache,
            "JAXWATCH_CACHE_DIR": str(cache),
            "JAXWATCH_PYTHON": find_python(),
            "JAXWATCH_JAX_REPO": UPSTREAM_URL,
        }

    def start(self, *command: str) -> subprocess.Popen[str]:
        """In a session of its own, by which its children can be found."""
        return subprocess.Popen(
            command,
            cwd=self.root,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def run(self, *command: str) -> str:
        process = self.start(*command)
        output = process.communicate()[0]
        if process.returncode:
            sys.exit(f"{' '.join(command)} exited with {process.returncode}:\n{output}")
        return output

    def rows(self) -> dict[tuple[str, str], dict[str, Any]]:
        """What is stored, by commit and benchmark. Raises if a file is damaged."""
        files = [json.loads(path.read_bytes()) for path in self.root.glob("results/*/*-*.json")]
        return {
            (file["commit_hash"], name): dict(zip(file["result_columns"], row, strict=False))
            for file in files
            for name, row in file["results"].items()
        }
