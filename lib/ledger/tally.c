#include "ledger/tally.h"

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
has_job(const struct cl_tally_group *group, const struct cl_job *job)
{
	return !group->personal || cl_selects_running(group->match, job);
}

static void
add_tasks(struct cl_tally *tally, const struct cl_hold *hold, int sign)
{
	cl_id domain = tally->domains->of[hold->node];

	if (domain == CL_NONE || (tally->key.skip_leaving && hold->leaving) ||
	    (tally->key.on && !cl_bit(tally->key.on->bits, hold->node)))
		return;
	uint64_t *index = cl_map_put(&tally->index, domain);

	if (!*index) {
		CL_PUSH(tally->entries, (struct cl_tally_entry){ domain, 0 });
		*index = tally->entries.count;
	}
	int64_t *tasks = &tally->entries.at[*index - 1].tasks;

	tally->occupied -= *tasks > 0;
	*tasks += (int64_t)sign * hold->tasks;
	tally->occupied += *tasks > 0;
	tally->least = -1;
}

static void
follow(struct cl_tally *tally, const struct cl_hold *hold, int sign)
{
	if (hold->planned)
		tally->planned += (size_t)sign;
	else
		add_tasks(tally, hold, sign);
}

/* Counts the group's holds that meet the window or, without one, starts following them. */
static void
count_group(const cl_ledger *ledger, const struct cl_tally_group *group, struct cl_tally *tally,
            const struct cl_window *window)
{
	const struct cl_groups *groups = ledger->tallies->groups;

	CL_EACH (member, group->members)
		for (cl_id id = cl_groups_first_hold(groups, group->part, *member); id != CL_NONE;
		     id = cl_groups_next_hold(groups, group->part, id)) {
			const struct cl_hold *hold = cl_hold_at(ledger, id);

			if (!has_job(group, cl_job_at(ledger, hold->job)))
				continue;
			if (!window)
				follow(tally, hold, 1);
			else if (cl_hold_meets(hold, *window))
				add_tasks(tally, hold, 1);
		}
}

static struct cl_groups *
activate(cl_ledger *ledger)
{
	struct cl_tallies *tallies = ledger->tallies;

	if (tallies->active)
		return tallies->groups;
	tallies->active = true;
	tallies->groups = cl_groups_open();
	CL_EACH (hold, ledger->holds)
		if (hold->job != CL_NONE && hold->node != CL_NONE)
			cl_groups_chain(tallies->groups, cl_job_at(ledger, hold->job),
			                cl_hold_id(ledger, hold), 1);
	return tallies->groups;
}

static struct cl_tally *
new_tally(cl_ledger *ledger, struct cl_tally_key key)
{
	struct cl_tally *tally = cl_alloc(1, sizeof(*tally));

	tally->key = key;
	tally->least = -1;
	tally->domains = cl_domains_of(ledger, key.by);
	tally->eligible = key.on ? cl_domains_among(ledger, tally->domains, key.on->bits)
	                         : tally->domains->count;
	return tally;
}

static struct cl_tally *
present_tally(cl_ledger *ledger, struct cl_tally_group *group, struct cl_tally_key key)
{
	CL_EACH (known, group->tallies)
		if ((*known)->key.on == key.on && (*known)->key.by == key.by &&
		    (*known)->key.skip_leaving == key.skip_leaving)
			return *known;
	struct cl_tally *tally = new_tally(ledger, key);

	count_group(ledger, group, tally, NULL);
	if (!group->tallies.count)
		CL_PUSH(ledger->tallies->counted, group);
	CL_PUSH(group->tallies, tally);
	return tally;
}

static const struct cl_tally *
tally_of(cl_ledger *ledger, struct cl_tally_group *group, struct cl_tally_key key,
         struct cl_window window)
{
	struct cl_tally *present = present_tally(ledger, group, key);

	if (!window.planned && !present->planned)
		return present;
	if (!present->timed)
		present->timed = new_tally(ledger, key);
	struct cl_tally *timed = present->timed;

	if (timed->version == ledger->version && timed->window.planned == window.planned &&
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

const struct cl_tally *
cl_tally_matching(cl_ledger *ledger, const struct cl_selector *match, struct cl_tally_key key,
                  struct cl_window window)
{
	return tally_of(ledger, cl_group_matching(activate(ledger), match), key, window);
}

const struct cl_tally *
cl_tally_carriers(cl_ledger *ledger, const struct cl_carried *carried, struct cl_window window)
{
	return tally_of(ledger, carried->carriers, (struct cl_tally_key){ .by = carried->term.by },
	                window);
}

cl_carried_terms
cl_terms_aimed_at(cl_ledger *ledger, cl_id id)
{
	struct cl_tallies *tallies = ledger->tallies;
	const struct cl_job *job = cl_job_at(ledger, id);

	tallies->aimed.count = 0;
	if (tallies->carrying) {
		const cl_group_vec *groups = cl_groups_of(activate(ledger), job, CL_BY_OWNER);

		CL_EACH (group, *groups)
			if ((*group)->aimed.count && has_job(*group, job))
				CL_EACH (carried, (*group)->aimed)
					CL_PUSH(tallies->aimed, *carried);
	}
	return (cl_carried_terms){ tallies->aimed.at, tallies->aimed.count };
}

int64_t
cl_tally_at(const struct cl_tally *tally, cl_id node)
{
	cl_id domain = tally->domains->of[node];
	const uint64_t *index = domain == CL_NONE ? NULL : cl_map_get(&tally->index, domain);

	return index ? tally->entries.at[*index - 1].tasks : 0;
}

void
cl_tally_remove_occupied(const cl_ledger *ledger, const struct cl_tally *tally, uint64_t *nodes)
{
	CL_EACH (entry, tally->entries)
		if (entry->tasks)
			cl_domain_remove(ledger, tally->domains, entry->domain, nodes);
}

int64_t
cl_tally_least(const struct cl_tally *tally)
{
	if (tally->occupied < tally->eligible || !tally->entries.count)
		return 0;
	if (tally->least < 0) {
		int64_t least = INT64_MAX;

		CL_EACH (entry, tally->entries)
			least = CL_MIN(least, entry->tasks);
		/* A cache, which changes nothing that a reader sees. */
		((struct cl_tally *)(uintptr_t)tally)->least = least;
	}
	return tally->least;
}

void
cl_tallies_apply(cl_ledger *ledger, const struct cl_hold *hold, int sign)
{
	struct cl_tallies *tallies = ledger->tallies;
	const struct cl_job *job = cl_job_at(ledger, hold->job);

	if (job->terms->near.count || job->terms->apart.count)
		tallies->carrying += (size_t)sign;
	if (!tallies->active)
		return;
	cl_groups_chain(tallies->groups, job, cl_hold_id(ledger, hold), sign);
	for (enum cl_grouped_part part = 0; part < CL_GROUPED_PARTS; part++) {
		const cl_group_vec *groups = cl_groups_of(tallies->groups, job, part);

		CL_EACH (group, *groups)
			if ((*group)->tallies.count && has_job(*group, job))
				CL_EACH (tally, (*group)->tallies)
					follow(*tally, hold, sign);
	}
}

static void
free_tally(struct cl_tally *tally)
{
	if (!tally)
		return;
	free(tally->entries.at);
	cl_map_free(&tally->index);
	free(tally);
}

void
cl_tallies_forget(cl_ledger *ledger)
{
	CL_EACH (group, ledger->tallies->counted) {
		CL_EACH (tally, (*group)->tallies) {
			free_tally((*tally)->timed);
			free_tally(*tally);
		}
		(*group)->tallies.count = 0;
	}
	ledger->tallies->counted.count = 0;
}

void
cl_tallies_open(cl_ledger *ledger)
{
	ledger->tallies = cl_alloc(1, sizeof(*ledger->tallies));
}

void
cl_tallies_close(cl_ledger *ledger)
{
	cl_tallies_forget(ledger);
	if (ledger->tallies->groups)
		cl_groups_close(ledger->tallies->groups);
	free(ledger->tallies->counted.at);
	free(ledger->tallies->aimed.at);
	free(ledger->tallies);
}
