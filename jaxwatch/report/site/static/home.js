// The entrance: the verdict on the newest revision, which to avoid, and what is still open.
"use strict";

const FEW = 5;

function homeView(timeline) {
  return [
    newestVerdict(timeline),
    el("div", { class: "columns" }, openSection(timeline), avoidSection(timeline)),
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
    timeline.isReleases && link(address("upgrade"), "Check your own upgrade, for the kinds of program that you run"),
    caveat,
  ];
  return verdictBox(timeline, timeline.conclusions[newest], { from: newest - 1, to: newest, tag: "h1" }, note(joined(links)));
}

function failures(timeline) {
  return timeline.breaks.filter(({ verdict }) => verdict === "error");
}

function openSection(timeline) {
  const open = casesThat(timeline, ({ status }) => status === "open");
  const felt = open.filter(([first]) => first.relevanceNow >= site.relevance.FELT);
  const failing = groupedBreaks(failures(timeline).filter(({ until }) => until === null));
  const shown = (felt.length ? felt : open).slice(0, FEW);
  const all = open.length > shown.length && link(address("changes", { show: "open" }), "All open regressions");
  const order = felt.length || failing.length ? "What a user feels most, by what is left of its own rise. " : "None is large enough to feel, or has a cause. ";
  return section(
    "Still open",
    note(open.length + failing.length ? [order, all] : "No regression is open."),
    entryList(failing, (group) => breakEntry(timeline, group, [sinceWords(timeline, group[0])]), FEW),
    entryList(shown, (cases) => regressionEntry(timeline, cases)),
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
    ? [`${timeline.metrics[row.metric].title} ${formatChange(found)}`, formatValues(found, row.unit), disagreementWords(found), statusWords(timeline, found)]
    : ["Fails", ["runs again in ", revisionLink(timeline, until)]];
  return entry(row, href, span, [facts]);
}
