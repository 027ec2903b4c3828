/*
 * The state of a Kubernetes import. Objects refer to each other and come in any order, so each is
 * read into a small struct that keeps only what scheduling needs, and records are written at the
 * end. Every such struct starts with a struct kube_meta.
 */
#pragma once

#include "base/json.h"
#include "import/kube/read/field.h"

/* Shared lists of names and amounts: building them, combining them and writing them as JSON. */
typedef CL_VEC(struct cl_amount) kube_amount_vec;

/* Makes list the shared copy of vec, and frees vec. */
#define KUBE_TAKE(list, vec)                                                                       \
	((list).at = cl_share((vec).at, (vec).count * sizeof(*(vec).at)),                          \
	 (list).count = (vec).count, CL_VEC_FREE(vec))

cl_syms kube_syms_take(cl_sym_vec *);
/* Sorts by name and drops repeats. */
void kube_syms_sort(cl_sym_vec *);
bool kube_sym_is(cl_sym, const char *);
/* NAMESPACE/NAME. */
cl_sym kube_qualify(cl_sym namespace, cl_sym name);
/* For unmodelled. */
cl_sym kube_missing(const char *kind, cl_sym id);
/* The label's value, or 0. */
cl_sym kube_label(cl_labels, const char *key);

cl_amounts kube_amounts_take(kube_amount_vec *);
/* A sum that is too large becomes CL_UNLIMITED. */
cl_amounts kube_amounts_sum(cl_amounts, cl_amounts);
cl_amounts kube_amounts_max(cl_amounts, cl_amounts);
/* Each resource's amount in first, or else in fallback. */
cl_amounts kube_amounts_or(cl_amounts first, cl_amounts fallback);
cl_amounts kube_amounts_each_at(cl_amounts, cl_qty value);
/* As the scheduler counts: everything but CPU is rounded up to whole units. */
cl_amounts kube_amounts_whole(cl_amounts);

/* Each of these writes nothing for an empty list. */
void kube_write_amounts(struct cl_text *, const char *key, cl_amounts);
void kube_write_taints(struct cl_text *, const char *key, cl_taints,
                       void (*spell)(struct cl_text *, const struct cl_taint *));
struct cl_key;
void kube_write_list(struct cl_text *, const char *key, const struct cl_key *item,
                     const void *items, size_t count);
/* The amounts without braces around them. */
void kube_write_members(struct cl_text *, cl_amounts);
/* NULL, which matches everything, is written as "". */
void kube_write_selector(struct cl_text *, const char *key, const struct cl_selector *);

#define KUBE_HOSTNAME "kubernetes.io/hostname"
#define KUBE_NVIDIA_GPU "nvidia.com/gpu"
#define KUBE_ZONE "topology.kubernetes.io/zone"
#define KUBE_REGION "topology.kubernetes.io/region"

enum kube_table {
	KUBE_NODES,
	KUBE_PODS,
	KUBE_NAMESPACES,
	KUBE_PRIORITY_CLASSES,
	KUBE_RUNTIME_CLASSES,
	KUBE_BUDGETS,
	KUBE_SERVICES,
	KUBE_CONTROLLERS,
	KUBE_AUTOSCALERS,
	KUBE_CLAIMS,
	KUBE_VOLUMES,
	KUBE_STORAGE_CLASSES,
	KUBE_CSI_NODES,
	KUBE_SLICES,
	KUBE_DEVICE_CLASSES,
	KUBE_DEVICE_CLAIMS, /* and their templates */
	KUBE_TAINT_RULES,
	KUBE_USAGE,
	KUBE_QUOTAS,
	KUBE_LIMIT_RANGES,
	KUBE_QUEUES, /* ClusterQueues and Cohorts */
	KUBE_LOCAL_QUEUES,
	KUBE_FLAVORS,
	KUBE_TOPOLOGIES,
	KUBE_WORKLOAD_CLASSES,
	KUBE_WORKLOADS, /* and the JobSets and the like that they are made of */
	KUBE_ADMISSION_CHECKS,
	KUBE_KUEUE_CONFIGS,
	KUBE_VOLCANO_QUEUES,
	KUBE_POD_GROUPS,
	KUBE_COUNTED, /* every object in a namespace but pods, as quotas see it */
	KUBE_NODE_POOLS,
	KUBE_NODE_CLASSES,
	KUBE_SCHEDULERS,
	KUBE_VOLCANO_CONFIGS,
	KUBE_VOLCANO_JOBS,
	KUBE_REFUSALS,
	KUBE_DUMPS,
	KUBE_TABLES,
};

/* Names an object. id is NAMESPACE/NAME, or the name alone for a kind with no namespace. */
struct kube_ref {
	cl_sym kind, id;
};

struct kube_meta {
	struct kube_ref self, owner; /* owner is its controller, or zero */
	enum kube_table table;
	cl_sym name, namespace;
	cl_labels labels;
	cl_time created; /* or CL_UNSET */
	struct cl_origin origin;
	struct kube_meta *before; /* the live object that a manifest is applied over, or NULL */
	bool live;                /* the API server has seen it; otherwise it is a manifest */
	bool recalled;            /* it comes from the records of an earlier import */
	bool unplaced; /* it is a manifest, and neither it nor an option names its namespace */
	const char *excerpt; /* as JSON, or NULL */
};

/* Lists of pointers under 64-bit keys, each in the order of insertion. */
struct kube_index {
	struct cl_map ends; /* the first and last link, each plus 1 */
	CL_VEC(struct kube_link) links;
};

struct kube_link {
	void *object;
	uint32_t next;
};

/* The unclaimed volumes that suit a claim. */
struct kube_free_volumes {
	cl_selectors nodes; /* those that reach one */
	size_t count;
	bool has_disks; /* some are attached by a driver */
};

struct kube_storage {
	struct kube_storage_class *default_class;
	cl_amounts drivers;             /* the attach resources that some node limits */
	struct kube_index free_volumes; /* by class */
	struct kube_index rwop_users;   /* pods by ReadWriteOncePod claim */
	struct kube_index kept_volumes; /* by the claim that they name */
	struct kube_index users;        /* the pods that have a node, by claim */
	struct cl_map attached; /* by node and claim: the place of the pod with its slot, plus 1 */
	struct cl_map slots; /* by node and attach resource; under node 0, those that are wanted */
	struct cl_map sharers;         /* by claim: how many pods mount it and stay */
	struct cl_map offered_classes; /* the classes whose free volumes a pod has been offered */
	CL_VEC(struct kube_free_volumes) suitable; /* for each sort of claim */
	struct cl_map suitable_index;              /* a place there, plus 1 */
};

struct kube_devices {
	struct kube_index slices;  /* the newest, by driver and pool */
	struct kube_index pools;   /* the first slice of each, by its node or 0 */
	struct kube_index surveys; /* what requests select, by their expressions */
	struct cl_map held;        /* by device: the claim that has it, if no pod does */
	cl_sym unknown_user;       /* a pod that has devices that the input does not name, or 0 */
	bool are_allocated; /* some claim has devices, by its status or by an earlier import */
};

struct kube {
	struct cl_import *import;
	struct cl_arena arena;
	CL_VEC(void *) tables[KUBE_TABLES];
	CL_VEC(struct kube_meta *) given; /* all that went to kube_keep, in order */
	size_t records_seen;              /* by kube_recall_objects */
	struct cl_map by_ref;             /* an object's place in its table, plus 1 */
	struct cl_map node_keys;          /* the node labels and resources that the input names */
	struct cl_map images;             /* those that pods name */
	struct cl_text out;               /* the record being written */
	cl_time latest;    /* the last creation of an object or start of a pod, or CL_UNSET */
	cl_time now;       /* or CL_UNSET */
	long newest_minor; /* of the kubelets' versions, or 0 */
	bool states_now;   /* the records alone would imply another */
	struct cl_origin first;
	cl_syms topology;
	cl_sym_vec unmodelled;    /* for the cluster record */
	cl_sym release_namespace; /* inferred for manifests that name none, or 0 */

	CL_VEC(cl_syms) namespace_sets;
	struct cl_map namespace_set_of; /* a namespaceSelector's place there, plus 1 */
	bool lacks_namespaces;
	struct kube_index services;             /* by namespace and one label of their selector */
	struct kube_index leaving;              /* terminating pods by node */
	struct kube_index quotas, limit_ranges; /* by namespace */
	struct kube_index workloads;            /* by owner */
	struct kube_index owned;                /* the input's pods by controller */
	struct cl_map hashes;         /* the hash label for a controller's name and a revision */
	struct kube_index samples;    /* see kube_sample_of */
	struct cl_map with_live_pods; /* the namespaces that have live pods */
	struct cl_map queue_names;    /* tenants' names that are not for namespaces */
	CL_VEC(struct kube_profile *) profiles; /* one for each schedulerName */
	struct cl_map profile_places;           /* by that name, plus 1 */
	struct kube_storage storage;
	struct kube_devices devices;
	const struct kube_class *default_class;
	enum cl_answer lists_classes; /* whether the input has all the live PriorityClasses */
};

#define KUBE_EACH(type, item, kube, table)                                                         \
	CL_EACH (item##_slot, (kube)->tables[table])                                               \
		for (type *item = *item##_slot; item; (item) = NULL)

#define KUBE_EACH_UNDER(type, item, index, key)                                                    \
	for (const struct kube_link *item##_link = kube_index_first(index, key); item##_link;      \
	     item##_link = kube_index_next(index, item##_link))                                    \
		for (type *item = item##_link->object; item; (item) = NULL)

/* The importer's "object". */
int kube_offer(struct cl_import *, void *kube, const json_t *object, const char *list,
               const json_t *envelope, struct cl_origin, struct cl_error *);
/* Called for each thing read; only the first call does anything. */
void kube_open(struct kube *, struct cl_import *, struct cl_origin);
/* Adds an object. One that is there already is returned, and stays unless replace is set. */
void *kube_store(struct kube *, enum kube_table, void *object, bool replace);
/* The same for an object of the input. A manifest takes the place of the live one of its name. */
int kube_keep(struct kube *, struct kube_meta *, struct cl_error *);
/* Sets its namespace, and the ids that start with that. */
void kube_place(struct kube_meta *, cl_sym namespace);
/* Moves the unplaced manifests to where their workloads are, if that is one namespace. */
int kube_place_release(struct kube *, struct cl_error *);
/* NULL if the input has no such object. */
void *kube_find_ref(const struct kube *, enum kube_table, struct kube_ref);
void *kube_find(const struct kube *, enum kube_table, const char *kind, cl_sym id);
/* Whether a node of that name has been written, from this format or another. */
bool kube_has_node(const struct kube *, cl_sym name);
int kube_finish(struct cl_import *, void *kube, struct cl_error *);
void kube_close(void *kube);

void kube_index_add(struct kube_index *, uint64_t key, void *item);
const struct kube_link *kube_index_first(const struct kube_index *, uint64_t key);
const struct kube_link *kube_index_next(const struct kube_index *, const struct kube_link *);
void kube_index_free(struct kube_index *);

static inline uint64_t
kube_ref_key(struct kube_ref ref)
{
	return cl_pair(ref.kind, ref.id);
}

/* Both name the object's file, line, kind and name. */
void kube_warn(struct kube *, const struct kube_meta *, const char *format, ...) CL_PRINTF(3, 4);
int kube_locate_error(const struct kube_meta *, struct cl_error *);
/* Closes the record in kube->out and hands it to the loader, unless its object is recalled. */
int kube_emit(struct kube *, const struct kube_meta *, struct cl_error *);

struct kube_dated_taint {
	struct cl_taint taint;
	int32_t unused; /* in place of padding */
	cl_time added;  /* or CL_UNSET */
};

/* Nodes, and the cluster record that follows from them. */
struct kube_node {
	struct kube_meta meta;
	cl_amounts allocatable;
	cl_taints taints;
	CL_LIST(struct kube_dated_taint) evicting; /* its NoExecute taints */
	CL_LIST(struct cl_image) images;
	cl_syms unmodelled;
	bool unschedulable;
};

void kube_read_node(struct kube_reader *, void *node);
int kube_emit_cluster(struct kube *, struct cl_error *);
int kube_emit_nodes(struct kube *, struct cl_error *);
static inline bool
kube_same_portion(struct cl_portion a, struct cl_portion b)
{
	return a.value == b.value && a.percent == b.percent;
}
/* Nothing if it is unset. */
void kube_write_portion(struct cl_text *, const char *key, struct cl_portion);

/* Excerpts of objects go into the stream, so that later manifests can be judged against it. */
#define KUBE_EXCERPT "kube_object"
const char *kube_excerpt(const struct kube_reader *, const char *api_version);
int kube_emit_excerpts(struct kube *, struct cl_error *);
/* name is KIND/ID. NULL, with an error, if it is no object that is read. */
struct kube_meta *kube_read_excerpt(struct kube *, const json_t *, const char *name,
                                    struct cl_error *);
/* Those of the excerpts that the stream has gained since the last call. */
int kube_recall_objects(struct kube *, struct cl_error *);
int kube_recall_pods(struct kube *, struct cl_error *);
/* Gives the jobs of recalled pods what the manifests have made of them. */
void kube_amend_pods(struct kube *);
