"""An answer for the terminal, and as Markdown that is ready for a JAX issue."""

import platform

from jaxwatch.analysis.shares import parts_of
from jaxwatch.builds.packages.pythons import PYTHON_VERSION
from jaxwatch.builds.revisions.upstream import GITHUB_URL
from jaxwatch.investigate.answer import Answer
from jaxwatch.model import Comparison, Explanation
from jaxwatch.report import answer_words as words
from jaxwatch.report import seconds_words, short_answer
from jaxwatch.report.explanation_words import (
    COST_HEADINGS,
    cost_row,
    markdown_paragraphs,
    on_costs,
    what_to_do,
)
from jaxwatch.report.markdown import hlo_section, span, table_line, verbatim
from jaxwatch.report.terminal import print_table

_MAX_OPERATIONS = 6
_MAX_HLO_SECTIONS = 5
_MAX_SENTENCE = 1_000
_MAX_STABLEHLO = 20_000  # An issue has room for 65,000 characters.


def print_answer(answer: Answer, is_whole: bool = False) -> None:
    """Print it with what matters most last, next to the prompt. `is_whole` asks for every table."""
    if is_whole or answer.question in ("history", "scale"):
        return _print_whole(answer)
    *lines, verdict = short_answer.lines_of(answer)
    print(*lines, sep="\n")
    told = [each for each in _explained(answer)[:1] if each.explanation != Explanation()]
    for change in told if answer.question != "compare" else ():
        print_explanation(change)
        print()
    return print(verdict)


def _print_whole(answer: Answer) -> None:
    print(words.describe_conditions(answer))
    if answer.question != "history":
        print("\n".join(map(words.describe_build, answer.builds)))
    for table in words.tables(answer):
        print(f"\n{table.title}\n")
        print_table(table.headings, table.rows)
    lines = seconds_words.lines_of(answer)
    lines += words.explanations(answer)
    if answer.question != "history":
        lines += map(_operations, words.changes_with_hlo(answer))
    lines += (f"Not compared: {line}" for line in words.not_compared(answer))
    if lines := lines + [f"Note: {note}" for note in answer.notes]:
        print("\n" + "\n".join(lines))
    for change in reversed(_explained(answer)):
        print_explanation(change)
    print()
    if answer.next_command:
        print(f"For the reason and a workaround: {answer.next_command}")
    print(words.headline(answer))


def print_explanation(change: Comparison) -> None:
    told = change.explanation
    if told.costs or told.caveat:
        print(f"\nWhere {change.series.name} went\n")
        if told.costs:
            print_table(COST_HEADINGS, map(cost_row, told.costs))
        print(on_costs(told))
    if advice := what_to_do(told):
        print(f"\nWhat to do about {change.series.name}\n", *advice, sep="\n")


def markdown(answer: Answer, command: str, source: tuple[str, str] | None, attached: str) -> str:
    """The text for an issue. `source` is the file's name and text, `attached` the StableHLO's."""
    parts = [f"### {span(words.headline(answer), _MAX_SENTENCE)}"]
    commits = filter(None, (change.cause.commit for change in answer.changes))
    parts += [f"Commit: {GITHUB_URL}/commit/{commit}" for commit in commits]
    for table in reversed(words.tables(answer)):
        rows = [table.headings, ["---"] * len(table.headings), *(map(span, r) for r in table.rows)]
        parts += [f"**{table.title}**", "\n".join(map(table_line, rows))]
    seconds = iter(seconds_words.lines_of(answer))
    lists = {
        "Seconds": seconds,
        "Evidence": words.explanations(answer),
        "Not compared": words.not_compared(answer),
    }
    for title, sentences in (lists | {"Notes": iter(answer.notes)}).items():
        if lines := list(sentences):
            parts += [f"**{title}**", "\n".join(f"- {span(x, _MAX_SENTENCE)}" for x in lines)]
    for change in _explained(answer):
        told = change.explanation
        parts += markdown_paragraphs(change.series.key, told, what_to_do(told))
    for change in words.changes_with_hlo(answer)[:_MAX_HLO_SECTIONS]:
        assert change.hlo
        parts.append(f"**Compiled HLO, {change.base.label} to {change.head.label}**")
        parts.append(hlo_section(change.series.program or change.workload, change.hlo).rstrip())
    parts.append("**To reproduce**")
    if source:
        parts += [f"{span(source[0])}:", verbatim(source[1], "python")]
    parts.append(verbatim(command, "sh"))
    if (text := answer.stablehlo) and len(text) <= _MAX_STABLEHLO:
        parts.append(
            f"<details><summary>StableHLO</summary>\n\n{verbatim(text, 'mlir')}\n\n</details>"
        )
    elif text:
        parts.append(f"The StableHLO is in {span(attached)}.")
    pythons = dict.fromkeys(b.packages.get("python", PYTHON_VERSION) for b in answer.builds)
    system = f"{platform.system()} {platform.machine()}, Python {' and '.join(pythons)}"
    ends = [answer.builds[0], answer.builds[-1]] if answer.question == "history" else answer.builds
    inner = [p for c in answer.changes if answer.question == "bisect" for p in (c.base, c.head)]
    described = dict.fromkeys(
        [system, words.describe_conditions(answer), *map(words.describe_build, [*ends, *inner])]
    )
    parts += ["**System**", verbatim("\n".join(described), "text")]
    return "\n\n".join(parts) + "\n"


def _explained(answer: Answer) -> list[Comparison]:
    """The changes in order of harm, without the wholes, which would repeat their parts."""
    return [c for c in answer.conclusion.changes if not parts_of(c, answer.changes)]


def _operations(change: Comparison) -> str:
    assert change.hlo
    counts = list(change.hlo.operations.items())[:_MAX_OPERATIONS]
    listed = ", ".join(f"{name} {old} -> {new}" for name, (old, new) in counts)
    summary = listed or "the same operations, arranged differently"
    name = change.series.program or change.workload
    return f"Compiled HLO of {name}: {summary}. --report and --json hold the diff."
