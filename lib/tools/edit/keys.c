/* Edits that change keys of the chosen records. */
#include <string.h>

#include "base/decimal.h"
#include "base/json.h"
#include "base/quantity.h"
#include "ledger/accounts.h"
#include "stream/patch.h"
#include "tools/edit/actions.h"

/* A copy of a record, to change and put back. A job's shared parts are copied too. */
struct draft {
	enum cl_kind kind;
	struct cl_job job;
	struct cl_size size;
	struct cl_terms terms;
	struct cl_owner owner;
	struct cl_traits traits;
	struct cl_node node;
	struct cl_tenant tenant;
	struct cl_quota quota; /* the tenant's, or its chosen flavor's */
	struct cl_limit limit;
};

/* Returns -1, or whether it found anything to change. */
typedef int draft_change(struct cl_editor *, struct draft *, const char *key, const char *value,
                         struct cl_error *);

static const struct map {
	enum cl_kind kind;
	const char *key;
	size_t offset;
} maps[] = {
	{ CL_KIND_JOB, "requests", offsetof(struct draft, size.requests) },
	{ CL_KIND_JOB, "node_requests", offsetof(struct draft, size.node_requests) },
	{ CL_KIND_JOB, "limits", offsetof(struct draft, traits.limits) },
	{ CL_KIND_JOB, "usage", offsetof(struct draft, traits.usage) },
	{ CL_KIND_NODE, "capacity", offsetof(struct draft, node.capacity) },
	{ CL_KIND_NODE, "usage", offsetof(struct draft, node.usage) },
	{ CL_KIND_TENANT, "quota", offsetof(struct draft, quota.quota.listed) },
	{ CL_KIND_TENANT, "borrow", offsetof(struct draft, quota.borrow.listed) },
	{ CL_KIND_TENANT, "lend", offsetof(struct draft, quota.lend.listed) },
	{ CL_KIND_LIMIT, "max", offsetof(struct draft, limit.max) },
	{ CL_KIND_LIMIT, "max_per_job", offsetof(struct draft, limit.max_per_job) },
	{ CL_KIND_LIMIT, "max_per_node", offsetof(struct draft, limit.max_per_node) },
	{ CL_KIND_LIMIT, "min_per_job", offsetof(struct draft, limit.min_per_job) },
	{ CL_KIND_LIMIT, "max_hours", offsetof(struct draft, limit.max_hours) },
	{ CL_KIND_LIMIT, "max_requested", offsetof(struct draft, limit.max_requested) },
};

static void
unpack_job(struct draft *draft)
{
	draft->size = *draft->job.size;
	draft->terms = *draft->job.terms;
	draft->owner = *draft->job.owner;
	draft->traits = *draft->job.traits;
}

static struct draft
draft_of(const struct cl_editor *editor, enum cl_kind kind, cl_id id)
{
	const cl_ledger *ledger = editor->ledger;
	struct draft draft = { .kind = kind };

	if (draft.kind == CL_KIND_JOB) {
		draft.job = *cl_job_at(ledger, id);
		draft.job.owns_rare = false;
		unpack_job(&draft);
	} else if (draft.kind == CL_KIND_NODE) {
		draft.node = *cl_node_at(ledger, id);
	} else if (draft.kind == CL_KIND_LIMIT) {
		draft.limit = *cl_limit_at(ledger, id);
	} else {
		draft.tenant = *cl_tenant_at(ledger, id);
		draft.quota = draft.tenant.quota;
		CL_EACH (flavor, draft.tenant.flavors)
			if (flavor->name == editor->flavor)
				draft.quota = flavor->quota;
	}
	return draft;
}

static void
put_tenant(struct cl_editor *editor, cl_id id, struct draft *draft)
{
	struct cl_tenant *tenant = &draft->tenant;

	if (editor->flavor && tenant->flavors.count) {
		struct cl_flavor *flavors =
			cl_arena_copy(&editor->ledger->model->arena, tenant->flavors.at,
		                      tenant->flavors.count * sizeof(*flavors));

		for (size_t i = 0; i < tenant->flavors.count; i++)
			if (flavors[i].name == editor->flavor)
				flavors[i].quota = draft->quota;
		tenant->flavors.at = flavors;
	} else {
		tenant->quota = draft->quota;
	}
	cl_set_tenant(editor->ledger, id, tenant);
}

static void
put_draft(struct cl_editor *editor, cl_id id, struct draft *draft)
{
	editor->changed += draft->kind == CL_KIND_TENANT || draft->kind == CL_KIND_LIMIT;
	if (draft->kind == CL_KIND_JOB) {
		draft->job.size = cl_size_share(draft->size);
		draft->job.terms = cl_terms_share(draft->terms);
		draft->job.owner = cl_owner_share(draft->owner);
		draft->job.traits = cl_traits_share(draft->traits);
		cl_replace_job(editor, id, &draft->job);
	} else if (draft->kind == CL_KIND_NODE) {
		cl_replace_node(editor, id, &draft->node);
	} else if (draft->kind == CL_KIND_LIMIT) {
		cl_set_limit(editor->ledger, id, &draft->limit);
	} else {
		put_tenant(editor, id, draft);
	}
}

static int
change_chosen(struct cl_editor *editor, enum cl_kind kind, draft_change *change, const char *key,
              const char *value, struct cl_error *err)
{
	bool any = false;

	if (cl_need_chosen(editor, kind, err) < 0)
		return -1;
	CL_EACH (id, editor->chosen) {
		struct draft draft = draft_of(editor, kind, *id);
		int changed = change(editor, &draft, key, value, err);

		if (changed < 0)
			return -1;
		if (changed)
			put_draft(editor, *id, &draft);
		any |= changed > 0;
	}
	return any ? 0 : cl_error_set(err, "%s: nothing that is chosen has that", value);
}

/* Where all of a job's or a node's "gpu" are "gpu:a100", a change to one is a change to both. */
static cl_amounts
with_twin(cl_amounts amounts, size_t resource, cl_qty value)
{
	cl_qty before = cl_amount_or(amounts, resource, CL_UNSET);

	CL_EACH (other, amounts)
		if (other->value == before && (cl_resource_supertype(other->resource) == resource ||
		                               cl_resource_supertype(resource) == other->resource))
			return cl_amounts_with(amounts, other->resource, value);
	return amounts;
}

static int
set_amount(struct cl_editor *editor, const struct map *map, cl_amounts *amounts, char *item,
           struct cl_error *err)
{
	char *value = strrchr(item, '=');
	bool allowance = map->kind == CL_KIND_TENANT || map->kind == CL_KIND_LIMIT;
	cl_qty amount = CL_UNSET;
	cl_id resource;

	if (!value || value == item)
		return cl_error_set(err, "expected RESOURCE=AMOUNT, not \"%s\"", item);
	*value++ = '\0';
	const char *name = cl_name(cl_model_alias(editor->ledger->model, cl_intern(item)));

	if (cl_resource_find(name) == CL_NONE && map->kind != CL_KIND_NODE)
		cl_warn(editor->notes, "no record has a resource named %s", name);
	if (cl_resource_add(name, &resource, err) < 0 ||
	    (strcmp(value, "null") != 0 &&
	     cl_quantity_parse(value, allowance ? CL_SATURATE : 0, &amount, err) < 0))
		return cl_error_prefix(err, "%s", item);
	if (map->kind == CL_KIND_JOB && cl_resource_is_device(resource) && amount > CL_UNIT &&
	    amount % CL_UNIT)
		return cl_error_set(err, "%s: expected whole devices, or a part of one", item);
	if (!allowance && amount != CL_UNSET)
		*amounts = with_twin(*amounts, resource, amount);
	*amounts = cl_amounts_with(*amounts, resource, amount);
	return 0;
}

static const struct map *
map_of(enum cl_kind kind, const char *key, size_t size)
{
	for (const struct map *map = maps; map < maps + CL_COUNT(maps); map++)
		if (map->kind == kind && strlen(map->key) == size && !strncmp(map->key, key, size))
			return map;
	return NULL;
}

static int
set_amounts(struct cl_editor *editor, struct draft *draft, const char *key, const char *list,
            struct cl_error *err)
{
	const struct map *map = map_of(draft->kind, key, strlen(key));
	cl_amounts *amounts = (cl_amounts *)(void *)((char *)draft + map->offset);
	struct cl_text item = { 0 };
	int status = cl_error_set(err, "expected RESOURCE=AMOUNT");

	while (cl_next_item(&list, &item) &&
	       (status = set_amount(editor, map, amounts, item.at, err)) == 0)
		continue;
	cl_text_free(&item);
	/* What the emulation keeps about the old requests no longer holds. */
	if (amounts == &draft->size.requests && draft->terms.kube) {
		struct cl_kube_pod pod = *draft->terms.kube;

		pod.bound_requests = pod.score_requests = pod.container_requests =
			(cl_amounts){ 0 };
		pod.raised_by = (cl_syms){ 0 };
		draft->terms.kube = cl_share(&pod, sizeof(pod));
	}
	return status < 0 ? -1 : 1;
}

int
cl_edit_request(struct cl_editor *editor, const char *value, struct cl_error *err)
{
	return change_chosen(editor, CL_KIND_JOB, set_amounts, "requests", value, err);
}

int
cl_edit_capacity(struct cl_editor *editor, const char *value, struct cl_error *err)
{
	return change_chosen(editor, CL_KIND_NODE, set_amounts, "capacity", value, err);
}

int
cl_edit_quota(struct cl_editor *editor, const char *value, struct cl_error *err)
{
	return change_chosen(editor, CL_KIND_TENANT, set_amounts, "quota", value, err);
}

static int
patch(struct cl_editor *editor, struct draft *draft, const char *key, const char *json,
      struct cl_error *err)
{
	void *records[CL_KINDS] = { [CL_KIND_JOB] = &draft->job,
		                    [CL_KIND_NODE] = &draft->node,
		                    [CL_KIND_TENANT] = &draft->tenant,
		                    [CL_KIND_LIMIT] = &draft->limit };

	if (editor->flavor)
		return cl_error_set(
			err,
			"%s: a flavor has only quota.RESOURCE, borrow.RESOURCE and lend.RESOURCE",
			key);
	if (cl_patch(editor->ledger->model, draft->kind, records[draft->kind], json, err) < 0)
		return -1;
	if (draft->kind == CL_KIND_JOB)
		unpack_job(draft);
	draft->quota = draft->tenant.quota;
	if (draft->kind == CL_KIND_JOB && draft->job.min > draft->job.tasks)
		return cl_error_set(err, "min %d would be above tasks %d", draft->job.min,
		                    draft->job.tasks);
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
	static const char *const keys[] = { "name",   "kind",    "copies",  "parent",
		                            "gang",   "state",   "node",    "placement",
		                            "plan",   "rank",    "reason",  "blockers",
		                            "start",  "end",     "attempt", "evictions",
		                            "flavor", "observed" };

	for (size_t i = 0; i < CL_COUNT(keys); i++)
		if (!strcmp(keys[i], key))
			return true;
	return kind == CL_KIND_JOB && !strcmp(key, "slurm");
}

int
cl_edit_set(struct cl_editor *editor, const char *text, struct cl_error *err)
{
	size_t size = strcspn(text, "="), stem = strcspn(text, ".=");
	const struct map *map = stem < size ? map_of(editor->kind, text, stem) : NULL;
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
set_label(struct cl_editor *editor, struct draft *draft, const char *unused, const char *text,
          struct cl_error *err)
{
	cl_labels *labels =
		draft->kind == CL_KIND_NODE ? &draft->node.labels : &draft->owner.labels;
	size_t size = strcspn(text, "=");
	bool removes = !text[size];

	(void)unused;
	if (size <= removes || text[0] == '@' || (removes && text[size - 1] != '-'))
		return cl_error_set(err, "expected KEY=VALUE or KEY-, not \"%s\"", text);
	cl_sym key = cl_intern_bytes(text, size - removes);

	if (draft->kind == CL_KIND_NODE)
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
	                     set_label, NULL, value, err);
}

static int
tolerate(struct cl_editor *editor, struct draft *draft, const char *unused, const char *text,
         struct cl_error *err)
{
	CL_VEC(struct cl_taint) all = { 0 };
	struct cl_taint added;

	(void)editor;
	(void)unused;
	if (cl_taint_parse(text, true, &added, err) < 0)
		return -1;
	CL_EACH (each, draft->terms.tolerate)
		if (memcmp(each, &added, sizeof(added)) != 0)
			CL_PUSH(all, *each);
	CL_PUSH(all, added);
	draft->terms.tolerate = (cl_taints)CL_SHARED(all);
	CL_VEC_FREE(all);
	return 1;
}

int
cl_edit_tolerate(struct cl_editor *editor, const char *value, struct cl_error *err)
{
	return change_chosen(editor, CL_KIND_JOB, tolerate, NULL, value, err);
}

/* A selector that is left with nothing to require lets the job go anywhere. */
static void
drop_requirements(struct cl_terms *terms, cl_sym key)
{
	CL_VEC(const struct cl_selector *) selectors = { 0 };
	CL_VEC(struct cl_requirement) kept = { 0 };

	CL_EACH (selector, terms->require) {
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
	terms->require =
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
soften_spread(struct cl_terms *terms)
{
	CL_VEC(struct cl_spread) softened = { 0 };

	CL_EACH (term, terms->spread) {
		CL_PUSH(softened, *term);
		softened.at[softened.count - 1].soft = true;
	}
	terms->spread.at = cl_share(softened.at, softened.count * sizeof(*softened.at));
	CL_VEC_FREE(softened);
}

static int
relax(struct cl_editor *editor, struct draft *draft, const char *unused, const char *rule,
      struct cl_error *err)
{
	struct cl_terms *terms = &draft->terms;

	(void)unused;
	if (cl_starts_with(rule, "require:"))
		drop_requirements(terms, cl_model_alias(editor->ledger->model,
		                                        cl_intern(strchr(rule, ':') + 1)));
	else if (!strcmp(rule, "require"))
		drop_requirements(terms, 0);
	else if (!strcmp(rule, "near") || !strcmp(rule, "apart"))
		soften_affinities(rule[0] == 'n' ? &terms->near : &terms->apart);
	else if (!strcmp(rule, "spread"))
		soften_spread(terms);
	else if (!strcmp(rule, "within") && terms->within)
		terms->prefer_within = terms->within, terms->within = 0;
	else if (!strcmp(rule, "ports"))
		memset(&terms->ports, 0, sizeof(terms->ports));
	else if (!strcmp(rule, "max_per_node") || !strcmp(rule, "exclusive"))
		*(rule[0] == 'm' ? &terms->max_per_node : &terms->exclusive) = 0;
	else if (!strcmp(rule, "after") && draft->kind == CL_KIND_JOB &&
	         draft->job.rare->after.count)
		return patch(editor, draft, rule, "{\"after\":null}", err);
	else if (strcmp(rule, "within") != 0 && strcmp(rule, "after") != 0)
		return cl_error_set(err,
		                    "expected require, require:KEY, near, apart, spread, within, "
		                    "ports, max_per_node, exclusive or after, not \"%s\"",
		                    rule);
	return cl_terms_share(*terms) != draft->job.terms;
}

int
cl_edit_relax(struct cl_editor *editor, const char *value, struct cl_error *err)
{
	return change_chosen(editor, CL_KIND_JOB, relax, NULL, value, err);
}
