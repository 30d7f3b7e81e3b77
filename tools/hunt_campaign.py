"""Runs the hunts behind the record and behind the figures in docs/hunt.md.

Usage: .venv/bin/python tools/hunt_campaign.py [campaign] [plain] [itself] [recall] [primitives]

campaign    each neighbouring pair from 0.9.0 on, then 0.4.31 and 0.6.2 against the newest release.
            It fills the record and the tier `found`
plain       each case of that tier under plain Python, on its last good release and on the newest
itself      one release against itself, on a quiet machine and beside a busy process
recall      whether hunts find regressions that are known, about which they are told nothing
primitives  which primitives of jax.lax the programs use

Without a word it does all five, which takes many hours. Interrupt it at any time: the same command
goes on from there. Further options, such as --machine=NAME or --programs=300, go to every hunt.
"""

import functools
import itertools
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from packaging.version import Version

from jaxwatch.builds.packages.uv import run_uv
from jaxwatch.cli.projects import own_project
from jaxwatch.investigate.hunting.generator import drawing, source
from jaxwatch.investigate.hunting.hunt import DEFAULT_PROGRAMS
from jaxwatch.track import hunts

ROOT = Path(__file__).resolve().parents[1]
OUTPUT = ROOT / ".asv/hunts"
OPTIONS = [word for word in sys.argv[1:] if word.startswith("-")]
FIRST, DISTANT, MOST_RUNS, PAIRS = Version("0.9.0"), ("0.4.31", "0.6.2"), 4, 3
TIME = re.compile(r"\w+_time: (\S+) s")
# Where each began, in which metric, and primitives of which a family's reproducer must have all.
KNOWN = {
    "scan_stack_scalars": ("0.4.31", "0.4.33", "run_time", {"scan"}),
    "while_scalar_search": ("0.4.31", "0.4.33", "run_time", {"while"}),
    "grad_scan_many_leaves": ("0.7.0", "0.7.1", "run_time", {"scan"}),
    "loop_reads_intermediate_mem": ("0.7.1", "0.7.2", "temp_bytes", {"scan"}),
    "assoc_scan_complex": ("0.12.0.1", "0.12.1", "compile_time", {"pad", "slice"}),
    "a wrong result": ("0.4.23", "0.4.28", "result", set[str]()),
}


def hunt(base: str, head: str, *words: str) -> Any:
    """Run one hunt, again and again while its budget does not suffice."""
    folder = OUTPUT / "_".join([base, head, *words]).replace("-", "")
    command = [
        str(Path(sys.executable).with_name("jaxwatch")),
        "hunt",
        base,
        head,
        *words,
        *OPTIONS,
    ]
    OUTPUT.mkdir(parents=True, exist_ok=True)
    for _ in range(MOST_RUNS):
        start = time.monotonic()
        done = subprocess.run([*command, "--json", "-o", folder], cwd=ROOT, stdout=subprocess.PIPE)
        answer = json.loads(done.stdout or '{"error": "It was stopped."}')
        if "error" in answer:
            sys.exit(answer["error"])
        print(f"{time.monotonic() - start:.0f} s: {answer['summary']}", flush=True)
        if answer["finished"]:
            break
    return answer


def releases() -> list[str]:
    with own_project() as project:
        return [str(v) for v in sorted(project.history.release_line.commits) if v >= FIRST]


def campaign() -> None:
    *_, newest = line = releases()
    pairs = [*itertools.pairwise(line), *((old, newest) for old in DISTANT)]
    for base, head in pairs:
        for change in hunt(base, head)["changes"]:
            print(f"  {change['sentence']}")


def plain() -> None:
    with own_project() as project:
        stored = hunts.stored_hunts(project)
    newest = releases()[-1]
    explained = ((line, each) for line in stored for each in line.families if each.is_explained)
    starts = {each.name: each.last_good or line.base for line, each in explained}
    for name, good in starts.items():
        if (script := ROOT / f"benchmarks/found_cases/{name}.py").exists():
            pairs = [[last_line(script, each) for each in (good, newest)] for _ in range(PAIRS)]
            figures = [[TIME.fullmatch(line) for line in pair] for pair in pairs]
            ratios = [float(new[1]) / float(old[1]) for old, new in figures if old and new]
            found = f"{statistics.median(ratios):.1f} times. " if ratios else ""
            print(f"{name}, {good} to {newest}: {found}{' -> '.join(pairs[-1])}", flush=True)


@functools.cache
def plain_python(release: str) -> Path:
    """Return the interpreter of an environment that has only that JAX."""
    python = OUTPUT / "plain" / release / "bin/python"
    if not python.exists():
        run_uv("venv", "--python", sys.executable, str(python.parents[1]))
    run_uv("pip", "install", "--python", str(python), f"jax=={release}", f"jaxlib=={release}")
    return python


def last_line(script: Path, release: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        command = [plain_python(release), script]
        try:
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)
        except subprocess.TimeoutExpired:
            return "it hangs"
    lines = (done.stderr if done.returncode else done.stdout).strip().splitlines()
    return "".join(lines[-1:]) or f"exit status {done.returncode}"


def itself() -> None:
    newest = releases()[-1]
    hunt(newest, newest, "--seed=0")
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            hunt(newest, newest, "--seed=1")
        finally:
            busy.kill()


def recall() -> None:
    """List the families that may be each known regression. Read them to be sure."""
    trials = [(name, 0, *known) for name, known in KNOWN.items()]
    for seed in range(3):
        trials.append(("a batched power", seed, "0.12.1", "0.12.2", "compile_time", set()))
    for name, seed, base, head, metric, primitives in trials:
        changes = hunt(base, head, f"--seed={seed}", "--no-record")["changes"]
        alike = [c for c in changes if c["metric"] == metric and primitives <= set(c["operations"])]
        sentences = [f"\n  {change['sentence']}" for change in alike]
        print(f"{name}, seed {seed}:", *sentences or ["missed"])


def primitives() -> None:
    import jax

    from jaxwatch.probe.measuring.tasks.screening import primitives_in

    def used() -> Iterator[str]:
        seen: set[str] = set()
        for recipe in (drawing.draw(0, number) for number in range(DEFAULT_PROGRAMS)):
            kinds = [each.kind for each in recipe.contexts if "grad" in each.kind] + [""]
            parts = {f"{name} {kind}" for name in recipe.operations for kind in kinds}
            if not (parts := parts | {each.kind for each in recipe.contexts}) <= seen:
                seen |= parts
                jax.config.update("jax_enable_x64", False)
                exec(source.source_of(recipe), names := dict[str, Any]())
                fn, args = names["build"]()
                yield from primitives_in(jax.make_jaxpr(fn)(*args))

    modules = (vars(jax.lax), vars(jax.lax.linalg))
    known = {each.name for module in modules for name, each in module.items() if name[-2:] == "_p"}
    covered = known.intersection(used())
    print(f"Used, {len(covered)} of {len(known)}:", *sorted(covered))
    print("Not used:", *sorted(known - covered))


if __name__ == "__main__":
    parts: list[Callable[[], None]] = [campaign, plain, itself, recall, primitives]
    chosen = [word for word in sys.argv[1:] if word not in OPTIONS]
    if set(chosen) - {part.__name__ for part in parts}:
        sys.exit(__doc__)
    for part in parts:
        if part.__name__ in chosen or not chosen:
            part()
