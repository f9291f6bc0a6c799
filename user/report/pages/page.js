// SPDX-License-Identifier: GPL-2.0-or-later
/* exported data, byId, element, percent, swatch, showFacts, machineFacts */
"use strict";

const byId = id => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const percent = (share, digits = 1) => `${(100 * share).toFixed(digits)}%`;

// Strings become text nodes, never markup. Control characters are spelled out.
function element(tag, properties, ...children) {
	const spell = character => `\\x${character.charCodeAt(0).toString(16).padStart(2, "0")}`;
	const node = Object.assign(document.createElement(tag), properties);

	for (const child of children)
		node.append(typeof child === "string" ? child.replace(/\p{Cc}/gu, spell) : child);
	return node;
}

function swatch(colour, text) {
	return element("span", {}, element("i", { style: `background: ${colour}` }), text);
}

function machineFacts(machine) {
	return {
		Label: machine.label,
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
