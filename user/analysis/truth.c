// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/json_lines.h"
#include "analysis/truth.h"

struct truth {
	GArray *samples;
	GHashTable *by_ip; /* a GArray of rising indexes, for each IP of any instant */
	GHashTable *last_by_cpu;
};

static void clear_sample(void *element)
{
	struct true_sample *sample = element;

	g_clear_pointer(&sample->event.stack, g_array_unref);
	g_clear_pointer(&sample->pebs.stack, g_array_unref);
	g_clear_pointer(&sample->pmi.stack, g_array_unref);
	g_clear_pointer(&sample->user.stack, g_array_unref);
}

void unskew_truth_free(struct truth *truth)
{
	g_array_unref(truth->samples);
	g_hash_table_unref(truth->by_ip);
	g_hash_table_unref(truth->last_by_cpu);
	g_free(truth);
}

static void index_ip(struct truth *truth, u64 ip)
{
	GArray *indexes = g_hash_table_lookup(truth->by_ip, GSIZE_TO_POINTER(ip));
	guint index = truth->samples->len - 1;

	if (!indexes) {
		indexes = g_array_new(FALSE, FALSE, sizeof(guint));
		g_hash_table_insert(truth->by_ip, GSIZE_TO_POINTER(ip), indexes);
	}
	if (!indexes->len || g_array_index(indexes, guint, indexes->len - 1) != index)
		g_array_append_val(indexes, index);
}

static bool parse_instant(struct truth *truth, json_object *line, const char *name,
			  struct true_instant *instant, GError **error)
{
	json_object *object = json_object_object_get(line, name);
	json_object *stack = json_object_object_get(object, "stack");
	u64 value;

	if (!object)
		return true;
	for (int reg = 0; reg <= REG_IP; reg++)
		if (unskew_json_address(json_object_object_get(object, unskew_reg_names[reg]),
					&value))
			regs_set(&instant->regs, reg, value);
	if (!regs_has(&instant->regs, REG_IP))
		return unskew_fail(error, "\"%s\" has no \"ip\"; is this a truth file?", name);
	index_ip(truth, instant->regs.value[REG_IP]);
	instant->partial = json_object_get_boolean(json_object_object_get(object, "partial"));
	if (!json_object_is_type(stack, json_type_array))
		return true;
	instant->stack = g_array_new(FALSE, FALSE, sizeof(u64));
	for (size_t i = 0; i < json_object_array_length(stack); i++) {
		if (!unskew_json_address(json_object_array_get_idx(stack, i), &value))
			return unskew_fail(error, "the stack of \"%s\" must hold hex addresses",
					   name);
		g_array_append_val(instant->stack, value);
	}
	return true;
}

static bool parse_line(json_object *line, void *data, GError **error)
{
	struct truth *truth = data;
	struct true_sample *sample;

	if (!json_object_object_get(line, "pmi") ||
	    !json_object_is_type(json_object_object_get(line, "cpu"), json_type_int))
		return unskew_fail(
			error, "it needs a \"pmi\" and a numeric \"cpu\"; is this a truth file?");
	g_array_set_size(truth->samples, truth->samples->len + 1);
	sample = &g_array_index(truth->samples, struct true_sample, truth->samples->len - 1);
	sample->cpu = json_object_get_int(json_object_object_get(line, "cpu"));
	sample->user_saved = json_object_get_boolean(
		json_object_object_get(json_object_object_get(line, "user"), "saved"));
	return parse_instant(truth, line, "event", &sample->event, error) &&
	       parse_instant(truth, line, "pebs", &sample->pebs, error) &&
	       parse_instant(truth, line, "pmi", &sample->pmi, error) &&
	       parse_instant(truth, line, "user", &sample->user, error);
}

struct truth *unskew_truth_read(const char *path, GError **error)
{
	struct truth *truth = g_new0(struct truth, 1);

	truth->samples = g_array_new(FALSE, TRUE, sizeof(struct true_sample));
	g_array_set_clear_func(truth->samples, clear_sample);
	truth->by_ip = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	truth->last_by_cpu = g_hash_table_new(NULL, NULL);
	if (unskew_json_lines_read(path, parse_line, truth, error) &&
	    (truth->samples->len ||
	     unskew_fail(error, "%s is empty; write it in the same run as the capture", path)))
		return truth;
	unskew_truth_free(truth);
	return NULL;
}

static const char *wrong_register(const struct regs *captured, const struct true_instant *instant)
{
	for (int reg = 0; reg <= REG_IP; reg++)
		if (regs_has(captured, reg) && (!regs_has(&instant->regs, reg) ||
						captured->value[reg] != instant->regs.value[reg]))
			return unskew_reg_names[reg];
	return NULL;
}

static const char *wrong_pmi_register(const struct true_sample *truth, const struct sample *sample)
{
	const char *name = wrong_register(&sample->pmi, &truth->pmi);

	return name && truth->user.regs.valid ? wrong_register(&sample->pmi, &truth->user) : name;
}

char *unskew_truth_wrong_register(const struct true_sample *truth, const struct sample *sample)
{
	const char *pmi = wrong_pmi_register(truth, sample);
	const char *pebs = wrong_register(&sample->pebs, &truth->pebs);
	const char *user = wrong_register(&sample->user, &truth->user);

	if (pmi || pebs)
		return g_strconcat(pmi ? "pmi." : "pebs.", pmi ?: pebs, NULL);
	/* In exit code, and between two tasks, there are two right answers. */
	if (!user || !truth->user_saved || sample->chains[CHAIN_KERNEL_PMI].stop != CHAIN_ROOT ||
	    (sample->flags & SAMPLE_USER_REGS_UNSURE))
		return NULL;
	return g_strconcat("user.", user, NULL);
}

/* One set is enough to know a sample by, so that a fault in the other is seen and counted. */
static bool is_match(const struct true_sample *truth, const struct record *record)
{
	const struct sample *sample = &record->sample;
	bool has_pebs = regs_has(&sample->pebs, REG_SP), has_pmi = regs_has(&sample->pmi, REG_SP);

	if (truth->used || (record->cpu != NO_CPU && record->cpu != truth->cpu))
		return false;
	if ((sample->flags & SAMPLE_EVENTING_IP) && truth->event.regs.value[REG_IP] != sample->ip)
		return false;
	if (has_pebs && !wrong_register(&sample->pebs, &truth->pebs))
		return true;
	return (has_pmi || !has_pebs) && !wrong_pmi_register(truth, sample);
}

static guint count_below(const GArray *indexes, guint limit)
{
	guint low = 0, high = indexes->len;

	while (low < high) {
		guint middle = low + (high - low) / 2;

		if (g_array_index(indexes, guint, middle) < limit)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Registers can recur, so the search starts behind the CPU's last match. */
const struct true_sample *unskew_truth_match(struct truth *truth, const struct record *record)
{
	const GArray *indexes =
		g_hash_table_lookup(truth->by_ip, GSIZE_TO_POINTER(record->sample.ip));
	void *cpu = GUINT_TO_POINTER(record->cpu);
	guint first;

	if (!indexes)
		return NULL;
	first = count_below(indexes,
			    GPOINTER_TO_UINT(g_hash_table_lookup(truth->last_by_cpu, cpu)));
	for (guint i = 0; i < indexes->len; i++) {
		guint index = g_array_index(indexes, guint, (first + i) % indexes->len);
		struct true_sample *sample =
			&g_array_index(truth->samples, struct true_sample, index);

		if (is_match(sample, record)) {
			sample->used = true;
			g_hash_table_insert(truth->last_by_cpu, cpu, GUINT_TO_POINTER(index));
			return sample;
		}
	}
	return NULL;
}
