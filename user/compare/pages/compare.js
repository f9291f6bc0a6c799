// SPDX-License-Identifier: GPL-2.0-or-later
// The conclusions cover every event. The figures are shown for one at a time.
/* global data, byId, element, definitions, showFacts, machineFacts, showWarnings */
/* global row, table, levelHeads, plotRatios, plotHistograms, plotShifts, plotAnnotated */
"use strict";

const families = [...new Set(data.levels.map(level => level.family))];
const shownLevels = () => data.levels.filter(level => level.family === families[byId("family").selectedIndex]);

function showCounts(levels) {
	const titles = { precise: "Precise level", programmed: "Programmed as", runs: "Runs", samples: "Samples",
		lost: "Lost", throttled: "Throttled" };
	const rows = Object.keys(titles).filter(key => levels.some(level => level[key] !== null))
		.map(key => row(titles[key], levels.map(level => level[key] === null ? "–" : String(level[key]))));

	byId("levels").append(table(levelHeads(levels), rows), ...levels.filter(level => level.time_loss)
		.map(level => element("p", {}, `${level.name} ${level.time_loss}.`)));
}

function showFamily() {
	const levels = shownLevels();

	for (const section of ["levels", "broken", "annotated", "stacks", "distance"])
		byId(section).replaceChildren();
	showCounts(levels);
	plotRatios("broken", "Of all samples, and of those on each kind of instruction", levels,
		level => ({ "all samples": level.perf_breaks, ...level.blame }));
	plotShifts(levels);
	plotAnnotated(levels);
	plotRatios("stacks", "Best stacks that are proved", levels,
		level => ({ "exact, and to the root": level.proved.exact_to_root }));
	plotRatios("stacks", "Their verdicts", levels, level => level.verdicts);
	plotRatios("stacks", "Stacks that end before the root", levels, level => level.breaks);
	plotRatios("stacks", "Stacks that differ from the best", levels, level => level.differs);
	plotRatios("distance", "The PMI", levels, level => level.pmi);
	Object.keys(levels[0].distance).forEach(measure => plotHistograms(levels, measure));
	for (const section of ["broken", "distance"].map(byId).filter(each => !each.firstChild))
		section.append(element("p", {}, "No sample of this event shows that."));
}

byId("conclusions").append(...data.conclusions.map(text => element("li", {}, text)));
showWarnings(data.warnings);
data.machines.forEach(machine => showFacts(machineFacts(machine)));
byId("terms").append(definitions(Object.entries(data.terms)));
byId("family").append(...families.map(family => element("option", {}, family)));
byId("families").hidden = families.length < 2;
byId("family").onchange = showFamily;
byId("noise").onchange = () => plotShifts(shownLevels());
showFamily();
