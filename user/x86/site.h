/* SPDX-License-Identifier: GPL-2.0-or-later */
/* All that is known of one address in a binary, worked out once. This is the rule cache. */
#ifndef UNSKEW_X86_SITE_H
#define UNSKEW_X86_SITE_H

#include "image/jit_code.h"
#include "image/kernel_changes.h"
#include "image/rule.h"
#include "image/source.h"
#include "image/space.h"
#include "x86/insn.h"

/* What a runtime's code does to stacks, where the instructions alone do not say. See runtime.h. */
enum runtime_role {
	RUNTIME_NONE,
	RUNTIME_ROOT, /* it has no caller */
	RUNTIME_PLANTED, /* nor has this, which is a new stack's return address though no call pushed it */
	RUNTIME_LEAVES, /* it calls on another stack, and never comes back to its own */
	RUNTIME_BORROWS, /* it calls on another stack, and returns on its own */
	RUNTIME_BORROWS_OR_RAISES, /* the same, but some of its jumps raise */
	RUNTIME_HOSTS, /* it borrows the stack of a fiber, which can be suspended up to here */
	RUNTIME_SUSPENDS, /* it leaves the innermost fiber, by a tail call in the host's place */
	RUNTIME_RESUMES, /* it puts a suspended fiber over its own callers */
	RUNTIME_RAISES, /* it goes to the innermost handler of exceptions */
	RUNTIME_INJECTED, /* a signal's handler makes it look called from the interrupted place */
};

/* What a plain step reads comes first, and fills one cache line. */
struct site {
	struct binary *binary;
	struct function *function;
	const struct rule *cfi; /* what the table says, or NULL; use unskew_site_examine() first */
	/* The last answer of unskew_flow_fit(), and the callee and the mappings that it was for. */
	const struct function *fit_callee;
	u64 fit_version;
	u8 fit;
	bool is_return; /* a return address, which belongs to the instruction before it */
	bool examined;
	bool is_plain; /* both rules agree on a frame that has all it saves in a row, and nothing switches */
	u32 number; /* from 1, among all the sites that binaries have kept; else 0 */
	struct insn insn; /* for a return address, the call before it */

	u64 vaddr;
	struct block *block; /* see block.h */
	u32 writes; /* see unskew_site_writes(), plus BIT(REG_IP) once it is known */
	bool is_trampoline; /* a return address that no call pushed, and yet a frame */
	u8 role; /* an enum runtime_role */

	/* Use unskew_site_examine() before the rest. Each rule may be NULL. */
	const struct rule *code; /* what the instructions show */
	const struct rule *rule; /* the table's, unless there is none or the code refutes it */
	/* Those of UNWOUND_REGS on which the two are not known to agree, whatever the sample. */
	u32 disputed;
	u32 code_version; /* the binary's, when it was examined */
	bool switches; /* its function may leave on another stack than it was called on */
	bool in_switch; /* and may have begun to, so that its return address is in doubt */
	bool loaded_sp; /* here SP is not where the entry has left it, and may be on another stack */
	bool switched; /* and with that the entry's frame is lost */
	bool keeps_stack; /* the old SP has been put away, so that its stack can be resumed */
	bool generated; /* by a JIT compiler, whose code keeps to no ABI; see jit_rule.h */
};

struct site *unskew_site_get(struct binary *binary, u64 vaddr, bool is_return);
/* One that the binary does not keep, for a caller that visits each address once. */
void unskew_site_init(struct site *site, struct binary *binary, u64 vaddr, bool is_return);
/* Only one that exists already. */
struct site *unskew_site_find(const struct binary *binary, u64 vaddr, bool is_return);
/* The kernel's code comes piece by piece, and an address may have been asked about before its own. */
void unskew_sites_reread(struct binary *binary, u64 start, u32 size, bool replaced);
/* Code has been freed. Its sites last, as those of @heir if there is one. Returns whether it had any. */
bool unskew_sites_retire(struct binary *binary, u64 start, u64 end, struct binary *heir);
/* The general registers that its instruction may write. */
u32 unskew_site_writes(struct site *site);
/* The rule to believe if the site has been examined. Else the table's, which is cheaper to get. */
const struct rule *unskew_site_table_rule(struct site *site);
void unskew_site_examine_now(struct site *site);

static inline struct site *unskew_site_examine(struct site *site)
{
	/* More of the kernel's code may have come, and with it a rule. */
	if (G_UNLIKELY(!site->examined ||
		       (!site->code && site->code_version != site->binary->code_version)))
		unskew_site_examine_now(site);
	return site;
}

/* The rule to believe, or NULL. This and the next four take a NULL @site too. */
static inline const struct rule *site_rule(struct site *site)
{
	return site ? unskew_site_examine(site)->rule : NULL;
}

/* Whether the table and the code are known to agree on the CFA and the return address. */
static inline bool site_is_confirmed(struct site *site)
{
	return site && !(unskew_site_examine(site)->disputed & FRAME_REGS);
}

/* Whether BP points at the frame. A table that is based on SP does not say, and the code does. */
static inline bool site_is_framed(struct site *site)
{
	const struct rule *rule = site_rule(site);

	return rule && (rule->framed || (site->code && site->code->framed));
}

/* Whether both the table and the code say that BP points at the frame. */
static inline bool site_has_frame_pointer(struct site *site)
{
	return site && unskew_site_examine(site)->cfi && site->cfi->framed && site->code &&
	       (site->code->framed || site_is_confirmed(site));
}

static inline bool site_is_root(struct site *site)
{
	const struct rule *rule = site_rule(site);

	return rule && rule->root;
}

static inline bool site_starts_function(const struct site *site)
{
	return site && unskew_function_starting_at(site->binary, site->vaddr);
}

static inline bool site_has_switched(struct site *site)
{
	return unskew_site_examine(site)->switches && site->switched;
}

/* Whether a branch here may leave other frames behind than one call or return would. */
static inline bool site_may_switch(struct site *site)
{
	return unskew_site_examine(site)->switches || site->role == RUNTIME_LEAVES ||
	       site->role == RUNTIME_SUSPENDS || site->role == RUNTIME_RESUMES ||
	       site->role == RUNTIME_RAISES || site->role == RUNTIME_ROOT;
}

/* The address to look up, for symbols, lines and CFI. */
static inline u64 site_place(const struct site *site)
{
	return site->vaddr - (site->is_return && !site->is_trampoline);
}

static inline bool site_has_code(const struct site *site)
{
	u8 byte;

	return unskew_binary_read(site->binary, site->vaddr - site->is_return, &byte, 1);
}

static inline bool site_is_unsure(const struct site *site)
{
	if (site && site->binary->jit)
		return !jit_function_is_sure(site->function);
	return site && site->binary->kind == BINARY_KERNEL &&
	       unskew_code_is_unsure(site->binary, site_place(site));
}

static inline const char *site_symbol(const struct site *site)
{
	return site ? unskew_function_name(site->function) : NULL;
}

static inline const char *site_dso(const struct site *site)
{
	if (!site)
		return NULL;
	return site->function && site->function->module ? site->function->module :
							  site->binary->path;
}

struct site *unskew_space_site_uncached(const struct space *space, u64 address, bool is_return);

/* NULL if no code is mapped there. */
static inline struct site *space_site(const struct space *space, u64 address, bool is_return)
{
	u64 tag = space->version * 2 + is_return;
	u64 index = (address + tag) * GOLDEN_RATIO >> (64 - SITE_CACHE_BITS);
	struct cached_site *entry = &space->cache->entries[index];

	if (entry->address != address || entry->tag != tag || !entry->site)
		*entry = (struct cached_site){
			address, tag, unskew_space_site_uncached(space, address, is_return)
		};
	return entry->site;
}

static inline const GArray *site_source_frames(const struct site *site)
{
	return unskew_source_frames(site->binary, site_place(site));
}

#endif
