// "Heat map": series against revisions, for each metric.
"use strict";

const FEWEST_COLUMNS_TO_FOLD = 10;
// These follow heat.css. Only as many columns are drawn as fit, so their labels can stay in sight.
const HEAT_PIXELS = { cell: 18, value: 80, names: 300, narrow: 720 };
const SIGNS = { skipped: "–", failed: "✕", apart: "·", unmeasured: "" };

function pixelsForCells() {
  const width = document.querySelector("footer").clientWidth;
  return innerWidth <= HEAT_PIXELS.narrow ? width : width - HEAT_PIXELS.names;
}

function glanceView(timeline) {
  needCells(timeline);
  const { columns } = timeline;
  const frozenChoices = [["", "Shown"], ["hidden", "Hidden"]];
  const frame = [
    el("h1", {}, "Heat map"),
    controls(metricMenu(timeline), kindMenu(timeline), filterBox(), timeline.rows.some((row) => row.age) && menu("Frozen series", "frozen", frozenChoices)),
  ];
  const until = chosenColumn(timeline, "until", columns.length - 1);
  if (until < 0) throw new UnknownInAddress(`${query("until")} has not been measured here.`);
  const count = Math.min(columns.length, Math.floor(pixelsForCells() / HEAT_PIXELS.cell));
  const last = Math.max(until, count - 1);
  const shown = range(last - count + 1, last);
  const [passes, hidesFrozen] = [chosenFilter(), query("frozen") === "hidden"];
  const rows = timeline.rows.filter(
    (row) => passes(row, searchedOfRow(timeline, row)) && !(row.age && hidesFrozen) && shown.some((at) => row.values[at] !== null),
  );
  const maps = groupBy(rows, (row) => `${row.metric} ${row.unit}`);
  return [
    frame,
    glanceLegend(),
    count < columns.length && glancePager(timeline, shown),
    maps.map((group) => metricSection(timeline, group, shown)),
    !maps.length && el("p", { class: "empty" }, "No benchmark matches."),
  ];
}

function glancePager(timeline, shown) {
  const { columns } = timeline;
  const [first, last] = [shown[0], shown.at(-1)];
  const newer = last + shown.length < columns.length - 1 ? columns[last + shown.length].label : "";
  return el(
    "div",
    { class: "pager" },
    choiceButton("← Older", "older", first > 0 && { until: columns[first - 1].label }),
    choiceButton("Newer →", "newer", last < columns.length - 1 && { until: newer }),
    note(`${first + 1} to ${last + 1} of ${plural(columns.length, revisionNoun(timeline))}, from ${columns[first].date} to ${columns[last].date}`),
  );
}

function glanceLegend() {
  const keys = [
    ["worse medium", "▲", "worse than before"],
    ["better medium", "▼", "better"],
    ["unconfirmed", "△", "not confirmed"],
    ["steady", "", "no step"],
    ["skipped", SIGNS.skipped, "skipped"],
    ["failed", SIGNS.failed, "failed"],
    ["apart", SIGNS.apart, "only on another machine"],
    ["unmeasured", SIGNS.unmeasured, "not measured"],
  ].map(([kind, sign, words]) => el("li", {}, el("span", { class: `swatch ${kind}` }, sign), words));
  return el("ul", { class: "legend" }, keys, el("li", {}, "A line shows the value's size."));
}

/** In a long history, a grid that was measured only once would bury the rows that have one. */
function metricSection(timeline, rows, shown) {
  const { title, definition } = timeline.metrics[rows[0].metric];
  const isLone = ({ values }) => values.filter((value) => value !== null).length === 1 && !values.includes("failed");
  const mayFold = timeline.columns.length >= FEWEST_COLUMNS_TO_FOLD && !rows.every(isLone);
  const lone = new Set(mayFold ? rows.filter(isLone) : []);
  return section(
    title,
    note(prose(definition)),
    heatMap(timeline, rows.filter((row) => !lone.has(row)), shown),
    lone.size > 0 && fold(`${lone.size} measured on one ${revisionNoun(timeline)} only`, () => heatMap(timeline, [...lone], shown)),
  );
}

function heatMap(timeline, rows, shown) {
  const hasValues = shown.length * HEAT_PIXELS.value <= pixelsForCells();
  const headings = shown.map((at) => el("th", { scope: "col" }, revisionLink(timeline, at)));
  const body = rows.map((row) => {
    const largest = Math.max(...row.values.filter(Number.isFinite));
    const cells = shown.map((at) => heatCell(timeline, row, at, largest, hasValues));
    // A found program's name is generated, and says less than its one line of code.
    const words = row.kind === "found" ? familyWords(row.family) : row.family.title;
    const name = el("a", { href: seriesAddress(row), title: row.family.summary }, words, paramsOf(row));
    const click = ({ target }) => {
      if (target.tagName !== "TD") return;
      const at = shown[cells.indexOf(target)];
      const step = row.steps.get(at);
      location.hash = step?.group ? regressionAddress(timeline, step) : seriesAddress(row, timeline.columns[at]);
    };
    return el("tr", { "data-name": row.name, click }, el("th", { scope: "row" }, name, frozenBadge(row)), cells);
  });
  return el(
    "table",
    { class: hasValues ? "heat" : "heat compact", style: `--columns: ${shown.length}` },
    el("thead", {}, el("tr", {}, el("td"), headings)),
    el("tbody", {}, body),
  );
}

function heatCell(timeline, row, at, largest, hasValues) {
  const [cell, step] = [row.values[at], row.steps.get(at)];
  const words = `${timeline.columns[at].label}: ${describeCell(timeline, row, at)}`;
  if (!isNumber(cell) && !step) {
    const kind = cell ?? "unmeasured";
    return el("td", { class: kind, title: words }, hasValues && cell ? cell : SIGNS[kind]);
  }
  const change = step && [`${formatChange(step)} than ${timeline.columns[step.from].label}`, caveatOf(step)];
  const attributes = {
    class: step ? toneOf(step) : "steady",
    title: step ? `${words}\n${change.filter(Boolean).join(", ")}` : words,
    style: `--level: ${largest > 0 && isNumber(cell) ? Math.max(cell / largest, 0).toFixed(3) : 0}`,
  };
  const value = hasValues && isNumber(cell) && formatShort(cell, row.unit);
  return el("td", attributes, [step && arrow(step), value].filter(Boolean).join(" "));
}
