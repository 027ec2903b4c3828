#include "model/terms.h"

static bool
is_in_queue(const struct cl_job *job)
{
	return job->owner->tenant && job->owner->tenant != job->owner->namespace;
}

static bool
is_in_account(const struct cl_job *job)
{
	return job->owner->tenant &&
	       job->owner->tenant == cl_label_value(job->owner->labels, cl_sym_find("account"));
}

struct cl_terms
cl_terms_of(const struct cl_model *model)
{
	if (CL_ANY(job, model->jobs, job->constraints->kube))
		return (struct cl_terms){ CL_KUBERNETES, "pod",
			                  CL_ANY(job, model->jobs, is_in_queue(job)) ? "queue"
			                                                             : "namespace",
			                  "workload" };
	if (model->cluster.slurm.count || CL_ANY(job, model->jobs, job->extra->slurm.count) ||
	    CL_ANY(node, model->nodes, node->slurm.count))
		return (struct cl_terms){ CL_SLURM, "job", "account", "array" };
	/* A log from sacct may have no other trace of Slurm. */
	return (struct cl_terms){ CL_NO_SYSTEM, "job",
		                  CL_ANY(job, model->jobs, is_in_account(job)) ? "account"
		                                                               : "tenant",
		                  "workload" };
}

/* A Deployment names each ReplicaSet after itself and the hash that is on the pods. */
static cl_sym
workload_of_owner(const struct cl_job *job)
{
	const char *owner = cl_name(job->lifecycle->kube_owner), *last = strrchr(owner, '-');
	const char *namespace = cl_name(job->owner->namespace), *name = strchr(owner, '/');
	cl_sym hash = cl_label_value(job->owner->labels, cl_sym_find("pod-template-hash"));

	if (hash && last && cl_starts_with(owner, "ReplicaSet/") &&
	    !strcmp(last + 1, cl_name(hash)))
		return cl_internf("%s/Deployment%.*s", namespace, (int)(last - name), name);
	return cl_internf("%s/%s", namespace, owner);
}

/* A task of array 15 is named as 15_3 is. */
static cl_sym
array_of(const char *name)
{
	const char *last = strrchr(name, '_');

	return last && last[1] && !last[1 + strspn(last + 1, "0123456789")]
	               ? cl_intern_bytes(name, (size_t)(last - name))
	               : 0;
}

cl_sym
cl_family_of(const struct cl_job *job)
{
	if (job->lifecycle->controller)
		return job->lifecycle->controller;
	if (job->lifecycle->kube_owner)
		return workload_of_owner(job);
	return job->extra->slurm.count ||
	                       cl_label_value(job->owner->labels, cl_sym_find("partition"))
	               ? array_of(cl_name(job->name))
	               : 0;
}
