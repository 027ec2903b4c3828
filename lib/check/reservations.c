/* Reservations keep other jobs off their nodes for a time. */
#include "base/clock.h"
#include "check/sweep.h"

struct reservations {
	CL_VEC(cl_id_vec) by_node;
};

static bool
open_reservations(struct cl_sweep *sweep, void *state)
{
	const struct cl_model *model = sweep->model;
	struct reservations *all = state;

	if (!model->reservations.count)
		return false;
	CL_EXTEND(all->by_node, model->nodes.count);
	for (cl_id node = 0; node < model->nodes.count; node++) {
		struct cl_subject subject = cl_node_subject(&model->nodes.at[node]);

		for (cl_id id = 0; id < model->reservations.count; id++)
			if (cl_selects(model->reservations.at[id].nodes, &subject))
				CL_PUSH(all->by_node.at[node], id);
	}
	return true;
}

/* A job that has started may yet end early, so only the time that it surely holds counts. */
static struct cl_span
span_to_judge(const struct cl_sweep *sweep, const struct cl_interval *interval)
{
	struct cl_span span = interval->when;

	if (interval->phase <= CL_PRESENT && !cl_is_finished(cl_interval_job(sweep, interval)))
		span.end = CL_MIN(span.end, sweep->now + 1);
	return span;
}

static void
judge_reservations(struct cl_sweep *sweep, void *state, const struct cl_interval *interval)
{
	const struct reservations *all = state;
	const struct cl_job *job = cl_interval_job(sweep, interval);
	struct cl_subject subject = cl_running_subject(job);

	if (!cl_interval_node(sweep, interval) || interval->leaving || job->constraints->daemon)
		return;
	CL_EACH (id, all->by_node.at[interval->entry.node]) {
		const struct cl_reservation *reservation = &sweep->model->reservations.at[*id];

		if (!cl_overlap(reservation->when, span_to_judge(sweep, interval)) ||
		    (reservation->users && cl_selects(reservation->users, &subject)))
			continue;
		struct cl_text *words =
			cl_fault_begin(sweep, cl_job_fault(job, "reservation", *id));
		if (!words)
			continue;
		cl_text_printf(words, "it is on node %s during %s",
		               cl_name(cl_interval_node(sweep, interval)->name),
		               cl_name(reservation->name));
		if (reservation->when.start != CL_UNSET) {
			cl_text_puts(words, ", which starts at ");
			cl_text_time(words, reservation->when.start);
		}
		cl_fault_end(sweep, interval);
	}
}

static void
close_reservations(void *state)
{
	struct reservations *all = state;

	CL_EACH (ids, all->by_node)
		CL_VEC_FREE(*ids);
	CL_VEC_FREE(all->by_node);
}

const struct cl_part cl_reservation_part = {
	.state_size = sizeof(struct reservations),
	.open = open_reservations,
	.judge = judge_reservations,
	.close = close_reservations,
};
