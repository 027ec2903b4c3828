#include "sched/slurm/queue.h"

#include "import/slurm/owner.h"
#include "place/pass.h"
#include "sched/slurm/preemptable.h"
#include "sched/slurm/reservation.h"

static struct cl_slurm_entry
entry_of(struct cl_slurm *slurm, cl_id id)
{
	const struct cl_job *job = cl_job_at(slurm->ledger, id);

	return (struct cl_slurm_entry){ .job = id,
		                        .leader = id,
		                        .partition = cl_slurm_partitions_of(slurm, id).at,
		                        .owner = job->owner,
		                        .priority = job->priority };
}

/* Jobs in a reservation go first, and then those of higher partition tiers. */
static int
compare_classes(const struct cl_slurm_entry *a, const struct cl_slurm_entry *b,
                struct cl_slurm *slurm)
{
	int reserved = !(a->magnet || cl_slurm_reservation_of(slurm, a->job)) -
	               !(b->magnet || cl_slurm_reservation_of(slurm, b->job));

	return reserved ? reserved : CL_COMPARE(b->partition->tier, a->partition->tier);
}

/* Slurm submits a requeued job anew. */
static cl_time
submit_of(const struct cl_job *job)
{
	size_t count = job->extra->evictions.count;

	return count ? CL_MAX(job->submit, job->extra->evictions.at[count - 1].time) : job->submit;
}

static int
compare_entries(const void *first, const void *second, void *context)
{
	const struct cl_slurm_entry *a = first, *b = second;
	struct cl_slurm *slurm = context;
	cl_time submit = submit_of(cl_job_at(slurm->ledger, a->job)),
		other = submit_of(cl_job_at(slurm->ledger, b->job));
	int order = compare_classes(a, b, slurm);

	return order                        ? order
	       : a->priority != b->priority ? CL_COMPARE(b->priority, a->priority)
	       : submit != other            ? CL_COMPARE(submit, other)
	       : a->leader != b->leader     ? CL_COMPARE(a->leader, b->leader)
	                                    : CL_COMPARE(a->choice, b->choice);
}

static int
compare_jobs(const void *first, const void *second, void *context)
{
	struct cl_slurm_entry a = entry_of(context, *(const cl_id *)first),
			      b = entry_of(context, *(const cl_id *)second);

	return compare_classes(&a, &b, context);
}

void
cl_slurm_order(void *config, const struct cl_run *run)
{
	cl_ids queue = cl_queue(run->ledger);
	struct cl_slurm slurm = { .ledger = run->ledger, .config = config };
	cl_id_vec order = { 0 };
	struct cl_slurm_entry last = { 0 };
	size_t sorted = 0;

	for (; sorted < queue.count; sorted++) {
		struct cl_slurm_entry entry = entry_of(&slurm, queue.at[sorted]);

		if (sorted && compare_classes(&last, &entry, &slurm) > 0)
			break;
		last = entry;
	}
	bool preempts = slurm.config->preemption.is_on && slurm.config->preemption.by_qos;

	if (sorted < queue.count || preempts) {
		CL_APPEND(order, queue);
		cl_sort(order.at, order.count, sizeof(cl_id), compare_jobs, &slurm);
		if (preempts)
			cl_slurm_put_preemptors_first(&slurm, &order);
		cl_rank(run->ledger, CL_IDS(order));
	}
	CL_VEC_FREE(order);
	cl_slurm_close(&slurm);
}

static bool
are_siblings(const struct cl_job *a, const struct cl_job *b)
{
	const char *name = cl_name(a->name), *mark = strrchr(name, '_');

	return mark && a->request == b->request && a->constraints == b->constraints &&
	       a->tasks == b->tasks && a->time_limit == b->time_limit &&
	       a->estimate == b->estimate &&
	       strncmp(name, cl_name(b->name), (size_t)(mark + 1 - name)) == 0;
}

bool
cl_slurm_same_array(const struct cl_slurm *slurm, const struct cl_slurm_entry *a,
                    const struct cl_slurm_entry *b)
{
	return a->job != CL_NONE && b->job != CL_NONE && a->owner == b->owner &&
	       a->magnet == b->magnet &&
	       are_siblings(cl_job_at(slurm->ledger, a->job), cl_job_at(slurm->ledger, b->job));
}

static bool
has_lists(struct cl_slurm *slurm, cl_id job)
{
	return cl_slurm_partitions_of(slurm, job).count > 1 ||
	       cl_slurm_job_desc(slurm->config, job)->qos_list ||
	       CL_ANY(reservation, slurm->ledger->model->reservations,
	              cl_slurm_attracts(slurm, reservation, job));
}

/* The usual pass takes a job once, a gang as one, and a requeued job in its old place. */
static bool
is_listed(struct cl_slurm *slurm, cl_id id)
{
	const struct cl_job *job = cl_job_at(slurm->ledger, id);

	return job->gang != CL_NONE || submit_of(job) != job->submit || has_lists(slurm, id);
}

static int
compare_qos(const void *first, const void *second, void *all)
{
	return CL_COMPARE(cl_slurm_scope(all, *(const cl_sym *)second)->priority,
	                  cl_slurm_scope(all, *(const cl_sym *)first)->priority);
}

/*
 * The QoS whose priority an entry has. In one partition all have the first's. So has a QoS of
 * priority 0, until priorities are worked out again after five minutes.
 */
static cl_sym
weighed_qos(struct cl_slurm *slurm, cl_id job, cl_sym first, cl_sym own)
{
	bool is_new = cl_job_at(slurm->ledger, job)->submit > slurm->ledger->now - 300 * CL_SECOND;

	return cl_slurm_partitions_of(slurm, job).count == 1 ||
	                       (is_new && cl_slurm_scope(&slurm->config->qos, own)->priority == 0)
	               ? first
	               : own;
}

/* Adds the entry as it is, and again for each reservation that attracts its job. */
static void
add_magnets(struct cl_slurm *slurm, struct cl_slurm_entry *entry)
{
	entry->choice++;
	entry->magnet = NULL;
	CL_PUSH(slurm->entries, *entry);
	CL_EACH (reservation, slurm->ledger->model->reservations)
		if (cl_slurm_attracts(slurm, reservation, entry->job)) {
			entry->choice++;
			entry->magnet = reservation;
			CL_PUSH(slurm->entries, *entry);
		}
}

static void
add_choices(struct cl_slurm *slurm, struct cl_slurm_entry entry)
{
	const struct cl_slurm_job_desc *desc = cl_slurm_job_desc(slurm->config, entry.job);
	cl_slurm_partitions partitions = cl_slurm_partitions_of(slurm, entry.job);
	const struct cl_owner *own = entry.owner;
	cl_sym_vec names = { 0 };

	for (const char *rest = cl_name(desc->qos_list); *rest; rest += *rest == ',') {
		CL_PUSH(names, cl_intern_bytes(rest, strcspn(rest, ",")));
		rest += strcspn(rest, ",");
	}
	if (names.count == 0)
		CL_PUSH(names, desc->qos);
	cl_sort(names.at, names.count, sizeof(*names.at), compare_qos, &slurm->config->qos);
	CL_EACH (partition, partitions)
		CL_EACH (qos, names) {
			entry.partition = partition;
			entry.owner = cl_slurm_owner_in(slurm->ledger->model, *own, partition->name,
			                                *qos);
			entry.qos = weighed_qos(slurm, entry.job, names.at[0], *qos);
			add_magnets(slurm, &entry);
		}
	free(names.at);
}

/* Whether the order is by the priorities that the jobs show, and not by those of clprio. */
static bool
shows_priorities(struct cl_slurm *slurm)
{
	const struct cl_slurm_entry *last = NULL;

	CL_EACH (entry, slurm->entries) {
		if (entry->choice > 1)
			continue;
		if (last && last->priority < entry->priority &&
		    compare_classes(last, entry, slurm) == 0)
			return false;
		last = entry;
	}
	return CL_ANY(entry, slurm->entries, entry->priority > 0);
}

/*
 * A job shows the priority of whichever entry was tested last. The others differ from it as the
 * computed ones do from the nearest.
 */
static void
trust_shown_priorities(struct cl_slurm *slurm)
{
	struct cl_slurm_entry *all = slurm->entries.at;

	for (size_t first = 0, end = 0; first < slurm->entries.count; first = end) {
		int64_t shown = cl_job_at(slurm->ledger, all[first].job)->priority;
		int64_t error = shown - all[first].priority;

		for (; end < slurm->entries.count && all[end].job == all[first].job; end++)
			if (llabs(shown - all[end].priority) < llabs(error))
				error = shown - all[end].priority;
		for (size_t i = first; i < end; i++)
			all[i].priority += error;
	}
}

/* Slurm gets the components of a heterogeneous job together, so it has none before the last. */
static bool
is_incomplete(const cl_ledger *ledger, cl_id job)
{
	cl_ids members = cl_group_of(ledger, &job);

	return cl_job_at(ledger, job)->submit <= ledger->now &&
	       CL_ANY(member, members, cl_job_at(ledger, *member)->submit > ledger->now);
}

void
cl_slurm_list_entries(struct cl_slurm *slurm)
{
	cl_ids queue = cl_queue(slurm->ledger);
	cl_id leader = CL_NONE;

	if (slurm->config->tuning.least_priority == 0 &&
	    !CL_ANY(job, queue, is_listed(slurm, *job)))
		return;
	CL_EACH (job, queue) {
		struct cl_slurm_entry entry = entry_of(slurm, *job);

		if (leader == CL_NONE ||
		    !are_siblings(cl_job_at(slurm->ledger, leader), cl_job_at(slurm->ledger, *job)))
			leader = *job;
		entry.leader = leader;
		if (has_lists(slurm, *job))
			add_choices(slurm, entry);
		else
			CL_PUSH(slurm->entries, entry);
	}
	bool is_shown = shows_priorities(slurm);

	cl_slurm_weigh(slurm->config, slurm->ledger, slurm->entries.at, slurm->entries.count);
	if (is_shown)
		trust_shown_priorities(slurm);
	CL_EACH (entry, slurm->entries)
		cl_slurm_job(slurm, entry->job)->priority = entry->priority;
	CL_KEEP_IF(entry, slurm->entries,
	           is_listed(slurm, entry->job) && cl_is_asked(slurm->run, entry->job) &&
	                   !is_incomplete(slurm->ledger, entry->job));
	cl_sort(slurm->entries.at, slurm->entries.count, sizeof(*slurm->entries.at),
	        compare_entries, slurm);
}

struct walk {
	struct cl_slurm *slurm;
	cl_slurm_try *try_entry;
	void *context;
	size_t next; /* of the listed entries */
	bool goes_on;
};

static bool
try_listed(struct walk *walk, const struct cl_slurm_entry *entry)
{
	cl_ledger *ledger = walk->slurm->ledger;
	const struct cl_job *job = cl_job_at(ledger, entry->job);
	const struct cl_owner *own = job->owner;

	if (!cl_is_waiting(job))
		return true;
	cl_slurm_job(walk->slurm, entry->job)->priority = entry->priority;
	if (job->extra->plan || own == entry->owner)
		return cl_slurm_try_by_task(walk->slurm, walk->try_entry, walk->context, entry);
	cl_edit_job(ledger, entry->job)->owner = entry->owner;

	bool goes_on = cl_slurm_try_by_task(walk->slurm, walk->try_entry, walk->context, entry);

	job = cl_job_at(ledger, entry->job);
	if (cl_is_waiting(job) && !job->extra->plan)
		cl_edit_job(ledger, entry->job)->owner = own;
	return goes_on;
}

/* Tries the listed entries that come before that one, or with NULL all that are left. */
static bool
catch_up(struct walk *walk, const struct cl_slurm_entry *before)
{
	struct cl_slurm *slurm = walk->slurm;

	while (walk->goes_on && walk->next < slurm->entries.count &&
	       (!before || compare_entries(&slurm->entries.at[walk->next], before, slurm) < 0)) {
		const struct cl_slurm_entry *entry = &slurm->entries.at[walk->next++];

		slurm->attracted = entry->magnet ? entry : NULL;
		walk->goes_on = try_listed(walk, entry);
		slurm->attracted = NULL;
	}
	return walk->goes_on;
}

static bool
try_job(struct cl_pass *pass, cl_id job)
{
	struct walk *walk = pass->context;
	struct cl_slurm_entry entry = entry_of(walk->slurm, job);

	if (walk->slurm->entries.count > 0) {
		if (is_listed(walk->slurm, job))
			return true;
		entry.priority = cl_slurm_job(walk->slurm, job)->priority;
	}
	walk->goes_on = catch_up(walk, &entry) &&
	                cl_slurm_try_by_task(walk->slurm, walk->try_entry, walk->context, &entry);
	return walk->goes_on;
}

void
cl_slurm_walk(struct cl_slurm *slurm, cl_slurm_try *try_entry, void *context)
{
	struct walk walk = { slurm, try_entry, context, .goes_on = true };

	cl_run_pass(&(struct cl_pass){ .placer = slurm->run->placer,
	                               .jobs = slurm->run->jobs,
	                               .keep_plans = true,
	                               .try_job = try_job,
	                               .context = &walk });
	catch_up(&walk, NULL);
}
