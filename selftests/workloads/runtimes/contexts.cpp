// SPDX-License-Identifier: GPL-2.0-only
/*
 * Fibers of boost.context that wait in one function, and short ones that come and go.
 * Each function whose name starts with "leaf" has just one chain of callers.
 */
#include <cstdlib>
#include <vector>

#include <boost/context/fiber.hpp>

#define FUNCTION extern "C" __attribute__((noipa))

using boost::context::fiber;

static volatile unsigned long state = 1;

static inline void mix(int rounds)
{
	unsigned long x = state;

	for (int i = 0; i < rounds; i++)
		x = x * 6364136223846793005 + 1;
	state = x;
}

FUNCTION void leaf_left(void)
{
	mix(20);
}

FUNCTION void leaf_right(void)
{
	mix(21);
}

FUNCTION void leaf_short(void)
{
	mix(22);
}

FUNCTION void leaf_main(void)
{
	mix(23);
}

FUNCTION void pass_to(fiber &other)
{
	other = std::move(other).resume();
	state = state + 1;
}

FUNCTION void left(fiber &back, long rounds)
{
	while (rounds--) {
		pass_to(back);
		leaf_left();
	}
}

FUNCTION void right(fiber &back, long rounds)
{
	while (rounds--) {
		leaf_right();
		pass_to(back);
	}
}

FUNCTION void come_and_go(void)
{
	fiber once([](fiber &&back) {
		pass_to(back);
		leaf_short();
		return std::move(back);
	});

	while (once)
		pass_to(once);
}

int main(int argc, char **argv)
{
	long rounds = argc > 1 ? atol(argv[1]) : 1;
	std::vector<fiber> fibers;

	for (int i = 0; i < 6; i++) {
		fibers.emplace_back([=](fiber &&back) {
			(i % 2 ? left : right)(back, rounds);
			return std::move(back);
		});
	}
	for (long i = 0; i <= rounds; i++) {
		for (fiber &each : fibers)
			pass_to(each);
		leaf_main();
		if (i % 4 == 0)
			come_and_go();
	}
	return 0;
}
