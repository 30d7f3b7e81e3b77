// "Regressions": each one once, and the other differences.
"use strict";

const SELECTIONS = new Map([
  ["", ["All regressions", "The open ones first. What a user feels comes before indicators, and then the larger ratio."]],
  ["open", ["Open regressions", "What a user feels comes before indicators, and then what is left of their own rise."]],
  ["fixed", ["Fixed regressions", "What a user felt comes before indicators, and then the larger ratio."]],
  ["better", ["Improvements", "What a user feels comes before indicators, and then the larger ratio."]],
  ["unconfirmed", ["Possible noise", "`jaxwatch confirm` measures those without pairs alternately."]],
  ["hardware", ["Where hardware disagrees", "The larger change is the one that counts."]],
]);

function changesView(timeline) {
  const show = SELECTIONS.has(query("show")) ? query("show") : "";
  const [title, order] = SELECTIONS.get(show);
  const choices = [...SELECTIONS]
    .filter(([name]) => name !== "hardware" || name === show || timeline.disagreements.length)
    .map(([name, [words]]) => [name, words]);
  const [items, makeEntry] = selection(timeline, show);
  return [
    el("h1", {}, title),
    controls(menu("Show", "show", choices, show), metricMenu(timeline), filterBox()),
    items.length
      ? [note(`${items.length} in all. `, prose(order)), entryList(items, (item) => makeEntry(timeline, item))]
      : el("p", { class: "empty" }, query("find") || query("metric") ? "None matches." : "None."),
  ];
}

/** The items that the controls choose, and what makes an entry of one. */
function selection(timeline, show) {
  const passes = chosenFilter();
  const isChosen = (change) => passes(change.row, searchedOfChange(timeline, change));
  if (show === "hardware") return [timeline.disagreements.filter(isChosen), disagreementEntry];
  const verdict = { better: "improvement", unconfirmed: "unconfirmed" }[show];
  if (verdict) return [differences(timeline, verdict).filter(isChosen).sort(byHarm), differenceEntry];
  const groups = casesThat(timeline, isChosen);
  return [groups.filter(([first]) => [first.status, ""].includes(show)), regressionEntry];
}

function disagreementEntry(timeline, { row, from, to, ratios }) {
  const lines = Object.entries(ratios).map(([hardware, ratio]) => [`${formatTimes(ratio)} on ${hardware}`]);
  const what = [timeline.metrics[row.metric].title, revisionSpan(timeline, from, to)];
  return entry(row, seriesAddress(row), badge("disagrees", "size steady"), [what, ...lines]);
}
