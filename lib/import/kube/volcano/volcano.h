/* Volcano's Queues as tenants, and PodGroups, whether its own or another's, as gangs. */
#pragma once

#include "import/kube/read/pod.h"

struct kube_volcano_queue {
	struct kube_meta meta;
	cl_sym parent;
	int64_t weight;
	cl_amounts capability, deserved;
	cl_syms unmodelled;
	bool closed;
	bool has_children;
	cl_amounts lent; /* at the top of a tree: what the queues below deserve any of */
};

struct kube_role_minimum {
	cl_sym role;
	int32_t pods;
};

struct kube_pod_group {
	struct kube_meta meta;
	cl_sym queue, priority_class, within;
	int64_t min;
	cl_amounts min_resources;
	CL_LIST(struct kube_role_minimum) roles;
	cl_syms unmodelled;
};

/* What volcano-scheduler.conf turns on. */
struct kube_volcano_config {
	struct kube_meta meta;
	bool is_live, enqueues, preempts, reclaims;
	bool by_weight, by_deserved; /* the plugins proportion and capacity */
	bool has_gangs, has_conformance;
	enum cl_keep_min keep_min;
	cl_syms unmodelled;
};

void kube_read_volcano_config(struct kube_reader *, void *config);
/* That of the input, or else one under which every bound holds. */
const struct kube_volcano_config *kube_volcano_config(const struct kube *);
void kube_read_volcano_queue(struct kube_reader *, void *queue);
void kube_read_pod_group(struct kube_reader *, void *group);
/* A PodGroup of scheduling.k8s.io, which kube-scheduler itself reads. */
void kube_read_builtin_group(struct kube_reader *, void *group);
int kube_emit_volcano_queues(struct kube *, struct cl_error *);
/* Puts pods in their gangs and queues, and writes the gangs. */
int kube_group_pods(struct kube *, struct cl_error *);
