#include "sched/slurm/licenses.h"

#include "import/slurm/values.h"
#include "rules/quota_or_limit.h"
#include "sched/slurm/reservation.h"

/* Each is enough for the job by itself. */
struct choices {
	cl_amounts at[16];
	size_t count;
};

/* NULL if the resource is no license, or its count is unknown. */
static const struct cl_limit *
limit_on(const struct cl_slurm *slurm, size_t resource)
{
	const struct cl_model *model = slurm->ledger->model;
	cl_id id = cl_model_find(model, CL_KIND_LIMIT, cl_sym_find(cl_resource_name(resource)));

	return id != CL_NONE && cl_slurm_limit_of(&model->limits.at[id]).is_license
	               ? &model->limits.at[id]
	               : NULL;
}

bool
cl_slurm_is_license(const cl_ledger *ledger, const struct cl_cause *cause)
{
	return cause->rule == CL_RULE_LIMIT && cause->kind == CL_OVER_MAX &&
	       cl_slurm_limit_of(cl_limit_at(ledger, cl_shortfall_of(ledger, cause).limit))
	               .is_license;
}

/* The job's charges, with each of its alternatives in turn if it still waits. */
static struct choices
choices_of(const struct cl_slurm *slurm, cl_id id)
{
	const struct cl_job *job = cl_job_at(slurm->ledger, id);
	const char *list =
		cl_is_waiting(job) ? cl_slurm_job_desc(slurm->config, id)->licenses : NULL;
	cl_amounts others = job->request->charges;
	struct choices choices;

	choices.at[0] = others;
	choices.count = !list;
	CL_EACH (charge, job->request->charges)
		if (list && cl_starts_with(cl_resource_name(charge->resource), "license/"))
			others = cl_amounts_with(others, charge->resource, CL_UNSET);
	for (cl_sym one;
	     choices.count < CL_COUNT(choices.at) && (one = slurm_next_item(&list, "|"));) {
		choices.at[choices.count] = others;
		slurm_licenses(cl_name(one), &choices.at[choices.count++]);
	}
	return choices;
}

static cl_sum
held_after(const cl_ledger *ledger, size_t resource, cl_time gone)
{
	struct cl_map seen = { 0 };
	cl_sum held = 0;

	CL_EACH (alloc, ledger->allocs) {
		if (alloc->job == CL_NONE || alloc->node == CL_NONE || alloc->planned ||
		    alloc->when.end <= gone)
			continue;

		cl_qty amount =
			cl_amount_or(cl_job_at(ledger, alloc->job)->request->charges, resource, 0);

		if (amount && !(*cl_map_put(&seen, alloc->job))++)
			held += amount;
	}
	cl_map_free(&seen);
	return held;
}

/* Slurm takes off all that a reservation has, though its jobs' licenses are counted as used too. */
static bool
is_free(const struct cl_slurm *slurm, cl_id job, const struct cl_amount *wish, cl_time start,
        cl_time gone)
{
	const struct cl_limit *limit = limit_on(slurm, wish->resource);

	if (!limit)
		return true;

	cl_sum needed = wish->value + held_after(slurm->ledger, wish->resource, gone);

	CL_EACH (reservation, slurm->ledger->model->reservations)
		if (reservation != cl_slurm_reservation_of(slurm, job) &&
		    cl_slurm_runs_into(slurm, reservation, job, start))
			needed += cl_amount_or(reservation->charges, wish->resource, 0);
	return needed <= cl_amount_or(limit->max, wish->resource, CL_UNLIMITED);
}

static const cl_amounts *
first_free(const struct cl_slurm *slurm, cl_id job, const struct choices *choices, cl_time start,
           cl_time gone)
{
	return CL_FIND(choice, *choices,
	               CL_ALL(wish, *choice, is_free(slurm, job, wish, start, gone)));
}

void
cl_slurm_choose_license(struct cl_slurm *slurm, cl_id id)
{
	const struct cl_job *job = cl_job_at(slurm->ledger, id);

	if (!cl_slurm_job_desc(slurm->config, id)->licenses || job->state != CL_QUEUED ||
	    job->extra->plan)
		return;

	struct choices choices = choices_of(slurm, id);
	const cl_amounts *choice = first_free(slurm, id, &choices, slurm->ledger->now, CL_UNSET);
	struct cl_request request = *job->request;

	if (!choice || choice->at == request.charges.at)
		return;
	request.charges = *choice;
	cl_edit_job(slurm->ledger, id)->request = cl_request_share(request);
}

bool
cl_slurm_has_licenses(struct cl_slurm *slurm, cl_id job, cl_time start, cl_time gone)
{
	struct choices choices = choices_of(slurm, job);

	return first_free(slurm, job, &choices, start, gone);
}

cl_id_vec
cl_slurm_lacking_licenses(struct cl_slurm *slurm, cl_id job)
{
	struct choices choices = choices_of(slurm, job);
	cl_id_vec lacking = { 0 };

	if (first_free(slurm, job, &choices, slurm->ledger->now, CL_UNSET))
		return lacking;
	CL_EACH (choice, choices)
		CL_EACH (wish, *choice)
			if (!is_free(slurm, job, wish, slurm->ledger->now, CL_UNSET))
				CL_PUSH(lacking, (cl_id)wish->resource);
	return lacking;
}

/* From 23.02 on they are tested with the nodes, and a limit on amounts has the last word. */
struct cl_slurm_refusal
cl_slurm_test_licenses(struct cl_slurm *slurm, cl_id job, struct cl_slurm_refusal other)
{
	bool comes_first = other.check == CL_SLURM_PASSES ||
	                   (other.check == CL_SLURM_TRES && slurm->config->tuning.version < 2302);

	return comes_first && !cl_slurm_has_licenses(slurm, job, slurm->ledger->now, CL_UNSET)
	               ? (struct cl_slurm_refusal){ CL_SLURM_LICENSES, "Licenses" }
	               : other;
}

bool
cl_slurm_holds_wanted(struct cl_slurm *slurm, cl_id running, cl_id waiting)
{
	cl_amounts held = cl_job_at(slurm->ledger, running)->request->charges;

	if (!held.count)
		return false;

	struct choices choices = choices_of(slurm, waiting);

	return CL_ANY(choice, choices,
	              CL_ANY(wish, *choice,
	                     cl_amount_or(held, wish->resource, 0) > 0 &&
	                             limit_on(slurm, wish->resource)));
}

/* The table knows nothing of what others use of a remote license. */
cl_amounts
cl_slurm_full_stock(const struct cl_slurm *slurm)
{
	cl_amounts stock = { 0 };

	CL_EACH (limit, slurm->ledger->model->limits)
		CL_EACH (most, limit->max)
			if (cl_slurm_limit_of(limit).is_license)
				slurm_add(&stock, most->resource,
				          cl_slurm_license_total(limit, most->resource));
	return stock;
}

/* A reservation's part of the stock is numbered past all resources. */
static size_t
shelf_of(const struct cl_slurm *slurm, const struct cl_reservation *reservation, size_t resource)
{
	size_t place = reservation ? (size_t)(reservation - slurm->ledger->model->reservations.at)
	                           : slurm->ledger->model->reservations.count;

	return (place + 1) * CL_MAX_RESOURCES + resource;
}

static const cl_amounts *
first_in_stock(const struct cl_slurm *slurm, cl_amounts stock, cl_id job,
               const struct choices *choices)
{
	const struct cl_reservation *own = cl_slurm_reservation_of(slurm, job);

	return CL_FIND(
		choice, *choices,
		CL_ALL(wish, *choice,
	               wish->value - cl_amount_or(stock, shelf_of(slurm, own, wish->resource), 0) <=
	                       cl_amount_or(stock, wish->resource, CL_UNLIMITED)));
}

bool
cl_slurm_in_stock(struct cl_slurm *slurm, cl_amounts stock, cl_id job)
{
	if (!stock.count)
		return true;

	struct choices choices = choices_of(slurm, job);

	return first_in_stock(slurm, stock, job, &choices);
}

/* Takes as much as there is of that, and returns it. */
static cl_qty
take(cl_amounts *stock, size_t shelf, cl_qty wanted)
{
	cl_qty left = cl_amount_or(*stock, shelf, 0), taken = CL_MIN(left, wanted);

	if (taken > 0)
		*stock = cl_amounts_with(*stock, shelf, left - taken);
	return taken;
}

cl_amounts
cl_slurm_take_stock(struct cl_slurm *slurm, cl_amounts stock, cl_id job)
{
	if (!stock.count)
		return stock;

	const struct cl_reservation *own = cl_slurm_reservation_of(slurm, job);
	struct choices choices = choices_of(slurm, job);
	const cl_amounts *choice = first_in_stock(slurm, stock, job, &choices);

	CL_EACH (wish, *(choice ? choice : choices.at))
		take(&stock, wish->resource,
		     wish->value - take(&stock, shelf_of(slurm, own, wish->resource), wish->value));
	return stock;
}

cl_amounts
cl_slurm_reserve_stock(const struct cl_slurm *slurm, cl_amounts stock,
                       const struct cl_reservation *reservation)
{
	CL_EACH (kept, reservation->charges) {
		cl_qty taken = take(&stock, kept->resource, kept->value);

		stock = cl_amounts_with(stock, shelf_of(slurm, reservation, kept->resource), taken);
	}
	return stock;
}
