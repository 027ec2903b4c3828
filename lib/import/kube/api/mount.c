/* What a pod's claims mean for its placement. */
#include "import/kube/api/admission.h"
#include "import/kube/api/quota.h"
#include "import/kube/api/volume.h"
#include "import/kube/read/controller.h"

enum { NO_ATTACH_LIMIT = 1000000 }; /* a node's capacity must be a number */

cl_sym
kube_attach_resource(cl_sym driver)
{
	return cl_internf("attachable-volumes-csi-%s", cl_name(driver));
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
	KUBE_EACH (struct kube_volume, volume, kube, KUBE_VOLUMES)
		if (!volume->is_spent)
			kube_index_add(volume->claim ? &storage->kept_volumes
			                             : &storage->free_volumes,
			               volume->claim ? volume->claim : volume->class, volume);
	KUBE_EACH (const struct kube_csi_node, node, kube, KUBE_CSI_NODES)
		if (kube_find(kube, KUBE_NODES, "Node", node->meta.name) ||
		    kube_has_node(kube, node->meta.name))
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

/* The name of the claim's class: empty for none, and 0 if it is a default that the input lacks. */
static cl_sym
class_name(const struct kube *kube, const struct kube_claim *claim)
{
	const struct kube_storage_class *fallback = kube->storage.default_class;

	return claim->wants.class || !fallback ? claim->wants.class : fallback->meta.name;
}

static const struct kube_storage_class *
class_of(const struct kube *kube, const struct kube_claim *claim)
{
	return kube_find(kube, KUBE_STORAGE_CLASSES, "StorageClass", class_name(kube, claim));
}

/* The field in which the volume falls short of the claim, or NULL. */
static const char *
shortfall(const struct kube_volume *volume, const struct kube_mount *wants)
{
	if (volume->bytes < wants->bytes)
		return "capacity";
	if (volume->attributes_class != wants->attributes_class)
		return "volumeAttributesClassName";
	if (volume->is_block != wants->is_block)
		return "volumeMode";
	return volume->access && wants->access & ~volume->access ? "accessModes" : NULL;
}

/* A claim that was deleted and made again has the same name, but another uid. */
static bool
is_kept_for(const struct kube_volume *volume, const struct kube_claim *claim)
{
	return volume->claim == claim->meta.self.id &&
	       (!volume->claim_uid || !claim->uid || volume->claim_uid == claim->uid);
}

/* The field that keeps the claim from the volume that it names, or NULL. */
static const char *
mismatch(const struct kube *kube, const struct kube_volume *volume, const struct kube_claim *claim)
{
	cl_sym class = class_name(kube, claim);

	if (claim->is_bound)
		return NULL;
	if (volume->is_spent)
		return "status";
	if (volume->claim)
		return is_kept_for(volume, claim) ? NULL : "claimRef";
	return class && class != volume->class ? "storageClassName"
	                                       : shortfall(volume, &claim->wants);
}

/*
 * Fills in the claim that the pod mounts, with any volume that is kept for it. Returns whether it
 * is in the input or will be made.
 */
static bool
find_claim(const struct kube *kube, const struct kube_pod *pod, const struct kube_mount *wanted,
           struct kube_claim *claim)
{
	cl_sym id = wanted->ephemeral ? cl_internf("%s-%s", cl_name(pod->meta.self.id),
	                                           cl_name(wanted->claim))
	                              : kube_qualify(pod->meta.namespace, wanted->claim);
	const struct kube_claim *given = kube_find(kube, KUBE_CLAIMS, "PersistentVolumeClaim", id);

	*claim = given ? *given : (struct kube_claim){ .meta.self.id = id, .wants = *wanted };
	claim->ephemeral_name = wanted->ephemeral ? wanted->claim : 0;
	KUBE_EACH_UNDER (const struct kube_volume, volume, &kube->storage.kept_volumes, id)
		if (!claim->volume && is_kept_for(volume, claim) &&
		    !shortfall(volume, &claim->wants))
			claim->volume = volume->meta.name;
	return given || (wanted->has_template && !pod->node);
}

static const struct kube_volume *
volume_of(const struct kube *kube, const struct kube_claim *claim)
{
	return kube_find(kube, KUBE_VOLUMES, "PersistentVolume", claim->volume);
}

/* The resource that counts the claim's attachment, or CL_NONE if no node limits that. */
static cl_id
slot_of(const struct kube *kube, const struct kube_claim *claim)
{
	const struct kube_volume *volume = volume_of(kube, claim);
	const struct kube_storage_class *class = class_of(kube, claim);
	cl_sym driver = volume ? volume->driver : class ? class->provisioner : 0;
	cl_id resource = cl_resource_find(cl_name(kube_attach_resource(driver)));

	return cl_amount_or(kube->storage.drivers, resource, 0) ? resource : CL_NONE;
}

static bool
stays(const struct kube_pod *pod)
{
	return kube_is_active(pod) && pod->release != CL_REPLACED;
}

/* The pod that is charged for the claim's attachment to the node, or NULL. */
static const struct kube_pod *
holder_of(const struct kube *kube, cl_sym node, const struct kube_claim *claim)
{
	const uint64_t *place =
		cl_map_get(&kube->storage.attached, cl_pair(node, claim->meta.self.id));

	return place ? kube->tables[KUBE_PODS].at[*place - 1] : NULL;
}

/* Pods on one node that share a claim share its attachment. One that stays is charged for it. */
void
kube_find_attachments(struct kube *kube)
{
	struct kube_storage *storage = &kube->storage;

	for (size_t i = 0; i < kube->tables[KUBE_PODS].count; i++) {
		struct kube_pod *pod = kube->tables[KUBE_PODS].at[i];

		CL_EACH (wanted, pod->spec->mounts) {
			struct kube_claim claim;

			if (pod->state >= CL_COMPLETED || !find_claim(kube, pod, wanted, &claim))
				continue;
			const struct kube_pod *holder = holder_of(kube, pod->node, &claim);

			*cl_map_put(&storage->slots, cl_pair(pod->node, slot_of(kube, &claim))) +=
				!holder;
			*cl_map_put(&storage->sharers, claim.meta.self.id) += stays(pod);
			if (!pod->node)
				continue;
			kube_index_add(&storage->users, claim.meta.self.id, pod);
			if (!holder || !stays(holder))
				*cl_map_put(&storage->attached,
				            cl_pair(pod->node, claim.meta.self.id)) = i + 1;
		}
	}
}

/* For node 0, how many the waiting pods want. */
static int64_t
slots_taken(const struct kube *kube, cl_sym node, cl_id slot)
{
	const uint64_t *count = cl_map_get(&kube->storage.slots, cl_pair(node, slot));

	return count ? (int64_t)*count : 0;
}

static int64_t
slots_free(const struct kube *kube, cl_sym node, cl_id slot)
{
	return cl_amount_or(kube_attach_limits(kube, node), slot, 0) / CL_UNIT -
	       slots_taken(kube, node, slot);
}

/* Whether a second slot for the claim could keep a pod off a node that has it attached. */
static bool
is_attached_where_scarce(const struct kube *kube, const struct kube_claim *claim, cl_id slot)
{
	KUBE_EACH_UNDER (const struct kube_pod, pod, &kube->storage.users, claim->meta.self.id)
		if (stays(pod) && slots_free(kube, pod->node, slot) < slots_taken(kube, 0, slot))
			return true;
	return false;
}

/* A request is the same on every node, so a pod that takes no slot is kept off the full ones. */
static void
avoid_full_nodes(struct kube *kube, struct kube_job *job, const struct kube_claim *claim,
                 cl_id slot)
{
	struct cl_requirement elsewhere = { .key = cl_intern("@name"), .op = CL_NOT_IN };
	cl_sym_vec full = { 0 };

	CL_EACH (node, cl_import_model(kube->import)->nodes) {
		const struct kube_pod *holder = holder_of(kube, node->name, claim);
		int64_t left = slots_free(kube, node->name, slot);

		if (holder && stays(holder))
			continue;
		if (left <= 0)
			CL_PUSH(full, node->name);
		else if (left < slots_taken(kube, 0, slot))
			kube_cannot_model(job, cl_internf("the last attach slots, which "
			                                  "PersistentVolumeClaim %s may need",
			                                  cl_name(claim->meta.self.id)));
	}
	kube_syms_sort(&full);
	elsewhere.values = kube_syms_take(&full);
	if (elsewhere.values.count)
		kube_confine(job, CL_BY_ATTACHMENTS,
		             kube_select_only(cl_selector_share(&elsewhere, 1)));
}

static void
attach(struct kube *kube, struct kube_job *job, const struct kube_claim *claim)
{
	const struct kube_pod *pod = job->pod;
	cl_id slot = slot_of(kube, claim);

	if (slot == CL_NONE || (pod->node && holder_of(kube, pod->node, claim) != pod))
		return;
	if (!pod->node && is_attached_where_scarce(kube, claim, slot))
		avoid_full_nodes(kube, job, claim, slot);
	else
		job->attached = cl_amounts_with(job->attached, slot,
		                                cl_amount_or(job->attached, slot, 0) + CL_UNIT);
}

static size_t
count_nodes_among(const struct kube *kube, cl_selectors terms)
{
	size_t count = 0;

	CL_EACH (node, cl_import_model(kube->import)->nodes) {
		struct cl_subject subject = cl_node_subject(node);
		bool reaches = !terms.count;

		CL_EACH (term, terms)
			reaches |= cl_selects(*term, &subject);
		count += reaches;
	}
	return count;
}

/* A Deployment's new pod waits for the old one to let go, and the old one for it to be ready. */
static bool
surges_past_user(const struct kube *kube, const struct kube_pod *pod,
                 const struct kube_claim *claim)
{
	const struct kube_controller *owner = pod->controller;

	return pod->release == CL_ADDED && owner && owner->kind == KUBE_DEPLOYMENT &&
	       owner->strategy == CL_ROLLING_UPDATE &&
	       (owner->max_unavailable.value == CL_UNSET ||
	        cl_portion_of(owner->max_unavailable, owner->replicas, false) < owner->replicas) &&
	       kube_index_first(&kube->storage.users, claim->meta.self.id);
}

static void
mount_bound(struct kube *kube, struct kube_job *job, const struct kube_claim *claim)
{
	const struct kube_volume *volume = volume_of(kube, claim);
	const char *id = cl_name(claim->meta.self.id), *field;

	if (!volume) {
		kube_cannot_model(job, kube_missing("PersistentVolume", claim->volume));
		return;
	}
	if ((field = mismatch(kube, volume, claim)))
		kube_refuse(kube, job, KUBE_WAIT,
		            cl_internf("PersistentVolumeClaim %s cannot bind volume %s, for its %s",
		                       id, cl_name(claim->volume), field));
	kube_confine(job, claim->is_bound ? CL_BY_VOLUME : CL_BY_CLASS, volume->affinity);
	kube_confine(job, CL_BY_ZONE, volume->zones);
}

static struct kube_free_volumes
find_free_volumes(const struct kube *kube, const struct kube_mount *wants)
{
	CL_VEC(const struct cl_selector *) terms = { 0 };
	struct kube_free_volumes found = { 0 };
	bool everywhere = false;

	KUBE_EACH_UNDER (const struct kube_volume, volume, &kube->storage.free_volumes,
	                 wants->class) {
		if (shortfall(volume, wants) ||
		    !cl_selects(wants->volumes,
		                &(struct cl_subject){ .labels = volume->meta.labels }))
			continue;
		found.count++;
		found.has_disks |= volume->driver != 0;
		everywhere |= !volume->nodes.count;
		CL_APPEND(terms, volume->nodes);
	}
	if (!everywhere)
		found.nodes = kube_select_any((cl_selectors){ terms.at, terms.count });
	CL_VEC_FREE(terms);
	return found;
}

static struct kube_free_volumes
free_volumes(struct kube *kube, const struct kube_claim *claim)
{
	struct kube_storage *storage = &kube->storage;
	struct kube_mount wants = claim->wants;
	uint64_t *known;

	wants.claim = 0;
	wants.class = class_name(kube, claim);
	known = cl_map_put(&storage->suitable_index, (uintptr_t)cl_share(&wants, sizeof(wants)));
	if (!*known) {
		CL_PUSH(storage->suitable, find_free_volumes(kube, &wants));
		*known = storage->suitable.count;
	}
	return storage->suitable.at[*known - 1];
}

/* Provisioners refuse a claim that has a selector. */
static bool
provisions(const struct kube_storage_class *class, const struct kube_claim *claim)
{
	return class && !claim->wants.volumes &&
	       !kube_sym_is(class->provisioner, "kubernetes.io/no-provisioner");
}

/* A free volume comes before a new one. class is NULL for a claim that asks for none. */
static void
mount_free_or_new(struct kube *kube, struct kube_job *job, const struct kube_claim *claim,
                  const struct kube_storage_class *class)
{
	struct kube_free_volumes spare = free_volumes(kube, claim);

	if (provisions(class, claim) && (!spare.count || claim->selected_node)) {
		if (claim->selected_node)
			kube_confine(
				job, CL_BY_CLASS,
				kube_select_only(kube_select_one("@name", claim->selected_node)));
		kube_confine(job, CL_BY_CLASS, class->nodes);
		return;
	}
	if (class && class->waits_for_pod) {
		CL_PUSH(job->volume_claims,
		        kube_volume_claim(claim, class, provisions(class, claim)));
		return;
	}
	kube_confine(job, CL_BY_VOLUME, spare.nodes);
	/* It binds without asking the pod, and another claim may come first. */
	if (spare.count &&
	    ((*cl_map_put(&kube->storage.offered_classes, class_name(kube, claim)))++ ||
	     (spare.count > 1 && spare.nodes.count)))
		kube_cannot_model(job,
		                  cl_internf("which free volume PersistentVolumeClaim %s would get",
		                             cl_name(claim->meta.self.id)));
}

/* The scheduler ignores that a disk attaches to one node at a time, and may part its users. */
static bool
may_wait_for_disk(struct kube *kube, const struct kube_job *job, const struct kube_claim *claim)
{
	const struct kube_volume *volume = volume_of(kube, claim);
	const struct kube_storage_class *class = class_of(kube, claim);
	const uint64_t *sharers = cl_map_get(&kube->storage.sharers, claim->meta.self.id);
	bool is_disk =
		volume ? volume->driver && volume->access == KUBE_ONE_NODE
		       : class && claim->wants.access == KUBE_ONE_NODE &&
				 (provisions(class, claim) || free_volumes(kube, claim).has_disks);
	bool stays_together =
		CL_ANY(term, job->spec.near,
	               !term->weight && kube_sym_is(term->by, "kubernetes.io/hostname"));

	return is_disk && !stays_together &&
	       ((sharers && *sharers > 1) || surges_past_user(kube, job->pod, claim)) &&
	       count_nodes_among(kube, job->spec.require) > 1;
}

static void
mount_unbound(struct kube *kube, struct kube_job *job, const struct kube_claim *claim)
{
	const struct kube_storage_class *class = class_of(kube, claim);
	cl_sym name = claim->wants.class;

	if (claim->meta.live && (class ? !class->waits_for_pod : name == cl_intern("")))
		kube_refuse(kube, job, KUBE_WAIT,
		            cl_internf("PersistentVolumeClaim %s is not bound",
		                       cl_name(claim->meta.self.id)));
	else if (!class && name != cl_intern(""))
		kube_cannot_model(job, name ? kube_missing("StorageClass", name)
		                            : cl_intern("no default StorageClass is in the input"));
	else
		mount_free_or_new(kube, job, claim, class);
}

/* Whether one pod's use of it bears on another's, so that its record must name it. */
static bool
is_contested(const struct kube *kube, const struct kube_claim *claim)
{
	const struct kube_volume *volume = volume_of(kube, claim);

	return claim->wants.access & KUBE_ONE_POD || (volume && volume->driver) ||
	       (!claim->volume && claim->meta.name);
}

static void
mount(struct kube *kube, struct kube_job *job, const struct kube_mount *wanted)
{
	struct kube_claim claim;
	bool exists = find_claim(kube, job->pod, wanted, &claim);
	cl_sym id = claim.meta.self.id;

	if (!exists) {
		kube_cannot_model(job, kube_missing("PersistentVolumeClaim", id));
		return;
	}
	if (!claim.meta.live)
		kube_count_claim(kube, job, id, &claim.wants);
	if (is_contested(kube, &claim))
		job->claims = cl_syms_with(job->claims, id);
	if (claim.wants.access & KUBE_ONE_POD)
		kube_index_add(&kube->storage.rwop_users, id, (void *)job->pod);
	if (claim.unusable)
		kube_refuse(kube, job, KUBE_WAIT,
		            cl_internf("PersistentVolumeClaim %s is lost or being deleted",
		                       cl_name(id)));
	if (claim.volume)
		mount_bound(kube, job, &claim);
	else
		mount_unbound(kube, job, &claim);
	if (may_wait_for_disk(kube, job, &claim))
		kube_cannot_model(job, cl_internf("whether it gets the node that ReadWriteOnce "
		                                  "claim %s is attached to",
		                                  cl_name(id)));
	attach(kube, job, &claim);
}

static bool
is_repeated(const struct kube_spec *spec, const struct kube_mount *wanted)
{
	for (const struct kube_mount *other = spec->mounts.at; other < wanted; other++)
		if (other->claim == wanted->claim && other->ephemeral == wanted->ephemeral)
			return true;
	return false;
}

void
kube_mount_volumes(struct kube *kube, struct kube_job *job)
{
	if (job->pod->state < CL_COMPLETED)
		CL_EACH (wanted, job->spec.mounts)
			if (!is_repeated(&job->spec, wanted))
				mount(kube, job, wanted);
}

int
kube_emit_claim_limits(struct kube *kube, struct cl_error *err)
{
	KUBE_EACH (const struct kube_claim, claim, kube, KUBE_CLAIMS) {
		cl_sym_vec users = { 0 };

		KUBE_EACH_UNDER (const struct kube_pod, pod, &kube->storage.rwop_users,
		                 claim->meta.self.id)
			CL_PUSH(users, pod->meta.self.id);
		cl_syms names = kube_syms_take(&users);
		if (names.count < 2)
			continue;
		cl_write_start(
			&kube->out, "limit",
			cl_internf("ReadWriteOncePod claim %s", cl_name(claim->meta.self.id)));
		kube_write_selector(&kube->out, "match", kube_select_among("@name", names));
		cl_json_integer(&kube->out, "max_running", 1);
		if (kube_emit(kube, &(struct kube_meta){ .origin = claim->meta.origin }, err) < 0)
			return -1;
	}
	return 0;
}
