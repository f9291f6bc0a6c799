// SPDX-License-Identifier: GPL-2.0-or-later
#include <math.h>

#include "compare/interval.h"

#define BISECTIONS 52

void unskew_estimate_add(struct estimate *estimate, double share, u64 samples)
{
	double before = estimate->runs ? estimate->mean : share;

	estimate->runs++;
	estimate->samples += (double)samples;
	estimate->mean = before + (share - before) / estimate->runs;
	estimate->squares += (share - before) * (share - estimate->mean);
}

/* P(|T| < sqrt(freedom) tan(angle)), by the finite series of Abramowitz and Stegun, 26.7.3-4. */
static double student_within(u32 freedom, double angle)
{
	double cosine = cos(angle), term = freedom % 2 ? cosine : 1, sum = 0;

	for (u32 power = freedom % 2; power + 2 <= freedom; power += 2) {
		sum += term;
		term *= cosine * cosine * (power + 1) / (power + 2);
	}
	return freedom % 2 ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum;
}

/* The t that Student's distribution exceeds, to either side, with probability @risk. */
static double student_bound(u32 freedom, double risk)
{
	double low = 0, high = M_PI_2;

	for (int i = 0; i < BISECTIONS; i++) {
		double middle = (low + high) / 2;

		if (student_within(freedom, middle) < 1 - risk)
			low = middle;
		else
			high = middle;
	}
	return sqrt(freedom) * tan(high);
}

/* Runs can agree by luck, but the mean is never surer than its number of samples allows. */
static double variance_of_mean(const struct estimate *estimate)
{
	double share = (estimate->mean * estimate->samples + 0.5) / (estimate->samples + 1);

	return MAX(estimate->squares / (estimate->runs - 1) / estimate->runs,
		   share * (1 - share) / estimate->samples);
}

double unskew_estimate_margin(const struct estimate *estimate)
{
	if (estimate->runs < 2)
		return NAN;
	return student_bound(estimate->runs - 1, INTERVAL_RISK) * sqrt(variance_of_mean(estimate));
}

/* Welch's interval, with Bonferroni's correction. */
double unskew_difference_margin(const struct estimate *a, const struct estimate *b, u64 nr_tests)
{
	double of_a, of_b, freedom;

	if (a->runs < 2 || b->runs < 2)
		return NAN;
	of_a = variance_of_mean(a);
	of_b = variance_of_mean(b);
	freedom = pow(of_a + of_b, 2) / (of_a * of_a / (a->runs - 1) + of_b * of_b / (b->runs - 1));
	return student_bound(MAX((u32)freedom, 1), INTERVAL_RISK / (double)nr_tests) *
	       sqrt(of_a + of_b);
}
