// SPDX-License-Identifier: GPL-2.0-or-later
// Draws the frames, and keeps a cursor on one of them for the keyboard and the detail bar.
/* global byId, element, percent, cssPercent, plural, colourShares, frameMeaning, viewTitle */
/* exported graph, drawGraph, moveCursor, arrowTarget */
"use strict";

const ROW_HEIGHT = 22;
const ROWS_IN_REACH = 150;
const MIN_PIXELS = 2;
const MIN_TEXT_PIXELS = 24;

// What drawGraph() was last given, and made of it. The boxes are by node, row by row from the left.
const graph = { boxes: new Map(), cursor: null };

function layOut(zoomed, pixels) {
	const above = [];

	for (let node = zoomed.parent; node; node = node.parent)
		above.push({ node, left: 0, width: 1, isAbove: true });
	const boxes = [...above.reverse(), { node: zoomed, left: 0, width: 1 }];

	for (let i = zoomed.depth; i < boxes.length; i++) {
		let left = boxes[i].left;

		for (const node of boxes[i].node.children) {
			const width = node.total / zoomed.total || 0;

			if (width * pixels >= MIN_PIXELS)
				boxes.push({ node, left, width });
			left += width;
		}
	}
	return new Map(boxes.map(box => [box.node, box]));
}

function stripes(node) {
	let at = 0;
	const stops = colourShares(graph.view, node).filter(part => part.share).map(({ share, colour }) =>
		`${colour} ${cssPercent(at)} ${cssPercent(at += share)}`);

	return stops.length ? `linear-gradient(90deg, ${stops.join()})` : "var(--unjudged)";
}

function describe(node) {
	const { name, dso } = node.label;
	const share = weight => percent(weight / graph.root.total, 2);
	const colours = colourShares(graph.view, node).filter(part => part.share)
		.map(part => `${part.name} ${percent(part.share)}`);

	byId("detail").replaceChildren(element("b", {}, name), element("span", {},
		` Total ${share(node.total)}, self ${share(node.self)}, ${plural(node.samples, "sample")}. ` +
		`${viewTitle(graph.view)}: ${colours.join(", ")}. ` +
		(dso ? `In ${dso}.` : frameMeaning(graph.view, node))));
}

// Counts the matches in the zoomed frame that are too narrow for a box, and finds all their ancestors.
function hiddenMatches(zoomed, matches) {
	const isInside = new Map([[zoomed, true], [undefined, false]]);
	const ancestors = new Set();
	const hidden = matches.filter(match => {
		const path = [];
		let node = match;

		for (; !isInside.has(node); node = node.parent)
			path.push(node);
		path.forEach(each => isInside.set(each, isInside.get(node)));
		return isInside.get(match) && !graph.boxes.has(match);
	});

	for (const match of hidden)
		for (let node = match.parent; node && !ancestors.has(node); node = node.parent)
			ancestors.add(node);
	return { nrHidden: hidden.length, hidingMatches: ancestors };
}

function drawBox({ node, left, width, isAbove }) {
	const classes = {
		above: isAbove,
		sliver: width * graph.pixels < MIN_TEXT_PIXELS,
		folded: node.label.isFolded,
		match: node.parent && graph.matching.has(node.label),
		"hides-match": graph.hidingMatches.has(node),
	};

	return element("button", {
		className: Object.keys(classes).filter(name => classes[name]).join(" "),
		style: `top: ${node.depth * ROW_HEIGHT}px; left: ${cssPercent(left)}; ` +
			`width: ${cssPercent(width)}; background: ${stripes(node)}`,
		tabIndex: -1,
		onclick: () => graph.onZoom(node),
		// A frame that is drawn under a resting mouse gets a "mouseenter", but no "mousemove".
		onmousemove: () => describe(node),
	}, node.label.name);
}

function buttonOf(box) {
	box.button = box.button || byId("graph").appendChild(drawBox(box));
	return box.button;
}

// A deep recursion has more frames than a browser can lay out at once, so they come with scrolling.
function drawRowsInReach() {
	const top = byId("viewport").scrollTop / ROW_HEIGHT;

	for (const box of graph.boxes.values())
		if (Math.abs(box.node.depth - top) < ROWS_IN_REACH)
			buttonOf(box);
}

// The cursor's frame is the graph's only stop for Tab. A node without a box passes it to its caller.
function moveCursor(node) {
	for (const old of byId("graph").querySelectorAll(".cursor")) {
		old.classList.remove("cursor");
		old.tabIndex = -1;
	}
	while (!graph.boxes.has(node))
		node = node.parent;
	const button = buttonOf(graph.boxes.get(node));

	graph.cursor = node;
	button.classList.add("cursor");
	button.tabIndex = 0;
	describe(node);
	return button;
}

// Where an arrow key leads from the cursor: down to the widest callee, and sideways within its row.
function arrowTarget(key) {
	const { cursor, boxes } = graph;
	const row = [...boxes.keys()].filter(node => node.depth === cursor.depth);

	return {
		ArrowUp: cursor.parent,
		ArrowDown: cursor.children.filter(node => boxes.has(node)).sort((a, b) => b.total - a.total)[0],
		ArrowLeft: row[row.indexOf(cursor) - 1],
		ArrowRight: row[row.indexOf(cursor) + 1],
	}[key] || cursor;
}

// The caller places the cursor.
function drawGraph(view, zoomed, { tree, matches, matching }, onZoom) {
	const pixels = byId("graph").clientWidth;

	Object.assign(graph, { view, root: tree.root, pixels, matching, onZoom, boxes: layOut(zoomed, pixels) });
	Object.assign(graph, hiddenMatches(zoomed, matches));
	byId("graph").replaceChildren();
	byId("graph").style.height = `${([...graph.boxes.keys()].pop().depth + 1) * ROW_HEIGHT}px`;
	byId("graph").onmouseleave = () => describe(graph.cursor);
	byId("viewport").onscroll = drawRowsInReach;
	drawRowsInReach();
}
