// SPDX-License-Identifier: GPL-2.0-or-later
#include <unistd.h>

#include "capture/file_id.h"
#include "image/elf_file.h"
#include "image/identity.h"

struct identities {
	GHashTable *on_disk; /* by path: the struct file_id of what is there now */
	GPtrArray *embedded; /* of GBytes, which the next two point to */
	GHashTable *unclaimed; /* by path */
	GHashTable *claimed; /* by inode and path */
};

struct identities *unskew_identities_new(void)
{
	struct identities *identities = g_new(struct identities, 1);

	*identities = (struct identities){
		.on_disk = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
		.embedded = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref),
		.unclaimed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.claimed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
	};
	return identities;
}

void unskew_identities_free(struct identities *identities)
{
	g_hash_table_unref(identities->on_disk);
	g_hash_table_unref(identities->unclaimed);
	g_hash_table_unref(identities->claimed);
	g_ptr_array_unref(identities->embedded);
	g_free(identities);
}

void unskew_identities_embed(struct identities *identities, const struct binary_record *record)
{
	GBytes *bytes = g_bytes_new(record->data, record->size);

	g_ptr_array_add(identities->embedded, bytes);
	g_hash_table_insert(identities->unclaimed, g_strdup(record->path), bytes);
}

static char *inode_key(const struct mapping_record *mapping)
{
	return g_strdup_printf("%" PRIx64 " %" PRIx64 " %x %s", mapping->device, mapping->inode,
			       mapping->code_sum ?: mapping->generation, mapping->path);
}

static GBytes *embedded_for(struct identities *identities, const struct mapping_record *mapping)
{
	GBytes *bytes = g_hash_table_lookup(identities->unclaimed, mapping->path);
	g_autofree char *key = inode_key(mapping);

	if (!bytes)
		return g_hash_table_lookup(identities->claimed, key);
	g_hash_table_remove(identities->unclaimed, mapping->path);
	g_hash_table_insert(identities->claimed, g_steal_pointer(&key), bytes);
	return bytes;
}

static const struct file_id *file_at(struct identities *identities, const char *path)
{
	struct file_id *file = g_hash_table_lookup(identities->on_disk, path);
	int fd;

	if (file)
		return file;
	file = g_new0(struct file_id, 1);
	fd = unskew_open_regular(path);
	if (fd >= 0) {
		*file = unskew_file_id_of(fd);
		close(fd);
	}
	g_hash_table_insert(identities->on_disk, g_strdup(path), file);
	return file;
}

/* A copy of a capture was made in a moment, so nothing falls within its life. */
static bool is_during_recording(const struct mapping_record *mapping, u64 time)
{
	return time >= (mapping->capture_created ?: mapping->made_by) &&
	       time <= mapping->capture_written;
}

/* Whether the file at the path is the one that perf took the build-id from. */
static bool gave_build_id(const struct mapping_record *mapping)
{
	Elf *elf = unskew_elf_open(mapping->path);
	struct build_id id = elf ? unskew_elf_build_id(elf) : (struct build_id){};

	elf_end(elf);
	return unskew_build_id_equal(&id, &mapping->build_id);
}

/* On another machine, and for a copy, the inode says nothing, and the file is taken as it is. */
static enum suspicion suspicion_of(const struct file_id *file, const struct mapping_record *mapping)
{
	enum inode_match match = unskew_file_id_match(file, mapping);
	bool rewritten = match == INODE_SAME && mapping->made_by &&
			 file->modified > mapping->made_by;

	if (match == INODE_OTHER && is_during_recording(mapping, file->changed) &&
	    (!mapping->id_by_path || gave_build_id(mapping)))
		return SUSPECT_GONE;
	if (mapping->shared_path && match != INODE_SAME)
		return SUSPECT_ANY;
	if (mapping->id_by_path)
		return rewritten && file->modified <= mapping->capture_written ? SUSPECT_ANY :
										 SUSPECT_NONE;
	return rewritten || match == INODE_OTHER ? SUSPECT_AT_PATH : SUSPECT_NONE;
}

struct identity unskew_identity_of(struct identities *identities,
				   const struct mapping_record *mapping)
{
	struct identity identity = { .build_id = mapping->build_id, .code_sum = mapping->code_sum };

	if (mapping->build_id.size && !mapping->id_by_path)
		return identity;
	if (!mapping->superseded)
		identity.embedded = embedded_for(identities, mapping);
	if (identity.embedded || identity.code_sum || !mapping->inode)
		return identity;
	identity.suspicion = mapping->superseded ?
				     SUSPECT_GONE :
				     suspicion_of(file_at(identities, mapping->path), mapping);
	if (identity.suspicion == SUSPECT_GONE)
		identity.build_id = (struct build_id){};
	return identity;
}

char *unskew_identity_key(const struct identity *identity, const struct mapping_record *mapping)
{
	g_autofree char *id = unskew_build_id_text(&identity->build_id);
	g_autofree char *inode = identity->build_id.size ? NULL : inode_key(mapping);

	return g_strdup_printf("%s %d %p %s", id, identity->suspicion, identity->embedded,
			       inode ?: mapping->path);
}
