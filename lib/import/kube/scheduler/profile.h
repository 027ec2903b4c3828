/* KubeSchedulerConfigurations, and what each profile means for the pods that name it. */
#pragma once

#include "import/kube/read/pod.h"

struct kube_profile {
	struct cl_scheduler_profile record;
	/* The rest goes into the records of its pods. */
	CL_LIST(struct kube_spread) spread; /* with no selectors, if lists_spread */
	cl_syms ignored, ignored_groups;    /* resources, and their prefixes */
	CL_LIST(cl_syms)
	extenders; /* the resources of the pods that each is asked about; none is all */
	bool lists_spread, never_preempts;
	bool skips_volumes, skips_claims; /* a plugin for these is off at some point */
	bool is_live;                     /* it is from a ConfigMap of the cluster */
	bool is_mounted;                  /* it is from any ConfigMap */
	const struct kube_meta *source;
};

struct kube_scheduler {
	struct kube_meta meta;
	struct kube_profile *profiles;
	size_t count;
};

/* config.c */
void kube_read_scheduler(struct kube_reader *, void *scheduler);
/* plugins.c: which plugins a profile of the configuration runs, and with what weights. */
void kube_read_plugins(struct kube_reader *, const json_t *json, struct kube_profile *);
/* config_map.c: reads the schedulers' configurations in it. Returns how many there were, or -1. */
int kube_read_config_map(struct kube *, const json_t *map, struct cl_origin, struct cl_error *);

/* profile.c */

/* Settles which profile has each name, and writes the records. */
int kube_emit_profiles(struct kube *, struct cl_error *);
/* NULL if no configuration names that scheduler. 0 is the default one. */
const struct kube_profile *kube_profile_of(const struct kube *, cl_sym scheduler);
/* Before the job's spread is resolved. */
void kube_follow_profile(struct kube *, struct kube_job *);
