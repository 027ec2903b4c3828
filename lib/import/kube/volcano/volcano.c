#include "import/kube/volcano/volcano.h"

#include "base/quantity.h"

void
kube_read_volcano_queue(struct kube_reader *reader, void *object)
{
	static const char *const features[] = { "affinity", "guarantee.resource", "priority" };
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
	if (queue->deserved.count && !kube_flag(reader, spec, "reclaimable", true))
		queue->unmodelled = cl_syms_with(queue->unmodelled, cl_intern("reclaimable false"));
	/* Volcano takes a capability of no CPU or memory for no limit. */
	for (size_t resource = CL_CPU; resource <= CL_MEMORY; resource++)
		if (!cl_amount_or(queue->capability, resource, 0))
			queue->capability = cl_amounts_with(queue->capability, resource, CL_UNSET);
	if (!queue->parent && queue->deserved.count && !kube_sym_is(queue->meta.name, "root"))
		queue->parent = cl_intern("root");
}

static struct kube_volcano_queue *
parent_of(const struct kube *kube, const struct kube_volcano_queue *queue)
{
	return kube_find(kube, KUBE_VOLCANO_QUEUES, "Queue", queue->parent);
}

static void
imply_parents(struct kube *kube)
{
	for (size_t i = 0; i < kube->tables[KUBE_VOLCANO_QUEUES].count; i++) {
		const struct kube_volcano_queue *queue = kube->tables[KUBE_VOLCANO_QUEUES].at[i];
		struct kube_volcano_queue parent = { .meta = queue->meta, .weight = 1 };

		parent.meta.name = parent.meta.self.id = queue->parent;
		if (queue->parent && !parent_of(kube, queue))
			kube_store(kube, KUBE_VOLCANO_QUEUES,
			           cl_arena_copy(&kube->arena, &parent, sizeof(parent)), false);
		if (queue->parent)
			parent_of(kube, queue)->has_children = true;
	}
}

/* Lists the queue under itself and each ancestor, and lets the top one lend without limit. */
static int
climb(struct kube *kube, struct kube_volcano_queue *queue, struct kube_index *below,
      struct cl_error *err)
{
	struct kube_volcano_queue *top = queue;

	for (int depth = 0; kube_index_add(below, top->meta.name, queue), top->parent; depth++) {
		if (depth == CL_MAX_DEPTH) {
			cl_error_set(err, "spec.parent: a cycle, or deeper than the limit of %d",
			             CL_MAX_DEPTH);
			return kube_locate_error(&queue->meta, err);
		}
		top = parent_of(kube, top);
	}
	if (!queue->has_children)
		top->lent = kube_amounts_or(top->lent,
		                            kube_amounts_each_at(queue->deserved, CL_UNLIMITED));
	return 0;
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
	if (queue->deserved.count) {
		cl_json_object(out, "preempt");
		cl_json_string(out, "reclaim", "any");
		cl_json_object_end(out);
	}
}

/* A parent's quota adds to its children's, so its capability is a limit over them instead. */
static int
emit_capability(struct kube *kube, const struct kube_volcano_queue *queue,
                const struct kube_index *below, struct cl_error *err)
{
	cl_sym_vec names = { 0 };

	KUBE_EACH_UNDER (const struct kube_meta, each, below, queue->meta.name)
		CL_PUSH(names, each->name);
	cl_write_start(&kube->out, "limit",
	               cl_internf("capability of Queue %s", cl_name(queue->meta.name)));
	kube_write_selector(&kube->out, "match",
	                    kube_select_among("@tenant", kube_syms_take(&names)));
	kube_write_amounts(&kube->out, "max", queue->capability);
	return kube_emit(kube, &queue->meta, err);
}

static int
emit_queue(struct kube *kube, const struct kube_volcano_queue *queue,
           const struct kube_index *below, struct cl_error *err)
{
	struct cl_text *out = &kube->out;

	cl_map_put(&kube->queue_names, queue->meta.name);
	cl_write_start(out, "tenant", queue->meta.name);
	cl_write_sym(out, "parent", queue->parent);
	cl_json_integer(out, "weight", CL_MAX(queue->weight, 1));
	if (queue->has_children)
		kube_write_amounts(out, "quota", queue->lent);
	else
		write_leaf(out, queue);
	cl_write_syms(out, "unmodelled", queue->unmodelled);
	if (kube_emit(kube, &queue->meta, err) < 0)
		return -1;
	return queue->has_children && queue->capability.count
	               ? emit_capability(kube, queue, below, err)
	               : 0;
}

int
kube_emit_volcano_queues(struct kube *kube, struct cl_error *err)
{
	struct kube_index below = { 0 };
	int status = 0;

	imply_parents(kube);
	KUBE_EACH (struct kube_volcano_queue, queue, kube, KUBE_VOLCANO_QUEUES)
		if (status == 0)
			status = climb(kube, queue, &below, err);
	KUBE_EACH (const struct kube_volcano_queue, queue, kube, KUBE_VOLCANO_QUEUES)
		if (status == 0)
			status = emit_queue(kube, queue, &below, err);
	kube_index_free(&below);
	return status;
}
