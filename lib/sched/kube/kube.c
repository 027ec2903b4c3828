/* kube-scheduler with each pod's profile. */
#include "sched/kube/kube.h"

static bool
recognises(const struct cl_model *model)
{
	return CL_ANY(job, model->jobs, job->constraints->kube);
}

const struct cl_scorer *
cl_kube_scorer(const struct cl_scorer *asked)
{
	if (!asked)
		return &cl_profile_scorer;
	if (asked == &cl_least_allocated_scorer)
		return &cl_profile_least_scorer;
	return asked == &cl_most_allocated_scorer ? &cl_profile_most_scorer : asked;
}

const struct cl_scheduler cl_kube_scheduler = {
	.name = "kube",
	.title = "kube-scheduler",
	.stage = "clpreempt",
	.cycle = "clpreempt",
	.emulated = (const char *const[]){ "clfeas", "clpack", "clpreempt", "clroll", NULL },
	.missing = (const char *const[]){ NULL },
	.runs_controllers = true,
	.recognises = recognises,
	.explain_nodes = cl_kube_message,
	.words_key = "message",
	.scorer = cl_kube_scorer,
	.preemption = &cl_kube_preemption,
};
