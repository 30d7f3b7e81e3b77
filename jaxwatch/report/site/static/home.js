// The entrance: the verdict on the newest revision, which to avoid, and what is still open.
"use strict";

const FEW = 5;

function homeView(timeline) {
  return [
    newestVerdict(timeline),
    el("div", { class: "columns" }, openSection(timeline), avoidSection(timeline)),
    disagreementsNote(timeline),
  ];
}

function newestVerdict(timeline) {
  const newest = timeline.columns.length - 1;
  const later = timeline.laterReleases.at(-1);
  const caveat = later && `${later} is out, and has no results here`;
  if (!newest)
    return [
      el("h1", {}, `Only ${revisionTitle(timeline, 0)} has been measured`),
      p(`It takes two ${revisionNoun(timeline)}s to tell what got worse. `, link(address("glance"), "See its values"), "."),
    ];
  const links = [
    link(releaseAddress(timeline, newest), `All that changed in ${timeline.columns[newest].label}`),
    timeline.isReleases && link(address("upgrade"), "Check your own upgrade"),
    caveat,
  ];
  return verdictBox(timeline, timeline.conclusions[newest], newest - 1, newest, "h1", note(joined(links)));
}

function failures(timeline) {
  return timeline.breaks.filter(({ verdict }) => verdict === "error");
}

function openSection(timeline) {
  const open = timeline.regressions.map(({ cases }) => cases).filter(([worst]) => worst.status === "open");
  const failing = groupedBreaks(failures(timeline).filter(({ until }) => until === null));
  const all = link(address("changes", { show: "open" }), `All ${open.length}`);
  return section(
    "Still open",
    open.length + failing.length
      ? note("What a user feels first, by what is left of its own rise. ", open.length > FEW && all)
      : note("No regression is open."),
    entryList(failing, (group) => breakEntry(timeline, group, [sinceWords(timeline, group[0])]), FEW),
    entryList(open.slice(0, FEW), (cases) => regressionEntry(timeline, cases)),
  );
}

function avoidSection(timeline) {
  const outages = groupedBreaks(failures(timeline).filter(({ until }) => until !== null));
  const spans = [...timeline.avoid, ...outages.map(([first]) => first)].sort((a, b) => b.to - a.to);
  const noun = revisionNoun(timeline);
  return section(
    `${capitalised(noun)}s to avoid`,
    spans.length
      ? note(`If your code is like the benchmark. A later ${noun} has fixed each.`)
      : note(`None has a failure or a doubled cost that a later ${noun} has fixed.`),
    entryList(spans, (each) => avoidEntry(timeline, each), FEW + 1),
  );
}

/** Of a regression or a failure that is over. */
function avoidEntry(timeline, found) {
  const { row, to, until, group } = found;
  const href = group ? regressionAddress(timeline, found) : seriesAddress(row);
  const span = el("b", { class: "span" }, revisionSpan(timeline, to, until - 1));
  const facts = group
    ? [`${timeline.metrics[row.metric].title} ${formatChange(found)}`, formatValues(found, row.unit), statusWords(timeline, found)]
    : ["Fails", ["runs again in ", revisionLink(timeline, until)]];
  return entry(row, href, span, [facts]);
}
