// "Benchmarks", which the search box narrows and adds to, and the page of one benchmark.
"use strict";

function searchView(timeline) {
  const typed = query("q").trim();
  const matches = matcher(typed);
  const families = Object.values(timeline.families).filter(({ rows }) =>
    rows.some((row) => matches(searchedOfRow(timeline, row))),
  );
  const familyList = entryList(groupBy(families, (family) => family.summary || family), familyEntry);
  if (!typed) return [el("h1", {}, "Benchmarks"), familyList];
  const revisions = range(0, timeline.columns.length - 1)
    .filter((at) => matches(`${timeline.columns[at].name} ${timeline.columns[at].subject}`.toLowerCase()))
    .reverse();
  const scans = site.scans.filter((scan) => matches(Object.values(scan).join(" ").toLowerCase()));
  const regressions = casesThat(timeline, (change) => matches(searchedOfChange(timeline, change)));
  const found = [
    listSection("revisions", `${capitalised(revisionNoun(timeline))}s`, revisions, (at) => revisionEntry(timeline, at)),
    familyList && el("section", { "data-kind": "benchmarks" }, el("h2", {}, "Benchmarks"), familyList),
    listSection("scans", "Scans", scans, scanEntry),
    listSection("regressions", "Regressions", regressions, (cases) => regressionEntry(timeline, cases)),
  ];
  return [
    el("h1", {}, `Search: ${typed}`),
    found.some(Boolean) ? found : el("p", { class: "empty" }, "Nothing that was measured here matches."),
  ];
}

function plainEntry(title, ...lines) {
  return el("li", { class: "entry" }, el("div", { class: "what wide" }, el("div", {}, title), lines));
}

function revisionEntry(timeline, at) {
  const { date, subject } = timeline.columns[at];
  const title = el("a", { href: releaseAddress(timeline, at), class: "title" }, revisionTitle(timeline, at));
  return plainEntry(title, note(joined([date, subject, plural(risesAt(timeline, at).length, "regression")])));
}

/** Classes that do the same, at other sizes or for other metrics, share an entry. */
function familyEntry(alike) {
  const [family] = alike;
  const title = el("a", { href: familyAddress(family), class: "title" }, familyWords(family));
  const names = family.summary && note(joined(alike.map((each) => link(familyAddress(each), each.title))));
  return plainEntry(title, family.details.slice(0, 1).map((text) => note(prose(text))), names);
}

function benchmarkView(timeline) {
  needCells(timeline);
  const family = Object.values(timeline.families).find(({ name }) => name === query("name"));
  if (!family) throw new UnknownInAddress(`${query("name")} has not been measured here.`);
  const regressions = casesThat(timeline, ({ row }) => row.family === family);
  return [
    el("h1", {}, familyWords(family)),
    note(code(family.name)),
    family.details.map((text) => p(prose(text))),
    section("Code", codeBlock(family)),
    section("Regressions", entryList(regressions, (cases) => regressionEntry(timeline, cases), FEW) || note("None is on record.")),
    section("Last values", lastValues(timeline, family)),
  ];
}

function codeBlock(family) {
  if (!family.code) return note("It is no longer in the suite.");
  return [
    family.rows.some((row) => row.age) && note("This is today's code. Frozen series ran an earlier version of it, or of what it calls."),
    el("pre", { tabindex: 0 }, code(family.code)),
  ];
}

/** Each leads to its series. */
function lastValues(timeline, family) {
  const newest = groupBy(family.rows, (row) => row.name).map(([row]) => row);
  const metrics = [...new Set(newest.map((row) => row.metric))];
  const lines = groupBy(newest, (row) => row.params).map((rows) => [
    rows[0].params,
    ...metrics.map((metric) => {
      const row = rows.find((each) => each.metric === metric);
      if (!row) return null;
      const at = row.values.findLastIndex((cell) => cell !== null && cell !== "skipped");
      const isOld = at < timeline.columns.length - 1;
      return [link(seriesAddress(row), formatValue(row.values[at], row.unit)), isOld && at >= 0 && [" in ", revisionLink(timeline, at)]];
    }),
  ]);
  return table(["", ...metrics.map((metric) => timeline.metrics[metric].title)], lines, "stacks");
}
