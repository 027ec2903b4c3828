/* A machine that ran more at once than it is said to hold, and one that is slow to start jobs. */
#include "base/clock.h"
#include "fit/fitting.h"

/* Beyond this many times the stated machine, the input has the wrong nodes or units. */
enum { MOST_GROWTH = 64 };

struct excess {
	cl_qty used;
	cl_time length;
};

CL_DESCENDING(by_use, struct excess, used)

cl_qty
cl_fitted_capacity(const struct cl_fitting *fit, cl_id pool)
{
	CL_EACH_FOUND(found, fit)
	if (found->topic == CL_FIT_LARGER && found->pool == pool)
		return found->amount;
	return fit->log.pools.at[pool].capacity;
}

static void
propose_capacity(const struct cl_fitting *fit, cl_id id, cl_qty amount, bool is_lasting,
                 cl_site_findings *proposals)
{
	const struct cl_log_pool *pool = &fit->log.pools.at[id];
	struct cl_text words = { 0 };

	if (amount == cl_fitted_capacity(fit, id) ||
	    CL_ANY(other, *proposals, other->pool == id && other->amount == amount))
		return;
	cl_text_amount(&words, pool->resource, amount);
	cl_text_printf(&words, " %s ran at once, where the input has ",
	               cl_resource_name(pool->resource));
	cl_text_amount(&words, pool->resource, pool->capacity);
	CL_PUSH(*proposals,
	        (struct cl_site_finding){ .topic = CL_FIT_LARGER,
	                                  .words = cl_intern(words.at),
	                                  .slot = cl_internf("capacity %u", id),
	                                  .is_plain = is_lasting &&
	                                              cl_fitted_capacity(fit, id) == pool->capacity,
	                                  .pool = id,
	                                  .amount = amount });
	cl_text_free(&words);
}

/* Clocks that disagree make brief overlaps, so the very peak is only a guess. */
static void
read_pool(const struct cl_fitting *fit, cl_id id, cl_site_findings *proposals)
{
	static const cl_time thousandths[] = { 2, 20, 100 };
	const struct cl_log_pool *pool = &fit->log.pools.at[id];
	size_t end = cl_level_at(pool, fit->log.runs.at[fit->seen - 1].end);
	cl_time span = pool->levels.at[end].time - pool->levels.at[0].time, above = 0;
	CL_VEC(struct excess) all = { 0 };
	size_t next = 0;

	for (const struct cl_level *level = pool->levels.at; level < pool->levels.at + end; level++)
		if (level->used > pool->capacity && level->used / MOST_GROWTH <= pool->capacity)
			CL_PUSH(all, (struct excess){ level->used, level[1].time - level->time });
	cl_sort(all.at, all.count, sizeof(*all.at), by_use, NULL);
	cl_time over = CL_SUM(cl_time, each, all, each->length);

	CL_KEEP_IF(each, all, over > span / 1000 * thousandths[0]);
	CL_EACH (each, all)
		for (above += each->length;
		     next < CL_COUNT(thousandths) && above > span / 1000 * thousandths[next];
		     next++)
			propose_capacity(fit, id, each->used, !next && over > span / 20, proposals);
	if (all.count)
		propose_capacity(fit, id, all.at[0].used, false, proposals);
	CL_VEC_FREE(all);
}

void
cl_read_capacity(const struct cl_fitting *fit, cl_site_findings *proposals)
{
	for (cl_id id = 0; id < fit->log.pools.count; id++)
		if (fit->log.pools.at[id].capacity)
			read_pool(fit, id, proposals);
}

static int
by_length(const void *a, const void *b)
{
	return CL_COMPARE(*(const cl_time *)a, *(const cl_time *)b);
}

static void
propose_delay(cl_time delay, bool is_plain, cl_site_findings *proposals)
{
	struct cl_text words = { 0 };

	cl_text_puts(&words, "a job that finds room starts after ");
	cl_text_duration(&words, delay);
	if (delay >= CL_SECOND && !CL_ANY(other, *proposals, other->amount == delay))
		CL_PUSH(*proposals, (struct cl_site_finding){
					    CL_FIT_DELAY, cl_intern(words.at), cl_intern("delay"),
					    .is_plain = is_plain, .amount = delay });
	cl_text_free(&words);
}

/* From the waits of the jobs that arrived to find room: nearly their least, and their middle. */
void
cl_read_delay(const struct cl_fitting *fit, cl_site_findings *proposals)
{
	enum { FEWEST = 10 };
	CL_VEC(cl_time) waits = { 0 };
	cl_time known = 0;

	CL_EACH_FOUND(found, fit)
	known += found->topic == CL_FIT_DELAY ? found->amount : 0;
	for (const struct cl_logged *run = fit->log.runs.at; run < fit->log.runs.at + fit->seen;
	     run++) {
		const struct cl_log_pool *pool = &fit->log.pools.at[run->pool];
		const struct cl_level *level = &pool->levels.at[cl_level_at(pool, run->submit - 1)];

		if (run->ready == run->submit &&
		    (cl_replayed_start(fit, run) == run->submit + known ||
		     (!level->wanted && level->used + run->size <= pool->capacity)))
			CL_PUSH(waits, run->start - run->submit);
	}
	CL_SORT(waits, by_length);
	if (waits.count >= FEWEST && !fit->log.model->cluster.start_delay) {
		cl_time least = waits.at[waits.count / 10];

		propose_delay(least,
		              !known && least >= CL_MINUTE &&
		                      waits.at[waits.count / 100] >= least / 2,
		              proposals);
		propose_delay(waits.at[waits.count / 2], false, proposals);
	}
	CL_VEC_FREE(waits);
}
