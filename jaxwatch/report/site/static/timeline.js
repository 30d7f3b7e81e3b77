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
  for (const group of timeline.regressions) {
    group.cases = group.cases.map((number) => changes[number]);
    if (group.explanation) group.explanation.of = changes[group.explanation.of];
    for (const change of group.cases) {
      change.group = group;
      for (const step of change.mends) step.mended ??= change;
    }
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
  return (text) => words.every((word) => text.includes(word));
}

function searchedOfRow(timeline, row) {
  const own = `${row.name} ${row.params} ${timeline.metrics[row.metric].title}`;
  return `${own.toLowerCase()} ${row.family.searched}`;
}

function searchedOfChange(timeline, { row, to, cause, mends = [] }) {
  const labels = [to, ...mends.map((step) => step.to)].map((at) => timeline.columns[at].label);
  return `${labels.join(" ")} ${cause} ${searchedOfRow(timeline, row)}`;
}

/** The cases of each regression that pass a test, in the order of harm of the first that does. */
function casesThat(timeline, isWanted) {
  const groups = timeline.regressions.map(({ cases }) => cases.filter(isWanted)).filter((own) => own.length);
  return groups.sort(([a], [b]) => a.rankNow - b.rankNow);
}

function differences(timeline, verdict) {
  return timeline.changes.filter((change) => !change.isReplaced && change.verdict === verdict);
}
