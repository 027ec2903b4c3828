/* Reads a Workload, in versions v1beta1 and v1beta2. */
#include "import/kube/kueue/workload.h"

#include "import/kube/kueue/pod_set.h"
#include "import/kube/read/controller.h"

typedef CL_VEC(struct cl_grant) grant_vec;

void
kube_blank_workload(struct kube *kube, struct kube_workload *workload, enum kube_workload_kind kind,
                    size_t sets)
{
	*workload = (struct kube_workload){
		.meta = workload->meta,
		.kind = kind,
		.sets = cl_arena_alloc(&kube->arena, (sets + 1) * sizeof(*workload->sets)),
		.priority = CL_UNSET,
		.time_limit = CL_UNSET,
		.requeue = CL_UNSET,
		.queued = workload->meta.created,
		.reserved = CL_UNSET,
		.nodes = CL_UNSET,
	};
}

struct kube_pod_set
kube_read_pod_set(struct kube_reader *reader, const json_t *parent, const char *key, cl_sym name,
                  int64_t count)
{
	const json_t *template = kube_object(reader, parent, key);
	const json_t *spec = kube_object(reader, template, "spec");

	if (!spec)
		kube_fail(reader, parent, cl_name(cl_internf("%s.spec", key)), "missing");
	if (count > KUBE_MAX_REPLICAS)
		kube_fail(reader, parent, key, "more pods than the limit of %d", KUBE_MAX_REPLICAS);
	return (struct kube_pod_set){ .name = name,
		                      .spec = kube_read_spec(reader, spec, NULL),
		                      .annotations = kube_read_annotations(reader, template),
		                      .labels = kube_labels(reader, template, "metadata.labels"),
		                      .count = (int32_t)CL_MIN(count, KUBE_MAX_REPLICAS) };
}

static cl_sym
read_set_name(struct kube_reader *reader, const json_t *item)
{
	cl_sym name = kube_sym(reader, item, "name");

	return name ? name : cl_intern("main");
}

/* The item of a list in the status that is about the set, or NULL. */
static const json_t *
status_of(struct kube_reader *reader, const char *list, const struct kube_pod_set *set)
{
	KUBE_EACH_ITEM (item, kube_objects(reader, reader->root, list))
		if (read_set_name(reader, item) == set->name)
			return item;
	return NULL;
}

static void
read_topology_request(struct kube_reader *reader, const json_t *item, struct kube_pod_set *set)
{
	const json_t *request = kube_object(reader, item, "topologyRequest");
	struct kube_annotations annotations = *set->annotations;

	if (!request)
		return;
	annotations.within = kube_sym(reader, request, "required");
	annotations.prefer_within = kube_sym(reader, request, "preferred");
	kube_read_pod_set_request(reader, request, &annotations.pod_set);
	set->annotations = cl_share(&annotations, sizeof(annotations));
}

static const struct cl_selector *
select_domain(const struct cl_selector *above, cl_syms levels, size_t level, cl_sym value)
{
	return level < levels.count
	               ? kube_select_both(above, kube_select_one(cl_name(levels.at[level]), value))
	               : above;
}

/* Version v1beta2 lists many domains in a slice, and gives once what they have in common. */
static void
read_domain_slice(struct kube_reader *reader, const json_t *slice, cl_syms levels,
                  grant_vec *grants)
{
	int64_t count = kube_count(reader, slice, "domainCount", 0);
	const json_t *each =
		kube_member(reader, kube_object(reader, slice, "podCounts"), "individual");
	int64_t pods = kube_count(reader, slice, "podCounts.universal", 0);
	size_t first = grants->count, level = 0;

	if (count > KUBE_MAX_REPLICAS - (int64_t)first)
		kube_fail(reader, slice, "domainCount", "more than the limit of %d",
		          KUBE_MAX_REPLICAS);
	for (size_t i = 0; i < (size_t)count && !reader->failed; i++)
		CL_PUSH(*grants, (struct cl_grant){
					 .tasks = each ? json_integer_value(json_array_get(each, i))
		                                       : pods });
	KUBE_EACH_ITEM (values, kube_objects(reader, slice, "valuesPerLevel")) {
		cl_syms roots = kube_syms(reader, values, "individual.roots");
		const char *prefix = kube_text(reader, values, "individual.prefix");
		const char *suffix = kube_text(reader, values, "individual.suffix");
		const char *same = kube_text(reader, values, "universal");

		for (size_t i = 0; first + i < grants->count; i++)
			grants->at[first + i].nodes = select_domain(
				grants->at[first + i].nodes, levels, level,
				cl_internf("%s%s%s", prefix,
			                   i < roots.count ? cl_name(roots.at[i]) : same, suffix));
		level++;
	}
}

static void
read_domains(struct kube_reader *reader, const json_t *assignment, struct kube_pod_set *set)
{
	cl_syms levels = kube_syms(reader, assignment, "levels");
	grant_vec grants = { 0 };

	KUBE_EACH_ITEM (slice, kube_objects(reader, assignment, "slices"))
		read_domain_slice(reader, slice, levels, &grants);
	KUBE_EACH_ITEM (domain, kube_objects(reader, assignment, "domains")) {
		struct cl_grant grant = { .tasks = kube_count(reader, domain, "count", 0) };
		cl_syms values = kube_syms(reader, domain, "values");

		for (size_t i = 0; i < values.count; i++)
			grant.nodes = select_domain(grant.nodes, levels, i, values.at[i]);
		CL_PUSH(grants, grant);
	}
	CL_KEEP_IF(grant, grants, grant->nodes && grant->tasks > 0);
	KUBE_TAKE(set->domains, grants);
}

static cl_amounts
read_usage(struct kube_reader *reader, const json_t *item, const char *key, int32_t pods)
{
	cl_amounts all = kube_amounts(reader, item, key, 0), each = { 0 };

	CL_EACH (amount, all)
		if (pods && amount->resource != CL_PODS)
			each = cl_amounts_with(each, amount->resource,
			                       (amount->value + pods - 1) / pods);
	return each;
}

static void
read_status(struct kube_reader *reader, struct kube_pod_set *set)
{
	const json_t *assigned = status_of(reader, "status.admission.podSetAssignments", set);
	cl_labels flavors = kube_labels(reader, assigned, "flavors");
	int64_t done =
		kube_count(reader, status_of(reader, "status.reclaimablePods", set), "count", 0);
	int32_t admitted = (int32_t)kube_count(reader, assigned, "count", set->count);

	set->count -= (int32_t)CL_MIN(done, set->count);
	set->usage = assigned
	                     ? read_usage(reader, assigned, "resourceUsage", admitted)
	                     : read_usage(reader, status_of(reader, "status.resourceRequests", set),
	                                  "resources", set->count);
	CL_EACH (flavor, flavors)
		set->flavors = cl_syms_with(set->flavors, flavor->value);
	if (!assigned || kube_condition(reader, "Evicted"))
		return;
	set->count = CL_MIN(set->count, admitted);
	set->min = 0;
	read_domains(reader, kube_object(reader, assigned, "topologyAssignment"), set);
}

/* A Workload keeps its place in the queue, unless it was evicted for a fault of its own. */
static void
read_conditions(struct kube_reader *reader, struct kube_workload *workload)
{
	const json_t *evicted = kube_condition(reader, "Evicted");

	workload->finished = kube_condition(reader, "Finished") != NULL;
	workload->admitted_to = kube_sym(reader, reader->root, "status.admission.clusterQueue");
	workload->evicted = evicted != NULL;
	workload->admitted = workload->admitted_to && !evicted;
	workload->reserved =
		kube_time(reader, kube_condition(reader, "QuotaReserved"), "lastTransitionTime");
	workload->requeue = kube_time(reader, reader->root, "status.requeueState.requeueAt");
	if (cl_is_listed(kube_text(reader, evicted, "reason"), " PodsReadyTimeout AdmissionCheck "))
		workload->queued = kube_time(reader, evicted, "lastTransitionTime");
	KUBE_EACH_ITEM (check, kube_objects(reader, reader->root, "status.admissionChecks"))
		if (workload->admitted && !kube_text_is(reader, check, "state", "Ready"))
			workload->checks = cl_syms_with(workload->checks,
			                                kube_required_sym(reader, check, "name"));
	if (kube_is_set(reader, reader->root, "status.unhealthyNodes"))
		workload->unmodelled = cl_syms_with(
			workload->unmodelled, cl_intern("the replacement of an unhealthy node"));
}

static cl_time
read_time_limit(struct kube_reader *reader)
{
	const json_t *root = reader->root;
	int64_t seconds = kube_count(reader, root, "spec.maximumExecutionTimeSeconds", CL_UNSET);
	int64_t spent = kube_count(reader, root, "status.accumulatedPastExecutionTimeSeconds", 0);

	/* Version v1beta1 spells it so. */
	spent = kube_count(reader, root, "status.accumulatedPastExexcutionTimeSeconds", spent);
	return seconds == CL_UNSET ? CL_UNSET : CL_MAX(seconds - spent, 1) * CL_SECOND;
}

void
kube_read_workload(struct kube_reader *reader, void *object)
{
	const json_t *root = reader->root, *spec = kube_object(reader, root, "spec");
	const json_t *sets = kube_objects(reader, spec, "podSets");
	struct kube_workload *workload = object;

	if (!json_array_size(sets) || json_array_size(sets) > CL_MAX_POD_SETS) {
		kube_fail(reader, root, "spec.podSets", "expected from 1 to %d sets",
		          CL_MAX_POD_SETS);
		return;
	}
	kube_blank_workload(reader->kube, workload, KUBE_WORKLOAD, json_array_size(sets));
	read_conditions(reader, workload);
	workload->uid = kube_sym(reader, root, "metadata.uid");
	workload->inactive = !kube_flag(reader, spec, "active", true) ||
	                     *kube_annotation(reader, root, KUBE_ADMISSION_GATE);
	workload->local_queue = kube_sym(reader, spec, "queueName");
	workload->priority = kube_integer(reader, spec, "priority", CL_UNSET);
	workload->priority_class = kube_sym(reader, spec, "priorityClassRef.name");
	if (!workload->priority_class)
		workload->priority_class = kube_sym(reader, spec, "priorityClassName");
	workload->time_limit = read_time_limit(reader);
	if (*kube_annotation(reader, root, "kueue.x-k8s.io/workload-slice-replacement-for") &&
	    !workload->admitted)
		workload->unmodelled = cl_syms_with(workload->unmodelled,
		                                    cl_intern("the growth of an elastic job"));
	KUBE_EACH_ITEM (item, sets) {
		struct kube_pod_set *set = &workload->sets[workload->set_count++];

		*set = kube_read_pod_set(reader, item, "template", read_set_name(reader, item),
		                         kube_count(reader, item, "count", 1));
		set->min = (int32_t)kube_count(reader, item, "minCount", 0);
		read_topology_request(reader, item, set);
		read_status(reader, set);
	}
}
