/* Observed use, from the metrics API and from kubectl top. */
#ifndef CL_IMPORT_KUBE_USAGE_H
#define CL_IMPORT_KUBE_USAGE_H

#include "import/kube/kube.h"

/* For a table with no NAMESPACE column, a pod's id is its bare name. */
struct kube_usage {
	struct kube_meta meta;
	cl_amounts amounts;
	int64_t rows; /* of the input, not yet counted as used or reported */
	int64_t namesakes;
};

void kube_read_usage(struct kube_reader *, void *usage);
/* Counts each row as used, or reports that nothing in the input has its name. */
void kube_match_usage(struct kube *);
/* Empty if it was not observed. */
cl_amounts kube_usage_of(const struct kube *, const struct kube_meta *pod_or_node);

/* kubectl's text: top is read, and the rest is answered with the command to run instead. */
bool kube_recognises_text(const struct cl_import *, const char *head, size_t size);
int kube_read_text(struct cl_import *, void *kube, struct cl_source *, struct cl_error *);

#endif
