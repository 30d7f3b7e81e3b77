// "Benchmarks", which the search box narrows and adds to, and the page of one benchmark.
"use strict";

function searchView(timeline) {
  const typed = query("q").trim();
  if (!typed) return [el("h1", {}, "Benchmarks"), familyList(timeline, timeline.rows)];
  const found = searchResults(timeline, typed);
  const elsewhere = site.timelines.filter((each) => each !== chosenListing()).map((each) => link(address("search", { q: typed }, each), placeWords(each)));
  return [
    el("h1", {}, `Search: ${typed}`),
    found.some(Boolean) ? found : el("p", { class: "empty" }, "Nothing that was measured here matches."),
    elsewhere.length > 0 && note("Search elsewhere: ", joined(elsewhere)),
  ];
}

/** Beside other words, one that names a revision asks about those benchmarks on that revision. */
function searchResults(timeline, typed) {
  const words = typed.toLowerCase().split(/\s+/);
  const named = words.length > 1 && words.find((word) => /\d/.test(word) && word.length > 2 && columnsNamed(timeline, word).length === 1);
  const [at] = named ? columnsNamed(timeline, named) : [];
  const matches = matcher(words.filter((word) => word !== named).join(" "));
  const rows = timeline.rows.filter((row) => matches(searchedOfRow(timeline, row)));
  const revisions = range(0, timeline.columns.length - 1).filter((each) => matches(`${timeline.columns[each].name} ${timeline.columns[each].subject}`.toLowerCase()));
  const byName = named ? [at] : columnsNamed(timeline, words.join(" "));
  const scans = site.scans.filter((scan) => matches(Object.values(scan).join(" ").toLowerCase()));
  const isThere = (change) => !named || isAffected(change, at) || change.mends.some(({ to }) => to === at);
  const regressions = casesThat(timeline, (change) => isThere(change) && matches(searchedOfChange(timeline, change)));
  const there = named ? ` that ${timeline.columns[at].label} has or mends` : "";
  if (named) needCells(timeline);
  const newest = groupBy(rows.filter((row) => !named || row.values[at] !== null), (row) => row.name).map(([row]) => row);
  const revisionList = listSection("revisions", `${capitalised(revisionNoun(timeline))}s`, [...new Set([...byName, ...revisions.reverse()])], (each) => revisionEntry(timeline, each), 2 * FEW);
  return [
    !named && revisionList,
    titled("benchmarks", "Benchmarks", familyList(timeline, rows)),
    listSection("scans", "Scans", scans, scanEntry),
    ...regressionSections(timeline, regressions, [`Open regressions${there}`, `Fixed regressions${there}`], FEW),
    listSection("series", named ? `Values on ${timeline.columns[at].label}` : "Series", newest, (row) => seriesEntry(timeline, row, at), 2 * FEW),
    named && revisionList,
  ];
}

function familyList(timeline, rows) {
  const wanted = new Set(rows.map((row) => row.family));
  const families = Object.values(timeline.families).filter((family) => wanted.has(family));
  return entryList(groupBy(families, (family) => family.summary || family), (alike) => familyEntry(timeline, alike));
}

function seriesEntry(timeline, row, at) {
  const words = [timeline.metrics[row.metric].title, at !== undefined && `: ${describeCell(timeline, row, at)}`];
  const title = el("a", { href: seriesAddress(row, timeline.columns[at]), class: "title" }, familyWords(row.family), paramsOf(row));
  return plainEntry([title, frozenBadge(row)], note(words));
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
function familyEntry(timeline, alike) {
  const [family] = alike;
  const title = el("a", { href: familyAddress(family), class: "title" }, familyWords(family));
  const names = family.summary && note(joined([timeline.kinds[family.rows[0].kind], ...alike.map((each) => link(familyAddress(each), each.title))]));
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
    regressions.length ? regressionSections(timeline, regressions, ["Open regressions", "Fixed regressions"], FEW) : section("Regressions", note("None is on record.")),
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
