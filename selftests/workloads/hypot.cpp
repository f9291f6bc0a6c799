// SPDX-License-Identifier: GPL-2.0-only
/* Magnitudes of random complex numbers: short calls through the PLT into libm. */
#include <complex>
#include <random>

#include "workload.h"

int main(int argc, char **argv)
{
	std::uniform_real_distribution<double> uniform(-1e5, 1e5);
	std::default_random_engine engine;
	double sum = 0;

	for (long n = iterations(argc, argv); n; n--)
		sum += std::abs(std::complex<double>(uniform(engine), uniform(engine)));
	return finish(sum);
}
