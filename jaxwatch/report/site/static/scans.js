// "Which scan": what each scan is, and its cost against a parameter on one revision.
"use strict";

function scansView(timeline) {
  needCells(timeline);
  const last = timeline.columns.length - 1;
  const hasValue = (at) => timeline.charts.some(({ curves }) => sittingAt(timeline, curves, at));
  const at = chosenColumn(timeline, "at", range(0, last).findLast(hasValue) ?? last);
  const figures = at < 0 ? [] : timeline.charts.map((each) => scanSection(timeline, each, at)).filter(Boolean);
  return [
    el("h1", {}, "Which scan"),
    el("div", { class: "cards" }, entryList(site.scans, scanEntry)),
    el("h2", {}, "What they cost"),
    controls(revisionMenu(timeline, `On ${revisionNoun(timeline)}`, "at", at)),
    note("Each chart has the plain values that one machine took one after another, so a small difference may be noise."),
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

/**
 * The most points of these curves that were measured side by side on a revision: by one machine, and
 * for a timing by one version of one benchmark. Fitted values have no place here, since each series
 * is fitted alone.
 */
function sittingAt(timeline, curves, at) {
  const points = curves.flatMap(({ label, points }) =>
    points.flatMap(([x, number]) => {
      const row = timeline.rows[number];
      const stored = Object.keys(row.stored).length ? row.stored : { [row.scale]: row.values };
      return Object.entries(stored).map(([machine, own]) => ({ label, x, y: own[at], row, machine, at }));
    }),
  );
  const together = ({ machine, row }) => [machine, row.age > 0, timeline.metrics[row.metric].isExact ? "" : row.version + row.benchmark].join();
  const sittings = groupBy(points.filter(({ y }) => isNumber(y)), together).map((own) =>
    groupBy(own, ({ label, x }) => `${label} ${x}`).map(([first]) => first),
  );
  return sittings.sort((a, b) => b.length - a.length || a[0].row.age - b[0].row.age)[0];
}

function scanSection(timeline, shown, at) {
  const byMetric = groupBy(shown.curves, (curve) => curve.metric);
  const own = byMetric.map((curves) => sittingAt(timeline, curves, at));
  if (!own.some(Boolean)) return null;
  // Few revisions have all sizes. A curve's shape needs them, so the nearest that has them is added.
  const byDistance = range(0, timeline.columns.length - 1).sort((a, b) => Math.abs(a - at) - Math.abs(b - at));
  const whole = byMetric.map((curves, index) => {
    const isFuller = (other) => sittingAt(timeline, curves, other)?.length > 2 * (own[index]?.length ?? Infinity);
    const nearest = byDistance.find(isFuller);
    return nearest !== undefined && sittingAt(timeline, curves, nearest);
  });
  const panels = (sittings) => el("div", { class: "figures" }, sittings.filter(Boolean).map((points) => scanPanel(timeline, shown, points)));
  const words = `More sizes, from the nearest ${revisionNoun(timeline)} that has them. Its values can be far from those above.`;
  return el("section", {}, el("h3", {}, shown.title), note(shown.caption), panels(own), whole.some(Boolean) && [p(words), panels(whole)]);
}

function scanPanel(timeline, { x, isLog }, points) {
  const [{ row, machine, at }] = points;
  const curves = groupBy(points, ({ label }) => label).map((own) => ({
    label: own[0].label,
    unit: row.unit,
    points: own.map((point) => ({ ...point, words: `${point.row.name}: ${formatValue(point.y, row.unit)}` })),
  }));
  const sizes = [...new Set(points.map((point) => point.x))].sort((a, b) => a - b);
  const ticks = sizes.map((size) => ({ x: size, words: size.toLocaleString("en") }));
  const rows = ticks.map((tick) => [
    tick.words,
    ...curves.map((curve) => {
      const point = curve.points.find((each) => each.x === tick.x);
      return point && link(seriesAddress(point.row), formatValue(point.y, row.unit));
    }),
  ]);
  const values = () => table([x, ...curves.map((curve) => curve.label)], rows, "stacks");
  const axis = { title: `${x}, log scale`, isLog: true, isBothLog: isLog, isSpread: sizes.length < 10, ticks };
  return el(
    "div",
    { class: "figure" },
    el("h4", {}, `${timeline.metrics[row.metric].title} on ${timeline.columns[at].label}`, frozenBadge(row)),
    note(`Measured on ${machine}`),
    ticks.length > 1 ? [chart(curves, axis), fold("Values", values)] : values(),
  );
}
