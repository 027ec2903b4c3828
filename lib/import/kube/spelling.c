/* Slips in a manifest that would otherwise drop a request or a rule without a word. */
#include <string.h>

#include "import/kube/field.h"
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

static void
check_key(struct kube_reader *reader, const char *key, const char *const *keys)
{
	const char *meant = NULL, *home;

	for (; *keys; keys++) {
		if (strcmp(key, *keys) == 0)
			return;
		if (cl_distance(key, *keys) <= (strlen(*keys) > 6 ? 2 : 1))
			meant = *keys;
	}
	if ((home = home_of(key)))
		kube_warn(reader->kube, reader->meta,
		          "the field \"%s\" has no effect where it is; it belongs %s", key, home);
	else if (meant)
		kube_warn(reader->kube, reader->meta, "unknown field \"%s\"; did you mean \"%s\"?",
		          key, meant);
}

void
kube_check_spelling(struct kube_reader *reader, const json_t *object, const char *const *keys)
{
	const char *key;
	json_t *value;

	if (reader->meta->live)
		return;
	json_object_foreach ((json_t *)object, key, value)
		check_key(reader, key, keys);
}

void
kube_check_outline(struct kube_reader *reader, const json_t *object)
{
	static const char *const keys[] = { "metadata", "spec", NULL };

	kube_check_spelling(reader, object, keys);
}
