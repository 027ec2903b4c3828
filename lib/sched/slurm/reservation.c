#include "sched/slurm/reservation.h"

#include "rules/reservation.h"
#include "sched/slurm/licenses.h"

const struct cl_reservation *
cl_slurm_reservation_of(const struct cl_slurm *slurm, cl_id job)
{
	const struct cl_model *model = slurm->ledger->model;

	if (slurm->attracted && slurm->attracted->job == job)
		return slurm->attracted->magnet;
	if (!model->reservations.count)
		return NULL;

	cl_sym name = cl_slurm_job_desc(slurm->config, job)->reservation;
	cl_id id = name ? cl_model_find(model, CL_KIND_RESERVATION, name) : CL_NONE;

	return id == CL_NONE ? NULL : &model->reservations.at[id];
}

bool
cl_slurm_attracts(const struct cl_slurm *slurm, const struct cl_reservation *reservation, cl_id id)
{
	const struct cl_job *job = cl_job_at(slurm->ledger, id);

	return reservation->open_to && job->gang == CL_NONE &&
	       cl_occurrence(reservation, slurm->ledger->now).end > slurm->ledger->now &&
	       cl_selects_running(reservation->open_to, job);
}

bool
cl_slurm_is_loose(const struct cl_reservation *reservation)
{
	return cl_slurm_flagged(reservation, "FLEX") || cl_slurm_flagged(reservation, "ANY_NODES");
}

const uint64_t *
cl_slurm_reserved(const struct cl_slurm *slurm, const struct cl_reservation *reservation)
{
	return cl_nodes_matching(slurm->ledger, reservation->nodes)->bits;
}

const uint64_t *
cl_slurm_preferred_nodes(const struct cl_slurm *slurm, cl_id job)
{
	const struct cl_reservation *own = cl_slurm_reservation_of(slurm, job);

	return own && cl_slurm_flagged(own, "FLEX") ? cl_slurm_reserved(slurm, own) : NULL;
}

static struct cl_span
coming(const struct cl_slurm *slurm, const struct cl_reservation *reservation)
{
	return cl_occurrence(reservation, slurm->ledger->now);
}

bool
cl_slurm_runs_into(const struct cl_slurm *slurm, const struct cl_reservation *reservation,
                   cl_id job, cl_time start)
{
	return cl_overlap(coming(slurm, reservation),
	                  cl_span_of(start, cl_job_at(slurm->ledger, job)->time_limit));
}

cl_time
cl_slurm_next_reservation_end(const struct cl_slurm *slurm, cl_time from)
{
	cl_time end = CL_FOREVER;

	CL_EACH (reservation, slurm->ledger->model->reservations)
		if (coming(slurm, reservation).end >= from)
			end = CL_MIN(end, coming(slurm, reservation).end);
	return end;
}

/* One that attracts the job still keeps it out, unless the job is being tried in it. */
static bool
keeps_out(const struct cl_slurm *slurm, const struct cl_reservation *reservation, cl_id id,
          cl_time start)
{
	const struct cl_reservation *own = cl_slurm_reservation_of(slurm, id);

	return reservation != own && cl_slurm_runs_into(slurm, reservation, id, start) &&
	       !cl_is_within_bounds(reservation, cl_job_at(slurm->ledger, id)) &&
	       (!reservation->users || (reservation->open_to && !own) ||
	        !cl_selects_running(reservation->users, cl_job_at(slurm->ledger, id)));
}

/* When to try a job again that maintenance or licenses stop: start itself if none does. */
static cl_time
end_of_wait(struct cl_slurm *slurm, cl_id job, const struct cl_slurm_partition *partition,
            bool minds_licenses, cl_time start)
{
	cl_amounts charges = cl_job_at(slurm->ledger, job)->request->charges;
	cl_time end = CL_FOREVER;

	CL_EACH (reservation, slurm->ledger->model->reservations) {
		if (!keeps_out(slurm, reservation, job, start))
			continue;
		if (cl_slurm_is_maintenance(reservation) &&
		    cl_slurm_within(slurm, partition->nodes, cl_slurm_reserved(slurm, reservation)))
			return coming(slurm, reservation).end;
		if (CL_ANY(kept, reservation->charges,
		           cl_amount_or(charges, kept->resource, 0) > 0))
			end = CL_MIN(end, coming(slurm, reservation).end);
	}
	return minds_licenses && !cl_slurm_has_licenses(slurm, job, start, CL_UNSET) ? end : start;
}

static bool
is_closed(const struct cl_slurm *slurm, const struct cl_reservation *own, cl_id id, cl_time start)
{
	const struct cl_job *job = cl_job_at(slurm->ledger, id);
	struct cl_span when = coming(slurm, own);

	if (!slurm->attracted && own->users && !cl_selects_running(own->users, job))
		return true;
	if (cl_slurm_flagged(own, "FLEX"))
		return false;
	return start < when.start || start > when.end ||
	       (slurm->attracted && slurm->config->tuning.version >= 2505 &&
	        cl_after(start, job->time_limit) > when.end);
}

/* Leaves the nodes of which the reservation has enough for one task. */
static void
keep_inside(const struct cl_slurm *slurm, const struct cl_reservation *own, cl_id job,
            uint64_t *nodes)
{
	cl_amounts task = cl_job_at(slurm->ledger, job)->request->requests;

	cl_bits_and(nodes, cl_slurm_reserved(slurm, own), slurm->ledger->words);
	CL_EACH_BIT (node, nodes, own->parts.count ? slurm->ledger->words : 0) {
		const struct cl_reserved_part *part =
			cl_part_of(own, cl_node_at(slurm->ledger, node));

		if (part &&
		    CL_ANY(has, part->resources, has->value < cl_amount_or(task, has->resource, 0)))
			cl_bit_clear(nodes, node);
	}
}

enum cl_slurm_access
cl_slurm_avoid_reservations(struct cl_slurm *slurm, cl_id id,
                            const struct cl_slurm_partition *partition, bool may_wait,
                            cl_time *start, uint64_t *nodes)
{
	enum { MOST_MOVES = 10 };
	cl_ledger *ledger = slurm->ledger;
	const struct cl_reservation *own = cl_slurm_reservation_of(slurm, id);
	const uint64_t *range =
		own && !cl_slurm_is_loose(own) ? cl_slurm_reserved(slurm, own) : partition->nodes;
	enum cl_slurm_access access = CL_SLURM_CLEAR;

	if (own && is_closed(slurm, own, id, *start))
		return CL_SLURM_CLOSED;
	for (int moves = 0; !own && ledger->model->reservations.count; moves++) {
		cl_time end = end_of_wait(slurm, id, partition, may_wait, *start);

		if (end == *start)
			break;
		if (!may_wait || moves == MOST_MOVES || end == CL_FOREVER)
			return CL_SLURM_MAINTENANCE;
		*start = end;
	}
	if (own && (own->binds || slurm->attracted) && !cl_slurm_is_loose(own))
		keep_inside(slurm, own, id, nodes);
	CL_EACH (reservation, ledger->model->reservations) {
		if (!keeps_out(slurm, reservation, id, *start) || (own && reservation->parts.count))
			continue;
		if (cl_bits_common(cl_slurm_reserved(slurm, reservation), range, ledger->words))
			access = CL_SLURM_SOME_RESERVED;
		cl_remove_reserved(ledger, reservation, cl_job_at(ledger, id), nodes);
	}
	return access;
}
