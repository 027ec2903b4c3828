/* Nodes, and the cluster record that follows from them. */
#include "base/quantity.h"
#include "import/kube/api/devices.h"
#include "import/kube/api/volume.h"

static void
read_images(struct kube_reader *reader, struct kube_node *node)
{
	CL_VEC(struct cl_image) images = { 0 };

	KUBE_EACH_ITEM (image, kube_objects(reader, reader->root, "status.images")) {
		int64_t bytes = kube_integer(reader, image, "sizeBytes", 0);
		cl_syms names = kube_syms(reader, image, "names");

		CL_EACH (name, names)
			CL_PUSH(images, (struct cl_image){ CL_MAX(bytes, 0), *name });
	}
	KUBE_TAKE(node->images, images);
}

/* A record has no annotations, so those that keep a node from being retired become labels. */
static void
read_scale_down_annotations(struct kube_reader *reader, struct kube_node *node)
{
	static const char *const marks[] = { CL_SCALE_DOWN_DISABLED, CL_DO_NOT_DISRUPT };

	for (size_t i = 0; i < CL_COUNT(marks); i++)
		if (!strcmp(kube_annotation(reader, reader->root, marks[i]), "true"))
			node->meta.labels = cl_labels_with(node->meta.labels, cl_intern(marks[i]),
			                                   cl_intern("true"));
}

static void
read_evicting_taints(struct kube_reader *reader, struct kube_node *node)
{
	const json_t *items = kube_objects(reader, reader->root, "spec.taints");
	CL_VEC(struct kube_dated_taint) taints = { 0 };

	for (size_t i = 0; i < node->taints.count; i++) {
		cl_time added = kube_time(reader, json_array_get(items, i), "timeAdded");

		if (node->taints.at[i].effect != CL_NO_EXECUTE)
			continue;
		CL_PUSH(taints,
		        (struct kube_dated_taint){ .taint = node->taints.at[i], .added = added });
		reader->kube->latest = CL_MAX(reader->kube->latest, added);
	}
	KUBE_TAKE(node->evicting, taints);
}

static void
read_version(struct kube_reader *reader)
{
	const char *version = kube_text(reader, reader->root, "status.nodeInfo.kubeletVersion");
	long minor = cl_starts_with(version, "v1.") ? strtol(version + strlen("v1."), NULL, 10) : 0;

	reader->kube->newest_minor = CL_MAX(reader->kube->newest_minor, minor);
}

void
kube_read_node(struct kube_reader *reader, void *object)
{
	const json_t *root = reader->root;
	struct kube_node *node = object;
	const char *source = kube_object(reader, root, "status.allocatable") ? "status.allocatable"
	                                                                     : "status.capacity";

	node->allocatable = kube_amounts_whole(kube_amounts(reader, root, source, 0));
	node->taints = kube_read_taints(reader, root, "spec.taints");
	read_evicting_taints(reader, node);
	node->unschedulable = kube_flag(reader, root, "spec.unschedulable", false);
	kube_check_fields(
		reader, kube_object(reader, root, "spec"),
		" configSource externalID podCIDR podCIDRs providerID taints unschedulable ");
	node->unmodelled = reader->unknown;
	reader->unknown = (cl_syms){ 0 };
	read_images(reader, node);
	read_version(reader);
	read_scale_down_annotations(reader, node);
	CL_EACH (label, node->meta.labels)
		cl_map_put(&reader->kube->node_keys, label->key);
	CL_EACH (amount, node->allocatable)
		cl_map_put(&reader->kube->node_keys, cl_intern(cl_resource_name(amount->resource)));
}

static bool
is_named(const struct kube *kube, const char *key)
{
	return cl_map_get(&kube->node_keys, cl_sym_find(key)) != NULL;
}

static void
write_aliases(struct kube *kube)
{
	/* Of rows with the same short name, the first that the input uses wins. */
	static const char *const aliases[][2] = {
		{ "arch", "kubernetes.io/arch" },
		{ "gpu", KUBE_NVIDIA_GPU },
		{ "gpu", "amd.com/gpu" },
		{ "gpu-model", KUBE_NVIDIA_GPU ".product" },
		{ "hostname", KUBE_HOSTNAME },
		{ "instance-type", "node.kubernetes.io/instance-type" },
		{ "os", "kubernetes.io/os" },
		{ "region", KUBE_REGION },
		{ "zone", KUBE_ZONE },
	};
	cl_labels used = { 0 };

	for (size_t i = 0; i < CL_COUNT(aliases); i++)
		if (is_named(kube, aliases[i][1]) && !is_named(kube, aliases[i][0]) &&
		    !kube_label(used, aliases[i][0]))
			used = cl_labels_with(used, cl_intern(aliases[i][0]),
			                      cl_intern(aliases[i][1]));
	cl_json_labels(&kube->out, "aliases", used);
}

/* The standard levels that every node has. */
static cl_syms
standard_topology(const struct kube *kube)
{
	static const char *const levels[] = { KUBE_REGION, KUBE_ZONE };
	cl_syms topology = { 0 };

	for (size_t i = 0; i < CL_COUNT(levels); i++) {
		bool everywhere = true;

		KUBE_EACH (const struct kube_node, node, kube, KUBE_NODES)
			everywhere &= kube_label(node->meta.labels, levels[i]) != 0;
		if (everywhere)
			topology = cl_syms_with(topology, cl_intern(levels[i]));
	}
	return topology;
}

int
kube_emit_cluster(struct kube *kube, struct cl_error *err)
{
	const struct cl_cluster *written = &cl_import_model(kube->import)->cluster;
	cl_syms topology = kube->topology;

	if (!topology.count && kube->tables[KUBE_NODES].count)
		topology = standard_topology(kube);
	cl_write_start(&kube->out, "cluster", 0);
	size_t empty = kube->out.count;
	if (kube->states_now)
		cl_write_time(&kube->out, "now", kube->now);
	if (!written->topology.count)
		cl_write_syms(&kube->out, "topology", topology);
	if (kube->tables[KUBE_NODES].count || kube->tables[KUBE_NODE_POOLS].count)
		write_aliases(kube);
	kube_syms_sort(&kube->unmodelled);
	cl_write_syms(&kube->out, "unmodelled", kube_syms_take(&kube->unmodelled));
	if (kube->out.count > empty)
		return kube_emit(kube, &(struct kube_meta){ .origin = kube->first }, err);
	cl_text_clear(&kube->out);
	return 0;
}

/* CL_UNSET if the label is absent or no number. */
static cl_qty
label_amount(const struct kube_node *node, const char *key)
{
	struct cl_error err;
	cl_qty amount;

	if (cl_quantity_parse(cl_name(kube_label(node->meta.labels, key)), 0, &amount, &err) < 0)
		return CL_UNSET;
	return amount;
}

/*
 * From the labels of NVIDIA's GPU Feature Discovery. A device is what the scheduler hands out: a
 * card, one replica of a shared card, or under the "single" strategy a MIG instance.
 */
static void
write_devices(struct cl_text *out, const struct kube_node *node)
{
	cl_qty count = cl_amount_or(node->allocatable, cl_resource_find(KUBE_NVIDIA_GPU), 0);
	cl_qty mebibytes = label_amount(node, KUBE_NVIDIA_GPU ".memory");
	cl_qty replicas = label_amount(node, KUBE_NVIDIA_GPU ".replicas") / CL_UNIT;
	cl_sym product = kube_label(node->meta.labels, KUBE_NVIDIA_GPU ".product");

	if (!count || count > CL_MAX_DEVICES * CL_UNIT || (mebibytes <= 0 && !product))
		return;
	cl_json_array(out, "devices");
	cl_json_object(out, NULL);
	cl_json_string(out, "resource", KUBE_NVIDIA_GPU);
	cl_json_thousandths(out, "count", count);
	if (mebibytes > 0)
		cl_json_thousandths(out, "memory",
		                    ((cl_sum)(mebibytes / CL_UNIT) << 20) / CL_MAX(replicas, 1) *
		                            CL_UNIT);
	if (product)
		cl_json_labels(out, "labels",
		               cl_labels_with((cl_labels){ 0 }, cl_intern("model"), product));
	cl_json_object_end(out);
	cl_json_array_end(out);
}

/* A node lists dozens of images. Only those that a pod names can change a score. */
static void
write_images(struct kube *kube, const struct kube_node *node)
{
	struct cl_text *out = &kube->out;
	bool any = false;

	CL_EACH (image, node->images) {
		cl_sym name = (cl_sym)image->name;

		if (kube->images.count && !cl_map_get(&kube->images, name))
			continue;
		if (!any) {
			cl_json_object(out, "kube");
			cl_json_array(out, "images");
		}
		any = true;
		cl_json_object(out, NULL);
		cl_write_syms(out, "names", (cl_syms){ &name, 1 });
		cl_json_integer(out, "size", image->bytes);
		cl_json_object_end(out);
	}
	if (any) {
		cl_json_array_end(out);
		cl_json_object_end(out);
	}
}

int
kube_emit_nodes(struct kube *kube, struct cl_error *err)
{
	struct cl_text *out = &kube->out;

	KUBE_EACH (const struct kube_node, node, kube, KUBE_NODES) {
		cl_syms unmodelled = node->unmodelled;

		cl_write_start(out, "node", node->meta.name);
		kube_write_amounts(out, "capacity",
		                   kube_amounts_or(kube_attach_limits(kube, node->meta.name),
		                                   node->allocatable));
		kube_write_amounts(out, "usage", kube_usage_of(kube, &node->meta));
		cl_json_labels(out, "labels", node->meta.labels);
		kube_write_taints(out, "taints", node->taints, cl_text_taint);
		if (node->unschedulable)
			cl_json_bool(out, "unschedulable", true);
		kube_write_own_pools(kube, node->meta.name, &unmodelled);
		cl_write_syms(out, "unmodelled", unmodelled);
		write_devices(out, node);
		write_images(kube, node);
		if (kube_emit(kube, &node->meta, err) < 0)
			return -1;
	}
	return 0;
}
