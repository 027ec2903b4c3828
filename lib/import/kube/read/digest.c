#include "import/kube/read/digest.h"
#include "import/kube/kube.h"

#include <inttypes.h>

#include "base/quantity.h"

/* What a field is when it is left out, in the object or list of that name, or with NULL in any. */
static const struct {
	const char *within, *key, *value;
} defaults[] = {
	{ "spec", "dnsPolicy", "ClusterFirst" },
	{ "spec", "hostIPC", "false" },
	{ "spec", "hostNetwork", "false" },
	{ "spec", "hostPID", "false" },
	{ "spec", "restartPolicy", "Always" },
	{ "spec", "schedulerName", "default-scheduler" },
	{ "spec", "terminationGracePeriodSeconds", "30" },
	{ "spec", "volumeMode", "Filesystem" },
	{ NULL, "stdin", "false" },
	{ NULL, "stdinOnce", "false" },
	{ NULL, "tty", "false" },
	{ NULL, "terminationMessagePath", "/dev/termination-log" },
	{ NULL, "terminationMessagePolicy", "File" },
	{ NULL, "failureThreshold", "3" },
	{ NULL, "periodSeconds", "10" },
	{ NULL, "successThreshold", "1" },
	{ NULL, "timeoutSeconds", "1" },
	{ NULL, "defaultMode", "420" },
	{ NULL, "readOnly", "false" },
	{ "ports", "protocol", "TCP" },
	{ "httpGet", "path", "/" },
	{ "httpGet", "scheme", "HTTP" },
	{ "fieldRef", "apiVersion", "v1" },
	{ "fileKeyRef", "optional", "false" },
	{ "resourceFieldRef", "divisor", "0" },
	{ "serviceAccountToken", "expirationSeconds", "3600" },
	{ "azureDisk", "cachingMode", "ReadWrite" },
	{ "azureDisk", "fsType", "ext4" },
	{ "azureDisk", "kind", "Shared" },
	{ "iscsi", "iscsiInterface", "default" },
	{ "rbd", "keyring", "/etc/ceph/keyring" },
	{ "rbd", "pool", "rbd" },
	{ "rbd", "user", "admin" },
};

/* Maps whose keys are the user's, where an empty value counts. */
static const char free_maps[] = " annotations labels matchLabels nodeSelector volumeAttributes ";
static const char added_labels[] =
	" " KUBE_TEMPLATE_HASH " controller-uid job-name"
	" batch.kubernetes.io/controller-uid batch.kubernetes.io/job-name ";

static uint64_t
hash_text(const char *text)
{
	return cl_hash(text, strlen(text));
}

static uint64_t
combine(uint64_t first, uint64_t second)
{
	const uint64_t both[] = { first, second };

	return cl_hash(both, sizeof(both));
}

struct spelling {
	char text[32];
};

/* "" for null, an object or an array. */
static const char *
spell(const json_t *value, struct spelling *room)
{
	if (json_is_boolean(value))
		return json_is_true(value) ? "true" : "false";
	if (!json_is_number(value))
		return json_is_string(value) ? json_string_value(value) : "";
	snprintf(room->text, sizeof(room->text), "%.15g", json_number_value(value));
	return room->text;
}

static const char *
default_pull_policy(const json_t *image)
{
	const char *name = json_is_string(image) ? json_string_value(image) : "";
	const char *slash = strrchr(name, '/'), *tag = strpbrk(slash ? slash : name, ":@");

	return !tag || strcmp(tag, ":latest") == 0 || cl_starts_with(tag, ":latest@")
	               ? "Always"
	               : "IfNotPresent";
}

static bool
is_default(const json_t *object, const char *within, const char *key, const char *text)
{
	if (!*text)
		return strcmp(key, "storageClassName") != 0;
	if (strcmp(key, "imagePullPolicy") == 0)
		return strcmp(text, default_pull_policy(json_object_get(object, "image"))) == 0;
	if (strcmp(key, "pullPolicy") == 0)
		return strcmp(text, default_pull_policy(json_object_get(object, "reference"))) == 0;
	/* Go cannot tell these zeros from absence. */
	if (strcmp(text, "0") == 0 &&
	    cl_is_listed(key, " failureThreshold hostPort initialDelaySeconds periodSeconds "
	                      "successThreshold timeoutSeconds "))
		return true;
	for (size_t i = 0; i < CL_COUNT(defaults); i++)
		if (strcmp(key, defaults[i].key) == 0 && strcmp(text, defaults[i].value) == 0)
			return !defaults[i].within || strcmp(within, defaults[i].within) == 0;
	return false;
}

static uint64_t digest(const json_t *, const char *name, const char *except);

/* 0 if the member says nothing. within is the name of its object. */
static uint64_t
digest_member(const json_t *object, const char *within, const char *key, const json_t *value)
{
	struct spelling room;
	const char *text = spell(value, &room);
	struct cl_error err;
	uint64_t inner;
	cl_qty amount;

	if (cl_is_listed(within, free_maps))
		return strcmp(within, "labels") == 0 && cl_is_listed(key, added_labels)
		               ? 0
		               : combine(hash_text(key), hash_text(text));
	if (json_is_object(value) || json_is_array(value)) {
		inner = digest(value, key, " ");
		/* An empty selector selects everything, and an absent one nothing. */
		return inner || cl_is_listed(key, " labelSelector namespaceSelector ")
		               ? combine(hash_text(key), inner)
		               : 0;
	}
	if (json_is_null(value) || is_default(object, within, key, text))
		return 0;
	/* The API server keeps this old name and the new one equal. */
	if (strcmp(key, "serviceAccount") == 0)
		return json_string_length(json_object_get(object, "serviceAccountName"))
		               ? 0
		               : digest_member(object, within, "serviceAccountName", value);
	if ((cl_is_listed(within, " limits overhead requests ") ||
	     cl_is_listed(key, " divisor sizeLimit ")) &&
	    cl_quantity_parse(text, CL_SATURATE, &amount, &err) == 0)
		return combine(hash_text(key), (uint64_t)amount);
	return combine(hash_text(key), hash_text(text));
}

/* The order of an array counts, and that of an object does not. except lists keys to leave out. */
static uint64_t
digest(const json_t *value, const char *name, const char *except)
{
	struct spelling room;
	uint64_t total = 0;
	const char *key;
	json_t *member;

	if (!json_is_object(value) && !json_is_array(value))
		return hash_text(spell(value, &room));
	KUBE_EACH_ITEM (item, value)
		total = combine(total, digest(item, name, " "));
	json_object_foreach ((json_t *)value, key, member)
		if (!cl_is_listed(key, except))
			total += digest_member(value, name, key, member);
	return total;
}

static cl_sym
abbreviate(uint64_t hash)
{
	return cl_internf("%010" PRIx64, hash >> 24);
}

cl_sym
kube_revision(const json_t *template)
{
	return abbreviate(digest(template, "template", " "));
}

cl_sym
kube_revision_from(const char *text)
{
	return abbreviate(hash_text(text));
}

static void
add_members(cl_sym_vec *parts, const json_t *parent, const char *name, const char *except)
{
	json_t *object = json_object_get(parent, name), *member;
	const char *key;

	json_object_foreach (object, key, member) {
		uint64_t hash =
			cl_is_listed(key, except) ? 0 : digest_member(object, name, key, member);

		if (hash)
			CL_PUSH(*parts, abbreviate(hash));
	}
}

static void
add_items(cl_sym_vec *parts, const json_t *parent, const char *name, const char *except)
{
	KUBE_EACH_ITEM (item, json_object_get(parent, name)) {
		CL_PUSH(*parts, abbreviate(digest(item, name, except)));
		add_items(parts, item, "volumeMounts", " ");
		add_items(parts, item, "ports", " hostPort ");
	}
}

#define WRITTEN "="

bool
kube_is_written_part(cl_sym part)
{
	return cl_starts_with(cl_name(part), WRITTEN);
}

static void
add_written(cl_sym_vec *parts, uint64_t hash)
{
	if (hash)
		CL_PUSH(*parts, cl_internf(WRITTEN "%s", cl_name(abbreviate(hash))));
}

/*
 * What controllers and webhooks are not known to add. Their labels have a prefix, since keys
 * without one are private to users. Kubernetes' own are older than that rule.
 */
static void
add_written_parts(cl_sym_vec *parts, json_t *labels, json_t *spec)
{
	const char *key;
	json_t *value;

	json_object_foreach (labels, key, value)
		if (!strchr(key, '/') &&
		    !cl_is_listed(key, " controller-revision-hash pod-template-generation "))
			add_written(parts, digest_member(labels, "labels", key, value));
	json_object_foreach (spec, key, value)
		if (cl_is_listed(key, " hostAliases hostIPC hostNetwork hostPID"
		                      " terminationGracePeriodSeconds ") ||
		    (cl_is_listed(key, " serviceAccount serviceAccountName ") &&
		     strcmp(spell(value, &(struct spelling){ 0 }), "default") != 0))
			add_written(parts, digest_member(spec, "spec", key, value));
}

static const char *
name_of(const json_t *item)
{
	const char *name = json_string_value(json_object_get(item, "name"));

	return name ? name : "";
}

/* By the names that Kubernetes, the clouds and the common webhooks give containers and volumes. */
static bool
is_injected(const json_t *item)
{
	static const char *const stems[] = { "aws-iam-token",
		                             "azure-identity-token",
		                             "consul-",
		                             "daprd",
		                             "dapr-",
		                             "datadog",
		                             "default-token-",
		                             "dynatrace",
		                             "eks-pod-identity-token",
		                             "gke-gcsfuse-",
		                             "istio",
		                             "kube-api-access",
		                             "kuma-",
		                             "linkerd-",
		                             "oneagent-",
		                             "opentelemetry-auto-",
		                             "otc-",
		                             "vault-" };

	for (size_t i = 0; i < CL_COUNT(stems); i++)
		if (cl_starts_with(name_of(item), stems[i]))
			return true;
	return false;
}

static bool
is_mounted_by_injected(const json_t *containers, const json_t *volume)
{
	KUBE_EACH_ITEM (container, containers)
		KUBE_EACH_ITEM (mount, json_object_get(container, "volumeMounts"))
			if (is_injected(container) && strcmp(name_of(mount), name_of(volume)) == 0)
				return true;
	return false;
}

/* A StatefulSet adds a volume for each claim template, whose claim is TEMPLATE-POD. */
static bool
is_from_claim_template(const json_t *volume, const json_t *metadata)
{
	const char *claim = json_string_value(
		json_object_get(json_object_get(volume, "persistentVolumeClaim"), "claimName"));
	size_t length = strlen(name_of(volume));

	return claim && cl_starts_with(claim, name_of(volume)) && claim[length] == '-' &&
	       strcmp(claim + length + 1, name_of(metadata)) == 0;
}

/* One from a webhook that is not known looks dropped, and so costs a rollout that has to fit. */
static void
add_written_names(cl_sym_vec *parts, const json_t *metadata, const json_t *spec)
{
	const json_t *lists[] = { json_object_get(spec, "initContainers"),
		                  json_object_get(spec, "containers") };

	for (size_t i = 0; i < CL_COUNT(lists); i++)
		KUBE_EACH_ITEM (container, lists[i])
			if (!is_injected(container))
				add_written(parts, combine(i, hash_text(name_of(container))));
	KUBE_EACH_ITEM (volume, json_object_get(spec, "volumes"))
		if (!is_injected(volume) && !is_from_claim_template(volume, metadata) &&
		    !is_mounted_by_injected(lists[0], volume) &&
		    !is_mounted_by_injected(lists[1], volume))
			add_written(parts, hash_text(name_of(volume)));
}

cl_syms
kube_parts(const json_t *object)
{
	const json_t *metadata = json_object_get(object, "metadata");
	const json_t *spec = json_object_get(object, "spec");
	cl_sym_vec parts = { 0 };

	add_members(&parts, metadata, "labels", " ");
	add_members(&parts, metadata, "annotations", " ");
	add_members(&parts, object, "spec",
	            " affinity containers initContainers nodeName nodeSelector resources"
	            " schedulingGates tolerations topologySpreadConstraints volumes ");
	add_items(&parts, spec, "initContainers", " ports resources volumeMounts ");
	add_items(&parts, spec, "containers", " ports resources volumeMounts ");
	add_items(&parts, spec, "volumes", " ");
	add_written_parts(&parts, json_object_get(metadata, "labels"),
	                  json_object_get(object, "spec"));
	add_written_names(&parts, metadata, spec);
	return kube_syms_take(&parts);
}
