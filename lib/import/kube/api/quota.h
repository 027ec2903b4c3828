/* What a namespace allows: ResourceQuota and LimitRange. */
#pragma once

#include "import/kube/read/pod.h"

/* An entry of a quota that is not about pods, such as count/jobs.batch or requests.storage. */
struct kube_count {
	cl_sym key;
	cl_qty hard, reported; /* the latter is its status.used */
	cl_qty used;           /* by the live objects, and the manifests admitted so far */
	bool has_unlisted;     /* it reports more than the input's objects use */
};

struct kube_quota {
	struct kube_meta meta;
	cl_amounts hard, used; /* requests under the resource's name, limits under limits.NAME */
	const struct cl_selector *scope; /* over the labels scope/NAME, or NULL */
	struct kube_count *counts;       /* they end with a key of 0 */
	bool has_suspended;              /* some job in its namespace has no pods yet */
};

struct kube_bounds {
	cl_amounts min, max, ratio;
};

struct kube_limit_range {
	struct kube_meta meta;
	cl_amounts default_requests, default_limits;
	struct kube_bounds container, pod;
};

void kube_read_quota(struct kube_reader *, void *quota);
/* Gives the job the labels and charges that its namespace's quotas count by. */
void kube_charge_quotas(struct kube *, struct kube_job *);
int kube_emit_quotas(struct kube *, struct cl_error *);

/* Notes the object that is being read. group is its API group. */
void kube_count_object(struct kube_reader *, const char *group);
/* Charges the manifests to the quotas on objects, in input order. */
void kube_admit_objects(struct kube *);
/* These charge what is created for a new pod, and refuse the pod if that, or its controller, is. */
void kube_count_controller(struct kube *, struct kube_job *);
void kube_count_claim(struct kube *, struct kube_job *, cl_sym id, const struct kube_mount *);
void kube_count_device_claim(struct kube *, struct kube_job *, cl_sym id, const struct cl_claim *,
                             bool is_own);
/* Writes a job that stands for the manifest, and can never start. */
int kube_emit_refused_object(struct kube *, const struct kube_meta *, cl_sym kind, cl_sym refusal,
                             struct cl_error *);
int kube_emit_refused_objects(struct kube *, struct cl_error *);

void kube_read_limit_range(struct kube_reader *, void *range);
void kube_apply_limit_ranges(const struct kube *, cl_sym namespace, struct kube_spec *);
/* Refuses a pod that is yet to be created and is out of range. */
void kube_check_limit_ranges(struct kube *, struct kube_job *);
/* The part of kube_charge_quotas that is about the pod itself. */
void kube_charge_pod(struct kube *, struct kube_job *);
/* The release fails for this reason, since one of its objects is refused. */
void kube_refuse_object(struct kube *, const struct kube_meta *, const char *group, cl_sym reason);
