"""An answer for the terminal, and as Markdown that is ready for a JAX issue."""

import platform

from jaxwatch.analysis.answer import Answer, Change
from jaxwatch.builds.upstream import GITHUB_URL
from jaxwatch.probe.process import backend
from jaxwatch.report import answer_words as words
from jaxwatch.report.markdown import hlo_section, span, table_line, verbatim
from jaxwatch.report.terminal import print_table

_MAX_OPERATIONS = 6
_MAX_HLO_SECTIONS = 5
_MAX_SENTENCE = 1_000


def print_answer(answer: Answer) -> None:
    """What matters most comes last, next to the prompt."""
    if answer.question != "history":
        print("\n".join(map(words.describe_point, answer.points)))
    for table in words.tables(answer):
        print(f"\n{table.title}\n")
        print_table(table.headings, table.rows)
    lines = list(words.explanations(answer))
    if answer.question != "history":
        lines += map(_operations, words.changes_with_hlo(answer))
    lines += [f"Note: {note}" for note in answer.notes]
    print("\n" + "\n".join([*lines, *[""] * bool(lines), words.headline(answer)]))


def markdown(answer: Answer, command: str, source: tuple[str, str] | None) -> str:
    """`source` is the case file's name and text."""
    parts = [f"### {span(words.headline(answer), _MAX_SENTENCE)}"]
    parts += [f"Commit: {GITHUB_URL}/commit/{c.commit}" for c in answer.changes if c.commit]
    for table in reversed(words.tables(answer)):
        rows = [table.headings, ["---"] * len(table.headings), *(map(span, r) for r in table.rows)]
        parts += [f"**{table.title}**", "\n".join(map(table_line, rows))]
    for title, lines in (("Evidence", list(words.explanations(answer))), ("Notes", answer.notes)):
        if lines:
            parts += [f"**{title}**", "\n".join(f"- {span(x, _MAX_SENTENCE)}" for x in lines)]
    for change in words.changes_with_hlo(answer)[:_MAX_HLO_SECTIONS]:
        assert change.hlo
        parts.append(f"**Compiled HLO, {change.before.label} to {change.after.label}**")
        parts.append(hlo_section(change.case, change.hlo).rstrip())
    parts.append("**To reproduce**")
    if source:
        parts += [f"{span(source[0])}:", verbatim(source[1], "python")]
    parts.append(verbatim(command, "sh"))
    system = f"{platform.system()} {platform.machine()}, Python 3.12, {backend()} back end"
    ends = [answer.points[0], answer.points[-1]] if answer.question == "history" else answer.points
    inner = [p for c in answer.changes if answer.question == "bisect" for p in (c.before, c.after)]
    described = dict.fromkeys([system, *map(words.describe_point, [*ends, *inner])])
    parts += ["**System**", verbatim("\n".join(described), "text")]
    return "\n\n".join(parts) + "\n"


def _operations(change: Change) -> str:
    assert change.hlo
    counts = list(change.hlo.operations.items())[:_MAX_OPERATIONS]
    listed = ", ".join(f"{name} {old} -> {new}" for name, (old, new) in counts)
    summary = listed or "the same operations, arranged differently"
    return f"Compiled HLO of {change.case}: {summary}. --report and --json hold the diff."
