/* From changed records back to Kubernetes' objects: the patches that make the same change. */
#pragma once

#include "base/map.h"
#include "stream/stream.h"

/* The excerpts in a stream. Objects are named "Kind/NAME" or "Kind/NAMESPACE/NAME". */
struct cl_kube_objects {
	const struct cl_stream *stream;
	struct cl_map by_name, by_owner; /* to the stream's entry; by_owner has a pod of each */
};

void cl_kube_objects_open(struct cl_kube_objects *, struct cl_stream *);
void cl_kube_objects_close(struct cl_kube_objects *);
/* A field as text, or 0. The path has dots between its keys; 0 takes an array's first item. */
cl_sym cl_kube_field(const struct cl_kube_objects *, cl_sym object, const char *path);

struct cl_kube_patch {
	struct cl_text json;           /* a strategic merge patch of the pod's spec */
	bool has_rules, has_resources; /* with neither, it takes the scheduling gates off */
	bool is_resize;                /* all that it changes is the containers' CPU and memory */
	/* If it changes only one container's resources: those, as kubectl set resources has them.
	 */
	cl_sym container;
	struct cl_text requests, limits;
	struct cl_text additions; /* if it only adds tolerations: the operations of a JSON patch */
};

/* object is the pod or its workload. False if the input does not show how to make the change. */
bool cl_kube_patch_pod(const struct cl_kube_objects *, cl_sym object, const struct cl_job *before,
                       const struct cl_job *after, struct cl_kube_patch *);
void cl_kube_patch_free(struct cl_kube_patch *);

/* These append JSON patch operations that raise a resource's amounts by more. */
bool cl_kube_raise_quota(const struct cl_kube_objects *, cl_sym object, size_t resource,
                         cl_qty more, struct cl_text *);
/* field is of a flavor's resources in Kueue, and of the spec in Volcano, where flavor is 0. */
bool cl_kube_raise_queue(const struct cl_kube_objects *, cl_sym object, cl_sym flavor,
                         const char *field, size_t resource, cl_qty more, struct cl_text *);
/* Exactly, and as people write it: "500m", "3", "16Gi". */
void cl_text_kube_quantity(struct cl_text *, cl_qty);
