// SPDX-License-Identifier: GPL-2.0-or-later
/* exported data, byId, element, spell, percent, cssPercent, count, plural, swatch, definitions */
/* exported showFacts, machineFacts, showWarnings */
"use strict";

const byId = id => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const cssPercent = share => `${(100 * share).toFixed(4)}%`;
const count = number => number.toLocaleString("en-US");
const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

// Only nothing reads as 0%, and only everything as 100%.
function percent(share, digits = 1) {
	const step = 10 ** -digits;
	const text = (100 * (share || 0)).toFixed(digits);

	if (share > 0 && Number(text) === 0)
		return `<${step.toFixed(digits)}%`;
	return share < 1 && Number(text) === 100 ? `>${(100 - step).toFixed(digits)}%` : `${text}%`;
}

// Control characters are spelled out, and so are those that would turn the text around them about.
function spell(text) {
	return text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, character => {
		const digits = character.charCodeAt(0).toString(16);

		return digits.length > 2 ? `\\u${digits.padStart(4, "0")}` : `\\x${digits.padStart(2, "0")}`;
	});
}

// Strings become text nodes, never markup.
function element(tag, properties, ...children) {
	const node = Object.assign(document.createElement(tag), properties);

	for (const child of children)
		node.append(typeof child === "string" ? spell(child) : child);
	return node;
}

function swatch(colour, text) {
	return element("span", {}, element("i", { className: "swatch", style: `background: ${colour}` }), text);
}

// Each entry is a word and its meaning, and may have a figure to stand behind the word.
function definitions(entries) {
	return element("dl", {}, ...entries.flatMap(([word, meaning, figure]) => [
		element("dt", {}, word, element("span", { className: "faint" }, figure ? ` ${figure}` : "")),
		element("dd", {}, meaning),
	]));
}

function machineFacts(machine) {
	return {
		Label: machine.label,
		Command: machine.command,
		CPU: machine.cpu,
		Microcode: machine.microcode,
		Kernel: machine.kernel,
		"PEBS format": machine.pebs_format,
	};
}

function showFacts(facts) {
	const spans = Object.entries(facts).filter(([, value]) => value)
		.map(([name, value]) => element("span", {}, element("b", {}, name), String(value)));

	byId("facts").append(element("div", { className: "facts" }, ...spans));
}

function showWarnings(warnings) {
	byId("warnings").append(...warnings.map(warning => element("li", {}, warning)));
}
