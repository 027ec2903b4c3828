/* A PodSpec, as far as scheduling reads it. These structs are shared, so none has padding. */
#pragma once

#include "import/kube/kube.h"

/* Kubernetes' label selectors and node selector terms as the model's selectors. */
const struct cl_selector *kube_select_all(void);
const struct cl_selector *kube_select_none(void);
/* Both match nothing if there is no value. */
const struct cl_selector *kube_select_among(const char *key, cl_syms values);
const struct cl_selector *kube_select_one(const char *key, cl_sym value);
const struct cl_selector *kube_select_labels(cl_labels);
/* What both match, without repeats. NULL matches everything; the result is never NULL. */
const struct cl_selector *kube_select_both(const struct cl_selector *, const struct cl_selector *);
/* Also requires op, CL_IN or CL_NOT_IN, of each of keys that labels has a value for. */
const struct cl_selector *kube_select_like(const struct cl_selector *, cl_labels, cl_syms keys,
                                           enum cl_operator op);
/* Alternatives that hold where one of a and one of b do. An empty list always holds. */
cl_selectors kube_select_product(cl_selectors a, cl_selectors b);
cl_selectors kube_select_only(const struct cl_selector *);
/* The same alternatives, as one where they differ only in a label's value. None matches nothing. */
cl_selectors kube_select_any(cl_selectors);

/* A LabelSelector, or NULL if it is absent. */
const struct cl_selector *kube_read_selector(struct kube_reader *, const json_t *parent,
                                             const char *path);
/* A map of labels that a node must have. */
const struct cl_selector *kube_read_node_labels(struct kube_reader *, const json_t *parent,
                                                const char *path);
const struct cl_selector *kube_read_node_term(struct kube_reader *, const json_t *term);
/* A NodeSelector's terms; empty if it is absent. */
cl_selectors kube_read_node_terms(struct kube_reader *, const json_t *parent, const char *path);

enum kube_container_type { KUBE_APP, KUBE_INIT, KUBE_SIDECAR };

struct kube_container {
	cl_sym name;
	enum kube_container_type role;
	cl_amounts requests, limits;
	cl_amounts written; /* its requests as written, if a resize has changed them */
};

/* A term of pod affinity or anti-affinity. */
struct kube_term {
	const struct cl_selector *pods;
	const struct cl_selector *namespace_selector; /* or NULL */
	cl_syms namespaces;
	cl_syms same_keys, other_keys; /* matchLabelKeys, mismatchLabelKeys */
	cl_sym by;
	int32_t weight; /* 0 if required */
};

typedef CL_LIST(struct kube_term) kube_terms;

struct kube_spread {
	struct cl_spread rule; /* its match has no namespace yet */
	cl_syms same_keys;
};

/* Access modes, as bits. */
enum { KUBE_ONE_NODE = 1, KUBE_MANY_READERS = 2, KUBE_MANY_WRITERS = 4, KUBE_ONE_POD = 8 };

/* A volume that a claim backs. */
struct kube_mount {
	cl_sym claim; /* its name; for an ephemeral volume, what follows the pod's name */
	cl_sym class; /* 0 for the default class, and the empty name for none */
	cl_qty bytes; /* or CL_UNSET */
	const struct cl_selector *volumes; /* by their labels, or NULL */
	int32_t access, is_block;
	int32_t has_template; /* those above describe the claim, should it not exist */
	int32_t ephemeral;
	cl_sym attributes_class; /* or 0 */
	int32_t unused;          /* in place of padding */
};

/* An entry of resourceClaims. It has either a claim or a template. */
struct kube_claim_source {
	cl_sym name, claim, template;
};

struct kube_spec {
	CL_LIST(struct kube_container) containers; /* init containers first */
	cl_amounts requests, limits;               /* at pod level */
	cl_amounts overhead;
	cl_selectors require;
	cl_affinities prefer;
	kube_terms near, apart;
	CL_LIST(struct kube_spread) spread;
	cl_taints tolerations;
	cl_toleration_limits tolerate_for;
	CL_LIST(struct cl_port) ports;
	CL_LIST(struct kube_mount) mounts;
	CL_LIST(struct kube_claim_source) device_claims;
	cl_syms images, named_nodes, unmodelled;
	int64_t priority;        /* or CL_UNSET */
	cl_time grace, deadline; /* the deadline may be CL_UNSET */
	cl_sym priority_class, runtime_class, scheduler;
	int32_t names_nodes, gated, never_preempts, host_network;
	int32_t has_affinity_across_namespaces;
};

/* status is the pod's, for resized containers, or NULL for a template. */
const struct kube_spec *kube_read_spec(struct kube_reader *, const json_t *spec,
                                       const json_t *status);
/* The parts of kube_read_spec that other files read. */
void kube_read_containers(struct kube_reader *, const json_t *spec, const json_t *status,
                          struct kube_spec *);
void kube_read_affinity(struct kube_reader *, const json_t *spec, struct kube_spec *);
void kube_read_node_affinity(struct kube_reader *, const json_t *affinity, struct kube_spec *);
struct kube_spread kube_read_spread(struct kube_reader *, const json_t *constraint);

/* From the spec of a claim or a volume. */
int32_t kube_read_access(struct kube_reader *, const json_t *spec);
/* From a PersistentVolumeClaim, or the template of one. */
struct kube_mount kube_read_claim_template(struct kube_reader *, const json_t *claim, cl_sym name);

cl_taints kube_read_taints(struct kube_reader *, const json_t *parent, const char *path);
/* What the model cannot express is added to unmodelled. */
cl_taints kube_read_tolerations(struct kube_reader *, const json_t *parent, const char *path,
                                cl_syms *unmodelled);
/* Adds a toleration to the end of the spec's, for a time that may be CL_FOREVER. */
void kube_tolerate_for(struct kube_spec *, struct cl_taint toleration, cl_time);
/* Adds the tolerations that the first list lacks. */
cl_taints kube_tolerations_with(cl_taints, cl_taints more);
/* The spec with one more rule that the model cannot express. */
const struct kube_spec *kube_spec_with_unmodelled(const struct kube_spec *, cl_sym rule);

/* What the pod reserves. */
cl_amounts kube_requests(const struct kube_spec *);
/* See struct cl_kube_pod. */
cl_amounts kube_bound_requests(const struct kube_spec *);
cl_amounts kube_score_requests(const struct kube_spec *);
/* The plain sum of the app containers' requests, and in words what else the pod reserves for. */
cl_amounts kube_container_requests(const struct kube_spec *);
cl_syms kube_request_causes(const struct kube_spec *);
/* The containers' limits as a quota adds them up, where a missing one counts as nothing. */
cl_amounts kube_summed_limits(const struct kube_spec *);
/* What the pod as a whole cannot exceed: one container without a limit lifts it. */
cl_amounts kube_enforced_limits(const struct kube_spec *);
const char *kube_qos_class(const struct kube_spec *);
/* Why the API server would refuse its pod-level resources, or NULL. */
const char *kube_pod_level_fault(const struct kube_spec *);
/* Fills in pod-level requests where there are only pod-level limits. */
void kube_default_pod_requests(struct kube_spec *);
