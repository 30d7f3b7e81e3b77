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
  const number = Number.isInteger(cell) ? cell.toLocaleString("en") : Number(cell.toPrecision(4));
  return unit === "unit" ? `${number}` : `${number} ${cell === 1 ? unit.replace(/s$/, "") : unit}`;
}

function formatPair([before, after], unit) {
  const isCount = isNumber(before) && isNumber(after) && !SCALES.has(unit);
  return `${formatValue(before, isCount ? "unit" : unit)} → ${formatValue(after, unit)}`;
}

function ratioOf(before, after) {
  if (before === after) return 1;
  return before > 0 && after >= 0 ? after / before : after > before ? Infinity : 0;
}

/** The size of a change in either direction, so at least 1. */
function foldOf(ratio) {
  return Math.max(ratio, 1 / ratio);
}

function formatTimes(ratio) {
  return `${ratio >= 100 ? Math.round(ratio).toLocaleString("en") : ratio.toPrecision(3)}×`;
}

function arrow(isWorse, isCertain) {
  return (isCertain ? "▼▲" : "▽△")[Number(isWorse)];
}

function formatChange(ratio, isCertain) {
  const size = Number.isFinite(foldOf(ratio)) ? `${formatTimes(foldOf(ratio))} ` : "";
  return `${arrow(ratio > 1, isCertain)} ${size}${ratio > 1 ? "worse" : "better"}`;
}

function isConfirmed({ verdict }) {
  return verdict === "regression" || verdict === "improvement";
}

function describeEvidence(change) {
  if (change.evidence === "exact") return "exact";
  if (change.evidence === "none") return "no pairs";
  const how = change.evidence === "chain" ? "by a chain of pairs" : "in pairs";
  if (change.verdict === "unchanged") return `measured ${how}`;
  return `${isConfirmed(change) ? "confirmed" : "not confirmed"} ${how}`;
}

function sizeBadge(ratio, isCertain) {
  return badge(formatChange(ratio, isCertain), `size ${toneOf(ratio, isCertain)}`);
}

/** Colour is kept for what is certain. */
function toneOf(ratio, isCertain) {
  if (!isCertain) return "unconfirmed";
  const strength = foldOf(ratio) >= 5 ? "large" : foldOf(ratio) >= 2 ? "medium" : "small";
  return `${ratio > 1 ? "worse" : "better"} ${strength}`;
}

function formatPackages(column) {
  return Object.entries(column.packages)
    .map((pin) => pin.join(" "))
    .join(", ");
}

function plural(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

function revisionNoun(timeline) {
  return timeline.isReleases ? "release" : "commit";
}

/** A cell in full, with the reason if it failed. */
function describeCell(timeline, row, index) {
  const cell = row.values[index];
  const reason = row.notes[index] ?? (cell === "failed" && timeline.columns[index].installFailure);
  return formatValue(cell, row.unit) + (reason ? `: ${reason}` : "");
}

function compareCommand(timeline, from, to, row) {
  const backend = timeline.backend === "cpu" ? "" : `JAXWATCH_BACKEND=${timeline.backend} `;
  const command = `${backend}asv continuous ${timeline.columns[from].name} ${timeline.columns[to].name}`;
  return row ? `${row.tier}${command} ${row.bench}` : command;
}
