// "Upgrade check": what gets better and worse between any two revisions.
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
  if (columns.length < 2)
    return [heading, note(`It takes two measured ${revisionNoun(timeline)}s.`)];
  const to = chosenColumn(timeline, "to", columns.length - 1);
  const from = chosenColumn(timeline, "from", to > 0 ? to - 1 : 1);
  // Spelt out, so that a shared address means the same after the next release.
  history.replaceState(
    null,
    "",
    address("upgrade", { from: columns[from].label, to: columns[to].label }),
  );

  const differences = groupBy(timeline.rows, (row) => row.name).map((versions) => {
    const row =
      versions.find(({ values }) => values[from] !== null && values[to] !== null) ?? versions[0];
    return compareRow(timeline, row, from, to);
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

function compareRow(timeline, row, from, to) {
  const [before, after] = [row.values[from], row.values[to]];
  if (!isNumber(before) || !isNumber(after)) {
    const isKnown = before !== null && after !== null;
    return {
      row,
      kind:
        isKnown && isNumber(before) ? "broken" : isKnown && isNumber(after) ? "working" : "missing",
    };
  }
  const metric = timeline.metrics[row.metric];
  const [oldLib, newLib] = [from, to].map((index) => timeline.columns[index].packages.jaxlib);
  const threshold = oldLib === newLib && !timeline.isReleases ? metric.close : metric.wide;
  const ratio = ratioOf(before, after);
  if (!meets(threshold, before, after)) return { row, ratio, kind: "same" };
  if (metric.isExact)
    return { row, ratio, kind: ratio > 1 ? "worse" : "better", evidence: "exact" };
  return { row, ...judgeTiming(row, from, to, threshold) };
}

/** Two timings from different moments count only if confirmed steps, and no others, lead from one to the other. */
function judgeTiming(row, from, to, threshold) {
  const before = row.values[from];
  const ratio = ratioOf(before, row.values[to]);
  const between = [...row.steps.values()].filter(
    (step) => step.from >= Math.min(from, to) && step.to <= Math.max(from, to),
  );
  const direct = between.find((step) => step.to - step.from === Math.abs(to - from));
  if (direct?.evidence === "refuted")
    return { ratio, kind: "same", evidence: "ruled out by alternating measurement" };

  const standing = between.filter((step) => step.evidence !== "refuted");
  const chained =
    standing.reduce((product, step) => product * step.ratio, 1) ** Math.sign(to - from);
  const isBorneOut =
    standing.every(isConfirmed) &&
    chained > 1 === ratio > 1 &&
    meets(threshold, before, before * chained);
  if (!isBorneOut) return { ratio, kind: "unconfirmed", evidence: "not confirmed" };
  const kind = ratio > 1 ? "worse" : "better";
  if (!direct) return { ratio, kind, evidence: "confirmed step by step" };
  const values = from < to ? direct.paired.values : [...direct.paired.values].reverse();
  return { ratio: chained, kind, evidence: describeEvidence(direct), values };
}

/** As Threshold.is_met in jaxwatch/metrics.py. */
function meets(threshold, before, after) {
  const [low, high] = [Math.min(before, after), Math.max(before, after)];
  return (
    high > low && high >= low * threshold.ratio * (1 - 1e-9) && high - low >= threshold.difference
  );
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

function differenceEntry(timeline, [{ row, kind, ratio, evidence, values }, ...alike], from, to) {
  const words = {
    broken: row.values[to],
    working: "runs",
    missing: "no pair",
    same: ratio >= 0 && formatTimes(ratio),
  }[kind];
  const size = words ? badge(words, "size") : sizeBadge(ratio, kind !== "unconfirmed");
  const facts = [
    evidence && badge(evidence),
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
