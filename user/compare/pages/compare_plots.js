// SPDX-License-Identifier: GPL-2.0-or-later
// Tables whose cells are bars, with a column for each level.
/* global byId, element, percent, cssPercent, swatch */
/* exported row, table, addPanel, span, whisker, plusMinus, bar, levelHeads, plotRatios, plotHistograms */
"use strict";

const COLOURS = ["#8a93a3", "#e3a322", "#3d8fe0", "#1fa98a", "#b46ae0", "#e0654f"];
const MAX_NARROW_COLUMNS = 4;
const MIN_WHISKER = 0.01;

const colourOf = index => COLOURS[index % COLOURS.length];
const span = (from, to) => `left: ${cssPercent(from)}; width: ${cssPercent(to - from)}`;
const whisker = (from, to) => element("u", { style: span(Math.max(from, 0), Math.min(to, 1)) });
const levelHeads = levels => levels.map((level, index) => swatch(colourOf(index), level.name));

// In points. No interval reads as empty.
function plusMinus(margin) {
	return margin >= 1 ? "±100" : `±${Math.max(100 * margin, 0.1).toFixed(1)}`;
}

// A cell is a node, a text, or an array of those.
function row(title, cells, properties = {}) {
	return element("tr", properties, element("th", { scope: "row" }, title),
		...cells.map(cell => element("td", {}, ...[cell].flat())));
}

function table(heads, rows) {
	const body = element("tbody", {});

	rows.forEach(each => body.append(each));
	return element("table", { style: `--columns: ${Math.min(heads.length, MAX_NARROW_COLUMNS)}` },
		element("thead", {}, element("tr", {}, ...["", ...heads].map(head => element("th", {}, head)))), body);
}

function addPanel(section, title, ...content) {
	byId(section).append(element("section", { className: "panel" }, element("h3", {}, title), ...content));
}

function bar(length, index, ...label) {
	return element("div", { className: "plot" },
		element("i", { style: `${span(0, length)}; background: ${colourOf(index)}` }),
		element("span", {}, ...label));
}

function ratioCell(ratio, index) {
	if (!ratio)
		return "–";
	const { share, margin, count, of } = ratio;
	const plot = bar(share, index, percent(share));

	if (margin)
		plot.lastChild.append(" ", element("small", {}, plusMinus(margin)));
	if (margin > MIN_WHISKER)
		plot.append(whisker(share - margin, share + margin));
	return [plot, element("small", {}, `${count}/${of}`)];
}

// ratiosOf gives a level's ratios by their titles. A row that no level knows is left out.
function plotRatios(section, title, levels, ratiosOf) {
	const rows = Object.keys(ratiosOf(levels[0])).flatMap(key => {
		const ratios = levels.map(level => ratiosOf(level)[key]);
		const known = ratios.find(Boolean);

		return known ? [row(known.text || key, ratios.map(ratioCell))] : [];
	});

	if (rows.length)
		addPanel(section, title, table(levelHeads(levels), rows));
}

function plotHistograms(levels, measure) {
	const known = levels.map(level => level.distance[measure]).filter(Boolean);
	const buckets = [...new Map(known.flatMap(each => each.histogram)
		.filter(bucket => bucket.samples).map(bucket => [bucket.from, bucket.to]))].sort(([a], [b]) => a - b);
	const ratio = (count, of, text) => ({ share: count / of, count, of, text });

	// The keys are no numbers, which an object would put before all others.
	function ratiosOf({ distance: { [measure]: own }, samples }) {
		const ratios = { "known in": ratio(own ? own.known : 0, samples) };

		for (const [from, to] of buckets) {
			const bucket = own && own.histogram.find(each => each.from === from);
			const title = from === to ? `${from}` : `${from}–${to}`;

			ratios[`from ${from}`] = own && ratio(bucket ? bucket.samples : 0, own.known, title);
		}
		return ratios;
	}

	if (known.length)
		plotRatios("distance", known[0].text, levels, ratiosOf);
}
