/* The system that the input came from: its words, and what it knows beyond the model. */
#pragma once

#include "import/kube/patch.h"
#include "model/terms.h"

/* The unfinished jobs of a workload or an array, as the input has them. */
struct cl_family {
	cl_sym name; /* see cl_family_of */
	int64_t placed, waiting;
	int64_t last_ordinal; /* of those that are placed, or CL_UNSET */
	bool has_finished;
};

struct cl_site {
	struct cl_terms terms;
	struct cl_kube_objects objects;
	CL_VEC(struct cl_family) families; /* the first stands for none */
	cl_id_vec family_of;               /* by job */
};

void cl_site_open(struct cl_site *, struct cl_stream *);
void cl_site_close(struct cl_site *);
const struct cl_family *cl_family_at(const struct cl_site *, cl_id job);
/* What each task of the record is: "pod", "task", or "node" for one node's share of a Slurm job. */
const char *cl_task_noun(const struct cl_site *, const struct cl_job *);

/* Takes the next of the parts of a name that slashes separate, or 0. */
cl_sym cl_next_part(const char **);

/* A pod's workload, or with no owner the pod itself. */
struct cl_kube_name {
	cl_sym namespace, kind, name;
	cl_sym object; /* as patch.h names it */
};

struct cl_kube_name cl_workload_of(const struct cl_job *);
/* The controller record of a job, or NULL. */
const struct cl_controller *cl_controller_of(const struct cl_model *, const struct cl_job *);

static inline bool
cl_is_kind(struct cl_kube_name name, const char *kinds)
{
	return cl_is_listed(cl_name(name.kind), kinds);
}

/* The ResourceQuota or Volcano Queue that a limit stands for, as patch.h names it; else 0. */
cl_sym cl_kube_limit_of(const struct cl_limit *);
/* What the unfinished pods that a quota counts ask for, of those that were made before a time. */
cl_sum cl_requested_under(const struct cl_model *, const struct cl_limit *, size_t resource,
                          cl_time before);
