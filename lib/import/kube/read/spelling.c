/* Unknown and misplaced fields, which would otherwise drop a request or a rule without a word. */
#include "import/kube/kube.h"

/* Where the fields that bear on scheduling belong. One wrong indent puts them elsewhere. */
static const char *
home_of(const char *key)
{
	static const struct {
		const char *home, *keys[10];
	} homes[] = {
		{ "under requests or limits", { "cpu", "memory", "nvidia.com/gpu" } },
		{ "under resources", { "requests", "limits" } },
		{ "in a container", { "resources" } },
		{ "under affinity", { "nodeAffinity", "podAffinity", "podAntiAffinity" } },
		{ "in the pod's spec",
		  { "affinity", "containers", "initContainers", "nodeName", "nodeSelector",
		    "priorityClassName", "tolerations", "topologySpreadConstraints", "volumes" } },
		{ "in the controller's spec", { "replicas", "parallelism" } },
	};

	for (size_t i = 0; i < CL_COUNT(homes); i++)
		for (const char *const *each = homes[i].keys; *each; each++)
			if (strcmp(key, *each) == 0)
				return homes[i].home;
	return NULL;
}

static const char *
find_near_miss(const char *key, const char *keys)
{
	for (size_t size; *++keys; keys += size) {
		const char *known = cl_name(cl_intern_bytes(keys, size = strcspn(keys, " ")));

		if (cl_distance(key, known) <= (size > 6 ? 2 : 1))
			return known;
	}
	return NULL;
}

static void
check_keys(struct kube_reader *reader, const json_t *object, const char *keys, bool are_all)
{
	const char *key;
	json_t *value;

	json_object_foreach ((json_t *)object, key, value) {
		if (cl_is_listed(key, keys) || json_is_null(value))
			continue;
		const char *home = home_of(key), *meant = find_near_miss(key, keys);

		if (home)
			kube_warn(reader->kube, reader->meta,
			          "the field \"%s\" has no effect where it is; it belongs %s", key,
			          home);
		else if (meant)
			kube_warn(reader->kube, reader->meta,
			          "unknown field \"%s\"; did you mean \"%s\"?", key, meant);
		else if (are_all && !cl_starts_with(key, "x-"))
			cl_import_warn(reader->kube->import, reader->meta->origin,
			               cl_name(cl_internf("unknown field \"%.100s\"", key)));
		else
			continue;
		kube_note_read(reader, object, key, strlen(key), KUBE_PRESENCE);
		cl_unmodelled_add(&reader->unknown, cl_internf("unknown field \"%.100s\"", key));
	}
}

void
kube_check_fields(struct kube_reader *reader, const json_t *object, const char *keys)
{
	check_keys(reader, object, keys, true);
}

void
kube_check_spelling(struct kube_reader *reader, const json_t *object, const char *keys)
{
	if (!reader->meta->live)
		check_keys(reader, object, keys, false);
}

void
kube_check_outline(struct kube_reader *reader, const json_t *object)
{
	kube_check_spelling(reader, object, " metadata spec ");
}
