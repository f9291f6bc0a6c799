// SPDX-License-Identifier: GPL-2.0-only
/*
 * The truth file: one line of JSON for each counter that a PMI serves. Most are written when the NMI
 * lands. A counter that overflows on the way into the handler gets its line when that clears it.
 */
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

static void put_data(GString *json, const struct data_access *data, enum unit unit)
{
	g_string_append(json, ",\"data\":{\"address\":");
	put_hex(json, data->address);
	if (unit == UNIT_TIMED_LOADS)
		g_string_append_printf(json, ",\"latency\":%" PRIu64 ",\"level\":\"%s\"",
				       data->latency, data->level);
	g_string_append_c(json, '}');
}

/* The stack is still the one from before the sampled instruction. */
void truth_event(struct cpu *cpu, u32 counters, u64 ip, const struct data_access *data)
{
	for (; counters && settings.following; counters &= counters - 1) {
		int counter = __builtin_ctz(counters);
		struct truth_record *record = &cpu->truth.recorded[counter];

		forget(record);
		record->json = g_string_new(",\"event\":{\"ip\":");
		put_hex(record->json, ip);
		put_stack(cpu, record->json, ip);
		g_string_append_c(record->json, '}');
		if (cpu->counters.of_loads & BIT(counter))
			put_data(record->json, data, cpu->counters.unit[counter]);
	}
}

void truth_pebs(struct cpu *cpu, u32 counters, const struct boundary *at)
{
	for (; counters; counters &= counters - 1) {
		struct truth_record *record = &cpu->truth.recorded[__builtin_ctz(counters)];

		if (!record->json)
			continue;
		put_instant(cpu, record->json, "pebs", at);
		record->instructions = cpu->instructions;
	}
}

/* The NMI can be blocked for a while, and a later record must not take this one's place. */
void truth_raise(struct cpu *cpu)
{
	struct truth *truth = &cpu->truth;

	truth->raised_status = cpu->status;
	for (int i = 0; i < NR_COUNTERS && (cpu->status & STATUS_PRECISE); i++) {
		forget(&truth->raised[i]);
		truth->raised[i] = truth->recorded[i];
		truth->recorded[i].json = NULL;
	}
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

/* @counter is negative if the PMI serves none. @record is NULL without a PEBS or IBS record. */
static void write_line(struct cpu *cpu, u64 status, int counter, const struct truth_record *record)
{
	static const char *const units[NR_UNITS] = { "instructions", "cycles", "branches", "loads",
						     "timed-loads" };
	const struct truth *truth = &cpu->truth;
	GString *json = g_string_sized_new(4096);

	g_string_printf(json, "{\"cpu\":%u,\"cause\":\"%s\",\"tsc\":%" PRIu64, cpu->index,
			cause_of(status), truth->landing_tsc);
	if (counter >= 0)
		g_string_append_printf(json, ",\"counts\":\"%s\"",
				       units[cpu->counters.unit[counter]]);
	if (record)
		g_string_append_printf(
			json, ",\"window\":%" PRId64 "%s",
			(int64_t)(truth->landing_instructions - record->instructions),
			record->json->str);
	else
		g_string_append(json, ",\"window\":0,\"event\":null,\"pebs\":null");
	g_string_append_len(json, truth->landing->str, (gssize)truth->landing->len);
	g_string_append(json, "}\n");

	/* One call, so that the lines of different CPUs cannot interleave. */
	if (fwrite(json->str, json->len, 1, settings.truth) != 1)
		fail_to_write();
	g_string_free(json, true);
}

static void forget_all(struct truth_record *records)
{
	for (int i = 0; i < NR_COUNTERS; i++)
		forget(&records[i]);
}

/* In the order in which Linux serves them: records first. Returns whether there were any. */
static bool write_lines(struct cpu *cpu, u64 status, struct truth_record *records)
{
	bool any = false;

	for (int i = 0; i < NR_COUNTERS && (status & STATUS_PRECISE); i++) {
		if (!records[i].json)
			continue;
		write_line(cpu, status, i, &records[i]);
		any = true;
	}
	for (int i = 0; i < IBS_COUNTER; i++) {
		if (!(status & counter_status_bit(i)))
			continue;
		write_line(cpu, counter_status_bit(i), i, NULL);
		any = true;
	}
	return any;
}

/* While this NMI was blocked, the last one's handler may have served its plain counters. */
static void write_raised(struct cpu *cpu)
{
	u64 status = (cpu->truth.raised_status & STATUS_PRECISE) | (cpu->status & ~STATUS_PRECISE);

	if (!write_lines(cpu, status, cpu->truth.raised))
		write_line(cpu, cpu->truth.raised_status, -1, NULL);
}

static void write_landed_at(struct cpu *cpu, const struct boundary *at, GString *landing)
{
	cpu->truth.landing = g_string_truncate(landing, 0);
	put_instant(cpu, landing, "pmi", at);
	put_user(cpu, landing);
	write_raised(cpu);
}

/*
 * Linux puts a nested NMI off, and then handles it with the outer one's registers. But on the way
 * back to user code there comes a point from which it does not, so there both are true.
 */
void truth_pmi(struct cpu *cpu, const struct boundary *at)
{
	struct truth *truth = &cpu->truth;
	GString *outer = truth->landing;

	truth->landing_tsc = guest_tsc();
	truth->landing_instructions = cpu->instructions;
	if (!cpu->pmi.nested || !outer) {
		write_landed_at(cpu, at, outer ?: g_string_new(NULL));
	} else {
		write_raised(cpu);
		if (!is_kernel(cpu->pmi.return_ip)) {
			g_autoptr(GString) inner = g_string_new(NULL);

			write_landed_at(cpu, at, inner);
			truth->landing = outer;
		}
	}
	forget_all(truth->raised);
	truth->told = cpu->status & ~STATUS_PRECISE;
}

void truth_acknowledge(struct cpu *cpu, u64 status)
{
	struct truth *truth = &cpu->truth;

	if (cpu->pmi.in_handler && truth->landing && settings.following)
		write_lines(cpu, status & ~truth->told, truth->recorded);
	if (status & STATUS_PRECISE)
		forget_all(truth->recorded);
	truth->told &= ~status;
}

void truth_finish(void *unused)
{
	if ((settings.truth && fflush(settings.truth)) ||
	    (settings.trace_truth &&
	     (fflush(settings.trace_truth) || ferror(settings.trace_truth))))
		fail_to_write();
}
