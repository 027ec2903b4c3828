/* The keys of a job that say what was decided, and what happened. */
#include "base/json.h"
#include "stream/kinds.h"

static const struct cl_key state_key = { "state", &cl_word_type, CL_FIELD(cl_job, state),
	                                 .words = cl_state_names };
static const struct cl_key placement_key = { "placement", &cl_placement_type,
	                                     CL_FIELD(cl_job, placement) };

static int
decode_state(struct cl_decoder *decoder, const struct cl_key *key, const json_t *value, void *field)
{
	decoder->has_state = true;
	return cl_word_type.decode(decoder, &state_key, value, &((struct cl_job *)field)->state);
}

/* What an absent state means depends on the placement, so gaining or losing one rewrites it. */
static bool
same_state(const struct cl_key *key, const void *field, const void *other)
{
	const struct cl_job *a = field, *b = other;

	return a->state == b->state && !a->placement == !b->placement;
}

static void
encode_state(struct cl_encoder *encoder, const struct cl_key *key, const void *field)
{
	cl_json_string(encoder->out, key->name,
	               cl_state_names[((const struct cl_job *)field)->state]);
}

const struct cl_type cl_state_type = { decode_state, same_state, encode_state };

static void
imply_state(const struct cl_decoder *decoder, struct cl_job *job)
{
	if (job->placement && !decoder->has_state)
		job->state = CL_RUNNING;
}

static int
decode_placement(struct cl_decoder *decoder, const struct cl_key *key, const json_t *value,
                 void *field)
{
	struct cl_job *job = field;

	if (cl_placement_type.decode(decoder, &placement_key, value, &job->placement) < 0)
		return -1;
	imply_state(decoder, job);
	return 0;
}

/* "node" holds all the job's tasks, so it goes stale when their number changes. */
static bool
same_placement(const struct cl_key *key, const void *field, const void *other)
{
	const struct cl_job *a = field, *b = other;

	return (!a->placement || a->tasks == b->tasks) &&
	       cl_placement_type.same(&placement_key, &a->placement, &b->placement);
}

static void
encode_placement(struct cl_encoder *encoder, const struct cl_key *key, const void *field)
{
	cl_placement_type.encode(encoder, &placement_key,
	                         &((const struct cl_job *)field)->placement);
}

const struct cl_type cl_job_placement_type = { decode_placement, same_placement, encode_placement };

static int
decode_node(struct cl_decoder *decoder, const struct cl_key *key, const json_t *value, void *field)
{
	struct cl_job *job = field;

	if (job->placement)
		return cl_decode_fail(decoder,
		                      "a job has either \"node\" or \"placement\", not both");
	if (cl_decode_lone_node(decoder, value, job->tasks, &job->placement) < 0)
		return -1;
	imply_state(decoder, job);
	return 0;
}

const struct cl_type cl_job_node_type = { .decode = decode_node, .same = same_placement };

static const struct cl_blocker blank_blocker = { .rule = "", .message = "" };
static const struct cl_key blocker_keys[] = {
	{ "code", &cl_word_type, CL_FIELD(cl_blocker, code), .flags = CL_REQUIRED,
	  .words = cl_reason_names },
	{ "rule", &cl_string_type, CL_FIELD(cl_blocker, rule) },
	{ "message", &cl_string_type, CL_FIELD(cl_blocker, message) },
};
static const struct cl_key_table blocker_table = { CL_KEYS(blocker_keys), CL_BLANK(blank_blocker) };
const struct cl_key cl_blocker_item = { CL_OBJECT(cl_blocker, blocker_table) };

static const struct cl_eviction blank_eviction = { .start = CL_UNSET };
static const struct cl_key eviction_keys[] = {
	{ "time", &cl_time_type, CL_FIELD(cl_eviction, time), .flags = CL_REQUIRED },
	{ "by", &cl_name_type, CL_FIELD(cl_eviction, by) },
	{ "start", &cl_time_type, CL_FIELD(cl_eviction, start) },
	{ "placement", &cl_past_placement_type, CL_FIELD(cl_eviction, placement) },
	{ "lost", &cl_duration_type, CL_FIELD(cl_eviction, lost), .flags = CL_ALWAYS },
	{ "mode", &cl_word_type, CL_FIELD(cl_eviction, mode), .words = cl_eviction_modes },
	{ "delay", &cl_duration_type, CL_FIELD(cl_eviction, delay) },
};
static const struct cl_key_table eviction_table = { CL_KEYS(eviction_keys),
	                                            CL_BLANK(blank_eviction) };
const struct cl_key cl_eviction_item = { CL_OBJECT(cl_eviction, eviction_table) };

static const struct cl_suspension blank_suspension = { .since = CL_UNSET, .resumed = CL_UNSET };
static const struct cl_key suspension_keys[] = {
	{ "since", &cl_time_type, CL_FIELD(cl_suspension, since) },
	{ "cpu", &cl_quantity_type, CL_FIELD(cl_suspension, cpu) },
	{ "exclusive", &cl_flag_type, CL_FIELD(cl_suspension, exclusive) },
	{ "resumed", &cl_time_type, CL_FIELD(cl_suspension, resumed) },
	{ "total", &cl_duration_type, CL_FIELD(cl_suspension, total) },
};
const struct cl_key_table cl_suspension_table = { CL_KEYS(suspension_keys),
	                                          CL_BLANK(blank_suspension) };

static int
decode_victim(struct cl_decoder *decoder, const struct cl_key *key, const json_t *value,
              void *field)
{
	cl_sym name;

	if (cl_name_type.decode(decoder, &cl_name_item, value, &name) < 0)
		return -1;
	cl_refer(decoder, CL_TO_VICTIM, name, field);
	return 0;
}

static void
encode_victim(struct cl_encoder *encoder, const struct cl_key *key, const void *field)
{
	const struct cl_job *victim = &encoder->model->jobs.at[*(const cl_id *)field];

	if (!victim->removed)
		cl_json_string(encoder->out, key->name, cl_name(victim->name));
}

static const struct cl_type victim_type = { .decode = decode_victim, .encode = encode_victim };
static const struct cl_key victim_item = { .type = &victim_type, .size = sizeof(cl_id) };

static const struct cl_plan blank_plan = { .when.end = CL_FOREVER };
static const struct cl_key plan_keys[] = {
	{ "start", &cl_time_type, CL_FIELD(cl_plan, when.start),
	  .flags = CL_REQUIRED | CL_CEILING | CL_FAR },
	{ "end", &cl_time_type, CL_FIELD(cl_plan, when.end), .flags = CL_CEILING | CL_FAR },
	{ "placement", &cl_placement_type, CL_FIELD(cl_plan, placement) },
	{ "victims", &cl_list_type, CL_FIELD(cl_plan, victims), .flags = CL_UNSHARED,
	  .item = &victim_item },
	{ "promised", &cl_flag_type, CL_FIELD(cl_plan, promised) },
};
const struct cl_key_table cl_plan_table = { CL_KEYS(plan_keys), CL_BLANK(blank_plan) };

static const struct cl_key_table earlier_table;
static const struct cl_key earlier_item = { CL_OBJECT(cl_observed, earlier_table) };
static const struct cl_key observed_keys[] = {
	{ "eligible", &cl_time_type, CL_FIELD(cl_observed, eligible) },
	{ "start", &cl_time_type, CL_FIELD(cl_observed, start) },
	{ "end", &cl_time_type, CL_FIELD(cl_observed, end) },
	{ "state", &cl_name_type, CL_FIELD(cl_observed, state) },
	{ "placement", &cl_past_placement_type, CL_FIELD(cl_observed, placement) },
	{ "reason", &cl_name_type, CL_FIELD(cl_observed, reason) },
	{ "suspended", &cl_duration_type, CL_FIELD(cl_observed, suspended) },
	/* Last, since an earlier run has every key but this one. */
	{ "earlier", &cl_list_type, CL_FIELD(cl_observed, earlier), .flags = CL_UNSHARED,
	  .item = &earlier_item },
};
static const struct cl_key_table earlier_table = { observed_keys, CL_COUNT(observed_keys) - 1,
	                                           CL_BLANK(cl_blank_observed) };
const struct cl_key_table cl_observed_table = { CL_KEYS(observed_keys),
	                                        CL_BLANK(cl_blank_observed) };
