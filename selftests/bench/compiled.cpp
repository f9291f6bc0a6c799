// SPDX-License-Identifier: GPL-2.0-only
/* Something for cc1plus to compile: templates make its stack deep, and it needs no headers. */

template <int N> struct Chain : Chain<N - 1> {
	long value = N;

	template <typename T> T fold(T x) const
	{
		for (int i = 0; i < N % 5; i++)
			x = x * 31 + value;
		return Chain<N - 1>::fold(x) ^ value;
	}
};

template <> struct Chain<0> {
	template <typename T> T fold(T x) const
	{
		return x;
	}
};

#ifndef LINKS
#define LINKS 12
#endif

long run(const Chain<LINKS> &chain, long x)
{
	return chain.fold(x) + chain.fold(static_cast<int>(x));
}
