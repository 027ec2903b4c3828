#include "import/kube/volcano/volcano.h"

#include "base/quantity.h"

void
kube_read_volcano_queue(struct kube_reader *reader, void *object)
{
	static const char *const features[] = { "affinity", "priority" };
	const json_t *spec = kube_object(reader, reader->root, "spec");
	const char *state = kube_text(reader, reader->root, "status.state");
	struct kube_volcano_queue *queue = object;

	queue->parent = kube_sym(reader, spec, "parent");
	queue->weight = kube_count(reader, spec, "weight", 1);
	queue->capability = kube_amounts(reader, spec, "capability", CL_SATURATE);
	queue->deserved = kube_amounts(reader, spec, "deserved", CL_SATURATE);
	queue->closed = *state && !kube_text_is(reader, reader->root, "status.state", "Open");
	for (size_t i = 0; i < CL_COUNT(features); i++)
		if (kube_is_set(reader, spec, features[i]))
			queue->unmodelled = cl_syms_with(queue->unmodelled, cl_intern(features[i]));
	queue->guarantee = kube_amounts(reader, spec, "guarantee.resource", CL_SATURATE);
	queue->unreclaimable = !kube_flag(reader, spec, "reclaimable", true);
	/* Volcano takes a capability of no CPU or memory for no limit. */
	for (size_t resource = CL_CPU; resource <= CL_MEMORY; resource++)
		if (!cl_amount_or(queue->capability, resource, 0))
			queue->capability = cl_amounts_with(queue->capability, resource, CL_UNSET);
}

static struct kube_volcano_queue *
parent_of(const struct kube *kube, const struct kube_volcano_queue *queue)
{
	return kube_volcano_queue(kube, queue->parent);
}

/* Returns the queue's parent, which is added if the input lacks it. */
static struct kube_volcano_queue *
imply_parent(struct kube *kube, const struct kube_volcano_queue *queue)
{
	struct kube_volcano_queue parent = { .meta = queue->meta, .weight = 1 };

	parent.meta.name = parent.meta.self.id = queue->parent;
	parent.meta.excerpt = NULL;
	if (!parent_of(kube, queue))
		kube_store(kube, KUBE_VOLCANO_QUEUES,
		           cl_arena_copy(&kube->arena, &parent, sizeof(parent)), false);
	return parent_of(kube, queue);
}

static void
name_tenant(struct kube_volcano *volcano, size_t place)
{
	struct kube_volcano_queue *queue = volcano->kube->tables[KUBE_VOLCANO_QUEUES].at[place];
	const struct cl_model *model = cl_import_model(volcano->kube->import);
	cl_sym apart = cl_internf(KUBE_VOLCANO "/%s", cl_name(queue->meta.name));

	queue->tenant = cl_map_get(&volcano->kube->queue_names, queue->meta.name) ||
	                                cl_model_find(model, CL_KIND_TENANT, apart) != CL_NONE
	                        ? apart
	                        : queue->meta.name;
	cl_map_put(&volcano->kube->queue_names, queue->tenant);
	*cl_map_put(&volcano->by_tenant, queue->tenant) = place + 1;
}

int
kube_relate_volcano_queues(struct kube_volcano *volcano, struct cl_error *err)
{
	struct kube *kube = volcano->kube;
	bool has_peers = kube->tables[KUBE_VOLCANO_QUEUES].count > 1;

	for (size_t i = 0; i < kube->tables[KUBE_VOLCANO_QUEUES].count; i++) {
		struct kube_volcano_queue *queue = kube->tables[KUBE_VOLCANO_QUEUES].at[i];

		if (!queue->parent && (has_peers || queue->deserved.count) &&
		    !kube_sym_is(queue->meta.name, "root"))
			queue->parent = cl_intern("root");
		if (queue->parent)
			imply_parent(kube, queue)->has_children = true;
		name_tenant(volcano, i);
	}
	KUBE_EACH (const struct kube_volcano_queue, queue, kube, KUBE_VOLCANO_QUEUES) {
		int depth = 0;

		for (const struct kube_volcano_queue *at = queue; at; at = parent_of(kube, at))
			if (depth++ > CL_MAX_DEPTH) {
				cl_error_set(err,
				             "spec.parent: a cycle, or deeper than the limit of %d",
				             CL_MAX_DEPTH);
				return kube_locate_error(&queue->meta, err);
			}
	}
	return 0;
}

/* Lists the queue under itself and each ancestor, and lets the top one lend without limit. */
static void
climb(struct kube *kube, struct kube_volcano_queue *queue, struct kube_index *below)
{
	struct kube_volcano_queue *top = queue;

	for (; kube_index_add(below, top->meta.name, queue), top->parent;
	     top = parent_of(kube, top))
		continue;
	if (!queue->has_children)
		top->lent = kube_amounts_or(top->lent,
		                            kube_amounts_each_at(queue->deserved, CL_UNLIMITED));
}

/* What it deserves is its own, and it may borrow up to its capability. */
static void
write_leaf(struct cl_text *out, const struct kube_volcano_queue *queue)
{
	cl_amounts quota = kube_amounts_or(queue->deserved, queue->capability);
	cl_amounts borrow = { 0 }, lend = { 0 };

	CL_EACH (cap, queue->capability) {
		cl_qty own = CL_MIN(cl_amount_or(quota, cap->resource, 0), cap->value);

		quota = cl_amounts_with(quota, cap->resource, own);
		borrow = cl_amounts_with(borrow, cap->resource, cap->value - own);
		if (cl_amount_or(queue->deserved, cap->resource, CL_UNSET) == CL_UNSET)
			lend = cl_amounts_with(lend, cap->resource, 0);
	}
	kube_write_amounts(out, "quota", quota);
	if (queue->parent) {
		kube_write_amounts(out, "borrow", borrow);
		kube_write_amounts(out, "lend", lend);
	}
}

static void
write_preemption(struct cl_text *out, const struct kube_volcano_queue *queue,
                 const struct kube_volcano_config *config)
{
	cl_json_object(out, "preempt");
	cl_json_bool(out, "confined", true);
	if (config->is_assumed)
		cl_json_bool(out, "assumed", true);
	if (config->keep_min)
		cl_json_string(out, "keep_min",
		               config->keep_min == CL_KEEP_MIN_WITHIN ? "within" : "always");
	if (!config->preempts)
		cl_json_string(out, "within", "never");
	if (config->reclaims && queue->deserved.count)
		cl_json_string(out, "reclaim", "any");
	if (queue->unreclaimable)
		cl_json_bool(out, "reclaimable", false);
	kube_write_amounts(out, "guarantee", queue->guarantee);
	cl_json_object_end(out);
}

/* A parent's quota adds to its children's, so its capability is a limit over them instead. */
static int
emit_capability(struct kube *kube, const struct kube_volcano_queue *queue,
                const struct kube_index *below, struct cl_error *err)
{
	cl_sym_vec names = { 0 };

	KUBE_EACH_UNDER (const struct kube_volcano_queue, each, below, queue->meta.name)
		CL_PUSH(names, each->tenant);
	cl_write_start(&kube->out, "limit",
	               cl_internf("capability of Queue %s", cl_name(queue->meta.name)));
	kube_write_selector(&kube->out, "match",
	                    kube_select_among("@tenant", kube_syms_take(&names)));
	kube_write_amounts(&kube->out, "max", queue->capability);
	return kube_emit(kube, &queue->meta, err);
}

static int
emit_queue(const struct kube_volcano *volcano, struct kube_volcano_queue *queue,
           const struct kube_index *below, struct cl_error *err)
{
	struct kube *kube = volcano->kube;
	struct cl_text *out = &kube->out;

	cl_write_start(out, "tenant", queue->tenant);
	cl_write_sym(out, "parent", queue->parent ? parent_of(kube, queue)->tenant : 0);
	cl_json_integer(out, "weight", CL_MAX(queue->weight, 1));
	if (queue->has_children) {
		kube_write_amounts(out, "quota", queue->lent);
	} else {
		write_leaf(out, queue);
		write_preemption(out, queue, &volcano->config);
		CL_EACH (rule, volcano->config.unmodelled)
			cl_unmodelled_add(&queue->unmodelled, *rule);
	}
	if (queue->is_derived)
		cl_json_integer(out, "sized_for", volcano->nodes);
	cl_write_syms(out, "unmodelled", queue->unmodelled);
	if (kube_emit(kube, &queue->meta, err) < 0)
		return -1;
	return queue->has_children && queue->capability.count
	               ? emit_capability(kube, queue, below, err)
	               : 0;
}

/* Anything new of Volcano's changes what the queues of an earlier import are left with. */
static bool
has_news(const struct kube *kube)
{
	static const enum kube_table tables[] = { KUBE_VOLCANO_QUEUES, KUBE_VOLCANO_CONFIGS };

	for (size_t i = 0; i < CL_COUNT(tables); i++)
		KUBE_EACH (const struct kube_meta, meta, kube, tables[i])
			if (!meta->recalled)
				return true;
	KUBE_EACH (const struct kube_pod, pod, kube, KUBE_PODS)
		if (!pod->meta.recalled && pod->grouped)
			return true;
	return false;
}

int
kube_emit_volcano_queues(struct kube_volcano *volcano, struct cl_error *err)
{
	struct kube *kube = volcano->kube;
	struct kube_index below = { 0 };
	int status = 0;

	if (!has_news(kube))
		return 0;
	KUBE_EACH (struct kube_volcano_queue, queue, kube, KUBE_VOLCANO_QUEUES)
		climb(kube, queue, &below);
	KUBE_EACH (const struct kube_volcano_queue, queue, kube, KUBE_VOLCANO_QUEUES) {
		struct kube_volcano_queue anew = *queue;

		anew.meta.recalled = false;
		if (status == 0)
			status = emit_queue(volcano, &anew, &below, err);
	}
	kube_index_free(&below);
	return status;
}
