// Loads the files of data, and replaces the numbers by which their parts refer to each other.
"use strict";

/** Thrown by a view that needs a script of data first. */
class NotLoaded extends Error {}

const received = new Map(); // By script.

/** Called by each file of data. */
function receive(data) {
  received.set(document.currentScript.getAttribute("src"), data.columns ? linked(data) : data);
}

function dataOf(script) {
  if (!received.has(script)) throw new NotLoaded(script);
  return received.get(script);
}

function linked(timeline) {
  const { rows, changes, families } = timeline;
  for (const [name, family] of Object.entries(families)) {
    const words = [name, family.title, family.summary, ...family.details, family.code];
    Object.assign(family, { name, rows: [], searched: words.join(" ").toLowerCase() });
  }
  for (const row of rows) {
    Object.assign(row, { family: families[row.family], changes: [], steps: new Map() });
    row.family.rows.push(row);
  }
  for (const each of [...changes, ...timeline.breaks, ...timeline.disagreements])
    each.row = rows[each.row];
  for (const change of changes) {
    change.row.changes.push(change);
    if (change.shape !== "creep") change.row.steps.set(change.to, change);
    change.mends &&= change.mends.map((number) => changes[number]);
  }
  timeline.regressions = timeline.regressions.map((numbers) => numbers.map((number) => changes[number]));
  for (const group of timeline.regressions)
    for (const change of group) {
      change.group = group;
      for (const step of change.mends) step.mended ??= change;
    }
  timeline.avoid = timeline.avoid.map((number) => changes[number]);
  return timeline;
}

/** Gives each row its `values`, `notes` and `stored`, which are most of a long record. */
function needCells(timeline) {
  dataOf(timeline.cells).forEach((cells, index) => Object.assign(timeline.rows[index], cells));
}

/** A test for texts that hold each of these words. `jax.lax.scan` finds `lax.scan` too. */
function matcher(typed) {
  const words = typed.toLowerCase().split(/\s+/).map((word) => word.replace(/^jax(\.|-v)(?=.)/, ""));
  // A short word must begin one, or "ode" would find every "model".
  const starts = words.map((word) => /^[a-z]{1,3}$/.test(word) && new RegExp(`(?<![a-z])${word}`));
  return (text) => words.every((word, index) => (starts[index] ? starts[index].test(text) : text.includes(word)));
}

function searchedOfRow(timeline, row) {
  const own = [row.name, row.workload, row.params, timeline.metrics[row.metric].title, timeline.kinds[row.kind]];
  return `${own.join(" ").toLowerCase()} ${row.family.searched}`;
}

function searchedOfChange(timeline, { row, to, cause, culprit, onMain, mends = [], attempts = [] }) {
  const columns = [to, ...mends.map((step) => step.to)].map((at) => timeline.columns[at]);
  const revisions = columns.map(({ label, upstream, date }) => [label, upstream, date]);
  const own = [revisions, cause, culprit, onMain?.commit, onMain?.head, attempts.map(({ advice }) => advice)];
  return `${own.flat(Infinity).join(" ").toLowerCase()} ${searchedOfRow(timeline, row)}`;
}

/** The cases of each regression that pass a test, the open ones apart from the fixed, in order of harm. */
function casesThat(timeline, isWanted) {
  const groups = timeline.regressions.flatMap((cases) => groupBy(cases.filter(isWanted), ({ status }) => status));
  return groups.sort(([a], [b]) => a.rankNow - b.rankNow);
}

/** Whether a revision is known to have a regression. */
function isAffected(change, at) {
  return change.to <= at && at <= change.lastWith;
}

function differences(timeline, verdict) {
  return timeline.changes.filter((change) => !change.isReplaced && change.verdict === verdict);
}
