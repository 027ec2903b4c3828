/* Pods, whether read or made from a template, and the steps that turn one into a job. */
#pragma once

#include "import/kube/read/spec.h"

/* What the annotations of a pod or template mean for scheduling. */
struct kube_annotations {
	cl_sym group;    /* a PodGroup's name */
	cl_sym role;     /* its task in that group */
	cl_sym queue;    /* a Volcano Queue */
	cl_sym workload; /* a Kueue Workload's name */
	cl_sym peers;    /* the name of the pods that Kueue admits with it */
	cl_sym within, prefer_within;
	int64_t peer_count;        /* how many of those it waits for, or 0 */
	struct cl_pod_set pod_set; /* what it asks of a topology */
	cl_qty gpu_share;          /* thousandths of one device, or 0 */
	cl_qty gpu_memory;         /* or 0 */
	cl_syms unmodelled;
	bool pinned;    /* Volcano never takes it for a victim */
	bool stays;     /* autoscalers are asked not to evict it */
	bool evictable; /* they may, though it has no controller */
};

/* What a pod's status tells of its eviction, or of a container that was killed. */
struct kube_disruption {
	cl_sym by;      /* what evicted the pod, or 0 */
	cl_time time;   /* if something did: when, or CL_UNSET */
	cl_sym message; /* or 0 */
};

struct kube_pod {
	struct kube_meta meta;
	const struct kube_spec *spec;
	const struct kube_annotations *annotations; /* shared, and never NULL */
	enum cl_state state;
	cl_sym node, nominated;
	cl_sym qos_class;   /* from its status, or 0 */
	cl_time start, end; /* or CL_UNSET */
	struct kube_disruption disruption;
	cl_sym unready;   /* why, or 0 */
	cl_syms parts;    /* see kube_parts; only if it has an owner */
	bool is_evidence; /* it is a sample, and all that is known of the template of some pod */
	cl_labels made_claims; /* the ResourceClaims made from its templates, by its own names for
	                          them */
	int64_t deletion_cost;
	int64_t index_failures; /* earlier ones of its index in a Job */

	/* Controllers and queues fill in these. */
	const struct kube_controller *controller; /* or NULL */
	cl_sym revision;
	int64_t ordinal;              /* or CL_UNSET */
	enum cl_release_role release; /* a replaced pod keeps its state until it is written */
	cl_sym tenant, flavor, gang;
	struct cl_pod_set pod_set;
	const struct cl_workload *workload; /* or NULL */
	cl_amounts counted;
	int32_t tasks, min; /* 0 for the default */
	int64_t priority;   /* in place of its spec's, or CL_UNSET */
	cl_time time_limit; /* besides its spec's, or CL_UNSET */
	cl_time not_before; /* or CL_UNSET */
	cl_sym refusal;     /* why its queue will not take it, or 0 */
	bool hold;
	bool returns;        /* it is evicting, and stands for the pod that will follow it */
	bool grouped;        /* its PodGroup is in the input */
	bool queued_by_gate; /* its scheduling gates are a queue's, which the model acts out */
};

/* A pod on its way to becoming a job. */
struct kube_job {
	const struct kube_pod *pod;
	struct kube_spec spec;
	cl_labels labels;
	cl_amounts attached; /* volumes by driver */
	cl_amounts charges;
	cl_amounts ignored; /* requests that its scheduler does not look at */
	cl_sym_vec unmodelled, volume_labels;
	cl_syms claims; /* see struct cl_kube_pod */
	CL_VEC(struct cl_require_part) require_parts;
	CL_VEC(struct cl_claim) device_claims;
	CL_VEC(struct cl_volume_claim) volume_claims;
	CL_VEC(struct cl_claim_grant) grants;
	bool hold, default_spread;
	bool is_trial; /* it will not be written, and so needs no limit to refuse it */
};

static inline bool
kube_is_active(const struct kube_pod *pod)
{
	return pod->state < CL_EVICTING;
}

const struct kube_annotations *kube_read_annotations(struct kube_reader *,
                                                     const json_t *pod_or_template);
void kube_read_pod(struct kube_reader *, void *pod);
/* A waiting pod with every other field at its default. */
struct kube_pod kube_pod_default(struct kube_meta, const struct kube_spec *,
                                 const struct kube_annotations *);
/* By a pod, or by a job from another format. */
bool kube_is_name_taken(const struct kube *, cl_sym id);
/* Adds a copy of the pod under this name, or with a suffix if the name is taken. */
struct kube_pod *kube_add_pod(struct kube *, const struct kube_pod *, cl_sym name);
/* The pods of one owner and hash label are of one template, and the first is their sample. */
struct kube_pod *kube_sample_of(const struct kube *, const struct kube_meta *pod);
void kube_add_sample(struct kube *, struct kube_pod *);
void kube_job_free(struct kube_job *);
void kube_cannot_model(struct kube_job *, cl_sym rule);
/* Keeps the job to these nodes. */
void kube_confine(struct kube_job *, enum cl_require_source, cl_selectors nodes);
int kube_emit_pods(struct kube *, struct cl_error *);
void kube_write_job(struct kube *, const struct kube_job *);

/* A pod that is not going can still bear the mark of an eviction that was called off. */
struct kube_disruption kube_read_disruption(struct kube_reader *, const json_t *status,
                                            bool is_going);

/* Makes evicting the pods that their nodes' NoExecute taints will drive off. */
void kube_evict_for_taints(struct kube *);
/* Whether its eviction would fail its Job, or its index, so that no pod follows it. */
bool kube_is_last_attempt(const struct kube_pod *);

/* 0 if it is ready. */
cl_sym kube_read_unready(struct kube_reader *, const json_t *status);

/* A PodDisruptionBudget. */
struct kube_budget {
	struct kube_meta meta;
	struct cl_budget rule;  /* expected is that of its status, or 0 */
	int64_t pods, wanted;   /* those that it covers, and how many their controllers want */
	int64_t ready, healthy; /* how many are ready: in the input, and by its status */
	bool lacks_scale;       /* one of those controllers has no count of replicas */
	bool is_behind;         /* its status is of an earlier spec */
	bool is_stale;          /* a release has changed one of those controllers */
};

void kube_read_budget(struct kube_reader *, void *budget);
int kube_emit_budgets(struct kube *, struct cl_error *);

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

struct kube_unread {
	cl_sym words;
	cl_sym except; /* the namespace in which the kind was read, or 0 */
	int bearing;
};

struct kube_dump {
	struct kube_meta meta;
	CL_LIST(struct kube_unread) unread;
};

void kube_read_dump(struct kube_reader *, void *dump);
/* Makes unmodelled on the job each unread kind that could bear on it. */
void kube_doubt_unread(const struct kube *, struct kube_job *);

/* kubectl's text: top is read, and the rest is answered with the command to run instead. */
bool kube_recognises_text(const struct cl_import *, const char *head, size_t size);
int kube_read_text(struct cl_import *, void *kube, struct cl_source *, struct cl_error *);

/* Which other pods a pod's affinity and spread count: namespaces, and default spreading. */
struct kube_service {
	struct kube_meta meta;
	cl_labels selector;
};

void kube_read_service(struct kube_reader *, void *service);
/* Indexes the services, and stands in for the namespaces that only pods name. */
void kube_prepare_pod_affinity(struct kube *);
/* CL_MAYBE if that depends on labels that the input lacks. NULL selects none. */
enum cl_answer kube_selects_namespace(const struct kube *, const struct cl_selector *, cl_sym name);
/* Puts the namespaces and label keys into each selector, and adds the default spread. */
void kube_resolve_pod_affinity(struct kube *, struct kube_job *);
/* Whether a pod with these labels has the affinity and spread that a template asks for. */
bool kube_same_pod_affinity(const struct kube_spec *pod, const struct kube_spec *template,
                            cl_labels);
