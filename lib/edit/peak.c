/* --peak: controllers at the most replicas that their autoscalers allow, as a release would be. */
#include "base/map.h"
#include "edit/actions.h"

enum { MOST_PODS = 1000000 };

/* "shop/Deployment/web" also answers to "shop/web", "Deployment/web" and "web". */
static bool
answers_to(const char *name, const char *given)
{
	const char *kind = strchr(name, '/'), *last = strrchr(name, '/');

	if (!strcmp(name, given) || !strcmp(given, "all"))
		return true;
	return kind && (!strcmp(kind + 1, given) || !strcmp(last + 1, given) ||
	                (!strncmp(name, given, (size_t)(kind - name)) &&
	                 !strcmp(given + (kind - name), last)));
}

static int
choose(const struct cl_model *model, const char *list, cl_id_vec *chosen, struct cl_error *err)
{
	struct cl_text name = { 0 };
	int status = 0;

	while (status == 0 && cl_next_item(&list, &name)) {
		size_t before = chosen->count;

		CL_EACH (controller, model->controllers)
			if (controller->max_replicas != CL_UNSET &&
			    answers_to(cl_name(controller->name), name.at))
				CL_PUSH(*chosen, (cl_id)(controller - model->controllers.at));
		if (chosen->count == before && !strcmp(name.at, "all"))
			status = cl_error_set(err, "the input has no autoscaler");
		else if (chosen->count == before)
			status = cl_error_set(err, "no controller named %s has an autoscaler",
			                      name.at);
	}
	if (status == 0 && !chosen->count)
		status = cl_error_set(err, "expected names of controllers, or \"all\"");
	cl_sort_ids(chosen);
	cl_text_free(&name);
	return status;
}

/* By controller: one of its pods plus 1, of the current revision if there is any. */
static struct cl_map
find_patterns(const struct cl_model *model)
{
	struct cl_map patterns = { 0 };

	CL_EACH (job, model->jobs) {
		cl_id id = cl_model_find(model, CL_KIND_CONTROLLER, job->lifecycle->controller);

		if (id == CL_NONE || job->removed || cl_is_finished(job))
			continue;
		uint64_t *pattern = cl_map_put(&patterns, id);

		if (!*pattern || (job->state != CL_EVICTING &&
		                  job->lifecycle->revision == model->controllers.at[id].revision))
			*pattern = (uint64_t)(job - model->jobs.at) + 1;
	}
	return patterns;
}

/* Where another member's volumes are says nothing of where new ones would be made. */
static void
forget_volumes(struct cl_job *job)
{
	struct cl_constraints constraints = *job->constraints;
	CL_VEC(const struct cl_selector *) require = { 0 };
	CL_VEC(struct cl_requirement) kept = { 0 };

	CL_EACH (selector, constraints.require) {
		kept.count = 0;
		for (size_t i = 0; *selector && i < (*selector)->all.count; i++)
			if (!constraints.kube || !cl_syms_have(constraints.kube->volume_labels,
			                                       (*selector)->all.at[i].key))
				CL_PUSH(kept, (*selector)->all.at[i]);
		CL_PUSH(require, cl_selector_share(kept.at, kept.count));
	}
	constraints.require = (cl_selectors)CL_SHARED(require);
	job->constraints = cl_constraints_share(constraints);
	CL_FREE_ALL(require.at, kept.at);
}

static cl_labels
relabelled(cl_labels labels, const char *key, cl_sym value)
{
	return cl_label_value(labels, cl_intern(key))
	               ? cl_labels_with(labels, cl_intern(key), value)
	               : labels;
}

static void
make_member(struct cl_job *job, cl_sym stem, int64_t ordinal)
{
	const char *slash = strrchr(cl_name(stem), '/');
	struct cl_owner owner = *job->owner;

	owner.labels = relabelled(owner.labels, "apps.kubernetes.io/pod-index",
	                          cl_internf("%lld", (long long)ordinal));
	owner.labels = relabelled(
		owner.labels, "statefulset.kubernetes.io/pod-name",
		cl_internf("%s-%lld", slash ? slash + 1 : cl_name(stem), (long long)ordinal));
	job->owner = cl_owner_share(owner);
}

/* What each new pod starts from. Its name is the stem of theirs. */
static struct cl_job
template_of(const struct cl_controller *controller, const struct cl_job *like)
{
	const char *name = cl_name(controller->name), *last = strrchr(name, '/');
	struct cl_job job =
		cl_job_default(last ? cl_internf("%.*s%s", (int)strcspn(name, "/"), name, last)
	                            : controller->name);
	struct cl_lifecycle lifecycle = *like->lifecycle;

	cl_job_copy_request(&job, like);
	if (controller->has_claims) {
		forget_volumes(&job);
		lifecycle.unmodelled = cl_syms_with(lifecycle.unmodelled,
		                                    cl_intern("the volumes that it would claim"));
	}
	lifecycle.usage = (cl_amounts){ 0 };
	job.lifecycle = cl_lifecycle_share(lifecycle);
	return job;
}

static void
add_pods(struct cl_editor *editor, const struct cl_controller *controller, cl_id like)
{
	cl_ledger *ledger = editor->ledger;
	const struct cl_job template = template_of(controller, cl_job_at(ledger, like));
	bool is_stateful = controller->type == CL_STATEFUL_SET;
	int64_t number = 0;

	for (int64_t i = controller->replicas; i < controller->max_replicas; i++) {
		int64_t ordinal = controller->first_ordinal + i;
		struct cl_job job = template;

		if (is_stateful) {
			make_member(&job, template.name, ordinal);
			job.name = cl_internf("%s-%lld", cl_name(job.name), (long long)ordinal);
		}
		job.name = cl_free_name(ledger, CL_KIND_JOB, job.name, !is_stateful, &number);
		job.submit = ledger->now;
		cl_job_extra(ledger->model, &job)->release = CL_ADDED;
		cl_job_extra(ledger->model, &job)->ordinal = is_stateful ? ordinal : CL_UNSET;
		job.owns_extra = false;
		cl_add_job(ledger, &job);
		editor->submitted++;
	}
}

static void
scale(struct cl_editor *editor, struct cl_controller *controller, cl_id like)
{
	const char *name = cl_name(controller->name);

	if (like == CL_NONE && controller->revision && !controller->replicas &&
	    controller->min_replicas > 0) {
		cl_warn(editor->notes, "%s is scaled to zero, which turns its autoscaler off",
		        name);
	} else if (like == CL_NONE && editor->notes) {
		cl_not_emulated(editor->notes,
		                cl_internf("the peak of %s, whose pods are not known", name));
	} else if (like != CL_NONE && controller->replicas < controller->max_replicas) {
		add_pods(editor, controller, like);
		controller->replicas = controller->max_replicas;
		controller->released = true;
	}
}

int
cl_edit_peak(struct cl_editor *editor, const char *value, struct cl_error *err)
{
	struct cl_model *model = editor->ledger->model;
	struct cl_map patterns = find_patterns(model);
	cl_id_vec chosen = { 0 };
	int status = choose(model, value, &chosen, err);

	if (CL_SUM(int64_t, id, chosen, model->controllers.at[*id].max_replicas) > MOST_PODS)
		status = cl_error_set(err, "that is more than the limit of %d pods", MOST_PODS);
	for (size_t i = 0; status == 0 && i < chosen.count; i++)
		scale(editor, &model->controllers.at[chosen.at[i]],
		      (cl_id)(*cl_map_put(&patterns, chosen.at[i]) - 1));
	cl_map_free(&patterns);
	free(chosen.at);
	return status;
}
