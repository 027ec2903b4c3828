#include "stages/preempt/books.h"

#include "ledger/nodes.h"

void
cl_books_open(struct cl_books *books, cl_ledger *ledger)
{
	size_t count = cl_quota_node_count(ledger);
	cl_ids tenants = cl_tenants_downward(ledger);

	*books =
		(struct cl_books){ .ledger = ledger, .used = cl_calloc(count + 1, sizeof(cl_sum)) };
	for (cl_id id = 0; id < count; id++)
		books->used[id] = cl_quota_node_at(ledger, id)->used[CL_AS_HELD];
	CL_EXTEND(books->of, tenants.count);
	for (size_t i = tenants.count; i--;) {
		cl_id id = tenants.at[i], parent = cl_tenant_at(ledger, id)->parent;

		if (parent == CL_NONE)
			continue;
		CL_PUSH(books->of.at[parent].children, id);
		books->of.at[parent].height =
			CL_MAX(books->of.at[parent].height, books->of.at[id].height + 1);
	}
}

void
cl_books_close(struct cl_books *books)
{
	CL_EACH (book, books->of)
		CL_FREE_ALL(book->children.at, (void *)book->bookings.at);
	CL_EACH (booking, books->listed)
		free(booking->holding.seats.at);
	cl_map_free(&books->by_name);
	CL_FREE_ALL(books->used, books->of.at, books->listed.at, books->jobs.at, books->uses,
	            books->room, books->seated);
	*books = (struct cl_books){ 0 };
}

bool
cl_is_bookable(cl_ledger *ledger, cl_id id)
{
	const struct cl_job *job = cl_job_at(ledger, id);

	if (job->constraints->kube && !job->lifecycle->pod_set.name)
		return false;
	cl_id tenant = cl_tenant_of(ledger, id);

	return tenant != CL_NONE && (cl_quota_nodes_of(ledger, tenant).count ||
	                             cl_tenant_at(ledger, tenant)->listed_only);
}

cl_sym
cl_workload_name(const cl_ledger *ledger, cl_id id)
{
	const struct cl_job *job = cl_job_at(ledger, id);

	if (job->extra->workload && job->extra->workload->name)
		return job->extra->workload->name;
	return job->gang == CL_NONE ? job->name : cl_gang_of(ledger->model, job)->name;
}

static bool
is_alone(const cl_ledger *ledger, cl_id id)
{
	const struct cl_job *job = cl_job_at(ledger, id);

	return job->gang == CL_NONE && !(job->extra->workload && job->extra->workload->name);
}

/* A gang and a job may have one name. */
uint64_t
cl_workload_key(const cl_ledger *ledger, cl_id id)
{
	return cl_pair(is_alone(ledger, id) ? CL_NONE : cl_tenant_of(ledger, id),
	               cl_workload_name(ledger, id));
}

static int
by_workload(const void *a, const void *b, void *ledger)
{
	CL_ORDER_BY(cl_workload_key(ledger, *(const cl_id *)a),
	            cl_workload_key(ledger, *(const cl_id *)b));
	return cl_id_compare(a, b);
}

void
cl_group_workloads(const cl_ledger *ledger, cl_id_vec *jobs)
{
	cl_id_vec grouped = { 0 };

	CL_EACH (job, *jobs)
		if (!is_alone(ledger, *job))
			CL_PUSH(grouped, *job);
	if (!grouped.count)
		return;
	CL_KEEP_IF(job, *jobs, is_alone(ledger, *job));
	cl_sort(grouped.at, grouped.count, sizeof(cl_id), by_workload, (void *)ledger);
	CL_APPEND(*jobs, grouped);
	free(grouped.at);
}

static cl_ids
first_workload(const cl_ledger *ledger, cl_ids jobs)
{
	size_t count = 1;

	if (!is_alone(ledger, jobs.at[0]))
		while (count < jobs.count && cl_workload_key(ledger, jobs.at[count]) ==
		                                     cl_workload_key(ledger, jobs.at[0]))
			count++;
	return (cl_ids){ jobs.at, count };
}

struct cl_booking
cl_first_booking(const cl_ledger *ledger, cl_ids jobs)
{
	static const struct cl_workload blank = CL_BLANK_WORKLOAD;
	cl_id id = jobs.at[0];
	const struct cl_job *job = cl_job_at(ledger, id);
	const struct cl_workload *workload = job->extra->workload ? job->extra->workload : &blank;
	const struct cl_pod_set *set = &job->lifecycle->pod_set;
	cl_time reserved = workload->reserved == CL_UNSET ? job->start : workload->reserved;

	return (struct cl_booking){
		.tenant = cl_tenant_of(ledger, id),
		.jobs = first_workload(ledger, jobs),
		.name = cl_workload_name(ledger, id),
		.uid = workload->uid,
		.priority = set->name ? set->priority : job->priority,
		.submit = workload->submit == CL_UNSET ? job->submit : workload->submit,
		.reserved = reserved == CL_UNSET ? CL_FOREVER : reserved,
	};
}

int
cl_booking_compare(const struct cl_booking *a, const struct cl_booking *b)
{
	CL_ORDER_BY(!a->uid, !b->uid);
	CL_ORDER_BY(strcmp(cl_name(a->uid), cl_name(b->uid)), 0);
	return CL_COMPARE(a->jobs.at[0], b->jobs.at[0]);
}

struct cl_booking *
cl_find_booking(struct cl_books *books, cl_id job)
{
	cl_books_list(books);
	const uint64_t *place =
		is_alone(books->ledger, job)
			? NULL
			: cl_map_get(&books->by_name, cl_workload_key(books->ledger, job));

	return place ? &books->listed.at[*place - 1] : NULL;
}

void
cl_add_use(cl_uses *uses, cl_id quota_node, cl_sum amount)
{
	struct cl_use *known = CL_FIND(use, *uses, use->quota_node == quota_node);

	if (known)
		known->amount += amount;
	else
		CL_PUSH(*uses, (struct cl_use){ quota_node, amount });
}

void
cl_add_uses(cl_uses *uses, cl_ledger *ledger, cl_id id, cl_sym flavor, int64_t tasks)
{
	const struct cl_job *job = cl_job_at(ledger, id);
	cl_ids quota_nodes = cl_quota_nodes_of(ledger, cl_tenant_of(ledger, id));

	CL_EACH (each, quota_nodes) {
		const struct cl_quota_node *quota_node = cl_quota_node_at(ledger, *each);

		if (cl_quota_node_counts(quota_node, flavor) &&
		    cl_quota_sees(job->request, quota_node->resource))
			cl_add_use(uses, *each,
			           cl_least_quota_charge(job, quota_node->resource, tasks));
	}
}

static void
count_seat(struct cl_books *books, cl_qty *table, const struct cl_seat *seat, int sign)
{
	cl_needs needs = cl_needs_of(books->ledger, seat->request);
	struct cl_alloc alloc = { .tasks = seat->tasks };

	CL_EACH (need, needs)
		table[seat->node * books->resources + need->resource] +=
			sign * CL_MIN(cl_alloc_takes(&alloc, need), CL_ANY_PODS << 4);
}

void
cl_books_add_room(struct cl_books *books, const struct cl_seat *seat, int sign)
{
	count_seat(books, books->room, seat, sign);
}

static void
take_seat(struct cl_books *books, struct cl_booking *booking, struct cl_seat seat)
{
	CL_PUSH(booking->holding.seats, seat);
	count_seat(books, books->seated, &seat, 1);
}

/* The ledger takes room only for tasks that have nodes, and a seat is taken from the admission. */
static void
seat_job(struct cl_books *books, struct cl_booking *booking, cl_id id,
         const struct cl_flavor *flavor)
{
	cl_ledger *ledger = books->ledger;
	const struct cl_job *job = cl_job_at(ledger, id);

	CL_EACH_JOB_ALLOC (alloc, ledger, id) {
		struct cl_seat seat = { job->request, alloc->node, 0, alloc->tasks };

		if (alloc->planned || alloc->node == CL_NONE)
			continue;
		take_seat(books, booking, seat);
		cl_books_add_room(books, &seat, 1);
	}
	if (!cl_admission_of(job))
		return;
	CL_EACH (grant, cl_admission_of(job)->domains) {
		const struct cl_selector *within = cl_selector_both(flavor->nodes, grant->nodes);

		CL_EACH_BIT (node, cl_nodes_matching(ledger, within)->bits, ledger->words)
			if (!cl_node_at(ledger, node)->unschedulable &&
			    !cl_node_at(ledger, node)->down) {
				take_seat(books, booking,
				          (struct cl_seat){ job->request, node, 0,
				                            (int32_t)grant->tasks });
				break;
			}
	}
}

static void
list_job(struct cl_books *books, struct cl_booking *booking, cl_id id)
{
	cl_ledger *ledger = books->ledger;
	cl_sym flavor = cl_charged_flavor(ledger, id);
	int64_t tasks = 0;
	const struct cl_flavor *seating =
		CL_FIND(each, cl_tenant_at(ledger, booking->tenant)->flavors,
	                each->levels.count && cl_is_among_flavors(each->name, flavor));

	booking->evicted &= cl_job_at(ledger, id)->state == CL_EVICTING;
	CL_EACH_JOB_ALLOC (alloc, ledger, id)
		tasks += alloc->planned ? 0 : alloc->tasks;
	cl_add_uses(&booking->holding.uses, ledger, id, flavor, tasks);
	if (seating)
		seat_job(books, booking, id, seating);
}

/* A workload has at most one use of each quota node of its tenant, so its list never grows. */
static void
list_workloads(struct cl_books *books)
{
	cl_ledger *ledger = books->ledger;
	size_t uses = 0;

	CL_RESERVE(books->listed, books->jobs.count);
	for (size_t i = 0; i < books->jobs.count;) {
		struct cl_booking *booking = &books->listed.at[books->listed.count++];

		*booking = cl_first_booking(ledger,
		                            (cl_ids){ books->jobs.at + i, books->jobs.count - i });
		booking->evicted = true;
		booking->holding.uses.room = cl_quota_nodes_of(ledger, booking->tenant).count;
		uses += booking->holding.uses.room;
		i += booking->jobs.count;
		CL_PUSH(books->of.at[booking->tenant].bookings, booking);
		if (!is_alone(ledger, booking->jobs.at[0]))
			*cl_map_put(&books->by_name, cl_workload_key(ledger, booking->jobs.at[0])) =
				books->listed.count;
	}
	books->uses = cl_resize(NULL, uses + 1, sizeof(*books->uses));
	CL_EACH (booking, books->listed) {
		uses -= booking->holding.uses.room;
		booking->holding.uses.at = books->uses + uses;
		CL_EACH (job, booking->jobs)
			list_job(books, booking, *job);
	}
}

static bool
holds_now(const cl_ledger *ledger, cl_id job)
{
	CL_EACH_JOB_ALLOC (alloc, ledger, job)
		if (!alloc->planned)
			return true;
	return false;
}

static void
measure_room(struct cl_books *books)
{
	const cl_ledger *ledger = books->ledger;

	books->resources = cl_resource_count();
	books->room = cl_calloc(ledger->node_count * books->resources + 1, sizeof(cl_qty));
	books->seated = cl_calloc(ledger->node_count * books->resources + 1, sizeof(cl_qty));
	for (size_t i = 0; i < CL_MIN(books->resources, ledger->columns.count); i++)
		for (cl_id node = 0; ledger->columns.at[i].free && node < ledger->node_count;
		     node++)
			books->room[node * books->resources + i] = ledger->columns.at[i].free[node];
}

void
cl_books_list(struct cl_books *books)
{
	cl_ledger *ledger = books->ledger;

	if (books->is_listed)
		return;
	books->is_listed = true;
	if (CL_ANY(tenant, ledger->model->tenants,
	           CL_ANY(flavor, tenant->flavors, flavor->levels.count)))
		measure_room(books);
	CL_EACH (alloc, ledger->allocs)
		if (alloc->job != CL_NONE &&
		    ledger->first_alloc.at[alloc->job] == cl_alloc_id(ledger, alloc) &&
		    holds_now(ledger, alloc->job) && cl_is_bookable(ledger, alloc->job))
			CL_PUSH(books->jobs, alloc->job);
	cl_group_workloads(ledger, &books->jobs);
	list_workloads(books);
}

void
cl_books_count(struct cl_books *books, const struct cl_holding *holding, int sign)
{
	CL_EACH (use, holding->uses) {
		cl_sum amount = sign * use->amount;

		for (cl_id id = use->quota_node; id != CL_NONE && amount;) {
			const struct cl_quota_node *quota_node =
				cl_quota_node_at(books->ledger, id);
			cl_sum before = CL_MAX(0, books->used[id] - quota_node->kept);

			books->used[id] += amount;
			books->of.at[quota_node->tenant].has_share = false;
			amount = CL_MAX(0, books->used[id] - quota_node->kept) - before;
			/* To hold less than nothing frees nothing for others. */
			id = use->amount < 0 ? CL_NONE : quota_node->parent;
		}
	}
	CL_EACH (seat, holding->seats)
		count_seat(books, books->seated, seat, sign);
}

cl_sum
cl_books_kept(const struct cl_books *books, cl_id id)
{
	return CL_MAX(0, cl_quota_node_at(books->ledger, id)->kept - books->used[id]);
}

/* What a parent has overspent comes off what its child keeps. */
static cl_sum
balance(const struct cl_books *books, cl_id id)
{
	const struct cl_quota_node *quota_node = cl_quota_node_at(books->ledger, id);
	cl_sum left = quota_node->total - books->used[id];

	if (quota_node->parent == CL_NONE)
		return left;
	cl_sum shared = cl_books_kept(books, id) + balance(books, quota_node->parent);

	return CL_MIN(shared, left + quota_node->borrow);
}

cl_sum
cl_books_available(const struct cl_books *books, cl_id id)
{
	cl_sum left = balance(books, id);

	return CL_MAX(left, 0);
}

bool
cl_books_borrows(const struct cl_books *books, cl_id id, cl_sum more)
{
	return books->used[id] + more > cl_quota_node_at(books->ledger, id)->total;
}

cl_qty
cl_books_room(const struct cl_books *books, cl_id node, size_t resource, bool empty)
{
	size_t at = node * books->resources + resource;

	return books->room[at] - (empty ? 0 : books->seated[at]);
}

void
cl_books_weigh(struct cl_books *books, cl_id id)
{
	cl_ledger *ledger = books->ledger;
	const struct cl_tenant *tenant = cl_tenant_at(ledger, id);
	struct cl_weighed_share share = { 0 };
	cl_ids quota_nodes =
		tenant->parent == CL_NONE ? (cl_ids){ 0 } : cl_quota_nodes_of(ledger, id);

	CL_EACH (each, quota_nodes) {
		size_t resource = cl_quota_node_at(ledger, *each)->resource;
		cl_sum borrowed = 0;

		if (!cl_books_borrows(books, *each, 0))
			continue;
		CL_EACH (other, quota_nodes)
			if (cl_quota_node_at(ledger, *other)->resource == resource)
				borrowed +=
					CL_MAX(0, books->used[*other] -
				                          cl_quota_node_at(ledger, *other)->total);
		double all = (double)cl_lendable(ledger, *each);

		share.borrows = true;
		if (all > 0)
			share.value = CL_MAX(share.value, (double)borrowed * 1000 / all);
	}
	share.is_boundless = !tenant->weight && share.value > 0;
	if (tenant->weight)
		share.value /= (double)tenant->weight / CL_UNIT;
	books->of.at[id].share = share;
	books->of.at[id].has_share = true;
}
