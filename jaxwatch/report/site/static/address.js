// Addresses, such as #upgrade?line=jax/releases&from=0.4.31&to=0.5.1. They hold all that is chosen.
"use strict";

class UnknownInAddress extends Error {}

function viewName() {
  return location.hash.slice(1).split("?")[0];
}

function parameters() {
  return new URLSearchParams(location.hash.replace(/^[^?]*/, ""));
}

function query(name) {
  return parameters().get(name) ?? "";
}

/** The first of the site's timelines that fits the address. */
function chosenListing() {
  const given = parameters();
  return site.timelines.find(({ place }) =>
    Object.entries(place).every(([name, value]) => [value, "", null].includes(given.get(name))),
  );
}

/** It names only as much of the place as tells it from the site's first. */
function address(view, chosen = {}, listing = chosenListing()) {
  const place = listing === site.timelines[0] ? { line: listing?.place.line } : listing?.place;
  const given = Object.entries({ ...place, ...chosen }).filter(([, value]) => value);
  return `#${view}?${new URLSearchParams(given).toString().replaceAll("%2F", "/").replaceAll("%2C", ",")}`;
}

/** Changes the address in place, so that Back leaves the view rather than undoing a keystroke. */
function amendAddress(changed) {
  const chosen = { ...Object.fromEntries(parameters()), ...changed };
  history.replaceState(history.state, "", address(viewName(), chosen));
}

/** The column that the address names, or -1. Showing another one in silence would mislead. */
function chosenColumn(timeline, name, fallback) {
  const given = query(name);
  if (!given) return fallback;
  const found = columnsNamed(timeline, given);
  return found.length === 1 || DAY.test(given) ? (found.at(-1) ?? -1) : -1;
}

const DAY = /^\d{4}-\d\d-\d\d$/;

/** The columns that a word names: a release, any prefix of a commit, a month, or a day or the last before it. */
function columnsNamed({ columns, isReleases }, word) {
  const where = (test) => range(0, columns.length - 1).filter((at) => test(columns[at]));
  const exact = where(({ label, name, upstream }) => [label, name, upstream].includes(word));
  if (exact.length) return exact;
  if (!/^\d{4}-\d\d/.test(word)) return isReleases ? [] : where(({ name, upstream }) => (upstream ?? name).startsWith(word));
  const dated = where(({ date }) => date.startsWith(word));
  return dated.length || !DAY.test(word) ? dated : where(({ date }) => date < word).slice(-1);
}

function unmeasuredProblem(timeline, name) {
  return problem(`${query(name)} has not been measured here. Choose another ${revisionNoun(timeline)}.`);
}

function releaseAddress(timeline, index) {
  return address("release", { at: timeline.columns[index].label });
}

/** With a column, it leads to that value's line in the series' table. */
function seriesAddress(row, column) {
  return address("series", { name: row.name, version: row.version, at: column?.label });
}

function upgradeAddress(timeline, from, to, kinds = query("kinds")) {
  return address("upgrade", { from: timeline.columns[from].label, to: timeline.columns[to].label, kinds });
}

function familyAddress(family) {
  return address("benchmark", { name: family.name });
}

/** By a series and a revision, which last longer than a regression's rank or its cause. */
function regressionAddress(timeline, { row, to }) {
  return address("regression", { name: row.name, in: timeline.columns[to].label });
}
