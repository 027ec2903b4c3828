#include "ledger/domain_counts.h"

#include "ledger/groups.h"

bool
cl_selects_running(const struct cl_selector *match, const struct cl_job *job)
{
	static cl_sym running;
	struct cl_subject subject = cl_job_subject(job);

	if (!running)
		running = cl_intern(cl_state_names[CL_RUNNING]);
	subject.state = running;
	return cl_selects(match, &subject);
}

static bool
has_job(const struct cl_domain_counts_group *group, const struct cl_job *job)
{
	return !group->personal || cl_selects_running(group->match, job);
}

static void
add_tasks(struct cl_domain_counts *counts, const struct cl_alloc *alloc, int sign)
{
	cl_id domain = counts->domains->of[alloc->node];

	if (domain == CL_NONE || (counts->key.skip_leaving && alloc->leaving) ||
	    (counts->key.on && !cl_bit(counts->key.on->bits, alloc->node)))
		return;
	uint64_t *index = cl_map_put(&counts->index, domain);

	if (!*index) {
		CL_PUSH(counts->entries, (struct cl_domain_count){ domain, 0 });
		*index = counts->entries.count;
	}
	int64_t *tasks = &counts->entries.at[*index - 1].tasks;

	counts->occupied -= *tasks > 0;
	*tasks += (int64_t)sign * alloc->tasks;
	counts->occupied += *tasks > 0;
	counts->least = -1;
}

static void
follow(struct cl_domain_counts *counts, const struct cl_alloc *alloc, int sign)
{
	if (alloc->planned)
		counts->planned += (size_t)sign;
	else
		add_tasks(counts, alloc, sign);
}

/* Counts the group's allocations that meet the window or, without one, starts following them. */
static void
count_group(const cl_ledger *ledger, const struct cl_domain_counts_group *group,
            struct cl_domain_counts *counts, const struct cl_window *window)
{
	const struct cl_groups *groups = ledger->counters->groups;

	CL_EACH (member, group->members)
		for (cl_id id = cl_groups_first_alloc(groups, group->part, *member); id != CL_NONE;
		     id = cl_groups_next_alloc(groups, group->part, id)) {
			const struct cl_alloc *alloc = cl_alloc_at(ledger, id);

			if (!has_job(group, cl_job_at(ledger, alloc->job)))
				continue;
			if (!window)
				follow(counts, alloc, 1);
			else if (cl_alloc_meets(alloc, *window))
				add_tasks(counts, alloc, 1);
		}
}

static struct cl_groups *
activate(cl_ledger *ledger)
{
	struct cl_counters *counters = ledger->counters;

	if (counters->active)
		return counters->groups;
	counters->active = true;
	counters->groups = cl_groups_open();
	CL_EACH (alloc, ledger->allocs)
		if (alloc->job != CL_NONE && alloc->node != CL_NONE)
			cl_groups_chain(counters->groups, cl_job_at(ledger, alloc->job),
			                cl_alloc_id(ledger, alloc), 1);
	return counters->groups;
}

static struct cl_domain_counts *
new_domain_counts(cl_ledger *ledger, struct cl_domain_counts_key key)
{
	struct cl_domain_counts *counts = cl_calloc(1, sizeof(*counts));

	counts->key = key;
	counts->least = -1;
	counts->domains = cl_domains_of(ledger, key.by);
	counts->eligible = key.on ? cl_domains_among(ledger, counts->domains, key.on->bits)
	                          : counts->domains->count;
	return counts;
}

static struct cl_domain_counts *
present_domain_counts(cl_ledger *ledger, struct cl_domain_counts_group *group,
                      struct cl_domain_counts_key key)
{
	CL_EACH (known, group->counters)
		if ((*known)->key.on == key.on && (*known)->key.by == key.by &&
		    (*known)->key.skip_leaving == key.skip_leaving)
			return *known;
	struct cl_domain_counts *counts = new_domain_counts(ledger, key);

	count_group(ledger, group, counts, NULL);
	if (!group->counters.count)
		CL_PUSH(ledger->counters->counted, group);
	CL_PUSH(group->counters, counts);
	return counts;
}

static const struct cl_domain_counts *
domain_counts_of(cl_ledger *ledger, struct cl_domain_counts_group *group,
                 struct cl_domain_counts_key key, struct cl_window window)
{
	struct cl_domain_counts *present = present_domain_counts(ledger, group, key);

	if (CL_CACHING && !window.planned && !present->planned)
		return present;
	if (!present->timed)
		present->timed = new_domain_counts(ledger, key);
	struct cl_domain_counts *timed = present->timed;

	if (cl_is_current(ledger, timed->version) && timed->window.planned == window.planned &&
	    timed->window.span.start == window.span.start &&
	    timed->window.span.end == window.span.end)
		return timed;
	timed->version = ledger->version;
	timed->window = window;
	timed->entries.count = timed->occupied = 0;
	timed->least = -1;
	cl_map_clear(&timed->index);
	count_group(ledger, group, timed, &window);
	return timed;
}

const struct cl_domain_counts *
cl_domain_counts_matching(cl_ledger *ledger, const struct cl_selector *match,
                          struct cl_domain_counts_key key, struct cl_window window)
{
	return domain_counts_of(ledger, cl_group_matching(activate(ledger), match), key, window);
}

const struct cl_domain_counts *
cl_domain_counts_carriers(cl_ledger *ledger, const struct cl_carried *carried,
                          struct cl_window window)
{
	return domain_counts_of(ledger, carried->carriers,
	                        (struct cl_domain_counts_key){ .by = carried->term.by }, window);
}

cl_carried_terms
cl_terms_aimed_at(cl_ledger *ledger, cl_id id)
{
	struct cl_counters *counters = ledger->counters;
	const struct cl_job *job = cl_job_at(ledger, id);

	counters->aimed.count = 0;
	if (counters->carrying) {
		const cl_group_vec *groups = cl_groups_of(activate(ledger), job, CL_BY_OWNER);

		CL_EACH (group, *groups)
			if ((*group)->aimed.count && has_job(*group, job))
				CL_APPEND(counters->aimed, (*group)->aimed);
	}
	return (cl_carried_terms){ counters->aimed.at, counters->aimed.count };
}

int64_t
cl_domain_count_at(const struct cl_domain_counts *counts, cl_id node)
{
	cl_id domain = counts->domains->of[node];
	const uint64_t *index = domain == CL_NONE ? NULL : cl_map_get(&counts->index, domain);

	return index ? counts->entries.at[*index - 1].tasks : 0;
}

void
cl_domain_counts_remove_occupied(const cl_ledger *ledger, const struct cl_domain_counts *counts,
                                 uint64_t *nodes)
{
	CL_EACH (entry, counts->entries)
		if (entry->tasks)
			cl_domain_remove(ledger, counts->domains, entry->domain, nodes);
}

int64_t
cl_domain_counts_least(const struct cl_domain_counts *counts)
{
	if (counts->occupied < counts->eligible || !counts->entries.count)
		return 0;
	if (counts->least < 0) {
		int64_t least = INT64_MAX;

		CL_EACH (entry, counts->entries)
			least = CL_MIN(least, entry->tasks);
		/* A cache, which changes nothing that a reader sees. */
		((struct cl_domain_counts *)(uintptr_t)counts)->least = least;
	}
	return counts->least;
}

void
cl_counters_apply(cl_ledger *ledger, const struct cl_alloc *alloc, int sign)
{
	struct cl_counters *counters = ledger->counters;
	const struct cl_job *job = cl_job_at(ledger, alloc->job);

	if (job->constraints->near.count || job->constraints->apart.count)
		counters->carrying += (size_t)sign;
	if (!counters->active)
		return;
	cl_groups_chain(counters->groups, job, cl_alloc_id(ledger, alloc), sign);
	for (enum cl_grouped_part part = 0; part < CL_GROUPED_PARTS; part++) {
		const cl_group_vec *groups = cl_groups_of(counters->groups, job, part);

		CL_EACH (group, *groups)
			if ((*group)->counters.count && has_job(*group, job))
				CL_EACH (counts, (*group)->counters)
					follow(*counts, alloc, sign);
	}
}

static void
free_domain_counts(struct cl_domain_counts *counts)
{
	if (!counts)
		return;
	free(counts->entries.at);
	cl_map_free(&counts->index);
	free(counts);
}

void
cl_counters_forget(cl_ledger *ledger)
{
	CL_EACH (group, ledger->counters->counted) {
		CL_EACH (counts, (*group)->counters) {
			free_domain_counts((*counts)->timed);
			free_domain_counts(*counts);
		}
		(*group)->counters.count = 0;
	}
	ledger->counters->counted.count = 0;
}

void
cl_counters_open(cl_ledger *ledger)
{
	ledger->counters = cl_calloc(1, sizeof(*ledger->counters));
}

void
cl_counters_close(cl_ledger *ledger)
{
	cl_counters_forget(ledger);
	if (ledger->counters->groups)
		cl_groups_close(ledger->counters->groups);
	CL_FREE_ALL(ledger->counters->counted.at, ledger->counters->aimed.at, ledger->counters);
}
