// SPDX-License-Identifier: GPL-2.0-or-later
// The call trees that report/flame_tree.c wrote, and searches in them.
// Nothing in this page recurses: a stack can be deeper than JavaScript's own.
/* global data, spell */
/* exported labels, treeOf, pathOf, follow, searchTree */
"use strict";

const sum = numbers => numbers.reduce((a, b) => a + b, 0);
const labels = data.labels.map(([name, binary], number) => ({
	number,
	name: name === null ? "[folded]" : spell(name),
	dso: binary === undefined ? null : spell(data.binaries[binary]),
	isFolded: name === null,
}));

// Returns the nodes with each before its callees.
function readNodes(rows) {
	const path = [];
	const nodes = rows.map(([depth, label, samples = 0, ...own]) => {
		const parent = path[depth - 1];

		path[depth] = { label: labels[label], depth, parent, children: [], samples, self: sum(own),
			weights: samples ? own : [0, 0, 0, 0] };
		if (parent)
			parent.children.push(path[depth]);
		return path[depth];
	});

	for (const node of [...nodes].reverse()) {
		node.total = sum(node.weights);
		node.children.sort((a, b) => a.label.isFolded - b.label.isFolded ||
			(a.label.name > b.label.name) - (a.label.name < b.label.name));
		if (!node.parent)
			continue;
		node.parent.samples += node.samples;
		node.weights.forEach((weight, column) => { node.parent.weights[column] += weight; });
	}
	return nodes;
}

function readTree({ rows, functions, calls }) {
	const nodes = readNodes(rows);

	return {
		root: nodes[0],
		nodes,
		functions: functions.map(([label, total, self, samples]) =>
			({ label: labels[label], total, self, samples })),
		calls: calls.map(([callee, weight, caller]) =>
			({ caller: labels[caller], callee: labels[callee], weight })),
	};
}

// Each is read when it is first shown.
function treeOf(view, event) {
	const source = data.trees.find(tree => tree.view === view && data.labels[tree.rows[0][1]][0] === event.name);

	source.read = source.read || readTree(source);
	return source.read;
}

// A path is the numbers of the labels below the root, so it holds in every view that has such frames.
function pathOf(node) {
	const path = [];

	for (; node.parent; node = node.parent)
		path.push(node.label.number);
	return path.reverse();
}

// Goes as far along the path as this tree allows.
function follow(root, path) {
	let node = root;

	for (const number of path) {
		const next = node.children.find(child => child.label.number === number);

		if (!next)
			break;
		node = next;
	}
	return node;
}

// A name matches as plain text too, since so many have brackets or a "+" in them.
function matchingLabels(text) {
	let pattern = null;
	let problem = null;

	try {
		pattern = new RegExp(text, "i");
	} catch (error) {
		problem = error.message.split(": ").pop();
	}
	return { problem, matching: new Set(labels.filter(({ name, isFolded }) =>
		text && !isFolded && (name.includes(text) || (pattern && pattern.test(name))))) };
}

// The weight counts each stack once. The matches are the widest first, without direct recursions.
function searchTree(tree, text) {
	const { matching, problem } = matchingLabels(text);
	const covered = new Set();
	const matches = [];
	let weight = 0;

	for (const node of tree.nodes.slice(1)) {
		const isMatch = matching.has(node.label);

		if (isMatch && node.label !== node.parent.label)
			matches.push(node);
		if (isMatch && !covered.has(node.parent))
			weight += node.total;
		if (isMatch || covered.has(node.parent))
			covered.add(node);
	}
	return { text, tree, matching, problem, weight, matches: matches.sort((a, b) => b.total - a.total) };
}
