"""Asks the commands about regressions with known answers, and times them.

Usage: .venv/bin/python tools/known_answers.py [WORD ...]

Only questions that hold every WORD are asked. Run it twice: the first time installs jaxlibs.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

# The question, and the changes that its answer must hold: metric, release, kind and cause.
QUESTIONS = {
    "compare while_scalar_search 0.4.31 0.4.33": ["run_time 0.4.33 regression jaxlib"],
    "bisect while_scalar_search 0.4.18 0.5.0": ["run_time 0.4.33 regression jaxlib"],
    "bisect while_scalar_search 0.5.0 0.12.1 --metric run_time": ["run_time 0.5.3 improvement"],
    "bisect scan_io_callback 0.4.18 0.12.1": ["run_time 0.4.27 regression jax"],
    "bisect assoc_scan_complex 0.11.2 0.12.1 --metric compile_time": [
        "compile_time 0.12.1 regression jaxlib"
    ],
    "bisect loop_reads_intermediate_mem 0.6.0 0.11.0 --metric temp_bytes": [
        "temp_bytes 0.7.2 regression"
    ],
    "bisect loop_reads_intermediate_mem 0.8.0 0.12.1 --metric temp_bytes": [
        "temp_bytes 0.11.1 improvement"
    ],
    "bisect high_rank_broadcast_reduce 0.8.0 0.11.0": ["status 0.10.2 crash"],
    "bisect high_rank_broadcast_reduce 0.10.2 0.12.1": ["status 0.11.1 recovery"],
    "bisect grad_scan_many_leaves 0.4.30 0.4.35 --metric run_time": ["run_time 0.4.33 regression"],
    "history grad_scan_many_leaves --from 0.7.0 --to 0.7.2": [
        "run_time 0.7.1 regression",
        "run_time 0.7.2 improvement",
    ],
    "bisect grad_scan_many_leaves 0.11.0 0.12.1 --metric run_time": ["run_time 0.12.0 improvement"],
    "compare timeit_script 0.11.0 0.11.1": ["run_time of ema 0.11.1 regression jaxlib"],
    "compare two_programs 0.11.0 0.11.1": ["run_time of evaluate 0.11.1 regression jaxlib"],
    "compare pmap_sets_flags 0.4.31 0.4.33": ["run_time 0.4.33 regression jaxlib"],
    "compare diffrax_steps 0.4.31 0.4.33": ["run_time 0.4.33 regression jaxlib"],
    "compare unstable_lowering 0.4.26 0.4.28": ["unstable_lowering 0.4.28 regression jax"],
    "history scan_stack_scalars": [
        "run_time 0.4.33 regression",
        "run_time 0.5.3 improvement",
        "run_time 0.11.1 regression jaxlib",
        "run_time 0.11.2 improvement",
    ],
}


def main(words: list[str]) -> int:
    missed = 0
    for question, expected in QUESTIONS.items():
        if all(word in question for word in words):
            start = time.monotonic()
            found = ask(question)
            print(f"{question}: {time.monotonic() - start:.0f} s")
            for wanted in expected:
                line = next((line for line in found if line.startswith(f"{wanted} ")), None)
                missed += line is None
                print(f"  {line or f'MISSED {wanted}. Found: {found}'}", flush=True)
    return int(missed > 0)


def ask(question: str) -> list[str]:
    command, name, *rest = question.split()
    (case,) = [*ROOT.glob(f"benchmarks/known_cases/{name}.py"), *ROOT.glob(f"examples/{name}.py")]
    rest += ["--json", *["--no-upstream"] * (command == "bisect")]
    with tempfile.TemporaryDirectory() as folder:
        jaxwatch = Path(sys.executable).with_name("jaxwatch")
        done = subprocess.run([jaxwatch, command, case, *rest], cwd=folder, capture_output=True)
    answer = json.loads(done.stdout)
    if "error" in answer:
        sys.exit(answer["error"])
    return [
        " of ".join(filter(None, [c["metric"], c["program"]]))
        + f" {c['after']} {c['kind']} {c['cause']} (ratio {c['ratio'] or 0:.3g})"
        for c in answer["changes"]
    ]


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
