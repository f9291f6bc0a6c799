// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/perf_event.h>
#include <uapi/unskew.h>

#include "base/parse.h"
#include "recorder/event.h"
#include "recorder/vendor.h"

#define EVENT_AND_UMASK 0xffff

static const struct generic_event {
	const char *name;
	const char *alias;
	u32 type;
	u64 config;
} generic_events[] = {
	{ "cycles", "cpu-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES },
	{ "instructions", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS },
	{ "cache-references", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES },
	{ "cache-misses", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES },
	{ "branches", "branch-instructions", PERF_TYPE_HARDWARE,
	  PERF_COUNT_HW_BRANCH_INSTRUCTIONS },
	{ "branch-misses", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES },
	{ "bus-cycles", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES },
	{ "ref-cycles", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES },
	{ "stalled-cycles-frontend", "idle-cycles-frontend", PERF_TYPE_HARDWARE,
	  PERF_COUNT_HW_STALLED_CYCLES_FRONTEND },
	{ "stalled-cycles-backend", "idle-cycles-backend", PERF_TYPE_HARDWARE,
	  PERF_COUNT_HW_STALLED_CYCLES_BACKEND },
	{ "cpu-clock", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK },
	{ "task-clock", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK },
};

/* The parts of "pmu/body/modifiers" or "body:modifiers", which point into one string. */
struct spelling {
	const char *pmu; /* or NULL */
	const char *body;
	const char *modifiers;
};

/* "L1-dcache-load-misses" and the like; the tables are in the order of perf's enums. */
static bool find_cache_event(const char *name, u64 *config)
{
	static const char *const caches[] = { "l1-dcache", "l1-icache", "llc", "dtlb",
					      "itlb",	   "branch",	"node" };
	static const char *const uses[][2] = { { "loads", "load-misses" },
					       { "stores", "store-misses" },
					       { "prefetches", "prefetch-misses" } };

	for (u64 cache = 0; cache < ARRAY_SIZE(caches); cache++) {
		for (u64 use = 0; use < 2 * ARRAY_SIZE(uses); use++) {
			g_autofree char *known =
				g_strconcat(caches[cache], "-", uses[use / 2][use % 2], NULL);

			*config = cache | (use / 2) << 8 | (use % 2) << 16;
			if (!strcmp(name, known))
				return true;
		}
	}
	return false;
}

static bool find_generic(const char *body, struct event_counter *counter)
{
	g_autofree char *name = g_strdelimit(g_strdup(body), "_", '-');

	for (size_t i = 0; i < ARRAY_SIZE(generic_events); i++) {
		const struct generic_event *known = &generic_events[i];

		if (!strcmp(name, known->name) || !g_strcmp0(name, known->alias)) {
			counter->type = known->type;
			counter->config[0] = known->config;
			return true;
		}
	}
	counter->type = PERF_TYPE_HW_CACHE;
	return find_cache_event(name, &counter->config[0]);
}

static bool find_raw(const char *body, u64 *config)
{
	const char *digits = body + (g_str_has_prefix(body, "r0x") ? 3 : 1);
	guint64 value;

	if (*body != 'r' || !g_ascii_string_to_unsigned(digits, 16, 0, G_MAXUINT64, &value, NULL))
		return false;
	*config = value;
	return true;
}

/* The load-latency event, however it was spelled, is counted by PEBS itself. */
static void notice_load_latency(struct event *event, const char *root,
				struct event_counter *counter)
{
	u64 known[NR_CONFIGS] = {}, helper[NR_CONFIGS] = {};

	if (counter->type == PERF_TYPE_HARDWARE || counter->type == PERF_TYPE_HW_CACHE ||
	    !unskew_pmu_has_event(root, counter->pmu, "mem-loads") ||
	    !unskew_pmu_apply_terms(root, counter->pmu, "mem-loads", known, NULL) ||
	    (known[0] ^ counter->config[0]) & EVENT_AND_UMASK)
		return;
	event->needs_pebs = true;
	if (unskew_pmu_has_event(root, counter->pmu, "mem-loads-aux") &&
	    unskew_pmu_apply_terms(root, counter->pmu, "mem-loads-aux", helper, NULL))
		counter->helper = helper[0];
}

static char *first_term(const char *body)
{
	return g_strstrip(g_strndup(body, strcspn(body, ",")));
}

/* Returns the terms that are left to apply, or NULL if @pmu lacks the event that they start with. */
static const char *find_named(struct event_counter *counter, const char *root, const char *pmu,
			      const struct spelling *spelling)
{
	g_autofree char *name = first_term(spelling->body);
	const char *rest = strchrnul(spelling->body, ',');

	if (unskew_pmu_has_event(root, pmu, name) || (spelling->pmu && !strchr(name, '.')))
		return spelling->body;
	return unskew_vendor_find(name, counter->type, counter->config) ? rest + !!*rest : NULL;
}

/* Adds nothing if @pmu lacks the event, which another core PMU may have. */
static bool add_counter(struct event *event, const char *root, const char *pmu,
			const struct spelling *spelling, GError **error)
{
	u32 pmu_type = unskew_sysfs_number(PERF_TYPE_RAW, "%s/%s/type", root, pmu);
	struct event_counter counter = {};
	bool hybrid = strcmp(pmu, "cpu") != 0;

	if (find_generic(spelling->body, &counter) && counter.type != PERF_TYPE_SOFTWARE) {
		if (hybrid)
			counter.config[0] |= (u64)pmu_type << PERF_PMU_TYPE_SHIFT;
	} else {
		counter = (struct event_counter){ .type = pmu_type };
		if (!find_raw(spelling->body, &counter.config[0])) {
			const char *terms = find_named(&counter, root, pmu, spelling);

			if (!terms) {
				unskew_event_warn_of_lack(event, pmu);
				return true;
			}
			if (!unskew_pmu_apply_terms(root, pmu, terms, counter.config, error))
				return false;
		}
	}
	counter.pmu = g_intern_string(pmu);
	notice_load_latency(event, root, &counter);
	counter.cpus = hybrid ? unskew_sysfs_cpus("%s/%s/cpus", root, pmu) : NULL;
	event->counters[event->nr_counters++] = counter;
	return true;
}

/* A name is looked up for each kind of core, but a raw code goes to all of them as it is. */
static void warn_of_raw_code(struct event *event, const struct spelling *spelling)
{
	u64 code;

	if (event->nr_counters < 2 ||
	    !(find_raw(spelling->body, &code) || strstr(spelling->body, "event=") ||
	      strstr(spelling->body, "config=")))
		return;
	g_ptr_array_add(
		event->warnings,
		g_strdup_printf(
			"the code %s may mean another event on each kind of core; name one, as in %s/%s/",
			spelling->body, event->counters[0].pmu, spelling->body));
}

/*
 * Adds a counter for each kind of core that has no CPU online. That is done only for a @generic
 * event, since the module cannot try any other on a PMU without CPUs.
 */
static void add_spares(struct event *event, const char *root, struct event_counter generic)
{
	g_auto(GStrv) vacant = unskew_pmu_list_vacant(root);

	for (char **pmu = vacant; *pmu; pmu++) {
		struct event_counter *spare = &event->spares[event->nr_spares++];

		*spare = generic;
		spare->config[0] |= (u64)unskew_sysfs_number(0, "%s/%s/type", root, *pmu)
				    << PERF_PMU_TYPE_SHIFT;
	}
}

static bool refuse_unknown(const char *root, const char *pmu, const char *body, GError **error)
{
	g_autofree char *name = first_term(body);
	g_autofree char *cause = unskew_vendor_explain(name);

	return unskew_misuse(
		error,
		"'%s' is not an event that unskew knows, and %s; use cycles, instructions, cpu-clock, a name in %s/%s/events, or the code that 'perf list --details' gives, as cpu/event=N,umask=N/",
		name, cause, root, pmu);
}

static bool add_counters(struct event *event, const char *root, const struct spelling *spelling,
			 GError **error)
{
	g_auto(GStrv) cores = unskew_pmu_list_cores(root);
	struct event_counter counter = {};
	bool generic = !spelling->pmu && find_generic(spelling->body, &counter);

	if (generic && counter.type == PERF_TYPE_SOFTWARE) {
		event->is_clock = true;
		event->counters[event->nr_counters++] = counter;
		return true;
	}
	if (!*cores && (generic || spelling->pmu || strchr(spelling->body, '.') ||
			find_raw(spelling->body, counter.config)))
		return unskew_fail(
			error,
			"%s needs a hardware PMU, and this machine has none (most virtual machines do not); use -e cpu-clock",
			event->name);

	for (char **pmu = cores; *pmu; pmu++) {
		if (spelling->pmu && strcmp(spelling->pmu, *pmu) && strcmp(spelling->pmu, "cpu"))
			continue;
		if (!add_counter(event, root, *pmu, spelling, error))
			return false;
	}
	if (generic)
		add_spares(event, root, counter);
	warn_of_raw_code(event, spelling);
	if (event->nr_counters)
		return true;
	if (spelling->pmu && strcmp(spelling->pmu, "cpu") != 0 &&
	    !g_strv_contains((const char *const *)cores, spelling->pmu))
		return unskew_misuse(
			error,
			"'%s' is not a core PMU with CPUs on this machine; use %s/.../, and --pt for a trace",
			spelling->pmu, cores[0]);
	return refuse_unknown(root, cores[0] ?: "cpu", spelling->body, error);
}

static bool split(char *text, struct spelling *spelling, GError **error)
{
	char *open = strchr(text, '/'), *close = open ? strchr(open + 1, '/') : NULL;
	char *end = close ?: strchrnul(text, ':');

	if (open && !close)
		return unskew_misuse(
			error, "-e: '%s' lacks its closing '/'; write it like cpu/event=0xc0/upp",
			text);
	if (strchr(close ?: text, ',') || strchr(text, '{'))
		return unskew_misuse(
			error,
			"-e: '%s' names several events, or has a stray brace; write them like A,B or {A,B}",
			text);
	spelling->modifiers = *end ? end + 1 : end;
	*end = '\0';
	if (open)
		*open = '\0';
	spelling->pmu = open ? g_strstrip(text) : NULL;
	spelling->body = g_strstrip(open ? open + 1 : text);
	for (char *at = text; at < end; at++)
		*at = g_ascii_tolower(*at);
	return true;
}

/* Whether @word, which stands before a slash as in "cycles/period=9/", is an event and no PMU. */
static bool names_event(const char *root, const char *word)
{
	g_auto(GStrv) cores = unskew_pmu_list_cores(root);
	struct event_counter unused;
	bool found = strchr(word, '.') || find_generic(word, &unused) ||
		     find_raw(word, unused.config);

	for (char **pmu = cores; *pmu; pmu++)
		found |= unskew_pmu_has_event(root, *pmu, word);
	return found;
}

/* Takes the terms that set the rate, and adds the others to @rest. */
static bool take_rate(struct event *event, const char *body, GString *rest, GError **error)
{
	g_auto(GStrv) terms = g_strsplit(body, ",", -1);

	for (char **term = terms; *term; term++) {
		g_autofree char *key = g_strstrip(g_strndup(*term, strcspn(*term, "=")));
		const char *value = strchr(*term, '=') ? strchr(*term, '=') + 1 : "";
		bool good = true;

		if (!strcmp(key, "period"))
			good = unskew_parse_number(key, value, 1, INT64_MAX, &event->period, error);
		else if (!strcmp(key, "freq"))
			good = unskew_parse_number(key, value, 1, UNSKEW_MAX_FREQUENCY,
						   &event->frequency, error);
		else
			g_string_append_printf(rest, "%s%s", rest->len ? "," : "", *term);
		if (!good)
			return false;
	}
	return !event->period || !event->frequency ||
	       unskew_misuse(error, "-e: period and freq both set the rate; give one of them");
}

static bool resolve(struct event *event, const char *root, struct spelling spelling, GError **error)
{
	g_autoptr(GString) body = g_string_new(NULL);

	if (spelling.pmu && names_event(root, spelling.pmu))
		g_string_append(body, g_steal_pointer(&spelling.pmu));
	if (!take_rate(event, spelling.body, body, error))
		return false;
	if (!body->len)
		return unskew_misuse(error, "-e: the event has no name; try cycles:upp");
	spelling.body = body->str;
	return add_counters(event, root, &spelling, error);
}

/* perf's lone P means the highest level. Two or more, as in UPP, can only be p's in capitals. */
static bool parse_modifiers(struct event *event, const char *modifiers, GError **error)
{
	for (const char *at = modifiers; *at; at++) {
		char letter = g_ascii_tolower(*at);

		if (!strchr("ukp: \t\r\n", letter) && *at != 'H')
			return unskew_misuse(
				error,
				"-e: '%c' is not a modifier that unskew takes; use u, k, p, pp, ppp or P",
				*at);
		event->user |= letter == 'u';
		event->kernel |= letter == 'k';
		event->precise += letter == 'p';
	}
	if (!event->user && !event->kernel)
		event->user = event->kernel = true;
	event->level_is_open = event->precise == 1 && strchr(modifiers, 'P');
	if (strchr(modifiers, 'P') &&
	    (event->level_is_open ? strpbrk(modifiers, "UK") : strchr(modifiers, 'p')))
		return unskew_misuse(
			error,
			"-e: the P of '%s' could be one precise level or the highest; write them like up and uP",
			modifiers);
	return event->precise <= 3 ||
	       unskew_misuse(error, "-e: there is no precise level %u; the highest is ppp",
			     event->precise);
}

void unskew_event_set_level(struct event *event, u32 level)
{
	const char *privilege = event->user == event->kernel ? "" : event->user ? "u" : "k";
	bool needs_colon = (*privilege || level) && !g_str_has_suffix(event->stem, "/");

	event->precise = level;
	g_free(event->name);
	event->name = g_strdup_printf("%s%s%s%.*s", event->stem, needs_colon ? ":" : "", privilege,
				      (int)level, "ppp");
}

bool unskew_event_parse(struct event *event, const char *root, const char *text, GError **error)
{
	g_autofree char *copy = g_strstrip(g_strdup(text));
	struct spelling spelling = { .body = "", .modifiers = "" };
	int max_precise;

	*event = (struct event){ .warnings = g_ptr_array_new_with_free_func(g_free) };
	if (!split(copy, &spelling, error) || !parse_modifiers(event, spelling.modifiers, error))
		return false;
	event->stem = spelling.pmu ? g_strdup_printf("%s/%s/", spelling.pmu, spelling.body) :
				     g_strdup(spelling.body);
	unskew_event_set_level(event, event->precise);
	if (!resolve(event, root, spelling, error))
		return false;

	max_precise = event->is_clock ? 0 : unskew_pmu_max_precise(root);
	if (event->needs_pebs && max_precise < 1)
		return unskew_fail(
			error,
			"%s counts only with PEBS, which this machine lacks; choose another event",
			event->name);
	if (event->needs_pebs && !event->precise) {
		event->level_is_open = true;
		event->level_reason = "this event counts only with PEBS";
	}
	if (event->level_is_open)
		unskew_event_set_level(event, max_precise);
	if (event->precise <= (u32)max_precise)
		return true;
	if (event->is_clock)
		return unskew_fail(error, "%s: a clock has no precise levels; drop the p",
				   event->name);
	return unskew_fail(error, "%s needs precise level %u, and this CPU's highest is %d; use %s",
			   event->name, event->precise, max_precise,
			   max_precise ? "fewer p's, or P for the highest" : "no p");
}

const char *unskew_event_default(const char *root)
{
	return unskew_pmu_max_precise(root) < 0 ? "cpu-clock:u" : "cycles:uP";
}

void unskew_event_warn_of_lack(struct event *event, const char *pmu)
{
	g_ptr_array_add(
		event->warnings,
		g_strdup_printf(
			"the cores of %s cannot sample %s, so what runs on them is not counted; keep the program off them with taskset, or choose another event",
			pmu, event->name));
}

void unskew_event_drop_counter(struct event *event, unsigned int index)
{
	struct event_counter *counter = &event->counters[index];

	g_clear_pointer(&counter->cpus, g_array_unref);
	memmove(counter, counter + 1, (--event->nr_counters - index) * sizeof(*counter));
}

void unskew_event_clear(struct event *event)
{
	while (event->nr_counters)
		unskew_event_drop_counter(event, 0);
	g_clear_pointer(&event->name, g_free);
	g_clear_pointer(&event->stem, g_free);
	g_clear_pointer(&event->warnings, g_ptr_array_unref);
}
