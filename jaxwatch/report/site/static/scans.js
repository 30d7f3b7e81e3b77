// "Which scan, which unroll": cost against a parameter, on one revision.
"use strict";

function scansView(timeline) {
  const hasValue = (index) =>
    timeline.charts.some((each) => curvesAt(timeline, each, index).length);
  const newest =
    steps(0, timeline.columns.length - 1).findLast(hasValue) ?? timeline.columns.length - 1;
  const index = chosenColumn(timeline, "at", newest);
  const figures = timeline.charts
    .map((each) => ({ ...each, curves: curvesAt(timeline, each, index) }))
    .filter(({ curves }) => curves.length)
    // One size makes only a small table, and those go last.
    .sort((a, b) => (sizesOf(a.curves).length === 1) - (sizesOf(b.curves).length === 1))
    .map(scanFigure);
  return [
    el("h1", {}, "Which scan, which unroll"),
    el(
      "div",
      { class: "controls" },
      revisionMenu(timeline, `On ${revisionNoun(timeline)}`, "at", index),
    ),
    note(
      "Timings here were taken one after another, so a small difference may be noise. ",
      el("code", {}, "JAXWATCH_TIER=full"),
      " measures more sizes.",
    ),
    figures.length
      ? el("div", { class: "figures" }, figures)
      : el("p", { class: "empty" }, "No scan has been measured here."),
  ];
}

function curvesAt(timeline, { curves }, index) {
  return curves.flatMap(({ label, isRight, points }) => {
    const measured = points
      .map(([x, row]) => ({ x, row: timeline.rows[row] }))
      .filter(({ row }) => Number.isFinite(row.values[index]));
    if (!measured.length) return [];
    const kept = comparablePoints(timeline, measured);
    const { age, unit } = kept[0].row;
    const drawn = kept.map(({ x, row }) => {
      const y = row.values[index];
      return { x, y, row, words: `${row.name}: ${formatValue(y, row.unit)}` };
    });
    return [{ label: age ? `${label} (frozen)` : label, isRight, unit, points: drawn }];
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

function sizesOf(curves) {
  return [...new Set(curves.flatMap((curve) => curve.points.map((point) => point.x)))].sort(
    (a, b) => a - b,
  );
}

function scanFigure({ title, caption, x, curves }) {
  const ticks = sizesOf(curves).map((size) => ({ x: size, words: size.toLocaleString("en") }));
  const rows = curves.map((curve) => [
    curve.label,
    ...ticks.map((tick) => {
      const point = curve.points.find((each) => each.x === tick.x);
      return point && el("a", { href: seriesAddress(point.row) }, formatValue(point.y, curve.unit));
    }),
  ]);
  const values = () => table(["", ...ticks.map((tick) => `${x} = ${tick.words}`)], rows, "numbers");
  const drawn = () => [
    chart(curves, { title: `${x}, log scale`, isLog: true, ticks }),
    fold("Values", values),
  ];
  return el(
    "section",
    { class: "figure" },
    el("h2", {}, title),
    note(caption),
    ticks.length > 1 ? drawn() : values(),
  );
}
