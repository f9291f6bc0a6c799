// SPDX-License-Identifier: GPL-2.0-only
// Recursion, maps, sorting, JSON and regular expressions, as often as the argument says.
/* eslint-env node */
"use strict";

function fib(n) {
	return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

function words(count) {
	const seen = new Map();

	for (let i = 0; i < count; i++) {
		const word = "w" + i * 7919 % 1009;

		seen.set(word, (seen.get(word) || 0) + 1);
	}
	return seen;
}

function sorted(seen) {
	return [...seen.entries()].sort((a, b) => a[1] - b[1] || (a[0] < b[0] ? -1 : 1));
}

let sum = 0;

for (let i = 0; i < Number(process.argv[2]); i++) {
	const text = JSON.stringify(sorted(words(5000)));

	sum += fib(22) + JSON.parse(text).length;
	sum += text.replace(/w(\d+)/g, (_, digits) => digits.length).length;
}
console.log(sum);
