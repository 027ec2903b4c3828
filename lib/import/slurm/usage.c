/* What jobs really used. sacct measures steps, so a run's figures are put together from theirs. */
#include "base/decimal.h"
#include "import/slurm/keys.h"
#include "import/slurm/machine.h"

/* A row being read. A figure that cannot be read is a warning, and then unknown. */
struct reading {
	struct slurm_dump *dump;
	const struct slurm_raw_row *raw;
};

static bool
read_bytes(const char *text, int64_t *bytes)
{
	return slurm_bytes(text, bytes) && *bytes != CL_UNLIMITED;
}

/* "1-02:03:04" or "03:04.567". In JSON, a list of TRES has milliseconds. */
static bool
read_cpu_time(const char *text, int64_t *time)
{
	const char *point = text + strcspn(text, ".,");

	if (!strchr(text, ':'))
		return slurm_count(text, time);
	if (!slurm_duration(cl_name(cl_intern_bytes(text, (size_t)(point - text))), time))
		return false;
	for (int64_t place = CL_SECOND / 10; *point && cl_is_digit(*++point); place /= 10)
		*time += (*point - '0') * place;
	return !*point;
}

/* The field's value, or with a name that of one of its TRES. CL_UNSET if there is none. */
static int64_t
figure(const struct reading *reading, int field, const char *tres,
       bool (*read)(const char *, int64_t *))
{
	const char *text = cl_name(reading->raw->field[field]);
	int64_t value;

	if (tres && (text = cl_slurm_item(text, tres)))
		text = cl_name(slurm_next_item(&text, ","));
	if (!text || !*text)
		return CL_UNSET;
	if (read(text, &value))
		return value;
	cl_import_warn(
		reading->dump->import, reading->raw->origin,
		cl_name(cl_internf("%s is cut or cannot be read, and is not used; run: sacct -P",
	                           slurm_field_name(SLURM_RUN, field))));
	return CL_UNSET;
}

static int64_t
either(int64_t first, int64_t second)
{
	return first != CL_UNSET ? first : second;
}

static cl_qty
times(cl_qty each, cl_sum count)
{
	return each == CL_UNSET ? each : (cl_qty)CL_MIN(each * count, CL_UNLIMITED - 1);
}

/* Slurm keeps the peak of each task, and gives their sum, their mean and the largest. */
static void
read_peaks(const struct reading *reading, struct slurm_step *step)
{
	const cl_sym *field = reading->raw->field;
	int64_t nodes = (int64_t)CL_MAX(
		CL_MIN(cl_slurm_number(cl_name(field[JOB_NODES]), 1), SLURM_MAX_LIST), 1);
	int64_t given = figure(reading, JOB_STEP_TASKS, NULL, slurm_count),
		tasks = CL_MAX(given, nodes);
	cl_qty total = figure(reading, JOB_USAGE, "mem", read_bytes);
	cl_qty most = either(figure(reading, JOB_MOST_MEMORY, NULL, read_bytes),
	                     figure(reading, JOB_MOST_USAGE, "mem", read_bytes));
	cl_qty mean = either(figure(reading, JOB_MEAN_MEMORY, NULL, read_bytes),
	                     figure(reading, JOB_MEAN_USAGE, "mem", read_bytes));
	int64_t each = either(figure(reading, JOB_MEAN_USAGE, "gres/gpuutil", slurm_count),
	                      figure(reading, JOB_MOST_USAGE, "gres/gpuutil", slurm_count));
	int64_t percent =
		either(figure(reading, JOB_USAGE, "gres/gpuutil", slurm_count), times(each, tasks));

	step->gpus = times(percent, CL_UNIT / 100);
	step->task_memory = CL_MAX(most, 0);
	step->memory = CL_MAX(either(total, times(either(mean, most), tasks)), 0);
	step->node_memory = CL_MAX(step->memory / nodes, step->task_memory);
	if (most > 0 && total == CL_UNSET && given == CL_UNSET && cl_is_digit(*cl_name(step->name)))
		cl_import_warn(reading->dump->import, reading->raw->origin,
		               "MaxRSS is that of one task, and the step is taken to have one on "
		               "each node; add NTasks to the columns of sacct");
}

static cl_time
time_in(const struct reading *reading, int field)
{
	cl_time time;

	return cl_time_parse(cl_name(reading->raw->field[field]),
	                     reading->dump->import->options.zone, &time,
	                     &(struct cl_error){ 0 }) < 0
	               ? CL_UNSET
	               : time;
}

static uint64_t
job_of(const cl_sym *field)
{
	const char *id = cl_name(field[field[SLURM_NAME] ? SLURM_NAME : JOB_RAW_ID]);

	return cl_pair(cl_intern(cl_name(field[JOB_CLUSTER])),
	               cl_intern_bytes(id, strcspn(id, ".")));
}

void
slurm_note_usage(struct slurm_dump *dump, const struct slurm_raw_row *raw)
{
	const struct reading reading = { dump, raw };
	const char *dot =
		strchr(cl_name(raw->field[raw->field[SLURM_NAME] ? SLURM_NAME : JOB_RAW_ID]), '.');
	bool any = false;

	for (int field = JOB_CPU_TIME; field <= JOB_MOST_USAGE; field++)
		any |= *cl_name(raw->field[field]) != '\0';
	if (!any || dump->import->options.lean)
		return;
	struct slurm_step step = { .name = cl_intern(dot ? dot + 1 : ""),
		                   .when = { time_in(&reading, JOB_START),
		                             time_in(&reading, JOB_END) } };
	/* TotalCPU misses the children of a task that was killed, and polling the last moments. */
	cl_time counted = figure(&reading, JOB_CPU_TIME, NULL, read_cpu_time);
	cl_time polled = figure(&reading, JOB_USAGE, "cpu", read_cpu_time);
	uint64_t *last = cl_map_put(&dump->last_steps, job_of(raw->field));

	step.cpu_time = CL_MAX(CL_MAX(counted, polled), 0);
	read_peaks(&reading, &step);
	step.earlier = (cl_id)*last;
	CL_PUSH(dump->steps, step);
	*last = dump->steps.count;
}

typedef CL_VEC(struct slurm_step) step_vec;

static int
compare_steps(const void *first, const void *second)
{
	const struct slurm_step *a = first, *b = second;

	CL_ORDER_BY(a->when.start, b->when.start);
	CL_ORDER_BY(a->name, b->name);
	return CL_COMPARE(b->earlier, a->earlier);
}

/* Those of this run of the job, by their start. Of a step that was read twice, the later row. */
static step_vec
steps_of(const struct slurm_dump *dump, const struct slurm_job *job)
{
	const uint64_t *last = cl_map_get(&dump->last_steps, job_of(job->row->field));
	step_vec steps = { 0 };
	size_t kept = 0;

	for (size_t i = last ? *last : 0; i; i = dump->steps.at[i - 1].earlier) {
		cl_time start = dump->steps.at[i - 1].when.start;

		if (start == CL_UNSET ||
		    (start >= job->start && (job->end == CL_UNSET || start <= job->end)))
			CL_PUSH(steps, dump->steps.at[i - 1]);
	}
	CL_SORT(steps, compare_steps);
	CL_EACH (step, steps)
		if (!kept || step->name != steps.at[kept - 1].name ||
		    step->when.start != steps.at[kept - 1].when.start)
			steps.at[kept++] = *step;
	steps.count = kept;
	return steps;
}

struct totals {
	cl_sum cpu_time, memory, task_memory, gpus; /* gpus is -1 if it is unknown */
};

/* Only srun's steps add up, where they overlap: the batch step is idle while it waits for them. */
static void
add_peaks(struct totals *totals, const struct slurm_step *step, step_vec *running, int64_t nodes)
{
	cl_sum memory = step->memory, gpus = CL_MAX(step->gpus, -1);
	size_t kept = 0;

	if (cl_is_digit(*cl_name(step->name)) && step->when.start != CL_UNSET) {
		CL_EACH (other, *running)
			if (other->when.end > step->when.start) {
				memory += other->memory;
				gpus += gpus < 0 ? 0 : CL_MAX(other->gpus, 0);
				running->at[kept++] = *other;
			}
		running->count = kept;
		CL_PUSH(*running, *step);
	}
	/* Every node is given the same memory, so the fullest decides what the job needs. */
	totals->memory = CL_MAX(totals->memory, CL_MAX(memory, (cl_sum)step->node_memory * nodes));
	totals->task_memory = CL_MAX(totals->task_memory, step->task_memory);
	totals->gpus = CL_MAX(totals->gpus, gpus);
}

static struct totals
add_up(const struct slurm_dump *dump, const struct slurm_job *job)
{
	step_vec steps = steps_of(dump, job), running = { 0 };
	struct totals totals = { .gpus = -1 };
	cl_time own = 0;

	CL_EACH (step, steps) {
		if (*cl_name(step->name))
			totals.cpu_time += step->cpu_time;
		else
			own = step->cpu_time;
		add_peaks(&totals, step, &running, job->request.nodes);
	}
	totals.cpu_time = CL_MAX(totals.cpu_time, own);
	CL_FREE_ALL(steps.at, running.at);
	return totals;
}

/* NVIDIA does not measure a MIG instance, whose type is like "1g.5gb", and Slurm then logs 0. */
static bool
has_mig(cl_amounts amounts)
{
	return CL_ANY(amount, amounts,
	              slurm_untyped(amount->resource) != CL_NONE &&
	                      strstr(cl_resource_name(amount->resource), "g."));
}

cl_amounts
slurm_usage_of(const struct slurm_dump *dump, const struct slurm_job *job,
               const struct cl_job *built)
{
	cl_amounts usage = { 0 }, given = job->request.total;

	/* The log has no figures for a step until it has ended. */
	if (!dump->steps.count || job->row->kind != SLURM_RUN || job->phase != SLURM_ENDED ||
	    job->start == CL_UNSET)
		return usage;
	struct totals used = add_up(dump, job);
	cl_id gpu = cl_resource_find("gpu");
	cl_qty memory = cl_amount_or(given, CL_MEMORY, 0), gpus = cl_amount_or(given, gpu, 0);

	/* Tasks that share pages each count them, and a job that ran out needed more than it shows.
	 */
	if (memory > 0 &&
	    (used.memory > memory || (used.memory > 0 && !strcmp(job->state, "OUT_OF_MEMORY"))))
		used.memory = CL_MAX(memory, used.task_memory);
	/* With -X, or where nothing is measured, sacct prints a TotalCPU of 0. */
	if (used.cpu_time > 0 && job->elapsed > 0)
		slurm_add(&usage, CL_CPU,
		          CL_MAX((used.cpu_time * CL_UNIT + job->elapsed / 2) / job->elapsed /
		                         built->tasks,
		                 1));
	if (used.memory > 0)
		slurm_add(&usage, CL_MEMORY,
		          CL_MIN(used.memory / built->tasks, CL_UNLIMITED - 1) / CL_UNIT * CL_UNIT);
	if (used.gpus >= 0 && gpus > 0 && !has_mig(given))
		slurm_add(&usage, gpu, CL_MIN(used.gpus, gpus) / built->tasks);
	return usage;
}
