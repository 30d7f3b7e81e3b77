// How common a change is among generated programs, where two releases were hunted.
"use strict";

const FAMILIES_SHOWN = 3;

/** The hunt between two releases, whichever way it went, or undefined. */
function huntBetween(timeline, from, to) {
  const find = (base, head) => timeline.hunts.find((hunt) => hunt.from === base && hunt.to === head);
  return find(from, to) ?? find(to, from);
}

/** A sentence for the top of a verdict, since the benchmarks alone can miss the worst. */
function describeHunt(timeline, from, to) {
  const hunt = huntBetween(timeline, from, to);
  if (hunt?.from !== from || !hunt.families.length) return null;
  const largest = Math.max(...hunt.families.map(({ ratio, relevance }) => (relevance >= site.relevance.FELT && ratio) || 0));
  return ` A hunt among generated programs found ${plural(hunt.families.length, "regression")}${largest > 1 ? `, up to ${formatChange({ ratio: largest })}` : ""}.`;
}

function huntBlock(timeline, from, to) {
  const hunt = huntBetween(timeline, from, to);
  if (!hunt) return null;
  const isReversed = hunt.from !== from;
  const percent = (share) => `${Number((100 * share).toPrecision(2))}%`;
  const withInterval = (format, [value, low, high]) => [format(value), el("span", { class: "params" }, ` (${format(low)} to ${format(high)})`)];
  const lines = hunt.shares.map(({ title, worse, better, typical: [middle, low, high] }) => [
    title,
    ...(isReversed ? [better, worse] : [worse, better]).map((share) => withInterval(percent, share)),
    withInterval(formatTimes, isReversed ? [1 / middle, 1 / high, 1 / low] : [middle, low, high]),
  ]);
  const families = `${isReversed ? "Going back avoids" : "The hunt confirmed"} ${plural(hunt.families.length, "regression")}:`;
  return el(
    "div",
    { class: "hunt" },
    p(el("b", {}, `Of ${plural(hunt.programs, "generated program")}`), ", drawn at random, with 95% intervals:"),
    table(["", "At least twice as bad", "At least twice as good", "Typical ratio"], lines, "stacks"),
    hunt.families.length > 0 && [p(families), rankedList(hunt.families, ({ relevance }) => relevance, (family) => familyOfHuntEntry(timeline, family), FAMILIES_SHOWN)],
  );
}

function familyOfHuntEntry(timeline, family) {
  const { benchmark, title, sentence, verdict, ratio, firstBad } = family;
  const words = { regression: "up from 0", result_changed: "other result", wrong_result: "wrong result" }[verdict] ?? "fails";
  const size = ratio === null ? badge(words, "size failed") : sizeBadge(family);
  const tracked = timeline.families[benchmark];
  const name = tracked ? el("a", { href: familyAddress(tracked), class: "title" }, prose(sentence)) : prose(sentence);
  const facts = note(joined([ratio !== null && title, firstBad && `since ${firstBad}`, causeWords(family)]));
  return el("li", { class: "entry" }, size, el("div", { class: "what" }, el("div", {}, name), facts));
}
