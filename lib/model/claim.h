/*
 * What jobs claim by description instead of by amount: devices from pools, and volumes. All these
 * structs are shared, so none has padding.
 */
#pragma once

#include "model/resource.h"
#include "model/taint.h"

/* Kubernetes' own limits on a claim's devices and on its users. */
enum { CL_MAX_CLAIMED = 32, CL_MAX_SHARERS = 256 };

enum cl_attribute_type { CL_IS_STRING, CL_IS_VERSION, CL_IS_INTEGER, CL_IS_BOOLEAN, CL_IS_AMOUNT };

struct cl_attribute {
	cl_sym name; /* DOMAIN/ID, or the ID alone in the domain of the driver */
	enum cl_attribute_type type;
	int64_t value; /* a cl_sym for the first two types, and a cl_qty for the last */
};

typedef CL_LIST(struct cl_attribute) cl_attributes;

struct cl_pool_device {
	cl_sym name;
	cl_id resource; /* of which it counts as one, or CL_NONE */
	cl_sym held_by; /* a claim that has it, though no job in the stream does; or 0 */
	int32_t unused; /* in place of padding */
	cl_attributes attributes, capacity;
	cl_attributes consumes; /* of its pool's counters */
	cl_taints taints;
	cl_selectors nodes; /* as its pool's, and both must hold */
};

/* A node's own, or a record of kind "device_pool", which many nodes reach. */
struct cl_device_pool {
	cl_sym name, driver;
	cl_attributes counters;
	CL_LIST(struct cl_pool_device) devices;
	cl_selectors nodes; /* one must hold; empty means any node */
};

typedef CL_LIST(struct cl_device_pool) cl_device_pools;

struct cl_claim_request {
	cl_sym name;  /* REQUEST, or REQUEST/ALTERNATIVE */
	cl_sym group; /* REQUEST. Of neighbours with the same one, the first that can be met is */
	cl_sym class;
	cl_id resource; /* only devices that count as this will do; or CL_NONE */
	int32_t count;
	int32_t all;   /* it takes every device that it selects, and there must be one */
	int32_t admin; /* it only watches its devices, which others may have */
	/*
	 * What Kubernetes before 1.36 makes of "all" in a later alternative: the first device that
	 * it selects, and then all but one of what the first alternative asks.
	 */
	int32_t falls_back;
	cl_syms class_select, select; /* expressions in CEL, which must all hold */
	cl_taints tolerate;
};

/* The devices of some requests must have one value of an attribute. */
struct cl_claim_match {
	cl_sym attribute;
	int32_t unused;   /* in place of padding */
	cl_syms requests; /* their names or groups; empty means all */
};

struct cl_claim {
	cl_sym name;
	int32_t shared; /* all the tasks that name it have the same devices; else each has its own
	                 */
	CL_LIST(struct cl_claim_request) requests;
	CL_LIST(struct cl_claim_match) match;
};

typedef CL_LIST(struct cl_claim) cl_claims;

/* One that is free, and waits for its first consumer. */
struct cl_volume {
	cl_sym name;
	cl_qty size;
	cl_labels labels;
	cl_selectors nodes; /* one must hold; empty means any node */
};

struct cl_volume_claim {
	cl_sym name;
	int32_t shared; /* as for devices; and once a job has started, it keeps its volume for good
	                 */
	cl_qty size;
	const struct cl_selector *match; /* over the labels of volumes */
	cl_selectors provision; /* the nodes where a new one can be made; empty means none */
};

typedef CL_LIST(struct cl_volume_claim) cl_volume_claims;

/* One device or volume that a task has. With neither, it is a volume that is made for the claim. */
struct cl_claim_grant {
	cl_sym claim;
	cl_sym request, pool, device;
	cl_sym volume;
};

typedef CL_LIST(struct cl_claim_grant) cl_grants;

/* NULL for none. */
const cl_grants *cl_grants_share(const struct cl_claim_grant *, size_t count);
/* An order that depends only on the names. Either may be NULL. */
int cl_grants_compare(const cl_grants *, const cl_grants *);

/* The claim and the request that a device was granted for. Each is NULL if there is none. */
const struct cl_claim *cl_claim_named(cl_claims, cl_sym name);
const struct cl_claim_request *cl_request_granted(cl_claims, const struct cl_claim_grant *);
/* The device of a grant among these pools, or NULL. */
const struct cl_pool_device *cl_device_granted(cl_device_pools, const struct cl_claim_grant *);
/* The same, unless its holder only watches it. */
const struct cl_pool_device *cl_device_taken(cl_device_pools, cl_claims,
                                             const struct cl_claim_grant *);

/* By its qualified name, or NULL. */
const struct cl_attribute *cl_attribute_of(cl_attributes, cl_sym driver, const char *name);
/* Its model, by the attributes that drivers give that; or 0. */
cl_sym cl_product_of(const struct cl_pool_device *);
/* Whether one of the selectors holds, or there is none. */
bool cl_reaches(cl_selectors nodes, const struct cl_subject *node);
/* By resource and expressions. One that is not understood is taken to hold. */
bool cl_request_selects(const struct cl_claim_request *, cl_sym driver,
                        const struct cl_pool_device *);
/* Whether all its expressions are. If not, "all" counts as one, so that a no still stands. */
bool cl_is_understood(const struct cl_claim_request *);
bool cl_match_binds(const struct cl_claim_match *, const struct cl_claim_request *);
/* The fewest devices of each resource that a task is sure to have to itself. */
cl_amounts cl_least_claimed(cl_claims);
/* Adds to a job's "unmodelled" the expressions that are not understood. */
cl_syms cl_with_unread_expressions(cl_syms unmodelled, cl_claims);
/* "2 gpu.example.com devices", or "every gpu.example.com device" if it asks for all. */
void cl_text_claimed(struct cl_text *, const struct cl_claim_request *, int64_t count);
/* Each request so, after the words in before. Nothing if there are none. */
void cl_text_claims(struct cl_text *, const char *before, cl_claims);
/* The same pools on a new node, where nothing is held or tainted. */
cl_device_pools cl_fresh_pools(cl_device_pools);
