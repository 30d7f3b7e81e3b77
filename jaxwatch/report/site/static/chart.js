// A line chart. Curves differ in marker and dashes as well as in colour.
"use strict";

const MARKERS = [
  "M-4,0a4,4 0 1 0 8,0a4,4 0 1 0-8,0",
  "M-3.6,-3.6h7.2v7.2h-7.2z",
  "M0,-5L5,4H-5z",
  "M0,-5.2L5.2,0 0,5.2-5.2,0z",
  "M0,5L5,-4H-5z",
  "M-1.6,-5h3.2v3.4H5v3.2H1.6V5h-3.2V1.6H-5v-3.2h3.4z",
];
const MOST_MARKERS = 120;
const PIXELS_APART = 8;

/**
 * `curves`: {label, unit, points: [{x, y, words, isAfterGap}]}.
 * `xAxis`: {title, ticks: [{x, words}], isLog, isBothLog, band: [first, last], isSpread}. The last sets the
 * curves a little apart sideways, so that equal values do not hide each other.
 */
function chart(curves, xAxis) {
  const frame = el("div", { class: "chart" });
  // Drawn at its real width, because a scaled drawing has unreadable labels on a phone.
  let drawnWidth = 0;
  new ResizeObserver(() => {
    if (!frame.clientWidth || frame.clientWidth === drawnWidth) return;
    drawnWidth = frame.clientWidth;
    frame.replaceChildren(drawChart(curves, xAxis, drawnWidth, frame.clientHeight));
  }).observe(frame);
  const singleOut = (chosen) => () =>
    frame.querySelectorAll(".curve").forEach((curve, index) => {
      curve.classList.toggle("dimmed", chosen !== null && index !== chosen);
    });
  const keys = curves.map((curve, index) => {
    const sample = drawCurve([2, 18, 34].map((x) => ({ x, y: 8, isMarked: x === 18 })), index);
    const [on, off] = [singleOut(index), singleOut(null)];
    const attributes = { tabindex: 0, mouseenter: on, focus: on, mouseleave: off, blur: off };
    return el("li", attributes, svg("svg", { width: 36, height: 16 }, sample), curve.label);
  });
  return [frame, curves[0].label && el("ul", { class: "legend" }, keys)];
}

function drawChart(curves, xAxis, width, height) {
  const box = { left: 62, right: width - 22, top: 26, bottom: height - 42 };
  const xs = xAxis.ticks.map((tick) => tick.x);
  const spread = xAxis.isSpread ? PIXELS_APART : 0;
  const margin = 12 + (spread * curves.length) / 2;
  const placeX = scale(xs[0], xs.at(-1), xAxis.isLog, box.left + margin, box.right - margin);
  const drawing = svg("svg", { width, height, role: "img", "aria-label": `Chart over ${xAxis.title}` });
  if (xAxis.band) {
    const reach = Math.min(margin, Math.max(1, (placeX(1) - placeX(0)) / 2));
    const [left, right] = [placeX(xAxis.band[0]) - reach, placeX(xAxis.band[1]) + reach];
    drawing.append(svg("rect", { class: "band", x: left, y: box.top, width: right - left, height: box.bottom - box.top }));
  }
  const placeY = drawYAxis(drawing, box, curves, xAxis.isBothLog);
  drawXAxis(drawing, box, xAxis, placeX);
  curves.forEach((curve, index) => {
    const points = curve.points.map((point) => ({
      ...point,
      x: placeX(point.x) + spread * (index - (curves.length - 1) / 2),
      y: placeY(point.y),
      isMarked: curve.points.length <= MOST_MARKERS,
    }));
    drawing.append(drawCurve(points, index));
  });
  return drawing;
}

function drawCurve(points, index) {
  const kind = index % MARKERS.length;
  const markers = points
    .filter((point) => point.isMarked)
    .map(({ x, y, words }) =>
      svg("path", { d: MARKERS[kind], transform: `translate(${x},${y})` }, words && svg("title", {}, words)),
    );
  const through = (own, kind) => svg("polyline", { class: kind, points: own.map(({ x, y }) => `${x},${y}`).join(" ") });
  const starts = [0, ...points.flatMap((point, at) => (point.isAfterGap ? [at] : [])), points.length];
  const lines = starts.slice(1).map((end, run) => [
    run > 0 && through(points.slice(starts[run] - 1, starts[run] + 1), "gap"),
    through(points.slice(starts[run], end)),
  ]);
  return svg("g", { class: `curve colour-${kind}` }, lines, markers);
}

function drawXAxis(drawing, box, xAxis, placeX) {
  let takenFrom = Infinity;
  // From the right, so that the newest revision always has its label.
  for (const { x, words } of [...xAxis.ticks].reverse()) {
    const [at, halfWidth] = [placeX(x), words.length * 3.6 + 5];
    if (at + halfWidth > takenFrom) continue;
    takenFrom = at - halfWidth;
    drawing.append(
      svg("line", { class: "axis", x1: at, x2: at, y1: box.bottom, y2: box.bottom + 5 }),
      svg("text", { x: at, y: box.bottom + 19, "text-anchor": "middle" }, words),
    );
  }
  const middle = (box.left + box.right) / 2;
  drawing.append(
    svg("line", { class: "axis", x1: box.left, x2: box.right, y1: box.bottom, y2: box.bottom }),
    svg("text", { x: middle, y: box.bottom + 37, "text-anchor": "middle" }, xAxis.title),
  );
}

function drawYAxis(drawing, box, curves, wantsLog) {
  const values = curves.flatMap((curve) => curve.points.map((point) => point.y));
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const isLog = low > 0 && (wantsLog || high / low > 20);
  const ticks = isLog ? logTicks(low, high) : linearTicks(Math.min(low, 0), Math.max(high, 0));
  const place = scale(ticks[0], ticks.at(-1), isLog, box.bottom, box.top);
  const { unit } = curves[0];
  for (const tick of ticks) {
    const y = place(tick);
    drawing.append(
      svg("line", { class: "grid", x1: box.left, x2: box.right, y1: y, y2: y }),
      svg("text", { x: box.left - 7, y: y + 4, "text-anchor": "end" }, tick ? formatShort(tick, unit) : "0"),
    );
  }
  drawing.append(svg("text", { x: 4, y: 12 }, unit + (isLog ? ", log scale" : "")));
  return place;
}

function scale(low, high, isLog, start, end) {
  const bend = isLog ? Math.log : Number;
  if (low === high) return () => (start + end) / 2;
  return (value) => start + ((bend(value) - bend(low)) / (bend(high) - bend(low))) * (end - start);
}

/** Powers of ten, and over a short range their doubles and fivefolds too. */
function logTicks(low, high) {
  const sizes = high / low > 100 ? [1] : [1, 2, 5];
  const all = range(Math.floor(Math.log10(low)) - 1, Math.ceil(Math.log10(high)) + 1).flatMap((power) => sizes.map((size) => size * 10 ** power));
  return all.slice(all.findLastIndex((tick) => tick <= low), all.findIndex((tick) => tick >= high) + 1);
}

function linearTicks(low, high) {
  if (low === high) return [0, 1];
  const power = 10 ** Math.floor(Math.log10((high - low) / 5));
  const gap =
    [1, 2, 5, 10].map((size) => size * power).find((size) => (high - low) / size <= 5) ??
    10 * power;
  return range(Math.floor(low / gap), Math.ceil(high / gap)).map((count) => count * gap);
}
