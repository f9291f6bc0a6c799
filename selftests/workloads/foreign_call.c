// SPDX-License-Identifier: GPL-2.0-only
/* libffi's stub carries its return address up into its caller's frame, and calls from there. */
#include <ffi.h>

#include "workload.h"

FUNCTION unsigned long callee(unsigned long x)
{
	return mix(x);
}

int main(int argc, char **argv)
{
	ffi_type *types[] = { &ffi_type_ulong };
	unsigned long x = 1;
	ffi_cif interface;

	if (ffi_prep_cif(&interface, FFI_DEFAULT_ABI, 1, &ffi_type_ulong, types) != FFI_OK)
		errx(1, "libffi refuses the call");
	for (long n = iterations(argc, argv); n; n--)
		ffi_call(&interface, FFI_FN(callee), &x, (void *[]){ &x });
	return finish(x);
}
