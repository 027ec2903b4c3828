/*
 * The state of a Kubernetes import. Objects refer to each other and come in any order, so each is
 * read into a small struct that keeps only what scheduling needs, and records are written at the
 * end. Every such struct starts with a struct kube_meta.
 */
#ifndef CL_IMPORT_KUBE_KUBE_H
#define CL_IMPORT_KUBE_KUBE_H

#include "base/map.h"
#include "import/kube/field.h"
#include "import/kube/values.h"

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
	KUBE_CLAIMS,
	KUBE_VOLUMES,
	KUBE_STORAGE_CLASSES,
	KUBE_CSI_NODES,
	KUBE_USAGE,
	KUBE_QUOTAS,
	KUBE_LIMIT_RANGES,
	KUBE_QUEUES, /* ClusterQueues and Cohorts */
	KUBE_LOCAL_QUEUES,
	KUBE_FLAVORS,
	KUBE_TOPOLOGIES,
	KUBE_WORKLOAD_CLASSES,
	KUBE_WORKLOADS,
	KUBE_VOLCANO_QUEUES,
	KUBE_POD_GROUPS,
	KUBE_REFUSALS,
	KUBE_TABLES,
};

/* Names an object. id is NAMESPACE/NAME, or the name alone for a kind with no namespace. */
struct kube_ref {
	cl_sym kind, id;
};

struct kube_meta {
	struct kube_ref self, owner; /* owner is its controller, or zero */
	cl_sym name, namespace;
	cl_labels labels;
	cl_time created; /* or CL_UNSET */
	struct cl_origin origin;
	bool live; /* the API server has seen it; otherwise it is a manifest */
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

struct kube_storage {
	struct kube_storage_class *default_class;
	cl_amounts drivers;             /* the attach resources that some node limits */
	struct kube_index free_volumes; /* by class */
	struct kube_index sole_users;   /* pods by ReadWriteOncePod claim */
	struct cl_map attached;         /* pairs of a node and a claim */
	struct cl_map drawn_on;         /* the classes whose free volumes a pod has been offered */
	CL_VEC(cl_selectors) answers;   /* where the free volumes of a class and size are */
	struct cl_map answer_of;        /* a place there, plus 1 */
};

struct kube {
	struct cl_import *import;
	struct cl_arena arena;
	CL_VEC(void *) tables[KUBE_TABLES];
	struct cl_map by_ref;    /* an object's place in its table, plus 1 */
	struct cl_map node_keys; /* the node labels and resources that the input names */
	struct cl_map images;    /* those that pods name */
	struct cl_text out;      /* the record being written */
	cl_time latest;          /* the last creation of an object or start of a pod, or CL_UNSET */
	cl_time now;             /* or CL_UNSET */
	bool states_now;         /* the records alone would imply another */
	struct cl_origin first;
	cl_syms topology;
	cl_sym_vec unmodelled; /* for the cluster record */

	CL_VEC(cl_syms) namespace_sets;
	struct cl_map namespace_set_of; /* a namespaceSelector's place there, plus 1 */
	bool lacks_namespaces;
	struct kube_index services;             /* by namespace and one label of their selector */
	struct kube_index leaving;              /* terminating pods by node */
	struct kube_index quotas, limit_ranges; /* by namespace */
	struct kube_index workloads;            /* by owner */
	struct cl_map inhabited;                /* the namespaces that have live pods */
	struct cl_map queue_names;              /* tenants' names that are not for namespaces */
	struct kube_storage storage;
	const struct kube_class *default_class;
};

#define KUBE_EACH(type, item, kube, table)                                                         \
	CL_EACH (item##_slot, (kube)->tables[table])                                               \
		for (type *item = *item##_slot; item; (item) = NULL)

#define KUBE_EACH_UNDER(type, item, index, key)                                                    \
	for (const struct kube_link *item##_link = kube_index_first(index, key); item##_link;      \
	     item##_link = kube_index_next(index, item##_link))                                    \
		for (type *item = item##_link->object; item; (item) = NULL)

/* Called for each thing read; only the first call does anything. */
void kube_open(struct kube *, struct cl_import *, struct cl_origin);
/* Adds an object. One that is there already is returned, and stays unless replace is set. */
void *kube_store(struct kube *, enum kube_table, void *object, bool replace);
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
int kube_blame(const struct kube_meta *, struct cl_error *);
/* Closes the record in kube->out and hands it to the loader. */
int kube_emit(struct kube *, const struct kube_meta *, struct cl_error *);

#endif
