#include "import/kube/patch.h"

#include "base/quantity.h"
#include "import/kube/kube.h"
#include "stream/store.h"

#define REQUIRED "requiredDuringSchedulingIgnoredDuringExecution"
#define PREFERRED "preferredDuringSchedulingIgnoredDuringExecution"
#define EACH(item, array)                                                                          \
	for (json_t *item##_array = (array), *item = NULL; item##_array; item##_array = NULL)      \
		for (size_t item##_index = 0;                                                      \
		     ((item) = json_array_get(item##_array, item##_index)); item##_index++)

static cl_sym
excerpt_name(const struct cl_entry *entry)
{
	struct cl_slice rest = { entry->text, entry->size };
	bool is_excerpt = false;
	cl_sym name = 0;

	for (struct cl_member member = { 0 };
	     !(name && is_excerpt) && cl_next_member(&rest, &member);)
		if (cl_slice_is(member.key, "kind"))
			is_excerpt = cl_slice_is(member.value, "\"" KUBE_EXCERPT "\"");
		else if (cl_slice_is(member.key, "name") && member.value.size > 2)
			name = cl_intern_bytes(member.value.at + 1, member.value.size - 2);
	return is_excerpt ? name : 0;
}

static uint64_t
owner_key(const struct cl_job *job)
{
	return cl_pair(job->owner->namespace, job->lifecycle->kube_owner);
}

void
cl_kube_objects_open(struct cl_kube_objects *objects, struct cl_stream *stream)
{
	*objects = (struct cl_kube_objects){ .stream = stream };
	for (size_t i = 0; i < stream->entries.count; i++) {
		const struct cl_entry *entry = &stream->entries.at[i];
		cl_sym name = entry->kind == CL_KINDS ? excerpt_name(entry) : 0;
		cl_id pod = cl_starts_with(cl_name(name), "Pod/")
		                    ? cl_model_find(&stream->model, CL_KIND_JOB,
		                                    cl_intern(cl_name(name) + strlen("Pod/")))
		                    : CL_NONE;

		if (name)
			*cl_map_put(&objects->by_name, name) = i;
		if (pod != CL_NONE && stream->model.jobs.at[pod].lifecycle->kube_owner)
			*cl_map_put(&objects->by_owner, owner_key(&stream->model.jobs.at[pod])) = i;
	}
}

void
cl_kube_objects_close(struct cl_kube_objects *objects)
{
	cl_map_free(&objects->by_name);
	cl_map_free(&objects->by_owner);
}

/* The whole record, which the caller may change and must release; NULL for a NULL place. */
static json_t *
load(const struct cl_kube_objects *objects, const uint64_t *place)
{
	const struct cl_entry *entry = place ? &objects->stream->entries.at[*place] : NULL;

	return entry ? json_loadb(entry->text, entry->size, 0, NULL) : NULL;
}

static json_t *
at(json_t *json, const char *path)
{
	for (size_t size; json && *path; path += size + (path[size] == '.')) {
		size = strcspn(path, ".");
		json = json_is_array(json)
		               ? json_array_get(json, 0)
		               : json_object_get(json, cl_name(cl_intern_bytes(path, size)));
	}
	return json_is_null(json) ? NULL : json;
}

/* The object at the end of the path, which is made if it is not there. */
static json_t *
make(json_t *json, const char *path)
{
	for (size_t size; *path; path += size + (path[size] == '.')) {
		const char *key = cl_name(cl_intern_bytes(path, size = strcspn(path, ".")));

		if (!json_object_get(json, key))
			json_object_set_new(json, key, json_object());
		json = json_object_get(json, key);
	}
	return json;
}

static cl_sym
text_of(const json_t *value)
{
	return json_is_string(value)    ? cl_intern(json_string_value(value))
	       : json_is_boolean(value) ? cl_intern(json_is_true(value) ? "true" : "false")
	       : json_is_number(value)  ? cl_internf("%.15g", json_number_value(value))
	                                : 0;
}

/* CL_UNSET if it is none. */
static cl_qty
quantity_of(const json_t *value)
{
	struct cl_error unused;
	cl_qty amount;

	return cl_quantity_parse(cl_name(text_of(value)), 0, &amount, &unused) < 0 ? CL_UNSET
	                                                                           : amount;
}

cl_sym
cl_kube_field(const struct cl_kube_objects *objects, cl_sym object, const char *path)
{
	json_t *record = load(objects, cl_map_get(&objects->by_name, object));
	cl_sym text = text_of(at(at(record, "object"), path));

	json_decref(record);
	return text;
}

void
cl_text_kube_quantity(struct cl_text *text, cl_qty amount)
{
	static const char *const suffixes[] = { "", "Ki", "Mi", "Gi", "Ti" };
	size_t suffix = 0;

	if (amount % CL_UNIT) {
		cl_text_printf(text, "%lldm", (long long)amount);
		return;
	}
	amount /= CL_UNIT;
	for (bool is_large = amount >= 1 << 20;
	     is_large && suffix + 1 < CL_COUNT(suffixes) && amount % 1024 == 0; suffix++)
		amount /= 1024;
	cl_text_printf(text, "%lld%s", (long long)amount, suffixes[suffix]);
}

static json_t *
new_quantity(cl_qty amount)
{
	struct cl_text text = { 0 };

	cl_text_kube_quantity(&text, amount);
	json_t *json = json_string(text.at);

	cl_text_free(&text);
	return json;
}

/* A pod's spec, and the patch of it that is being made. */
struct patcher {
	json_t *spec, *patch, *additions;
	const struct cl_constraints *before, *after;
};

/* The item of one of the patch's lists that merges with this item of the spec's. */
static json_t *
merged_with(json_t *parent, const char *list, json_t *item, const char *key)
{
	if (!json_object_get(parent, list))
		json_object_set_new(parent, list, json_array());
	EACH(other, json_object_get(parent, list))
	if (json_equal(at(other, key), at(item, key)))
		return other;
	json_t *added = json_object();

	json_object_set(added, key, at(item, key));
	json_array_append_new(json_object_get(parent, list), added);
	return added;
}

static cl_qty
request_of(json_t *container, const char *resource)
{
	json_t *request = json_object_get(at(container, "resources.requests"), resource);

	request = request ? request : json_object_get(at(container, "resources.limits"), resource);
	return CL_MAX(quantity_of(request), 0);
}

/* Only CPU, memory and storage may have a limit above the request. */
static void
set_request(struct patcher *patcher, const char *list, json_t *container, const char *resource,
            cl_qty amount)
{
	json_t *resources = make(merged_with(patcher->patch, list, container, "name"), "resources");

	json_object_set_new(make(resources, "requests"), resource, new_quantity(amount));
	if (!cl_is_listed(resource, " cpu memory ephemeral-storage "))
		json_object_set_new(make(resources, "limits"), resource, new_quantity(amount));
}

/* Sidecars and overhead stay. The containers shrink alike, and no init container stays larger. */
static bool
shrink(struct patcher *patcher, size_t resource, cl_qty before, cl_qty after)
{
	const char *name = cl_resource_name(resource);
	json_t *apps = at(patcher->spec, "containers");
	cl_sum sum = 0, largest = 0;

	EACH(container, apps)
	sum += request_of(container, name);
	EACH(container, at(patcher->spec, "initContainers"))
	if (!at(container, "restartPolicy"))
		largest = CL_MAX(largest, request_of(container, name));
	/* What no container states is a LimitRange's default. */
	cl_sum room = sum + largest ? after - (before - CL_MAX(sum, largest)) : after;

	if (room <= 0 || at(patcher->spec, "resources") ||
	    (!(sum + largest) && json_array_size(apps) != 1))
		return false;
	EACH(container, apps)
	{
		cl_sum own = request_of(container, name), share = sum ? own * room / sum : room;

		if (resource != CL_CPU)
			share -= share % CL_UNIT;
		if (share < own || !(sum + largest))
			set_request(patcher, "containers", container, name, (cl_qty)share);
	}
	EACH(container, at(patcher->spec, "initContainers"))
	if (!at(container, "restartPolicy") && request_of(container, name) > room)
		set_request(patcher, "initContainers", container, name, (cl_qty)room);
	return true;
}

/* A patch replaces the whole list. The API server gives every pod two tolerations of its own. */
static void
tolerate(struct patcher *patcher)
{
	json_t *all = json_array();

	EACH(own, at(patcher->spec, "tolerations"))
	if (json_integer_value(at(own, "tolerationSeconds")) != 300 ||
	    !cl_starts_with(cl_name(text_of(at(own, "key"))), "node.kubernetes.io/"))
		json_array_append(all, own);
	CL_EACH (each, patcher->after->tolerate) {
		if (CL_ANY(old, patcher->before->tolerate, !memcmp(old, each, sizeof(*old))))
			continue;
		const char *value = *cl_name(each->value) ? cl_name(each->value) : NULL;
		json_t *added =
			json_pack("{ss ss* ss* ss}", "key", cl_name(each->key), "operator",
		                  value ? NULL : "Exists", "value", value, "effect",
		                  each->effect == CL_NO_EXECUTE ? "NoExecute" : "NoSchedule");

		json_array_append(all, added);
		json_array_append_new(patcher->additions,
		                      json_pack("{ss ss so}", "op", "add", "path",
		                                "/spec/tolerations/-", "value", added));
	}
	json_object_set_new(patcher->patch, "tolerations", all);
}

/* Puts the new requirement in place of those on a key, or with NULL drops them. */
static bool
change_terms(struct patcher *patcher, cl_sym key, const struct cl_requirement *new)
{
	json_t *required = at(patcher->spec, "affinity.nodeAffinity." REQUIRED);
	bool found = false, is_open = false;

	EACH(term, at(required, "nodeSelectorTerms"))
	{
		json_t *all = at(term, "matchExpressions");

		found |= cl_is_pseudo_label(key) && json_object_del(term, "matchFields") == 0;
		for (size_t i = json_array_size(all); i--;) {
			json_t *expression = json_array_get(all, i);

			if (text_of(at(expression, "key")) != key)
				continue;
			found = true;
			if (!new) {
				json_array_remove(all, i);
				continue;
			}
			json_object_set_new(expression, "key", json_string(cl_name(new->key)));
			json_array_clear(at(expression, "values"));
			CL_EACH (value, new->values)
				json_array_append_new(at(expression, "values"),
				                      json_string(cl_name(*value)));
		}
		is_open |= !json_array_size(all) && !at(term, "matchFields");
	}
	if (found)
		json_object_set(make(patcher->patch, "affinity.nodeAffinity"), REQUIRED,
		                is_open ? json_null() : required);
	return found;
}

static bool
change_requirement(struct patcher *patcher, cl_sym key, const struct cl_requirement *new)
{
	bool is_plain = json_object_get(at(patcher->spec, "nodeSelector"), cl_name(key));

	if (is_plain)
		json_object_set_new(make(patcher->patch, "nodeSelector"), cl_name(key),
		                    json_null());
	if (is_plain && new &&new->values.count)
		json_object_set_new(make(patcher->patch, "nodeSelector"), cl_name(new->key),
		                    json_string(cl_name(new->values.at[0])));
	return change_terms(patcher, key, new) || is_plain;
}

static bool
has_key(cl_selectors selectors, cl_sym key)
{
	return CL_ANY(selector, selectors,
	              *selector && CL_ANY(each, (*selector)->all, each->key == key));
}

/* A requirement is either corrected where it stands, or its key is dropped throughout. */
static bool
reselect(struct patcher *patcher)
{
	cl_selectors before = patcher->before->require, after = patcher->after->require;
	cl_syms done = { 0 };

	for (size_t i = 0; i < before.count; i++) {
		bool stands = before.count == after.count && before.at[i] && after.at[i] &&
		              before.at[i]->all.count == after.at[i]->all.count;

		for (size_t j = 0; before.at[i] && j < before.at[i]->all.count; j++) {
			const struct cl_requirement *old = &before.at[i]->all.at[j],
						    *new = stands ? &after.at[i]->all.at[j] : NULL;

			if (cl_syms_have(done, old->key) ||
			    (new ? new->key == old->key &&new->values.at == old->values.at
			         : has_key(after, old->key)))
				continue;
			done = cl_syms_with(done, old->key);
			if (!change_requirement(patcher, old->key, new))
				return false;
		}
	}
	return true;
}

static bool
soften_affinity(struct patcher *patcher, const char *path)
{
	json_t *own = at(patcher->spec, path), *all = json_array();

	json_array_extend(all, at(own, PREFERRED));
	EACH(term, at(own, REQUIRED))
	json_array_append_new(all, json_pack("{si sO}", "weight", 100, "podAffinityTerm", term));
	json_object_set_new(make(patcher->patch, path), REQUIRED, json_null());
	json_object_set_new(make(patcher->patch, path), PREFERRED, all);
	return at(own, REQUIRED);
}

/* Constraints merge by their key, so two with one key cannot be told apart. */
static bool
soften_spread(struct patcher *patcher)
{
	static const char list[] = "topologySpreadConstraints";

	EACH(own, at(patcher->spec, list))
	{
		json_t *item = merged_with(patcher->patch, list, own, "topologyKey");

		json_object_set_new(item, "whenUnsatisfiable", json_string("ScheduleAnyway"));
		if (at(own, "minDomains"))
			json_object_set_new(item, "minDomains", json_null());
	}
	return at(patcher->spec, list) && json_array_size(at(patcher->patch, list)) ==
	                                          json_array_size(at(patcher->spec, list));
}

static bool
give_up_ports(struct patcher *patcher)
{
	bool found = false;

	EACH(container, at(patcher->spec, "containers"))
	EACH(port, at(container, "ports"))
	{
		if (!at(port, "hostPort") || !at(port, "containerPort"))
			continue;
		found = true;
		json_object_set_new(
			merged_with(merged_with(patcher->patch, "containers", container, "name"),
		                    "ports", port, "containerPort"),
			"hostPort", json_null());
	}
	return found && !json_is_true(at(patcher->spec, "hostNetwork"));
}

/* Kueue's gates are Kueue's to take off. */
static bool
ungate(struct patcher *patcher)
{
	EACH(gate, at(patcher->spec, "schedulingGates"))
	if (cl_starts_with(cl_name(text_of(at(gate, "name"))), "kueue.x-k8s.io/"))
		return false;
	json_object_set_new(patcher->patch, "schedulingGates", json_null());
	return json_array_size(at(patcher->spec, "schedulingGates"));
}

static bool
change_rules(struct patcher *patcher)
{
	const struct cl_constraints *before = patcher->before, *after = patcher->after;

	if (before->tolerate.at != after->tolerate.at)
		tolerate(patcher);
	return before->within == after->within &&
	       (before->require.at == after->require.at || reselect(patcher)) &&
	       (before->near.at == after->near.at ||
	        soften_affinity(patcher, "affinity.podAffinity")) &&
	       (before->apart.at == after->apart.at ||
	        soften_affinity(patcher, "affinity.podAntiAffinity")) &&
	       (before->spread.at == after->spread.at || soften_spread(patcher)) &&
	       (before->ports.at == after->ports.at || give_up_ports(patcher));
}

/* A claim's spec cannot be changed. */
static bool
change_requests(struct patcher *patcher, const struct cl_request *before,
                const struct cl_request *after)
{
	return before->claims.at == after->claims.at && before->volumes.at == after->volumes.at &&
	       CL_ALL(old, before->requests,
	              cl_amount_or(after->requests, old->resource, 0) == old->value ||
	                      shrink(patcher, old->resource, old->value,
	                             cl_amount_or(after->requests, old->resource, 0)));
}

static void
list_amounts(struct cl_text *text, json_t *amounts)
{
	const char *resource;
	json_t *amount;

	json_object_foreach (amounts, resource, amount)
		cl_text_printf(text, "%s%s=%s", text->count ? "," : "", resource,
		               json_string_value(amount));
}

static int
append(const char *bytes, size_t size, void *text)
{
	cl_text_add(text, bytes, size);
	return 0;
}

/* Some patches have a simpler form, or one that a pod takes as it is. */
static void
describe(const struct patcher *patcher, struct cl_kube_patch *out)
{
	json_t *containers = at(patcher->patch, "containers");

	json_dump_callback(patcher->patch, append, &out->json, JSON_COMPACT);
	if (json_object_size(patcher->patch) != 1)
		return;
	if (json_array_size(patcher->additions))
		json_dump_callback(patcher->additions, append, &out->additions, JSON_COMPACT);
	if (out->has_rules || !containers)
		return;
	out->is_resize = !strstr(out->json.at, "\"limits\"") && !strstr(out->json.at, "storage\"");
	if (json_array_size(containers) > 1)
		return;
	out->container = text_of(at(containers, "0.name"));
	list_amounts(&out->requests, at(containers, "0.resources.requests"));
	list_amounts(&out->limits, at(containers, "0.resources.limits"));
}

bool
cl_kube_patch_pod(const struct cl_kube_objects *objects, cl_sym object, const struct cl_job *before,
                  const struct cl_job *after, struct cl_kube_patch *out)
{
	const uint64_t *own = cl_map_get(&objects->by_name, object);
	json_t *record =
		load(objects, own ? own : cl_map_get(&objects->by_owner, owner_key(before)));
	json_t *spec = at(record, "object.spec.template.spec");
	struct patcher patcher = { spec ? spec : at(record, "object.spec"), json_object(),
		                   json_array(), before->constraints, after->constraints };
	bool known = at(patcher.spec, "containers") && change_rules(&patcher);
	bool has_rules = json_object_size(patcher.patch);

	known = known && change_requests(&patcher, before->request, after->request) &&
	        (before->hold == after->hold || ungate(&patcher));
	*out = (struct cl_kube_patch){ .has_rules = has_rules,
		                       .has_resources = before->request != after->request };
	describe(&patcher, out);
	json_decref(patcher.patch);
	json_decref(patcher.additions);
	json_decref(record);
	return known;
}

void
cl_kube_patch_free(struct cl_kube_patch *patch)
{
	CL_FREE_ALL(patch->json.at, patch->requests.at, patch->limits.at, patch->additions.at);
}

/* path leads to the parent, and key is escaped here. False if it has no such amount. */
static bool
raise_member(struct cl_text *out, const char *path, json_t *parent, const char *key, cl_qty more)
{
	cl_qty amount = quantity_of(json_object_get(parent, key));
	struct cl_text text = { 0 };

	if (amount == CL_UNSET || amount > CL_UNLIMITED - more)
		return false;
	cl_text_printf(&text, "%s/", path);
	for (; *key; key++)
		cl_text_add(&text,
		            *key == '/'   ? "~1"
		            : *key == '~' ? "~0"
		                          : key,
		            strchr("/~", *key) ? 2 : 1);
	cl_json_object(out, NULL);
	cl_json_string(out, "op", "replace");
	cl_json_string(out, "path", text.at);
	cl_text_clear(&text);
	cl_text_kube_quantity(&text, amount + more);
	cl_json_string(out, "value", text.at);
	cl_json_object_end(out);
	cl_text_free(&text);
	return true;
}

bool
cl_kube_raise_quota(const struct cl_kube_objects *objects, cl_sym object, size_t resource,
                    cl_qty more, struct cl_text *out)
{
	static const char *const prefixes[] = { "", "requests.", "count/" };
	json_t *record = load(objects, cl_map_get(&objects->by_name, object));
	bool found = false;

	for (size_t i = 0; i < CL_COUNT(prefixes); i++)
		found |= raise_member(
			out, "/spec/hard", at(record, "object.spec.hard"),
			cl_name(cl_internf("%s%s", prefixes[i], cl_resource_name(resource))), more);
	json_decref(record);
	return found;
}

bool
cl_kube_raise_queue(const struct cl_kube_objects *objects, cl_sym object, cl_sym flavor,
                    const char *field, size_t resource, cl_qty more, struct cl_text *out)
{
	json_t *record = load(objects, cl_map_get(&objects->by_name, object));
	json_t *spec = at(record, "object.spec");
	const char *name = cl_resource_name(resource);
	bool found = !flavor && raise_member(out, cl_name(cl_internf("/spec/%s", field)),
	                                     at(spec, field), name, more);

	EACH(group, at(spec, "resourceGroups"))
	EACH(share, at(group, "flavors"))
	EACH(item, at(share, "resources"))
	{
		if (text_of(at(share, "name")) != flavor ||
		    text_of(at(item, "name")) != cl_intern(name))
			continue;
		cl_sym path = cl_internf("/spec/resourceGroups/%zu/flavors/%zu/resources/%zu",
		                         group_index, share_index, item_index);

		found = raise_member(out, cl_name(path), item, field, more);
	}
	json_decref(record);
	return found;
}
