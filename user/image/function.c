// SPDX-License-Identifier: GPL-2.0-or-later
/* Debian gives libiberty's headers a folder, and Fedora does not. */
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif
#undef ARRAY_SIZE /* libiberty has its own */

#include "base/sorted.h"
#include "image/function.h"
#include "image/ocaml_names.h"
#include "image/symbols.h"

/* Most binaries have few functions, so the first blocks are small. */
static guint block_size(guint index)
{
	return 8U << MIN(index, 6);
}

static void free_functions(struct functions *functions)
{
	for (guint i = 0; i < functions->blocks->len; i++) {
		struct function *block = functions->blocks->pdata[i];
		guint used = block_size(i) -
			     (i + 1 == functions->blocks->len ? functions->left_in_block : 0);

		for (struct function *function = block; function < block + used; function++) {
			g_clear_pointer(&function->exits, g_array_unref);
			g_clear_pointer(&function->calls, g_array_unref);
			g_clear_pointer(&function->rows, g_array_unref);
			g_clear_pointer(&function->jumpers, g_ptr_array_unref);
			g_free(function->frames);
			g_free(function->name);
		}
	}
	g_ptr_array_unref(functions->sorted);
	g_array_unref(functions->starts);
	g_ptr_array_unref(functions->blocks);
	g_string_chunk_free(functions->strings);
	g_free(functions);
}

struct functions *unskew_functions_of(struct binary *binary)
{
	struct functions *functions = binary->functions;

	if (functions)
		return functions;
	functions = g_new0(struct functions, 1);
	functions->sorted = g_ptr_array_new();
	functions->starts = g_array_new(FALSE, FALSE, sizeof(u64));
	functions->blocks = g_ptr_array_new();
	functions->strings = g_string_chunk_new(4096);
	binary->functions = unskew_binary_own(binary, functions, free_functions);
	if (unskew_binary_load(binary))
		unskew_symbols_read_elf(binary);
	return functions;
}

struct function *unskew_functions_add(struct binary *binary, u64 start, u64 size,
				      const char *symbol)
{
	struct functions *functions = unskew_functions_of(binary);
	struct function *function;

	if (!functions->left_in_block) {
		functions->left_in_block = block_size(functions->blocks->len);
		g_ptr_array_add(functions->blocks,
				unskew_arena_alloc(&binary->arena,
						   functions->left_in_block * sizeof(*function)));
	}
	function = functions->blocks->pdata[functions->blocks->len - 1];
	function += block_size(functions->blocks->len - 1) - functions->left_in_block--;
	*function = (struct function){
		.start = start,
		.end = start + MIN(size, UINT64_MAX - start),
		.binary = binary,
		.symbol = symbol,
		.sized = true,
	};
	g_ptr_array_add(functions->sorted, function);
	return function;
}

/* Among aliases the best comes first, by perf's rules. */
static int compare_aliases(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
	const struct function *a = ((const struct keyed *)left)->item;
	const struct function *b = ((const struct keyed *)right)->item;

	if (!a->symbol || !b->symbol)
		return COMPARE(!a->symbol, !b->symbol);
	return COMPARE(b->is_plt, a->is_plt)				       ?:
		       COMPARE(b->sized, a->sized)			       ?:
		       COMPARE(b->rank, a->rank)			       ?:
		       COMPARE(strspn(a->symbol, "_"), strspn(b->symbol, "_")) ?:
		       COMPARE(strlen(b->symbol), strlen(a->symbol));
}

/* Returns whether @next, which starts no earlier than @last, is a function of its own. */
static bool settle_overlap(struct function *last, const struct function *next)
{
	if (next->start >= last->end)
		return true;
	if (next->start == last->start) {
		/* An FDE knows where a symbol without a size ends. */
		if (!last->sized && next->sized && !last->is_plt) {
			last->end = next->end;
			last->sized = true;
		}
		return false;
	}
	if (last->sized && (last->symbol ? !next->sized || !next->symbol : !next->symbol))
		return false;
	last->end = next->start;
	return true;
}

void unskew_functions_sort(struct binary *binary)
{
	struct functions *functions = unskew_functions_of(binary);
	GPtrArray *sorted = functions->sorted;
	guint count = sorted->len, kept = 0;
	g_autofree struct keyed *list = NULL;

	if (count == functions->starts->len)
		return;
	list = g_new(struct keyed, count);
	for (guint i = 0; i < count; i++)
		list[i] = (struct keyed){ ((struct function *)sorted->pdata[i])->start,
					  sorted->pdata[i] };
	unskew_sort_keyed(list, count);
	g_array_set_size(functions->starts, count);
	for (guint i = 0, end = 0; i < count; i++) {
		if (i == end) {
			while (end < count && list[end].key == list[i].key)
				end++;
			if (end - i > 1)
				g_qsort_with_data(&list[i], (int)(end - i), sizeof(*list),
						  compare_aliases, NULL);
		}
		if (kept && !settle_overlap(sorted->pdata[kept - 1], list[i].item))
			continue;
		g_array_index(functions->starts, u64, kept) = list[i].key;
		sorted->pdata[kept++] = list[i].item;
	}
	g_ptr_array_set_size(sorted, (int)kept);
	g_array_set_size(functions->starts, kept);
	functions->last_found = NULL;
}

static guint count_up_to(const struct functions *functions, u64 vaddr)
{
	return sorted_count_up_to(functions->starts->data, functions->starts->len, sizeof(u64),
				  load_u64, vaddr);
}

struct function *unskew_functions_insert(struct binary *binary, u64 start, u64 size,
					 const char *symbol)
{
	struct function *function = unskew_functions_add(binary, start, size, symbol);
	GPtrArray *sorted = binary->functions->sorted;
	guint at = count_up_to(binary->functions, start);

	g_ptr_array_insert(sorted, (int)at, g_ptr_array_steal_index(sorted, sorted->len - 1));
	g_array_insert_val(binary->functions->starts, at, start);
	return function;
}

static void bequeath(struct function *function, struct binary *heir)
{
	function->binary = heir;
	g_ptr_array_add(unskew_functions_of(heir)->sorted, function);
	g_array_append_val(heir->functions->starts, function->start);
}

void unskew_functions_remove(struct binary *binary, u64 start, u64 end, struct binary *heir)
{
	struct functions *functions = unskew_functions_of(binary);
	guint first = count_up_to(functions, start - 1), after = count_up_to(functions, end - 1);
	struct function *before = first ? functions->sorted->pdata[first - 1] : NULL;

	if (before)
		before->end = MIN(before->end, start);
	for (guint i = first; heir && i < after; i++)
		bequeath(functions->sorted->pdata[i], heir);
	if (after > first) {
		g_ptr_array_remove_range(functions->sorted, first, after - first);
		g_array_remove_range(functions->starts, first, after - first);
	}
	functions->last_found = NULL;
}

struct function *unskew_function_search(struct binary *binary, u64 vaddr)
{
	struct functions *functions = unskew_functions_of(binary);
	guint count = count_up_to(functions, vaddr);
	struct function *function = count ? functions->sorted->pdata[count - 1] : NULL;

	functions->last_found = function && vaddr < function->end ? function : NULL;
	return functions->last_found;
}

struct function *unskew_function_starting_at(struct binary *binary, u64 vaddr)
{
	struct function *function = unskew_function_at(binary, vaddr);

	return function && function->start == vaddr ? function : NULL;
}

struct function *unskew_function_after(struct binary *binary, u64 vaddr)
{
	const struct functions *functions = unskew_functions_of(binary);
	guint count = count_up_to(functions, vaddr);

	return count < functions->starts->len ? functions->sorted->pdata[count] : NULL;
}

/* Without parameters, as perf shows names. libiberty tries Rust's schemes first. */
char *unskew_demangle(const char *symbol)
{
	return unskew_ocaml_demangle(symbol) ?: cplus_demangle(symbol, DMGL_AUTO);
}

const char *unskew_function_name(struct function *function)
{
	g_autofree char *demangled = NULL;
	g_autofree char *bare = NULL;

	if (!function || !function->symbol)
		return NULL;
	if (function->name)
		return function->name;
	if (function->go_flags)
		return function->symbol;
	bare = function->binary->elf ? g_strndup(function->symbol, strcspn(function->symbol, "@")) :
				       g_strdup(function->symbol);
	demangled = unskew_demangle(bare);
	function->name = g_strconcat(demangled ?: bare,
				     function->is_plt && *bare != '.' ? "@plt" : "", NULL);
	return function->name;
}
