#include "import/kube/kueue/pod_set.h"

#include "import/kube/kube.h"

#define PREFIX "kueue.x-k8s.io/podset-"

enum { MAX_LAYERS = 3, MAX_SLICE = 1000000 };

/* Returns false unless it is a level, and a size that divides that of the layer before. */
static bool
add_layer(struct cl_pod_set *set, const char *level, int64_t size)
{
	struct cl_slicing layers[MAX_LAYERS];
	size_t count = set->slices.count;

	if (!level || !*level || size < 1 || size > MAX_SLICE || count == MAX_LAYERS ||
	    (count && set->slices.at[count - 1].tasks % size))
		return false;
	for (size_t i = 0; i < count; i++)
		layers[i] = set->slices.at[i];
	layers[count] = (struct cl_slicing){ cl_intern(level), (int32_t)size };
	set->slices.at = cl_share(layers, ++set->slices.count * sizeof(*layers));
	return true;
}

static void
read_layers(struct kube_reader *reader, const json_t *object, struct cl_pod_set *set)
{
	static const char key[] = PREFIX "slice-required-topology-constraints";
	json_t *layers = json_loads(kube_annotation(reader, object, key), 0, NULL);
	bool is_valid = json_array_size(layers);

	KUBE_EACH_ITEM (layer, layers)
		is_valid &= add_layer(set, json_string_value(json_object_get(layer, "topology")),
		                      json_integer_value(json_object_get(layer, "size")));
	if (!is_valid)
		kube_fail(reader, kube_object(reader, object, "metadata.annotations"), key,
		          "expected 1 to %d of {topology, size}, each size dividing the last",
		          MAX_LAYERS);
	json_decref(layers);
}

void
kube_read_pod_set_annotations(struct kube_reader *reader, const json_t *object,
                              struct cl_pod_set *set)
{
	if (!kube_object(reader, object, "metadata.annotations"))
		return;
	const char *level = kube_annotation(reader, object, PREFIX "slice-required-topology");
	const char *size = kube_annotation(reader, object, PREFIX "slice-size");
	const char *group = kube_annotation(reader, object, PREFIX "group-name");

	set->unconstrained = *kube_annotation(reader, object, PREFIX "unconstrained-topology") != 0;
	set->group = *group ? cl_intern(group) : 0;
	if (*kube_annotation(reader, object, PREFIX "slice-required-topology-constraints"))
		read_layers(reader, object, set);
	else if (*level && *size && !add_layer(set, level, strtoll(size, NULL, 10)))
		kube_fail(reader, kube_object(reader, object, "metadata.annotations"),
		          PREFIX "slice-size", "expected a number from 1 to %d", MAX_SLICE);
}

void
kube_read_pod_set_request(struct kube_reader *reader, const json_t *request, struct cl_pod_set *set)
{
	const char *level = kube_text(reader, request, "podSetSliceRequiredTopology");

	*set = (struct cl_pod_set){ .group = kube_sym(reader, request, "podSetGroupName"),
		                    .unconstrained =
		                            kube_flag(reader, request, "unconstrained", false) };
	KUBE_EACH_ITEM (layer,
	                kube_objects(reader, request, "podsetSliceRequiredTopologyConstraints"))
		if (!add_layer(set, kube_text(reader, layer, "topology"),
		               kube_count(reader, layer, "size", 0)))
			kube_fail(reader, layer, "size",
			          "expected up to %d layers, each with a topology and dividing the "
			          "last",
			          MAX_LAYERS);
	if (*level && !set->slices.count &&
	    !add_layer(set, level, kube_count(reader, request, "podSetSliceSize", 0)))
		kube_fail(reader, request, "podSetSliceSize", "expected a number from 1 to %d",
		          MAX_SLICE);
}
