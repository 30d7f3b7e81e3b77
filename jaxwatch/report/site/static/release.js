// One release or commit: what got worse and better in it.
"use strict";

function releaseView(timeline) {
  const at = chosenColumn(timeline, "at", timeline.columns.length - 1);
  const neighbour = (words, name, index) => choiceButton(words, name, timeline.columns[index] && { at: timeline.columns[index].label });
  const picker = controls(revisionMenu(timeline, capitalised(revisionNoun(timeline)), "at", at));
  if (at < 0) return [el("h1", {}, "Not measured"), picker, unmeasuredProblem(timeline, "at")];
  const column = timeline.columns[at];
  const facts = [column.date, formatPackages(column), column.url && link(column.url, "On GitHub")];
  const avoided = timeline.avoid.filter((change) => change.to < at && isAffected(change, at)).sort(byHarm);
  const carried = asTheyCame(timeline, (change) => change.to < at && isAffected(change, at));
  const here = (changes) => changes.filter(({ to }) => to === at);
  const rise = (cases) => riseEntry(timeline, cases);
  const rises = (groups) => rankedList(groups, ([first]) => first.relevance, rise);
  const noise = here(differences(timeline, "unconfirmed"));
  return [
    el("h1", {}, revisionTitle(timeline, at)),
    column.subject && p(column.subject),
    note(joined(facts)),
    el("div", { class: "pager" }, neighbour("← Older", "older", at - 1), neighbour("Newer →", "newer", at + 1)),
    at > 0
      ? verdictBox(timeline, timeline.conclusions[at], { from: at - 1, to: at })
      : note(`It is the first ${revisionNoun(timeline)} here, so there is none to compare it with.`),
    titled("worse", "Worse", rises(risesAt(timeline, at))),
    listSection("avoid", "Large regressions that it inherits, and that were fixed later", avoided, (each) => rise([each])),
    listSection("breaks", "Stops or starts running", groupedBreaks(here(timeline.breaks)), (group) => breakEntry(timeline, group)),
    titled("better", "Better", differenceList(timeline, here(differences(timeline, "improvement")))),
    foldedSection("carried", "All earlier regressions that it still has", carried, rises),
    foldedSection("unconfirmed", "Differences that may be noise", noise, (changes) => differenceList(timeline, changes)),
  ];
}

/** The cases of each regression that pass a test, ranked by their rises and whatever their state. */
function asTheyCame(timeline, isWanted) {
  return groupBy(timeline.regressions.flat().filter(isWanted).sort(byHarm), ({ group }) => group);
}

function risesAt(timeline, at) {
  return asTheyCame(timeline, ({ to }) => to === at);
}

function titled(kind, title, content) {
  return content && el("section", { "data-kind": kind }, el("h2", {}, title), content);
}

function listSection(kind, title, items, makeEntry, pageSize) {
  return titled(kind, title, entryList(items, makeEntry, pageSize));
}

function foldedSection(kind, title, items, makeList) {
  const heading = el("h2", {}, `${title} (${items.length})`);
  return items.length > 0 && fold(heading, () => makeList(items), { "data-kind": kind });
}
