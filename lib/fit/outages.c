/* Spans in which all or part of the machine stood idle, though jobs waited that would have fitted.
 */
#include "base/clock.h"
#include "fit/fitting.h"
#include "rules/reservation.h"

#define SHORTEST (30 * CL_MINUTE)
enum { PARTIAL_AT_ONCE = 32 };

typedef CL_VEC(struct cl_span) spans;

/* The input has the last word on the times that it speaks of. */
static bool
is_known(const struct cl_fitting *fit, struct cl_span when)
{
	CL_EACH_FOUND(found, fit)
	if (found->topic == CL_FIT_OUTAGE && fit->log.pools.count == 1 &&
	    cl_overlap(found->reservation.when, when))
		return true;
	return CL_ANY(known, fit->log.model->reservations,
	              !known->users && !known->parts.count && !known->nodes &&
	                      !cl_has_bounds(known) &&
	                      cl_overlap(cl_occurrence(known, when.start), when));
}

static bool
states_outages(const struct cl_model *model)
{
	return CL_ANY(event, model->events, event->action != CL_CANCEL_JOBS);
}

static cl_sym
describe(const struct cl_fitting *fit, const struct cl_site_finding *finding)
{
	const struct cl_log_pool *pool = &fit->log.pools.at[finding->pool];
	struct cl_span when = finding->reservation.when;
	struct cl_text text = { 0 };

	cl_text_amount(&text, pool->resource, finding->amount);
	cl_text_printf(&text, " %s idle for ", cl_resource_name(pool->resource));
	cl_text_rough_duration(&text, when.end - when.start);
	cl_text_puts(&text, " from ");
	cl_text_time(&text, when.start);
	cl_sym words = cl_intern(text.at);

	cl_text_free(&text);
	return words;
}

static bool
keeps_out(const struct cl_reservation *reservation, const struct cl_job *job, cl_time start)
{
	return (reservation->every || reservation->when.end != CL_FOREVER) &&
	       !reservation->parts.count &&
	       cl_overlap(cl_occurrence(reservation, start),
	                  (struct cl_span){ start, cl_after(start, job->time_limit) }) &&
	       !cl_reservation_admits(reservation, job, start);
}

static bool
explains(const struct cl_site_finding *finding, const struct cl_logged *run, cl_time time)
{
	return (finding->topic == CL_FIT_HOURS ||
	        (finding->topic == CL_FIT_OUTAGE && !finding->is_sudden &&
	         finding->pool == run->pool)) &&
	       keeps_out(&finding->reservation, run->job, time);
}

/* A machine also stands idle before an outage, when every job that waits would run into that. */
static bool
has_excuse(const struct cl_fitting *fit, const cl_site_findings *later, const struct cl_logged *run,
           cl_time time)
{
	CL_EACH_FOUND(found, fit)
	if (explains(found, run, time))
		return true;
	return CL_ANY(other, *later, explains(other, run, time)) ||
	       CL_ANY(known, fit->log.model->reservations, keeps_out(known, run->job, time));
}

/*
 * If every job before it would have ended in time even at its limit, it was announced, and began
 * no sooner than that. Otherwise it began when jobs ceased to start. Only a span in which the
 * replay runs jobs is any news.
 */
static void
read_gap(const struct cl_fitting *fit, cl_id pool, struct cl_span gap, cl_site_findings *proposals)
{
	struct cl_site_finding finding = { CL_FIT_OUTAGE, .pool = pool,
		                           .reservation = cl_blank_reservation };
	const struct cl_owner *waiter = NULL;
	cl_time clear = gap.start, quiet = CL_UNSET, wanted = gap.start;
	bool is_news = false;

	CL_EACH (run, fit->log.runs) {
		if (run->submit >= gap.end)
			break;
		if (run->pool != pool)
			continue;
		cl_time start = cl_replayed_start(fit, run);

		if (run->start < gap.end) {
			clear = CL_MAX(clear, cl_after(run->start, run->job->time_limit));
			quiet = CL_MAX(quiet, run->start + CL_SECOND);
		} else if (start < gap.end &&
		           !has_excuse(fit, proposals, run, CL_MAX(run->ready, gap.start))) {
			finding.gain += cl_gain(fit, run, start, gap.end);
			finding.is_plain |= waiter && waiter->user != run->job->owner->user;
			waiter = run->job->owner;
			wanted = CL_MIN(wanted, run->ready);
		}
		is_news |=
			cl_overlap((struct cl_span){ start, start + run->end - run->start }, gap);
	}
	finding.is_sudden = clear >= gap.end;
	finding.reservation.when =
		(struct cl_span){ finding.is_sudden ? CL_MAX(quiet, wanted) : clear, gap.end };
	finding.reservation.nodes = fit->log.pools.at[pool].selector;
	finding.amount = cl_fitted_capacity(fit, pool);
	finding.slot = cl_internf("outage %u %lld", pool, (long long)gap.end);
	finding.words = describe(fit, &finding);
	if (is_news && waiter && !is_known(fit, gap))
		CL_PUSH(*proposals, finding);
}

static bool
is_stalled(const struct cl_level *level)
{
	return !level->used && level->wanted;
}

void
cl_read_outages(const struct cl_fitting *fit, cl_site_findings *proposals)
{
	cl_time shortest = SHORTEST + fit->log.model->cluster.start_delay;

	CL_EACH_FOUND(found, fit)
	shortest += found->topic == CL_FIT_DELAY ? found->amount : 0;
	for (cl_id id = 0; id < fit->log.pools.count && !states_outages(fit->log.model); id++) {
		const struct cl_log_pool *pool = &fit->log.pools.at[id];

		for (size_t end = pool->levels.count - 1, first; end > 0;
		     end = first - (first == end)) {
			for (first = end; first > 0 && is_stalled(&pool->levels.at[first - 1]);)
				first--;
			struct cl_span gap = { pool->levels.at[first].time,
				               pool->levels.at[end].time };

			if (gap.end - gap.start >= shortest)
				read_gap(fit, id, gap, proposals);
		}
	}
}

/* One pool's levels, as a search for rectangles sees them. */
struct idleness {
	const struct cl_fitting *fit;
	cl_id id;
	const struct cl_log_pool *pool;
	size_t count;
	cl_qty *free,
		*replayed; /* what the log left free beside the outages; what the replay uses */
	double *evidence;  /* in milliseconds, summed over the levels before each */
	spans *busy;       /* by node */
};

struct rectangle {
	size_t first, end;
	cl_qty height;
	double area;
};

static void
take_out(struct idleness *idle, const struct cl_site_finding *outage)
{
	struct cl_span when = outage->reservation.when;

	for (size_t i = cl_level_at(idle->pool, when.start);
	     i < idle->count && idle->pool->levels.at[i].time < when.end; i++)
		idle->free[i] = CL_MAX(idle->free[i] - outage->amount, 0);
	CL_EACH (node, outage->nodes)
		CL_PUSH(idle->busy[*node], when);
}

static void
measure_use(struct idleness *idle)
{
	const struct cl_fitting *fit = idle->fit;
	cl_qty capacity = cl_fitted_capacity(fit, idle->id);

	CL_EACH (run, fit->log.runs) {
		const struct cl_placement *placement = run->job->extra->observed->placement;
		cl_time start = cl_replayed_start(fit, run);

		if (run->pool != idle->id)
			continue;
		idle->replayed[cl_level_at(idle->pool, start)] += run->size;
		idle->replayed[cl_level_at(idle->pool, start + run->end - run->start)] -= run->size;
		for (size_t i = 0; placement && i < placement->count; i++)
			CL_PUSH(idle->busy[placement->at[i].node],
			        (struct cl_span){ run->start, run->end });
	}
	for (size_t i = 0; i < idle->count; i++) {
		idle->replayed[i] += i ? idle->replayed[i - 1] : 0;
		idle->free[i] = CL_MAX(capacity - idle->pool->levels.at[i].used, 0);
	}
	CL_EACH_FOUND(found, fit)
	if ((found->topic == CL_FIT_PARTIAL || found->topic == CL_FIT_OUTAGE) &&
	    found->pool == idle->id)
		take_out(idle, found);
}

/* Idle room counts as far as jobs wanted it and the replay uses it. */
static void
weigh_evidence(struct idleness *idle)
{
	for (size_t i = 0; i < idle->count; i++) {
		const struct cl_level *level = &idle->pool->levels.at[i];
		cl_qty free = idle->free[i],
		       missed = CL_MIN(level->wanted, idle->replayed[i] - level->used);
		double share = free && level->smallest <= free
		                       ? (double)CL_MIN(CL_MAX(missed, 0), free) / (double)free
		                       : 0;

		idle->evidence[i + 1] =
			idle->evidence[i] + share * (double)(level[1].time - level->time);
	}
}

static struct rectangle
largest_rectangle(const struct idleness *idle)
{
	const struct cl_level *levels = idle->pool->levels.at;
	CL_VEC(struct rectangle) open = { 0 };
	struct rectangle best = { 0 };

	for (size_t i = 0; i <= idle->count; i++) {
		struct rectangle next = { i, .height = i < idle->count ? idle->free[i] : 0 };

		while (open.count && open.at[open.count - 1].height >= next.height) {
			struct rectangle closed = open.at[--open.count];

			closed.end = i;
			closed.area = (double)closed.height *
			              (idle->evidence[i] - idle->evidence[closed.first]);
			if (closed.area > best.area &&
			    levels[i].time - levels[closed.first].time >= SHORTEST)
				best = closed;
			next.first = closed.first;
		}
		CL_PUSH(open, next);
	}
	CL_VEC_FREE(open);
	return best;
}

/* The last nodes that were idle all the while, as far as the log says where jobs ran. */
static void
choose_nodes(const struct idleness *idle, struct cl_site_finding *finding)
{
	const struct cl_model *model = idle->fit->log.model;
	cl_id_vec nodes = { 0 };
	cl_qty taken = 0;

	for (size_t i = idle->pool->nodes.count; i--;) {
		cl_id node = idle->pool->nodes.at[i];
		cl_qty amount = cl_node_amount(model, node, idle->pool->resource);

		if (amount && taken + amount <= finding->amount &&
		    !CL_ANY(span, idle->busy[node], cl_overlap(*span, finding->reservation.when))) {
			CL_PUSH(nodes, node);
			taken += amount;
		}
	}
	cl_sort_ids(&nodes);
	finding->amount = taken;
	finding->nodes = (cl_ids)CL_SHARED(nodes);
	finding->reservation.nodes =
		nodes.count ? cl_selector_of_nodes(model, finding->nodes) : NULL;
	CL_VEC_FREE(nodes);
}

static void
propose_partial(struct idleness *idle, struct rectangle found, cl_site_findings *proposals)
{
	const struct cl_log_pool *pool = idle->pool;
	struct cl_site_finding finding = { CL_FIT_PARTIAL, .pool = idle->id, .amount = found.height,
		                           .reservation = cl_blank_reservation };

	finding.reservation.when = (struct cl_span){ pool->levels.at[found.first].time,
		                                     pool->levels.at[found.end].time };
	if (pool->nodes.count > 1) {
		choose_nodes(idle, &finding);
	} else {
		struct cl_reserved_part part = { .resources = cl_amounts_with((cl_amounts){ 0 },
			                                                      pool->resource,
			                                                      found.height) };

		finding.reservation.nodes = pool->selector;
		finding.reservation.parts.at = cl_share(&part, sizeof(part));
		finding.reservation.parts.count = 1;
	}
	finding.gain =
		found.area * (double)finding.amount / (double)found.height / (double)pool->capacity;
	finding.words = describe(idle->fit, &finding);
	if (finding.amount)
		CL_PUSH(*proposals, finding);
	finding.amount = found.height;
	take_out(idle, &finding);
}

static void
read_pool(const struct cl_fitting *fit, cl_id id, cl_site_findings *proposals)
{
	const struct cl_log_pool *pool = &fit->log.pools.at[id];
	size_t room = pool->levels.count, nodes = fit->log.model->nodes.count;
	struct idleness idle = { fit,
		                 id,
		                 pool,
		                 room - 1,
		                 cl_calloc(room, sizeof(cl_qty)),
		                 cl_calloc(room, sizeof(cl_qty)),
		                 cl_calloc(room, sizeof(double)),
		                 cl_calloc(nodes, sizeof(spans)) };

	measure_use(&idle);
	for (size_t i = 0; i < PARTIAL_AT_ONCE; i++) {
		weigh_evidence(&idle);
		struct rectangle found = largest_rectangle(&idle);

		if (found.area < (double)pool->capacity * (double)SHORTEST / 4)
			break;
		propose_partial(&idle, found, proposals);
	}
	for (size_t node = 0; node < nodes; node++)
		CL_VEC_FREE(idle.busy[node]);
	CL_FREE_ALL(idle.free, idle.replayed, idle.evidence, idle.busy);
}

void
cl_read_partial(const struct cl_fitting *fit, cl_site_findings *proposals)
{
	for (cl_id id = 0; id < fit->log.pools.count && !states_outages(fit->log.model); id++)
		if (fit->log.pools.at[id].capacity)
			read_pool(fit, id, proposals);
}
