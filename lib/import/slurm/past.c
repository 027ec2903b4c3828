/* What sets an accounting log apart from the cluster as it is today. */
#include "base/json.h"
#include "import/slurm/keys.h"
#include "import/slurm/machine.h"

static cl_time
time_in(const struct slurm_dump *dump, const struct slurm_row *row, int field)
{
	struct cl_error unused;
	cl_time time;

	return cl_time_parse(cl_name(row->field[field]), dump->import->options.zone, &time,
	                     &unused) < 0
	               ? CL_UNSET
	               : time;
}

/* Slurm forgets a finished job within minutes, and nothing can requeue it after that. */
static bool
is_another_job(const struct slurm_dump *dump, const struct slurm_row *run,
               const struct slurm_row *later)
{
	const char *user = slurm_get(run, JOB_USER), *other = slurm_get(later, JOB_USER);
	cl_time end = time_in(dump, run, JOB_END), submit = time_in(dump, later, JOB_SUBMIT);

	/* The controller may give a number where the log has a name. */
	if (user && other && later->kind == SLURM_RUN && strcmp(user, other) != 0)
		return true;
	return end != CL_UNSET && submit > end + 24 * CL_HOUR &&
	       !slurm_starts_with_any(cl_name(run->field[JOB_STATE]), "REQUEUE,RQ,RESIZING,RS");
}

/* Stores the run, with those before it, under a name such as "2021-03-03T10:00:00/7". */
static void
rename_runs(struct slurm_dump *dump, struct slurm_row *run, size_t index)
{
	const char *time = cl_name(run->field[slurm_get(run, JOB_SUBMIT) ? JOB_SUBMIT : JOB_START]);
	/* A "+" or "_" would make it a part of another job. */
	cl_sym when = cl_intern_bytes(time, strcspn(time, "+_"));
	cl_sym key = cl_slurm_label(cl_name(when), cl_name(run->field[SLURM_NAME]));

	while (slurm_find(dump, SLURM_RUN, key))
		key = cl_slurm_label(cl_name(when), cl_name(key));
	*cl_map_put(&dump->by_key, cl_pair(SLURM_RUN, key)) = index + 1;
	for (; run; run = run->earlier)
		run->key = key;
}

void
slurm_part_reused_ids(struct slurm_dump *dump)
{
	for (size_t i = 0; i < dump->rows[SLURM_RUN].count; i++) {
		struct slurm_row *run = dump->rows[SLURM_RUN].at[i];
		const struct slurm_row *live = slurm_find(dump, SLURM_JOB, run->key);

		if (live && is_another_job(dump, run, live)) {
			*cl_map_put(&dump->by_key, cl_pair(SLURM_RUN, run->key)) = 0;
			rename_runs(dump, run, i);
		}
		while (run->earlier && !is_another_job(dump, run->earlier, run))
			run = run->earlier;
		if (!run->earlier)
			continue;
		CL_PUSH(dump->rows[SLURM_RUN], run->earlier);
		rename_runs(dump, run->earlier, dump->rows[SLURM_RUN].count - 1);
		run->earlier = NULL;
	}
}

void
slurm_forget_queue(struct slurm_dump *dump)
{
	const struct cl_import_options *options = &dump->import->options;

	if (!options->wants_past || options->now != CL_UNSET || dump->rows[SLURM_RUN].count == 0)
		return;
	CL_EACH (row, dump->rows[SLURM_JOB]) {
		slurm_skip_row(dump, *row, "the log is replayed, and not today's queue; see --now");
		*cl_map_put(&dump->by_key, cl_pair(SLURM_JOB, (*row)->key)) = 0;
	}
	dump->rows[SLURM_JOB].count = 0;
}

/* Returns whether any row had the field. */
static bool
clear_field(struct slurm_dump *dump, enum slurm_kind kind, int field)
{
	bool had = false;

	CL_EACH (row, dump->rows[kind]) {
		had |= slurm_get(*row, field) && strcmp(slurm_get(*row, field), "0") != 0;
		(*row)->field[field] = 0;
	}
	return had;
}

void
slurm_forget_present(struct slurm_dump *dump, struct slurm_machine *machine)
{
	bool had = clear_field(dump, SLURM_ASSOCIATION, POLICY_USAGE);

	machine->is_past = true;
	had |= clear_field(dump, SLURM_ASSOCIATION, POLICY_USED_MINUTES);
	had |= clear_field(dump, SLURM_LICENSE, LICENSE_DEFICIT);
	clear_field(dump, SLURM_NODE, NODE_USE_IS_GUESS);
	CL_EACH (row, dump->rows[SLURM_PARTITION])
		if (slurm_starts_with_any(cl_name((*row)->field[PARTITION_STATE]),
		                          "DOWN,DRAIN,INACT")) {
			(*row)->field[PARTITION_STATE] = 0;
			had = true;
		}
	CL_EACH (node, machine->nodes) {
		/* A node that is yet to come was not there then either. */
		if (!node->row ||
		    slurm_starts_with_any(cl_name(node->row->field[NODE_STATE]), "FUT"))
			continue;
		had |= node->is_closed || node->is_reserved;
		node->is_closed = node->is_reserved = false;
		node->slurm = cl_labels_with(node->slurm, cl_intern("reason"), 0);
		node->slurm = cl_labels_with(node->slurm, cl_intern("down"), 0);
	}
	if (had)
		cl_tell(dump->import->notes,
		        "the log is of the past, so today's outages and usage are left out");
}

/* What a replay does for the event's state; NULL if the node still took jobs, as in power saving.
 */
static const char *
action_of(const struct slurm_row *event)
{
	const char *state = event ? slurm_get(event, EVENT_STATE) : "";

	if (!state || slurm_starts_with_any(state, "DOWN"))
		return "fail";
	return strstr(state, "DRAIN") ||
	                       slurm_starts_with_any(state, "DRNG,FAIL,FUT,INVAL,MAINT,BOOT,REBOOT")
	               ? "cordon"
	               : NULL;
}

static int
emit_event(struct slurm_dump *dump, const struct slurm_row *row, const char *action, cl_time time,
           struct cl_error *err)
{
	struct cl_text json = { 0 }, nodes = { 0 };

	cl_write_start(&json, "event", cl_slurm_label(action, cl_name(row->key)));
	cl_write_time(&json, "time", time);
	cl_json_string(&json, "action", action);
	slurm_select_one(&nodes, "@name", row->field[EVENT_NODE]);
	cl_json_string(&json, "nodes", nodes.at);
	cl_text_free(&nodes);
	return slurm_emit(dump, &json, row->origin, err);
}

static int
emit_outage(struct slurm_dump *dump, struct slurm_row *row, cl_time first, struct cl_error *err)
{
	cl_time start = time_in(dump, row, EVENT_START), end = time_in(dump, row, EVENT_END);
	cl_sym node = row->field[EVENT_NODE];
	/* Slurm ends an event when the node's state or reason changes, and starts another. */
	const struct slurm_row *next = slurm_find(
		dump, SLURM_EVENT, cl_slurm_label(cl_name(node), cl_name(row->field[EVENT_END])));

	if (start == CL_UNSET ||
	    (end == CL_UNSET && (!row->field[EVENT_END] || slurm_get(row, EVENT_END)))) {
		slurm_drop(dump, row,
		           slurm_unreadable(row, start == CL_UNSET ? EVENT_START : EVENT_END));
		return 0;
	}
	start = CL_MAX(start, first);
	if (!action_of(row) || (end != CL_UNSET && end <= start) ||
	    cl_model_find(cl_import_model(dump->import), CL_KIND_NODE, node) == CL_NONE)
		return 0;
	if (emit_event(dump, row, action_of(row), start, err) < 0)
		return -1;
	return end == CL_UNSET || action_of(next) ? 0 : emit_event(dump, row, "restore", end, err);
}

int
slurm_emit_events(struct slurm_dump *dump, struct cl_error *err)
{
	cl_time first = CL_FOREVER;

	if (dump->rows[SLURM_EVENT].count == 0)
		return 0;
	CL_EACH (run, dump->rows[SLURM_RUN]) {
		cl_time submit =
			time_in(dump, *run, slurm_get(*run, JOB_SUBMIT) ? JOB_SUBMIT : JOB_START);

		first = submit == CL_UNSET ? first : CL_MIN(first, submit);
	}
	CL_EACH (row, dump->rows[SLURM_EVENT])
		if (first != CL_FOREVER && emit_outage(dump, *row, first, err) < 0)
			return -1;
	return 0;
}
