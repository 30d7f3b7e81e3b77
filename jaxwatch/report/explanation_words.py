"""An explanation in words, for the terminal and for Markdown."""

import shlex
from collections.abc import Iterator

from jaxwatch.model import Cost, Explanation, Workaround
from jaxwatch.report.numbers import format_ratio, format_value

COST_HEADINGS = ("Where", "Before", "After")


def cost_row(cost: Cost) -> list[str]:
    return [cost.name, *(format_value(value, cost.unit) for value in (cost.before, cost.after))]


def on_costs(told: Explanation) -> str:
    share = f"The list accounts for {told.accounts_for:.0%} of it." if told.accounts_for else ""
    return f"{share} {told.caveat}".strip()


def what_to_do(told: Explanation) -> Iterator[str]:
    yield from map(_workaround, told.workarounds)
    if told.tried and not told.workarounds:
        yield f"None of {told.tried} flags and options helped."
    elif told.tried == 0:
        yield "No flag or option was tried."
    yield from told.hints
    fix = f"Fixed in {told.fixed_in}." if told.fixed_in else ""
    if told.left:
        fix = (
            f"Mostly fixed in {told.fixed_in}, where it is still {told.left:.3g} times what it was."
        )
    if line := " ".join(filter(None, [fix, told.pin and f"Pin: {told.pin}"])):
        yield line


def _workaround(found: Workaround) -> str:
    settings = " ".join(f"{name}={shlex.quote(value)}" for name, value in found.env.items())
    effect = "cures it"
    if found.ratio is not None:
        effect = f"removes {found.recovered:.0%} of it ({format_ratio(found.ratio)})"
    sentences = [
        f"Workaround: {settings} {effect}"
        + f" on {' and '.join(found.works_on)}" * bool(found.works_on),
        f"It does not work on {' or '.join(found.fails_on)}" * bool(found.fails_on),
        f"It makes {', '.join(found.drawbacks)}" if found.drawbacks else "No other cost was found",
        f"For that function alone: jax.jit(f, compiler_options={found.compiler_options})"
        * bool(found.compiler_options),
    ]
    return " ".join(f"{sentence}." for sentence in sentences if sentence)
