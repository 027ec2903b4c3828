/* Taking and releasing holds. */
#include <string.h>

#include "ledger/accounts.h"
#include "ledger/books.h"
#include "ledger/devices.h"
#include "ledger/tally.h"

static void
note_change(cl_ledger *ledger, cl_id node)
{
	struct cl_books *books = ledger->books;

	/* A reader who is further behind than there are nodes may as well look at them all. */
	if (books->journal.count >= 4 * ledger->node_count + 256) {
		size_t dropped = books->journal.count - ledger->node_count;

		memmove(books->journal.at, books->journal.at + dropped,
		        ledger->node_count * sizeof(cl_id));
		books->journal.count -= dropped;
		books->journal_start += dropped;
	}
	CL_PUSH(books->journal, node);
	ledger->nodes.at[node].slack.stamp = 0;
}

bool
cl_changed_nodes(const cl_ledger *ledger, uint64_t *seen, cl_ids *changed)
{
	const struct cl_books *books = ledger->books;
	uint64_t from = *seen;

	*seen = books->journal_start + books->journal.count;
	if (from < books->journal_start || *seen - from > ledger->node_count)
		return false;
	changed->count = *seen - from;
	changed->at = changed->count ? books->journal.at + (from - books->journal_start) : NULL;
	return true;
}

/* Every counter that follows the holds. */
static inline void
apply(cl_ledger *ledger, const struct cl_hold *hold, int sign)
{
	const struct cl_job *job = cl_job_at(ledger, hold->job);

	ledger->version++;
	cl_accounts_apply(ledger, hold, sign);
	if (hold->node == CL_NONE)
		return;
	if (hold->planned) {
		ledger->last_plan = ledger->planned ? CL_MAX(ledger->last_plan, hold->when.start)
		                                    : hold->when.start;
		ledger->planned += (size_t)sign;
		ledger->nodes.at[hold->node].planned += sign;
		(ledger->nodes.at[hold->node].planned ? cl_bit_set : cl_bit_clear)(
			ledger->planned_nodes.at, hold->node);
	} else {
		cl_columns_apply(ledger, hold, sign);
		note_change(ledger, hold->node);
		if (ledger->unstated[0])
			cl_unstated_apply(ledger, hold, sign);
	}
	if (ledger->nodes.at[hold->node].timeline)
		cl_timeline_apply(ledger, hold, sign);
	if (job->terms->exclusive)
		ledger->exclusive += (size_t)sign;
	if (cl_device_use(job->size) > CL_WHOLE_DEVICES)
		ledger->shared_devices += (size_t)sign;
	if (ledger->tallies->active || job->terms->near.count || job->terms->apart.count)
		cl_tallies_apply(ledger, hold, sign);
}

cl_id
cl_link_hold(cl_ledger *ledger, const struct cl_hold *wanted)
{
	cl_id_vec *unused = &ledger->books->free_holds;
	cl_id id = unused->count ? unused->at[--unused->count] : (cl_id)ledger->holds.count;

	CL_EXTEND(ledger->holds, (size_t)id + 1);
	struct cl_hold *hold = &ledger->holds.at[id];

	*hold = *wanted;
	hold->next_of_job = ledger->first_hold.at[hold->job];
	ledger->first_hold.at[hold->job] = id;
	hold->previous_on_node = hold->next_on_node = CL_NONE;
	if (hold->node != CL_NONE) {
		cl_id *first = &ledger->nodes.at[hold->node].first_hold;

		hold->next_on_node = *first;
		if (*first != CL_NONE)
			ledger->holds.at[*first].previous_on_node = id;
		*first = id;
	}
	if (hold->leaving)
		cl_enrol(ledger->books, &ledger->books->leaving, CL_LEAVING, hold->job);
	apply(ledger, hold, 1);
	return id;
}

void
cl_unlink_hold(cl_ledger *ledger, cl_id id)
{
	struct cl_hold *holds = ledger->holds.at, *hold = &holds[id];
	cl_id *link = &ledger->first_hold.at[hold->job];

	apply(ledger, hold, -1);
	while (*link != id)
		link = &holds[*link].next_of_job;
	*link = hold->next_of_job;
	if (hold->next_on_node != CL_NONE)
		holds[hold->next_on_node].previous_on_node = hold->previous_on_node;
	if (hold->previous_on_node != CL_NONE)
		holds[hold->previous_on_node].next_on_node = hold->next_on_node;
	else if (hold->node != CL_NONE)
		ledger->nodes.at[hold->node].first_hold = hold->next_on_node;
	hold->job = CL_NONE;
	CL_PUSH(ledger->books->free_holds, id);
	ledger->releases++;
}

const struct cl_hold *
cl_hold_on(const cl_ledger *ledger, cl_id job, cl_id node, bool planned)
{
	const struct cl_hold *own = cl_hold_at(ledger, ledger->first_hold.at[job]);

	/* Either list may be long. Walked side by side, the shorter proves that there is none. */
	for (cl_id id = ledger->nodes.at[node].first_hold; own && id != CL_NONE;) {
		const struct cl_hold *hold = cl_hold_at(ledger, id);

		if (hold->job == job && hold->planned == planned)
			return hold;
		if (own->node != node || own->planned != planned)
			own = cl_hold_at(ledger, own->next_of_job);
		id = hold->next_on_node;
	}
	return NULL;
}

/* Returns the job's flags as they were. */
static uint8_t
mark_for_export(cl_ledger *ledger, const struct cl_hold *hold)
{
	uint8_t *flags = &ledger->books->flags.at[hold->job], before = *flags;

	if (hold->node != CL_NONE)
		*flags |= hold->planned ? CL_NEW_PLAN : CL_NEW_PLACEMENT;
	return before;
}

static cl_id
take_logged(cl_ledger *ledger, const struct cl_hold *hold)
{
	uint8_t flags = mark_for_export(ledger, hold);
	cl_id id = cl_link_hold(ledger, hold);

	*(ledger->trials ? &ledger->books->trial_takes : &ledger->settled_takes) +=
		hold->node != CL_NONE;
	if (ledger->trials)
		cl_log(ledger, (struct cl_undo){ id, CL_UNDO_TAKE, flags }, NULL, 0);
	return id;
}

static void
release_logged(cl_ledger *ledger, cl_id id)
{
	const struct cl_hold *hold = cl_hold_at(ledger, id);
	uint8_t flags = mark_for_export(ledger, hold);

	*(ledger->trials ? &ledger->books->trial_releases : &ledger->settled_releases) +=
		hold->node != CL_NONE;
	if (ledger->trials)
		cl_log(ledger, (struct cl_undo){ id, CL_UNDO_RELEASE, flags }, hold, sizeof(*hold));
	cl_unlink_hold(ledger, id);
}

cl_id
cl_take(cl_ledger *ledger, const struct cl_hold *wanted)
{
	struct cl_hold hold = *wanted;

	hold.pays_node =
		hold.node != CL_NONE && !cl_hold_on(ledger, hold.job, hold.node, hold.planned);
	return take_logged(ledger, &hold);
}

void
cl_release(cl_ledger *ledger, cl_id id)
{
	struct cl_hold gone = *cl_hold_at(ledger, id);

	release_logged(ledger, id);
	const struct cl_hold *other =
		gone.pays_node ? cl_hold_on(ledger, gone.job, gone.node, gone.planned) : NULL;

	if (!other)
		return;
	struct cl_hold heir = *other;

	heir.pays_node = true;
	release_logged(ledger, cl_hold_id(ledger, other));
	take_logged(ledger, &heir);
}

void
cl_release_tasks(cl_ledger *ledger, cl_id id, int32_t tasks)
{
	struct cl_hold rest = *cl_hold_at(ledger, id);

	if (tasks >= rest.tasks) {
		cl_release(ledger, id);
		return;
	}
	release_logged(ledger, id);
	rest.tasks -= tasks;
	rest.devices = cl_devices_kept(cl_job_at(ledger, rest.job)->size, rest.devices, rest.tasks);
	take_logged(ledger, &rest);
}

void
cl_release_job(cl_ledger *ledger, cl_id job, bool planned)
{
	for (cl_id id = ledger->first_hold.at[job], next; id != CL_NONE; id = next) {
		next = ledger->holds.at[id].next_of_job;
		if (ledger->holds.at[id].planned == planned)
			release_logged(ledger, id);
	}
}

int64_t
cl_held_tasks(const cl_ledger *ledger, cl_id job, bool planned)
{
	int64_t tasks = 0;

	CL_EACH_JOB_HOLD (hold, ledger, job)
		if (hold->planned == planned && hold->node != CL_NONE && !hold->leaving)
			tasks += hold->tasks;
	return tasks;
}
