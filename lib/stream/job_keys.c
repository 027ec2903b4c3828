/* The keys of a job, and of a gang. */
#include "stream/kinds.h"

#include "base/json.h"

static int
decode_gang(struct cl_decoder *decoder, const struct cl_key *key, const json_t *value, void *field)
{
	cl_sym name = 0;

	if (cl_name_type.decode(decoder, key, value, &name) < 0)
		return -1;
	*(cl_id *)field = cl_model_gang(decoder->model, name);
	return 0;
}

static void
encode_gang(struct cl_encoder *encoder, const struct cl_key *key, const void *field)
{
	cl_name_type.encode(encoder, key, &encoder->model->gangs.at[*(const cl_id *)field].name);
}

static const struct cl_type gang_type = { .decode = decode_gang, .encode = encode_gang };

/* "hold" is a bit field, so its row stands for the whole job. */
static int
decode_hold(struct cl_decoder *decoder, const struct cl_key *key, const json_t *value, void *field)
{
	bool hold;

	if (cl_flag_type.decode(decoder, key, value, &hold) < 0)
		return -1;
	((struct cl_job *)field)->hold = hold;
	return 0;
}

static bool
same_hold(const struct cl_key *key, const void *field, const void *other)
{
	return ((const struct cl_job *)field)->hold == ((const struct cl_job *)other)->hold;
}

static void
encode_hold(struct cl_encoder *encoder, const struct cl_key *key, const void *field)
{
	cl_json_bool(encoder->out, key->name, ((const struct cl_job *)field)->hold);
}

static const struct cl_type hold_type = { decode_hold, same_hold, encode_hold };

static const char *const outcome_words[] = { "success", "any", NULL };
static const struct cl_dependency blank_dependency = { .job = CL_NONE };
static const struct cl_key dependency_keys[] = {
	{ "job", &cl_name_type, CL_FIELD(cl_dependency, name), .flags = CL_REQUIRED },
	{ "on", &cl_word_type, CL_FIELD(cl_dependency, any), .words = outcome_words },
};
static const struct cl_key_table dependency_table = { CL_KEYS(dependency_keys),
	                                              CL_BLANK(blank_dependency) };

static int
decode_dependency(struct cl_decoder *decoder, const struct cl_key *key, const json_t *value,
                  void *field)
{
	struct cl_dependency *dependency = field;

	*dependency = blank_dependency;
	if ((json_is_object(value)
	             ? cl_object_type.decode(decoder, key, value, field)
	             : cl_name_type.decode(decoder, &cl_name_item, value, &dependency->name)) < 0)
		return -1;
	cl_refer(decoder, CL_TO_DEPENDENCY, dependency->name, &dependency->job);
	return 0;
}

static bool
same_dependency(const struct cl_key *key, const void *field, const void *other)
{
	return cl_object_type.same(key, field, other);
}

static void
encode_dependency(struct cl_encoder *encoder, const struct cl_key *key, const void *field)
{
	const struct cl_dependency *dependency = field;

	if (dependency->any)
		cl_object_type.encode(encoder, key, field);
	else
		cl_name_type.encode(encoder, key, &dependency->name);
}

static const struct cl_type dependency_type = { decode_dependency, same_dependency,
	                                        encode_dependency };
static const struct cl_key dependency_item = { .type = &dependency_type,
	                                       .size = sizeof(struct cl_dependency),
	                                       .table = &dependency_table };

#define JOB(member) CL_FIELD(cl_job, member)
#define REQUEST(member) .part = CL_REQUEST, CL_FIELD(cl_request, member)
#define CONSTRAINTS(member) .part = CL_CONSTRAINTS, CL_FIELD(cl_constraints, member)
#define OWNER(member) .part = CL_OWNER, CL_FIELD(cl_owner, member)
#define LIFECYCLE(member) .part = CL_LIFECYCLE, CL_FIELD(cl_lifecycle, member)
#define EXTRA(member) .part = CL_EXTRA, CL_FIELD(cl_extra, member)

static const struct cl_slicing blank_slicing;
static const struct cl_key slicing_keys[] = {
	{ "within", &cl_name_type, CL_FIELD(cl_slicing, within), .flags = CL_REQUIRED },
	{ "tasks", &cl_integer_type, CL_FIELD(cl_slicing, tasks), .flags = CL_REQUIRED, .min = 1,
	  .max = CL_MAX_COUNT },
};
static const struct cl_key_table slicing_table = { CL_KEYS(slicing_keys), CL_BLANK(blank_slicing) };
static const struct cl_key slicing_item = { CL_OBJECT(cl_slicing, slicing_table) };

static const struct cl_key pod_set_keys[] = {
	{ "name", &cl_name_type, LIFECYCLE(pod_set.name), .flags = CL_REQUIRED },
	{ "index", &cl_integer_type, LIFECYCLE(pod_set.index), .max = CL_MAX_POD_SETS - 1 },
	{ "slices", &cl_list_type, LIFECYCLE(pod_set.slices), .item = &slicing_item },
	{ "group", &cl_name_type, LIFECYCLE(pod_set.group) },
	{ "unconstrained", &cl_flag_type, LIFECYCLE(pod_set.unconstrained) },
};
static const struct cl_key_table pod_set_table = { CL_KEYS(pod_set_keys) };

static const struct cl_grant blank_grant;
static const struct cl_key grant_keys[] = {
	{ "nodes", &cl_selector_type, CL_FIELD(cl_grant, nodes), .flags = CL_REQUIRED },
	{ "tasks", &cl_integer_type, CL_FIELD(cl_grant, tasks), .flags = CL_REQUIRED, .min = 1,
	  .max = CL_MAX_COUNT },
};
static const struct cl_key_table grant_table = { CL_KEYS(grant_keys), CL_BLANK(blank_grant) };
static const struct cl_key grant_item = { CL_OBJECT(cl_grant, grant_table) };

static const struct cl_workload blank_workload = CL_BLANK_WORKLOAD;
static const struct cl_key workload_keys[] = {
	{ "name", &cl_name_type, CL_FIELD(cl_workload, name) },
	{ "uid", &cl_name_type, CL_FIELD(cl_workload, uid) },
	{ "submit", &cl_time_type, CL_FIELD(cl_workload, submit) },
	{ "reserved", &cl_time_type, CL_FIELD(cl_workload, reserved) },
	{ "tasks", &cl_integer_type, CL_FIELD(cl_workload, tasks), .max = CL_MAX_COUNT },
	{ "domains", &cl_list_type, CL_FIELD(cl_workload, domains), .item = &grant_item },
	{ "checks", CL_NAMES(cl_workload, checks) },
};
static const struct cl_key_table workload_table = { CL_KEYS(workload_keys),
	                                            CL_BLANK(blank_workload) };

static const char *const release_roles[] = { "", "added", "replaced", NULL };

static const struct cl_key job_keys[] = {
	CL_NAME_KEY(cl_job),
	CL_KIND_KEY,
	{ .name = "copies", .type = &cl_copies_type },

	{ "tenant", &cl_name_type, OWNER(tenant) },
	{ "user", &cl_name_type, OWNER(user) },
	{ "namespace", &cl_name_type, OWNER(namespace) },
	{ "labels", &cl_labels_type, OWNER(labels) },

	{ "priority", &cl_integer_type, JOB(priority), .min = -CL_MAX_INTEGER,
	  .max = CL_MAX_INTEGER },
	{ "gang", &gang_type, JOB(gang) },
	{ "tasks", &cl_integer_type, JOB(tasks), .min = 1, .max = CL_MAX_COUNT },
	{ "min", &cl_integer_type, JOB(min), .max = CL_MAX_COUNT },

	{ "requests", &cl_amounts_type, REQUEST(requests) },
	{ "node_requests", &cl_amounts_type, REQUEST(node_requests) },
	{ "charges", &cl_amounts_type, REQUEST(charges) },
	{ "counted", &cl_amounts_type, REQUEST(counted) },
	{ "device", &cl_group_type, .part = CL_REQUEST, .table = &cl_device_request_table },
	{ "claims", &cl_claims_type, REQUEST(claims), .item = &cl_claim_item },
	{ "volumes", &cl_volume_claims_type, REQUEST(volumes), .item = &cl_volume_claim_item },

	{ "max_per_node", &cl_integer_type, CONSTRAINTS(max_per_node), .min = 1, .max = INT32_MAX },
	{ "require", &cl_list_type, CONSTRAINTS(require), .item = &cl_selector_item },
	{ "prefer", &cl_list_type, CONSTRAINTS(prefer), .item = &cl_preference_item },
	{ "near", &cl_list_type, CONSTRAINTS(near), .item = &cl_affinity_item },
	{ "apart", &cl_list_type, CONSTRAINTS(apart), .item = &cl_affinity_item },
	{ "spread", &cl_list_type, CONSTRAINTS(spread), .item = &cl_spread_item },
	{ "tolerate", &cl_list_type, CONSTRAINTS(tolerate), .item = &cl_toleration_item },
	{ "tolerate_for", &cl_list_type, CONSTRAINTS(tolerate_for),
	  .item = &cl_toleration_limit_item },
	{ "ports", &cl_list_type, CONSTRAINTS(ports), .item = &cl_port_item },
	{ "speeds", &cl_list_type, CONSTRAINTS(speeds), .item = &cl_speed_item },
	{ "within", &cl_name_type, CONSTRAINTS(within) },
	{ "prefer_within", &cl_name_type, CONSTRAINTS(prefer_within) },
	{ "exclusive", &cl_flag_type, CONSTRAINTS(exclusive) },
	{ "daemon", &cl_flag_type, CONSTRAINTS(daemon) },

	{ "limits", &cl_amounts_type, LIFECYCLE(limits), .flags = CL_CEILING },
	{ "usage", &cl_amounts_type, LIFECYCLE(usage) },
	{ "preempts", &cl_flag_type, LIFECYCLE(never_preempts), .flags = CL_INVERTED },
	{ "interrupt", &cl_word_type, LIFECYCLE(interrupt), .words = cl_interrupt_names },
	{ "grace", &cl_duration_type, LIFECYCLE(grace) },
	{ "checkpoint", &cl_duration_type, LIFECYCLE(checkpoint) },
	{ "restart_cost", &cl_duration_type, LIFECYCLE(restart_cost) },
	{ "startup", &cl_duration_type, LIFECYCLE(startup) },
	{ "retries", &cl_integer_type, LIFECYCLE(retries), .max = INT32_MAX },
	{ "backoff", &cl_duration_type, LIFECYCLE(backoff) },
	{ "slowdown", &cl_slowdown_type, LIFECYCLE(slowdown) },
	{ "recur", &cl_group_type, .part = CL_LIFECYCLE, .table = &cl_recur_table },
	{ "controller", &cl_name_type, LIFECYCLE(controller) },
	{ "revision", &cl_name_type, LIFECYCLE(revision) },
	{ "pod_set", &cl_group_type, .part = CL_LIFECYCLE, .table = &pod_set_table },
	{ "workload_priority", &cl_integer_type, LIFECYCLE(pod_set.priority),
	  .min = -CL_MAX_INTEGER, .max = CL_MAX_INTEGER },
	{ "unmodelled", &cl_list_type, LIFECYCLE(unmodelled), .item = &cl_name_item },

	{ "submit", &cl_time_type, JOB(submit) },
	{ "time_limit", &cl_duration_type, JOB(time_limit), .flags = CL_CEILING },
	{ "estimate", &cl_duration_type, JOB(estimate), .flags = CL_CEILING },
	{ "duration", &cl_duration_type, JOB(duration) },
	{ "hold", &hold_type, .size = sizeof(bool) },
	{ "state", &cl_state_type, .part = CL_OWN },
	{ "flavor", &cl_name_type, JOB(flavor) },
	{ "rank", &cl_integer_type, JOB(rank), .min = 1, .max = INT32_MAX },
	{ "placement", &cl_job_placement_type, .flags = CL_LATE },
	{ "node", &cl_job_node_type, .flags = CL_LATE },
	{ "start", &cl_time_type, JOB(start) },
	{ "end", &cl_time_type, JOB(end) },
	{ "attempt", &cl_integer_type, JOB(attempt), .max = INT32_MAX },
	{ "reason", &cl_word_type, JOB(reason), .words = cl_reason_names },

	{ "blockers", &cl_list_type, EXTRA(blockers), .flags = CL_UNSHARED,
	  .item = &cl_blocker_item },
	{ "scheduler_reason", &cl_scalars_type, EXTRA(scheduler_reason) },
	{ "plan", &cl_pointer_type, EXTRA(plan), .flags = CL_LATE, .table = &cl_plan_table },
	{ "evictions", &cl_list_type, EXTRA(evictions), .flags = CL_LATE | CL_UNSHARED,
	  .item = &cl_eviction_item },
	{ "suspension", &cl_pointer_type, EXTRA(suspension), .table = &cl_suspension_table },
	{ "workload", &cl_pointer_type, EXTRA(workload), .table = &workload_table },
	{ "release", &cl_word_type, EXTRA(release), .words = release_roles },
	{ "ordinal", &cl_integer_type, EXTRA(ordinal), .max = INT32_MAX },
	{ "deletion_cost", &cl_integer_type, EXTRA(deletion_cost), .min = INT32_MIN,
	  .max = INT32_MAX },
	{ "unready", &cl_name_type, EXTRA(unready) },
	{ "bypassed", &cl_integer_type, EXTRA(bypassed), .max = CL_MAX_INTEGER },
	{ "admitted", &cl_time_type, EXTRA(admitted) },
	{ "ready", &cl_time_type, EXTRA(ready) },
	{ "not_before", &cl_time_type, EXTRA(not_before) },
	{ "deadline", &cl_time_type, EXTRA(deadline) },
	{ "after", &cl_list_type, EXTRA(after), .flags = CL_UNSHARED, .item = &dependency_item },
	{ "observed", &cl_pointer_type, EXTRA(observed), .flags = CL_LATE,
	  .table = &cl_observed_table },
	{ "slurm", &cl_scalars_type, EXTRA(slurm) },

	{ "kube", &cl_group_type, .part = CL_KUBE, .table = &cl_pod_table },
};

_Static_assert(CL_COUNT(job_keys) <= 8 * sizeof(cl_key_set), "a bit for each key");

const struct cl_key_table cl_job_table = { CL_KEYS(job_keys), .size = sizeof(struct cl_job) };

static int
check_devices(struct cl_decoder *decoder, const struct cl_request *request)
{
	CL_EACH (amount, request->requests)
		if (amount->value > CL_UNIT && amount->value % CL_UNIT &&
		    cl_resource_is_device(amount->resource))
			return cl_decode_fail(
				decoder, "requests.%s: more than one device must be a whole number",
				cl_resource_name(amount->resource));
	if (request->device_profile)
		cl_refer(decoder, CL_TO_MIG_PROFILE, request->device_profile, NULL);
	return 0;
}

int
cl_check_job(struct cl_decoder *decoder, const struct cl_job *job)
{
	const struct cl_plan *plan = job->extra->plan;

	if (job->min > job->tasks)
		return cl_decode_fail(decoder, "min: %d is more than the job's %d task%s", job->min,
		                      job->tasks, cl_plural(job->tasks));
	if (plan && plan->when.end < plan->when.start)
		return cl_decode_fail(decoder, "plan.end: before the plan's start");
	if (job->start != CL_UNSET && job->start < job->submit)
		cl_decode_warn(decoder, "start: before the job's submit");
	if (job->end != CL_UNSET && job->end < job->start)
		cl_decode_warn(decoder, "end: before the job's start");
	if (cl_is_placed(job) && !job->placement) {
		cl_decode_warn(decoder,
		               "state: a job that is %s has no placement, so it takes no room",
		               cl_state_names[job->state]);
		cl_unmodelled_add(&decoder->doubts, cl_intern("a job that runs has no placement"));
	}
	if (cl_is_waiting(job) && job->placement)
		cl_decode_warn(decoder,
		               "state: a job that is %s holds no node, so its placement is dropped",
		               cl_state_names[job->state]);
	return check_devices(decoder, job->request);
}

static const struct cl_key gang_keys[] = {
	CL_NAME_KEY(cl_gang),
	CL_KIND_KEY,
	{ "min", &cl_integer_type, CL_FIELD(cl_gang, min), .max = INT32_MAX },
	{ "within", &cl_name_type, CL_FIELD(cl_gang, within) },
	{ "prefer_within", &cl_name_type, CL_FIELD(cl_gang, prefer_within) },
};
const struct cl_key_table cl_gang_table = { CL_KEYS(gang_keys), CL_BLANK(cl_blank_gang) };
