#include "stream/kinds.h"

#include "base/json.h"

static const struct {
	const char *name;
	const struct cl_key_table *table;
} kinds[CL_KINDS] = {
	[CL_KIND_CLUSTER] = { "cluster", &cl_cluster_table },
	[CL_KIND_NODE] = { "node", &cl_node_table },
	[CL_KIND_JOB] = { "job", &cl_job_table },
	[CL_KIND_GANG] = { "gang", &cl_gang_table },
	[CL_KIND_TENANT] = { "tenant", &cl_tenant_table },
	[CL_KIND_LIMIT] = { "limit", &cl_limit_table },
	[CL_KIND_RESERVATION] = { "reservation", &cl_reservation_table },
	[CL_KIND_BUDGET] = { "disruption_budget", &cl_budget_table },
	[CL_KIND_CONTROLLER] = { "controller", &cl_controller_table },
	[CL_KIND_OFFER] = { "offer", &cl_offer_table },
	[CL_KIND_NODE_POOL] = { "node_pool", &cl_node_pool_table },
	[CL_KIND_PROFILE] = { "scheduler_profile", &cl_profile_table },
	[CL_KIND_EVENT] = { "event", &cl_event_table },
	[CL_KIND_MIG_MODEL] = { "mig_model", &cl_mig_model_table },
	[CL_KIND_DEVICE_POOL] = { "device_pool", &cl_device_pool_table },
	[CL_KIND_VOLUME] = { "free_volume", &cl_volume_table },
	[CL_KIND_SUMMARY] = { "summary", &cl_summary_table },
};

static const struct cl_kube_pod no_pod;

const char *
cl_kind_name(enum cl_kind kind)
{
	return kinds[kind].name;
}

enum cl_kind
cl_kind_named(const char *name)
{
	enum cl_kind kind = 0;

	while (kind < CL_KINDS &&
	       (name[0] != kinds[kind].name[0] || strcmp(name, kinds[kind].name) != 0))
		kind++;
	return kind;
}

const struct cl_key_table *
cl_kind_table(enum cl_kind kind)
{
	return kinds[kind].table;
}

struct cl_parts
cl_record_parts(enum cl_kind kind, const void *record)
{
	const struct cl_job *job = record;

	if (kind != CL_KIND_JOB)
		return (struct cl_parts){ { record } };
	return (struct cl_parts){ {
		[CL_OWN] = job,
		[CL_REQUEST] = job->request,
		[CL_CONSTRAINTS] = job->constraints,
		[CL_OWNER] = job->owner,
		[CL_LIFECYCLE] = job->lifecycle,
		[CL_EXTRA] = job->extra,
		[CL_KUBE] = job->constraints->kube ? job->constraints->kube : &no_pod,
	} };
}

struct cl_parts
cl_blank_parts(enum cl_kind kind)
{
	static struct cl_job job;

	if (!job.request)
		job = cl_job_default(0);
	return cl_record_parts(kind, kind == CL_KIND_JOB ? &job : kinds[kind].table->blank);
}

static int
decode_copies(struct cl_decoder *decoder, const struct cl_key *key, const json_t *value,
              void *field)
{
	static const struct cl_key count = { .size = sizeof(int64_t), .max = CL_MAX_COUNT };

	return cl_integer_type.decode(decoder, &count, value, &decoder->copies);
}

const struct cl_type cl_copies_type = { .decode = decode_copies };

static bool
is_touched(const struct cl_decoder *decoder, enum cl_key_part part)
{
	return decoder->touched >> part & 1;
}

/* NULL if the kind has none, or it is a job's, which is in a shared part. */
static cl_syms *
unmodelled_of(enum cl_kind kind, union cl_record *record)
{
	switch (kind) {
	case CL_KIND_NODE:
		return &record->node.unmodelled;
	case CL_KIND_OFFER:
		return &record->offer.node.unmodelled;
	case CL_KIND_NODE_POOL:
		return &record->node_pool.unmodelled;
	case CL_KIND_PROFILE:
		return &record->profile.unmodelled;
	case CL_KIND_TENANT:
		return &record->tenant.unmodelled;
	case CL_KIND_LIMIT:
		return &record->limit.unmodelled;
	default:
		return NULL;
	}
}

/* An unknown key may be a rule. Where the record has no place to say so, the cluster does. */
static void
note_unknown_keys(struct cl_decoder *decoder, enum cl_kind kind, cl_syms *unmodelled)
{
	CL_EACH (key, decoder->unknown_keys)
		cl_unmodelled_add(
			unmodelled ? unmodelled : &decoder->doubts,
			unmodelled ? *key : cl_internf("%s: %s", kinds[kind].name, cl_name(*key)));
}

/* Only the parts that a key wrote to are shared: the others are the default job's. */
static int
decode_job(struct cl_decoder *decoder, const json_t *object, struct cl_job *job, cl_key_set *seen)
{
	struct cl_request request = { 0 };
	struct cl_constraints constraints = { 0 };
	struct cl_owner owner = { 0 };
	struct cl_lifecycle lifecycle = { 0 };
	struct cl_extra extra = cl_blank_extra;
	struct cl_kube_pod pod = { 0 };
	struct cl_parts parts = { { job, &request, &constraints, &owner, &lifecycle, &extra,
		                    &pod } };

	*job = cl_job_default(0);
	decoder->record = &parts;
	decoder->touched = 0;

	int status = cl_decode_members(decoder, &cl_job_table, object, &parts, seen);

	decoder->record = NULL;
	if (status < 0)
		return -1;
	note_unknown_keys(decoder, CL_KIND_JOB, &lifecycle.unmodelled);
	lifecycle.unmodelled = cl_with_unread_expressions(lifecycle.unmodelled, request.claims);
	if (is_touched(decoder, CL_KUBE))
		constraints.kube = cl_share(&pod, sizeof(pod));
	if (is_touched(decoder, CL_REQUEST))
		job->request = cl_request_share(request);
	if (is_touched(decoder, CL_CONSTRAINTS) || constraints.kube)
		job->constraints = cl_constraints_share(constraints);
	if (is_touched(decoder, CL_OWNER))
		job->owner = cl_owner_share(owner);
	if (is_touched(decoder, CL_LIFECYCLE) || lifecycle.unmodelled.count)
		job->lifecycle = cl_lifecycle_share(lifecycle);
	if (is_touched(decoder, CL_EXTRA))
		job->extra = cl_arena_copy(&decoder->model->arena, &extra, sizeof(extra));
	return cl_check_job(decoder, job);
}

int
cl_decode_record(struct cl_decoder *decoder, enum cl_kind kind, const json_t *object,
                 union cl_record *record, cl_key_set *seen)
{
	const struct cl_key_table *table = kinds[kind].table;

	cl_arena_reset(&decoder->scratch);
	decoder->depth = 0;
	decoder->copies = CL_UNSET;
	decoder->unknown_keys = (cl_syms){ 0 };
	decoder->has_state = decoder->has_detail = false;
	if (kind == CL_KIND_JOB)
		return decode_job(decoder, object, &record->job, seen);

	struct cl_parts parts = { { memcpy(record, table->blank, table->size) } };

	decoder->record = &parts;

	int status = cl_decode_members(decoder, table, object, &parts, seen);

	decoder->record = NULL;
	if (status < 0)
		return -1;
	note_unknown_keys(decoder, kind, unmodelled_of(kind, record));
	if (kind == CL_KIND_MIG_MODEL)
		return cl_check_mig_model(decoder, &record->mig_model);
	if (kind == CL_KIND_PROFILE)
		return cl_check_profile(decoder, &record->profile);
	if (kind == CL_KIND_DEVICE_POOL)
		return cl_check_device_pool(decoder, &record->device_pool, false);
	if (kind == CL_KIND_EVENT)
		return cl_check_event(decoder, &record->event);
	return kind == CL_KIND_RESERVATION ? cl_check_reservation(decoder, &record->reservation)
	                                   : 0;
}

void
cl_encode_record_start(struct cl_encoder *encoder, enum cl_kind kind, const void *record)
{
	struct cl_parts parts = cl_record_parts(kind, record), blank = cl_blank_parts(kind);

	cl_json_object(encoder->out, NULL);
	cl_json_string(encoder->out, "kind", kinds[kind].name);
	encoder->record = &parts;
	cl_encode_members(encoder, kinds[kind].table, &parts, &blank);
	encoder->record = NULL;
}

void
cl_encode_record(struct cl_encoder *encoder, enum cl_kind kind, const void *record)
{
	cl_encode_record_start(encoder, kind, record);
	cl_json_object_end(encoder->out);
}
