#include "import/slurm/jobs.h"

#include "base/json.h"
#include "import/slurm/keys.h"
#include "import/slurm/preempt_mode.h"
#include "import/slurm/reservations.h"

/* The names that a row stands for: its own, or those of an array's waiting tasks. */
static bool
list_names(const struct slurm_jobs *jobs, const struct slurm_row *row, slurm_names *names)
{
	const char *key = cl_name(row->key), *open = strchr(key, '['), *close = strrchr(key, ']');
	slurm_numbers tasks = { 0 };

	names->count = 0;
	if (!open) {
		CL_PUSH(*names, row->key);
		return true;
	}
	if (!close || close < open ||
	    !slurm_ranges(cl_name(cl_intern_bytes(open + 1, (size_t)(close - open - 1))), &tasks))
		return false;
	CL_EACH (task, tasks) {
		cl_sym name = cl_internf("%.*s%lld", (int)(open - key), key, (long long)*task);

		if (!slurm_find(jobs->dump, SLURM_JOB, name) &&
		    !slurm_find(jobs->dump, row->kind, name))
			CL_PUSH(*names, name);
	}
	CL_VEC_FREE(tasks);
	return true;
}

/* The part of the row's id before the mark, or 0 if it has none. */
static cl_sym
id_before(const struct slurm_row *row, char mark)
{
	const char *key = cl_name(row->key), *at = strchr(key, mark);

	return at ? cl_intern_bytes(key, (size_t)(at - key)) : 0;
}

static void
note_queue(struct slurm_jobs *jobs, const struct slurm_job *job)
{
	cl_time seen = CL_MAX(CL_MAX(job->submit, job->evaluated), job->start);

	if (job->start != CL_UNSET && job->elapsed != CL_UNSET) {
		seen = CL_MAX(seen, job->start + job->elapsed);
		jobs->has_clock |= job->phase == SLURM_RUNNING;
	}
	jobs->now = CL_MAX(jobs->now, seen);
	if (slurm_holds_nodes(job))
		slurm_claim_even(jobs->machine, job, 1);
}

static void
note_throttle(struct slurm_jobs *jobs, const struct slurm_row *row)
{
	const char *mark = strchr(cl_name(row->key), '%');
	double most = cl_slurm_number(mark ? mark + 1 : slurm_get(row, JOB_THROTTLE), 0);

	if (most >= 1 && id_before(row, '_'))
		*cl_map_put(&jobs->throttles, id_before(row, '_')) = (uint64_t)most;
}

/* The controller's row for a job is newer than the log's, and only it shows what is queued. */
static bool
is_superseded(const struct slurm_jobs *jobs, const struct slurm_row *row)
{
	const struct slurm_row *live = slurm_find(jobs->dump, SLURM_JOB, row->key);

	return row->kind == SLURM_RUN && live && !live->dropped;
}

static const char not_in_queue[] =
	"sacct lists the job as unfinished, and the queue does not list it";

static const char *
scan_row(struct slurm_jobs *jobs, struct slurm_row *row, slurm_names *names)
{
	struct slurm_job *job = &jobs->job;
	const char *fault = slurm_job_read(jobs->dump, row, job);

	if (fault)
		return fault;
	if (!list_names(jobs, row, names))
		return "the array's tasks are cut, number more than 1000000, or cannot be read";
	if (slurm_holds_nodes(job) && job->hosts.count == 0 && jobs->machine->listed > 0)
		return "the running job's nodes are not given; run: scontrol show jobs";
	if (row->kind == SLURM_RUN && !jobs->is_trace && job->phase != SLURM_ENDED &&
	    !is_superseded(jobs, row))
		return not_in_queue;
	slurm_infer_from(jobs->machine, job);
	if (jobs->is_trace && jobs->machine->listed > 0 &&
	    CL_ANY(host, job->hosts, !slurm_node_named(jobs->machine, *host)))
		cl_import_warn(
			jobs->dump->import, row->origin,
			"the job ran on a node that the input lacks, so a replay has less room");
	note_throttle(jobs, row);
	if (row->kind == SLURM_JOB)
		note_queue(jobs, job);
	for (size_t i = 0; !jobs->is_trace && i < names->count; i++)
		slurm_ids_add(&jobs->ids, names->at[i], slurm_get(row, JOB_RAW_ID));
	return NULL;
}

/* Without scontrol -d, only the nodes' own counts show that a job is not split evenly. */
static void
find_uneven_jobs(struct slurm_jobs *jobs)
{
	struct slurm_job *job = &jobs->job;

	CL_EACH (row, jobs->dump->rows[SLURM_JOB])
		if (!(*row)->dropped && !slurm_job_read(jobs->dump, *row, job) &&
		    slurm_holds_nodes(job))
			(*row)->split = (uint8_t)slurm_implied_split(jobs->machine, job);
	CL_EACH (row, jobs->dump->rows[SLURM_JOB]) {
		if ((*row)->split == SLURM_ALIKE)
			continue;
		slurm_job_read(jobs->dump, *row, job);
		job->request.split = SLURM_ALIKE;
		slurm_claim_even(jobs->machine, job, -1);
	}
}

void
slurm_scan_jobs(struct slurm_jobs *jobs)
{
	slurm_names names = { 0 };
	bool has_queue = false;

	jobs->now = CL_UNSET;

	for (enum slurm_kind kind = SLURM_JOB; kind <= SLURM_RUN; kind++) {
		jobs->is_trace =
			kind == SLURM_RUN && !has_queue && jobs->dump->rows[kind].count > 0;
		CL_EACH (latest, jobs->dump->rows[kind])
			for (struct slurm_row *row = *latest; row; row = row->earlier) {
				const char *fault = row == *latest && is_superseded(jobs, row)
				                            ? NULL
				                            : scan_row(jobs, row, &names);

				row->dropped = fault != NULL;
				if (fault == not_in_queue || fault == slurm_never_ran)
					slurm_skip_row(jobs->dump, row, fault);
				else if (fault)
					slurm_drop(jobs->dump, row, fault);
				has_queue |= !fault && kind == SLURM_JOB;
			}
	}
	if (!jobs->is_trace && !jobs->has_clock && jobs->dump->printed > 0)
		jobs->now = CL_MAX(jobs->now, jobs->dump->printed);
	find_uneven_jobs(jobs);
	CL_VEC_FREE(names);
}

static struct cl_observed
observe(const struct slurm_job *job, const struct cl_placement *placement)
{
	return (struct cl_observed){
		.eligible = job->eligible,
		.start = job->start,
		.end = job->phase == SLURM_ENDED ? job->end : CL_UNSET,
		.suspended = job->suspended > 0 ? job->suspended
		             : job->phase == SLURM_ENDED && job->start != CL_UNSET &&
		                             job->elapsed != CL_UNSET &&
		                             job->end > job->start + job->elapsed
		                     ? job->end - job->start - job->elapsed
		                     : CL_UNSET,
		.state = cl_intern(job->state),
		.reason = job->reason && strcmp(job->reason, "None") != 0 ? cl_intern(job->reason)
		                                                          : 0,
		.placement = placement,
	};
}

/* The runs that the log has from before the job's last requeue, oldest first. */
static void
observe_earlier(struct slurm_jobs *jobs, struct cl_observed *observed)
{
	struct cl_model *model = jobs->builder.model;
	const struct slurm_row *row = slurm_find(jobs->dump, SLURM_RUN, jobs->job.row->key);
	CL_VEC(struct cl_observed) runs = { 0 };
	struct slurm_job *run = &jobs->run;

	for (; row; row = row->earlier) {
		struct cl_job built = cl_job_default(0);
		bool is_guess;

		if (row == jobs->job.row || row->dropped || slurm_job_read(jobs->dump, row, run) ||
		    run->start == CL_UNSET || run->start == jobs->job.start ||
		    !slurm_build_job(&jobs->builder, &run->request, &built))
			continue;
		CL_PUSH(runs,
		        observe(run, slurm_place(model, jobs->machine, run, &built, &is_guess)));
	}
	struct cl_observed *earlier =
		runs.count ? cl_arena_alloc(&model->arena, runs.count * sizeof(*earlier)) : NULL;

	for (size_t i = 0; i < runs.count; i++)
		earlier[i] = runs.at[runs.count - 1 - i];
	observed->earlier.at = earlier;
	observed->earlier.count = runs.count;
	CL_VEC_FREE(runs);
}

static void
hold(struct cl_job *built, struct slurm_request *request, const char *reason)
{
	built->hold = true;
	slurm_label(&request->slurm, "held", "%s", reason);
}

/* What keeps a pending job from being looked at. False if its dependency cannot be read. */
static bool
set_waits(struct slurm_jobs *jobs, struct cl_job *built, struct slurm_request *request)
{
	const struct slurm_job *job = &jobs->job;
	struct cl_model *model = jobs->builder.model;
	const char *list = slurm_get(job->row, JOB_DEPENDENCY),
		   *reason = job->reason ? job->reason : "";
	enum slurm_wait wait =
		strncmp(reason, "Dependency", 10) == 0 ? SLURM_WAITS_FOR_UNKNOWN : SLURM_LINKED;
	cl_time opens = slurm_reservation_opens(model, request->reservation);

	if (list)
		wait = slurm_depend(model, &jobs->ids, list, job->row->field[JOB_TITLE], request,
		                    built);
	if (strncmp(reason, "JobHeld", 7) == 0 || strcmp(reason, "DependencyNeverSatisfied") == 0 ||
	    (job->priority == 0 && (!jobs->is_trace || *reason)))
		hold(built, request, *reason ? reason : "JobHeldUser");
	else if (wait == SLURM_WAITS_FOR_UNKNOWN) {
		hold(built, request, "Dependency");
		slurm_unmodelled(
			request,
			"it is held because it depends on a job that the input does not show");
	}
	/* Slurm stamps an array as eligible when it first looks, which may be during the dump. */
	cl_time eligible =
		job->eligible > cl_after(jobs->now, 10 * CL_SECOND) || !strcmp(reason, "BeginTime")
			? job->eligible
			: CL_UNSET;

	if (!jobs->is_trace && CL_MAX(opens, eligible) > jobs->now)
		cl_job_extra(model, built)->not_before = CL_MAX(opens, eligible);
	if (opens > jobs->now && opens >= job->eligible)
		slurm_label(&request->slurm, "awaits_reservation", "true");
	if (job->deadline != CL_UNSET) {
		cl_job_extra(model, built)->deadline = job->deadline;
		slurm_unmodelled(request, "--deadline");
	}
	if (job->row->field[JOB_ACCRUE] && job->accrue == CL_UNSET)
		slurm_label(&request->slurm, "accrue", "none");
	else if (job->accrue != CL_UNSET && job->accrue != job->submit)
		slurm_label(&request->slurm, "accrue", "%lld",
		            (long long)(job->accrue / CL_SECOND));
	return wait != SLURM_BAD_DEPENDENCY;
}

/* A job that asked for any GPU may replay on any, whichever type it got. Reports need that. */
static void
forget_given_types(const struct slurm_row *row, struct slurm_request *request)
{
	cl_amounts asked = { 0 }, given = request->total;

	slurm_tres(slurm_get(row, JOB_ASKED_TRES), &asked);
	CL_EACH (amount, given)
		if (slurm_untyped(amount->resource) != CL_NONE &&
		    cl_amount_or(asked, amount->resource, 0) == 0) {
			request->total =
				cl_amounts_with(request->total, amount->resource, CL_UNSET);
			slurm_label(&request->slurm, cl_resource_name(amount->resource), "%lld",
			            (long long)(amount->value / CL_UNIT));
		}
}

/* A limit that holds the job in Slurm and is not in the input would be missed in every answer. */
static void
note_absent_limits(const struct slurm_jobs *jobs, struct slurm_request *request)
{
	const struct slurm_job *job = &jobs->job;
	const struct slurm_dump *dump = jobs->dump;

	if (job->phase != SLURM_PENDING || jobs->is_trace || !job->reason)
		return;
	if (strncmp(job->reason, "Assoc", 5) == 0 && dump->rows[SLURM_ASSOCIATION].count == 0)
		cl_warn(dump->import->notes,
		        "Slurm holds some jobs for an association's limit that is not in the "
		        "input; add: sacctmgr -P show assoc tree");
	else if (strncmp(job->reason, "QOS", 3) == 0 && dump->rows[SLURM_QOS].count == 0)
		cl_warn(dump->import->notes,
		        "Slurm holds some jobs for a limit of a QoS that is not in the input; add: "
		        "sacctmgr -P show qos");
	else
		return;
	slurm_unmodelled(request, "it waits for %s, which is not in the input", job->reason);
}

static void
describe(struct slurm_jobs *jobs, struct slurm_request *request)
{
	const struct slurm_job *job = &jobs->job;
	const struct slurm_row *row = job->row;
	struct cl_notes *notes = jobs->dump->import->notes;
	cl_sym array = id_before(row, '_');

	if (slurm_get(row, JOB_TITLE) && !(jobs->is_trace && jobs->dump->import->options.lean))
		slurm_label(&request->slurm, "name", "%s", slurm_get(row, JOB_TITLE));
	if (cl_slurm_number(slurm_get(row, JOB_NICE), 0) != 0)
		slurm_label(&request->slurm, "nice", "%s", slurm_get(row, JOB_NICE));
	if (cl_map_get(&jobs->throttles, array))
		slurm_label(&request->labels, "array", "%s", cl_name(array));
	if (job->gpus_unknown) {
		slurm_unmodelled(request, "its GPU use is unknown");
		cl_warn(notes, "the GPU use of some jobs is unknown; %s",
		        row->kind == SLURM_RUN
		                ? "run sacct -P with the columns ReqTRES and AllocTRES"
		                : "run: scontrol show jobs");
	}
	note_absent_limits(jobs, request);
	if (row->unknown_key && job->phase != SLURM_ENDED)
		slurm_unmodelled(request, "%s", cl_name(row->unknown_key));
	if (job->has_partitions_limit && !jobs->is_trace && job->phase != SLURM_ENDED)
		slurm_unmodelled(request, "its time limit is that of a partition not in the input");
	if (job->has_partitions_limit)
		cl_warn(notes, "a time limit of Partition_Limit is taken as none, since the "
		               "partition is not in the input; add: scontrol show partitions");
	if (row->kind == SLURM_RUN)
		forget_given_types(row, request);
	if (job->phase == SLURM_SUSPENDED && row->kind == SLURM_JOB && job->priority == 0)
		slurm_unmodelled(request,
		                 "it is suspended, and holds no CPUs until Slurm resumes it");
}

static void
set_progress(struct slurm_jobs *jobs, struct cl_job *built)
{
	const struct slurm_job *job = &jobs->job;

	built->priority = CL_MAX(job->priority, 0);
	built->submit = job->submit != CL_UNSET ? job->submit : job->start;
	if (jobs->is_trace && job->eligible > built->submit &&
	    (job->start != CL_UNSET || job->phase == SLURM_PENDING))
		cl_job_extra(jobs->builder.model, built)->not_before = job->eligible;
	if (jobs->is_trace && job->start != CL_UNSET) {
		built->duration = job->elapsed;
		return;
	}
	built->state = (uint8_t)job->outcome;
	built->start = job->start;
	built->attempt = (uint32_t)CL_MAX(
		CL_MIN(cl_slurm_number(slurm_get(job->row, JOB_RESTARTS), 0), 1e6), 0);
	/* A replay starts after every time that a finished job has, so in a trace it has none. */
	if (job->phase == SLURM_ENDED && jobs->is_trace)
		built->submit = CL_UNSET;
	else if (job->phase == SLURM_ENDED)
		built->end = job->end;
	if (!slurm_holds_nodes(job))
		return;
	if (job->start == CL_UNSET && job->elapsed != CL_UNSET && jobs->now != CL_UNSET)
		built->start = jobs->now - job->elapsed;
	/* Time spent suspended puts the end off, and a completing job is at its end. */
	if (job->start != CL_UNSET && job->end > job->start &&
	    (job->phase == SLURM_COMPLETING || job->end > cl_after(job->start, built->time_limit)))
		built->time_limit = job->end - job->start;
}

static bool
says_no(const struct slurm_row *row, int field)
{
	return slurm_get(row, field) && !slurm_is_yes(slurm_get(row, field));
}

static void
set_places(struct slurm_jobs *jobs, struct cl_job *built, struct slurm_request *request)
{
	struct cl_model *model = jobs->builder.model;
	const struct slurm_job *job = &jobs->job;
	struct cl_lifecycle lifecycle = *built->lifecycle;
	bool is_guess;
	const struct cl_placement *placement =
		slurm_place(model, jobs->machine, job, built, &is_guess);
	struct cl_observed observed = observe(job, slurm_holds_nodes(job) ? NULL : placement);

	if (!jobs->is_trace)
		built->placement = placement;
	if (is_guess && slurm_holds_nodes(job))
		slurm_unmodelled(
			request,
			"how it is split among its nodes is a guess; run: scontrol -d show jobs");
	if (says_no(job->row, JOB_REQUEUE) || says_no(job->row, JOB_BATCH))
		lifecycle.interrupt = CL_CANCEL;
	lifecycle.unmodelled = request->unmodelled;
	lifecycle.usage = slurm_usage_of(jobs->dump, job, built);
	built->lifecycle = cl_lifecycle_share(lifecycle);
	if (jobs->dump->import->options.lean && !job->row->earlier)
		return;
	observe_earlier(jobs, &observed);
	if (!slurm_holds_nodes(job) || observed.earlier.count > 0)
		cl_job_extra(model, built)->observed =
			cl_arena_copy(&model->arena, &observed, sizeof(observed));
}

/* A job that an operator has suspended has no priority, and Slurm does not resume it. */
static void
set_suspension(struct slurm_jobs *jobs, struct cl_job *built)
{
	const struct slurm_job *job = &jobs->job;
	struct cl_model *model = jobs->builder.model;
	struct cl_suspension suspension = { .since = CL_UNSET, .resumed = CL_UNSET };

	if (job->phase != SLURM_SUSPENDED && job->suspend_time == CL_UNSET)
		return;
	suspension.total = CL_MAX(built->time_limit - job->request.time_limit, 0);
	if (job->phase == SLURM_SUSPENDED) {
		suspension.since =
			job->suspend_time != CL_UNSET ? job->suspend_time : CL_MAX(jobs->now, 0);
		suspension.cpu = cl_amount_or(built->request->requests, CL_CPU, 0);
		suspension.exclusive = built->constraints->exclusive;
		built->hold = job->priority == 0;
		cl_job_set_cpu(built, 0, false);
	}
	cl_job_extra(model, built)->suspension =
		cl_arena_copy(&model->arena, &suspension, sizeof(suspension));
}

/* A job that has been preempted and still runs is in its GraceTime. */
static void
set_grace(struct slurm_jobs *jobs, struct cl_job *built)
{
	const struct slurm_job *job = &jobs->job;
	struct cl_model *model = jobs->builder.model;

	if (job->preempt_time == CL_UNSET || job->end < job->preempt_time ||
	    job->phase == SLURM_COMPLETING)
		return;

	enum cl_eviction_mode mode = cl_slurm_eviction_mode(cl_slurm_preempt_mode(
		model, cl_slurm_job_label(built, "partition"), cl_slurm_job_label(built, "qos")));
	struct cl_eviction eviction = {
		.time = job->preempt_time,
		.by = cl_intern("preemption"),
		.placement = built->placement,
		.start = built->start,
		.lost = built->start == CL_UNSET ? 0 : CL_MAX(job->preempt_time - built->start, 0),
	};

	if (mode == CL_MODE_SUSPEND)
		return;
	cl_slurm_set_mode(model, built, mode, &eviction);
	built->state = CL_EVICTING;
	built->end = job->end;
	cl_job_extra(model, built)->evictions.at =
		cl_arena_copy(&model->arena, &eviction, sizeof(eviction));
	cl_job_extra(model, built)->evictions.count = 1;
}

/* NULL, or why the row cannot be used. */
static const char *
make_job(struct slurm_jobs *jobs, cl_sym name, struct cl_job *built)
{
	const struct slurm_job *job = &jobs->job;
	struct slurm_request request = job->request;
	cl_sym het = id_before(job->row, '+');

	*built = cl_job_default(name);
	describe(jobs, &request);
	if (job->phase == SLURM_PENDING && !set_waits(jobs, built, &request))
		return slurm_unreadable(job->row, JOB_DEPENDENCY);
	if (!slurm_build_job(&jobs->builder, &request, built))
		return "Features, Prefer, ReqNodeList or ExcNodeList is cut, too long, or cannot "
		       "be read";
	set_progress(jobs, built);
	set_places(jobs, built, &request);
	if (job->row->kind == SLURM_JOB && slurm_holds_nodes(job)) {
		set_suspension(jobs, built);
		set_grace(jobs, built);
	}
	if (het)
		built->gang = cl_model_gang(jobs->builder.model, het);
	if (!jobs->is_trace && job->phase != SLURM_ENDED)
		slurm_ids_note(&jobs->ids, request.user, job->row->field[JOB_TITLE], name);
	return NULL;
}

static int
emit_throttle(struct slurm_jobs *jobs, const struct slurm_row *row, struct cl_error *err)
{
	cl_sym array = id_before(row, '_'),
	       name = array ? cl_slurm_label("array", cl_name(array)) : 0;
	const uint64_t *most = cl_map_get(&jobs->throttles, array);
	struct cl_text json = { 0 }, match = { 0 };

	if (!most || cl_model_find(jobs->builder.model, CL_KIND_LIMIT, name) != CL_NONE)
		return 0;
	cl_write_start(&json, "limit", name);
	slurm_select_one(&match, "array", array);
	cl_json_string(&json, "match", match.at);
	cl_json_integer(&json, "max_running", (int64_t)*most);
	cl_json_object(&json, "slurm");
	cl_json_string(&json, "limit", "ArrayTaskThrottle");
	cl_json_object_end(&json);
	cl_text_free(&match);
	return slurm_emit(jobs->dump, &json, row->origin, err);
}

static int
emit_row(struct slurm_jobs *jobs, struct slurm_row *row, slurm_names *names, struct cl_error *err)
{
	slurm_job_read(jobs->dump, row, &jobs->job);
	list_names(jobs, row, names);
	CL_EACH (name, *names) {
		struct cl_job built;

		/* Outputs from different moments may list overlapping ranges of one array. */
		if (*name != row->key &&
		    cl_model_find(jobs->builder.model, CL_KIND_JOB, *name) != CL_NONE)
			continue;

		const char *fault = make_job(jobs, *name, &built);

		if (fault) {
			slurm_drop(jobs->dump, row, fault);
			return 0;
		}
		jobs->dump->records++;
		if (cl_import_job(jobs->dump->import, &built, row->origin, err) < 0)
			return -1;
	}
	return emit_throttle(jobs, row, err);
}

int
slurm_emit_jobs(struct slurm_jobs *jobs, struct cl_error *err)
{
	cl_time given = jobs->dump->import->options.now;
	slurm_names names = { 0 };
	int status = 0;

	jobs->now = given != CL_UNSET ? given : jobs->now;
	slurm_builder_open(&jobs->builder, cl_import_model(jobs->dump->import));
	for (enum slurm_kind kind = SLURM_JOB; kind <= SLURM_RUN; kind++)
		CL_EACH (row, jobs->dump->rows[kind])
			if (status == 0 && !(*row)->dropped && !is_superseded(jobs, *row))
				status = emit_row(jobs, *row, &names, err);
	CL_VEC_FREE(names);
	if (status < 0 || jobs->is_trace)
		return status;
	return slurm_emit_unlisted(jobs->dump, jobs->machine, jobs->now, err);
}

void
slurm_jobs_free(struct slurm_jobs *jobs)
{
	cl_map_free(&jobs->throttles);
	slurm_ids_free(&jobs->ids);
	slurm_builder_close(&jobs->builder);
	CL_VEC_FREE(jobs->job.hosts);
	CL_VEC_FREE(jobs->run.hosts);
}
