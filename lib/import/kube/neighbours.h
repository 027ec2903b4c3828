/* Which other pods a pod's affinity and spread count: namespaces, and default spreading. */
#ifndef CL_IMPORT_KUBE_NEIGHBOURS_H
#define CL_IMPORT_KUBE_NEIGHBOURS_H

#include "import/kube/pod.h"

struct kube_service {
	struct kube_meta meta;
	cl_labels selector;
};

void kube_read_service(struct kube_reader *, void *service);
/* Indexes the services, and stands in for the namespaces that only pods name. */
void kube_prepare_neighbours(struct kube *);
/* CL_MAYBE if that depends on labels that the input lacks. NULL selects none. */
enum cl_answer kube_selects_namespace(const struct kube *, const struct cl_selector *, cl_sym name);
/* Puts the namespaces and label keys into each selector, and adds the default spread. */
void kube_resolve_neighbours(struct kube *, struct kube_job *);
/* Whether a pod with these labels has the affinity and spread that a template asks for. */
bool kube_same_neighbours(const struct kube_spec *pod, const struct kube_spec *template, cl_labels);

#endif
