"""A hunt's answer, for the terminal and as JSON. docs/hunt.md gives the keys."""

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path

from jaxwatch.investigate.hunting.hunt import Hunt
from jaxwatch.metrics import metric_named
from jaxwatch.model import Comparison
from jaxwatch.report import answer_json, answer_words
from jaxwatch.report.explanation_words import what_to_do
from jaxwatch.report.numbers import format_step
from jaxwatch.report.terminal import print_table
from jaxwatch.store.hunts import Estimate, Family, Recipe

Reproducers = Mapping[str, Path]  # By the family's name.
_HEADINGS = ("Metric", "Programs", "At least twice as much", "At most half", "Typical ratio")


def headline(hunt: Hunt) -> str:
    """The verdict, and how much it rests on."""
    span = "from {} to {}".format(*(build.label for build in hunt.builds))
    verdict, count = hunt.conclusion.verdict, len(hunt.families)
    among = f"among {hunt.programs:,} generated programs"
    if count:
        found = f"{count} {'family' if count == 1 else 'families'} of regressions"
        return f"{verdict.capitalize()} {span}: {found} {among}."
    if verdict == "unknown":
        gaps = (f": {each.what} had no verdict" for each in hunt.conclusion.not_compared[:1])
        return f"No verdict {span}{''.join(gaps)}."
    gain = ", and some calls take half the time or less" * (verdict == "better")
    return f"Nothing got twice as bad {span} {among}{gain}."


def print_hunt(hunt: Hunt, reproducers: Reproducers) -> None:
    """Print it with what matters most last, next to the prompt."""
    print(answer_words.describe_conditions(hunt))
    print("\n".join(map(answer_words.describe_build, hunt.builds)))
    numbered = list(enumerate(zip(hunt.families, hunt.changes, strict=True), start=1))
    for number, (family, change) in reversed(numbered):
        print(f"\n{number}. {family.sentence}")
        script = f"Reproducer: {os.path.relpath(reproducers[family.name])}"
        print("\n".join(f"   {line}" for line in [*_details(family, change), script]))
    if hunt.shares:
        print(f"\nThe programs of seed {hunt.seed} as screened, with 95% intervals\n")
        print_table(_HEADINGS, _rows(hunt))
    lines = [f"Not compared: {e.what}: {e.why.rstrip('.')}." for e in hunt.conclusion.not_compared]
    if hunt.cleared:
        lines.append(f"Fresh pairs did not confirm {hunt.cleared} of the programs that stood out.")
    if lines := lines + [f"Note: {note}" for note in hunt.notes]:
        print("\n" + "\n".join(lines))
    print(f"\n{headline(hunt)}")


def dump(hunt: Hunt, reproducers: Reproducers) -> str:
    """Return the JSON of any answer, with what a hunt adds to it and to each change."""
    content = json.loads(answer_json.dump(hunt, None))
    changes = {each["case"]: each for each in content["changes"]}
    content |= {
        "summary": headline(hunt),
        "changes": [
            changes[family.name]
            | {
                "sentence": family.sentence,
                "operations": family.operations,
                "reproducer": str(reproducers[family.name]),
                "last_good": family.last_good,
                "first_bad": family.first_bad,
                "programs": family.programs,
                "hits": list(map(_variation, family.hits)),
                "spares": list(map(_variation, family.spares)),
            }
            for family in hunt.families
        ],
        "seed": hunt.seed,
        "programs": hunt.programs,
        "neighbours": hunt.neighbours,
        "cleared": hunt.cleared,
        "unsettled": hunt.unsettled,
        "finished": hunt.is_finished,
        "shares": {metric: asdict(shares) for metric, shares in hunt.shares.items()},
        "primitives": hunt.primitives,
    }
    return json.dumps(content, indent=1, allow_nan=False)


def _details(family: Family, change: Comparison) -> Iterator[str]:
    alike = f"Screened programs in this family: {family.programs}."
    if change.is_step:
        yield f"{change.metric.title}: {format_step(change)}. {alike}"
    else:
        yield f"On {change.head.label}: {change.reason.rstrip('.')}. {alike}"
    if (cause := change.cause).evidence:
        commit = f" Commit: {cause.commit} ({cause.commit_title})." * bool(cause.commit)
        yield f"Cause: {cause.name}.{commit}"
    yield from what_to_do(change.explanation)


def _rows(hunt: Hunt) -> Iterator[list[str]]:
    for metric, shares in hunt.shares.items():
        moved = (_with_interval(each, ".1%") for each in (shares.worse, shares.better))
        typical = _with_interval(shares.typical, ".2f")
        yield [metric_named(metric).title, f"{shares.compared:,}", *moved, typical]


def _with_interval(estimate: Estimate, form: str) -> str:
    low, high = estimate.interval
    return f"{estimate.value:{form}} ({low:{form}} to {high:{form}})"


def _variation(recipe: Recipe) -> dict[str, object]:
    return {"steps": recipe.operations, "shape": recipe.shape, "dtype": recipe.dtype}
