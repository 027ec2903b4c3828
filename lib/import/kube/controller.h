/* Deployments, Jobs and the other objects that make pods from a template. */
#ifndef CL_IMPORT_KUBE_CONTROLLER_H
#define CL_IMPORT_KUBE_CONTROLLER_H

#include "import/kube/pod.h"

#define KUBE_ADMISSION_GATE "kueue.x-k8s.io/admission-gated-by"

enum { KUBE_MAX_REPLICAS = 1000000 };

enum kube_maker {
	KUBE_DEPLOYMENT,
	KUBE_REPLICA_SET, /* or a ReplicationController */
	KUBE_STATEFUL_SET,
	KUBE_DAEMON_SET,
	KUBE_JOB,
	KUBE_CRON_JOB,
};

struct kube_controller {
	struct kube_meta meta;
	enum kube_maker maker;
	const struct cl_selector *selector; /* or NULL */
	const struct kube_spec *spec;       /* NULL if it wants no pods */
	const struct kube_hints *hints;
	cl_labels pod_labels;
	cl_sym node;
	int64_t replicas, first_ordinal;
	int64_t min;      /* the fewest pods that Kueue may admit a Job with, or 0 */
	cl_sym queue;     /* its Kueue LocalQueue, or 0 */
	cl_time deadline; /* or CL_UNSET */
	bool suspended;
	bool gated;        /* Kueue may not admit it yet */
	bool has_workload; /* a Kueue Workload stands for its pods */
	CL_LIST(struct kube_mount) claim_templates;
};

void kube_read_controller(struct kube_reader *, void *controller);
/* The object that decides how many such pods there are, or NULL if the input lacks it. */
struct kube_controller *kube_controller_of(const struct kube *, const struct kube_meta *pod);
/* The selector of the pod's controller, if default spreading uses it and it is known. */
const struct cl_selector *kube_spreading_selector(const struct kube *, const struct kube_meta *pod);
/* Adds the pods that the controllers want and the input lacks. The nodes must be in the model. */
int kube_make_pods(struct kube *, struct cl_error *);

#endif
