// One release or commit: what got worse and better in it.
"use strict";

function releaseView(timeline) {
  const at = chosenColumn(timeline, "at", timeline.columns.length - 1);
  const neighbour = (words, name, index) => choiceButton(words, name, timeline.columns[index] && { at: timeline.columns[index].label });
  const picker = controls(revisionMenu(timeline, capitalised(revisionNoun(timeline)), "at", at));
  if (at < 0) return [el("h1", {}, "Not measured"), picker, unmeasuredProblem(timeline, "at")];
  const column = timeline.columns[at];
  const facts = [column.date, formatPackages(column), column.url && link(column.url, "On GitHub")];
  const [creeps, steps] = [true, false].map((isCreep) =>
    risesAt(timeline, at).filter(([change]) => (change.shape === "creep") === isCreep),
  );
  const avoided = timeline.avoid.filter(({ to, until }) => to < at && at < until);
  const carried = casesThat(timeline, ({ to, until, status }) => to < at && (status === "open" ? at <= until : at < until));
  const here = (changes) => changes.filter(({ to }) => to === at);
  const rise = (cases) => riseEntry(timeline, cases);
  const difference = (change) => differenceEntry(timeline, change);
  return [
    el("h1", {}, revisionTitle(timeline, at)),
    column.subject && p(column.subject),
    note(joined(facts)),
    el("div", { class: "pager" }, neighbour("← Older", "older", at - 1), neighbour("Newer →", "newer", at + 1)),
    at > 0
      ? verdictBox(timeline, timeline.conclusions[at], at - 1, at, "h2")
      : note(`It is the first ${revisionNoun(timeline)} here, so there is none to compare it with.`),
    listSection("worse", "Worse", steps, rise),
    listSection("avoid", "Large regressions that it inherits, and that were fixed later", avoided, (each) => rise([each])),
    listSection("breaks", "Stops or starts running", groupedBreaks(here(timeline.breaks)), (group) => breakEntry(timeline, group)),
    listSection("better", "Better", here(differences(timeline, "improvement")).sort(byHarm), difference),
    foldedSection("creep", "Slow creep that peaks here", creeps, rise),
    foldedSection("carried", "All earlier regressions that it still has", carried, rise),
    foldedSection("unconfirmed", "Differences that may be noise", here(differences(timeline, "unconfirmed")).sort(byHarm), difference),
  ];
}

/** The regressions that begin at a revision, each by its most harmful rise. */
function risesAt(timeline, at) {
  return casesThat(timeline, ({ to }) => to === at)
    .map((cases) => cases.sort(byHarm))
    .sort(([a], [b]) => byHarm(a, b));
}

function listSection(kind, title, items, makeEntry) {
  const heading = el("h2", {}, title);
  return items.length > 0 && el("section", { "data-kind": kind }, heading, entryList(items, makeEntry));
}

function foldedSection(kind, title, items, makeEntry) {
  const heading = el("h2", {}, `${title} (${items.length})`);
  return items.length > 0 && fold(heading, () => entryList(items, makeEntry), { "data-kind": kind });
}
