// SPDX-License-Identifier: GPL-2.0-or-later
// Where the cost moves: the shifts, and the most shifted function's instructions.
/* global data, byId, element, percent, plural */
/* global row, table, addPanel, span, whisker, plusMinus, bar, levelHeads */
/* exported plotShifts, plotAnnotated */
"use strict";

const MAX_SHIFTS = 15;
// Instructions without samples are shown this far around those with some, and else on demand.
const CONTEXT = 3;

const contrastsOf = levels => data.shifts.filter(contrast => levels.some(level => level.name === contrast.from));
const withSamples = (share, samples) => [percent(share), element("small", {}, plural(samples, "sample"))];

function shiftRow(shift, scale) {
	const change = shift.to - shift.from;
	const place = value => 0.5 + value / scale / 2;
	const plot = element("div", { className: "plot signed" }, element("i", { style:
		`${span(place(Math.min(change, 0)), place(Math.max(change, 0)))}; ` +
		`background: ${change > 0 ? "#e0654f" : "#3d8fe0"}` }));
	const name = shift.offset ? `${shift.function}+${shift.offset} ${shift.code || ""}` : shift.function;
	const size = `${change > 0 ? "+" : ""}${(100 * change).toFixed(1)} `;
	const cells = [withSamples(shift.from, shift.from_samples), withSamples(shift.to, shift.to_samples),
		[plot, element("small", {}, size, shift.margin ? plusMinus(shift.margin) : "")]];

	if (shift.margin)
		plot.append(whisker(place(change - shift.margin), place(change + shift.margin)));
	return row(name, cells, { className: shift.effect ? "effect" : "noise", title: shift.dso });
}

function plotContrast(contrast, grain, isRepeated) {
	const all = contrast[grain].filter(shift => shift.effect || byId("noise").checked);
	const shifts = all.slice(0, MAX_SHIFTS);
	const scale = Math.max(...shifts.map(shift => Math.abs(shift.to - shift.from) + shift.margin));
	const effectsLeft = all.slice(MAX_SHIFTS).filter(shift => shift.effect).length;
	const notes = [
		!isRepeated && "No shift can be told from noise without repeats.",
		isRepeated && !all.some(shift => shift.effect) && "No shift beyond the noise.",
		effectsLeft && `The other ${effectsLeft} beyond the noise are in --json.`,
	];

	addPanel("shifts", `${contrast.from} → ${contrast.to}: ${grain}`,
		...shifts.length ? [table([contrast.from, contrast.to, "Shift in points"],
			shifts.map(shift => shiftRow(shift, scale)))] : [],
		...notes.filter(Boolean).map(note => element("p", { className: "faint" }, note)));
}

function plotShifts(levels) {
	const isRepeated = name => levels.find(level => level.name === name).runs > 1;

	byId("shifts").replaceChildren();
	for (const contrast of contrastsOf(levels))
		for (const grain of ["functions", "instructions"])
			plotContrast(contrast, grain, isRepeated(contrast.from) && isRepeated(contrast.to));
	byId("with-noise").hidden = levels.length < 2;
	if (levels.length < 2)
		byId("shifts").append(element("p", {}, "That takes this event at two levels, or two sets of runs."));
}

function asideRow(content, levels) {
	return element("tr", { className: "aside" }, element("th", { colSpan: levels.length + 1 }, content));
}

// Returns the stretches of the lines, each with whether it is near enough to a sample to be shown.
function stretchesOf(lines) {
	const isSampled = line => line.samples.some(Boolean);
	const stretches = [];

	lines.forEach((line, index) => {
		const isShown = lines.slice(Math.max(index - CONTEXT, 0), index + CONTEXT + 1).some(isSampled);

		if (!index || stretches[stretches.length - 1].isShown !== isShown)
			stretches.push({ isShown, lines: [] });
		stretches[stretches.length - 1].lines.push(line);
	});
	return stretches;
}

function listing(annotated, listed, levels) {
	const columns = levels.map(level => level.column);
	const shareOf = (line, column) => line.weight[column] / annotated.columns[column].weight || 0;
	const scale = listed.instructions.reduce((most, line) =>
		Math.max(most, ...columns.map(column => shareOf(line, column))), 0);
	const spreadOf = line => Math.max(...columns.map(column => shareOf(line, column))) -
		Math.min(...columns.map(column => shareOf(line, column)));
	const peak = listed.instructions.reduce((most, line) => spreadOf(line) > spreadOf(most) ? line : most);
	const effects = new Set(contrastsOf(levels).flatMap(contrast => contrast.instructions)
		.filter(shift => shift.effect && shift.function === listed.symbol && shift.dso === listed.dso)
		.map(shift => Number(shift.offset)));
	const cell = (line, column, index) => line.samples[column] ? bar(shareOf(line, column) / scale, index,
		percent(shareOf(line, column)), " ", element("small", {}, `(${line.samples[column]})`)) : [];
	const sourceOf = line => line && line.line ? `${line.file.split("/").pop()}:${line.line}` : null;
	const rowsOf = lines => lines.flatMap((line, at) => [
		...[null, sourceOf(lines[at - 1])].includes(sourceOf(line)) ? [] : [asideRow(sourceOf(line), levels)],
		row(`+0x${line.offset.toString(16)} ${line.text || "(no code)"}`,
			columns.map((column, index) => cell(line, column, index)),
			{ className: `${effects.has(line.offset) ? "effect" : ""} ${line === peak ? "peak" : ""}` }),
	]);
	const folded = lines => asideRow(element("button", {
		onclick: event => event.target.closest("tr").replaceWith(...rowsOf(lines)),
	}, `${plural(lines.length, "instruction")} without samples`), levels);

	return table(levelHeads(levels), stretchesOf(listed.instructions).flatMap(({ isShown, lines }) =>
		isShown || lines.length <= CONTEXT ? rowsOf(lines) : [folded(lines)]));
}

function plotAnnotated(levels) {
	const annotated = data.annotated.find(each => each.family === levels[0].family);

	for (const listed of annotated ? annotated.functions : []) {
		addPanel("annotated", `The most shifted function: ${listed.symbol}`,
			element("p", {}, annotated.text),
			element("p", { className: "faint" }, `It is in ${listed.dso}. Each cell has the share of all ` +
				"events, and the samples. Instructions in bold shift beyond the noise."),
			element("div", { className: "listing" }, listing(annotated, listed, levels)));
	}
	// A long listing opens at the instruction on which the levels differ most.
	for (const box of byId("annotated").querySelectorAll(".listing"))
		box.scrollTop = box.querySelector(".peak").getBoundingClientRect().bottom -
			box.getBoundingClientRect().top - box.clientHeight / 2;
}
