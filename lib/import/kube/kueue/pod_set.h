/* What a pod set asks of a topology, besides a level. */
#pragma once

#include "import/kube/read/field.h"
#include "model/workload.h"

/* From the annotations of a pod or a template. */
void kube_read_pod_set_annotations(struct kube_reader *, const json_t *object, struct cl_pod_set *);
/* From a Workload's topologyRequest. */
void kube_read_pod_set_request(struct kube_reader *, const json_t *request, struct cl_pod_set *);
