// SPDX-License-Identifier: GPL-2.0-only
/* The truth file: one line of JSON for each PMI, written when its NMI lands. */
#include <unistd.h>

#include "frame.h"

#define MEMBER(name) ",\"" #name "\":"

/* Stacks can be thousands of frames deep, which makes printf() the lab's bottleneck. */
static void put_hex(GString *json, u64 value)
{
	char text[sizeof("\"0x1234567812345678\"")], *end = text + sizeof(text), *start = end;

	*--start = '"';
	do {
		*--start = "0123456789abcdef"[value & 15];
		value >>= 4;
	} while (value);
	*--start = 'x';
	*--start = '0';
	*--start = '"';
	g_string_append_len(json, start, end - start);
}

static void put_regs(GString *json, const struct regs *regs)
{
	static const char *const names[NR_GPRS] = {
		MEMBER(ax),  MEMBER(bx),  MEMBER(cx),  MEMBER(dx),  MEMBER(si),	 MEMBER(di),
		MEMBER(bp),  MEMBER(sp),  MEMBER(r8),  MEMBER(r9),  MEMBER(r10), MEMBER(r11),
		MEMBER(r12), MEMBER(r13), MEMBER(r14), MEMBER(r15),
	};

	g_string_append(json, "\"ip\":");
	put_hex(json, regs->value[IP]);
	for (int reg = 0; reg < NR_GPRS; reg++) {
		g_string_append(json, names[reg]);
		put_hex(json, regs->value[reg]);
	}
}

static void put_address(GString *json, u64 address)
{
	g_string_append_c(json, ',');
	put_hex(json, address);
}

/* Returns the frame at which it stopped: an entry or a root. @copy is left anywhere before that. */
static const struct frame *put_frames(struct cpu *cpu, GString *json, struct task *copy)
{
	struct frame *frame = copy->top;
	u64 ip, sp;

	while (frame && frame->kind < FRAME_ENTRY) {
		if (frame->kind == FRAME_INTERRUPT && trap_is_redirected(cpu, frame, &ip, &sp)) {
			put_address(json, ip);
			frame_unwind_to(copy, frame);
			trap_return(cpu, copy, ip, sp);
			frame = copy->top;
			continue;
		}
		if (frame->kind != FRAME_THUNK)
			put_address(json, frame->address);
		frame = frame->caller;
	}
	return frame;
}

static void put_stack(struct cpu *cpu, GString *json, u64 ip)
{
	struct task copy = { .top = frame_get(cpu->task.top) };
	const struct frame *end;

	g_string_append(json, ",\"stack\":[");
	put_hex(json, ip);
	end = put_frames(cpu, json, &copy);
	if (end && end->kind == FRAME_ENTRY) {
		struct regs regs;

		/* An exec or a signal changes the user stack before the kernel returns to it. */
		resume_user_regs(cpu, end->entry, &regs);
		copy.contexts = contexts_copy(cpu->task.contexts);
		resume_user(cpu, &copy, &regs);
		put_address(json, regs.value[IP]);
		end = put_frames(cpu, json, &copy);
	}
	g_string_append(json, end && end->kind == FRAME_ROOT ? "]" : "],\"partial\":true");
	task_release(&copy);
}

static void put_instant(struct cpu *cpu, GString *json, const char *name, const struct boundary *at)
{
	struct regs regs;

	guest_regs_at(cpu, at, &regs);
	g_string_append_printf(json, ",\"%s\":{", name);
	put_regs(json, &regs);
	put_stack(cpu, json, at->ip);
	g_string_append_c(json, '}');
}

static void put_user(struct cpu *cpu, GString *json)
{
	const struct frame *frame = resume_find_entry(&cpu->task);
	struct regs regs;
	bool saved;

	if (!frame) {
		g_string_append(json, ",\"user\":null");
		return;
	}
	saved = resume_user_regs(cpu, frame->entry, &regs);
	g_string_append(json, ",\"user\":{");
	put_regs(json, &regs);
	g_string_append_printf(json, ",\"saved\":%s}", saved ? "true" : "false");
}

static void forget(struct truth_record *record)
{
	if (record->json)
		g_string_free(record->json, true);
	record->json = NULL;
}

/* The stack is still the one from before the sampled instruction. */
void truth_event(struct cpu *cpu, u64 ip)
{
	if (!settings.following)
		return;
	forget(&cpu->recorded);
	cpu->recorded.json = g_string_new(",\"event\":{\"ip\":");
	put_hex(cpu->recorded.json, ip);
	put_stack(cpu, cpu->recorded.json, ip);
	g_string_append_c(cpu->recorded.json, '}');
}

void truth_pebs(struct cpu *cpu, const struct boundary *at)
{
	if (!cpu->recorded.json)
		return;
	put_instant(cpu, cpu->recorded.json, "pebs", at);
	cpu->recorded.instructions = cpu->instructions;
}

/* The NMI can be blocked for a while, and a later record must not take this one's place. */
void truth_raise(struct cpu *cpu)
{
	cpu->raised_status = cpu->status;
	if (!(cpu->status & STATUS_PRECISE))
		return;
	forget(&cpu->raised);
	cpu->raised = cpu->recorded;
	cpu->recorded.json = NULL;
}

/* A short truth would pass for a complete one. */
static void fail_to_write(void)
{
	perror("softpmu: cannot write the truth");
	_exit(1);
}

static const char *cause_of(u64 status)
{
	if (status & STATUS_PRECISE)
		return status & STATUS_IBS ? "ibs" : "pebs";
	status &= ~(STATUS_LBR_FROZEN | STATUS_COUNTERS_FROZEN);
	return status == STATUS_TOPA ? "trace" : "counter";
}

void truth_pmi(struct cpu *cpu, const struct boundary *at)
{
	GString *json = g_string_sized_new(4096);

	g_string_printf(json, "{\"cpu\":%u,\"cause\":\"%s\",\"tsc\":%" PRIu64, cpu->index,
			cause_of(cpu->raised_status), guest_tsc());
	if (cpu->raised.json)
		g_string_append_printf(json, ",\"window\":%" PRIu64 "%s",
				       cpu->instructions - cpu->raised.instructions,
				       cpu->raised.json->str);
	else
		g_string_append(json, ",\"window\":0,\"event\":null,\"pebs\":null");
	put_instant(cpu, json, "pmi", at);
	put_user(cpu, json);
	g_string_append(json, "}\n");

	/* One call, so that the lines of different CPUs cannot interleave. */
	if (fwrite(json->str, json->len, 1, settings.truth) != 1)
		fail_to_write();
	g_string_free(json, true);
	forget(&cpu->raised);
}

void truth_finish(void *unused)
{
	if ((settings.truth && fflush(settings.truth)) ||
	    (settings.trace_truth &&
	     (fflush(settings.trace_truth) || ferror(settings.trace_truth))))
		fail_to_write();
}
