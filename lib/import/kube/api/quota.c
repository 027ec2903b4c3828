#include "import/kube/api/quota.h"

#include "base/quantity.h"
#include "import/kube/api/admission.h"

#define SUSPENDED "clsched/suspended"
#define LIMITS "limits."
#define REQUESTS "requests."

/* The model's resource for a key of spec.hard, or 0 for one that counts other objects than pods. */
static cl_sym
resource_of(const char *key)
{
	if (strcmp(key, "count/pods") == 0 || strcmp(key, "pods") == 0)
		return cl_intern("pods");
	if (strcmp(key, "requests.storage") == 0)
		return 0;
	if (cl_starts_with(key, REQUESTS))
		return cl_intern(key + strlen(REQUESTS));
	if (cl_starts_with(key, LIMITS) && strchr(key, '/'))
		return 0; /* Kubernetes accepts a quota on an extended resource's limit, and never
		             charges it. */
	if (cl_starts_with(key, LIMITS) || cl_starts_with(key, "hugepages-") ||
	    strcmp(key, "cpu") == 0 || strcmp(key, "memory") == 0 ||
	    strcmp(key, "ephemeral-storage") == 0)
		return cl_intern(key);
	return 0;
}

static cl_amounts
read_totals(struct kube_reader *reader, const char *path)
{
	const json_t *object = kube_object(reader, reader->root, path);
	cl_amounts totals = { 0 };
	const char *key;
	json_t *value;

	json_object_foreach ((json_t *)object, key, value) {
		cl_sym name = resource_of(key);
		cl_qty amount = kube_member_quantity(reader, object, key, CL_SATURATE);
		size_t resource = name ? kube_resource(reader, object, key, name) : 0;

		if (reader->failed)
			break;
		if (name && amount <= cl_amount_or(totals, resource, CL_UNLIMITED))
			totals = cl_amounts_with(totals, resource, amount);
	}
	return totals;
}

static struct kube_count *
read_counts(struct kube_reader *reader)
{
	const json_t *hard = kube_object(reader, reader->root, "spec.hard");
	const json_t *used = kube_object(reader, reader->root, "status.used");
	struct kube_count *counts = cl_arena_alloc(&reader->kube->arena,
	                                           (json_object_size(hard) + 1) * sizeof(*counts));
	struct kube_count *next = counts;
	const char *key;
	json_t *value;

	json_object_foreach ((json_t *)hard, key, value) {
		if (resource_of(key))
			continue;
		next->key = cl_intern(key);
		next->hard = kube_member_quantity(reader, hard, key, CL_SATURATE);
		if (json_object_get(used, key))
			next->reported = kube_member_quantity(reader, used, key, CL_SATURATE);
		next++;
	}
	return counts;
}

static void
add_scope(struct kube_quota *quota, cl_sym name, enum cl_operator op, cl_syms values)
{
	const char *scope = cl_name(name);
	struct cl_requirement requirement = { .op = op, .values = values };

	if (cl_starts_with(scope, "Not")) {
		scope += strlen("Not");
		requirement.op = CL_ABSENT;
	}
	requirement.key = cl_internf("scope/%s", scope);
	if (!cl_is_listed(scope,
	                  " BestEffort CrossNamespacePodAffinity PriorityClass Terminating "))
		quota->scope = kube_select_none(); /* It is for other objects than pods. */
	quota->scope = kube_select_both(quota->scope, cl_selector_share(&requirement, 1));
}

void
kube_read_quota(struct kube_reader *reader, void *object)
{
	static const char *const operators[] = { "In", "NotIn", "Exists", "DoesNotExist", NULL };
	const json_t *spec = kube_object(reader, reader->root, "spec");
	cl_syms scopes = kube_syms(reader, spec, "scopes");
	struct kube_quota *quota = object;

	quota->hard = read_totals(reader, "spec.hard");
	quota->used = read_totals(reader, "status.used");
	quota->counts = read_counts(reader);
	CL_EACH (scope, scopes)
		add_scope(quota, *scope, CL_EXISTS, (cl_syms){ 0 });
	KUBE_EACH_ITEM (item, kube_objects(reader, spec, "scopeSelector.matchExpressions")) {
		enum cl_operator op =
			(enum cl_operator)kube_choice(reader, item, "operator", operators);
		cl_syms values = kube_syms(reader, item, "values");

		if ((op <= CL_NOT_IN) != (values.count > 0))
			kube_fail(reader, item, "values",
			          "must be given with In and NotIn, and only then");
		add_scope(quota, kube_required_sym(reader, item, "scopeName"), op, values);
	}
}

static void
add_scope_labels(struct kube_job *job)
{
	const struct kube_spec *spec = &job->spec;
	cl_sym yes = cl_intern("true");
	struct cl_label labels[] = {
		{ cl_intern("scope/BestEffort"),
		  strcmp(kube_qos_class(spec), "BestEffort") ? 0 : yes },
		{ cl_intern("scope/CrossNamespacePodAffinity"),
		  spec->has_affinity_across_namespaces ? yes : 0 },
		{ cl_intern("scope/PriorityClass"), spec->priority_class },
		{ cl_intern("scope/Terminating"), spec->deadline != CL_UNSET ? yes : 0 },
	};

	for (size_t i = 0; i < CL_COUNT(labels); i++)
		job->labels = cl_labels_with(job->labels, labels[i].key, labels[i].value);
}

/* A quota on CPU or memory obliges every container to name an amount, unless the pod does. */
static bool
is_stated(const struct kube_spec *spec, size_t resource, bool as_limit)
{
	if (resource > CL_MEMORY || spec->requests.count || spec->limits.count)
		return true;
	CL_EACH (container, spec->containers)
		if (cl_amount_or(as_limit ? container->limits : container->requests, resource,
		                 CL_UNSET) == CL_UNSET)
			return false;
	return true;
}

static void
charge(struct kube *kube, struct kube_job *job, const struct kube_quota *quota)
{
	CL_EACH (hard, quota->hard) {
		const char *name = cl_resource_name(hard->resource);
		bool as_limit = cl_starts_with(name, LIMITS);
		size_t resource =
			as_limit ? cl_resource_find(name + strlen(LIMITS)) : hard->resource;

		if (as_limit) {
			cl_sum total =
				(cl_sum)cl_amount_or(kube_summed_limits(&job->spec), resource, 0) *
				CL_MAX(job->pod->tasks, 1);

			job->charges = cl_amounts_with(job->charges, hard->resource,
			                               (cl_qty)CL_MIN(total, CL_UNLIMITED));
		}
		if (!job->pod->meta.live && !is_stated(&job->spec, resource, as_limit))
			kube_refuse(kube, job, KUBE_REJECT,
			            cl_internf("ResourceQuota %s needs %s%s on every container",
			                       cl_name(quota->meta.self.id),
			                       as_limit ? "" : REQUESTS, name));
	}
}

/* It stands for pods that a live Job or Workload of Kueue's does not have yet. */
static bool
is_suspended(const struct kube_pod *pod)
{
	return pod->tasks && pod->state <= CL_ADMITTED && pod->release != CL_ADDED;
}

void
kube_charge_quotas(struct kube *kube, struct kube_job *job)
{
	if (job->pod->meta.live)
		cl_map_put(&kube->with_live_pods, job->pod->meta.namespace);
	if (job->pod->state >= CL_COMPLETED)
		return;
	kube_count_controller(kube, job);
	kube_charge_pod(kube, job);
}

void
kube_charge_pod(struct kube *kube, struct kube_job *job)
{
	KUBE_EACH_UNDER (struct kube_quota, quota, &kube->quotas, job->pod->meta.namespace) {
		if (is_suspended(job->pod)) {
			job->labels = cl_labels_with(job->labels, cl_intern(SUSPENDED),
			                             cl_intern("true"));
			quota->has_suspended = true;
		}
		if (quota->scope)
			add_scope_labels(job);
		if (cl_selects(quota->scope,
		               &(struct cl_subject){ .labels = job->labels,
		                                     .name = job->pod->meta.self.id }))
			charge(kube, job, quota);
	}
}

/* Without the namespace's pods, only the quota's status tells what they have taken. */
static cl_amounts
room_in(struct kube *kube, const struct kube_quota *quota)
{
	cl_amounts room = quota->hard;

	if (cl_map_get(&kube->with_live_pods, quota->meta.namespace))
		return room;
	CL_EACH (hard, quota->hard) {
		cl_qty used = cl_amount_or(quota->used, hard->resource, 0);

		if (hard->value != CL_UNLIMITED)
			room = cl_amounts_with(room, hard->resource, CL_MAX(hard->value - used, 0));
	}
	if (room.at != quota->hard.at)
		kube_warn(kube, &quota->meta,
		          "its pods are not in the input, so status.used is taken off it");
	return room;
}

/* A suspended job takes nothing until it starts, so a second limit judges it then. */
static int
emit_quota(struct kube *kube, const struct kube_quota *quota, struct cl_error *err)
{
	const struct cl_requirement created = { .key = cl_intern(SUSPENDED), .op = CL_ABSENT };
	const struct cl_selector *match = kube_select_both(
		quota->scope, kube_select_one("@namespace", quota->meta.namespace));
	cl_amounts room = room_in(kube, quota);

	if (quota->has_suspended) {
		cl_write_start(&kube->out, "limit",
		               cl_internf("%s/running", cl_name(quota->meta.self.id)));
		kube_write_selector(&kube->out, "match", match);
		kube_write_amounts(&kube->out, "max", room);
		if (kube_emit(kube, &quota->meta, err) < 0)
			return -1;
		match = kube_select_both(match, cl_selector_share(&created, 1));
	}
	cl_write_start(&kube->out, "limit", quota->meta.self.id);
	kube_write_selector(&kube->out, "match", match);
	kube_write_amounts(&kube->out, "max_requested", room);
	cl_json_string(&kube->out, "on_exceed", "reject");
	return kube_emit(kube, &quota->meta, err);
}

int
kube_emit_quotas(struct kube *kube, struct cl_error *err)
{
	KUBE_EACH (const struct kube_quota, quota, kube, KUBE_QUOTAS)
		if (emit_quota(kube, quota, err) < 0)
			return -1;
	return 0;
}
