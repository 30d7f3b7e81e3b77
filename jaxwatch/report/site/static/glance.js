// "At a glance": a heat map of series against revisions, for each metric.
"use strict";

const COLUMNS_A_PAGE = 60;
const FEWEST_COLUMNS_TO_FOLD = 10;
const PIXELS_A_VALUE = 74;
const LEAST_PIXELS_FOR_NAMES = 200;
const SIGNS = { skipped: "–", failed: "✕", apart: "·", unmeasured: "" };

function glanceView(timeline) {
  const last = chosenColumn(timeline, "until", timeline.columns.length - 1);
  const shown = steps(Math.max(0, last - COLUMNS_A_PAGE + 1), last);
  const rows = timeline.rows.filter(
    (row) =>
      isFound(row) &&
      [row.metric, ""].includes(query("metric")) &&
      !(row.age && query("frozen") === "hidden") &&
      shown.some((index) => row.values[index] !== null),
  );
  const maps = groupBy(rows, (row) => `${row.metric} ${row.unit}`);
  return [
    el("h1", {}, timeline.isReleases ? "Releases at a glance" : "Commits at a glance"),
    tallies(timeline),
    disagreementsNote(timeline),
    glanceControls(timeline, shown),
    glanceLegend(timeline),
    maps.map((group) => metricSection(timeline, group, shown)),
    !maps.length && note("No benchmark matches."),
  ];
}

function tallies(timeline) {
  const tiles = [
    ["open", "worse", "open regression"],
    ["fixed", "", "fixed regression"],
    ["better", "better", "improvement"],
    ["unconfirmed", "", "difference"],
  ].map(([show, tone, noun]) => {
    const [count, ...words] = plural(selectEntries(timeline, show).length, noun).split(" ");
    const caveat = show === "unconfirmed" && " that may be noise";
    const href = address("changes", { show });
    return el(
      "a",
      { class: `tile ${tone}`, href },
      el("b", {}, count),
      ` ${words.join(" ")}`,
      caveat,
    );
  });
  return el("div", { class: "tiles" }, tiles);
}

function glanceControls(timeline, shown) {
  const { columns } = timeline;
  const page = (words, last) =>
    el("button", { type: "button", click: () => go({ until: columns[last].label }) }, words);
  const frozenChoices = [
    ["", "Shown"],
    ["hidden", "Hidden"],
  ];
  return el(
    "div",
    { class: "controls" },
    metricMenu(timeline),
    searchBox(),
    timeline.rows.some((row) => row.age) &&
      menu("Frozen series", "frozen", frozenChoices, query("frozen")),
    shown[0] > 0 && page("← Older", shown[0] - 1),
    shown.at(-1) < columns.length - 1 &&
      page("Newer →", Math.min(shown.at(-1) + COLUMNS_A_PAGE, columns.length - 1)),
  );
}

function metricMenu(timeline) {
  const choices = Object.entries(timeline.metrics).map(([name, metric]) => [name, metric.title]);
  return menu("Metric", "metric", [["", "All"], ...choices], query("metric"));
}

function glanceLegend(timeline) {
  const keys = [
    ["worse medium", "▲", "worse than the value before"],
    ["better medium", "▼", "better"],
    ["unconfirmed", "△", "differs, not confirmed"],
    ["steady", "", "no step"],
    ["skipped", SIGNS.skipped, "skipped"],
    ["failed", SIGNS.failed, "failed"],
    ["apart", SIGNS.apart, "only on a machine that no pair joins"],
    ["unmeasured", SIGNS.unmeasured, "not measured"],
  ].map(([kind, sign, words]) =>
    el("li", {}, el("span", { class: `swatch ${kind}` }, sign), words),
  );
  return el(
    "ul",
    { class: "legend" },
    keys,
    el("li", {}, "A line shows the value's size."),
  );
}

/** In a long history, a grid that was measured only once would bury the rows that have one. */
function metricSection(timeline, rows, shown) {
  const { title, definition } = timeline.metrics[rows[0].metric];
  const mayFold = timeline.columns.length >= FEWEST_COLUMNS_TO_FOLD && !query("find");
  const isLone = ({ values }) =>
    mayFold && values.filter((value) => value !== null).length === 1 && !values.includes("failed");
  const [lone, others] = [rows.filter(isLone), rows.filter((row) => !isLone(row))];
  return el(
    "section",
    {},
    el("h2", {}, title),
    note(definition),
    others.length > 0 && heatMap(timeline, others, shown),
    lone.length > 0 &&
      fold(`${lone.length} measured on one ${revisionNoun(timeline)} only`, () =>
        heatMap(timeline, lone, shown),
      ),
  );
}

function heatMap(timeline, rows, shown) {
  const [{ unit }] = rows;
  const hasValues =
    shown.length * PIXELS_A_VALUE + LEAST_PIXELS_FOR_NAMES <= Math.min(innerWidth, 1200);
  const headings = shown.map((index) =>
    el("th", { scope: "col" }, revisionLink(timeline.columns[index])),
  );
  const body = rows.map((row) => {
    const largest = Math.max(...row.values.filter(Number.isFinite));
    const cells = shown.map((index) => heatCell(timeline, row, index, largest, hasValues));
    const click = (event) => event.target.closest("td") && (location.href = seriesAddress(row));
    return el(
      "tr",
      { "data-name": row.name, click },
      el("th", { scope: "row" }, rowLink(row)),
      cells,
    );
  });
  const map = el(
    "table",
    { class: hasValues ? "heat" : "heat compact" },
    el(
      "thead",
      {},
      el(
        "tr",
        {},
        el("th", { scope: "col" }, SCALES.has(unit) || unit === "unit" ? "" : `in ${unit}`),
        headings,
      ),
    ),
    el("tbody", {}, body),
  );
  return el("div", { class: "scroller to-end" }, map);
}

function heatCell(timeline, row, index, largest, hasValues) {
  const cell = row.values[index];
  const words = `${timeline.columns[index].label}: ${describeCell(timeline, row, index)}`;
  const step = row.steps.get(index);
  if (!isNumber(cell) && !step) {
    const kind = cell ?? "unmeasured";
    return el("td", { class: kind, title: words }, hasValues && cell ? cell : SIGNS[kind]);
  }
  const sign = step && arrow(step.ratio > 1, isConfirmed(step));
  const attributes = {
    class: step ? toneOf(step.ratio, isConfirmed(step)) : "steady",
    title: step ? `${words}\n${describeStep(timeline, step)}` : words,
    style: `--level: ${largest > 0 && isNumber(cell) ? Math.max(cell / largest, 0).toFixed(3) : 0}`,
  };
  return el(
    "td",
    attributes,
    [sign, hasValues && isNumber(cell) && formatShort(cell, row.unit)].filter(Boolean).join(" "),
  );
}

function describeStep(timeline, step) {
  const since = timeline.columns[step.from].label;
  return `${formatChange(step.ratio, isConfirmed(step))} than ${since}, ${describeEvidence(step)}`;
}
