// SPDX-License-Identifier: GPL-2.0-or-later
// What the page says of itself: how much is proved, why the rest is not, and what each word means.
/* global data, byId, element, percent, count, plural, swatch, definitions */
/* exported colourShares, frameMeaning, viewTitle, foldingNote, drawWords */
"use strict";

// Above this share, what is not proved does not need to be explained at the top of the page.
const NEARLY_ALL = 0.99;
// These two are in the order of a node's weights.
const COLOURS = ["exact", "checked", "spliced", "unjudged"].map(name => `var(--${name})`);
const AGREEMENTS = {
	"the same stack": "This view has the frames of the repaired stack.",
	"cut short": "This view stops before the repaired stack does, so its outer callers get too little cost.",
	"another stack": "This view has other frames than the repaired stack, so cost goes to other callers.",
	"not judged": "The repaired stack ends first, or the sample was made from a trace and has no other view.",
};

const viewTitle = view => ({ best: "Repaired", naive: "As perf sees it" })[view] || `The ${view} view`;
const byCount = words => [...words].sort((a, b) => b.samples - a.samples);
const ofSamples = (part, whole) => `${percent(part / whole)} (${count(part)} of ${count(whole)})`;
const sentence = ({ meaning, cure }) =>
	`${meaning[0].toUpperCase()}${meaning.slice(1).replace(/\.?$/, ".")}${cure ? ` ${cure}` : ""}`;

function colourShares(view, node) {
	return Object.entries(view === "best" ? data.verdicts : AGREEMENTS).map(([name, meaning], column) =>
		({ name, meaning, colour: COLOURS[column], share: node.weights[column] / node.total || 0 }));
}

function foldingNote() {
	return `To keep this file small, frames with less than ${Number((100 * data.least_share).toPrecision(1))}% ` +
		"of their event are drawn as one [folded] frame, and such functions and calls are not listed. The " +
		"figures in the tables count every sample. To see inside, write the page again with a filter such as " +
		"--symbols or --comms.";
}

// Of a frame that is no function.
function frameMeaning(view, { label, depth }) {
	const ends = data.events.flatMap(event => event.ends[view]);
	const end = ends.find(each => `[${each.name}]` === label.name);

	if (label.isFolded)
		return "These frames are each too narrow to keep in this file.";
	if (!depth)
		return "These are all samples of the event.";
	if (depth === 1)
		return "These are the threads of that name.";
	return end ? `These stacks do not reach the root. ${end.meaning}` :
		"Frames may be missing here, or be from another instant.";
}

function drawProved(event) {
	const proved = data.events.reduce((total, each) => total + each.proved, 0);
	const [obstacle] = byCount([...event.ends.best.filter(end => end.name !== "root"), ...event.doubts]);
	const say = text => byId("proved").append(element("span", {}, `${text} `));
	const why = { className: "link", id: "why", onclick: () => byId("trust").scrollIntoView() };

	byId("proved").replaceChildren(
		element("b", {}, `${percent(proved / data.kept)} of the stacks are exact and reach the root`),
		` (${count(proved)} of ${count(data.kept)}). `);
	if (data.events.length > 1)
		say(`For ${event.name} it is ${ofSamples(event.proved, event.samples)}.`);
	if (data.method !== "best")
		say(`That is of the repaired stacks; the ${data.method} view has no verdicts.`);
	if (event.proved < NEARLY_ALL * event.samples)
		say(`The most common obstacle is ${obstacle.name}, in ${plural(obstacle.samples, "stack")}. ` +
			sentence(obstacle));
	byId("proved").append(element("button", why, "What the words mean"));
}

function wordPanel(id, title, lead, entries) {
	return element("section", { id, className: "panel" }, element("h3", {}, title),
		element("p", { className: "faint" }, lead), definitions(entries));
}

function drawWords(view, event, root) {
	const colours = colourShares(view, root);
	const counted = words => byCount(words).map(word =>
		[word.name, sentence(word), ofSamples(word.samples, event.samples)]);

	drawProved(event);
	byId("legend").replaceChildren(...colours.filter((part, column) => part.share || !column).map(part =>
		Object.assign(swatch(part.colour, `${part.name} ${percent(part.share)}`), { title: part.meaning })));
	byId("words").replaceChildren(
		wordPanel("colours", view === "best" ? "Verdicts" : "Against the repaired stacks",
			"Each frame is striped by these, by their shares of its cost. Only exact stacks are proved.",
			colours.map(part => [swatch(part.colour, part.name), part.meaning, percent(part.share)])),
		wordPanel("ends", "Ends", "Why the stacks of this view stop. One that lacks its root hangs from a " +
			"frame with the name of its end in brackets.", counted(event.ends[view])));
	if (view === "best" && event.doubts.length)
		byId("words").append(wordPanel("doubts", "Doubts",
			"Why stacks are not exact. One stack can have several.", counted(event.doubts)));
}
