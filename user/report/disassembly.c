// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/text.h"
#include "report/disassembly.h"
#include "x86/calls.h"

static void append_target(struct binary *binary, const struct insn *insn, GString *out)
{
	struct destination to = unskew_flow_destination(binary, insn);
	bool direct = insn->kind != INSN_INDIRECT_CALL && insn->kind != INSN_INDIRECT_JUMP;

	if (to.import) {
		g_autofree char *demangled = unskew_demangle(to.import);

		g_string_append_printf(out, " <%s>", demangled ?: to.import);
	} else if (unskew_function_name(to.function)) {
		g_string_append_printf(out, " <%s", unskew_function_name(to.function));
		if (direct && insn->operand != to.function->start)
			g_string_append_printf(out, "+0x%" PRIx64,
					       insn->operand - to.function->start);
		g_string_append(out, ">");
	}
}

u32 unskew_disassemble(struct binary *binary, u64 vaddr, GString *out)
{
	struct insn insn = unskew_insn_at(binary, vaddr);
	u32 length = unskew_insn_format(binary, vaddr, out);

	if (length && insn.operand && insn.kind != INSN_PLAIN)
		append_target(binary, &insn, out);
	return length;
}

u32 unskew_disassembly_text(struct binary *binary, u64 vaddr, GString *out)
{
	g_autoptr(GString) text = g_string_new(NULL);
	u32 length = unskew_disassemble(binary, vaddr, text);

	unskew_text_append(out, length ? text->str : "(no code)", "");
	return length;
}
