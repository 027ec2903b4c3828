/* Where manifests go that name no namespace, when nobody has said. */
#include "import/kube/read/controller.h"

static void
find_workloads(const struct kube *kube, struct cl_map *names)
{
	KUBE_EACH (const struct kube_meta, meta, kube, KUBE_CONTROLLERS)
		if (meta->unplaced)
			cl_map_put(names, cl_pair(meta->self.kind, meta->name));
	KUBE_EACH (const struct kube_autoscaler, autoscaler, kube, KUBE_AUTOSCALERS)
		if (autoscaler->meta.unplaced)
			cl_map_put(names, cl_pair(autoscaler->target_kind, autoscaler->target));
}

/* The object is such a workload, or belongs to one. */
static bool
shows_workload(const struct cl_map *names, const struct kube_meta *meta)
{
	const char *owner = meta->owner.id ? strchr(cl_name(meta->owner.id), '/') + 1 : "";
	const char *dash = strrchr(owner, '-');

	if (cl_map_get(names, cl_pair(meta->self.kind, meta->name)) ||
	    cl_map_get(names, cl_pair(meta->owner.kind, cl_sym_find(owner))))
		return true;
	/* A Deployment names its ReplicaSets NAME-HASH. */
	return dash && kube_sym_is(meta->owner.kind, "ReplicaSet") &&
	       kube_sym_is(kube_hash_label(meta->labels), dash + 1) &&
	       cl_map_get(names, cl_pair(cl_intern("Deployment"),
	                                 cl_intern_bytes(owner, (size_t)(dash - owner))));
}

/* Those other than default in which a workload of the release is live. */
static cl_syms
find_namespaces(const struct kube *kube)
{
	struct cl_map names = { 0 };
	cl_sym_vec found = { 0 };

	find_workloads(kube, &names);
	CL_EACH (each, kube->given) {
		const struct kube_meta *meta = *each;

		if (names.count && meta->live && !kube_sym_is(meta->namespace, "default") &&
		    (meta->table == KUBE_CONTROLLERS || meta->table == KUBE_PODS) &&
		    shows_workload(&names, meta))
			CL_PUSH(found, meta->namespace);
	}
	cl_map_free(&names);
	kube_syms_sort(&found);
	return kube_syms_take(&found);
}

static struct cl_origin
first_unplaced(const struct kube *kube)
{
	CL_EACH (each, kube->given)
		if ((*each)->unplaced)
			return (*each)->origin;
	return kube->first;
}

static int
refuse_several(const struct kube *kube, cl_syms namespaces, struct cl_error *err)
{
	struct cl_text list = { 0 };

	CL_EACH (name, namespaces)
		cl_text_printf(&list, "%s%s", list.count ? ", " : "", cl_name(*name));
	cl_error_set(err,
	             "metadata.namespace: missing, and workloads of these names are in several; "
	             "choose with --namespace: %s",
	             list.at);
	cl_text_free(&list);
	return cl_error_at(err, first_unplaced(kube));
}

/* A name decides what a manifest is applied over, so every object is stored afresh. */
static int
move_release(struct kube *kube, cl_sym namespace, struct cl_error *err)
{
	size_t count = kube->given.count;

	kube->release_namespace = namespace;

	CL_EACH (each, kube->given) {
		*cl_map_put(&kube->by_ref, kube_ref_key((*each)->self)) = 0;
		kube->tables[(*each)->table].count = 0;
		(*each)->before = NULL;
		if ((*each)->unplaced)
			kube_place(*each, namespace);
	}
	kube->given.count = 0;
	for (size_t i = 0; i < count; i++)
		if (kube_keep(kube, kube->given.at[i], err) < 0)
			return -1;
	return 0;
}

int
kube_place_release(struct kube *kube, struct cl_error *err)
{
	const struct cl_import_options *options = &kube->import->options;
	cl_syms found = find_namespaces(kube);
	cl_sym doubt = 0;

	if (found.count != 1)
		return found.count ? refuse_several(kube, found, err) : 0;
	if (options->keeps_default && options->keeps_default(options->context, &doubt))
		return 0;
	cl_import_warn(kube->import, first_unplaced(kube),
	               cl_name(cl_internf("manifests with no namespace are placed in %s, where "
	                                  "their workloads are, and judged in default too; "
	                                  "--namespace chooses one",
	                                  cl_name(found.at[0]))));
	if (doubt)
		CL_PUSH(kube->unmodelled, doubt);
	return move_release(kube, found.at[0], err);
}
