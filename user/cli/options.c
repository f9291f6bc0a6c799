// SPDX-License-Identifier: GPL-2.0-or-later
#include <getopt.h>

#include "cli/options.h"

#define HELP_COLUMN 28
/* What getopt_long() returns for an argument, and for the first long option. */
#define CODE_ARGUMENT 1
#define CODE_LONG 256

static struct cli_option *option_at(const struct command_line *line, guint index)
{
	return &g_array_index(line->options, struct cli_option, index);
}

static struct cli_option *find_name(const struct command_line *line, const char *name)
{
	for (guint i = 0; i < line->options->len; i++)
		if (!strcmp(option_at(line, i)->name, name))
			return option_at(line, i);
	return NULL;
}

void unskew_options_add(struct command_line *line, const struct cli_option *table)
{
	line->options = line->options ?: g_array_new(FALSE, FALSE, sizeof(*table));
	for (; table->name; table++) {
		struct cli_option option = *table;

		for (guint i = 0; i < line->options->len; i++)
			if (option_at(line, i)->letter == option.letter)
				option.letter = 0;
		if (!find_name(line, option.name))
			g_array_append_val(line->options, option);
	}
}

static void print_option(const struct cli_option *option)
{
	int width = option->letter ? printf("  -%c, ", option->letter) : printf("      ");

	width += printf("--%s", option->name);
	if (option->value)
		width += printf(option->bare ? "[=%s]" : " %s", option->value);
	printf("%*s%s\n", MAX(HELP_COLUMN - width, 2), "", option->help);
}

static void print_help(const struct command_line *line)
{
	printf("usage: %s %s\n\n%s\n\n", g_get_prgname(), line->arguments ?: "[OPTIONS]",
	       line->summary);
	for (guint i = 0; i < line->options->len; i++)
		if (option_at(line, i)->help)
			print_option(option_at(line, i));
	printf("\nExamples:\n%s", line->examples);
}

static struct option *describe(const struct command_line *line, GString *letters)
{
	static const char *const marks[] = {
		[no_argument] = "", [required_argument] = ":", [optional_argument] = "::"
	};
	struct option *names = g_new0(struct option, line->options->len + 1);

	for (guint i = 0; i < line->options->len; i++) {
		const struct cli_option *option = option_at(line, i);
		int takes = option->value ? required_argument : no_argument;

		if (option->bare || option->refusal)
			takes = optional_argument;
		names[i] = (struct option){ option->name, takes, NULL, CODE_LONG + i };
		if (option->letter)
			g_string_append_printf(letters, "%c%s", option->letter, marks[takes]);
	}
	return names;
}

static struct cli_option *find(const struct command_line *line, int code)
{
	for (guint i = 0; i < line->options->len; i++)
		if (code == (int)(CODE_LONG + i) || code == option_at(line, i)->letter)
			return option_at(line, i);
	return NULL;
}

static bool take(struct cli_option *option, const char *word, GError **error)
{
	if (option->refusal)
		return unskew_misuse(error, "%s: %s", word, option->refusal);
	if (option->given && option->once)
		return unskew_misuse(error, "--%s is given twice; give one at a time",
				     option->name);
	option->given = option->given ?: g_ptr_array_new_null_terminated(1, NULL, TRUE);
	g_ptr_array_add(option->given, optarg ?: option->bare);
	if (option->texts)
		*option->texts = (char **)option->given->pdata;
	else if (option->text)
		*option->text = optarg ?: option->bare;
	else if (option->set)
		*option->set = true;
	else if (option->unset)
		*option->unset = false;
	return true;
}

static bool take_all(struct command_line *line, int argc, char **argv, const bool *help,
		     GError **error)
{
	g_autoptr(GString) letters = g_string_new("-:");
	g_autofree struct option *names = describe(line, letters);
	struct cli_option *open = NULL;

	while (!*help && optind < argc) {
		char **word = argv + optind;
		int code = getopt_long(argc, argv, letters->str, names, NULL);
		struct cli_option *option = find(line, code);

		if (code == -1 || (code == CODE_ARGUMENT && line->runs_command)) {
			line->command = code == -1 ? word + 1 : word;
			break;
		}
		if (option && option->many)
			open = option;
		if (code == CODE_ARGUMENT)
			option = open;
		if (code == CODE_ARGUMENT && !option)
			g_ptr_array_add(line->words, *word);
		else if (!option)
			return unskew_misuse(error, "%s %s; see '%s --help'", *word,
					     code == ':' ? "needs a value" : "is no option here",
					     g_get_prgname());
		else if (!take(option, *word, error))
			return false;
	}
	return true;
}

bool unskew_options_parse(struct command_line *line, int argc, char **argv, GError **error)
{
	bool help = false;
	const struct cli_option last[] = {
		{ 'h', "help", NULL, "print this", .set = &help },
		{},
	};
	const char *stray;

	unskew_options_add(line, last);
	line->words = g_ptr_array_new_null_terminated(1, NULL, TRUE);
	if (!take_all(line, argc, argv, &help, error))
		return false;
	if (help) {
		print_help(line);
		unskew_exit(EXIT_DONE);
	}
	stray = line->words->pdata[0] ?: (line->command ? *line->command : NULL);
	if (stray && !line->arguments)
		return unskew_misuse(error, "'%s' is no option; %s", stray, line->stray_cure);
	return true;
}

const char *unskew_options_given(const struct command_line *line, guint count)
{
	for (guint i = 0; i < count; i++)
		if (option_at(line, i)->given && !option_at(line, i)->claimed)
			return option_at(line, i)->name;
	return NULL;
}

const char *unskew_options_besides(const struct command_line *line, const char *const *names)
{
	for (guint i = 0; i < line->options->len; i++)
		if (option_at(line, i)->given && !g_strv_contains(names, option_at(line, i)->name))
			return option_at(line, i)->name;
	return NULL;
}

char **unskew_options_claim(struct command_line *line, const char *name)
{
	struct cli_option *option = find_name(line, name);

	if (line->command && !option->claimed)
		return NULL;
	option->claimed = true;
	return option->given ? (char **)option->given->pdata : NULL;
}

void unskew_options_clear(struct command_line *line)
{
	for (guint i = 0; line->options && i < line->options->len; i++)
		g_clear_pointer(&option_at(line, i)->given, g_ptr_array_unref);
	g_clear_pointer(&line->options, g_array_unref);
	g_clear_pointer(&line->words, g_ptr_array_unref);
}
