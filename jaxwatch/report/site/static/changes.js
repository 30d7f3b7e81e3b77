// "Regressions": one entry for each cause, and the other differences.
"use strict";

const SELECTIONS = new Map([
  ["", ["All regressions", "Each series is listed under its own state. An open one ranks by what is left of its own rise."]],
  ["open", ["Open regressions", "Each ranks by what is left of its own rise."]],
  ["fixed", ["Fixed regressions", "Each ranks by its rise."]],
  ["better", ["Improvements", "Each ranks by its ratio."]],
  ["unconfirmed", ["Possible noise", "`jaxwatch confirm` measures those without pairs alternately."]],
]);

function changesView(timeline) {
  const show = SELECTIONS.has(query("show")) ? query("show") : "";
  const [title, order] = SELECTIONS.get(show);
  const choices = [...SELECTIONS].map(([name, [words]]) => [name, words]);
  const lists = chosenLists(timeline, show);
  const isFiltered = FILTERS.some(query);
  return [
    el("h1", {}, title),
    controls(menu("Show", "show", choices, show), metricMenu(timeline), kindMenu(timeline), filterBox()),
    lists.some(Boolean) ? [note(prose(order)), lists] : el("p", { class: "empty" }, isFiltered ? "None matches." : "None."),
  ];
}

function chosenLists(timeline, show) {
  const passes = chosenFilter();
  const isChosen = (change) => passes(change.row, query("find") && searchedOfChange(timeline, change));
  const verdict = { better: "improvement", unconfirmed: "unconfirmed" }[show];
  if (verdict) return [differenceList(timeline, differences(timeline, verdict).filter(isChosen))];
  const groups = casesThat(timeline, (change) => [change.status, ""].includes(show) && isChosen(change));
  return regressionSections(timeline, groups, show ? [] : ["Open", "Fixed"], show ? ENTRIES_A_PAGE : 4 * FEW);
}

function differenceList(timeline, changes) {
  return rankedList(changes.toSorted(byHarm), (change) => change.relevance, (change) => differenceEntry(timeline, change));
}
