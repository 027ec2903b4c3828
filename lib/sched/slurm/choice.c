/* What the searches share, and those that know no topology. */
#include "sched/slurm/choice.h"

void
cl_slurm_take(struct cl_slurm_choice *choice, struct cl_slurm_avail_node *candidate)
{
	candidate->is_open = false;
	candidate->is_taken = true;
	choice->left.nodes--;
	choice->left.least_nodes--;
	/* Each node that is still to come needs a task. */
	candidate->given = CL_MAX(
		CL_MIN(candidate->tasks, choice->left.tasks - CL_MAX(choice->left.nodes, 0)), 1);
	choice->left.tasks -= candidate->given;
}

bool
cl_slurm_wants_more(const struct cl_slurm_choice *choice)
{
	return choice->left.nodes > 0 || (choice->left.tasks > 0 && !choice->left.is_exact);
}

bool
cl_slurm_is_enough(const struct cl_slurm_choice *choice, int64_t nodes, int64_t tasks)
{
	return nodes >= choice->left.least_nodes && tasks >= choice->left.tasks;
}

void
cl_slurm_take_leaf(struct cl_slurm_choice *choice, cl_id leaf)
{
	CL_EACH (candidate, choice->candidates)
		if (candidate->is_open && candidate->leaf == leaf && cl_slurm_wants_more(choice))
			cl_slurm_take(choice, candidate);
}

bool
cl_slurm_take_lightest(struct cl_slurm_choice *choice)
{
	int64_t weight = INT64_MIN, nodes = 0, tasks = 0;

	while (nodes < choice->left.nodes || tasks < choice->left.tasks) {
		int64_t next = INT64_MAX;

		CL_EACH (each, choice->candidates)
			if (each->is_open && each->weight > weight)
				next = CL_MIN(next, each->weight);
		if (next == INT64_MAX)
			break;
		weight = next;
		CL_EACH (each, choice->candidates)
			if (each->is_open && each->weight == weight) {
				nodes++;
				tasks += each->tasks;
			}
	}
	if (!cl_slurm_is_enough(choice, nodes, tasks))
		return false;
	CL_EACH (each, choice->candidates) {
		if (each->is_open && each->weight < weight)
			cl_slurm_take(choice, each);
		each->is_open &= each->weight == weight;
	}
	return true;
}

static enum cl_slurm_found
conclude(const struct cl_slurm_choice *choice)
{
	return cl_slurm_is_enough(choice, 0, 0) ? CL_SLURM_FOUND : CL_SLURM_NO_FIT;
}

/* Neighbouring candidates of one weight, or of any for a contiguous job. */
struct row {
	struct cl_slurm_avail_node *at;
	size_t count;
	int64_t weight, tasks;
	cl_sum cpus;
};

static bool
holds_job(const struct cl_slurm_choice *choice, const struct row *row)
{
	return cl_slurm_is_enough(choice, (int64_t)row->count, row->tasks);
}

/* The lightest; then the smallest that is enough, unless one that is not has more CPUs. */
static bool
is_better(const struct cl_slurm_choice *choice, const struct row *row, const struct row *best)
{
	bool is_first_to_hold = holds_job(choice, row) && !holds_job(choice, best);

	if (row->weight != best->weight)
		return row->weight < best->weight ||
		       (is_first_to_hold && choice->wishes.is_contiguous);
	return is_first_to_hold ||
	       (holds_job(choice, row) ? row->cpus < best->cpus : row->cpus > best->cpus);
}

/* The tightest node that can finish the job, or else the row from its start. */
static void
take_row(struct cl_slurm_choice *choice, const struct row *row)
{
	struct cl_slurm_avail_node *tightest = NULL;

	CL_EACH (each, *row)
		if (choice->left.nodes <= 1 && each->tasks >= choice->left.tasks &&
		    (!tightest || each->cpus < tightest->cpus))
			tightest = each;
	CL_EACH (each, *row)
		if ((!tightest || each == tightest) && cl_slurm_wants_more(choice))
			cl_slurm_take(choice, each);
}

enum cl_slurm_found
cl_slurm_search_rows(struct cl_slurm_choice *choice)
{
	bool is_contiguous = choice->wishes.is_contiguous, is_stuck = false;
	CL_VEC(struct row) rows = { 0 };

	CL_RESERVE(rows, choice->candidates.count);
	CL_EACH (own, choice->candidates) {
		if (rows.count == 0 || own[-1].node + 1 != own->node ||
		    (own[-1].weight != own->weight && !is_contiguous))
			CL_PUSH(rows, (struct row){ .at = own });

		struct row *row = &rows.at[rows.count - 1];

		row->count++;
		row->weight = own->weight;
		row->tasks += own->tasks;
		row->cpus += own->cpus;
	}
	while (cl_slurm_wants_more(choice) && !is_stuck) {
		struct row *best = NULL;

		CL_EACH (row, rows)
			if (row->count > 0 && (!best || is_better(choice, row, best)))
				best = row;
		is_stuck = !best || (is_contiguous && !holds_job(choice, best));
		if (!is_stuck) {
			take_row(choice, best);
			best->count = 0;
		}
	}
	bool may_fit =
		is_contiguous &&
		CL_ANY(row, rows, cl_slurm_is_enough(choice, (int64_t)row->count, row->tasks));

	CL_VEC_FREE(rows);
	return conclude(choice) != CL_SLURM_FOUND && may_fit ? CL_SLURM_RETRY : conclude(choice);
}

enum cl_slurm_found
cl_slurm_search_least_loaded(struct cl_slurm_choice *choice)
{
	while (cl_slurm_wants_more(choice)) {
		struct cl_slurm_avail_node *best = NULL;

		CL_EACH (each, choice->candidates)
			if (each->is_open &&
			    (!best || each->weight < best->weight ||
			     (each->weight == best->weight && each->free_share > best->free_share)))
				best = each;
		if (!best)
			break;
		cl_slurm_take(choice, best);
	}
	return conclude(choice);
}

enum cl_slurm_found
cl_slurm_search_from_end(struct cl_slurm_choice *choice)
{
	struct cl_slurm_avail_node *last = choice->candidates.at;

	CL_EACH (each, choice->candidates)
		last = each->weight <= last->weight ? each : last;
	cl_slurm_take(choice, last);
	return conclude(choice);
}
