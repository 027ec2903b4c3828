/*
 * The parts of a job that many jobs have in common. Each is shared: equal parts are one object,
 * with a small dense id that caches use as an index. To change one, copy it, edit the copy and
 * share that. None has padding, which is why their flags are int32_t.
 */
#pragma once

#include "model/node.h"
#include "model/workload.h"

/* What each task takes. */
struct cl_request {
	cl_id id;
	cl_id device_resource; /* the device resource in requests, or CL_NONE; set by sharing */
	cl_amounts requests;
	cl_amounts node_requests; /* once on each node used */
	cl_amounts charges;       /* once for the job, against quotas and limits only: licences */
	cl_amounts counted;       /* what its tenant's quota counts in place of requests */
	cl_claims claims;
	cl_volume_claims volumes;
	cl_qty device_memory;  /* device.memory, or 0 */
	cl_sym device_profile; /* device.profile, or 0 */
	cl_sym device_within;  /* device.within, or 0 */
};

/* What one task requests, with the devices that it is sure to claim for itself. */
static inline cl_qty
cl_task_amount(const struct cl_request *request, size_t resource)
{
	return cl_amount_or(request->requests, resource, 0) +
	       (request->claims.count ? cl_amount_or(cl_least_claimed(request->claims), resource, 0)
	                              : 0);
}

/* "8080", "53/UDP", "10.0.0.1:8080/TCP", "[::1]:80" or a number. */
struct cl_port {
	int32_t number;
	cl_sym protocol; /* "TCP" by default */
	cl_sym address;  /* 0 for every address, which 0.0.0.0 also means */
};

/* An entry of prefer, near or apart. */
struct cl_affinity {
	const struct cl_selector *match;
	cl_sym by;      /* a node label, or 0 for the node itself */
	int32_t weight; /* 0 means required; in prefer the default is 1 */
};

typedef CL_LIST(struct cl_affinity) cl_affinities;

struct cl_spread {
	const struct cl_selector *match;
	cl_sym by;
	int32_t max_skew; /* 1 by default */
	int32_t soft;
	int32_t min_domains;    /* 0 by default */
	int32_t ignore_require; /* "node_affinity":"ignore"; the default is "honor" */
	int32_t honor_taints;   /* "node_taints":"honor"; the default is "ignore" */
};

struct cl_speed {
	const struct cl_selector *match;
	cl_qty factor;
};

/* In the order in which kube-scheduler asks. */
enum cl_require_source {
	CL_BY_POD,
	CL_BY_ATTACHMENTS,
	CL_BY_VOLUME,
	CL_BY_CLASS,
	CL_BY_ZONE,
	CL_BY_CLAIM
};

/* One of the rules that a pod's require is the product of. */
struct cl_require_part {
	enum cl_require_source by;
	int32_t unused; /* in place of padding */
	cl_selectors nodes;
};

typedef CL_LIST(struct cl_require_part) cl_require_parts;

/* A pod's "kube" key, as far as the emulation reads it. */
struct cl_kube_pod {
	/*
	 * Requests where a container that omits one counts 100m or 200Mi. bound_requests is what
	 * the pod adds to its node, and score_requests what it is scored with, which ignores
	 * pod-level requests. Absent, bound_requests is requests, and score_requests is
	 * bound_requests.
	 */
	cl_amounts bound_requests, score_requests;
	cl_amounts container_requests; /* the sum of its app containers, if that is not requests */
	cl_syms raised_by;             /* what makes the difference, such as "sidecars" */
	cl_syms images;        /* one for each container, init containers too, with its tag */
	cl_syms named_nodes;   /* what matchFields leave, when every term has one */
	cl_syms volume_labels; /* the keys in its require that its volumes put there */
	cl_require_parts require_parts; /* empty if it is all the pod's own */
	cl_syms claims;                 /* those that other pods could compete with it for */
	int32_t names_nodes;            /* "named_nodes" is present, if only as an empty list */
	int32_t default_spread; /* its spread is the scheduler's default, which needs no label */
	cl_sym scheduler;       /* its schedulerName, or 0 for the default */
	int32_t unused;         /* in place of padding */
};

/* Where the tasks may go, and where they would like to. */
struct cl_constraints {
	cl_id id;
	int32_t max_per_node; /* or 0 */
	cl_selectors require; /* one must hold; empty means any node */
	cl_affinities prefer, near, apart;
	CL_LIST(struct cl_spread) spread;
	cl_taints tolerate;
	cl_toleration_limits tolerate_for;
	CL_LIST(struct cl_port) ports;
	CL_LIST(struct cl_speed) speeds; /* the first that matches a node applies */
	cl_sym within, prefer_within;
	int32_t exclusive;
	int32_t daemon;
	const struct cl_kube_pod *kube; /* shared; NULL unless the record has a "kube" key */
};

/* Whose it is: what job selectors see, besides @name and @state. */
struct cl_owner {
	cl_id id;
	cl_sym tenant, user, namespace;
	cl_labels labels;
};

enum cl_interrupt { CL_RESTART, CL_NEVER, CL_CHECKPOINT, CL_CANCEL };
enum cl_overlap_policy { CL_OVERLAP_ALLOW, CL_OVERLAP_FORBID, CL_OVERLAP_REPLACE };

struct cl_slowdown {
	cl_qty factor;
	size_t label; /* a cl_sym */
};

/* How it behaves while it runs, and when it is stopped. Zero is the default of every field. */
struct cl_lifecycle {
	cl_id id;
	enum cl_interrupt interrupt;
	int32_t never_preempts; /* "preempts":false */
	int32_t retries;
	cl_time grace, checkpoint, restart_cost, startup, backoff;
	cl_amounts limits, usage;
	CL_LIST(struct cl_slowdown) slowdown;
	cl_syms unmodelled;
	struct cl_pod_set pod_set;
	cl_time every;   /* recur.every: the period of a recurring job, or 0 */
	int64_t repeats; /* recur.count: its runs in all, or 0 to recur until the trace ends */
	enum cl_overlap_policy overlap; /* recur.overlap */
	cl_sym qos_class;               /* kube.qos, or 0 */
	cl_sym kube_owner;              /* kube.owner, such as "ReplicaSet/web", or 0 */
	cl_sym controller;              /* the name of a controller record, or 0 */
	cl_sym revision;                /* of the template that it was made from, or 0 */
	int32_t unused;                 /* in place of padding */
};

/* Each ignores the id that it is given. The lists inside must be shared already. */
const struct cl_request *cl_request_share(struct cl_request);
const struct cl_constraints *cl_constraints_share(struct cl_constraints);
const struct cl_owner *cl_owner_share(struct cl_owner);
const struct cl_lifecycle *cl_lifecycle_share(struct cl_lifecycle);

int cl_port_parse(const char *text, struct cl_port *, struct cl_error *);
void cl_text_port(struct cl_text *, const struct cl_port *);

/* What a task requests of its device resource, or 0. */
static inline cl_qty
cl_device_request(const struct cl_request *request)
{
	return request->device_resource == CL_NONE
	               ? 0
	               : cl_amount_or(request->requests, request->device_resource, 0);
}

/* Its require without what its volumes and claims add, which spread does not heed. */
static inline cl_selectors
cl_own_require(const struct cl_constraints *constraints)
{
	cl_require_parts parts =
		constraints->kube ? constraints->kube->require_parts : (cl_require_parts){ 0 };

	if (!parts.count)
		return constraints->require;
	return parts.at->by == CL_BY_POD ? parts.at->nodes : (cl_selectors){ 0 };
}

static inline bool
cl_has_claims(const struct cl_request *request)
{
	return request->claims.count || request->volumes.count;
}

static inline bool
cl_is_of_shared_claim(const struct cl_request *request, const struct cl_claim_grant *grant)
{
	if (grant->device)
		return CL_ANY(claim, request->claims, claim->name == grant->claim && claim->shared);
	return CL_ANY(claim, request->volumes, claim->name == grant->claim && claim->shared);
}

static inline bool
cl_has_hard_spread(const struct cl_constraints *constraints)
{
	return CL_ANY(term, constraints->spread, !term->soft);
}
