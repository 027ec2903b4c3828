/* Reads the storage objects. mount.c applies them to pods. */
#include "base/quantity.h"
#include "import/kube/api/volume.h"

void
kube_read_claim(struct kube_reader *reader, void *object)
{
	const json_t *root = reader->root;
	const char *node = kube_annotation(reader, root, "volume.kubernetes.io/selected-node");
	struct kube_claim *claim = object;

	claim->wants = kube_read_claim_template(reader, root, claim->meta.name);
	claim->volume = kube_sym(reader, root, "spec.volumeName");
	claim->selected_node = *node ? cl_intern(node) : 0;
	claim->uid = kube_sym(reader, root, "metadata.uid");
	claim->is_bound = kube_text_is(reader, root, "status.phase", "Bound");
	claim->unusable = kube_text_is(reader, root, "status.phase", "Lost") ||
	                  kube_time(reader, root, "metadata.deletionTimestamp") != CL_UNSET;
}

/* Older volumes give their zones as a label, joined by two underscores. */
static const struct cl_selector *
zones_of(cl_labels labels, const char *key, const char *old_key)
{
	cl_sym value =
		kube_label(labels, key) ? kube_label(labels, key) : kube_label(labels, old_key);
	cl_sym_vec zones = { 0 };
	const char *at = cl_name(value), *end;

	if (!*at)
		return NULL;
	for (; (end = strstr(at, "__")); at = end + 2)
		CL_PUSH(zones, cl_intern_bytes(at, (size_t)(end - at)));
	CL_PUSH(zones, cl_intern(at));
	return kube_select_among(key, kube_syms_take(&zones));
}

/* The scheduler takes a node with no zone or region to reach every volume. */
static cl_selectors
labelled_nodes(cl_labels labels)
{
	const struct cl_requirement unlabelled[] = {
		{ .key = cl_intern(KUBE_REGION), .op = CL_ABSENT },
		{ .key = cl_intern(KUBE_ZONE), .op = CL_ABSENT }
	};
	const struct cl_selector *either[] = {
		kube_select_both(
			zones_of(labels, KUBE_ZONE, "failure-domain.beta.kubernetes.io/zone"),
			zones_of(labels, KUBE_REGION, "failure-domain.beta.kubernetes.io/region")),
		cl_selector_share(unlabelled, CL_COUNT(unlabelled)),
	};

	if (!either[0]->all.count)
		return (cl_selectors){ 0 };
	return (cl_selectors){ cl_share(either, sizeof(either)), CL_COUNT(either) };
}

/* The CSI drivers that have taken over from the built-in ones. */
static const struct {
	const char *source, *provisioner, *driver;
} migrations[] = {
	{ "awsElasticBlockStore", "kubernetes.io/aws-ebs", "ebs.csi.aws.com" },
	{ "azureDisk", "kubernetes.io/azure-disk", "disk.csi.azure.com" },
	{ "cinder", "kubernetes.io/cinder", "cinder.csi.openstack.org" },
	{ "gcePersistentDisk", "kubernetes.io/gce-pd", "pd.csi.storage.gke.io" },
};

void
kube_read_volume(struct kube_reader *reader, void *object)
{
	const json_t *spec = kube_object(reader, reader->root, "spec");
	cl_sym claim = kube_sym(reader, spec, "claimRef.name");
	const char *class =
		kube_annotation(reader, reader->root, "volume.beta.kubernetes.io/storage-class");
	struct kube_volume *volume = object;

	volume->affinity = kube_read_node_terms(reader, spec, "nodeAffinity.required");
	volume->zones = labelled_nodes(volume->meta.labels);
	volume->nodes = kube_select_product(volume->affinity, volume->zones);
	volume->attributes_class = kube_sym(reader, spec, "volumeAttributesClassName");
	volume->class = cl_intern(*class ? class : kube_text(reader, spec, "storageClassName"));
	volume->bytes = kube_quantity(reader, spec, "capacity.storage", CL_SATURATE);
	volume->access = kube_read_access(reader, spec);
	volume->is_block = kube_text_is(reader, spec, "volumeMode", "Block");
	volume->is_spent =
		cl_is_listed(kube_text(reader, reader->root, "status.phase"),
	                     " Released Failed ") ||
		kube_time(reader, reader->root, "metadata.deletionTimestamp") != CL_UNSET;
	volume->claim_uid = kube_sym(reader, spec, "claimRef.uid");
	volume->driver = kube_sym(reader, spec, "csi.driver");
	for (size_t i = 0; i < CL_COUNT(migrations); i++)
		if (kube_member(reader, spec, migrations[i].source))
			volume->driver = cl_intern(migrations[i].driver);
	if (claim)
		volume->claim = kube_qualify(kube_sym(reader, spec, "claimRef.namespace"), claim);
}

static cl_selectors
read_allowed_topologies(struct kube_reader *reader)
{
	CL_VEC(const struct cl_selector *) terms = { 0 };
	cl_selectors shared;

	KUBE_EACH_ITEM (term, kube_objects(reader, reader->root, "allowedTopologies")) {
		const struct cl_selector *all = NULL;

		KUBE_EACH_ITEM (each, kube_objects(reader, term, "matchLabelExpressions")) {
			cl_sym key = kube_required_sym(reader, each, "key");

			all = kube_select_both(
				all,
				kube_select_among(cl_name(key), kube_syms(reader, each, "values")));
		}
		CL_PUSH(terms, all ? all : kube_select_none());
	}
	KUBE_TAKE(shared, terms);
	return shared;
}

void
kube_read_storage_class(struct kube_reader *reader, void *object)
{
	static const char *const modes[] = { "Immediate", "WaitForFirstConsumer", NULL };
	static const char *const marks[] = { "storageclass.kubernetes.io/is-default-class",
		                             "storageclass.beta.kubernetes.io/is-default-class" };
	struct kube_storage_class *class = object;

	class->nodes = read_allowed_topologies(reader);
	class->provisioner = kube_sym(reader, reader->root, "provisioner");
	class->waits_for_pod = kube_choice(reader, reader->root, "volumeBindingMode", modes);
	for (size_t i = 0; i < CL_COUNT(migrations); i++)
		if (kube_sym_is(class->provisioner, migrations[i].provisioner))
			class->provisioner = cl_intern(migrations[i].driver);
	for (size_t i = 0; i < CL_COUNT(marks); i++)
		class->is_default |=
			strcmp(kube_annotation(reader, reader->root, marks[i]), "true") == 0;
}

void
kube_read_csi_node(struct kube_reader *reader, void *object)
{
	struct kube_csi_node *node = object;

	KUBE_EACH_ITEM (driver, kube_objects(reader, reader->root, "spec.drivers")) {
		int64_t count = kube_count(reader, driver, "allocatable.count", CL_UNSET);
		cl_sym name = kube_attach_resource(kube_required_sym(reader, driver, "name"));

		if (count != CL_UNSET)
			node->limits = cl_amounts_with(node->limits,
			                               kube_resource(reader, driver, "name", name),
			                               count * CL_UNIT);
	}
}
