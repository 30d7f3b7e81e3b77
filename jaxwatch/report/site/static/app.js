// Draws the view that the address names, such as #upgrade?line=jax/releases&from=0.4.31&to=0.5.1.
"use strict";

const VIEWS = new Map([
  ["glance", { title: "At a glance", draw: glanceView }],
  ["changes", { title: "Changes", draw: changesView }],
  ["upgrade", { title: "Upgrade check", draw: upgradeView }],
  ["scans", { title: "Which scan", draw: scansView }],
  ["method", { title: "Method", draw: methodView }],
  ["series", { draw: seriesView }],
]);
const LINE_NAMES = {
  "jax/releases": "JAX releases",
  "jax/main": "JAX's main branch",
  main: "This repository",
};

class UnknownInAddress extends Error {}

/** Thrown by a view that needs a script of data first. */
class NotLoaded extends Error {}

const received = new Map(); // By script.
let listing = site.timelines[0];
let drawnView = null;

function viewName() {
  const name = location.hash.slice(1).split("?")[0];
  return VIEWS.has(name) ? name : "glance";
}

function parameters() {
  return new URLSearchParams(location.hash.replace(/^[^?]*/, ""));
}

function query(name) {
  return parameters().get(name) ?? "";
}

function address(view, chosen = {}, place = listing?.place) {
  const given = Object.entries({ ...place, ...chosen }).filter(([, value]) => value);
  return `#${view}?${new URLSearchParams(given).toString().replaceAll("%2F", "/")}`;
}

function go(changed) {
  location.hash = address(viewName(), { ...Object.fromEntries(parameters()), ...changed });
}

/** Called by each file of data. Replaces positions of rows by the rows themselves. */
function receiveTimeline(timeline) {
  for (const row of timeline.rows) Object.assign(row, { changes: [], steps: new Map() });
  for (const change of timeline.changes) {
    const row = (change.row = timeline.rows[change.row]);
    row.changes.push(change);
    if (change.shape !== "creep") row.steps.set(change.to, change);
  }
  timeline.regressions = timeline.regressions.map((cases) => cases.map((i) => timeline.changes[i]));
  for (const each of timeline.disagreements) each.row = timeline.rows[each.row];
  receive(timeline);
}

function receive(data) {
  received.set(document.currentScript.getAttribute("src"), data);
}

function dataOf(script) {
  if (!received.has(script)) throw new NotLoaded(script);
  return received.get(script);
}

function drawPlace(timeline) {
  const options = site.timelines.map(({ place }, index) => {
    const words = `${LINE_NAMES[place.line]} on ${place.machine ?? place.arch} (${place.environment})`;
    return el("option", { selected: site.timelines[index] === listing }, words);
  });
  const view = viewName() === "series" ? "glance" : viewName();
  const change = (event) =>
    (location.hash = address(view, {}, site.timelines[event.target.selectedIndex].place));
  const picker =
    options.length > 1
      ? el("select", { name: "place", "aria-label": "Results", change }, options)
      : el("b", {}, options[0].text);
  const [{ hardware }, ...others] = timeline.machines;
  const more = others.length ? `, and ${plural(others.length, "more machine")}` : "";
  const facts = `${plural(timeline.columns.length, revisionNoun(timeline))} · ${describeHardware(hardware)}${more}`;
  document.getElementById("place").replaceChildren(picker, el("span", {}, facts));
}

function drawTabs() {
  const tabs = [...VIEWS]
    .filter(([, view]) => view.title)
    .map(([name, view]) =>
      el("a", { href: address(name), "aria-current": name === viewName() && "page" }, view.title),
    );
  document.getElementById("views").replaceChildren(...tabs);
}

function show(...content) {
  const focused = document.activeElement.name;
  const main = document.getElementById("view");
  main.replaceChildren(el("div", {}, content));
  document.title = `${main.querySelector("h1")?.textContent.trim() ?? "Not found"} · jaxwatch`;
  for (const scroller of main.querySelectorAll(".to-end"))
    scroller.scrollLeft = scroller.scrollWidth;
  if (viewName() !== drawnView) scrollTo(0, 0);
  else if (focused) document.getElementsByName(focused)[0]?.focus({ preventScroll: true });
  drawnView = viewName();
}

function showProblem(words) {
  show(
    el("p", { class: "empty", role: "alert" }, words, " ", el("a", { href: "#" }, "Start again")),
  );
}

function draw() {
  const isNamed = ({ place }) =>
    Object.entries(place).every(([name, value]) => [value, ""].includes(query(name)));
  listing = site.timelines.find(isNamed);
  drawTabs();
  if (!listing)
    return showProblem(
      "There are no results of this kind of machine and line. asv's graphs may have some.",
    );
  try {
    const timeline = dataOf(listing.script);
    drawPlace(timeline);
    show(VIEWS.get(viewName()).draw(timeline));
  } catch (error) {
    if (error instanceof NotLoaded) load(error.message);
    else if (error instanceof UnknownInAddress) showProblem(error.message);
    else throw error;
  }
}

function load(src) {
  const error = () =>
    showProblem("The results could not be loaded. The site may have been renewed: reload the page.");
  document.head.append(el("script", { src, load: draw, error }));
}

addEventListener("hashchange", draw);
draw();
