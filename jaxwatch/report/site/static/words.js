// Values and verdicts as people read them.
"use strict";

const SCALES = new Map([
  [
    "seconds",
    [
      [1, " s"],
      [1e-3, " ms"],
      [1e-6, " µs"],
      [1e-9, " ns"],
    ],
  ],
  [
    "bytes",
    [
      [1e9, " GB"],
      [1e6, " MB"],
      [1e3, " kB"],
      [1, " B"],
    ],
  ],
]);
const COUNT_SCALES = [
  [1e9, "G"],
  [1e6, "M"],
  [1e3, "k"],
  [1, ""],
];

/** A cell holds a number, "skipped", "failed", "apart" (on a machine that no pair joins), or null. */
function isNumber(cell) {
  return typeof cell === "number";
}

/** Three digits. A count's unit is left to a heading. */
function formatShort(value, unit) {
  const scales = SCALES.get(unit) ?? COUNT_SCALES;
  const [scale, symbol] =
    scales.find(([size]) => Math.abs(value) >= 0.9995 * size) ?? scales.at(-1);
  return `${Number((value / scale).toPrecision(3))}${symbol}`;
}

function formatValue(cell, unit) {
  if (!isNumber(cell)) return cell ?? "not measured";
  if (SCALES.has(unit)) return formatShort(cell, unit);
  const number = Number.isInteger(cell) || cell >= 1000 ? Math.round(cell).toLocaleString("en") : Number(cell.toPrecision(4));
  return unit === "unit" ? `${number}` : `${number} ${cell === 1 ? unit.replace(/s$/, "") : unit}`;
}

/** The size of a change in either direction, so at least 1. */
function foldOf(ratio) {
  return Math.max(ratio, 1 / ratio);
}

function bySize(a, b) {
  return foldOf(b.ratio) - foldOf(a.ratio) || 0;
}

/** Sorts changes as they came, the most harmful first. Python has ranked them. */
function byHarm(a, b) {
  return a.rank - b.rank;
}

function formatTimes(ratio) {
  return `${ratio >= 99.95 ? Math.round(ratio).toLocaleString("en") : ratio.toPrecision(3)}×`;
}

function isConfirmed({ verdict }) {
  return verdict === "regression" || verdict === "improvement";
}

function arrow(found) {
  return (isConfirmed(found) ? "▼▲" : "▽△")[Number(found.ratio > 1)];
}

/** Such as "3.60× worse". */
function formatChange({ ratio }) {
  if (Number.isFinite(foldOf(ratio)))
    return `${formatTimes(foldOf(ratio))} ${ratio > 1 ? "worse" : "better"}`;
  return ratio > 1 ? "up from 0" : "down to 0";
}

/** Colour is kept for what is certain. */
function toneOf(found) {
  if (!isConfirmed(found)) return found.verdict === "unchanged" ? "steady" : "unconfirmed";
  const size = foldOf(found.ratio);
  const strength = size >= 5 ? "large" : size >= 2 ? "medium" : "small";
  return `${found.ratio > 1 ? "worse" : "better"} ${strength}`;
}

/**
 * A revision has one value, which is fitted to all comparisons. A direct comparison's ratio can
 * differ from that of two such values, and then the second is worked out from the ratio.
 */
function formatValues({ values: [before, after], ratio }, unit) {
  if (!isNumber(before)) return "";
  const fits = isNumber(after) && (!before || Math.abs(after / before - ratio) <= 0.02 * ratio);
  const second = fits ? formatValue(after, unit) : `about ${formatValue(Number((before * ratio).toPrecision(3)), unit)}`;
  return `${formatValue(before, SCALES.has(unit) ? unit : "unit")} → ${second}`;
}

function describeEvidence({ verdict, evidence, pairs, hardware, interval }) {
  if (evidence === "exact") return "Exact: it is the same on every run.";
  if (evidence === "none") return "From values that were taken at different times, so no verdict.";
  const source = pairs
    ? `From ${plural(pairs, "alternating pair")} on ${hardware}.`
    : "From alternating pairs by way of other revisions.";
  const bounds = interval ? ` 95% interval: ${interval.map(formatTimes).join(" to ")}.` : "";
  return source + bounds + (verdict === "unconfirmed" ? " That is too wide for a verdict." : "");
}

/** What a ratio needs said beside it, unless it is a confirmed change. */
function caveatOf({ verdict, evidence }) {
  if (evidence === "none") return "no pairs";
  return { unconfirmed: "not confirmed", unchanged: "under the threshold" }[verdict];
}

function causeOf({ cause }) {
  return cause === "both" ? "jax and jaxlib" : cause;
}

function formatPackages(column) {
  return Object.entries(column.packages)
    .map((pin) => pin.join(" "))
    .join(", ");
}

function plural(count, noun) {
  const ending = count === 1 || noun.endsWith("series") ? "" : "s";
  return `${count.toLocaleString("en")} ${noun}${ending}`;
}

function capitalised(words) {
  return words[0].toUpperCase() + words.slice(1);
}

function revisionNoun(timeline) {
  return timeline.isReleases ? "release" : "commit";
}

function revisionTitle(timeline, index) {
  return `${timeline.isReleases ? "JAX" : "Commit"} ${timeline.columns[index].label}`;
}

/** A cell in full, with the reason if it failed. */
function describeCell(timeline, row, index) {
  const cell = row.values[index];
  const reason = row.notes[index] ?? (cell === "failed" && timeline.columns[index].installFailure);
  return formatValue(cell, row.unit) + (reason ? `: ${reason}` : "");
}
