// SPDX-License-Identifier: GPL-2.0-only
/* Ordinary C++ on four threads: regular expressions, maps, strings and a sort. */
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <regex>
#include <string>
#include <thread>
#include <vector>

static size_t work(unsigned long x, long rounds)
{
	const std::regex word("([a-f]+)(\\d+)");
	std::map<std::string, std::vector<int>> found;

	while (rounds--) {
		char text[40];
		std::cmatch match;

		x = x * 6364136223846793005UL + 1;
		std::snprintf(text, sizeof(text), "%lx", x);
		if (!std::regex_search(text, match, word))
			continue;
		auto &numbers = found[match[1]];

		numbers.push_back(static_cast<int>(x >> 40));
		if (numbers.size() == 64) {
			std::sort(numbers.begin(), numbers.end());
			numbers.resize(8);
		}
	}
	return found.size();
}

int main(int argc, char **argv)
{
	long rounds = argc > 1 ? std::strtol(argv[1], nullptr, 10) : 1000;
	std::vector<std::thread> threads;

	threads.reserve(4);
	for (int i = 0; i < 4; i++)
		threads.emplace_back([=] { std::printf("%zu\n", work(i, rounds)); });
	for (auto &thread : threads)
		thread.join();
}
