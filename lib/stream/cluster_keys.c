/* The keys of the cluster, and of a reservation, a disruption budget, an event and a summary. */
#include <inttypes.h>

#include "base/json.h"
#include "stream/kinds.h"

/* Only a replay can parse a cycle, and its errors should still say where it was written. */
static int
decode_cycle(struct cl_decoder *decoder, const struct cl_key *key, const json_t *value, void *field)
{
	if (decoder->origin.file)
		decoder->model->cycle_origin =
			cl_internf("%s:%zu: ", decoder->origin.file, decoder->origin.line);
	return cl_name_type.decode(decoder, key, value, field);
}

static void
encode_cycle(struct cl_encoder *encoder, const struct cl_key *key, const void *field)
{
	cl_name_type.encode(encoder, key, field);
}

static const struct cl_type cycle_type = { .decode = decode_cycle, .encode = encode_cycle };

static const struct cl_key cluster_keys[] = {
	CL_KIND_KEY,
	{ "now", &cl_time_type, CL_FIELD(cl_cluster, now) },
	{ "topology", CL_NAMES(cl_cluster, topology) },
	{ "aliases", &cl_labels_type, CL_FIELD(cl_cluster, aliases) },
	{ "cycle", &cycle_type, CL_FIELD(cl_cluster, cycle) },
	{ "start_delay", &cl_duration_type, CL_FIELD(cl_cluster, start_delay) },
	{ "inferred", &cl_flag_type, CL_FIELD(cl_cluster, inferred) },
	{ "unmodelled", CL_NAMES(cl_cluster, unmodelled) },
	{ "slurm", &cl_scalars_type, CL_FIELD(cl_cluster, slurm) },
	{ .name = "kube", .type = &cl_ignored_type },
};
const struct cl_key_table cl_cluster_table = { CL_KEYS(cluster_keys), CL_BLANK(cl_blank_cluster) };

static const struct cl_reserved_part blank_part;
static const struct cl_key part_keys[] = {
	{ "resources", &cl_amounts_type, CL_FIELD(cl_reserved_part, resources),
	  .flags = CL_REQUIRED },
	{ "nodes", &cl_selector_type, CL_FIELD(cl_reserved_part, nodes) },
};
static const struct cl_key_table part_table = { CL_KEYS(part_keys), CL_BLANK(blank_part) };
static const struct cl_key part_item = { CL_OBJECT(cl_reserved_part, part_table) };
static const struct cl_key day_item = { .type = &cl_word_type,
	                                .size = sizeof(uint8_t),
	                                .words = cl_day_names };

static const struct cl_key reservation_keys[] = {
	CL_NAME_KEY(cl_reservation),
	CL_KIND_KEY,
	{ "nodes", &cl_selector_type, CL_FIELD(cl_reservation, nodes) },
	{ "start", &cl_time_type, CL_FIELD(cl_reservation, when.start) },
	{ "end", &cl_time_type, CL_FIELD(cl_reservation, when.end), .flags = CL_CEILING },
	{ "for", &cl_selector_type, CL_FIELD(cl_reservation, users) },
	{ "open_to", &cl_selector_type, CL_FIELD(cl_reservation, open_to) },
	{ "max_time", &cl_duration_type, CL_FIELD(cl_reservation, max_time), .flags = CL_CEILING },
	{ "max_per_job", &cl_amounts_type, CL_FIELD(cl_reservation, max_per_job) },
	{ "binds", &cl_selector_type, CL_FIELD(cl_reservation, binds) },
	{ "every", &cl_duration_type, CL_FIELD(cl_reservation, every), .flags = CL_POSITIVE },
	{ "days", &cl_list_type, CL_FIELD(cl_reservation, days), .item = &day_item },
	{ "ahead", &cl_duration_type, CL_FIELD(cl_reservation, ahead) },
	{ "parts", &cl_list_type, CL_FIELD(cl_reservation, parts), .item = &part_item },
	{ "charges", &cl_amounts_type, CL_FIELD(cl_reservation, charges) },
	{ "slurm", &cl_scalars_type, CL_FIELD(cl_reservation, slurm) },
};
const struct cl_key_table cl_reservation_table = { CL_KEYS(reservation_keys),
	                                           CL_BLANK(cl_blank_reservation) };

int
cl_check_reservation(struct cl_decoder *decoder, const struct cl_reservation *reservation)
{
	if (reservation->when.end < reservation->when.start)
		return cl_decode_fail(decoder, "end: before the reservation's start");
	if (reservation->every &&
	    (reservation->when.start == CL_UNSET || reservation->when.end == CL_FOREVER))
		return cl_decode_fail(decoder, "every: the reservation needs a start and an end");
	if (reservation->every && reservation->every < 60 * CL_SECOND)
		return cl_decode_fail(decoder, "every: less than a minute");
	if (reservation->days.count && reservation->every != 24 * CL_HOUR)
		return cl_decode_fail(decoder, "days: \"every\" must be one day");
	if (reservation->ahead != CL_UNSET && reservation->every)
		return cl_decode_fail(decoder, "ahead: the reservation cannot also recur");
	if (reservation->ahead != CL_UNSET && reservation->when.start == CL_UNSET &&
	    reservation->when.end != CL_FOREVER)
		return cl_decode_fail(decoder, "ahead: an end needs a start, to give the length");
	return 0;
}

static int
decode_portion(struct cl_decoder *decoder, const struct cl_key *key, const json_t *value,
               void *field)
{
	static const struct cl_key count = { .size = sizeof(int64_t), .max = INT32_MAX };
	const char *text = json_string_value(value);
	struct cl_portion *portion = field;

	if (!text || !strchr(text, '%'))
		return cl_integer_type.decode(decoder, &count, value, &portion->value);

	char *end;

	*portion = (struct cl_portion){ strtoll(text, &end, 10), true };
	if (end == text || strcmp(end + strspn(end, " "), "%") != 0 || portion->value < 0 ||
	    portion->value > (key->max ? key->max : 100))
		return cl_decode_expected(decoder,
		                          key->max ? "a whole percentage"
		                                   : "a whole percentage from 0% to 100%",
		                          value);
	return 0;
}

static bool
same_portion(const struct cl_key *key, const void *field, const void *other)
{
	const struct cl_portion *a = field, *b = other;

	return a->value == b->value && a->percent == b->percent;
}

static void
encode_portion(struct cl_encoder *encoder, const struct cl_key *key, const void *field)
{
	const struct cl_portion *portion = field;

	if (portion->percent)
		cl_json_printf(encoder->out, key->name, "%" PRId64 "%%", portion->value);
	else
		cl_json_integer(encoder->out, key->name, portion->value);
}

static const struct cl_type portion_type = { decode_portion, same_portion, encode_portion };

static const struct cl_key kube_budget_keys[] = {
	{ "empty_selector", &cl_flag_type, CL_FIELD(cl_budget, empty_selector) },
	{ "disrupted", CL_NAMES(cl_budget, disrupted) },
};
static const struct cl_key_table kube_budget_table = { CL_KEYS(kube_budget_keys), .open = true };

static const struct cl_key budget_keys[] = {
	CL_NAME_KEY(cl_budget),
	CL_KIND_KEY,
	{ "match", &cl_selector_type, CL_FIELD(cl_budget, match) },
	{ "allowed", &cl_integer_type, CL_FIELD(cl_budget, allowed), .max = INT32_MAX },
	{ "min_available", &portion_type, CL_FIELD(cl_budget, min_available) },
	{ "max_unavailable", &portion_type, CL_FIELD(cl_budget, max_unavailable) },
	{ "expected", &cl_integer_type, CL_FIELD(cl_budget, expected), .max = INT32_MAX },
	{ "evicts_unready", &cl_flag_type, CL_FIELD(cl_budget, evicts_unready) },
	{ "kube", &cl_group_type, .table = &kube_budget_table },
};
const struct cl_key_table cl_budget_table = { CL_KEYS(budget_keys), CL_BLANK(cl_blank_budget) };

static const char *const controller_types[] = { "Deployment", "ReplicaSet", "StatefulSet",
	                                        "DaemonSet",  "Job",        NULL };
static const char *const strategies[] = { "RollingUpdate", "Recreate", "OnDelete", NULL };

#define COUNT(key)                                                                                 \
	{                                                                                          \
#key, &cl_integer_type, CL_FIELD(cl_controller, key), .max = INT32_MAX             \
	}

static const struct cl_key controller_keys[] = {
	CL_NAME_KEY(cl_controller),
	CL_KIND_KEY,
	{ "type", &cl_word_type, CL_FIELD(cl_controller, type), .words = controller_types },
	{ "revision", &cl_name_type, CL_FIELD(cl_controller, revision) },
	COUNT(replicas),
	{ "strategy", &cl_word_type, CL_FIELD(cl_controller, strategy), .words = strategies },
	{ "max_surge", &portion_type, CL_FIELD(cl_controller, max_surge), .max = INT32_MAX },
	{ "max_unavailable", &portion_type, CL_FIELD(cl_controller, max_unavailable),
	  .max = INT32_MAX },
	COUNT(first_ordinal),
	COUNT(partition),
	{ "parallel", &cl_flag_type, CL_FIELD(cl_controller, parallel) },
	{ "paused", &cl_flag_type, CL_FIELD(cl_controller, paused) },
	{ "released", &cl_flag_type, CL_FIELD(cl_controller, released) },
	{ "reapplied", &cl_flag_type, CL_FIELD(cl_controller, reapplied) },
	COUNT(retries),
	{ "counts_evictions", &cl_flag_type, CL_FIELD(cl_controller, counts_evictions) },
	{ "require", &cl_list_type, CL_FIELD(cl_controller, require), .item = &cl_selector_item },
	{ "has_claims", &cl_flag_type, CL_FIELD(cl_controller, has_claims) },
	COUNT(min_replicas),
	COUNT(max_replicas),
};
const struct cl_key_table cl_controller_table = { CL_KEYS(controller_keys),
	                                          CL_BLANK(cl_blank_controller) };

static const char *const action_words[] = { "fail", "restore", "drain", "cancel", "cordon", NULL };
static const struct cl_event blank_event;
static const struct cl_key event_keys[] = {
	CL_NAME_KEY(cl_event),
	{ "time", &cl_time_type, CL_FIELD(cl_event, time), .flags = CL_REQUIRED },
	{ "action", &cl_word_type, CL_FIELD(cl_event, action), .flags = CL_REQUIRED,
	  .words = action_words },
	CL_KIND_KEY,
	{ "nodes", &cl_selector_type, CL_FIELD(cl_event, nodes) },
	{ "jobs", &cl_selector_type, CL_FIELD(cl_event, jobs) },
};
const struct cl_key_table cl_event_table = { CL_KEYS(event_keys), CL_BLANK(blank_event) };

int
cl_check_event(struct cl_decoder *decoder, const struct cl_event *event)
{
	bool of_jobs = event->action == CL_CANCEL_JOBS;

	if (!(of_jobs ? event->jobs : event->nodes) || (of_jobs ? event->nodes : event->jobs))
		return cl_decode_fail(
			decoder, "action: \"%s\" needs a selector in \"%s\", and none in \"%s\"",
			action_words[event->action], of_jobs ? "jobs" : "nodes",
			of_jobs ? "nodes" : "jobs");
	return 0;
}

/* The reader takes a summary's options and totals as text. */
static const struct cl_summary blank_summary = { .options = "{}", .totals = "{}" };
static const struct cl_key summary_keys[] = {
	CL_NAME_KEY(cl_summary),
	CL_KIND_KEY,
	{ .name = "version", .type = &cl_ignored_type },
	{ .name = "options", .type = &cl_ignored_type },
	{ "warnings", CL_NAMES(cl_summary, warnings) },
	{ "unmodelled", CL_NAMES(cl_summary, unmodelled) },
	{ .name = "totals", .type = &cl_ignored_type },
};
const struct cl_key_table cl_summary_table = { CL_KEYS(summary_keys), CL_BLANK(blank_summary),
	                                       .open = true };
