/* Which runs are seeds of one policy, which run each is compared with, and on which jobs. */
#include "report/sections.h"

bool
cl_has_started(const struct cl_view *view, const struct cl_job *job)
{
	return cl_job_times_of(view, job).start != CL_UNSET ||
	       (!view->observed && cl_is_placed(job));
}

/* The replay's options, as JSON text, or NULL. */
static const char *
replay_options(const struct cl_model *model)
{
	const char *options = NULL;

	CL_EACH (summary, model->summaries)
		if (strcmp(cl_name(summary->name), "clreplay") == 0)
			options = summary->options ? summary->options : "";
	return options;
}

/* Past a seed, as an option of the replay or of a stage in its cycle, if one starts here. */
static const char *
skip_seed(const char *text)
{
	static const char *const forms[] = { " --seed ", " --seed=", "\"seed\":\"", "\"seed\":" };

	for (size_t i = 0; i < CL_COUNT(forms); i++)
		if (cl_starts_with(text, forms[i])) {
			text += strlen(forms[i]);
			text += strspn(text, "0123456789");
			return text + (i == 2 && *text == '"');
		}
	return text;
}

/* The value of --cycle, without its seeds. */
static cl_sym
cycle_of(const char *options)
{
	const char *at = options ? strstr(options, "\"cycle\":\"") : NULL;
	struct cl_text text = { 0 };

	if (!at)
		return 0;
	for (at += strlen("\"cycle\":\""); *(at = skip_seed(at)) && *at != '"'; at++) {
		at += at[0] == '\\' && at[1];
		cl_text_putc(&text, *at);
	}
	cl_sym cycle = cl_intern(cl_text_string(&text));
	cl_text_free(&text);
	return cycle;
}

cl_sym
cl_run_name(const struct cl_compared *run)
{
	cl_sym cycle = cycle_of(replay_options(run->view.model));

	return cycle ? cycle : cl_intern(run->file);
}

/* Runs that differ only in seeds and in their jobs are one policy. A snapshot stands alone. */
static cl_sym
identity_of(const struct cl_compared *run, size_t index)
{
	const char *options = replay_options(run->view.model);
	struct cl_text text = { 0 };

	if (run->label)
		return cl_intern(run->label);
	size_t nodes = CL_SUM(size_t, node, run->view.model->nodes, !node->offer && !node->removed);
	cl_text_printf(&text, "%zu %s ", options ? nodes : index, options ? "nodes" : "alone");
	for (const char *at = options; at && *(at = skip_seed(at)); at++)
		if (*at != ',')
			cl_text_putc(&text, *at);
	cl_sym identity = cl_intern(text.at);
	cl_text_free(&text);
	return identity;
}

static uint64_t
workload_of(const struct cl_view *view)
{
	uint64_t sum = 0;

	CL_EACH (id, view->jobs) {
		const struct cl_job *job = &view->model->jobs.at[*id];
		const struct cl_observed *seen = job->extra->observed;
		/* A log's requeued job is submitted again when the replay has ended its earlier
		 * run. */
		int64_t identity[] = { job->name,
			               seen && seen->earlier.count ? seen->start : job->submit,
			               job->duration };

		sum += cl_hash(identity, sizeof(identity));
	}
	return sum;
}

static bool
has_seed(const struct cl_compared *run)
{
	const char *options = replay_options(run->view.model);

	return options && strstr(options, "seed");
}

/* With the same jobs and options and no seed, something else was changed, such as a quota. */
static bool
is_variant(const struct cl_pairing *pairing, const struct cl_policy *policy,
           const struct cl_compared *runs, size_t index)
{
	CL_EACH (id, policy->runs)
		if (pairing->runs.at[*id].workload == pairing->runs.at[index].workload)
			return !runs[index].label && !has_seed(&runs[index]);
	return false;
}

static void
join_policy(struct cl_pairing *pairing, const struct cl_compared *runs, cl_id index)
{
	cl_sym identity = identity_of(&runs[index], index);
	struct cl_policy fresh = { 0 };

	CL_EACH (policy, pairing->policies)
		if (identity_of(&runs[policy->runs.at[0]], policy->runs.at[0]) == identity &&
		    !is_variant(pairing, policy, runs, index)) {
			CL_PUSH(policy->runs, index);
			return;
		}
	CL_PUSH(fresh.runs, index);
	CL_PUSH(pairing->policies, fresh);
}

/* Its label, else its cycle, else its first file, whichever first tells the policies apart. */
static void
name_policies(struct cl_pairing *pairing, const struct cl_compared *runs)
{
	bool distinct = false;

	for (int attempt = 0; attempt < 3 && !distinct; attempt++) {
		struct cl_map seen = { 0 };

		CL_EACH (policy, pairing->policies) {
			const struct cl_compared *run = &runs[policy->runs.at[0]];
			cl_sym cycle = attempt ? 0 : cycle_of(replay_options(run->view.model));

			policy->name = run->label ? run->label : cycle ? cl_name(cycle) : run->file;
			if (attempt == 2)
				policy->name = cl_name(cl_internf("%s (%u)", policy->name,
				                                  policy->runs.at[0] + 1));
			cl_map_put(&seen, cl_intern(policy->name));
		}
		distinct = seen.count == pairing->policies.count;
		cl_map_free(&seen);
	}
}

/* Each run takes the first free baseline with its workload, and failing that any free one. */
static void
find_baselines(struct cl_pairing *pairing, const struct cl_policy *policy)
{
	const cl_id_vec *first = &pairing->policies.at[0].runs;
	bool *taken = cl_calloc(first->count, sizeof(*taken));

	for (int exact = 1; exact >= 0; exact--)
		CL_EACH (id, policy->runs) {
			struct cl_paired *run = &pairing->runs.at[*id];

			for (size_t i = 0; i < first->count && run->baseline == CL_NONE; i++) {
				bool same =
					pairing->runs.at[first->at[i]].workload == run->workload;

				/* A lone run serves every seed of another policy. */
				if ((same || !exact) &&
				    (!taken[i] || (same && first->count == 1))) {
					run->baseline = first->at[i];
					taken[i] = true;
				}
			}
		}
	free(taken);
}

static bool
started_in(const struct cl_paired *run, cl_sym name)
{
	cl_id id = cl_model_find(run->view->model, CL_KIND_JOB, name);

	return id != CL_NONE && cl_has_started(run->view, &run->view->model->jobs.at[id]);
}

static void
find_shared(const struct cl_pairing *pairing, struct cl_paired *run)
{
	const struct cl_model *model = run->view->model;

	run->is_shared = cl_calloc(model->jobs.count + 1, sizeof(*run->is_shared));
	CL_EACH (id, run->view->jobs) {
		bool shared = true;

		CL_EACH (other, pairing->runs)
			if (other == run ||
			    (run->baseline != CL_NONE && other->baseline == run->baseline))
				shared = shared && started_in(other, model->jobs.at[*id].name);
		run->is_shared[*id] = shared;
		if (shared)
			CL_PUSH(run->shared, *id);
	}
}

int
cl_pair_runs(struct cl_pairing *pairing, const struct cl_compared *runs, size_t count,
             struct cl_notes *notes, struct cl_error *err)
{
	for (cl_id i = 0; i < count; i++) {
		if (!runs[i].view.model->jobs.count)
			return cl_error_set(
				err,
				"%s: no jobs to compare; a replay must be run without --summary",
				runs[i].file);
		CL_PUSH(pairing->runs, (struct cl_paired){ .view = &runs[i].view,
		                                           .workload = workload_of(&runs[i].view),
		                                           .baseline = CL_NONE });
		join_policy(pairing, runs, i);
	}
	name_policies(pairing, runs);
	CL_EACH (policy, pairing->policies)
		find_baselines(pairing, policy);
	for (size_t i = 0; i < count; i++) {
		struct cl_paired *run = &pairing->runs.at[i];

		find_shared(pairing, run);
		if (run->baseline == CL_NONE)
			cl_warn(notes, "%s: the first policy has no run left to compare it with",
			        runs[i].file);
		else if (run->workload != pairing->runs.at[run->baseline].workload)
			cl_warn(notes,
			        "%s and %s differ in their jobs; %zu of the same name started in "
			        "both",
			        runs[run->baseline].file, runs[i].file, run->shared.count);
	}
	return 0;
}

void
cl_pairing_free(struct cl_pairing *pairing)
{
	CL_EACH (run, pairing->runs) {
		CL_VEC_FREE(run->shared);
		free(run->is_shared);
	}
	CL_EACH (policy, pairing->policies)
		CL_VEC_FREE(policy->runs);
	CL_VEC_FREE(pairing->runs);
	CL_VEC_FREE(pairing->policies);
}
