"""Puts an explanation into words, for the terminal, reports, issues and the site alike."""

import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from jaxwatch.model import Cost, Explanation, Workaround
from jaxwatch.report.markdown import span, table_line
from jaxwatch.report.numbers import format_ratio, format_value

COST_HEADINGS = ("Where", "Before", "After")
_MAX_SENTENCE = 1_000


@dataclass(frozen=True)
class Advice:
    """One thing that is known about avoiding a regression."""

    words: str
    to_copy: str = ""  # A pin or a shell's lines, if the reader can use them today.


def cost_row(cost: Cost) -> list[str]:
    """Return the cells of one place in a profile, under `COST_HEADINGS`."""
    return [cost.name, *(format_value(value, cost.unit) for value in (cost.before, cost.after))]


def on_costs(told: Explanation) -> str:
    """Say how much of the difference the profile shows, and what it cannot show."""
    share = f"The list accounts for {told.accounts_for:.0%} of it." if told.accounts_for else ""
    return f"{share} {told.caveat}".strip()


def what_to_do(told: Explanation) -> list[str]:
    """Return all the advice of an explanation that has just been measured."""
    return [each.words for each in (*on_settings(told), *on_releases(told))]


def on_settings(told: Explanation, newest: str | None = None) -> Iterator[Advice]:
    """Yield what came of the search for a flag or an option, and the other hints.

    For a stored explanation, `newest` names what a reader would run today. A workaround is then
    offered only if it was run on that, since JAX aborts on a flag that it no longer has.
    """
    yield from (_workaround(each, newest) for each in told.workarounds)
    if told.tried and not told.workarounds:
        yield Advice(f"None of {told.tried} flags and options helped.")
    elif told.tried == 0:
        yield Advice("No flag or option was tried.")
    yield from map(Advice, told.hints)


def on_releases(told: Explanation) -> Iterator[Advice]:
    """Yield the later release that fixes it and the pin that avoids it, if either is known."""
    fix = f"Fixed in {told.fixed_in}." if told.fixed_in else ""
    if told.left:
        fix = (
            f"Mostly fixed in {told.fixed_in}, where it is still {told.left:.3g} times what it was."
        )
    if words := " ".join(filter(None, [fix, told.pin and f"Pin: {told.pin}"])):
        yield Advice(words, told.pin or "")


def markdown_paragraphs(name: str, told: Explanation, advice: Iterable[str]) -> Iterator[str]:
    """Yield the profile of the series with this name as a table, and the advice as a list."""
    if told.costs:
        rule = ["---"] * len(COST_HEADINGS)
        rows = [COST_HEADINGS, rule, *(map(span, cost_row(cost)) for cost in told.costs)]
        yield f"**Where {span(name)} went**"
        yield "\n".join(map(table_line, rows))
    if lines := list(filter(None, [on_costs(told), *advice])):
        yield "\n".join(f"- {span(line, _MAX_SENTENCE)}" for line in lines)


def _workaround(found: Workaround, newest: str | None) -> Advice:
    settings = [f"{name}={shlex.quote(value)}" for name, value in found.env.items()]
    effect = "cures it"
    if found.ratio is not None:
        effect = f"removes {found.recovered:.0%} of it ({format_ratio(found.ratio)})"
    if found.works_on:
        effect += f" on {' and '.join(found.works_on)}"
    finding = f"{' '.join(settings)} {effect}."
    price = "No other cost was found."
    if found.drawbacks:
        price = f"It makes {', '.join(found.drawbacks)}."

    if newest and newest not in found.works_on:
        today = "fails on" if newest in found.fails_on else "is untried on"
        return Advice(f"Not for today, since it {today} {newest}, the newest: {finding} {price}")
    sentences = [f"Workaround: {finding}"]
    if found.fails_on:
        sentences.append(f"It does not work on {' or '.join(found.fails_on)}.")
    sentences.append(price)
    if options := found.compiler_options:
        sentences.append(f"For that function alone: jax.jit(f, compiler_options={options}).")
    return Advice(" ".join(sentences), "\n".join(f"export {each}" for each in settings))
