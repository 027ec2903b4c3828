#include "fit/log.h"

#include "base/map.h"
#include "metrics/view.h"

enum { SMALL_GROUP = 20, MOST_LABELS = 8 };

CL_ASCENDING(by_submit, struct cl_logged, submit)
CL_ASCENDING(by_time, struct cl_level, time)

const struct cl_selector *
cl_selector_of(const char *key, enum cl_operator op, cl_syms values)
{
	const struct cl_selector *selector = NULL;
	struct cl_text text = { 0 };
	struct cl_error unused;

	cl_text_selector_word(&text, key);
	cl_text_puts(&text, op == CL_IN ? " in (" : " notin (");
	CL_EACH (value, values) {
		cl_text_puts(&text, value == values.at ? "" : ",");
		cl_text_selector_word(&text, cl_name(*value));
	}
	cl_text_putc(&text, ')');
	cl_selector_parse(text.at, &selector, &unused);
	cl_text_free(&text);
	return selector;
}

const struct cl_selector *
cl_selector_of_nodes(const struct cl_model *model, cl_ids nodes)
{
	cl_sym_vec names = { 0 };

	CL_EACH (node, nodes)
		CL_PUSH(names, model->nodes.at[*node].name);
	const struct cl_selector *selector = cl_selector_of("@name", CL_IN, CL_SYMS(names));

	CL_VEC_FREE(names);
	return selector;
}

static void
list_runs(struct cl_job_log *log)
{
	struct cl_view view = { .model = log->model, .observed = true };

	CL_EACH (job, log->model->jobs) {
		struct cl_job_times times = cl_job_times_of(&view, job);

		if (job->removed || !cl_is_waiting(job) || times.submit == CL_UNSET ||
		    times.start < times.submit)
			continue;
		if (times.end == CL_UNSET)
			times.end = cl_after(times.start, CL_MAX(job->duration, 0));
		CL_PUSH(log->runs,
		        (struct cl_logged){
				.job = job,
				.id = (cl_id)(job - log->model->jobs.at),
				.submit = times.submit,
				.ready = CL_MIN(CL_MAX(times.submit, job->extra->not_before),
		                                times.start),
				.start = times.start,
				.end = CL_MAX(times.end - times.suspended, times.start),
				.scored = !job->extra->observed->earlier.count });
	}
	cl_sort(log->runs.at, log->runs.count, sizeof(*log->runs.at), by_submit, NULL);
}

static cl_id
root_of(cl_id *joined, cl_id node)
{
	while (joined[node] != node)
		node = joined[node] = joined[joined[node]];
	return node;
}

/* Joins the nodes that meet the requirement, and returns one of them, or CL_NONE. */
static cl_id
join_nodes(const struct cl_model *model, cl_selectors require, cl_id *joined)
{
	cl_id first = CL_NONE;

	for (cl_id id = 0; id < model->nodes.count; id++) {
		struct cl_subject subject = cl_node_subject(&model->nodes.at[id]);

		if (!cl_node_is_up(&model->nodes.at[id]) ||
		    (require.count && !CL_ANY(each, require, cl_selects(*each, &subject))))
			continue;
		first = first == CL_NONE ? id : first;
		joined[root_of(joined, id)] = root_of(joined, first);
	}
	return first;
}

static void
find_pools(struct cl_job_log *log)
{
	size_t count = log->model->nodes.count;
	cl_id *joined = cl_calloc(count, sizeof(cl_id)), *pool_of = cl_calloc(count, sizeof(cl_id));
	struct cl_map known = { 0 }; /* by constraints: a node + 2 */

	for (cl_id id = 0; id < count; id++)
		joined[id] = id;
	CL_EACH (run, log->runs) {
		uint64_t *node = cl_map_put(&known, run->job->constraints->id);

		if (!*node)
			*node = (cl_id)(join_nodes(log->model, run->job->constraints->require,
			                           joined) +
			                2);
		run->pool = (cl_id)(*node - 2);
	}
	CL_KEEP_IF(run, log->runs, run->pool != CL_NONE);
	CL_EACH (run, log->runs) {
		cl_id *pool = &pool_of[root_of(joined, run->pool)];

		if (!*pool) {
			CL_PUSH(log->pools, (struct cl_log_pool){ 0 });
			*pool = (cl_id)log->pools.count;
		}
		run->pool = *pool - 1;
	}
	for (cl_id id = 0; id < count; id++)
		if (pool_of[root_of(joined, id)])
			CL_PUSH(log->pools.at[pool_of[root_of(joined, id)] - 1].nodes, id);
	CL_FREE_ALL(joined, pool_of);
	cl_map_free(&known);
}

static cl_qty
capacity_of(const struct cl_model *model, const struct cl_log_pool *pool, size_t resource)
{
	return (cl_qty)CL_MIN(
		CL_SUM(cl_sum, node, pool->nodes, cl_node_amount(model, *node, resource)),
		INT64_C(1) << 60);
}

static void
choose_resource(const struct cl_job_log *log, struct cl_log_pool *pool)
{
	double busiest = 0;

	for (size_t resource = 0; resource < cl_resource_count(); resource++) {
		cl_qty capacity = resource == CL_CPU || cl_resource_is_device(resource)
		                          ? capacity_of(log->model, pool, resource)
		                          : 0;
		double use = capacity ? CL_SUM(double, run, log->runs,
		                               &log->pools.at[run->pool] == pool
		                                       ? (double)cl_job_amount(run->job, resource) *
		                                                 (double)(run->end - run->start)
		                                       : 0) /
		                                (double)capacity
		                      : 0;

		if (use > busiest) {
			busiest = use;
			pool->resource = resource;
			pool->capacity = capacity;
		}
	}
	if (pool->nodes.count < log->model->nodes.count)
		pool->selector = cl_selector_of_nodes(log->model, CL_IDS(pool->nodes));
}

static cl_qty
size_of(const struct cl_job_log *log, const struct cl_logged *run)
{
	const struct cl_log_pool *pool = &log->pools.at[run->pool];
	const struct cl_placement *placement = run->job->extra->observed->placement;

	if (!run->job->constraints->exclusive || !placement)
		return cl_job_amount(run->job, pool->resource);
	return (cl_qty)CL_MIN(CL_SUM(cl_sum, entry, *placement,
	                             cl_node_amount(log->model, entry->node, pool->resource)),
	                      INT64_C(1) << 36);
}

/* Until they are summed, levels are changes, and smallest is the run that begins to wait. */
static void
add_changes(struct cl_job_log *log, const struct cl_logged *run)
{
	struct cl_log_pool *pool = &log->pools.at[run->pool];

	CL_PUSH(pool->levels, (struct cl_level){ run->ready, 0, run->size, run - log->runs.at });
	CL_PUSH(pool->levels, (struct cl_level){ run->start, run->size, -run->size, -1 });
	CL_PUSH(pool->levels, (struct cl_level){ run->end, -run->size, 0, -1 });
}

static void
sum_changes(const struct cl_job_log *log, struct cl_log_pool *pool)
{
	struct cl_level level = { 0 };
	cl_heap waiting = { 0 };
	size_t kept = 0;

	cl_sort(pool->levels.at, pool->levels.count, sizeof(level), by_time, NULL);
	CL_EACH (change, pool->levels) {
		level.time = change->time;
		level.used += change->used;
		level.wanted += change->wanted;
		if (change->smallest >= 0)
			cl_heap_push(&waiting,
			             (struct cl_heap_item){ .key = change->wanted,
			                                    .id = (cl_id)change->smallest });
		while (waiting.count && log->runs.at[waiting.at[0].id].start <= level.time)
			cl_heap_pop(&waiting);
		level.smallest = waiting.count ? waiting.at[0].key : CL_UNLIMITED;
		kept -= kept && pool->levels.at[kept - 1].time == level.time;
		pool->levels.at[kept++] = level;
	}
	pool->levels.count = kept;
	CL_VEC_FREE(waiting);
}

/* As the jobs that arrive find it. */
static int64_t
mean_depth(const struct cl_job_log *log)
{
	cl_heap starts = { 0 };
	size_t sum = 0;

	CL_EACH (run, log->runs) {
		cl_heap_push(&starts, (struct cl_heap_item){ .key = run->start });
		while (starts.count && starts.at[0].key <= run->submit)
			cl_heap_pop(&starts);
		sum += starts.count;
	}
	CL_VEC_FREE(starts);
	return (int64_t)(sum / CL_MAX(log->runs.count, 1));
}

void
cl_job_log_open(struct cl_job_log *log, const struct cl_model *model)
{
	*log = (struct cl_job_log){ .model = model };
	list_runs(log);
	find_pools(log);
	CL_EACH (pool, log->pools)
		choose_resource(log, pool);
	CL_EACH (run, log->runs) {
		run->size = size_of(log, run);
		add_changes(log, run);
	}
	CL_EACH (pool, log->pools)
		sum_changes(log, pool);
	log->depth = mean_depth(log);
}

void
cl_job_log_close(struct cl_job_log *log)
{
	CL_EACH (pool, log->pools)
		CL_FREE_ALL(pool->nodes.at, pool->levels.at);
	CL_FREE_ALL(log->runs.at, log->pools.at);
}

size_t
cl_level_at(const struct cl_log_pool *pool, cl_time time)
{
	size_t low = 0, high = pool->levels.count;

	while (high - low > 1) {
		size_t middle = (low + high) / 2;

		*(pool->levels.at[middle].time <= time ? &low : &high) = middle;
	}
	return low;
}

void
cl_group_runs(const struct cl_job_log *log, size_t count, cl_sym key, cl_log_groups *groups)
{
	struct cl_map places = { 0 };

	for (cl_id i = 0; i < count; i++) {
		struct cl_subject subject = cl_job_subject(log->runs.at[i].job);
		cl_sym value = cl_subject_value(&subject, key);
		uint64_t *place = cl_map_put(&places, value);

		if (!value)
			continue;
		*place = *place ? *place : groups->count + 1;
		CL_EXTEND(*groups, *place);
		groups->at[*place - 1].key = key;
		groups->at[*place - 1].value = value;
		CL_PUSH(groups->at[*place - 1].runs, i);
	}
	cl_map_free(&places);
}

static int
by_name(const void *a, const void *b)
{
	return strcmp(cl_name(*(const cl_sym *)a), cl_name(*(const cl_sym *)b));
}

static bool
is_same_group(const struct cl_log_group *a, const struct cl_log_group *b)
{
	return a->runs.count == b->runs.count &&
	       memcmp(a->runs.at, b->runs.at, a->runs.count * sizeof(cl_id)) == 0;
}

void
cl_group_by_labels(const struct cl_job_log *log, size_t count, cl_log_groups *groups)
{
	cl_sym_vec keys = { 0 };
	cl_log_groups all = { 0 };

	for (size_t i = 0; i < count; i++)
		CL_EACH (label, log->runs.at[i].job->owner->labels)
			if (keys.count < MOST_LABELS && !cl_syms_have(CL_SYMS(keys), label->key))
				CL_PUSH(keys, label->key);
	CL_SORT(keys, by_name);
	CL_EACH (key, keys)
		cl_group_runs(log, count, *key, &all);
	CL_EACH (group, all)
		if (group->runs.count < SMALL_GROUP || group->runs.count == count ||
		    CL_ANY(other, *groups, is_same_group(group, other)))
			CL_VEC_FREE(group->runs);
		else
			CL_PUSH(*groups, *group);
	CL_FREE_ALL(keys.at, all.at);
}

void
cl_log_groups_free(cl_log_groups *groups)
{
	CL_EACH (group, *groups)
		CL_VEC_FREE(group->runs);
	CL_VEC_FREE(*groups);
}
