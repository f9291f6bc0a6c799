// SPDX-License-Identifier: GPL-2.0-or-later
#include "image/rule.h"

/* Less than a page, so that two addresses tell whether a copy has all of it. */
#define MAX_SPAN 2048

static size_t stored_size(const struct rule *rule)
{
	return offsetof(struct rule, saved) + MAX(rule->nr_saved, 1) * sizeof(rule->saved[0]);
}

static guint hash_rule(const void *key)
{
	const struct rule *rule = key;
	guint hash = (guint)rule->cfa.offset * 31 + rule->cfa.base;

	for (u32 i = 0; i < rule->nr_saved; i++)
		hash = hash * 31 + (guint)rule->saved[i].offset * rule->saved[i].reg;
	return hash;
}

static gboolean same_rule(const void *a, const void *b)
{
	return stored_size(a) == stored_size(b) && !memcmp(a, b, stored_size(a));
}

GHashTable *unskew_rule_table_new(void)
{
	return g_hash_table_new_full(hash_rule, same_rule, g_free, NULL);
}

static bool is_framed(const struct rule *rule)
{
	const struct location *bp = rule_location(rule, REG_BP);

	if (!bp || !bp->in_memory || rule->signal)
		return false;
	/* A realigned frame has another CFA, but keeps a copy of the return address in place. */
	return location_is(bp, REG_BP, 0) ||
	       (location_is(&rule->cfa, REG_BP, 16) && location_is(bp, BASE_CFA, -16));
}

static u32 span_of(const struct rule *rule)
{
	s32 lowest = 0;

	if (!rule_is_ordinary(rule) || rule->saved[0].reg != REG_IP)
		return 0;
	for (const struct location *slot = rule->saved; slot < rule->saved + rule->nr_saved;
	     slot++) {
		if (!slot->in_memory || slot->base != BASE_CFA || slot->reg == REG_SP ||
		    slot->offset > -8 || slot->offset < -MAX_SPAN)
			return 0;
		lowest = MIN(lowest, slot->offset);
	}
	return -lowest;
}

const struct rule *unskew_rule_intern(struct binary *binary, struct rule *rule)
{
	struct rule *known;

	rule->framed |= is_framed(rule);
	rule->span = span_of(rule);
	known = g_hash_table_lookup(binary->rules, rule);
	if (!known) {
		known = g_memdup2(rule, sizeof(*rule));
		g_hash_table_add(binary->rules, known);
	}
	return known;
}

struct location unskew_location_of_ops(struct binary *binary, const Dwarf_Op *ops, u32 count)
{
	g_autoptr(GBytes) wanted = g_bytes_new(ops, count * sizeof(*ops));
	GBytes *known;

	if (!binary->expressions)
		binary->expressions = unskew_binary_own(
			binary,
			g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
					      (GDestroyNotify)g_bytes_unref, NULL),
			g_hash_table_unref);
	known = g_hash_table_lookup(binary->expressions, wanted);
	if (!known) {
		known = g_steal_pointer(&wanted);
		g_hash_table_add(binary->expressions, known);
	}
	return (struct location){ g_bytes_get_data(known, NULL), (s32)count,
				  .base = BASE_EXPRESSION };
}

static void format_location(const struct location *location, GString *out)
{
	g_string_append(out, location->in_memory ? "[" : "");
	if (location->base == BASE_EXPRESSION)
		g_string_append(out, "expression");
	else
		g_string_append_printf(
			out, "%s%+d",
			location->base == BASE_CFA ? "cfa" : unskew_reg_names[location->base],
			location->offset);
	g_string_append(out, location->in_memory ? "]" : "");
}

void unskew_rule_format(const struct rule *rule, GString *out)
{
	if (!rule || rule->root) {
		g_string_append(out, rule ? "no caller" : "none");
		return;
	}
	g_string_append(out, "cfa=");
	format_location(&rule->cfa, out);
	for (u32 i = 0; i < rule->nr_saved; i++) {
		g_string_append_printf(out, " %s=", unskew_reg_names[rule->saved[i].reg]);
		format_location(&rule->saved[i], out);
	}
}
