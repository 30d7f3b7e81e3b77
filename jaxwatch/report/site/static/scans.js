// "Which scan": what each scan is, and its cost against a parameter on one revision.
"use strict";

function scansView(timeline) {
  needCells(timeline);
  const hasValue = (at) => timeline.charts.some((each) => curvesAt(timeline, each, at).length);
  const last = timeline.columns.length - 1;
  const at = chosenColumn(timeline, "at", range(0, last).findLast(hasValue) ?? last);
  const figures = timeline.charts
    .map((each) => ({ ...each, curves: curvesAt(timeline, each, at) }))
    .filter(({ curves }) => curves.length)
    .map((each) => scanSection(timeline, each));
  return [
    el("h1", {}, "Which scan"),
    el("div", { class: "cards" }, entryList(site.scans, scanEntry)),
    el("h2", {}, "What they cost"),
    controls(revisionMenu(timeline, `On ${revisionNoun(timeline)}`, "at", at)),
    note(prose("Timings here were taken one after another, so a small difference may be noise. `JAXWATCH_TIER=full` measures more sizes.")),
    at < 0 ? unmeasuredProblem(timeline, "at") : figures.length ? figures : el("p", { class: "empty" }, "No scan has been measured here."),
  ];
}

function scanEntry(scan) {
  const more = () => scan.details.map((text) => note(prose(text)));
  return plainEntry(
    [el("b", {}, scan.name), " ", code(scan.import)],
    scan.details.length ? fold(prose(scan.summary), more) : note(prose(scan.summary)),
  );
}

function curvesAt(timeline, { curves }, at) {
  return curves.flatMap(({ metric, label, points }) => {
    const measured = points
      .map(([x, row]) => ({ x, row: timeline.rows[row] }))
      .filter(({ row }) => Number.isFinite(row.values[at]));
    if (!measured.length) return [];
    const kept = comparablePoints(timeline, measured);
    const { age, unit } = kept[0].row;
    const drawn = kept.map(({ x, row }) => {
      const y = row.values[at];
      return { x, y, row, words: `${row.name}: ${formatValue(y, row.unit)}` };
    });
    return [{ metric, label, age, unit, points: drawn }];
  });
}

/** One curve never mixes versions. Nor timings of two benchmarks, which may be from different days. */
function comparablePoints(timeline, points) {
  const age = Math.min(...points.map(({ row }) => row.age));
  const newest = points.filter(({ row }) => row.age === age);
  if (timeline.metrics[newest[0].row.metric].isExact)
    return groupBy(newest, ({ x }) => x).map(([first]) => first);
  return groupBy(newest, ({ row }) => row.benchmark).sort((a, b) => b.length - a.length)[0];
}

function scanSection(timeline, { title, caption, x, curves }) {
  const panels = groupBy(curves, (curve) => curve.metric).map((own) => scanPanel(timeline, x, own));
  return el("section", {}, el("h3", {}, title), note(caption), el("div", { class: "figures" }, panels));
}

function scanPanel(timeline, x, own) {
  const isAllFrozen = own.every((curve) => curve.age);
  const curves = own.map((curve) => ({ ...curve, label: curve.label + (curve.age && !isAllFrozen ? " (frozen)" : "") }));
  const sizes = [...new Set(curves.flatMap(({ points }) => points.map((point) => point.x)))].sort((a, b) => a - b);
  const ticks = sizes.map((size) => ({ x: size, words: size.toLocaleString("en") }));
  const rows = ticks.map((tick) => [
    tick.words,
    ...curves.map(({ points, unit }) => {
      const point = points.find((each) => each.x === tick.x);
      return point && link(seriesAddress(point.row), formatValue(point.y, unit));
    }),
  ]);
  const values = () => table([x, ...curves.map((curve) => curve.label)], rows, "stacks");
  const drawn = () => [chart(curves, { title: `${x}, log scale`, isLog: true, isSpread: true, ticks }), fold("Values", values)];
  return el(
    "div",
    { class: "figure" },
    el("h4", {}, timeline.metrics[curves[0].metric].title, isAllFrozen && frozenBadge(curves[0].points[0].row)),
    ticks.length > 1 ? drawn() : values(),
  );
}
