// SPDX-License-Identifier: GPL-2.0-only
/* One frame of each shape that SFrame encodes in its own way. It needs no C library. */
#define FUNCTION __attribute__((noipa)) static long

#define WITH_ROOM(name, size, callee)       \
	FUNCTION name(long x)               \
	{                                   \
		volatile char room[size];   \
                                            \
		room[x & 7] = 1;            \
		return callee(x) + room[1]; \
	}

FUNCTION leaf(long x)
{
	return x * 3 + 1;
}

WITH_ROOM(small, 16, leaf)
WITH_ROOM(medium, 0x1230, small)
WITH_ROOM(large, 0x8000, medium)

FUNCTION variable(long x)
{
	volatile char room[8 + (x & 63)];

	room[x & 7] = 1;
	return large(x) + room[1];
}

/* Its rows start beyond one byte's reach. */
FUNCTION lengthy(long x)
{
	long first = variable(x);

	asm volatile(".fill 150, 2, 0xc089");
	return first + leaf(x);
}

/* Its CFA is in memory, which takes version 3. */
FUNCTION realigned(long x)
{
	_Alignas(128) volatile long aligned = x;
	volatile char room[8 + (x & 63)];

	room[x & 7] = 1;
	return leaf(x) + aligned + room[1];
}

int main(void)
{
	for (long x = 0; x < 20; x++) {
		lengthy(x);
		realigned(x);
	}
	return 0;
}

asm(".text; .globl _start; .type _start, @function; _start:\n"
    ".cfi_startproc; .cfi_undefined rip\n"
    "call main; mov %eax, %edi; mov $60, %eax; syscall\n"
    ".cfi_endproc; .size _start, . - _start");
