// SPDX-License-Identifier: GPL-2.0-or-later
/* Samples itself through /dev/unskew, and prints each sample's three IPs. usage: [PRECISE] */
#define _GNU_SOURCE 1
#include <err.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>
#include <unskew.h>

#define RING_SIZE (1U << 20)
#define WANTED 10

static void request(int fd, unsigned long command, void *argument)
{
	if (ioctl(fd, command, argument))
		err(1, "ioctl %#lx", command);
}

static void *map(int fd, size_t size, int protection, off_t offset)
{
	void *area = mmap(NULL, size, protection, MAP_SHARED, fd, offset);

	if (area == MAP_FAILED)
		err(1, "mmap");
	return area;
}

/* There is a ring for each CPU; staying on one keeps this short. */
static int stay_on_this_cpu(void)
{
	int cpu = sched_getcpu();
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	if (sched_setaffinity(0, sizeof(set), &set))
		err(1, "sched_setaffinity");
	return cpu;
}

static void print_samples(struct unskew_ring_control *control, const char *data)
{
	__u64 tail = 0;

	for (int seen = 0; seen < WANTED;) {
		const struct unskew_sample *sample = (const void *)(data + tail % RING_SIZE);

		/* A real reader sleeps in poll(). This one spins, to have something to sample. */
		while (__atomic_load_n(&control->head, __ATOMIC_ACQUIRE) == tail)
			continue;
		if (sample->header.type == UNSKEW_RECORD_SAMPLE) {
			printf("event %llx pebs %llx pmi %llx stack %u\n", sample->ip,
			       sample->pebs.value[UNSKEW_REG_IP], sample->pmi.value[UNSKEW_REG_IP],
			       sample->user_stack.bytes.nr);
			seen++;
		}
		tail += sample->header.size;
		__atomic_store_n(&control->tail, tail, __ATOMIC_RELEASE);
	}
}

int main(int argc, char **argv)
{
	struct unskew_config config = {
		.period = 100003,
		.flags = UNSKEW_CONFIG_USER,
		.precise = argc > 1 ? atoi(argv[1]) : 2,
		.user_regs = UNSKEW_ALL_REGS,
		.stack_size = 8192,
	};
	struct unskew_ring_request ring = { .cpu = stay_on_this_cpu(), .size = RING_SIZE };
	struct unskew_counter_request counter = {
		.type = PERF_TYPE_HARDWARE,
		.config = PERF_COUNT_HW_CPU_CYCLES,
		.tid = getpid(),
		.cpu = -1,
	};
	int fd = open(UNSKEW_DEVICE, O_RDWR);

	if (fd < 0)
		err(1, UNSKEW_DEVICE);
	request(fd, UNSKEW_IOC_CONFIGURE, &config);
	request(fd, UNSKEW_IOC_ADD_RING, &ring);
	request(fd, UNSKEW_IOC_ADD_COUNTER, &counter);
	request(fd, UNSKEW_IOC_START, NULL);
	print_samples(map(fd, UNSKEW_PAGE_SIZE, PROT_READ | PROT_WRITE,
			  UNSKEW_MMAP_CONTROL(ring.cpu)),
		      map(fd, 2 * RING_SIZE, PROT_READ, UNSKEW_MMAP_DATA(ring.cpu)));
	return 0;
}
