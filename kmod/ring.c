// SPDX-License-Identifier: GPL-2.0-only
/*
 * The ordering contract:
 *
 *	writer				reader
 *	load-acquire tail  (A)		load-acquire head  (C)
 *	write the record		read the records
 *	store-release head (B)		store-release tail (D)
 *
 * A pairs with D, and B with C. The reader can write anything to the control page, so the tail is
 * all that is ever read from it, and a tail that makes no sense means a full ring.
 */
#include <linux/log2.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "compat.h"
#include "ring.h"

/* All rings together get at most this part of the machine's memory, whoever asks. */
#define MEMORY_SHARE 4

struct unskew_ring {
	struct unskew_ring_control *control; /* the data follows this page, twice */
	u64 head;
	u32 size;
	u32 wakeup;
	struct mm_struct *charged;
	struct page **pages; /* in the order of that mapping */
};

static atomic_long_t total_pages;

static unsigned long data_pages(const struct unskew_ring *ring)
{
	return ring->size >> PAGE_SHIFT;
}

static int charge(struct unskew_ring *ring)
{
	unsigned long pages = 1 + data_pages(ring);
	int err = -ENOMEM;

	if (atomic_long_add_return(pages, &total_pages) <= totalram_pages() / MEMORY_SHARE)
		err = account_locked_vm(current->mm, pages, true);
	if (err) {
		atomic_long_sub(pages, &total_pages);
		return err;
	}
	ring->charged = current->mm;
	mmgrab(ring->charged);
	return 0;
}

static void uncharge(struct unskew_ring *ring)
{
	unsigned long pages = 1 + data_pages(ring);

	account_locked_vm(ring->charged, pages, false);
	mmdrop(ring->charged);
	atomic_long_sub(pages, &total_pages);
}

static int allocate(struct unskew_ring *ring, int node)
{
	const gfp_t gfp = GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_RETRY_MAYFAIL | __GFP_NOWARN;
	unsigned long nr = data_pages(ring);

	ring->pages = kvcalloc(1 + 2 * nr, sizeof(*ring->pages), GFP_KERNEL_ACCOUNT);
	if (!ring->pages)
		return -ENOMEM;
	for (unsigned long i = 0; i <= nr; i++) {
		if (fatal_signal_pending(current))
			return -EINTR;
		ring->pages[i] = alloc_pages_node(node, gfp, 0);
		if (!ring->pages[i])
			return -ENOMEM;
		cond_resched();
	}
	memcpy(ring->pages + 1 + nr, ring->pages + 1, nr * sizeof(*ring->pages));
	ring->control = vmap(ring->pages, 1 + 2 * nr, VM_MAP, PAGE_KERNEL);
	return ring->control ? 0 : -ENOMEM;
}

struct unskew_ring *unskew_ring_create(const struct unskew_ring_request *request)
{
	struct unskew_ring *ring;
	int err;

	if (!is_power_of_2(request->size) || request->size < PAGE_SIZE ||
	    request->size > UNSKEW_MAX_RING_SIZE || request->wakeup >= request->size ||
	    request->reserved)
		return ERR_PTR(-EINVAL);

	ring = kzalloc(sizeof(*ring), GFP_KERNEL_ACCOUNT);
	if (!ring)
		return ERR_PTR(-ENOMEM);
	ring->size = request->size;
	ring->wakeup = request->wakeup;

	err = charge(ring);
	if (!err)
		err = allocate(ring, cpu_to_node(request->cpu));
	if (err) {
		unskew_ring_destroy(ring);
		return ERR_PTR(err);
	}
	return ring;
}

void unskew_ring_destroy(struct unskew_ring *ring)
{
	if (!ring)
		return;
	vunmap(ring->control);
	for (unsigned long i = 0; ring->pages && i <= data_pages(ring) && ring->pages[i]; i++)
		__free_page(ring->pages[i]);
	kvfree(ring->pages);
	if (ring->charged)
		uncharge(ring);
	kfree(ring);
}

int unskew_ring_mmap(struct unskew_ring *ring, struct vm_area_struct *vma, bool data)
{
	unsigned long nr = data ? 2 * data_pages(ring) : 1;

	if (vma_pages(vma) != nr || !(vma->vm_flags & VM_MAYSHARE))
		return -EINVAL;
	/* Only the control page is the reader's to write. */
	if (data && vma->vm_flags & VM_WRITE)
		return -EPERM;
	unskew_vma_change_flags(vma, VM_DONTCOPY | VM_DONTEXPAND | VM_DONTDUMP,
				data ? VM_MAYWRITE : 0);
	return vm_insert_pages(vma, vma->vm_start, ring->pages + data, &nr);
}

static u32 bytes_used(const struct unskew_ring *ring)
{
	/* A */
	u64 tail = smp_load_acquire(&ring->control->tail);

	return min_t(u64, READ_ONCE(ring->head) - tail, ring->size);
}

bool unskew_ring_wants_reader(const struct unskew_ring *ring)
{
	return bytes_used(ring) > ring->wakeup;
}

void unskew_ring_begin(struct unskew_ring *ring, struct unskew_output *out)
{
	*out = (struct unskew_output){
		.record = (void *)ring->control + PAGE_SIZE + (ring->head & (ring->size - 1)),
		.room = ring->size - bytes_used(ring),
	};
}

bool unskew_ring_end(struct unskew_ring *ring, struct unskew_output *out, u32 type)
{
	if (out->overflowed)
		return false;
	out->record->type = type;
	out->record->size = out->size;
	WRITE_ONCE(ring->head, ring->head + out->size);
	/* B */
	smp_store_release(&ring->control->head, ring->head);
	return true;
}
