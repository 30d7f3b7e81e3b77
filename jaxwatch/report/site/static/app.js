// Draws the view that the address names, within the header that all views share.
"use strict";

const FILTERS = ["metric", "kind", "find"];
// `keeps` are the parameters that a tab remembers, and shares with the other tabs that name them.
const VIEWS = new Map([
  ["home", { tab: "Summary", draw: homeView }],
  ["changes", { tab: "Regressions", draw: changesView, keeps: ["show", ...FILTERS] }],
  ["upgrade", { tab: "Upgrade check", draw: upgradeView, keeps: ["from", "to", "kinds"] }],
  ["glance", { tab: "Heat map", draw: glanceView, keeps: ["frozen", "until", ...FILTERS] }],
  ["search", { tab: "Benchmarks", draw: searchView }],
  ["scans", { tab: "Which scan", draw: scansView, keeps: ["at"] }],
  ["method", { tab: "Method", draw: methodView }],
  ["regression", { draw: regressionView }],
  ["release", { draw: releaseView }],
  ["benchmark", { draw: benchmarkView }],
  ["series", { draw: seriesView }],
]);
if (site.library) VIEWS.delete("scans");

const main = document.getElementById("view");
const searchBox = document.getElementById("search");
const tabs = new Map([...VIEWS].filter(([, view]) => view.tab).map(([name, view]) => [name, el("a", {}, view.tab)]));
const remembered = new Map(site.timelines.map((listing) => [listing, {}]));
const requested = new Set();

function currentView() {
  return VIEWS.has(viewName()) ? viewName() : "home";
}

/** In place, so that its tabs and its menu never lose the focus. */
function updateHeader(listing) {
  const chosen = remembered.get(listing) ?? {};
  for (const name of VIEWS.get(currentView()).keeps ?? []) chosen[name] = query(name);
  for (const [name, tab] of tabs) {
    const kept = (VIEWS.get(name).keeps ?? []).map((key) => [key, chosen[key]]);
    tab.href = address(name, Object.fromEntries(kept));
    tab.setAttribute("aria-current", name === currentView() ? "page" : "false");
  }
  tabs.get("upgrade").hidden = listing?.place.line !== "jax/releases";
  document.querySelector(".brand").href = address("home");
  if (searchBox.value !== query("q")) searchBox.value = query("q");
  if (placeMenu) placeMenu.selectedIndex = site.timelines.indexOf(listing);
  const timeline = received.get(listing?.script);
  placeFacts.textContent = timeline ? describePlace(timeline) : "";
}

function describePlace(timeline) {
  const [{ hardware }, ...others] = timeline.machines;
  const machines = [hardware.cpu, others.length && `and ${plural(others.length, "more machine")}`];
  return [
    plural(timeline.columns.length, revisionNoun(timeline)),
    `${timeline.backend} back end`,
    machines.filter(Boolean).join(", "),
    timeline.place.line === "main" && `JAX ${timeline.columns.at(-1).packages.jax ?? "as pinned"}`,
    timeline.place.line === "jax/main" && "Commits ran on a released jaxlib, so XLA's changes went untested",
  ]
    .filter(Boolean)
    .join(" · ");
}

function placeWords({ title, place }) {
  const isAlone = site.timelines.filter((each) => each.place.line === place.line).length === 1;
  return isAlone ? title : `${title} on ${place.machine ?? place.arch} (${place.environment})`;
}

/** Keeps the view and its filter, where the other history has such a view. */
function changePlace({ target }) {
  const listing = site.timelines[target.selectedIndex];
  const isShared = tabs.has(currentView()) && (currentView() !== "upgrade" || listing.place.line === "jax/releases");
  const chosen = { show: query("show"), find: query("find"), q: query("q") };
  location.hash = isShared ? address(currentView(), chosen, listing) : address("home", {}, listing);
}

function search() {
  if (currentView() === "search") return choose({ q: searchBox.value });
  history.pushState(null, "", address("search", { q: searchBox.value }));
  redraw();
}

/** The view's parts. Throws NotLoaded. */
function viewParts(listing) {
  const startAgain = link(address("home", {}, listing ?? site.timelines[0]), "Start again");
  try {
    if (!listing) throw new UnknownInAddress("There are no results of this kind of machine and line. asv's graphs may have some.");
    return VIEWS.get(currentView()).draw(dataOf(listing.script));
  } catch (error) {
    if (!(error instanceof UnknownInAddress)) throw error;
    return [el("h1", {}, "Not found"), problem(error.message, " ", error.way ?? startAgain)];
  }
}

function redraw({ keepsControls = false } = {}) {
  const [listing, visit] = [chosenListing(), currentVisit()];
  const left = visit !== shownVisit && leftPages.get(visit);
  let content;
  try {
    content = left ? left.content : el("div", {}, viewParts(listing));
  } catch (error) {
    if (!(error instanceof NotLoaded)) throw error;
    return load(error.message, () => redraw({ keepsControls }));
  }
  if (visit === shownVisit) refresh(content, keepsControls);
  else arrive(visit, content, left);
  main.removeAttribute("aria-busy");
  updateHeader(listing);
  document.title = `${main.querySelector("h1").textContent} · ${site.library ?? "jaxwatch"}`;
}

/** The same page, after one of its controls was used. */
function refresh(content, keepsControls) {
  const [kept, fresh] = [main, content].map((each) => each.querySelector(".controls"));
  if (keepsControls && kept && fresh) {
    const parts = [...content.children];
    for (const part of [...kept.parentNode.children]) if (part !== kept) part.remove();
    kept.before(...parts.slice(0, parts.indexOf(fresh)));
    kept.after(...parts.slice(parts.indexOf(fresh) + 1));
    return;
  }
  const focused = main.contains(document.activeElement) && document.activeElement.name;
  main.replaceChildren(content);
  if (focused) document.getElementsByName(focused)[0]?.focus({ preventScroll: true });
}

function arrive(visit, content, left) {
  const isFromHeader = document.activeElement.closest("header, #place");
  const isFirst = !shownVisit;
  if (!isFirst) leavePage(main.firstElementChild);
  shownVisit = visit;
  main.replaceChildren(content);
  const heading = main.querySelector("h1");
  heading.tabIndex = -1;
  if (left && main.contains(left.focus)) left.focus.focus({ preventScroll: true });
  else if (!isFromHeader && !isFirst) heading.focus({ preventScroll: true });
  const [scroll, line] = [left ? left.scroll : history.state.scroll, main.querySelector("tr.chosen")];
  if (scroll === undefined && line) line.scrollIntoView({ block: "center" });
  else scrollTo(0, scroll ?? 0);
}

function load(src, then) {
  main.setAttribute("aria-busy", "true");
  if (requested.has(src)) return;
  requested.add(src);
  const error = () => {
    requested.delete(src);
    main.removeAttribute("aria-busy");
    const words = "The results could not be loaded. The site may have been renewed: reload the page.";
    main.replaceChildren(el("div", {}, el("h1", {}, "Not found"), problem(words)));
  };
  document.head.append(el("script", { src, load: then, error }));
}

const placeOptions = site.timelines.map((listing) => new Option(placeWords(listing)));
const placeMenu = placeOptions.length > 1 && el("select", { "aria-label": "History", change: changePlace }, placeOptions);
const placeFacts = el("span");
document.getElementById("place").append(placeMenu || el("b", {}, placeOptions[0]?.text), placeFacts);
document.getElementById("views").append(...tabs.values());
searchBox.addEventListener("input", search);
searchBox.addEventListener("keydown", ({ key }) => key === "Enter" && query("q") && main.querySelector(".entry a")?.click());
let drawnWidth = innerWidth;
addEventListener("resize", () => {
  if (currentView() === "glance" && innerWidth !== drawnWidth) redraw({ keepsControls: true });
  drawnWidth = innerWidth;
});
addEventListener("hashchange", () => redraw());
redraw();
