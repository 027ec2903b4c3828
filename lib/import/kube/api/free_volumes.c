/* All that a claim asks of a volume but its size becomes labels, and a selector over them. */
#include "import/kube/api/volume.h"
#include "stream/kinds.h"

static cl_labels
with(cl_labels labels, const char *key, const char *value)
{
	return cl_labels_with(labels, cl_internf("clsched/%s", key), cl_intern(value));
}

static cl_labels
traits_of(cl_sym class, cl_sym attributes_class, bool is_block, int32_t access)
{
	static const char *const modes[] = { "RWO", "ROX", "RWX", "RWOP" };
	cl_labels labels = with((cl_labels){ 0 }, "class", cl_name(class));

	labels = with(labels, "mode", is_block ? "Block" : "Filesystem");
	if (attributes_class)
		labels = with(labels, "attributes", cl_name(attributes_class));
	for (size_t i = 0; i < CL_COUNT(modes); i++)
		if (access >> i & 1)
			labels = with(labels, modes[i], "true");
	return labels;
}

struct cl_volume_claim
kube_volume_claim(const struct kube_claim *claim, const struct kube_storage_class *class,
                  bool provisions)
{
	const struct kube_mount *wants = &claim->wants;
	const struct cl_selector *anywhere = kube_select_all();
	const struct cl_selector *match = kube_select_labels(traits_of(
		class->meta.name, wants->attributes_class, wants->is_block, wants->access));
	struct cl_requirement plain = { .key = cl_intern("clsched/attributes"), .op = CL_ABSENT };
	struct cl_volume_claim made = { .name = claim->ephemeral_name ? claim->ephemeral_name
		                                                      : claim->meta.self.id,
		                        .shared = !claim->ephemeral_name,
		                        .size = CL_MAX(wants->bytes, 0) };

	if (!wants->attributes_class)
		match = kube_select_both(match, cl_selector_share(&plain, 1));
	made.match = kube_select_both(match, wants->volumes);
	if (provisions)
		made.provision =
			class->nodes.count
				? class->nodes
				: (cl_selectors){
					  cl_share(&anywhere, sizeof(const struct cl_selector *)), 1
				  };
	return made;
}

int
kube_emit_volumes(struct kube *kube, struct cl_error *err)
{
	const struct cl_model *model = cl_import_model(kube->import);

	KUBE_EACH (const struct kube_volume, given, kube, KUBE_VOLUMES) {
		const struct kube_storage_class *class =
			kube_find(kube, KUBE_STORAGE_CLASSES, "StorageClass", given->class);
		struct cl_encoder encoder = { .out = &kube->out };

		if (given->is_spent || given->claim || !class || !class->waits_for_pod ||
		    cl_model_find(model, CL_KIND_VOLUME, given->meta.name) != CL_NONE)
			continue;
		cl_labels traits = traits_of(given->class, given->attributes_class, given->is_block,
		                             given->access ? given->access : ~0);
		struct cl_volume volume = { given->meta.name, CL_MAX(given->bytes, 0),
			                    cl_labels_over(traits, given->meta.labels),
			                    given->nodes };

		cl_encode_record_start(&encoder, CL_KIND_VOLUME, &volume);
		cl_text_free(&encoder.scratch);
		if (kube_emit(kube, &(struct kube_meta){ .origin = given->meta.origin }, err) < 0)
			return -1;
	}
	return 0;
}
