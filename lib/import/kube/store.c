/* The objects that have been read, kept until the last file: storing, finding and freeing them. */
#include "import/kube/kube.h"

void
kube_open(struct kube *kube, struct cl_import *import, struct cl_origin origin)
{
	if (kube->first.file)
		return;
	kube->import = import;
	kube->first = origin;
	kube->latest = CL_UNSET;
}

void *
kube_store(struct kube *kube, enum kube_table table, void *object, bool replace)
{
	const struct kube_meta *meta = object;
	uint64_t *place = cl_map_put(&kube->by_ref, kube_ref_key(meta->self));

	if (!*place) {
		CL_PUSH(kube->tables[table], object);
		*place = kube->tables[table].count;
		return NULL;
	}
	void *earlier = kube->tables[table].at[*place - 1];
	if (replace)
		kube->tables[table].at[*place - 1] = object;
	return earlier;
}

enum age { RECALLED, LIVE, MANIFEST };

static enum age
age_of(const struct kube_meta *meta)
{
	return meta->recalled ? RECALLED : meta->live ? LIVE : MANIFEST;
}

static bool
is_duplicate(const struct kube_meta *meta, const struct kube_meta *earlier)
{
	if (meta->recalled || earlier->recalled)
		return false;
	return meta->live == earlier->live || (earlier->before && !earlier->before->recalled) ||
	       meta->table <= KUBE_PODS || meta->table == KUBE_USAGE;
}

int
kube_keep(struct kube *kube, struct kube_meta *meta, struct cl_error *err)
{
	struct kube_meta *older = kube_find_ref(kube, meta->table, meta->self), *newer = meta;

	if (older && is_duplicate(meta, older)) {
		cl_error_set(err, "duplicate name; the first is at %s:%zu", older->origin.file,
		             older->origin.line);
		return kube_locate_error(meta, err);
	}
	if (meta->table != KUBE_USAGE)
		CL_PUSH(kube->given, meta);
	if (older && age_of(older) > age_of(meta)) {
		newer = older;
		older = meta;
	}
	if (older && age_of(newer) == MANIFEST) {
		newer->before = older;
		/* Applying a claim leaves it bound. */
		if ((meta->table == KUBE_CLAIMS || kube_sym_is(meta->self.kind, "ResourceClaim")) &&
		    older->live)
			newer = older;
	}
	kube_store(kube, meta->table, newer, true);
	return 0;
}

void
kube_place(struct kube_meta *meta, cl_sym namespace)
{
	if (meta->owner.id)
		meta->owner.id =
			kube_qualify(namespace, cl_intern(cl_name(meta->owner.id) +
		                                          strlen(cl_name(meta->namespace)) + 1));
	meta->namespace = namespace;
	meta->self.id = kube_qualify(namespace, meta->name);
}

void *
kube_find_ref(const struct kube *kube, enum kube_table table, struct kube_ref ref)
{
	const uint64_t *place = cl_map_get(&kube->by_ref, kube_ref_key(ref));

	if (!place || !*place || *place > kube->tables[table].count)
		return NULL;
	/* An owner may be of any kind, so the place may be one in another table. */
	struct kube_meta *meta = kube->tables[table].at[*place - 1];
	return kube_ref_key(meta->self) == kube_ref_key(ref) ? meta : NULL;
}

void *
kube_find(const struct kube *kube, enum kube_table table, const char *kind, cl_sym id)
{
	if (!id || !kube->tables[table].count)
		return NULL;
	return kube_find_ref(kube, table, (struct kube_ref){ cl_sym_find(kind), id });
}

static void
close_storage(struct kube_storage *storage)
{
	kube_index_free(&storage->free_volumes);
	kube_index_free(&storage->rwop_users);
	cl_map_free(&storage->attached);
	cl_map_free(&storage->offered_classes);
	kube_index_free(&storage->kept_volumes);
	kube_index_free(&storage->users);
	cl_map_free(&storage->slots);
	cl_map_free(&storage->sharers);
	cl_map_free(&storage->suitable_index);
	CL_VEC_FREE(storage->suitable);
}

void
kube_close(void *state)
{
	struct kube *kube = state;

	for (size_t i = 0; i < KUBE_TABLES; i++)
		CL_VEC_FREE(kube->tables[i]);
	cl_map_free(&kube->by_ref);
	cl_map_free(&kube->node_keys);
	cl_map_free(&kube->images);
	cl_map_free(&kube->namespace_set_of);
	CL_VEC_FREE(kube->namespace_sets);
	CL_VEC_FREE(kube->unmodelled);
	kube_index_free(&kube->services);
	kube_index_free(&kube->leaving);
	kube_index_free(&kube->quotas);
	kube_index_free(&kube->limit_ranges);
	kube_index_free(&kube->workloads);
	kube_index_free(&kube->owned);
	cl_map_free(&kube->hashes);
	kube_index_free(&kube->samples);
	CL_VEC_FREE(kube->given);
	cl_map_free(&kube->with_live_pods);
	cl_map_free(&kube->queue_names);
	CL_VEC_FREE(kube->profiles);
	cl_map_free(&kube->profile_places);
	close_storage(&kube->storage);
	kube_index_free(&kube->devices.slices);
	kube_index_free(&kube->devices.pools);
	kube_index_free(&kube->devices.surveys);
	cl_map_free(&kube->devices.held);
	cl_text_free(&kube->out);
	cl_arena_free(&kube->arena);
}

void
kube_index_add(struct kube_index *index, uint64_t key, void *item)
{
	uint64_t *ends = cl_map_put(&index->ends, key);
	uint32_t first = (uint32_t)(*ends >> 32), last = (uint32_t)*ends, added;

	CL_PUSH(index->links, (struct kube_link){ .object = item });
	added = (uint32_t)index->links.count;
	if (last)
		index->links.at[last - 1].next = added;
	*ends = cl_pair(first ? first : added, added);
}

const struct kube_link *
kube_index_first(const struct kube_index *index, uint64_t key)
{
	const uint64_t *ends = cl_map_get(&index->ends, key);

	return ends ? &index->links.at[(*ends >> 32) - 1] : NULL;
}

const struct kube_link *
kube_index_next(const struct kube_index *index, const struct kube_link *link)
{
	return link->next ? &index->links.at[link->next - 1] : NULL;
}

void
kube_index_free(struct kube_index *index)
{
	cl_map_free(&index->ends);
	CL_VEC_FREE(index->links);
}

void
kube_warn(struct kube *kube, const struct kube_meta *meta, const char *format, ...)
{
	struct cl_error message;
	va_list arguments;

	if (meta->recalled)
		return;
	va_start(arguments, format);
	vsnprintf(message.text, sizeof(message.text), format, arguments);
	va_end(arguments);
	cl_error_prefix(&message, "%s %s", cl_name(meta->self.kind), cl_name(meta->self.id));
	cl_import_warn(kube->import, meta->origin, message.text);
}

int
kube_locate_error(const struct kube_meta *meta, struct cl_error *err)
{
	return cl_error_prefix(err, "%s:%zu: %s%s%s", meta->origin.file, meta->origin.line,
	                       cl_name(meta->self.kind), meta->self.id ? " " : "",
	                       cl_name(meta->self.id));
}

int
kube_emit(struct kube *kube, const struct kube_meta *meta, struct cl_error *err)
{
	cl_json_object_end(&kube->out);
	int status =
		meta->recalled ? 0 : cl_import_record(kube->import, &kube->out, meta->origin, err);
	cl_text_clear(&kube->out);
	return status;
}

bool
kube_has_node(const struct kube *kube, cl_sym name)
{
	return cl_model_has_node(cl_import_model(kube->import), name);
}
