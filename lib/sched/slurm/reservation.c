#include "sched/slurm/reservation.h"

const struct cl_reservation *
cl_slurm_reservation_of(const struct cl_slurm *slurm, cl_id job)
{
	const struct cl_model *model = slurm->ledger->model;
	cl_sym name = cl_slurm_job_desc(slurm->config, job)->reservation;
	cl_id id = name ? cl_model_find(model, CL_KIND_RESERVATION, name) : CL_NONE;

	return id == CL_NONE ? NULL : &model->reservations.at[id];
}

static bool
keeps_out(const struct cl_reservation *reservation, const struct cl_job *job, cl_time start)
{
	return cl_overlap(reservation->when,
	                  (struct cl_span){ start, cl_after(start, job->time_limit) }) &&
	       !(reservation->users && cl_selects_running(reservation->users, job));
}

/* The first reservation that stops all work in the partition, or NULL. */
static const struct cl_reservation *
find_maintenance(struct cl_slurm *slurm, const struct cl_job *job,
                 const struct cl_slurm_partition *partition, cl_time start)
{
	CL_EACH (reservation, slurm->ledger->model->reservations) {
		if (keeps_out(reservation, job, start) && cl_slurm_is_maintenance(reservation) &&
		    cl_slurm_within(slurm, partition->nodes,
		                    cl_nodes_matching(slurm->ledger, reservation->nodes)->bits))
			return reservation;
	}
	return NULL;
}

enum cl_slurm_access
cl_slurm_avoid_reservations(struct cl_slurm *slurm, cl_id id,
                            const struct cl_slurm_partition *partition, bool may_wait,
                            cl_time *start, uint64_t *nodes)
{
	enum { MOST_MOVES = 10 };
	const struct cl_job *job = cl_job_at(slurm->ledger, id);
	const struct cl_reservation *own = cl_slurm_reservation_of(slurm, id), *maintenance;
	enum cl_slurm_access access = CL_SLURM_CLEAR;

	if (own && (*start < own->when.start || *start > own->when.end))
		return CL_SLURM_CLOSED;
	for (int moves = 0; !own && (maintenance = find_maintenance(slurm, job, partition, *start));
	     moves++) {
		if (!may_wait || moves == MOST_MOVES || maintenance->when.end == CL_FOREVER)
			return CL_SLURM_MAINTENANCE;
		*start = maintenance->when.end;
	}
	CL_EACH (reservation, slurm->ledger->model->reservations) {
		if (!keeps_out(reservation, job, *start))
			continue;

		const uint64_t *reserved =
			cl_nodes_matching(slurm->ledger, reservation->nodes)->bits;

		for (size_t i = 0; i < slurm->ledger->words; i++) {
			access =
				reserved[i] & partition->nodes[i] ? CL_SLURM_SOME_RESERVED : access;
			nodes[i] &= ~reserved[i];
		}
	}
	return access;
}
