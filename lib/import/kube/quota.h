/* What a namespace allows: ResourceQuota and LimitRange. */
#ifndef CL_IMPORT_KUBE_QUOTA_H
#define CL_IMPORT_KUBE_QUOTA_H

#include "import/kube/pod.h"

struct kube_quota {
	struct kube_meta meta;
	cl_amounts hard, used; /* requests under the resource's name, limits under limits.NAME */
	const struct cl_selector *scope; /* over the labels scope/NAME, or NULL */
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

void kube_read_limit_range(struct kube_reader *, void *range);
void kube_apply_limit_ranges(const struct kube *, cl_sym namespace, struct kube_spec *);
/* Refuses a pod that is yet to be created and is out of range. */
void kube_check_limit_ranges(struct kube *, struct kube_job *);

#endif
