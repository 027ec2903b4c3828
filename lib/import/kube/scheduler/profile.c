/* Profiles as records, and the parts of them that go into each pod's. */
#include "import/kube/scheduler/profile.h"

#include "import/kube/read/controller.h"
#include "stream/kinds.h"

static struct kube_profile *
profile_named(const struct kube *kube, cl_sym name)
{
	const uint64_t *found = cl_map_get(&kube->profile_places, name);

	return found ? kube->profiles.at[*found - 1] : NULL;
}

const struct kube_profile *
kube_profile_of(const struct kube *kube, cl_sym scheduler)
{
	if (!kube->profiles.count)
		return NULL;
	return profile_named(kube, scheduler ? scheduler : cl_intern(CL_DEFAULT_SCHEDULER));
}

static bool
treats_pods_alike(const struct kube_profile *a, const struct kube_profile *b)
{
	for (enum cl_filter_plugin filter = 0; filter < CL_FILTER_PLUGINS; filter++)
		if (cl_profile_runs(&a->record, filter) != cl_profile_runs(&b->record, filter))
			return false;
	return a->spread.at == b->spread.at && a->lists_spread == b->lists_spread &&
	       a->ignored.at == b->ignored.at && a->ignored_groups.at == b->ignored_groups.at &&
	       a->extenders.at == b->extenders.at && a->never_preempts == b->never_preempts &&
	       a->skips_volumes == b->skips_volumes && a->skips_claims == b->skips_claims;
}

static bool
are_alike(const struct kube_profile *a, const struct kube_profile *b)
{
	return treats_pods_alike(a, b) &&
	       !cl_keys_changed(&cl_profile_table, &(struct cl_parts){ { &a->record } },
	                        &(struct cl_parts){ { &b->record } });
}

/* What the user gives overrides the cluster's and what came before. */
static void
adopt(struct kube *kube, struct kube_profile *profile)
{
	uint64_t *place = cl_map_put(&kube->profile_places, profile->record.name);

	if (!*place) {
		CL_PUSH(kube->profiles, profile);
		*place = kube->profiles.count;
		return;
	}
	struct kube_profile *earlier = kube->profiles.at[*place - 1];

	if (!profile->is_live)
		kube->profiles.at[*place - 1] = profile;
	else if (earlier->is_live && !are_alike(earlier, profile))
		cl_unmodelled_add(&earlier->record.unmodelled,
		                  cl_intern("ConfigMaps that configure it differently"));
}

/* The profile under which the pods of an earlier import were written. */
static struct kube_profile
recalled_profile(const struct kube *kube, cl_sym name)
{
	struct kube_profile found = { .record = cl_blank_profile };

	CL_EACH (meta, kube->given) {
		const struct kube_scheduler *scheduler = (const struct kube_scheduler *)*meta;

		if ((*meta)->table != KUBE_SCHEDULERS || !(*meta)->recalled)
			continue;
		for (size_t i = 0; i < scheduler->count; i++)
			if (scheduler->profiles[i].record.name == name &&
			    (!found.source || !scheduler->profiles[i].is_live))
				found = scheduler->profiles[i];
	}
	return found;
}

static void
doubt_recalled_pods(struct kube *kube, struct kube_profile *profile)
{
	const struct cl_model *model = cl_import_model(kube->import);
	struct kube_profile earlier = recalled_profile(kube, profile->record.name);
	cl_sym named =
		kube_sym_is(profile->record.name, CL_DEFAULT_SCHEDULER) ? 0 : profile->record.name;

	if (!treats_pods_alike(profile, &earlier) &&
	    CL_ANY(job, model->jobs,
	           job->constraints->kube && job->constraints->kube->scheduler == named))
		cl_unmodelled_add(&profile->record.unmodelled,
		                  cl_intern("settings that the records of its pods lack; give the "
		                            "dump itself"));
}

int
kube_emit_profiles(struct kube *kube, struct cl_error *err)
{
	KUBE_EACH (struct kube_scheduler, scheduler, kube, KUBE_SCHEDULERS)
		for (size_t i = 0; i < scheduler->count; i++)
			adopt(kube, &scheduler->profiles[i]);
	CL_EACH (each, kube->profiles) {
		struct cl_encoder encoder = { .out = &kube->out };

		if ((*each)->source->recalled)
			continue;
		doubt_recalled_pods(kube, *each);
		cl_text_clear(&kube->out);
		cl_encode_record_start(&encoder, CL_KIND_PROFILE, &(*each)->record);
		cl_text_free(&encoder.scratch);
		if (kube_emit(kube, (*each)->source, err) < 0)
			return -1;
	}
	return 0;
}

/* A scheduler that runs as a workload is a second one, but a bare file may be the only one's. */
static bool
has_known_scheduler(const struct kube *kube, const struct kube_pod *pod)
{
	cl_sym name = pod->spec->scheduler;

	if (name && !kube_sym_is(name, CL_DEFAULT_SCHEDULER))
		return pod->grouped;
	return CL_ALL(profile, kube->profiles, (*profile)->is_mounted);
}

static bool
is_ignored(const struct kube_profile *profile, const char *resource)
{
	const char *slash = strchr(resource, '/');

	if (!slash || strstr(resource, "kubernetes.io/"))
		return false;
	return cl_syms_have(profile->ignored, cl_intern(resource)) ||
	       cl_syms_have(profile->ignored_groups,
	                    cl_intern_bytes(resource, (size_t)(slash - resource)));
}

/* Quotas still count what the scheduler ignores, and so does a kubelet that has the resource. */
static void
ignore_resources(struct kube *kube, const struct kube_profile *profile, struct kube_job *job)
{
	cl_amounts requests = kube_requests(&job->spec);

	CL_EACH (request, requests) {
		const char *name = cl_resource_name(request->resource);
		bool is_on_nodes = cl_map_get(&kube->node_keys, cl_intern(name));

		if (!request->value || !is_ignored(profile, name) ||
		    (is_on_nodes && job->pod->state >= CL_ASSIGNED))
			continue;
		job->ignored = cl_amounts_with(job->ignored, request->resource, request->value);
		job->charges = cl_amounts_with(
			job->charges, request->resource,
			(cl_qty)CL_MIN((cl_sum)request->value * CL_MAX(job->pod->tasks, 1),
		                       CL_UNLIMITED - 1));
		if (is_on_nodes)
			kube_cannot_model(job, cl_internf("the kubelet's own count of %s", name));
	}
}

static bool
fears_eviction(const struct kube *kube, const struct kube_spec *spec)
{
	KUBE_EACH (const struct kube_node, node, kube, KUBE_NODES)
		CL_EACH (dated, node->evicting)
			if (!cl_tolerates(spec->tolerations, &dated->taint))
				return true;
	return false;
}

/* Where the scheduler does not look, it may choose a node on which the pod then cannot run. */
static void
doubt_skipped_filters(const struct kube *kube, const struct kube_profile *profile,
                      struct kube_job *job)
{
	const struct cl_scheduler_profile *record = &profile->record;
	const struct kube_spec *spec = &job->spec;
	const bool is_checked_later[CL_FILTER_PLUGINS] = {
		[CL_FILTER_TAINTS] =
			!cl_profile_runs(record, CL_FILTER_TAINTS) && fears_eviction(kube, spec),
		[CL_FILTER_NODE_AFFINITY] = spec->require.count,
		[CL_FILTER_PORTS] = spec->ports.count,
		[CL_FILTER_RESOURCES] = true,
	};

	for (enum cl_filter_plugin filter = 0; filter < CL_FILTER_PLUGINS; filter++)
		if (is_checked_later[filter] && !cl_profile_runs(record, filter))
			kube_cannot_model(job, cl_internf("the kubelet's check in place of %s",
			                                  cl_filter_plugins[filter]));
	if (profile->skips_volumes && spec->mounts.count)
		kube_cannot_model(job, cl_intern("volumes, as their plugins are not all on"));
	if (profile->skips_claims && spec->device_claims.count)
		kube_cannot_model(job,
		                  cl_intern("device claims, as their plugin is not wholly on"));
}

static bool
is_asked_about(cl_syms managed, const struct kube_spec *spec)
{
	cl_amounts requests = kube_requests(spec);

	return !managed.count ||
	       CL_ANY(request, requests,
	              cl_syms_have(managed, cl_intern(cl_resource_name(request->resource))));
}

static bool
lacks_spreading_owner(const struct kube *kube, const struct kube_meta *pod)
{
	return cl_is_listed(cl_name(pod->owner.kind),
	                    " ReplicaSet ReplicationController StatefulSet ") &&
	       !kube_spreading_selector(kube, pod);
}

void
kube_follow_profile(struct kube *kube, struct kube_job *job)
{
	const struct kube_pod *pod = job->pod;
	const struct kube_profile *profile = kube_profile_of(kube, job->spec.scheduler);

	if (!profile) {
		if (pod->state < CL_ASSIGNED && !has_known_scheduler(kube, pod))
			kube_cannot_model(job, cl_internf("scheduler %s",
			                                  job->spec.scheduler
			                                          ? cl_name(job->spec.scheduler)
			                                          : CL_DEFAULT_SCHEDULER));
		return;
	}
	job->spec.never_preempts |= profile->never_preempts;
	ignore_resources(kube, profile, job);
	doubt_skipped_filters(kube, profile, job);
	if (CL_ANY(managed, profile->extenders, is_asked_about(*managed, &job->spec)))
		kube_cannot_model(job, cl_intern("a scheduler extender"));
	if (!job->spec.spread.count && CL_ANY(each, profile->spread, !each->rule.soft) &&
	    lacks_spreading_owner(kube, &pod->meta))
		kube_cannot_model(job,
		                  kube_missing(cl_name(pod->meta.owner.kind), pod->meta.owner.id));
}
