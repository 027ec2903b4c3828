/* What a pod's status tells of its eviction, or of a container that was killed. */
#ifndef CL_IMPORT_KUBE_DISRUPTION_H
#define CL_IMPORT_KUBE_DISRUPTION_H

#include "import/kube/field.h"

struct kube_disruption {
	cl_sym by;      /* what evicted the pod, or 0 */
	cl_time time;   /* if something did: when, or CL_UNSET */
	cl_sym message; /* or 0 */
};

/* A pod that is not going can still bear the mark of an eviction that was called off. */
struct kube_disruption kube_read_disruption(struct kube_reader *, const json_t *status,
                                            bool is_going);

#endif
