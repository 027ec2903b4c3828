/* What a pod's claims mean for its placement. */
#include "import/kube/admission.h"
#include "import/kube/volume.h"

enum {
	MAX_ALTERNATIVES = 256,
	NO_ATTACH_LIMIT = 1000000, /* a node's capacity must be a number */
};

cl_sym
kube_attach_resource(cl_sym driver)
{
	return kube_format("attachable-volumes-csi-%s", cl_name(driver));
}

void
kube_prepare_volumes(struct kube *kube)
{
	struct kube_storage *storage = &kube->storage;

	/* Of several defaults, the newest applies. */
	KUBE_EACH (struct kube_storage_class, class, kube, KUBE_STORAGE_CLASSES)
		if (class->is_default &&
		    (!storage->default_class ||
		     class->meta.created > storage->default_class->meta.created))
			storage->default_class = class;
	KUBE_EACH (struct kube_volume, volume, kube, KUBE_VOLUMES) {
		struct kube_claim *claim =
			kube_find(kube, KUBE_CLAIMS, "PersistentVolumeClaim", volume->claim);

		if (!volume->claim)
			kube_index_add(&storage->free_volumes, volume->class, volume);
		else if (claim && !claim->volume)
			claim->volume = volume->meta.name;
	}
	KUBE_EACH (const struct kube_csi_node, node, kube, KUBE_CSI_NODES)
		if (kube_find(kube, KUBE_NODES, "Node", node->meta.name))
			CL_EACH (limit, node->limits)
				if (!cl_amount_or(storage->drivers, limit->resource, 0))
					storage->drivers =
						cl_amounts_with(storage->drivers, limit->resource,
					                        NO_ATTACH_LIMIT * CL_UNIT);
}

cl_amounts
kube_attach_limits(const struct kube *kube, cl_sym name)
{
	const struct kube_csi_node *node = kube_find(kube, KUBE_CSI_NODES, "CSINode", name);

	return node ? kube_amounts_or(node->limits, kube->storage.drivers) : kube->storage.drivers;
}

static void
note_volume_label(struct kube_job *job, cl_sym key)
{
	if (!cl_syms_have(CL_SYMS(job->volume_labels), key))
		CL_PUSH(job->volume_labels, key);
}

static void
confine(struct kube_job *job, cl_selectors nodes)
{
	CL_EACH (selector, nodes)
		for (size_t i = 0; *selector && i < (*selector)->all.count; i++)
			note_volume_label(job, (*selector)->all.at[i].key);
	if (job->spec.require.count * nodes.count > MAX_ALTERNATIVES && job->spec.require.count > 1)
		kube_cannot_model(
			job, cl_intern("the node affinity of a volume, which has too many terms"));
	else
		job->spec.require = kube_select_product(job->spec.require, nodes);
}

/* Pods on one node that share a claim share its attachment. */
static void
attach(struct kube *kube, struct kube_job *job, cl_sym claim, cl_sym driver)
{
	cl_id resource = cl_resource_find(cl_name(kube_attach_resource(driver)));

	if (!cl_amount_or(kube->storage.drivers, resource, 0))
		return;
	if (job->pod->node &&
	    (*cl_map_put(&kube->storage.attached, cl_pair(job->pod->node, claim)))++)
		return;
	job->attached = cl_amounts_with(job->attached, resource,
	                                cl_amount_or(job->attached, resource, 0) + CL_UNIT);
}

static void
mount_bound(struct kube *kube, struct kube_job *job, const struct kube_claim *claim)
{
	const struct kube_volume *volume =
		kube_find(kube, KUBE_VOLUMES, "PersistentVolume", claim->volume);

	if (!volume) {
		kube_cannot_model(job, kube_missing("PersistentVolume", claim->volume));
		return;
	}
	confine(job, volume->nodes);
	attach(kube, job, claim->meta.self.id, volume->driver);
}

static cl_selectors
find_free_nodes(const struct kube *kube, cl_sym class, cl_qty bytes)
{
	CL_VEC(const struct cl_selector *) terms = { 0 };
	cl_selectors nodes;

	KUBE_EACH_UNDER (const struct kube_volume, volume, &kube->storage.free_volumes, class) {
		if (volume->bytes < bytes)
			continue;
		if (!volume->nodes.count) {
			CL_VEC_FREE(terms);
			return volume->nodes; /* Every node reaches this one. */
		}
		CL_EACH (term, volume->nodes)
			CL_PUSH(terms, *term);
	}
	nodes = kube_select_any((cl_selectors){ terms.at, terms.count });
	CL_VEC_FREE(terms);
	return nodes;
}

/* The nodes that can reach an unclaimed volume of this class and size. */
static cl_selectors
free_nodes(struct kube *kube, cl_sym class, cl_qty bytes)
{
	struct kube_storage *storage = &kube->storage;
	int64_t question[] = { class, bytes };
	uint64_t *known =
		cl_map_put(&storage->answer_of, (uintptr_t)cl_share(question, sizeof(question)));

	if (!*known) {
		CL_PUSH(storage->answers, find_free_nodes(kube, class, bytes));
		*known = storage->answers.count;
	}
	return storage->answers.at[*known - 1];
}

static void
mount_unbound(struct kube *kube, struct kube_job *job, const struct kube_claim *claim)
{
	cl_sym name = claim->wants.class;
	struct kube_storage_class *class =
		name ? kube_find(kube, KUBE_STORAGE_CLASSES, "StorageClass", name)
		     : kube->storage.default_class;

	if (claim->meta.live && (class ? !class->waits_for_pod : name == cl_intern(""))) {
		kube_refuse(kube, job, KUBE_WAIT,
		            kube_format("PersistentVolumeClaim %s is not bound",
		                        cl_name(claim->meta.self.id)));
	} else if (!class && name != cl_intern("")) {
		kube_cannot_model(job, name ? kube_missing("StorageClass", name)
		                            : cl_intern("no default StorageClass is in the input"));
	} else if (!class || kube_sym_is(class->provisioner, "kubernetes.io/no-provisioner")) {
		cl_sym key = class ? class->meta.name : name;

		confine(job, free_nodes(kube, key, claim->wants.bytes));
		if ((*cl_map_put(&kube->storage.drawn_on, key))++ || claim->picky)
			kube_cannot_model(
				job,
				kube_format("which free volume PersistentVolumeClaim %s would get",
			                    cl_name(claim->meta.self.id)));
	} else {
		confine(job, class->nodes);
		if (claim->selected_node)
			confine(job,
			        kube_select_only(kube_select_one("@name", claim->selected_node)));
		attach(kube, job, claim->meta.self.id, class->provisioner);
	}
}

static void
mount(struct kube *kube, struct kube_job *job, const struct kube_mount *wanted)
{
	const struct kube_meta *pod = &job->pod->meta;
	cl_sym id = wanted->ephemeral
	                    ? kube_format("%s-%s", cl_name(pod->self.id), cl_name(wanted->claim))
	                    : kube_qualify(pod->namespace, wanted->claim);
	const struct kube_claim *claim = kube_find(kube, KUBE_CLAIMS, "PersistentVolumeClaim", id);
	struct kube_claim fresh = { .meta.self.id = id, .wants = *wanted };

	if (!claim && (!wanted->has_template || job->pod->node)) {
		kube_cannot_model(job, kube_missing("PersistentVolumeClaim", id));
		return;
	}
	if (!claim)
		claim = &fresh;
	if (claim->one_pod)
		kube_index_add(&kube->storage.sole_users, id, (void *)job->pod);
	if (claim->unusable)
		kube_refuse(kube, job, KUBE_WAIT,
		            kube_format("PersistentVolumeClaim %s is lost or being deleted",
		                        cl_name(id)));
	if (claim->volume)
		mount_bound(kube, job, claim);
	else
		mount_unbound(kube, job, claim);
}

void
kube_mount_volumes(struct kube *kube, struct kube_job *job)
{
	if (job->pod->state < CL_COMPLETED)
		CL_EACH (wanted, job->spec.mounts)
			mount(kube, job, wanted);
}

int
kube_emit_claim_limits(struct kube *kube, struct cl_error *err)
{
	KUBE_EACH (const struct kube_claim, claim, kube, KUBE_CLAIMS) {
		cl_sym_vec users = { 0 };
		cl_syms names;

		KUBE_EACH_UNDER (const struct kube_pod, pod, &kube->storage.sole_users,
		                 claim->meta.self.id)
			CL_PUSH(users, pod->meta.self.id);
		names = kube_syms_take(&users);
		if (names.count < 2)
			continue;
		kube_write_start(
			&kube->out, "limit",
			kube_format("ReadWriteOncePod claim %s", cl_name(claim->meta.self.id)));
		kube_write_selector(&kube->out, "match", kube_select_among("@name", names));
		cl_json_integer(&kube->out, "max_running", 1);
		if (kube_emit(kube, &claim->meta, err) < 0)
			return -1;
	}
	return 0;
}
