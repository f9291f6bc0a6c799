// SPDX-License-Identifier: GPL-2.0-or-later
#include <unistd.h>

#include "capture/perf/sections.h"

#define MAX_SECTION (64U << 20)
#define USED_FEATURES                                                          \
	(BIT(FEATURE_BUILD_ID) | BIT(FEATURE_OS_RELEASE) | BIT(FEATURE_ARCH) | \
	 BIT(FEATURE_CPU_NAME) | BIT(FEATURE_CPU_ID) | BIT(FEATURE_COMMAND) | BIT(FEATURE_EVENTS))

/* Returns NULL if the section is not wholly in the file, or with @error set if it is too large. */
static u8 *read_section(const struct reader *reader, struct perf_section section, struct cursor *in,
			GError **error)
{
	g_autofree u8 *bytes = NULL;

	*in = (struct cursor){ 0 };
	if (section.offset > reader->size || section.size > reader->size - section.offset)
		return NULL;
	if (section.size > MAX_SECTION) {
		unskew_fail(
			error,
			"a section of the perf.data header is past the limit of %u MiB; record it again with fewer events or tasks",
			MAX_SECTION >> 20);
		return NULL;
	}
	bytes = g_malloc(section.size + 1);
	if (pread(reader->fd, bytes, section.size, (off_t)section.offset) != (ssize_t)section.size)
		return NULL;
	*in = (struct cursor){ bytes, section.size, false };
	return g_steal_pointer(&bytes);
}

static struct perf_section cursor_section(struct cursor *in)
{
	u64 offset = cursor_u64(in);

	return (struct perf_section){ offset, cursor_u64(in) };
}

static void read_attrs(struct perf_header *header, const struct perf_file_header *file,
		       GError **error)
{
	u64 size = file->attr_size - sizeof(struct perf_section), ids_read = 0;
	struct cursor in, ids;
	g_autofree u8 *attrs = read_section(header->reader, file->attrs, &in, error);

	while (attrs && !*error && in.left && ids_read <= header->reader->size) {
		const void *attr = cursor_take(&in, 1, size);
		g_autofree u8 *id_bytes =
			read_section(header->reader, cursor_section(&in), &ids, error);

		ids_read += id_bytes ? ids.left : 0;
		unskew_perf_header_add_event(header, attr, size, ids);
	}
}

static void read_features(struct perf_header *header, const struct perf_file_header *file,
			  GError **error)
{
	struct perf_section place = { file->data.offset + file->data.size, 0 };
	g_autofree u8 *table = NULL;
	struct cursor entries, in;

	for (size_t i = 0; i < ARRAY_SIZE(file->features); i++)
		place.size += sizeof(place) * __builtin_popcountll(file->features[i]);
	table = read_section(header->reader, place, &entries, error);
	for (u32 feature = 0; feature < FEATURE_DIRECTORY && !*error; feature++) {
		g_autofree u8 *bytes = NULL;

		if (!(file->features[0] & BIT(feature)))
			continue;
		place = cursor_section(&entries);
		if (!(USED_FEATURES & BIT(feature)))
			continue;
		bytes = read_section(header->reader, place, &in, error);
		if (table && bytes)
			unskew_perf_header_add_feature(header, feature, &in);
		else
			unskew_reader_warn(
				header->reader,
				"the end of the file is missing, and its build-ids and event names with it");
	}
}

bool unskew_perf_sections_read(struct perf_header *header, u64 *data_end, GError **error)
{
	struct reader *reader = header->reader;
	struct perf_file_header file;

	if (pread(reader->fd, &file, sizeof(file), 0) != sizeof(file) ||
	    file.attr_size < PERF_ATTR_SIZE_VER0 || file.data.offset > reader->size ||
	    file.data.size > INT64_MAX)
		return unskew_fail(error, "the perf.data header is damaged; record it again");
	header->is_directory = file.features[0] & BIT(FEATURE_DIRECTORY);
	read_attrs(header, &file, error);
	if (*error)
		return false;
	if (!header->attrs->len)
		return unskew_fail(error, "the perf.data header lists no event; record it again");
	if (file.data.size)
		read_features(header, &file, error);
	else
		unskew_reader_warn(
			reader,
			"perf never finished this file; its records are read, but it has no table of build-ids");
	*data_end = file.data.size ? file.data.offset + file.data.size : 0;
	reader->position = file.data.offset;
	lseek(reader->fd, (off_t)file.data.offset, SEEK_SET);
	return !*error;
}
