// "Upgrade check": what gets better and worse between any two releases. Python has judged each pair.
"use strict";

// Each kind of difference, its heading, and whether its list starts folded.
const OUTCOMES = [
  ["broken", "Now skipped or failing", false],
  ["worse", "Worse", false],
  ["better", "Better", false],
  ["working", "No longer skipped or failing", false],
  ["unconfirmed", "Differs, not confirmed", false],
  ["same", "No step", true],
  ["missing", "Cannot be compared", true],
];

function upgradeView(timeline) {
  const { columns } = timeline;
  const heading = el("h1", {}, "Upgrade check");
  if (!timeline.isReleases || columns.length < 2)
    return [heading, note("It takes two measured releases.")];
  const to = chosenColumn(timeline, "to", columns.length - 1);
  const from = chosenColumn(timeline, "from", to > 0 ? to - 1 : 1);
  // Spelt out, so that a shared address means the same after the next release.
  history.replaceState(
    null,
    "",
    address("upgrade", { from: columns[from].label, to: columns[to].label }),
  );

  const answers = dataOf(timeline.upgrades[Math.max(from, to)])[Math.min(from, to)] ?? [];
  const byName = new Map(answers.map((answer) => [timeline.rows[answer[0]].name, answer]));
  const differences = groupBy(timeline.rows, (row) => row.name).map((versions) => {
    const answer = byName.get(versions[0].name);
    return answer ? answered(timeline, answer, from, to) : unanswered(versions, from, to);
  });
  differences.sort((a, b) => foldOf(b.ratio ?? 1) - foldOf(a.ratio ?? 1));
  const ofKind = (kind) => differences.filter((difference) => difference.kind === kind);
  const tiles = [
    ["worse", "worse"],
    ["better", "better"],
    ["unconfirmed", "not confirmed"],
    ["same", "without a step"],
  ];
  return [
    heading,
    el(
      "div",
      { class: "controls" },
      revisionMenu(timeline, "From", "from", from),
      revisionMenu(timeline, "To", "to", to),
    ),
    spanNote(timeline, columns[Math.min(from, to)], columns[Math.max(from, to)]),
    el(
      "div",
      { class: "tiles" },
      tiles.map(([kind, words]) =>
        el(
          "div",
          { class: `tile ${["worse", "better"].includes(kind) ? kind : ""}` },
          el("b", {}, ofKind(kind).length),
          ` ${words}`,
        ),
      ),
    ),
    OUTCOMES.map(([kind, title, isFolded]) =>
      outcomeList(timeline, ofKind(kind), title, isFolded, from, to),
    ),
    el("h2", {}, "On your own machine"),
    commandBox(compareCommand(timeline, from, to)),
  ];
}

/** An answer goes from the earlier release to the later, so a downgrade turns it round. */
function answered(timeline, [number, verdict, evidence, forward, ...bounds], from, to) {
  const row = timeline.rows[number];
  if (forward === undefined) return { row, kind: "missing" };
  const turn = (ratio) => (from < to ? ratio : 1 / ratio);
  const [ratio, interval] = [turn(forward), bounds.map(turn).sort((a, b) => a - b)];
  const kind =
    { unchanged: "same", unconfirmed: "unconfirmed" }[verdict] ?? (ratio > 1 ? "worse" : "better");
  const before = row.values[from];
  const values = interval.length && isNumber(before) ? [before, before * ratio] : undefined;
  return { row, kind, ratio, interval, values, evidence: describeEvidence({ verdict, evidence }) };
}

function unanswered(versions, from, to) {
  const row =
    versions.find(({ values }) => values[from] !== null && values[to] !== null) ?? versions[0];
  const [before, after] = [row.values[from], row.values[to]];
  const isKnown = before !== null && after !== null && from !== to;
  const kind = isNumber(before) ? "broken" : isNumber(after) ? "working" : "missing";
  return { row, kind: isKnown ? kind : "missing" };
}

function outcomeList(timeline, differences, title, isFolded, from, to) {
  if (!differences.length) return null;
  const heading = el("h2", {}, `${title} (${differences.length})`);
  const [{ kind }] = differences;
  // A workload that stops running takes all its metrics along, and one line is enough to say so.
  const isBreak = kind === "broken" || kind === "working";
  const groups = groupBy(differences, ({ row }) =>
    isBreak ? `${row.title} ${row.params} ${row.values[to] === "failed"}` : row,
  );
  const list = () =>
    el(
      "div",
      { class: "entries" },
      groups.map((group) => differenceEntry(timeline, group, from, to)),
    );
  return el("section", { "data-kind": kind }, isFolded ? fold(heading, list) : [heading, list()]);
}

function differenceEntry(timeline, [first, ...alike], from, to) {
  const { row, kind, ratio, interval, evidence, values } = first;
  const words = {
    broken: row.values[to],
    working: "runs",
    missing: "no pair",
    same: ratio >= 0 && formatTimes(ratio),
  }[kind];
  const size = words ? badge(words, "size") : sizeBadge(ratio, kind !== "unconfirmed");
  const facts = [
    evidence && badge(evidence),
    interval?.length > 0 && badge(interval.map(formatTimes).join(" to ")),
    alike.length > 0 && badge(`and ${plural(alike.length, "more metric")}`),
  ];
  const details = () => [
    [from, to].map((index) =>
      note(`${timeline.columns[index].label}: ${describeCell(timeline, row, index)}`),
    ),
    alike.length > 0 &&
      note(`Also: ${alike.map((other) => timeline.metrics[other.row.metric].title).join(", ")}.`),
    reproduction(timeline, from, to, row),
  ];
  return entry(timeline, row, size, values ?? [row.values[from], row.values[to]], facts, details);
}
