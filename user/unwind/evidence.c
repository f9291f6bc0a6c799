// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/text.h"
#include "unwind/evidence.h"

const struct regs *unskew_user_regs(const struct sample *sample)
{
	return sample->user.valid || regs_in_kernel(&sample->pmi) ? &sample->user : &sample->pmi;
}

void unskew_evidence_add_note(const struct evidence *evidence, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	unskew_text_add_once(evidence->notes, format, args);
	va_end(args);
}
