// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/sorted.h"
#include "check/input.h"
#include "check/truth.h"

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
	u64 index = truth->samples->len - 1;

	if (!indexes) {
		indexes = g_array_new(FALSE, FALSE, sizeof(u64));
		g_hash_table_insert(truth->by_ip, GSIZE_TO_POINTER(ip), indexes);
	}
	if (!indexes->len || g_array_index(indexes, u64, indexes->len - 1) != index)
		g_array_append_val(indexes, index);
}

static bool parse_regs(json_object *object, struct regs *regs, GError **error)
{
	for (int reg = 0; reg <= REG_IP; reg++) {
		json_object *member = unskew_input_member(object, unskew_reg_names[reg]);
		u64 value;

		if (!member && reg != REG_IP)
			continue;
		if (!unskew_input_address(member, &value))
			return unskew_fail(error, "needs its \"%s\" in hex, like \"0x401136\"",
					   unskew_reg_names[reg]);
		regs_set(regs, reg, value);
	}
	return true;
}

static bool parse_stack(json_object *stack, GArray **addresses, GError **error)
{
	bool ok = json_object_is_type(stack, json_type_array);

	*addresses = g_array_new(FALSE, FALSE, sizeof(u64));
	g_array_set_size(*addresses, ok ? json_object_array_length(stack) : 0);
	for (guint i = 0; ok && i < (*addresses)->len; i++)
		ok = unskew_input_address(json_object_array_get_idx(stack, i),
					  &g_array_index(*addresses, u64, i));
	return ok || unskew_fail(error, "needs its \"stack\" as an array of hex addresses");
}

static bool parse_instant(struct truth *truth, json_object *line, const char *name,
			  struct true_instant *instant, GError **error)
{
	json_object *object = unskew_input_member(line, name);
	json_object *stack = unskew_input_member(object, "stack");

	if (!object)
		return true;
	if (!parse_regs(object, &instant->regs, error) ||
	    (stack && !parse_stack(stack, &instant->stack, error))) {
		g_prefix_error(error, "\"%s\" ", name);
		return false;
	}
	index_ip(truth, instant->regs.value[REG_IP]);
	instant->partial = unskew_input_says(object, "partial", "true");
	return true;
}

static bool parse_data(json_object *object, struct data_access *data, GError **error)
{
	json_object *latency = unskew_input_member(object, "latency");

	return !object ||
	       (unskew_input_address(unskew_input_member(object, "address"), &data->address) &&
		(!latency || unskew_input_count(latency, &data->latency))) ||
	       unskew_fail(
		       error,
		       "\"data\" needs its \"address\" in hex, and any \"latency\" as a number");
}

static bool parse_line(json_object *line, void *data, GError **error)
{
	struct truth *truth = data;
	struct true_sample *sample;
	u64 cpu;

	if (!unskew_input_member(line, "pmi"))
		return unskew_fail(error, "it has no \"pmi\"; give a file from the lab's --truth");
	if (!unskew_input_count(unskew_input_member(line, "cpu"), &cpu) || cpu >= NO_CPU)
		return unskew_fail(error, "it names no CPU; give its number as \"cpu\"");
	g_array_set_size(truth->samples, truth->samples->len + 1);
	sample = &g_array_index(truth->samples, struct true_sample, truth->samples->len - 1);
	sample->cpu = cpu;
	sample->user_saved = unskew_input_says(unskew_input_member(line, "user"), "saved", "true");
	return parse_data(unskew_input_member(line, "data"), &sample->data, error) &&
	       parse_instant(truth, line, "event", &sample->event, error) &&
	       parse_instant(truth, line, "pebs", &sample->pebs, error) &&
	       parse_instant(truth, line, "pmi", &sample->pmi, error) &&
	       parse_instant(truth, line, "user", &sample->user, error);
}

struct truth *unskew_truth_read(const char *path, bool *cut, GError **error)
{
	struct truth *truth = g_new0(struct truth, 1);

	truth->samples = g_array_new(FALSE, TRUE, sizeof(struct true_sample));
	g_array_set_clear_func(truth->samples, clear_sample);
	truth->by_ip = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	truth->last_by_cpu = g_hash_table_new(NULL, NULL);
	if (unskew_input_json_lines(path, parse_line, truth, cut, error) &&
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

static bool known_to_differ(u64 a, u64 b)
{
	return a && b && a != b;
}

char *unskew_truth_wrong_register(const struct true_sample *truth, const struct sample *sample)
{
	const char *pmi = wrong_pmi_register(truth, sample);
	const char *pebs = wrong_register(&sample->pebs, &truth->pebs);
	const char *user = wrong_register(&sample->user, &truth->user);

	if (pmi || pebs)
		return g_strconcat(pmi ? "pmi." : "pebs.", pmi ?: pebs, NULL);
	if (known_to_differ(sample->data.address, truth->data.address))
		return g_strdup("data.address");
	if (known_to_differ(sample->data.latency, truth->data.latency))
		return g_strdup("data.latency");
	/* In exit code, and between two tasks, there are two right answers. */
	if (!user || !truth->user_saved || sample->chains[CHAIN_KERNEL_PMI].stop != CHAIN_ROOT ||
	    (sample->flags & SAMPLE_USER_REGS_UNSURE))
		return NULL;
	return g_strconcat("user.", user, NULL);
}

/*
 * How a line has to fit a sample. A PMI has a line for each counter that overflowed, and they all
 * have the same PMI registers. Only the PEBS record tells them apart.
 */
enum line_fit {
	FIT_PLAIN, /* a line without a record */
	FIT_PRECISE, /* one with a record, in every register that the sample has */
	FIT_LOOSE, /* one set is enough, so that a fault in the other is counted */
};

static bool is_match(const struct true_sample *truth, const struct record *record,
		     enum line_fit fit)
{
	const struct sample *sample = &record->sample;
	bool has_pebs = regs_has(&sample->pebs, REG_SP), has_pmi = regs_has(&sample->pmi, REG_SP);

	if (truth->used || (record->cpu != NO_CPU && record->cpu != truth->cpu))
		return false;
	if ((sample->flags & SAMPLE_EVENTING_IP) && truth->event.regs.value[REG_IP] != sample->ip)
		return false;
	if (fit != FIT_LOOSE)
		return (fit == FIT_PRECISE) == regs_has(&truth->pebs.regs, REG_IP) &&
		       !wrong_register(&sample->pebs, &truth->pebs) &&
		       !wrong_pmi_register(truth, sample);
	if (has_pebs && !wrong_register(&sample->pebs, &truth->pebs))
		return true;
	return (has_pmi || !has_pebs) && !wrong_pmi_register(truth, sample);
}

/* Registers can recur, so the search starts behind the CPU's last match. */
static const struct true_sample *match(struct truth *truth, const struct record *record,
				       enum line_fit fit)
{
	const GArray *indexes =
		g_hash_table_lookup(truth->by_ip, GSIZE_TO_POINTER(record->sample.ip));
	void *cpu = GUINT_TO_POINTER(record->cpu);
	guint last = GPOINTER_TO_UINT(g_hash_table_lookup(truth->last_by_cpu, cpu)), first = 0;

	if (!indexes)
		return NULL;
	if (last)
		first = sorted_count_up_to(indexes->data, indexes->len, sizeof(u64), load_u64,
					   last);
	for (guint i = 0; i < indexes->len; i++) {
		guint index = g_array_index(indexes, u64, (first + i) % indexes->len);
		struct true_sample *sample =
			&g_array_index(truth->samples, struct true_sample, index);

		if (is_match(sample, record, fit)) {
			sample->used = true;
			g_hash_table_insert(truth->last_by_cpu, cpu, GUINT_TO_POINTER(index));
			return sample;
		}
	}
	return NULL;
}

/* An earlier recording of the same program may have a line with the same PEBS registers. */
const struct true_sample *unskew_truth_match(struct truth *truth, const struct record *record,
					     bool precise)
{
	return match(truth, record, precise ? FIT_PRECISE : FIT_PLAIN) ?:
		       match(truth, record, FIT_LOOSE);
}
