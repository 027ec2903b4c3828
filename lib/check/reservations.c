/* Reservations keep other jobs off their nodes, or off a part of them, for a time. */
#include "base/clock.h"
#include "check/sweep.h"

/* A node, or the cluster as the holder of charges. */
struct place {
	cl_id_vec reservations;
	CL_VEC(const struct cl_interval *) active; /* kept only if a reservation has a share */
	bool is_shared;
};

struct reservations {
	CL_VEC(struct place) places; /* by node, and then the cluster */
};

static bool
open_reservations(struct cl_sweep *sweep, void *state)
{
	const struct cl_model *model = sweep->model;
	struct reservations *all = state;

	if (!model->reservations.count)
		return false;
	CL_EXTEND(all->places, model->nodes.count + 1);
	for (cl_id node = 0; node <= model->nodes.count; node++) {
		bool is_node = node < model->nodes.count;
		struct cl_subject subject = is_node ? cl_node_subject(&model->nodes.at[node])
		                                    : (struct cl_subject){ 0 };

		for (cl_id id = 0; id < model->reservations.count; id++) {
			const struct cl_reservation *reservation = &model->reservations.at[id];

			if (is_node ? !cl_selects(reservation->nodes, &subject)
			            : !reservation->charges.count)
				continue;
			CL_PUSH(all->places.at[node].reservations, id);
			all->places.at[node].is_shared |= !is_node || reservation->parts.count;
		}
	}
	return true;
}

static void
count_in(struct place *place, const struct cl_endpoint *endpoint)
{
	if (place->is_shared && endpoint->sign > 0)
		CL_PUSH(place->active, endpoint->interval);
	else
		CL_KEEP_IF(other, place->active, *other != endpoint->interval);
}

static void
count_reservations(struct cl_sweep *sweep, void *state, const struct cl_endpoint *endpoint)
{
	struct reservations *all = state;

	if (endpoint->interval->entry.node == CL_NONE)
		return;
	count_in(&all->places.at[endpoint->interval->entry.node], endpoint);
	if (endpoint->interval->leads && endpoint->job->request->charges.count)
		count_in(&all->places.at[sweep->model->nodes.count], endpoint);
}

/* A job that has started may yet end early, so only the time that it surely holds counts. */
static struct cl_span
span_to_judge(const struct cl_sweep *sweep, const struct cl_interval *interval)
{
	const struct cl_job *job = cl_interval_job(sweep, interval);
	struct cl_span span = interval->when;

	if (interval->phase <= CL_PRESENT && !cl_is_finished(job))
		span.end = CL_MIN(span.end, sweep->now + 1);
	else if (interval->phase > CL_PRESENT && cl_may_outrun(job))
		span.end = cl_after(span.start, job->time_limit);
	return span;
}

static bool
matches(const struct cl_sweep *sweep, const struct cl_selector *selector,
        const struct cl_interval *interval)
{
	struct cl_subject subject = cl_running_subject(cl_interval_job(sweep, interval));

	return selector && cl_selects(selector, &subject);
}

static bool
is_guest(const struct cl_sweep *sweep, const struct cl_reservation *reservation,
         const struct cl_interval *interval)
{
	cl_time start = cl_interval_job(sweep, interval)->start;

	if (interval->phase != CL_PRESENT || start == CL_UNSET)
		start = interval->when.start;
	return cl_is_within_bounds(reservation, cl_interval_job(sweep, interval)) ||
	       matches(sweep, reservation->users, interval) ||
	       (cl_is_during(reservation, start) && matches(sweep, reservation->open_to, interval));
}

/* The first instant of the interval that is inside the reservation, or CL_FOREVER. */
static cl_time
first_inside(const struct cl_sweep *sweep, const struct cl_reservation *reservation,
             const struct cl_interval *interval)
{
	struct cl_span when = cl_occurrence(reservation, interval->when.start);

	if ((reservation->ahead != CL_UNSET && !cl_is_starting(sweep, interval)) ||
	    !cl_overlap(when, span_to_judge(sweep, interval)))
		return CL_FOREVER;
	return CL_MAX(when.start, interval->when.start);
}

/* One resource of a reservation, on a node or, for NULL, in the cluster. */
struct share {
	const struct place *place;
	const struct cl_node *node;
	cl_id reservation;
	struct cl_amount amount;
};

/* What the reservation's guests, or else the others, hold of it at that instant. */
static cl_sum
held_at(const struct cl_sweep *sweep, const struct share *share, bool by_guests, cl_time instant)
{
	const struct cl_reservation *reservation =
		&sweep->model->reservations.at[share->reservation];
	size_t resource = share->amount.resource;
	struct cl_map seen = { 0 };
	cl_sum held = 0;

	CL_EACH (each, share->place->active) {
		const struct cl_request *request = cl_interval_job(sweep, *each)->request;

		if ((*each)->when.end <= instant ||
		    is_guest(sweep, reservation, *each) != by_guests)
			continue;
		if (share->node)
			held += (cl_sum)(*each)->entry.tasks *
			        cl_amount_or(request->requests, resource, 0);
		if (!(*cl_map_put(&seen, (*each)->job))++)
			held += cl_amount_or(share->node ? request->node_requests
			                                 : request->charges,
			                     resource, 0);
	}
	cl_map_free(&seen);
	return held;
}

static void
judge_share(struct cl_sweep *sweep, const struct cl_interval *interval, struct share share,
            cl_qty capacity)
{
	const struct cl_reservation *reservation =
		&sweep->model->reservations.at[share.reservation];
	const struct cl_job *job = cl_interval_job(sweep, interval);
	const struct cl_request *request = job->request;
	size_t resource = share.amount.resource;
	cl_time instant = first_inside(sweep, reservation, interval);
	bool is_bound = share.node && matches(sweep, reservation->binds, interval);
	bool takes = share.node ? cl_amount_or(request->requests, resource, 0) ||
	                                  cl_amount_or(request->node_requests, resource, 0)
	                        : cl_amount_or(request->charges, resource, 0) > 0;

	if (!takes || instant == CL_FOREVER ||
	    (!is_bound && is_guest(sweep, reservation, interval)))
		return;
	/* Its other guests may spill over, so a job that it binds is judged only alone with those.
	 */
	if (is_bound && (reservation->open_to || reservation->users != reservation->binds))
		return;

	cl_sum held = held_at(sweep, &share, is_bound, instant);
	cl_sum most = is_bound ? share.amount.value : CL_MAX(capacity - share.amount.value, 0);

	if (held > most)
		cl_fault_amount(
			sweep, interval,
			(struct cl_fault){ "reservation", reservation->name, "reserved_part",
		                           cl_pair(interval->entry.node, (cl_id)resource), false },
			resource, is_bound ? "its jobs hold" : "other jobs hold", held,
			is_bound ? "its part" : "an unreserved rest", most);
}

static void
judge_charges(struct cl_sweep *sweep, const struct place *cluster,
              const struct cl_interval *interval)
{
	CL_EACH (id, cluster->reservations)
		CL_EACH (amount, sweep->model->reservations.at[*id].charges)
			CL_EACH (limit, sweep->model->limits)
				if (cl_limit_is_general(limit))
					judge_share(sweep, interval,
					            (struct share){ cluster, NULL, *id, *amount },
					            cl_amount_or(limit->max, amount->resource,
					                         CL_UNLIMITED));
}

static void
report_intrusion(struct cl_sweep *sweep, const struct cl_interval *interval, cl_id id)
{
	const struct cl_reservation *reservation = &sweep->model->reservations.at[id];
	cl_time start = cl_occurrence(reservation, interval->when.start).start;
	struct cl_text *words = cl_fault_begin(
		sweep, cl_job_fault(cl_interval_job(sweep, interval), "reservation", id));

	if (!words)
		return;
	cl_text_printf(words, "it is on node %s during %s",
	               cl_name(cl_interval_node(sweep, interval)->name),
	               cl_name(reservation->name));
	if (start != CL_UNSET) {
		cl_text_puts(words, ", which starts at ");
		cl_text_time(words, start);
	}
	cl_fault_end(sweep, interval);
}

static void
judge_node(struct cl_sweep *sweep, const struct place *place, const struct cl_interval *interval)
{
	const struct cl_node *node = cl_interval_node(sweep, interval);

	CL_EACH (id, place->reservations) {
		const struct cl_reservation *reservation = &sweep->model->reservations.at[*id];
		const struct cl_reserved_part *part = cl_part_of(reservation, node);

		if ((!part || cl_interval_job(sweep, interval)->constraints->exclusive) &&
		    first_inside(sweep, reservation, interval) != CL_FOREVER &&
		    !is_guest(sweep, reservation, interval))
			report_intrusion(sweep, interval, *id);
		else if (part)
			CL_EACH (amount, part->resources)
				judge_share(sweep, interval,
				            (struct share){ place, node, *id, *amount },
				            cl_amount_or(node->capacity, amount->resource, 0));
	}
}

static void
judge_reservations(struct cl_sweep *sweep, void *state, const struct cl_interval *interval)
{
	const struct reservations *all = state;
	const struct cl_model *model = sweep->model;
	const struct cl_job *job = cl_interval_job(sweep, interval);

	if (!cl_interval_node(sweep, interval) || interval->leaving || job->constraints->daemon)
		return;
	judge_node(sweep, &all->places.at[interval->entry.node], interval);
	if (!interval->leads)
		return;
	judge_charges(sweep, &all->places.at[model->nodes.count], interval);
	CL_EACH (reservation, model->reservations)
		if (cl_is_starting(sweep, interval) &&
		    matches(sweep, reservation->binds, interval) &&
		    !cl_is_during(reservation, interval->when.start))
			cl_fault(sweep, interval,
			         cl_job_fault(job, "reservation", cl_pair(1, reservation->name)),
			         "it starts outside %s, which binds it",
			         cl_name(reservation->name));
}

static void
close_reservations(void *state)
{
	struct reservations *all = state;

	CL_EACH (place, all->places)
		CL_FREE_ALL(place->reservations.at, place->active.at);
	CL_VEC_FREE(all->places);
}

const struct cl_part cl_reservation_part = {
	.state_size = sizeof(struct reservations),
	.open = open_reservations,
	.count = count_reservations,
	.judge = judge_reservations,
	.close = close_reservations,
};
