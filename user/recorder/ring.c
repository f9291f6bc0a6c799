// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "recorder/ring.h"

#define WAKEUP_SHARE 8

#define SAME_VALUE(a, b) G_STATIC_ASSERT((int)(a) == (int)(b))
#define SAME_FIELD(a, b, field) SAME_VALUE(offsetof(struct a, field), offsetof(struct b, field))

/* Records use the module's arrays, numbers and flags as they are. */
SAME_VALUE(sizeof(struct chain_link), sizeof(struct unskew_link));
SAME_FIELD(chain_link, unskew_link, sp);
SAME_FIELD(chain_link, unskew_link, flags);
SAME_VALUE(sizeof(struct branch), sizeof(struct unskew_branch));
SAME_FIELD(branch, unskew_branch, to);
SAME_VALUE(sizeof(((struct stack_copy *)0)->holes), UNSKEW_HOLE_WORDS * sizeof(u64));
SAME_VALUE(sizeof(struct code_line), sizeof(struct unskew_code_line));
SAME_FIELD(code_line, unskew_code_line, bytes);
SAME_VALUE(sizeof(struct hook), sizeof(struct unskew_hook));
SAME_FIELD(hook, unskew_hook, kind);
SAME_VALUE(HOOK_URETPROBE, UNSKEW_HOOK_URETPROBE);
SAME_VALUE(MAX_OUTER_STACKS, UNSKEW_MAX_OUTER_STACKS);
SAME_VALUE(NR_REGS, UNSKEW_NR_REGS);
SAME_VALUE(NR_CHAINS, UNSKEW_NR_CHAINS);
SAME_VALUE(CHAIN_UNRECORDED, UNSKEW_STOP_UNRECORDED);
SAME_VALUE(LINK_INTERRUPTED, UNSKEW_LINK_INTERRUPTED);
SAME_VALUE(LINK_SWITCHED, UNSKEW_LINK_SWITCHED);
SAME_VALUE(LINK_GUESSED, UNSKEW_LINK_GUESSED);
SAME_VALUE(SAMPLE_EVENTING_IP, UNSKEW_SAMPLE_EVENTING_IP);
SAME_VALUE(SAMPLE_WINDOW_EMPTY, UNSKEW_SAMPLE_WINDOW_EMPTY);
SAME_VALUE(SAMPLE_PMI_IN_KERNEL, UNSKEW_SAMPLE_PMI_IN_KERNEL);
SAME_VALUE(SAMPLE_THROTTLED, UNSKEW_SAMPLE_THROTTLED);
SAME_VALUE(SAMPLE_32BIT, UNSKEW_SAMPLE_32BIT);
SAME_VALUE(SAMPLE_KERNEL_THREAD, UNSKEW_SAMPLE_KERNEL_THREAD);
SAME_VALUE(SAMPLE_USER_REGS_UNSURE, UNSKEW_SAMPLE_USER_REGS_UNSURE);
SAME_VALUE(SAMPLE_KERNEL_BY_FP, UNSKEW_SAMPLE_KERNEL_BY_FP);
SAME_VALUE(SAMPLE_NEXT_STACK, UNSKEW_SAMPLE_NEXT_STACK);

#define SHARED_FLAGS                                                             \
	((2 * UNSKEW_SAMPLE_USER_REGS_UNSURE - 1) | UNSKEW_SAMPLE_KERNEL_BY_FP | \
	 UNSKEW_SAMPLE_LBR_MAY_BE_STALE | UNSKEW_SAMPLE_NEXT_STACK)

bool unskew_ring_open(struct ring *ring, int fd, u32 cpu, u32 size, GError **error)
{
	struct unskew_ring_request request = { cpu, size, size / WAKEUP_SHARE, 0 };
	void *control, *data;

	*ring = (struct ring){ .size = size, .cpu = cpu };
	if (ioctl(fd, UNSKEW_IOC_ADD_RING, &request))
		return unskew_fail(
			error,
			"cannot get a ring of %u KiB for CPU %u: %s; lower -m, or raise 'ulimit -l'",
			size >> 10, cpu, g_strerror(errno));

	control = mmap(NULL, UNSKEW_PAGE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd,
		       (off_t)UNSKEW_MMAP_CONTROL(cpu));
	ring->control = control == MAP_FAILED ? NULL : control;
	data = mmap(NULL, 2UL * size, PROT_READ, MAP_SHARED, fd, (off_t)UNSKEW_MMAP_DATA(cpu));
	ring->data = data == MAP_FAILED ? NULL : data;
	return (ring->control && ring->data) ||
	       unskew_fail(error, "cannot map the ring of CPU %u: %s; lower -m", cpu,
			   g_strerror(errno));
}

void unskew_ring_close(struct ring *ring)
{
	if (ring->control)
		munmap(ring->control, UNSKEW_PAGE_SIZE);
	if (ring->data)
		munmap((void *)ring->data, 2UL * ring->size);
}

void unskew_ring_refresh(struct ring *ring)
{
	/* Pairs with the module's release of the head. */
	ring->head = __atomic_load_n(&ring->control->head, __ATOMIC_ACQUIRE);
}

static const struct unskew_sample *oldest(const struct ring *ring)
{
	return (const void *)(ring->data + (ring->tail & (ring->size - 1)));
}

void unskew_ring_consume(struct ring *ring)
{
	ring->tail += oldest(ring)->header.size;
	/* Pairs with the module's acquire of the tail. */
	__atomic_store_n(&ring->control->tail, ring->tail, __ATOMIC_RELEASE);
}

const struct unskew_sample *unskew_ring_peek(struct ring *ring)
{
	for (; ring->tail < ring->head; unskew_ring_consume(ring)) {
		if (oldest(ring)->header.type == UNSKEW_RECORD_SAMPLE)
			return oldest(ring);
	}
	return NULL;
}

static const void *span_start(const struct unskew_sample *raw, struct unskew_span span)
{
	return (const u8 *)raw + span.offset;
}

static void read_regs(struct regs *regs, const struct unskew_regs *raw)
{
	memcpy(regs->value, raw->value, sizeof(regs->value));
	regs->valid = raw->valid;
}

static void read_stack(struct stack_copy *copy, const struct unskew_sample *raw,
		       const struct unskew_stack *stack)
{
	copy->base = stack->base;
	copy->size = stack->bytes.nr;
	copy->reaches_top = stack->flags & UNSKEW_STACK_REACHES_TOP;
	copy->data = span_start(raw, stack->bytes);
	memcpy(copy->holes, stack->holes, sizeof(copy->holes));
}

static struct chain read_chain(const struct unskew_sample *raw, const struct unskew_chain *chain)
{
	return (struct chain){ span_start(raw, chain->links), chain->links.nr, chain->stop };
}

/* An older module leaves these out. */
static void read_additions(struct sample *sample, const struct unskew_sample *raw)
{
	static const struct unskew_full_sample none;
	const struct unskew_full_sample *full =
		raw->flags & UNSKEW_SAMPLE_FULL ? (const void *)raw : &none;
	const struct unskew_code_sample *code =
		raw->flags & UNSKEW_SAMPLE_CODE ? (const void *)raw : &none.code;

	sample->code = (struct code_copy){ span_start(raw, code->lines), code->lines.nr };
	for (u32 i = 0; i < MAX_OUTER_STACKS; i++)
		read_stack(&sample->outer_stacks[i], raw, &full->outer_stacks[i]);
	sample->hooks = (struct hooks){ span_start(raw, full->hooks), full->hooks.nr };
	sample->callchain = read_chain(raw, &full->callchain);
	sample->data = (struct data_access){};
	if (raw->flags & UNSKEW_SAMPLE_DATA) {
		const struct unskew_data_access *data =
			&((const struct unskew_data_sample *)raw)->data;

		sample->data = (struct data_access){ data->address, data->latency, data->source };
	}
}

void unskew_ring_read(struct ring *ring, struct record *record)
{
	const struct unskew_sample *raw = oldest(ring);
	struct sample *sample = &record->sample;

	record->type = RECORD_SAMPLE;
	record->pid = raw->pid;
	record->tid = raw->tid;
	record->cpu = ring->cpu;
	record->time = raw->time;

	sample->event = ring->event;
	sample->flags = raw->flags & SHARED_FLAGS;
	sample->ip = raw->ip;
	sample->period = raw->period;
	sample->pebs_tsc = raw->pebs_tsc;
	sample->pmi_tsc = raw->pmi_tsc;
	sample->run_on = raw->run_on;
	read_regs(&sample->pebs, &raw->pebs);
	read_regs(&sample->pmi, &raw->pmi);
	read_regs(&sample->user, &raw->user);
	read_stack(&sample->user_stack, raw, &raw->user_stack);
	read_stack(&sample->kernel_stack, raw, &raw->kernel_stack);
	for (int kind = 0; kind < NR_CHAINS; kind++)
		sample->chains[kind] = read_chain(raw, &raw->chains[kind]);
	sample->lbr = (struct lbr){ span_start(raw, raw->branches), raw->branches.nr,
				    raw->flags & UNSKEW_SAMPLE_LBR_AT_PEBS };
	read_additions(sample, raw);
}
