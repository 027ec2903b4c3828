/*
 * What is free, and how much of it the workload could use. The workload is the waiting jobs, or if
 * there are none, more jobs like the placed ones.
 */
#include "base/json.h"
#include "ledger/stock.h"
#include "stages/frag/parts.h"

/* Shapes times nodes. Past this, the rarest shapes are left out. */
enum { MOST_QUESTIONS = 12000000, MOST_ABOUT_DEVICES = 1000000 };

struct shape {
	cl_id job;
	size_t jobs;
};

typedef CL_VEC(struct shape) shape_vec;

/* One resource on one node. */
struct cell {
	cl_qty useful;       /* the most that tasks of any one shape could take */
	uint64_t devices;    /* those in use that could take one more task */
	bool fits;           /* a task that asks for it does */
	bool wanted;         /* some shape asks for it */
	double miss;         /* of the shape that comes nearest to fitting */
	const char *culprit; /* the resource or the rule that stops that shape */
};

struct report {
	const struct cl_run *run;
	cl_ledger *ledger;
	cl_id_vec resources; /* that some node has, by name */
	cl_id *index;        /* in resources, by resource */
	struct cell *cells;  /* by node and index */
	cl_causes causes;
};

struct blame {
	const char *culprit;
	cl_sum amount;
};

static shape_vec
shapes_of(const struct cl_run *run, bool (*counts)(const struct cl_job *))
{
	struct cl_map numbers = { 0 };
	shape_vec shapes = { 0 };

	for (cl_id id = 0; id < run->ledger->model->jobs.count; id++) {
		const struct cl_job *job = cl_job_at(run->ledger, id);

		if (!counts(job) || job->constraints->daemon || !cl_is_entered(run->ledger, id) ||
		    !cl_is_asked(run, id))
			continue;
		uint64_t *number =
			cl_map_put(&numbers, cl_pair(job->request->id, job->constraints->id));

		if (!*number || !shapes.at) {
			CL_PUSH(shapes, (struct shape){ id, 0 });
			*number = shapes.count;
		}
		shapes.at[*number - 1].jobs++;
	}
	cl_map_free(&numbers);
	return shapes;
}

CL_DESCENDING(commonest_first, struct shape, jobs)

static struct cell *
cell_of(const struct report *report, cl_id node, size_t resource)
{
	return &report->cells[node * report->resources.count + report->index[resource]];
}

/* The columns do not know of MIG instances, or of memory on a device. */
static cl_qty
free_on(cl_ledger *ledger, size_t resource, cl_id node)
{
	const struct cl_column *column = &ledger->columns.at[resource];
	struct cl_node_devices view;

	if (!column->free || column->capacity[node] == CL_ANY_PODS)
		return 0;
	cl_qty free = cl_truly_free(ledger, node, resource);

	if (!cl_resource_is_device(resource))
		return CL_MAX(free, 0);
	cl_node_devices(ledger, node, (cl_id)resource, &(struct cl_window){ 0 }, &view);
	for (size_t i = 0; i < view.count; i++)
		if (view.at[i].resource == resource && (view.at[i].mig.slots || view.at[i].memory))
			free -= CL_MAX(CL_UNIT - view.at[i].share, 0) -
			        cl_free_share(&view.at[i], cl_device_at(ledger, &view, i));
	return CL_MAX(free, 0);
}

/* The largest share of a request that the node lacks. *culprit gets that resource. */
static double
shortfall(const struct cl_query *query, cl_id node, const char **culprit)
{
	size_t scarcest = CL_NONE;
	double worst = 0;

	CL_EACH (need, query->needs) {
		const cl_qty *free = query->ledger->columns.at[need->resource].free;
		double miss = 1 - (free ? (double)free[node] : 0) /
		                          (double)(need->per_task + need->per_node);

		if (miss > worst) {
			worst = miss;
			scarcest = need->resource;
		}
	}
	*culprit = scarcest == CL_NONE ? NULL : cl_resource_name(scarcest);
	return worst;
}

/* How one shape fares on one node. */
struct verdict {
	int32_t max_tasks;
	double miss;
	const char *culprit;
};

static void
record(struct cell *cell, struct verdict verdict, cl_sum taken)
{
	if (!cell->wanted || verdict.miss < cell->miss) {
		cell->miss = verdict.miss;
		cell->culprit = verdict.culprit;
	}
	cell->wanted = true;
	cell->fits |= verdict.max_tasks > 0;
	if (verdict.max_tasks)
		cell->useful = (cl_qty)CL_MAX(cell->useful, CL_MIN(taken, INT64_MAX));
}

/* What this many tasks that ask for a profile or for bytes alone take of such devices. */
static cl_sum
part_taken(const struct cl_request *request, const struct cl_device *device, int32_t tasks)
{
	cl_sum whole = (cl_sum)tasks * CL_UNIT;

	if (request->device_profile)
		return whole * cl_mig_profile(device->mig, request->device_profile)->compute /
		       device->mig->compute;
	return whole * request->device_memory / device->memory;
}

/* For a shape that takes a part of a device. */
static void
judge_devices(struct report *report, const struct cl_request *request, cl_id node,
              struct verdict verdict)
{
	struct cl_node_devices view;

	if (!verdict.max_tasks && request->device_resource != CL_NONE)
		return;
	cl_node_devices(report->ledger, node, request->device_resource, &(struct cl_window){ 0 },
	                &view);
	for (size_t i = 0; i < view.count; i++) {
		struct cell *cell = cell_of(report, node, view.at[i].resource);
		bool takes =
			verdict.max_tasks && cl_device_takes(report->ledger, &view, i, request);

		if (takes)
			cl_bit_set(&cell->devices, i);
		if (request->device_resource == CL_NONE && (takes || !verdict.max_tasks))
			record(cell, verdict,
			       takes ? part_taken(request, cl_device_at(report->ledger, &view, i),
			                          verdict.max_tasks)
			             : 0);
	}
}

static void
judge_node(struct report *report, const struct cl_query *query, cl_id node)
{
	struct verdict verdict = { 0 };

	verdict.miss = shortfall(query, node, &verdict.culprit);
	if (!verdict.culprit) {
		report->causes.count = 0;
		verdict.max_tasks = cl_node_max_tasks(query, node, 1, &report->causes);
		verdict.culprit =
			report->causes.count ? cl_rules[report->causes.at[0].rule]->name : "";
	}
	CL_EACH (need, query->needs)
		if (report->ledger->columns.at[need->resource].free)
			record(cell_of(report, node, need->resource), verdict,
			       (cl_sum)need->per_task * verdict.max_tasks + need->per_node);
	if (cl_device_use(query->job->request) > CL_WHOLE_DEVICES)
		judge_devices(report, query->job->request, node, verdict);
}

/* One more job of the shape is asked about, so its own place and its tenant do not count. */
static void
judge_shape(struct report *report, cl_id job)
{
	cl_ledger *ledger = report->ledger;
	struct cl_query query;

	cl_query_open(&query, ledger, job, cl_without_plans(cl_window_now(ledger, job)),
	              CL_JOB_RULES | CL_RULE_BIT(CL_RULE_FLAVOR) | CL_RULE_BIT(CL_RULE_WITHIN) |
	                      CL_RULE_BIT(CL_RULE_MAX_PER_NODE) | CL_RULE_BIT(CL_RULE_NODE_LIMIT));
	for (cl_id node = 0; node < ledger->node_count; node++)
		if (cl_is_in_service(ledger, node))
			judge_node(report, &query, node);
}

/* Where tasks fit, only the rests of devices that take none of them are stranded. */
static struct blame
stranded_on(const struct report *report, cl_id node, size_t resource)
{
	const struct cell *cell = cell_of(report, node, resource);
	struct cl_node_devices view;
	cl_sum rests = 0;

	if (!cell->wanted || resource == CL_PODS)
		return (struct blame){ 0 };
	if (!cell->fits)
		return (struct blame){ cell->culprit, free_on(report->ledger, resource, node) };
	if (!cl_resource_is_device(resource))
		return (struct blame){ 0 };
	cl_node_devices(report->ledger, node, (cl_id)resource, &(struct cl_window){ 0 }, &view);
	for (size_t i = 0; i < view.count; i++)
		if (view.at[i].resource == resource && view.at[i].busy &&
		    !cl_bit(&cell->devices, i))
			rests += cl_free_share(&view.at[i], cl_device_at(report->ledger, &view, i));
	return (struct blame){ "devices", rests };
}

static void
note_free_vector(struct cl_text *out, const struct report *report, cl_id node)
{
	CL_EACH (resource, report->resources)
		if (cl_amount_or(cl_node_at(report->ledger, node)->capacity, *resource, CL_UNSET) !=
		    CL_UNSET)
			cl_json_thousandths(out, cl_resource_name(*resource),
			                    free_on(report->ledger, *resource, node));
}

static void
note_node(const struct report *report, cl_id node)
{
	struct cl_text *detail = cl_note(report->run->notes, CL_NOTED_NODE, node);

	cl_json_object(detail, "free");
	note_free_vector(detail, report, node);
	cl_json_object_end(detail);
	for (int pass = 0; pass < 2; pass++) {
		cl_json_object(detail, pass ? "stranded_by" : "stranded");
		CL_EACH (resource, report->resources) {
			struct blame blame = stranded_on(report, node, *resource);

			if (blame.amount && pass)
				cl_json_string(detail, cl_resource_name(*resource), blame.culprit);
			else if (blame.amount)
				cl_json_thousandths(detail, cl_resource_name(*resource),
				                    blame.amount);
		}
		cl_json_object_end(detail);
	}
}

enum figure { FREE, USEFUL, STRANDED, FIGURES };

static void
note_sums(struct cl_text *totals, const struct report *report, enum figure figure)
{
	static const char *const names[FIGURES] = { "free", "useful", "stranded" };

	cl_json_object(totals, names[figure]);
	CL_EACH (resource, report->resources) {
		cl_sum sum = 0;

		for (cl_id node = 0; node < report->ledger->node_count; node++) {
			cl_qty free = free_on(report->ledger, *resource, node);

			if (cl_is_in_service(report->ledger, node))
				sum += figure == FREE ? free
				       : figure == USEFUL
				               ? CL_MIN(cell_of(report, node, *resource)->useful,
				                        free)
				               : stranded_on(report, node, *resource).amount;
		}
		cl_json_thousandths(totals, cl_resource_name(*resource), sum);
	}
	cl_json_object_end(totals);
}

static void
note_culprits(struct cl_text *totals, const struct report *report, size_t resource)
{
	CL_VEC(struct blame) blames = { 0 };

	for (cl_id node = 0; node < report->ledger->node_count; node++) {
		struct blame blame = stranded_on(report, node, resource);
		size_t i = 0;

		if (!blame.amount)
			continue;
		while (i < blames.count && strcmp(blames.at[i].culprit, blame.culprit) != 0)
			i++;
		if (i == blames.count)
			CL_PUSH(blames, (struct blame){ blame.culprit, 0 });
		blames.at[i].amount += blame.amount;
	}
	if (!blames.count)
		return;
	cl_json_object(totals, cl_resource_name(resource));
	CL_EACH (blame, blames)
		cl_json_thousandths(totals, blame->culprit, blame->amount);
	cl_json_object_end(totals);
	free(blames.at);
}

/* Whole devices if any is idle, or else the largest share of one. */
static cl_qty
largest_request(cl_ledger *ledger, size_t resource, cl_id node)
{
	struct cl_node_devices view;
	cl_qty share = 0;

	if (!cl_is_in_service(ledger, node) ||
	    (ledger->columns.at[CL_PODS].free && ledger->columns.at[CL_PODS].free[node] < CL_UNIT))
		return 0;
	CL_EACH_NODE_ALLOC (alloc, ledger, node)
		if (!alloc->planned && cl_job_at(ledger, alloc->job)->constraints->exclusive)
			return 0;
	if (!cl_resource_is_device(resource) || cl_count_claimable(ledger, node, resource).count)
		return free_on(ledger, resource, node);
	cl_node_devices(ledger, node, (cl_id)resource, &(struct cl_window){ 0 }, &view);
	for (size_t i = 0; i < view.count; i++)
		if (view.at[i].resource == resource && view.at[i].busy && !view.at[i].mig.slots)
			share = CL_MAX(share, CL_UNIT - view.at[i].share);
	return view.idle > 0 ? view.idle * CL_UNIT : share;
}

/* Breaks ties: the shares of the cluster that a task could take there, summed. */
static double
free_share_of(const struct report *report, cl_id node)
{
	double sum = 0;

	CL_EACH (resource, report->resources)
		if (*resource != CL_PODS)
			sum += (double)largest_request(report->ledger, *resource, node) /
			       (double)CL_MAX(report->ledger->columns.at[*resource].total_free, 1);
	return sum;
}

static void
note_largest(struct cl_text *totals, const struct report *report, size_t resource)
{
	cl_id best = CL_NONE;
	cl_qty most = 0;

	for (cl_id node = 0; node < report->ledger->node_count; node++) {
		cl_qty amount = largest_request(report->ledger, resource, node);

		if (amount > most || (amount && amount == most &&
		                      free_share_of(report, node) > free_share_of(report, best))) {
			most = amount;
			best = node;
		}
	}
	if (best == CL_NONE || resource == CL_PODS)
		return;
	cl_json_object(totals, cl_resource_name(resource));
	cl_json_string(totals, "node", cl_node_name(report->ledger, best));
	cl_json_object(totals, "requests");
	CL_EACH (other, report->resources) {
		cl_qty amount = largest_request(report->ledger, *other, best);

		if (amount && *other != CL_PODS)
			cl_json_thousandths(totals, cl_resource_name(*other), amount);
	}
	cl_json_object_end(totals);
	cl_json_object_end(totals);
}

static void
note_report(const struct report *report)
{
	struct cl_text *totals = &report->run->notes->totals;

	for (cl_id node = 0; node < report->ledger->node_count; node++)
		if (cl_is_in_service(report->ledger, node))
			note_node(report, node);
	for (enum figure figure = FREE; figure < FIGURES; figure++)
		note_sums(totals, report, figure);
	cl_json_object(totals, "stranded_by");
	CL_EACH (resource, report->resources)
		note_culprits(totals, report, *resource);
	cl_json_object_end(totals);
	cl_json_object(totals, "largest");
	CL_EACH (resource, report->resources)
		note_largest(totals, report, *resource);
	cl_json_object_end(totals);
}

void
cl_note_stranded(const struct cl_run *run)
{
	cl_ledger *ledger = run->ledger;
	struct report report = { run, ledger,
		                 .index = cl_calloc(ledger->columns.count + 1, sizeof(cl_id)) };
	shape_vec shapes = shapes_of(run, cl_is_waiting);
	size_t most =
		(ledger->shared_devices || CL_ANY(node, ledger->model->nodes, node->pools.count)
	                 ? MOST_ABOUT_DEVICES
	                 : MOST_QUESTIONS) /
			(ledger->node_count + 1) +
		1;

	cl_json_string(&run->notes->totals, "workload", shapes.count ? "waiting" : "placed");
	if (!shapes.count)
		shapes = shapes_of(run, cl_is_placed);
	for (cl_id resource = 0; resource < ledger->columns.count; resource++)
		if (ledger->columns.at[resource].free)
			CL_PUSH(report.resources, resource);
	CL_SORT(report.resources, cl_resource_name_compare);
	for (cl_id i = 0; i < report.resources.count; i++)
		report.index[report.resources.at[i]] = i;
	report.cells =
		cl_calloc(ledger->node_count * report.resources.count + 1, sizeof(struct cell));
	cl_sort(shapes.at, shapes.count, sizeof(*shapes.at), commonest_first, NULL);
	if (shapes.count > most)
		cl_warn(run->notes, "only the commonest %zu of %zu job shapes are measured against",
		        most, shapes.count);
	for (size_t i = 0; i < CL_MIN(shapes.count, most); i++)
		judge_shape(&report, shapes.at[i].job);
	note_report(&report);
	CL_FREE_ALL(shapes.at, report.resources.at, report.index, report.cells, report.causes.at);
}
