#include "ledger/verdict.h"

#include "ledger/domain_counts.h"

const char *const cl_verdict_names[] = { "yes", "undecided", "no" };

static void
add(cl_unmodelled_vec *all, const char *kind, cl_sym name, cl_syms rules, bool is_general)
{
	CL_EACH (rule, rules) {
		bool known = false;

		CL_EACH (other, *all)
			known |= other->name == name && other->rule == *rule;
		if (!known)
			CL_PUSH(*all, (struct cl_unmodelled){ kind, name, *rule, is_general });
	}
}

static void
add_node(cl_unmodelled_vec *all, const struct cl_model *model, cl_id node)
{
	add(all, "node", model->nodes.at[node].name, model->nodes.at[node].unmodelled, false);
}

static void
add_placement(cl_unmodelled_vec *all, const struct cl_model *model,
              const struct cl_placement *placement)
{
	for (size_t i = 0; placement && i < placement->count; i++)
		add_node(all, model, placement->at[i].node);
}

/* A pod's record may have been written before its scheduler's profile was given. */
static bool
is_emulated(const struct cl_model *model, const struct cl_job *job, cl_sym rule)
{
	cl_sym profile = cl_profile_of(model, job)->name;

	if (profile && rule == cl_internf("scheduler %s", cl_name(profile)))
		return true;
	for (const char *const *start = model->emulated; start && *start; start++)
		if (cl_starts_with(cl_name(rule), *start))
			return true;
	return false;
}

static void
add_tenant(cl_unmodelled_vec *all, const struct cl_model *model, const struct cl_tenant *tenant)
{
	add(all, "tenant", tenant->name, tenant->unmodelled, false);
	if (!tenant->sized_for ||
	    tenant->sized_for == CL_SUM(int32_t, node, model->nodes, !node->removed))
		return;
	cl_sym rule = cl_intern("its share, now that the nodes have changed");

	add(all, "tenant", tenant->name, (cl_syms){ &rule, 1 }, true);
}

static void
add_evictor(cl_unmodelled_vec *all, const struct cl_model *model, const struct cl_job *job)
{
	cl_id tenant = cl_model_find(model, CL_KIND_TENANT, job->owner->tenant);

	if (tenant == CL_NONE || !model->tenants.at[tenant].assumed)
		return;
	cl_sym rule = cl_intern("an eviction, without the scheduler's configuration");

	add(all, "tenant", job->owner->tenant, (cl_syms){ &rule, 1 }, false);
}

static void
add_job(cl_unmodelled_vec *all, const struct cl_model *model, const struct cl_job *job)
{
	const struct cl_plan *plan = job->extra->plan;
	const struct cl_scheduler_profile *profile = cl_profile_of(model, job);
	cl_syms own = cl_job_unmodelled(job);

	add(all, "scheduler", profile->name, profile->unmodelled, false);
	CL_EACH (rule, own)
		if (!is_emulated(model, job, *rule))
			add(all, "job", job->name, (cl_syms){ rule, 1 }, false);
	for (cl_id id = cl_model_find(model, CL_KIND_TENANT, job->owner->tenant); id != CL_NONE;
	     id = model->tenants.at[id].parent)
		add_tenant(all, model, &model->tenants.at[id]);
	CL_EACH (limit, model->limits)
		if (limit->unmodelled.count && cl_selects_running(limit->match, job))
			add(all, "limit", limit->name, limit->unmodelled, false);
	add_placement(all, model, job->placement);
	CL_EACH (eviction, job->extra->evictions) {
		cl_id by = cl_model_find(model, CL_KIND_JOB, eviction->by);

		if (by != CL_NONE)
			add_evictor(all, model, &model->jobs.at[by]);
	}
	if (!plan)
		return;
	if (plan->victims.count)
		add_evictor(all, model, job);
	add_placement(all, model, plan->placement);
	CL_EACH (id, plan->victims)
		add(all, "job", model->jobs.at[*id].name, cl_job_unmodelled(&model->jobs.at[*id]),
		    false);
}

void
cl_list_unmodelled(const struct cl_model *model, const struct cl_notes *notes, cl_id job,
                   cl_ids nodes, cl_unmodelled_vec *all)
{
	if (job != CL_NONE)
		add_job(all, model, &model->jobs.at[job]);
	CL_EACH (node, nodes)
		add_node(all, model, *node);
	add(all, "cluster", 0, model->cluster.unmodelled, true);
	/* A program's new summary replaces its old one. */
	CL_EACH (summary, model->summaries)
		if (summary->unmodelled.count &&
		    (!notes || summary->name != cl_intern(notes->program)))
			add(all, "stage", summary->name, summary->unmodelled, true);
	if (notes)
		add(all, NULL, 0, (cl_syms){ notes->unmodelled.at, notes->unmodelled.count }, true);
}

/*
 * An unknown rule on one record can only forbid more, so a no stands. What is missing from the
 * whole, such as a page of nodes, may be the very cause of the no.
 */
enum cl_answer
cl_verdict(enum cl_answer found, const cl_unmodelled_vec *all)
{
	if (CL_ANY(each, *all, each->is_general || found == CL_YES))
		return CL_MAYBE;
	return found;
}

void
cl_rest_on_all(struct cl_notes *notes, const cl_unmodelled_vec *all)
{
	struct cl_text words = { 0 };

	CL_EACH (each, *all) {
		cl_text_clear(&words);
		cl_text_unmodelled(&words, each);
		cl_conclude_because(notes, CL_MAYBE, "not modelled: %s", words.at);
	}
	cl_text_free(&words);
}

enum cl_answer
cl_rest_on(const struct cl_model *model, struct cl_notes *notes, cl_id job, cl_ids nodes,
           enum cl_answer found)
{
	cl_unmodelled_vec all = { 0 };

	cl_list_unmodelled(model, notes, job, nodes, &all);
	cl_rest_on_all(notes, &all);
	found = cl_verdict(found, &all);
	free(all.at);
	return found;
}

void
cl_text_unmodelled(struct cl_text *text, const struct cl_unmodelled *each)
{
	cl_text_puts(text, cl_name(each->rule));
	if (each->kind)
		cl_text_printf(text, " (%s%s%s)", each->kind, each->name ? " " : "",
		               cl_name(each->name));
}
