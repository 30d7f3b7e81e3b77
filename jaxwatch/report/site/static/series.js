// One series over all revisions, beside the other versions of its benchmark.
"use strict";

function seriesView(timeline) {
  needCells(timeline);
  const versions = timeline.rows.filter((row) => row.name === query("name"));
  if (!versions.length) throw new UnknownInAddress(`${query("name")} has not been measured here.`);
  const row = versions.find((each) => each.version === query("version")) ?? versions[0];
  const { family, stored } = row;
  const { title, definition } = timeline.metrics[row.metric];
  const changes = row.changes.filter(isConfirmed).reverse();
  // One that belongs to a regression is told there.
  const disputed = timeline.disagreements.filter((each) => each.row === row && !changes.some(({ group, from }) => group && from === each.from));
  const others = versions.filter((each) => each !== row).map((each) => link(seriesAddress(each), versionWords(each)));
  return [
    el("h1", {}, familyWords(family), paramsOf(row), frozenBadge(row)),
    p(el("b", {}, `${title}. `), prose(definition)),
    family.details.map((text) => p(prose(text))),
    note(joined([code(row.name), link(familyAddress(family), "The benchmark and its code"), row.graph && link(row.graph, "Open asv's graph")])),
    ![row.version, ""].includes(query("version")) && problem(`Version ${query("version")} has no values here, so this is the newest that has.`),
    row.age > 0 && note("It was measured with an earlier version of the benchmark. Values of two versions are never compared."),
    others.length > 0 && note("Other versions: ", joined(others)),
    seriesChart(timeline, versions.filter((each) => each.unit === row.unit)),
    disputed.map((each) => note(describeDisagreement(timeline, each))),
    listSection("changes", "Changes", changes, (change) => (change.group ? riseEntry(timeline, [change]) : differenceEntry(timeline, change))),
    section(
      "Values",
      !timeline.metrics[row.metric].isExact && note(`Each is fitted to all comparisons of this series, on the scale of ${row.scale}.`),
      seriesTable(timeline, row),
      Object.keys(stored).length > 0 && fold("The plain values that each machine stored", () => storedTable(timeline, row)),
    ),
  ];
}

function versionWords(row) {
  return row.age ? `frozen ${row.version.slice(0, 4)}` : "today's benchmark";
}

/** With a regression, the revisions that have it are shaded. */
function seriesChart(timeline, versions, regression) {
  // Between any two measured commits lie others, so there only the record's own columns count.
  const isAfterGap = (from, to) => (timeline.isReleases ? !isPinned(timeline, from, to) : from < to - 1);
  const curves = versions.map((row) => ({
    label: versions.length > 1 && versionWords(row),
    unit: row.unit,
    points: row.values
      .map((y, x) => ({ x, y, words: `${timeline.columns[x].label}: ${formatValue(y, row.unit)}` }))
      .filter((point) => Number.isFinite(point.y))
      .map((point, index, all) => ({ ...point, isAfterGap: index > 0 && isAfterGap(all[index - 1].x, point.x) })),
  }));
  const drawn = curves.filter((curve) => curve.points.length);
  const ticks = timeline.columns.map((column, x) => ({ x, words: timeline.isReleases ? column.label : column.date }));
  const band = regression && [regression.to, regression.lastWith];
  const hasGaps = drawn.some(({ points }) => points.some((point) => point.isAfterGap));
  const keys = [band && `The ${revisionNoun(timeline)}s with the regression are shaded.`, hasGaps && `A faint dotted line crosses ${revisionNoun(timeline)}s that were not measured.`];
  return drawn.length > 0 && el("div", { class: "figure" }, chart(drawn, { title: revisionNoun(timeline), ticks, band }), note(joined(keys, " ")));
}

function seriesTable(timeline, row) {
  const measured = range(0, timeline.columns.length - 1).filter((at) => row.values[at] !== null).reverse();
  const lines = measured.map((at) => {
    const [step, column] = [row.steps.get(at), timeline.columns[at]];
    const mark = step && [" ", badge(`${arrow(step)} ${caveatOf(step) ?? (step.ratio > 1 ? "worse" : "better")}`, toneOf(step))];
    return [revisionLink(timeline, at), [link(seriesAddress(row, column), describeCell(timeline, row, at)), mark], column.date];
  });
  const drawn = table([capitalised(revisionNoun(timeline)), "Value", "Date"], lines);
  const chosen = drawn.querySelector("tbody").children[measured.indexOf(chosenColumn(timeline, "at", -1))];
  chosen?.classList.add("chosen");
  return [query("at") && !chosen && problem(`This series has no value on ${query("at")}.`), drawn];
}

function storedTable(timeline, { stored, unit }) {
  const lines = timeline.columns.flatMap((_, at) => {
    const values = Object.values(stored).map((own) => own[at]);
    const cells = values.map((value) => isNumber(value) && formatValue(value, unit));
    return values.some(isNumber) ? [[revisionLink(timeline, at), ...cells]] : [];
  });
  return table(["", ...Object.keys(stored)], lines.reverse());
}
