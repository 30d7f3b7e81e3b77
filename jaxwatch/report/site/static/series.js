// One series over all revisions, beside the other versions of its benchmark.
"use strict";

function seriesView(timeline) {
  const versions = timeline.rows.filter((row) => row.name === query("name"));
  const row = versions.find((each) => each.version === query("version"));
  if (!row)
    throw new UnknownInAddress(`${query("name")} has not been measured here in this version.`);
  const { title, definition } = timeline.metrics[row.metric];
  const changes = row.changes.filter(isConfirmed).map((change) => [change]).reverse();
  return [
    el(
      "h1",
      {},
      row.title,
      " ",
      el("span", { class: "params" }, row.params),
      " ",
      frozenBadge(row),
    ),
    note(`${title}. ${definition} `, row.graph && el("a", { href: row.graph }, "Open asv's graph")),
    note(el("code", {}, row.name)),
    row.age > 0 &&
      note(
        "Measured with an earlier version of the workload, its scan or the method. Values of different versions are never compared.",
      ),
    seriesChart(
      timeline,
      versions.filter((each) => each.unit === row.unit),
    ),
    changes.length > 0 && pagedChanges(timeline, changes),
    el("h2", {}, "Values"),
    Object.keys(row.stored).length > 0 &&
      note(`Ratios come from pairs where there are any, and the scale is that of ${row.scale}.`),
    seriesTable(timeline, row),
    Object.keys(row.stored).length > 0 &&
      fold("As each machine stored them", () => storedTable(timeline, row)),
  ];
}

function seriesChart(timeline, versions) {
  const curves = versions.map((row) => ({
    label: row.age
      ? `frozen ${row.version.slice(0, 4)}`
      : versions.length > 1 && "today's benchmark",
    unit: row.unit,
    points: row.values
      .map((y, x) => ({ x, y, words: `${timeline.columns[x].label}: ${formatValue(y, row.unit)}` }))
      .filter((point) => Number.isFinite(point.y)),
  }));
  const drawn = curves.filter((curve) => curve.points.length);
  const ticks = timeline.columns.map((column, x) => ({ x, words: column.label }));
  return (
    drawn.length > 0 &&
    el("div", { class: "figure" }, chart(drawn, { title: revisionNoun(timeline), ticks }))
  );
}

function seriesTable(timeline, row) {
  const lines = timeline.columns.flatMap((column, index) => {
    const step = row.steps.get(index);
    const cells = [
      revisionLink(column),
      describeCell(timeline, row, index),
      step && describeStep(timeline, step),
    ];
    return row.values[index] === null ? [] : [[...cells, column.packages.jaxlib, column.date]];
  });
  const headings = ["Value", "Step", "jaxlib", "Date"];
  return table([timeline.isReleases ? "Release" : "Commit", ...headings], lines.reverse());
}

function storedTable({ columns }, { stored, unit }) {
  const lines = columns.flatMap((column, index) => {
    const values = Object.values(stored).map((own) => own[index]);
    const cells = values.map((value) => isNumber(value) && formatValue(value, unit));
    return values.some(isNumber) ? [[column.label, ...cells]] : [];
  });
  return table(["", ...Object.keys(stored)], lines.reverse());
}
