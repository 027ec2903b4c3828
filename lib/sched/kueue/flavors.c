/* A flavor for each pod set in each resource group, by quota alone. */
#include "sched/kueue/kueue.h"

struct fit {
	enum kueue_mode mode;
	int borrowing;
};

/* A resource group to choose in, or a resource that the queue has no group for. */
struct step {
	const struct cl_flavor *first; /* or NULL */
	size_t resource;
	uint64_t order;
};

typedef CL_VEC(struct step) step_vec;

/* One flavor, tried for the sets in hand. */
struct attempt {
	const struct cl_flavor *flavor;
	struct fit fit; /* that of the resource that fits worst */
	int borrowing;  /* the most of any resource */
	cl_id_vec short_of;
};

struct assigner {
	struct kueue *kueue;
	cl_ledger *ledger;
	const struct kueue_workload *workload;
	const struct cl_tenant *queue;
	cl_ids quota_nodes;
	struct kueue_assignment *assignment;
	cl_id_vec sets; /* those in hand, which get the same flavors */
};

/* A tenant's own quota acts as a group with this one flavor. */
static const struct cl_flavor plain = { .group = -1 };

/* Kueue goes through the resources of a request by the FNV hashes of their names. */
static uint64_t
order_of(size_t resource)
{
	uint64_t fnv = UINT64_C(0xcbf29ce484222325);

	for (const char *at = cl_resource_name(resource); *at; at++)
		fnv = (fnv ^ (unsigned char)*at) * UINT64_C(0x100000001b3);
	return fnv;
}

static const struct cl_job *
job_of(const struct assigner *assigner, cl_id set)
{
	return kueue_job_of(assigner->kueue, assigner->workload, set);
}

static void CL_PRINTF(2, 3) give_reason(const struct assigner *assigner, const char *format, ...)
{
	va_list arguments;

	if (!assigner->kueue->run->explain)
		return;
	va_start(arguments, format);
	const char *words = cl_name(cl_vinternf(format, arguments));

	va_end(arguments);
	CL_EACH (set, assigner->sets)
		CL_PUSH(assigner->assignment->reasons, (struct kueue_reason){ *set, words });
}

static cl_sum
demand_of(const struct assigner *assigner, cl_id id, size_t resource)
{
	const struct kueue_set *set = &assigner->workload->sets.at[id];

	if (set->jobs.count == 1)
		return cl_least_quota_charge(job_of(assigner, id), resource,
		                             assigner->assignment->counts.at[id]);
	return CL_SUM(cl_sum, job, set->jobs,
	              cl_least_quota_charge(cl_job_at(assigner->ledger, *job), resource,
	                                    cl_job_at(assigner->ledger, *job)->tasks));
}

static bool
is_asked(const struct assigner *assigner, size_t resource)
{
	return CL_ANY(set, assigner->sets,
	              cl_quota_sees(job_of(assigner, *set)->request, resource));
}

/* The height of the lowest subtree whose own quota has room. *is_inside: that is not the root. */
static int
borrowing_height(const struct cl_books *books, cl_id id, cl_sum amount, bool *is_inside)
{
	const struct cl_quota_node *at = cl_quota_node_at(books->ledger, id);
	cl_id own = id;

	while (at->parent != CL_NONE && cl_books_borrows(books, id, amount)) {
		amount -= cl_books_kept(books, id);
		at = cl_quota_node_at(books->ledger, id = at->parent);
	}
	*is_inside = at->parent != CL_NONE;
	return id == own ? 0 : books->of.at[at->tenant].height;
}

static struct fit
try_preemption(const struct assigner *assigner, struct cl_use use)
{
	struct cl_books *books = &assigner->kueue->books;
	struct cl_bid bid = { .books = books,
		              .bidder = &assigner->workload->booking,
		              .wanted.uses = { &use, 1, 1 },
		              .short_of = { &use.quota_node, 1, 1 } };
	cl_targets targets = { 0 };
	bool is_inside;

	cl_choose_targets(&bid, &targets);
	cl_count_targets(books, &targets, -1);
	struct fit fit = { KUEUE_NO_VICTIMS,
		           borrowing_height(books, use.quota_node, use.amount, &is_inside) };

	cl_count_targets(books, &targets, 1);
	if (targets.count)
		fit.mode = CL_ANY(target, targets, target->ground == CL_BY_PRIORITY)
		                   ? KUEUE_PREEMPT
		                   : KUEUE_RECLAIM;
	free(targets.at);
	return fit;
}

static struct fit
try_quota(const struct assigner *assigner, cl_id id)
{
	const struct cl_quota_node *quota_node = cl_quota_node_at(assigner->ledger, id);
	const struct cl_books *books = &assigner->kueue->books;
	const struct cl_tenant *queue = assigner->queue;
	size_t resource = quota_node->resource;
	const char *flavor = quota_node->flavor ? cl_name(quota_node->flavor) : "default";
	cl_sum asked = CL_SUM(cl_sum, set, assigner->sets, demand_of(assigner, *set, resource));
	cl_sum earlier = CL_SUM(cl_sum, use, assigner->assignment->holding.uses,
	                        use->quota_node == id ? use->amount : 0);
	cl_sum all = asked + earlier, most = cl_quota_node_ceiling(assigner->ledger, id);
	cl_sum lack = all - cl_books_available(books, id);
	bool explains = assigner->kueue->run->explain, is_inside;
	struct fit fit = { KUEUE_FIT, borrowing_height(books, id, all, &is_inside) };

	if (all > most) {
		if (explains)
			give_reason(assigner,
			            "insufficient quota for %s in flavor %s, previously considered "
			            "podsets "
			            "requests (%s) + current podset request (%s) > maximum "
			            "capacity (%s)",
			            cl_resource_name(resource), flavor,
			            kueue_quantity(resource, earlier),
			            kueue_quantity(resource, asked),
			            kueue_quantity(resource, most));
		return (struct fit){ KUEUE_NO_FIT, 0 };
	}
	if (lack <= 0)
		return fit;
	if (explains)
		give_reason(assigner,
		            "insufficient unused quota for %s in flavor %s, %s more needed",
		            cl_resource_name(resource), flavor, kueue_quantity(resource, lack));
	if (all <= quota_node->own || is_inside || queue->borrow_over != CL_UNSET ||
	    (queue->fair && queue->reclaim))
		return try_preemption(assigner, (struct cl_use){ id, all });
	fit.mode = KUEUE_NO_FIT;
	return fit;
}

static bool
is_better(const struct cl_tenant *queue, struct fit a, struct fit b)
{
	if (a.mode != b.mode && (a.mode <= KUEUE_NO_VICTIMS || b.mode <= KUEUE_NO_VICTIMS))
		return a.mode > b.mode;
	if (a.mode == KUEUE_NO_FIT)
		return false;
	if (a.borrowing != b.borrowing && (queue->prefers_own || a.mode == b.mode))
		return a.borrowing < b.borrowing;
	return a.mode > b.mode;
}

static bool
ends_search(const struct cl_tenant *queue, struct fit fit)
{
	return (fit.mode == KUEUE_FIT || (fit.mode > KUEUE_NO_VICTIMS && queue->preempt_first)) &&
	       !(fit.borrowing && queue->borrow_last);
}

static bool
suits(const struct assigner *assigner, const struct cl_flavor *flavor, size_t resource)
{
	const kueue_picks *only = &assigner->workload->only;

	if (only->count &&
	    !CL_ANY(pick, *only,
	            pick->flavor == flavor && CL_ANY(set, assigner->sets, *set == pick->set))) {
		give_reason(assigner,
		            "skipping flavor %s as it is not found in the nomination mapping for "
		            "resource %s",
		            cl_name(flavor->name), cl_resource_name(resource));
		return false;
	}
	CL_EACH (set, assigner->sets) {
		const struct cl_job *job = job_of(assigner, *set);
		enum cl_misfit misfit = flavor == &plain
		                                ? CL_SUITS
		                                : cl_flavor_misfit(assigner->queue, flavor, job);

		if (misfit) {
			give_reason(assigner, "%s", kueue_misfit_words(flavor, job, misfit));
			return false;
		}
	}
	return true;
}

static struct attempt
try_flavor(const struct assigner *assigner, const struct cl_flavor *flavor)
{
	struct attempt attempt = { flavor, .fit = { KUEUE_FIT, 0 } };

	CL_EACH (id, assigner->quota_nodes) {
		const struct cl_quota_node *quota_node = cl_quota_node_at(assigner->ledger, *id);

		if (quota_node->flavor != flavor->name || !is_asked(assigner, quota_node->resource))
			continue;
		struct fit fit = try_quota(assigner, *id);

		if (is_better(assigner->queue, attempt.fit, fit))
			attempt.fit = fit;
		attempt.borrowing = CL_MAX(attempt.borrowing, fit.borrowing);
		if (fit.mode != KUEUE_FIT)
			CL_PUSH(attempt.short_of, *id);
	}
	return attempt;
}

/* Under prefer_own a resource that borrows can hide one that is short, so that nobody is preempted.
 */
static void
pick(const struct assigner *assigner, const struct attempt *attempt, int32_t next)
{
	struct kueue_assignment *assignment = assigner->assignment;

	assignment->borrowing = CL_MAX(assignment->borrowing, attempt->borrowing);
	assignment->lacks_victims |= attempt->fit.mode == KUEUE_NO_VICTIMS;
	if (attempt->fit.mode != KUEUE_FIT)
		assignment->mode = KUEUE_PREEMPT;
	CL_EACH (set, assigner->sets) {
		const struct cl_request *request = job_of(assigner, *set)->request;

		if (attempt->flavor == &plain || cl_needs_group(request, attempt->flavor))
			CL_PUSH(assignment->picks,
			        (struct kueue_pick){ attempt->flavor, *set, next });
		CL_EACH (id, assigner->quota_nodes) {
			const struct cl_quota_node *quota_node =
				cl_quota_node_at(assigner->ledger, *id);
			struct kueue_line line = { { *id, demand_of(assigner, *set,
				                                    quota_node->resource) },
				                   *set,
				                   CL_ANY(each, attempt->short_of, *each == *id) };

			if (quota_node->flavor == attempt->flavor->name &&
			    cl_quota_sees(request, quota_node->resource))
				CL_PUSH(assignment->lines, line);
		}
	}
}

/* The next of its group, or NULL. */
static const struct cl_flavor *
flavor_after(const struct cl_tenant *queue, const struct cl_flavor *flavor)
{
	return flavor == &plain ? NULL
	                        : CL_FIND(each, queue->flavors,
	                                  each > flavor && each->group == flavor->group);
}

/* The search goes on from where the workload's last one stopped. Returns whether any flavor may do.
 */
static bool
choose_in_group(const struct assigner *assigner, const struct step *step)
{
	const struct kueue_pick *last = CL_FIND(each, assigner->workload->tried,
	                                        each->set == assigner->sets.at[0] &&
	                                                each->flavor->group == step->first->group);
	size_t reasons = assigner->assignment->reasons.count;
	const struct cl_flavor *flavor = step->first;
	struct attempt best = { 0 };
	bool is_over = false;
	int32_t at = 0;

	for (; flavor && !is_over; flavor = flavor_after(assigner->queue, flavor), at++) {
		if ((last && at < last->next) || !suits(assigner, flavor, step->resource))
			continue;
		struct attempt attempt = try_flavor(assigner, flavor), worse = attempt;

		is_over = ends_search(assigner->queue, attempt.fit);
		if (is_over || is_better(assigner->queue, attempt.fit, best.fit)) {
			worse = best;
			best = attempt;
		}
		free(worse.short_of.at);
	}
	if (best.fit.mode == KUEUE_FIT)
		assigner->assignment->reasons.count = reasons;
	if (best.flavor)
		pick(assigner, &best, flavor ? at : 0);
	free(best.short_of.at);
	return best.flavor;
}

static void
add_group(const struct assigner *assigner, const struct cl_flavor *first, step_vec *steps)
{
	struct step step = { first, CL_CPU, UINT64_MAX };

	CL_EACH (id, assigner->quota_nodes) {
		const struct cl_quota_node *quota_node = cl_quota_node_at(assigner->ledger, *id);
		size_t resource = quota_node->resource;

		if (quota_node->flavor == first->name && is_asked(assigner, resource) &&
		    order_of(resource) < step.order)
			step = (struct step){ first, resource, order_of(resource) };
	}
	if (!first->group || step.order != UINT64_MAX)
		CL_PUSH(*steps, step);
}

static void
add_unlisted(const struct assigner *assigner, const struct cl_request *request, cl_amounts amounts,
             step_vec *steps)
{
	CL_EACH (each, amounts)
		if (cl_is_unlisted(assigner->queue, request, each->resource))
			CL_PUSH(*steps,
			        (struct step){ NULL, each->resource, order_of(each->resource) });
}

CL_ASCENDING(by_order, struct step, order)

static void
list_steps(const struct assigner *assigner, step_vec *steps)
{
	const struct cl_tenant *queue = assigner->queue;

	add_group(assigner, &plain, steps);
	CL_EACH (flavor, queue->flavors)
		if (flavor == CL_FIND(each, queue->flavors, each->group == flavor->group))
			add_group(assigner, flavor, steps);
	CL_EACH (set, assigner->sets) {
		const struct cl_request *request = job_of(assigner, *set)->request;

		add_unlisted(assigner, request, request->requests, steps);
		add_unlisted(assigner, request, request->counted, steps);
	}
	cl_sort(steps->at, steps->count, sizeof(*steps->at), by_order, NULL);
}

/* Sets that fail in one group keep nothing from the others, not even their reasons. */
static void
assign_sets(const struct assigner *assigner)
{
	struct kueue_assignment *assignment = assigner->assignment, before = *assignment;
	step_vec steps = { 0 };

	list_steps(assigner, &steps);
	CL_EACH (step, steps) {
		size_t kept = assignment->reasons.count, place = 0;

		if (!step->first)
			give_reason(assigner, "resource %s unavailable in ClusterQueue",
			            cl_resource_name(step->resource));
		else if (choose_in_group(assigner, step))
			continue;
		CL_KEEP_IF(each, assignment->reasons,
		           place++ < before.reasons.count || place > kept);
		assignment->picks.count = before.picks.count;
		assignment->lines.count = before.lines.count;
		assignment->borrowing = before.borrowing;
		assignment->mode = KUEUE_NO_FIT;
		break;
	}
	for (size_t i = before.lines.count; i < assignment->lines.count; i++)
		cl_add_use(&assignment->holding.uses, assignment->lines.at[i].use.quota_node,
		           assignment->lines.at[i].use.amount);
	free(steps.at);
}

void
kueue_assign_flavors(struct kueue *kueue, const struct kueue_workload *workload,
                     struct kueue_assignment *assignment)
{
	struct assigner assigner = { .kueue = kueue,
		                     .ledger = kueue->ledger,
		                     .workload = workload,
		                     .queue = kueue_queue_of(kueue, workload),
		                     .quota_nodes = cl_quota_nodes_of(kueue->ledger,
		                                                      workload->booking.tenant),
		                     .assignment = assignment };

	assignment->mode = KUEUE_FIT;
	for (cl_id set = 0; set < workload->sets.count && assignment->mode; set++) {
		kueue_group_of(kueue, workload, set, &assigner.sets);
		if (assigner.sets.count)
			assign_sets(&assigner);
	}
	free(assigner.sets.at);
}
