// SPDX-License-Identifier: GPL-2.0-or-later
// The table of functions, and one function's callers and callees.
/* global data, byId, element, percent, count, plural */
/* exported drawFunctions */
"use strict";

const FIRST_ROWS = 20;
const FIRST_NEIGHBOURS = 10;

const ranking = { by: "self", rows: FIRST_ROWS };
const fileName = path => path.split("/").pop();
const numberCell = text => element("td", { className: "number" }, text);
const shellWord = text => /^[\w.:+@]+$/.test(text) ? text : `'${text.replace(/'/g, "'\\''")}'`;

function functionRow({ label, self, total, samples }, whole, isChosen, actions) {
	const row = element("tr", { onclick: () => actions.choose(label) },
		numberCell(percent(self / whole, 2)), numberCell(percent(total / whole, 2)), numberCell(count(samples)),
		element("td", {}, element("button", { className: "link" }, label.name)),
		element("td", { className: "binary", title: label.dso }, fileName(label.dso)));

	row.setAttribute("aria-selected", isChosen);
	return row;
}

// A frame without a binary, such as [no-cfi], is listed too, but has no row to lead to.
function neighbourRow(label, share, actions) {
	const link = { className: "link", title: label.dso, onclick: () => actions.choose(label) };

	return element("tr", {}, numberCell(percent(share, 2)),
		element("td", {}, label.dso === null ? label.name : element("button", link, label.name)));
}

function neighbourTable(title, calls, rowOf) {
	const wideRow = content => element("tr", {}, element("td", { className: "faint", colSpan: 2 }, content));
	const body = element("tbody", { id: title.toLowerCase() },
		...calls.sort((a, b) => b.weight - a.weight).slice(0, FIRST_NEIGHBOURS).map(rowOf));
	const showRest = () => {
		body.lastChild.remove();
		calls.slice(FIRST_NEIGHBOURS).forEach(call => body.append(rowOf(call)));
	};

	if (calls.length > FIRST_NEIGHBOURS)
		body.append(wideRow(element("button", { onclick: showRest }, `Show all ${count(calls.length)}`)));
	if (!calls.length)
		body.append(wideRow(data.least_share ? "None that is wide enough for this file" : "None"));
	return element("table", {},
		element("thead", {}, element("tr", {}, element("th", { colSpan: 2 }, title))), body);
}

function drawFunction({ label, self, total }, tree, actions) {
	const whole = tree.root.total;
	const table = (title, own, other) => neighbourTable(title, tree.calls.filter(call => call[own] === label),
		call => neighbourRow(call[other], call.weight / whole, actions));

	byId("function").replaceChildren(element("h3", {}, label.name),
		element("p", {}, `Self ${percent(self / whole, 2)}, total ${percent(total / whole, 2)}, `,
			`in ${label.dso}. `,
			element("button", { className: "link", id: "find", onclick: () => actions.find(label) },
				"Find it in the graph")),
		table("Callers", "callee", "caller"), table("Callees", "caller", "callee"),
		element("p", { className: "faint" }, "Each share is the cost of all stacks with that call in them."),
		element("p", { hidden: label.name.startsWith("[") }, "For its instructions: ",
			element("code", {}, `unskew annotate -i CAPTURE ${shellWord(label.name)}`)));
}

function drawOrder(redraw) {
	for (const by of ["self", "total"]) {
		const head = byId(`by-${by}`);

		if (by === ranking.by)
			head.setAttribute("aria-sort", "descending");
		else
			head.removeAttribute("aria-sort");
		head.onclick = () => {
			ranking.by = by;
			redraw();
		};
	}
}

// A search narrows the table. Without a chosen function that this tree has, the first row is shown.
function drawFunctions(search, chosenLabel, actions) {
	const { tree } = search;
	const redraw = () => drawFunctions(search, chosenLabel, actions);
	const all = tree.functions.filter(each => each.label.dso !== null);
	const listed = all.filter(each => !search.text || search.matching.has(each.label))
		.sort((a, b) => b[ranking.by] - a[ranking.by] || b.total - a.total || b.self - a.self);
	const chosen = all.find(each => each.label === chosenLabel) || listed[0];

	drawOrder(redraw);
	byId("functions").replaceChildren(...listed.slice(0, ranking.rows)
		.map(each => functionRow(each, tree.root.total, each === chosen, actions)));
	if (!listed.length)
		byId("functions").append(element("tr", {}, element("td", { colSpan: 5 }, "No function matches.")));
	byId("more").hidden = listed.length <= ranking.rows;
	byId("more").textContent = `Show more of the ${plural(listed.length, "function")}`;
	byId("more").onclick = () => {
		ranking.rows *= 3;
		redraw();
	};
	byId("function").hidden = !chosen;
	if (chosen)
		drawFunction(chosen, tree, actions);
}
