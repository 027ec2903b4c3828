/* A scheduler's configuration inside a ConfigMap is read as an object of its own. */
#include "import/kube/scheduler/profile.h"
#include "import/yaml/yaml.h"

#define KUEUE_CONFIG "config.kueue.x-k8s.io/"

struct entry {
	struct kube *kube;
	const json_t *metadata; /* the ConfigMap's */
	const char *key;
	struct cl_origin origin;
	int found;
};

static const char *
text_of(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? text : "";
}

static bool
is_live(const json_t *metadata)
{
	return *text_of(metadata, "uid") || *text_of(metadata, "creationTimestamp") ||
	       *text_of(metadata, "resourceVersion");
}

static bool
is_volcanos(const char *key)
{
	return cl_starts_with(key, "volcano-scheduler");
}

static int
offer(void *context, const json_t *document, const char *list, const json_t *envelope,
      struct cl_origin inner, struct cl_error *err)
{
	struct entry *entry = context;
	json_t *object = (json_t *)document;
	cl_sym name = cl_internf("%s.%s.%s", text_of(entry->metadata, "namespace"),
	                         text_of(entry->metadata, "name"), entry->key);

	if (list || !json_is_object(object))
		return 0;
	/* Volcano's has no kind of its own. */
	if (is_volcanos(entry->key) && json_object_get(object, "actions")) {
		json_object_set_new(object, "apiVersion", json_string("scheduling.volcano.sh/v1"));
		json_object_set_new(object, "kind", json_string("Configuration"));
	} else if (strcmp(text_of(object, "kind"), "KubeSchedulerConfiguration") != 0 &&
	           !cl_starts_with(text_of(object, "apiVersion"), KUEUE_CONFIG)) {
		return 0;
	}
	json_object_set_new(object, "metadata",
	                    json_pack("{ssss*}", "name", cl_name(name), "uid",
	                              is_live(entry->metadata) ? "live" : NULL));
	entry->found++;
	return CL_MIN(0, kube_offer(entry->kube->import, entry->kube, object, NULL, NULL,
	                            entry->origin, err));
}

static int
read_entry(struct entry *entry, const char *text, struct cl_error *err)
{
	struct cl_source *source = cl_source_open_memory(text, strlen(text), entry->key);
	int status = cl_yaml_read(source, offer, entry, err);

	cl_source_close(source);
	if (status >= 0)
		return 0;
	if (!entry->found) {
		cl_error_prefix(err, "ConfigMap %s", text_of(entry->metadata, "name"));
		cl_error_at(err, entry->origin);
	}
	if (!is_live(entry->metadata))
		return -1;
	/* No scheduler may be using it, so it must not make a dump unreadable. */
	cl_import_lose(entry->kube->import, entry->origin, err->text);
	entry->found = 0;
	return 0;
}

int
kube_read_config_map(struct kube *kube, const json_t *map, struct cl_origin origin,
                     struct cl_error *err)
{
	const char *key;
	json_t *value;
	int found = 0;

	json_object_foreach (json_object_get(map, "data"), key, value) {
		struct entry entry = { kube, json_object_get(map, "metadata"), key, origin, 0 };
		const char *text = json_string_value(value);

		if (!text || !(is_volcanos(key) || strstr(text, KUEUE_CONFIG) ||
		               (strstr(text, "KubeSchedulerConfiguration") &&
		                strstr(text, "kubescheduler.config.k8s.io/"))))
			continue;
		if (read_entry(&entry, text, err) < 0)
			return -1;
		found += entry.found;
	}
	return found;
}
