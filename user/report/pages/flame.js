// SPDX-License-Identifier: GPL-2.0-or-later
// The flame page's state, which lives in the URL, and the controls that change it.
/* global data, byId, element, percent, count, plural, showFacts, machineFacts, showWarnings */
/* global labels, treeOf, pathOf, follow, searchTree, graph, drawGraph, moveCursor, arrowTarget */
/* global drawFunctions, drawWords, viewTitle, foldingNote */
"use strict";

// A step to a match zooms just so far that the match has this share of the width.
const MATCH_WIDTH = 0.1;
const VIEWS = [...new Set([data.method, "best", "naive"])];

const viewId = view => ({ best: "repaired", naive: "perf" })[view] || view;
let state, search;

// Whatever the URL has that this page lacks is passed over.
function readUrl() {
	const fields = new URLSearchParams(location.hash.slice(1));

	return {
		view: VIEWS.find(view => viewId(view) === fields.get("view")) || data.method,
		event: data.events.find(event => event.name === fields.get("event")) || data.events[0],
		zoom: fields.get("zoom") ? fields.get("zoom").split(".").map(Number) : [],
		search: fields.get("search") || "",
		function: labels[parseInt(fields.get("function"))],
	};
}

function stateUrl() {
	const fields = {
		view: state.view !== data.method && viewId(state.view),
		event: state.event !== data.events[0] && state.event.name,
		zoom: state.zoom.join("."),
		search: state.search,
		function: state.function && String(state.function.number),
	};

	return `#${new URLSearchParams(Object.entries(fields).filter(([, value]) => value))}`;
}

function drawMatched() {
	const { text, problem, weight, matches, tree } = search;
	const { nrHidden, cursor } = graph;
	const place = matches.indexOf(cursor) + 1;
	const found = `${percent(weight / tree.root.total)} matched, in ${plural(matches.length, "frame")}` +
		`${data.least_share ? " that this file has; folded ones may match too" : ""}.`;

	byId("search").setAttribute("aria-invalid", Boolean(problem));
	byId("bad-search").textContent = problem ?
		`That is not a valid regular expression (${problem}), so it is taken as plain text.` : "";
	byId("matched").textContent = text && [
		found,
		place && `This is number ${count(place)}.`,
		nrHidden && `Too narrow to draw: ${count(nrHidden)}, below the purple marks; ‹ and › go to each.`,
	].filter(Boolean).join(" ");
	byId("view-meaning").textContent = text ? "" : data.views[state.view];
	byId("previous").disabled = byId("next").disabled = !matches.length;
}

// The cursor goes to the end of this path, by default to the frame with the same callers as before.
function draw(cursorPath = graph.cursor ? pathOf(graph.cursor) : state.zoom) {
	const tree = treeOf(state.view, state.event);
	const zoomed = follow(tree.root, state.zoom);
	const hadFocus = byId("graph").contains(document.activeElement);

	if (!search || search.tree !== tree || search.text !== state.search)
		search = searchTree(tree, state.search);
	drawGraph(state.view, zoomed, search, zoomTo);
	const cursor = moveCursor(follow(tree.root, cursorPath));

	if (hadFocus)
		cursor.focus({ preventScroll: true });
	drawMatched();
	drawFunctions(search, state.function, { choose: chooseFunction, find: findFunction });
	drawWords(state.view, state.event, tree.root);
	VIEWS.forEach(view => byId(viewId(view)).setAttribute("aria-pressed", view === state.view));
	byId("event").selectedIndex = data.events.indexOf(state.event);
	byId("search").value = state.search;
	byId("scope").replaceChildren(element("span", {}, `${viewTitle(state.view)}, ${state.event.name}`));
	byId("reset").disabled = !state.zoom.length;
}

// Back undoes a change of the zoom or the event, and a whole series of steps through matches at once.
function change(changes, { cursorPath, isStep = false } = {}) {
	const place = () => `${state.zoom} ${state.event.name}`;
	const before = place();

	Object.assign(state, changes);
	if (place() !== before && !(isStep && history.state === "step"))
		history.pushState(isStep ? "step" : null, "", stateUrl());
	else
		history.replaceState(history.state, "", stateUrl());
	draw(cursorPath);
}

// Scrolls within the graph only, and leaves room for some of the frame's callees.
function revealCursor() {
	const viewport = byId("viewport");
	const { offsetTop: top, offsetHeight: height } = moveCursor(graph.cursor);

	if (top < viewport.scrollTop || top + 4 * height > viewport.scrollTop + viewport.clientHeight)
		viewport.scrollTop = top - viewport.clientHeight / 3;
}

function zoomTo(node) {
	const zoom = pathOf(node);

	change({ zoom, function: node.label.dso === null ? state.function : node.label }, { cursorPath: zoom });
	revealCursor();
}

function stepToMatch(direction) {
	const { matches } = search;
	const place = matches.indexOf(graph.cursor);
	const next = place < 0 ? Math.min(direction, 0) : place + direction;
	const match = matches[(next + matches.length) % matches.length];
	let zoomed = match;

	if (!match)
		return;
	while (zoomed.parent && match.total >= MATCH_WIDTH * zoomed.parent.total)
		zoomed = zoomed.parent;
	change({ zoom: pathOf(zoomed) }, { cursorPath: pathOf(match), isStep: true });
	revealCursor();
}

// The choice replaces the button that made it, so the focus moves on to the function's own panel.
function chooseFunction(label) {
	change({ function: label });
	byId("find").focus({ preventScroll: true });
	byId("function").scrollIntoView({ block: "nearest" });
}

function findFunction(label) {
	const escaped = label.name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

	change({ search: `^${escaped}$`, function: label }, { cursorPath: [] });
	stepToMatch(1);
	byId("profile").scrollIntoView();
	moveCursor(graph.cursor).focus({ preventScroll: true });
}

// Below the graph, and in a field, the arrow keys keep their usual meaning.
function onArrow(event) {
	const isElsewhere = event.target.closest(".columns, select") ||
		(event.target === document.body && byId("viewport").getBoundingClientRect().bottom < 0);

	if (isElsewhere)
		return;
	event.preventDefault();
	moveCursor(arrowTarget(event.key)).focus();
	drawMatched();
}

function onKey(event) {
	if (event.ctrlKey || event.metaKey || event.altKey)
		return;
	if (event.key === "Escape") {
		change({ zoom: [], search: "" }, { cursorPath: [] });
		moveCursor(graph.cursor).focus();
	} else if (event.target === byId("search")) {
		if (event.key === "Enter")
			stepToMatch(event.shiftKey ? -1 : 1);
	} else if (event.key.startsWith("Arrow")) {
		onArrow(event);
	} else if (event.key === "/") {
		event.preventDefault();
		byId("search").select();
	} else if (event.key === "n" || event.key === "N") {
		stepToMatch(event.key === "n" ? 1 : -1);
	} else if (event.key === "v") {
		change({ view: VIEWS[(VIEWS.indexOf(state.view) + 1) % VIEWS.length] });
	}
}

function showUrl() {
	state = readUrl();
	draw(state.zoom);
	revealCursor();
}

function start() {
	byId("profile").hidden = false;
	byId("views").append(...VIEWS.map(view =>
		element("button", { id: viewId(view), onclick: () => change({ view }) }, viewTitle(view))));
	byId("event").append(...data.events.map(event => element("option", {}, event.name)));
	byId("event").hidden = data.events.length < 2;
	byId("event").onchange = () =>
		change({ event: data.events[byId("event").selectedIndex], zoom: [] }, { cursorPath: [] });
	byId("reset").onclick = () => change({ zoom: [] });
	byId("search").oninput = () => change({ search: byId("search").value });
	byId("previous").onclick = () => stepToMatch(-1);
	byId("next").onclick = () => stepToMatch(1);
	document.onkeydown = onKey;
	window.onresize = () => byId("graph").clientWidth !== graph.pixels && draw();
	window.onpopstate = showUrl;
	showUrl();
}

showFacts({
	...machineFacts(data),
	Samples: `${data.samples}; ${data.lost} lost, throttled ${data.throttled} times, ${data.damaged} damaged parts`,
	Counter: data.time_loss,
	Filter: data.filter && `${data.filter}. Every share here is of the ${plural(data.kept, "sample")} kept.`,
});
showWarnings([
	...data.failure ? [`This page has only the samples before an error: ${data.failure}`] : [],
	...data.warnings,
	...data.least_share ? [foldingNote()] : [],
]);
if (data.events.length)
	start();
else if (data.samples)
	byId("proved").textContent = "No samples pass the filter. Write the page again with a wider one, or with none.";
else
	byId("proved").textContent = "The capture has no samples. Record for longer, or with a shorter period (-c).";
