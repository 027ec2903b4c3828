/* Warnings for edits that change nothing, or that change only what nothing reads. */
#include "base/map.h"
#include "edit/actions.h"
#include "stream/stream.h"

/* Of the watched records, and of what has happened to other jobs. */
static uint64_t
fingerprint(const struct cl_editor *editor)
{
	const struct cl_model *model = editor->ledger->model;
	const struct cl_outage *outage = &editor->outage;
	uint64_t sum = outage->stopped.count + outage->shrunk.count + outage->revoked.count +
	               editor->notes->warnings.count + editor->notes->messages.count;
	struct cl_text text = { 0 };

	CL_EACH (id, editor->watched) {
		const void *record = cl_model_record(model, editor->watched_kind, *id);

		cl_text_clear(&text);
		cl_text_record(&text, model, editor->watched_kind, record);
		sum += cl_hash(text.at, text.count);
		sum += editor->watched_kind == CL_KIND_NODE && model->nodes.at[*id].removed;
	}
	cl_text_free(&text);
	return sum;
}

void
cl_watch(struct cl_editor *editor, enum cl_kind kind, cl_ids ids)
{
	if (!editor->notes)
		return;
	editor->watched_kind = kind;
	CL_APPEND(editor->watched, ids);
	editor->fingerprint = fingerprint(editor);
}

void
cl_end_watch(struct cl_editor *editor, const char *option, const char *value)
{
	if (editor->watched.count && fingerprint(editor) == editor->fingerprint)
		cl_warn(editor->notes, "--%s %s changes nothing", option, value);
	editor->watched.count = 0;
}

/* Slurm's "gpu:a100" counts as "gpu" too. */
static bool
lists(cl_amounts amounts, size_t resource)
{
	return CL_ANY(amount, amounts,
	              amount->resource == resource ||
	                      amount->resource == cl_resource_supertype(resource));
}

static void
check_resource(const struct cl_editor *editor, size_t resource, bool is_new)
{
	const struct cl_model *model = editor->ledger->model;
	/* The nodes or the jobs may be in a file that joins the pipeline later. */
	bool offered = !is_new && !model->nodes.count, requested = !is_new && !model->jobs.count;

	CL_EACH (node, model->nodes)
		offered |= lists(node->capacity, resource);
	CL_EACH (offer, model->offers)
		offered |= lists(offer->node.capacity, resource);
	CL_EACH (job, model->jobs) {
		const struct cl_request *request = job->request;

		if (lists(request->charges, resource))
			return;
		requested |= lists(request->requests, resource) ||
		             lists(request->node_requests, resource) ||
		             (cl_resource_is_device(resource) &&
		              (request->device_memory || request->device_profile));
	}
	if (resource != CL_PODS && resource != CL_NODES && !(offered && requested))
		cl_warn(editor->notes, "no %s a resource named %s",
		        offered ? "job requests" : "node has", cl_resource_name(resource));
}

static void
check_selector(const struct cl_editor *editor, const char *key, enum cl_kind kind,
               const struct cl_selector *selector)
{
	struct cl_error why;

	if (cl_selects_any(selector, editor->ledger->model, kind))
		return;
	cl_refuse_selection(selector, editor->ledger->model, kind, &why);
	cl_warn(editor->notes, "%s: %s", key, why.text);
}

static void
check_label(const struct cl_editor *editor, const char *key, enum cl_kind kind, cl_sym label)
{
	struct cl_requirement exists = { .key = label, .op = CL_EXISTS };

	if (label)
		check_selector(editor, key, kind, cl_selector_share(&exists, 1));
}

static void
check_toleration(const struct cl_editor *editor, cl_taints toleration)
{
	CL_EACH (node, editor->ledger->model->nodes)
		CL_EACH (taint, node->taints)
			if (cl_tolerates(toleration, taint))
				return;
	CL_EACH (offer, editor->ledger->model->offers)
		CL_EACH (taint, offer->node.taints)
			if (cl_tolerates(toleration, taint))
				return;
	cl_warn(editor->notes, "tolerate: no node has such a taint: %s",
	        cl_name(toleration.at->key));
}

static void
check_constraints(const struct cl_editor *editor, const struct cl_constraints *its, const char *key)
{
	if (!strcmp(key, "require"))
		CL_EACH (selector, its->require)
			check_selector(editor, key, CL_KIND_NODE, *selector);
	if (!strcmp(key, "prefer"))
		CL_EACH (term, its->prefer)
			check_selector(editor, key, CL_KIND_NODE, term->match);
	if (!strcmp(key, "speeds"))
		CL_EACH (speed, its->speeds)
			check_selector(editor, key, CL_KIND_NODE, speed->match);
	if (!strcmp(key, "near") || !strcmp(key, "apart"))
		CL_EACH (term, *(key[0] == 'n' ? &its->near : &its->apart)) {
			check_selector(editor, key, CL_KIND_JOB, term->match);
			check_label(editor, key, CL_KIND_NODE, term->by);
		}
	if (!strcmp(key, "spread"))
		CL_EACH (term, its->spread) {
			check_selector(editor, key, CL_KIND_JOB, term->match);
			check_label(editor, key, CL_KIND_NODE, term->by);
		}
	if (!strcmp(key, "within") || !strcmp(key, "prefer_within"))
		check_label(editor, key, CL_KIND_NODE,
		            key[0] == 'w' ? its->within : its->prefer_within);
	if (!strcmp(key, "tolerate") && its->tolerate.count)
		check_toleration(editor,
		                 (cl_taints){ &its->tolerate.at[its->tolerate.count - 1], 1 });
}

static void
check_tenant_name(const struct cl_editor *editor, cl_sym name)
{
	bool any = false;

	CL_EACH (tenant, editor->ledger->model->tenants) {
		if (!tenant->implied && tenant->name == name)
			return;
		any |= !tenant->implied;
	}
	if (any && name)
		cl_warn(editor->notes, "tenant %s has no record, and so no quota", cl_name(name));
}

static void
check_job(const struct cl_editor *editor, const struct cl_job *job, const char *key)
{
	const struct cl_lifecycle *lifecycle = job->lifecycle;

	check_constraints(editor, job->constraints, key);
	if (!strcmp(key, "slowdown"))
		CL_EACH (slowdown, lifecycle->slowdown)
			check_label(editor, key, CL_KIND_NODE, (cl_sym)slowdown->label);
	if (!strcmp(key, "tenant"))
		check_tenant_name(editor, job->owner->tenant);
	if (!strcmp(key, "checkpoint") && lifecycle->checkpoint &&
	    lifecycle->interrupt != CL_CHECKPOINT)
		cl_warn(editor->notes, "checkpoint is ignored without interrupt=checkpoint");
	if (!strcmp(key, "backoff") && lifecycle->backoff && !lifecycle->retries)
		cl_warn(editor->notes, "backoff is ignored without retries");
}

static void
check_limit(const struct cl_editor *editor, const struct cl_limit *limit)
{
	if (editor->ledger->model->nodes.count)
		check_selector(editor, cl_name(limit->name), CL_KIND_NODE, limit->nodes);
	if (!editor->ledger->model->jobs.count)
		return;
	check_selector(editor, cl_name(limit->name), CL_KIND_JOB,
	               cl_selector_both(limit->match, limit->binds));
	CL_EACH (label, limit->per)
		check_label(editor, cl_name(limit->name), CL_KIND_JOB, *label);
}

/* A word that was new to the stream can be read only by another of the options. */
static void
check_new_label(const struct cl_editor *editor, const struct cl_edit_config *config,
                const char *label)
{
	CL_EACH (use, config->edits)
		if (strcmp(use->option->name, "label") != 0 && use->value &&
		    strstr(use->value, label))
			return;
	if (!config->survive || strcmp(config->survive, label) != 0)
		cl_warn(editor->notes, "--label: nothing else has the label %s, or selects by it",
		        label);
}

void
cl_warn_of_unread(const struct cl_editor *editor, const struct cl_edit_config *config,
                  size_t old_resources)
{
	const struct cl_model *model = editor->ledger->model;

	for (size_t resource = 0; resource < cl_resource_count(); resource++)
		if (resource >= old_resources || cl_bit(editor->resources, (cl_id)resource))
			check_resource(editor, resource, resource >= old_resources);
	CL_EACH (label, editor->new_labels)
		check_new_label(editor, config, cl_name(*label));
	CL_EACH (edited, editor->edited) {
		const char *key = edited->key;

		if (edited->kind == CL_KIND_JOB)
			check_job(editor, &model->jobs.at[edited->id], key);
		if (edited->kind == CL_KIND_LIMIT)
			check_limit(editor, &model->limits.at[edited->id]);
		if (edited->kind == CL_KIND_TENANT &&
		    model->tenants.at[edited->id].parent == CL_NONE &&
		    (!strcmp(key, "borrow") || !strcmp(key, "lend")))
			cl_warn(editor->notes, "%s is ignored, since the tenant has no parent",
			        key);
	}
}
