// SPDX-License-Identifier: GPL-2.0-or-later
// Draws the frames, and keeps a cursor on one of them for the keyboard and the detail bar.
/* global byId, element, percent, cssPercent, plural, colourShares, frameMeaning, viewTitle */
/* exported graph, drawGraph, moveCursor, arrowTarget */
"use strict";

const ROW_HEIGHT = 22;
const MIN_PIXELS = 2;
const MIN_TEXT_PIXELS = 24;

// The boxes are by node, row after row and from left to right. Hidden matches are too narrow for one.
const graph = { view: null, root: null, boxes: new Map(), cursor: null, nrHidden: 0 };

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

// Returns the matches in the zoomed frame that got no box, and all of their ancestors.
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
	return { hidden, ancestors };
}

function drawBox(box, classes, onZoom) {
	const { node, left, width } = box;

	box.button = element("button", {
		className: Object.keys(classes).filter(name => classes[name]).join(" "),
		style: `top: ${node.depth * ROW_HEIGHT}px; left: ${cssPercent(left)}; ` +
			`width: ${cssPercent(width)}; background: ${stripes(node)}`,
		tabIndex: -1,
		onclick: () => onZoom(node),
		// A frame that is drawn under a resting mouse gets a "mouseenter", but no "mousemove".
		onmousemove: () => describe(node),
	}, node.label.name);
	return box.button;
}

// The cursor's frame is the graph's only stop for Tab. A node without a box passes it to its caller.
function moveCursor(node) {
	const old = graph.boxes.get(graph.cursor);

	if (old) {
		old.button.classList.remove("cursor");
		old.button.tabIndex = -1;
	}
	while (!graph.boxes.has(node))
		node = node.parent;
	const { button } = graph.boxes.get(node);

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
function drawGraph(view, zoomed, search, onZoom) {
	const pixels = byId("graph").clientWidth;
	const buttons = document.createDocumentFragment();
	let depth = 0;

	Object.assign(graph, { view, root: search.tree.root, boxes: layOut(zoomed, pixels) });
	const { hidden, ancestors } = hiddenMatches(zoomed, search.matches);

	for (const [node, box] of graph.boxes) {
		buttons.append(drawBox(box, {
			above: box.isAbove,
			sliver: box.width * pixels < MIN_TEXT_PIXELS,
			folded: node.label.isFolded,
			match: node.parent && search.matching.has(node.label),
			"hides-match": ancestors.has(node),
		}, onZoom));
		depth = node.depth;
	}
	byId("graph").replaceChildren(buttons);
	byId("graph").style.height = `${(depth + 1) * ROW_HEIGHT}px`;
	byId("graph").onmouseleave = () => describe(graph.cursor);
	graph.nrHidden = hidden.length;
}
