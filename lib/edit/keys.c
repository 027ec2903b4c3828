/* Edits that change keys of the chosen records. */
#include "base/decimal.h"
#include "base/json.h"
#include "base/quantity.h"
#include "edit/actions.h"
#include "edit/claims.h"
#include "ledger/accounts.h"
#include "stream/stream.h"

/* A copy of a record, to change and put back. A job's shared parts are copied too. */
struct record {
	enum cl_kind kind;
	struct cl_job job;
	struct cl_request request;
	struct cl_constraints constraints;
	struct cl_owner owner;
	struct cl_lifecycle lifecycle;
	struct cl_node node;
	struct cl_tenant tenant;
	struct cl_quota quota; /* the tenant's, or its chosen flavor's */
	struct cl_limit limit;
};

/* Returns -1, or whether it found anything to change. */
typedef int copy_change(struct cl_editor *, struct record *, const char *key, const char *value,
                        struct cl_error *);

static const struct amounts_key {
	enum cl_kind kind;
	const char *key;
	size_t offset;
} amounts_keys[] = {
	{ CL_KIND_JOB, "requests", offsetof(struct record, request.requests) },
	{ CL_KIND_JOB, "node_requests", offsetof(struct record, request.node_requests) },
	{ CL_KIND_JOB, "limits", offsetof(struct record, lifecycle.limits) },
	{ CL_KIND_JOB, "usage", offsetof(struct record, lifecycle.usage) },
	{ CL_KIND_NODE, "capacity", offsetof(struct record, node.capacity) },
	{ CL_KIND_NODE, "usage", offsetof(struct record, node.usage) },
	{ CL_KIND_TENANT, "quota", offsetof(struct record, quota.quota.listed) },
	{ CL_KIND_TENANT, "borrow", offsetof(struct record, quota.borrow.listed) },
	{ CL_KIND_TENANT, "lend", offsetof(struct record, quota.lend.listed) },
	{ CL_KIND_LIMIT, "max", offsetof(struct record, limit.max) },
	{ CL_KIND_LIMIT, "max_per_job", offsetof(struct record, limit.max_per_job) },
	{ CL_KIND_LIMIT, "max_per_node", offsetof(struct record, limit.max_per_node) },
	{ CL_KIND_LIMIT, "min_per_job", offsetof(struct record, limit.min_per_job) },
	{ CL_KIND_LIMIT, "max_hours", offsetof(struct record, limit.max_hours) },
	{ CL_KIND_LIMIT, "max_requested", offsetof(struct record, limit.max_requested) },
};

static void
unpack_job(struct record *copy)
{
	copy->request = *copy->job.request;
	copy->constraints = *copy->job.constraints;
	copy->owner = *copy->job.owner;
	copy->lifecycle = *copy->job.lifecycle;
}

static struct record
copy_of(const struct cl_editor *editor, enum cl_kind kind, cl_id id)
{
	const cl_ledger *ledger = editor->ledger;
	struct record copy = { .kind = kind };

	if (copy.kind == CL_KIND_JOB) {
		copy.job = *cl_job_at(ledger, id);
		copy.job.owns_extra = false;
		unpack_job(&copy);
	} else if (copy.kind == CL_KIND_NODE) {
		copy.node = *cl_node_at(ledger, id);
	} else if (copy.kind == CL_KIND_LIMIT) {
		copy.limit = *cl_limit_at(ledger, id);
	} else {
		copy.tenant = *cl_tenant_at(ledger, id);
		copy.quota = copy.tenant.quota;
		CL_EACH (flavor, copy.tenant.flavors)
			if (flavor->name == editor->flavor)
				copy.quota = flavor->quota;
	}
	return copy;
}

static void
put_tenant(struct cl_editor *editor, cl_id id, struct record *copy)
{
	struct cl_tenant *tenant = &copy->tenant;

	if (editor->flavor && tenant->flavors.count) {
		struct cl_flavor *flavors =
			cl_arena_copy(&editor->ledger->model->arena, tenant->flavors.at,
		                      tenant->flavors.count * sizeof(*flavors));

		for (size_t i = 0; i < tenant->flavors.count; i++)
			if (flavors[i].name == editor->flavor)
				flavors[i].quota = copy->quota;
		tenant->flavors.at = flavors;
	} else {
		tenant->quota = copy->quota;
	}
	cl_set_tenant(editor->ledger, id, tenant);
}

/* A require that has been edited is no longer their product. */
static void
forget_require_parts(struct cl_constraints *constraints, const struct cl_job *before)
{
	if (!constraints->kube || constraints->require.at == before->constraints->require.at)
		return;
	struct cl_kube_pod pod = *constraints->kube;

	pod.require_parts = (cl_require_parts){ 0 };
	constraints->kube = cl_share(&pod, sizeof(pod));
}

static void
put_copy(struct cl_editor *editor, cl_id id, struct record *copy)
{
	editor->changed += copy->kind == CL_KIND_TENANT || copy->kind == CL_KIND_LIMIT;
	if (copy->kind == CL_KIND_JOB) {
		copy->job.request = cl_request_share(copy->request);
		forget_require_parts(&copy->constraints, cl_job_at(editor->ledger, id));
		copy->job.constraints = cl_constraints_share(copy->constraints);
		copy->job.owner = cl_owner_share(copy->owner);
		copy->job.lifecycle = cl_lifecycle_share(copy->lifecycle);
		cl_replace_job(editor, id, &copy->job);
	} else if (copy->kind == CL_KIND_NODE) {
		cl_replace_node(editor, id, &copy->node);
	} else if (copy->kind == CL_KIND_LIMIT) {
		cl_set_limit(editor->ledger, id, &copy->limit);
	} else {
		put_tenant(editor, id, copy);
	}
}

static int
change_chosen(struct cl_editor *editor, enum cl_kind kind, copy_change *change, const char *key,
              const char *value, struct cl_error *err)
{
	bool any = false, live = false;

	if (cl_need_chosen(editor, kind, err) < 0)
		return -1;
	CL_PUSH(editor->edited, (struct cl_edited){ kind, editor->chosen.at[0], key });
	CL_EACH (id, editor->chosen) {
		struct record copy = copy_of(editor, kind, *id);
		int changed = change(editor, &copy, key, value, err);

		if (changed < 0)
			return -1;
		if (changed)
			put_copy(editor, *id, &copy);
		any |= changed > 0;
		live |= kind != CL_KIND_JOB || !cl_is_finished(&copy.job);
	}
	if (!live)
		cl_warn(editor->notes,
		        "every job chosen for %s has finished, and will not run again", key);
	return any ? 0 : cl_error_set(err, "%s: nothing that is chosen has that", value);
}

cl_amounts
cl_amounts_with_twin(cl_amounts amounts, size_t resource, cl_qty value)
{
	cl_qty before = cl_amount_or(amounts, resource, CL_UNSET);
	const struct cl_amount *twin = CL_FIND(
		other, amounts,
		other->value == before && (cl_resource_supertype(other->resource) == resource ||
	                                   cl_resource_supertype(resource) == other->resource));

	return cl_amounts_with(twin ? cl_amounts_with(amounts, twin->resource, value) : amounts,
	                       resource, value);
}

void
cl_forget_pod_requests(struct cl_constraints *constraints)
{
	if (!constraints->kube)
		return;
	struct cl_kube_pod pod = *constraints->kube;

	pod.bound_requests = pod.score_requests = pod.container_requests = (cl_amounts){ 0 };
	pod.raised_by = (cl_syms){ 0 };
	constraints->kube = cl_share(&pod, sizeof(pod));
}

static int
set_amount(struct cl_editor *editor, const struct amounts_key *map, cl_amounts *amounts, char *item,
           struct cl_error *err)
{
	char *value = strrchr(item, '=');
	bool is_cap = map->kind == CL_KIND_TENANT || map->kind == CL_KIND_LIMIT;
	cl_qty amount = CL_UNSET;
	cl_id resource;

	if (!value || value == item)
		return cl_error_set(err, "expected RESOURCE=AMOUNT, not \"%s\"", item);
	*value++ = '\0';
	const char *name = cl_name(cl_model_alias(editor->ledger->model, cl_intern(item)));

	if (cl_resource_add(name, &resource, err) < 0 ||
	    (strcmp(value, "null") != 0 &&
	     cl_quantity_parse(value, is_cap ? CL_SATURATE : 0, &amount, err) < 0))
		return cl_error_prefix(err, "%s", item);
	if (map->kind == CL_KIND_JOB && cl_resource_is_device(resource) && amount > CL_UNIT &&
	    amount % CL_UNIT)
		return cl_error_set(err, "%s: expected whole devices, or a part of one", item);
	if (amount != CL_UNSET && (map->kind != CL_KIND_JOB || amount))
		cl_bit_set(editor->resources, resource);
	*amounts = (is_cap || amount == CL_UNSET ? cl_amounts_with : cl_amounts_with_twin)(
		*amounts, resource, amount);
	return 0;
}

static const struct amounts_key *
amounts_key_of(enum cl_kind kind, const char *key, size_t size)
{
	for (const struct amounts_key *map = amounts_keys;
	     map < amounts_keys + CL_COUNT(amounts_keys); map++)
		if (map->kind == kind && strlen(map->key) == size && !strncmp(map->key, key, size))
			return map;
	return NULL;
}

static int
set_amounts(struct cl_editor *editor, struct record *copy, const char *key, const char *list,
            struct cl_error *err)
{
	const struct amounts_key *map = amounts_key_of(copy->kind, key, strlen(key));
	cl_amounts *amounts = (cl_amounts *)(void *)((char *)copy + map->offset);
	struct cl_text item = { 0 };
	int status = cl_error_set(err, "expected RESOURCE=AMOUNT");

	while (cl_next_item(&list, &item) &&
	       (status = set_amount(editor, map, amounts, item.at, err)) == 0)
		continue;
	cl_text_free(&item);
	if (amounts == &copy->request.requests)
		cl_forget_pod_requests(&copy->constraints);
	return status < 0 ? -1 : 1;
}

int
cl_edit_amounts(struct cl_editor *editor, const char *value, struct cl_error *err)
{
	return change_chosen(editor, editor->row->kind, set_amounts, editor->row->word, value, err);
}

static int
patch(struct cl_editor *editor, struct record *copy, const char *key, const char *json,
      struct cl_error *err)
{
	void *records[CL_KINDS] = { [CL_KIND_JOB] = &copy->job,
		                    [CL_KIND_NODE] = &copy->node,
		                    [CL_KIND_TENANT] = &copy->tenant,
		                    [CL_KIND_LIMIT] = &copy->limit };

	if (editor->flavor)
		return cl_error_set(
			err,
			"%s: a flavor has only quota.RESOURCE, borrow.RESOURCE and lend.RESOURCE",
			key);
	if (cl_patch(editor->ledger->model, copy->kind, records[copy->kind], json, err) < 0)
		return -1;
	if (copy->kind == CL_KIND_JOB)
		unpack_job(copy);
	copy->quota = copy->tenant.quota;
	if (copy->kind == CL_KIND_JOB && copy->job.min > copy->job.tasks)
		return cl_error_set(err, "min %d would be above tasks %d", copy->job.min,
		                    copy->job.tasks);
	return 1;
}

static bool
is_json(const char *value)
{
	struct cl_decimal number;
	const char *end = cl_decimal_scan(value, &number);

	return (end && !*end) || (*value && strchr("{[\"", *value)) || !strcmp(value, "true") ||
	       !strcmp(value, "false") || !strcmp(value, "null");
}

/* Keys that say who a record is, or what has been decided about it, have edits of their own. */
static bool
is_fixed(enum cl_kind kind, const char *key)
{
	return cl_is_listed(key,
	                    " name kind copies parent gang state node placement plan rank reason "
	                    "blockers start end attempt evictions flavor observed admitted ") ||
	       (kind == CL_KIND_JOB && cl_is_listed(key, " slurm ready scheduler_reason "));
}

int
cl_edit_set(struct cl_editor *editor, const char *text, struct cl_error *err)
{
	size_t size = strcspn(text, "="), stem = strcspn(text, ".=");
	const struct amounts_key *map =
		stem < size ? amounts_key_of(editor->kind, text, stem) : NULL;
	struct cl_text json = { 0 };

	if (editor->kind == CL_KIND_CLUSTER)
		return cl_error_set(
			err, "put --jobs, --nodes, --tenant or --limit before it, to say which");
	if (!text[size])
		return cl_error_set(err, "expected KEY=VALUE, not \"%s\"", text);
	if (map)
		return change_chosen(editor, editor->kind, set_amounts, map->key, text + stem + 1,
		                     err);
	const char *key = cl_name(cl_intern_bytes(text, size)), *value = text + size + 1;

	if (is_fixed(editor->kind, key))
		return cl_error_set(err, "%s cannot be set", key);
	cl_json_object(&json, NULL);
	if (is_json(value))
		cl_json_raw(&json, key, value, strlen(value));
	else
		cl_json_string(&json, key, value);
	cl_json_object_end(&json);
	int status = change_chosen(editor, editor->kind, patch, key, json.at, err);

	cl_text_free(&json);
	return status;
}

static int
set_label(struct cl_editor *editor, struct record *copy, const char *unused, const char *text,
          struct cl_error *err)
{
	cl_labels *labels = copy->kind == CL_KIND_NODE ? &copy->node.labels : &copy->owner.labels;
	size_t size = strcspn(text, "=");
	bool removes = !text[size];

	if (size <= removes || text[0] == '@' || (removes && text[size - 1] != '-'))
		return cl_error_set(err, "expected KEY=VALUE or KEY-, not \"%s\"", text);
	char *name = memcpy(cl_calloc(size + 1, 1), text, size - removes);
	bool is_new = !cl_sym_find(name);
	cl_sym key = cl_intern(name);

	free(name);
	if (is_new)
		CL_PUSH(editor->new_labels, key);
	if (copy->kind == CL_KIND_NODE)
		key = cl_model_alias(editor->ledger->model, key);
	if (removes && !cl_label_value(*labels, key))
		return 0;
	*labels = cl_labels_with(*labels, key, removes ? 0 : cl_intern(text + size + 1));
	return 1;
}

int
cl_edit_label(struct cl_editor *editor, const char *value, struct cl_error *err)
{
	return change_chosen(editor, editor->kind == CL_KIND_JOB ? CL_KIND_JOB : CL_KIND_NODE,
	                     set_label, "labels", value, err);
}

static int
tolerate(struct cl_editor *editor, struct record *copy, const char *unused, const char *text,
         struct cl_error *err)
{
	CL_VEC(struct cl_taint) all = { 0 };
	struct cl_taint added;

	if (cl_taint_parse(text, true, &added, err) < 0)
		return -1;
	CL_EACH (each, copy->constraints.tolerate)
		if (memcmp(each, &added, sizeof(added)) != 0)
			CL_PUSH(all, *each);
	CL_PUSH(all, added);
	copy->constraints.tolerate = (cl_taints)CL_SHARED(all);
	CL_VEC_FREE(all);
	return 1;
}

int
cl_edit_tolerate(struct cl_editor *editor, const char *value, struct cl_error *err)
{
	return change_chosen(editor, CL_KIND_JOB, tolerate, "tolerate", value, err);
}

static int
change_claims(struct cl_editor *editor, struct record *copy, const char *unused, const char *value,
              struct cl_error *err)
{
	return cl_change_claims(&copy->request, value, err);
}

int
cl_edit_claim(struct cl_editor *editor, const char *value, struct cl_error *err)
{
	return change_chosen(editor, CL_KIND_JOB, change_claims, "--claim", value, err);
}

/* A selector that is left with nothing to require lets the job go anywhere. */
static void
drop_requirements(struct cl_constraints *constraints, cl_sym key)
{
	CL_VEC(const struct cl_selector *) selectors = { 0 };
	CL_VEC(struct cl_requirement) kept = { 0 };

	CL_EACH (selector, constraints->require) {
		kept.count = 0;
		for (size_t i = 0; key && *selector && i < (*selector)->all.count; i++)
			if ((*selector)->all.at[i].key != key)
				CL_PUSH(kept, (*selector)->all.at[i]);
		if (!kept.count) {
			selectors.count = 0;
			break;
		}
		CL_PUSH(selectors, cl_selector_share(kept.at, kept.count));
	}
	constraints->require =
		(cl_selectors){ cl_share(selectors.at,
		                         selectors.count * sizeof(const struct cl_selector *)),
		                selectors.count };
	CL_VEC_FREE(selectors);
	CL_VEC_FREE(kept);
}

/* A required affinity or a hard spread stays on as a preference. */
static void
soften_affinities(cl_affinities *list)
{
	CL_VEC(struct cl_affinity) softened = { 0 };

	CL_EACH (term, *list)
		CL_PUSH(softened, (struct cl_affinity){ term->match, term->by,
		                                        term->weight ? term->weight : 100 });
	*list = (cl_affinities)CL_SHARED(softened);
	CL_VEC_FREE(softened);
}

static void
soften_spread(struct cl_constraints *constraints)
{
	CL_VEC(struct cl_spread) softened = { 0 };

	CL_EACH (term, constraints->spread) {
		CL_PUSH(softened, *term);
		softened.at[softened.count - 1].soft = true;
	}
	constraints->spread.at = cl_share(softened.at, softened.count * sizeof(*softened.at));
	CL_VEC_FREE(softened);
}

static int
relax(struct cl_editor *editor, struct record *copy, const char *unused, const char *rule,
      struct cl_error *err)
{
	struct cl_constraints *constraints = &copy->constraints;

	if (cl_starts_with(rule, "require:"))
		drop_requirements(constraints, cl_model_alias(editor->ledger->model,
		                                              cl_intern(strchr(rule, ':') + 1)));
	else if (!strcmp(rule, "require"))
		drop_requirements(constraints, 0);
	else if (!strcmp(rule, "near") || !strcmp(rule, "apart"))
		soften_affinities(rule[0] == 'n' ? &constraints->near : &constraints->apart);
	else if (!strcmp(rule, "spread"))
		soften_spread(constraints);
	else if (!strcmp(rule, "within") && constraints->within)
		constraints->prefer_within = constraints->within, constraints->within = 0;
	else if (!strcmp(rule, "ports"))
		memset(&constraints->ports, 0, sizeof(constraints->ports));
	else if (!strcmp(rule, "max_per_node") || !strcmp(rule, "exclusive"))
		*(rule[0] == 'm' ? &constraints->max_per_node : &constraints->exclusive) = 0;
	else if (!strcmp(rule, "after") && copy->kind == CL_KIND_JOB &&
	         copy->job.extra->after.count)
		return patch(editor, copy, rule, "{\"after\":null}", err);
	else if (strcmp(rule, "within") != 0 && strcmp(rule, "after") != 0)
		return cl_error_set(err,
		                    "expected require, require:KEY, near, apart, spread, within, "
		                    "ports, max_per_node, exclusive or after, not \"%s\"",
		                    rule);
	return cl_constraints_share(*constraints) != copy->job.constraints;
}

int
cl_edit_relax(struct cl_editor *editor, const char *value, struct cl_error *err)
{
	return change_chosen(editor, CL_KIND_JOB, relax, "--relax", value, err);
}
