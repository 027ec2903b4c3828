/* Volcano's Queues as tenants, and PodGroups, whether its own or another's, as gangs. */
#pragma once

#include "import/kube/read/pod.h"

#define KUBE_VOLCANO "volcano"

/* A queue's part in one resource. */
struct kube_tally {
	cl_sum held, demand; /* by its pods that run, and by those and the pending */
	cl_sum elastic;      /* the part of held that is above the groups' minResources */
	cl_sum enqueued;     /* the minResources of groups that are let in, and have yet to start */
	cl_sum guaranteed;   /* to its children */
	double share;
};

struct kube_volcano_queue {
	struct kube_meta meta;
	cl_sym parent;
	int64_t weight;
	cl_amounts capability, deserved, guarantee;
	cl_syms unmodelled;
	bool closed, unreclaimable;

	/* The rest is worked out once all is read. */
	cl_sym tenant;
	bool has_children;
	bool is_derived; /* the nodes or the other queues' pods have gone into its amounts */
	bool is_satisfied;
	struct kube_tally *tallies; /* by resource; NULL if it has no pods or children */
	cl_amounts lent;            /* at the top of a tree: what the queues below deserve any of */
};

struct kube_role_minimum {
	cl_sym role;
	int32_t pods;
};

enum kube_group_phase { KUBE_GROUP_PENDING, KUBE_GROUP_INQUEUE, KUBE_GROUP_PAST };

struct kube_pod_group {
	struct kube_meta meta;
	cl_sym queue; /* 0 unless it is Volcano's */
	cl_sym priority_class, within;
	int64_t min;
	cl_amounts min_resources;
	CL_LIST(struct kube_role_minimum) roles;
	cl_syms unmodelled;
	enum kube_group_phase phase;
	bool lacks_pods; /* those that it has only stand for the ones that will be made */
};

struct kube_volcano_task {
	cl_sym name;
	int64_t replicas;
	cl_labels labels;
	const struct kube_spec *spec;
	const struct kube_annotations *annotations;
};

struct kube_volcano_job {
	struct kube_pod_group group; /* the one that its controller would make */
	struct kube_volcano_task *tasks;
	size_t task_count;
};

/* What volcano-scheduler.conf turns on. */
struct kube_volcano_config {
	struct kube_meta meta;
	bool is_live, is_assumed, enqueues, preempts, reclaims;
	bool by_weight, by_deserved; /* the plugins proportion and capacity */
	bool has_conformance;
	cl_syms plugins;
	double overcommit; /* its factor, or 0 without that plugin */
	enum cl_keep_min keep_min;
	cl_syms unmodelled;
};

void kube_read_volcano_config(struct kube_reader *, void *config);
/* That of the input, or else one under which every bound holds. */
struct kube_volcano_config kube_volcano_config(const struct kube *);
void kube_read_volcano_queue(struct kube_reader *, void *queue);
void kube_read_volcano_job(struct kube_reader *, void *job);
void kube_read_pod_group(struct kube_reader *, void *group);
/* A PodGroup of scheduling.k8s.io, which kube-scheduler itself reads. */
void kube_read_builtin_group(struct kube_reader *, void *group);
/* Adds the pods that Volcano makes only once their group is enqueued. All others must be there. */
int kube_make_volcano_pods(struct kube *, struct cl_error *);
/* Puts pods in their gangs and queues, and writes both. Kueue's queues must have been written. */
int kube_group_pods(struct kube *, struct cl_error *);

/* What the files of this folder share. */
struct kube_volcano {
	struct kube *kube;
	struct kube_volcano_config config;
	struct kube_index members; /* pods by the id of their group */
	struct cl_map by_tenant;   /* a queue's place in its table, plus 1 */
	int64_t nodes;
	size_t resources;
	struct kube_tally *cluster; /* held counts every pod, and share is what the nodes have */
};

static inline struct kube_volcano_queue *
kube_volcano_queue(const struct kube *kube, cl_sym name)
{
	return kube_find(kube, KUBE_VOLCANO_QUEUES, "Queue", name);
}

/* Names the tenants, and completes the tree. */
int kube_relate_volcano_queues(struct kube_volcano *, struct cl_error *);
/* Settles each queue's capability and what it deserves. The pods must have their tenants. */
void kube_share_out(struct kube_volcano *);
int kube_emit_volcano_queues(struct kube_volcano *, struct cl_error *);
