/* A job's row, read into numbers. */
#include <strings.h>

#include "import/slurm/keys.h"
#include "import/slurm/machine.h"
#include "import/slurm/vocabulary.h"

#define SACCT_COMMAND                                                                              \
	"sacct -a -X -D -P -S START -o "                                                           \
	"JobID,User,Account,Partition,QOS,State,Submit,Eligible,Start,End,Elapsed,Timelimit,"      \
	"NNodes,NCPUS,ReqTRES,AllocTRES,NodeList"

const char slurm_never_ran[] =
	"the job never ran, and its size is not given; add ReqTRES to the columns of sacct";

static const struct state {
	const char *word, *code;
	enum slurm_phase phase;
	enum cl_state outcome;
} states[] = {
	{ "PENDING", "PD", SLURM_PENDING, CL_QUEUED },
	{ "RUNNING", "R", SLURM_RUNNING, CL_RUNNING },
	{ "COMPLETED", "CD", SLURM_ENDED, CL_COMPLETED },
	{ "CANCELLED", "CA", SLURM_ENDED, CL_CANCELLED },
	{ "FAILED", "F", SLURM_ENDED, CL_FAILED },
	{ "TIMEOUT", "TO", SLURM_ENDED, CL_FAILED },
	{ "NODE_FAIL", "NF", SLURM_ENDED, CL_FAILED },
	{ "BOOT_FAIL", "BF", SLURM_ENDED, CL_FAILED },
	{ "OUT_OF_MEMORY", "OOM", SLURM_ENDED, CL_FAILED },
	{ "DEADLINE", "DL", SLURM_ENDED, CL_FAILED },
	{ "PREEMPTED", "PR", SLURM_ENDED, CL_CANCELLED },
	{ "REVOKED", "RV", SLURM_ENDED, CL_CANCELLED },
	{ "SUSPENDED", "S", SLURM_SUSPENDED, CL_RUNNING },
	{ "STOPPED", "ST", SLURM_RUNNING, CL_RUNNING },
	{ "CONFIGURING", "CF", SLURM_RUNNING, CL_RUNNING },
	{ "RESIZING", "RS", SLURM_RUNNING, CL_RUNNING },
	{ "SIGNALING", "SI", SLURM_RUNNING, CL_RUNNING },
	{ "COMPLETING", "CG", SLURM_COMPLETING, CL_RUNNING },
	{ "STAGE_OUT", "SO", SLURM_ENDED, CL_COMPLETED },
	{ "REQUEUED", "RQ", SLURM_PENDING, CL_QUEUED },
	{ "EXPEDITING", "EXPEDITING", SLURM_PENDING, CL_QUEUED },
	{ "REQUEUE_HOLD", "RH", SLURM_PENDING, CL_QUEUED },
	{ "REQUEUE_FED", "RF", SLURM_PENDING, CL_QUEUED },
	{ "RESV_DEL_HOLD", "RD", SLURM_PENDING, CL_QUEUED },
	{ "SPECIAL_EXIT", "SE", SLURM_PENDING, CL_QUEUED },
};

/* The getters note the first field that cannot be read, and carry on. */
struct reading {
	const struct slurm_dump *dump;
	const struct slurm_row *row;
	int bad; /* or -1 */
};

static void
check(struct reading *reading, int field, bool good)
{
	if (!good && reading->bad < 0)
		reading->bad = field;
}

static const char *
text_in(const struct reading *reading, int field)
{
	return slurm_get(reading->row, field);
}

/* The part of the text before any of the stops; 0 if there is none. */
static cl_sym
name_in(const struct reading *reading, int field, const char *stops)
{
	const char *text = text_in(reading, field);

	return text ? cl_intern_bytes(text, strcspn(text, stops)) : 0;
}

static int64_t
count_in(struct reading *reading, int field, const char *stops)
{
	cl_sym text = name_in(reading, field, stops);
	int64_t count = 0;

	if (text && strcmp(cl_name(text), "*") != 0)
		check(reading, field, slurm_count(cl_name(text), &count) && count <= UINT32_MAX);
	return reading->bad < 0 ? count : 0;
}

static cl_time
time_in(struct reading *reading, int field)
{
	const struct cl_zone *zone = reading->dump->import->options.zone;
	const char *text = text_in(reading, field);
	struct cl_error unused;
	cl_time time = CL_UNSET;

	if (text)
		check(reading, field, cl_time_parse(text, zone, &time, &unused) == 0);
	return reading->bad < 0 ? time : CL_UNSET;
}

static cl_time
duration_in(struct reading *reading, int field)
{
	const char *text = text_in(reading, field);
	cl_time duration = CL_UNSET;

	if (text && strcmp(text, "INVALID") != 0)
		check(reading, field, slurm_duration(text, &duration) && duration != CL_FOREVER);
	return reading->bad < 0 ? duration : CL_UNSET;
}

static cl_amounts
amounts_in(struct reading *reading, int field, bool (*parse)(const char *, cl_amounts *))
{
	cl_amounts amounts = { 0 };

	check(reading, field, parse(text_in(reading, field), &amounts));
	return amounts;
}

/* "CANCELLED by 2002", "CANCELLED+" where a width cuts it, or "PD". */
static const struct state *
state_named(const char *text)
{
	size_t size = strcspn(text, " +,");

	for (size_t i = 0; i < CL_COUNT(states); i++)
		if (strcasecmp(text, states[i].code) == 0 ||
		    (strncasecmp(text, states[i].word, size) == 0 &&
		     (size >= 8 || !states[i].word[size])))
			return &states[i];
	return NULL;
}

bool
slurm_is_state(const char *word)
{
	return state_named(word) && !strcasecmp(state_named(word)->word, word);
}

static void
read_state(struct reading *reading, struct slurm_job *job)
{
	const char *text = text_in(reading, JOB_STATE), *where = text_in(reading, JOB_WHERE);
	const char *hosts = text_in(reading, JOB_HOSTS);
	bool is_run = reading->row->kind == SLURM_RUN;

	job->reason = text_in(reading, JOB_REASON);
	if (where && *where == '(' && !job->reason)
		job->reason = cl_name(cl_intern_bytes(where + 1, strcspn(where + 1, ")")));
	if (where && *where != '(' && !hosts)
		hosts = where;
	if (!text)
		text = !is_run                                       ? (hosts ? "R" : "PD")
		       : job->start == CL_UNSET && job->elapsed <= 0 ? "PD"
		                                                     : "CD";

	const struct state *state =
		strstr(text, "COMPLETING") ? state_named("CG") : state_named(text);

	check(reading, JOB_STATE, state != NULL);
	state = state ? state : states;
	job->state = state->word;
	job->phase = state->phase;
	job->outcome = state->outcome;
	if (is_run && job->end != CL_UNSET && job->phase != SLURM_ENDED && state != states) {
		job->phase = SLURM_ENDED; /* the run was requeued or resized */
		job->outcome = CL_CANCELLED;
	}
	job->hosts.count = 0;
	if (job->phase != SLURM_PENDING)
		check(reading, JOB_HOSTS, slurm_hosts(hosts, &job->hosts));
	/* Slurm gives a job that never ran an expected start, or the time of its cancellation. */
	if (job->phase == SLURM_PENDING || (job->phase == SLURM_ENDED && !hosts &&
	                                    job->elapsed <= 0 && reading->row->field[JOB_HOSTS]))
		job->start = CL_UNSET;
}

static void
read_times(struct reading *reading, struct slurm_job *job)
{
	job->submit = time_in(reading, JOB_SUBMIT);
	job->eligible = time_in(reading, JOB_ELIGIBLE);
	job->accrue = time_in(reading, JOB_ACCRUE);
	job->start = time_in(reading, JOB_START);
	job->end = time_in(reading, JOB_END);
	job->deadline = time_in(reading, JOB_DEADLINE);
	job->evaluated = time_in(reading, JOB_EVALUATED);
	job->preempt_time = time_in(reading, JOB_PREEMPT_TIME);
	job->suspend_time = time_in(reading, JOB_SUSPEND_TIME);
	job->suspended = duration_in(reading, JOB_SUSPENDED);
	job->elapsed = text_in(reading, JOB_ELAPSED_SECONDS)
	                       ? count_in(reading, JOB_ELAPSED_SECONDS, "") * CL_SECOND
	                       : duration_in(reading, JOB_ELAPSED);
	if (job->elapsed == CL_UNSET && job->start != CL_UNSET && job->end != CL_UNSET &&
	    reading->row->kind == SLURM_RUN) {
		job->elapsed = job->end - job->start - CL_MAX(job->suspended, 0);
		check(reading, JOB_END, job->elapsed >= 0);
	}
}

static void
read_limit(struct reading *reading, struct slurm_job *job)
{
	int field = text_in(reading, JOB_LIMIT) ? JOB_LIMIT : JOB_LIMIT_MINUTES;
	const char *text = text_in(reading, field);

	job->request.time_limit = CL_FOREVER;
	if (text && (strcasecmp(text, "Partition_Limit") == 0 || strcmp(text, "NOT_SET") == 0)) {
		const struct slurm_row *partition = slurm_find(
			reading->dump, SLURM_PARTITION, name_in(reading, JOB_PARTITION, ","));

		text = slurm_get(partition, PARTITION_MAX_TIME);
		job->has_partitions_limit = !partition;
	}
	if (text)
		check(reading, field, slurm_duration(text, &job->request.time_limit));
	if (job->request.time_limit == 0)
		job->request.time_limit = CL_FOREVER;
}

/* Older versions write "2500Mc" per CPU, "8Gn" per node, or leave a flag in the number. */
static void
read_asked_memory(struct reading *reading, struct slurm_request *request)
{
	const cl_qty per_cpu_flag = (INT64_C(1) << 31) * SLURM_MIB;
	const char *text = text_in(reading, JOB_ASKED_MEMORY);
	char scope = text[strlen(text) - 1];
	cl_qty memory = 0;

	check(reading, JOB_ASKED_MEMORY,
	      slurm_memory(cl_name(name_in(reading, JOB_ASKED_MEMORY, "cn?")), &memory));
	if (memory >= per_cpu_flag && memory < 2 * per_cpu_flag) {
		memory -= per_cpu_flag;
		scope = 'c';
	}
	if (scope == 'n')
		slurm_raise(&request->per_node, CL_MEMORY, memory);
	slurm_raise(&request->total, CL_MEMORY,
	            (cl_sum)memory * (scope == 'n' ? request->nodes
	                              : scope == 'c'
	                                      ? cl_amount_or(request->total, CL_CPU, 0) / CL_UNIT
	                                      : 1));
}

static void
read_memory(struct reading *reading, struct slurm_request *request)
{
	int field = text_in(reading, JOB_MEMORY_PER_CPU)    ? JOB_MEMORY_PER_CPU
	            : text_in(reading, JOB_MEMORY_PER_NODE) ? JOB_MEMORY_PER_NODE
	                                                    : JOB_LEAST_MEMORY;
	int64_t cpus = cl_amount_or(request->total, CL_CPU, 0) / CL_UNIT;
	bool known = cl_amount_or(request->total, CL_MEMORY, 0) > 0;
	cl_qty memory = 0;

	if (!text_in(reading, field)) {
		if (!known && text_in(reading, JOB_ASKED_MEMORY))
			read_asked_memory(reading, request);
		return;
	}
	check(reading, field, slurm_memory(text_in(reading, field), &memory));
	request->memory_per_cpu = field == JOB_MEMORY_PER_CPU;
	request->all_memory = field != JOB_MEMORY_PER_CPU && memory == 0 && !known;
	if (!request->memory_per_cpu)
		slurm_raise(&request->per_node, CL_MEMORY, memory);
	if (!known)
		slurm_raise(&request->total, CL_MEMORY,
		            (cl_sum)memory * (request->memory_per_cpu ? cpus : request->nodes));
	if (!known && field == JOB_LEAST_MEMORY && cpus > request->nodes)
		slurm_unmodelled(request, "squeue does not say whether MIN_MEMORY is for each "
		                          "node, as taken here, or each CPU");
}

static bool
names_gpus(const struct reading *reading, int field)
{
	return text_in(reading, field) && strstr(text_in(reading, field), "gpu");
}

static void
read_gres(struct reading *reading, struct slurm_request *request)
{
	const struct {
		int field;
		int64_t times;
	} scopes[] = { { JOB_GRES_PER_NODE, request->nodes },
		       { JOB_GRES_PER_JOB, 1 },
		       { JOB_GRES_PER_TASK, CL_MAX(request->tasks, 1) },
		       { JOB_GRES, 1 } };
	cl_amounts typed = { 0 };

	request->per_node = amounts_in(reading, JOB_GRES_PER_NODE, slurm_gres);
	for (size_t i = 0; i < CL_COUNT(scopes); i++) {
		cl_amounts each = amounts_in(reading, scopes[i].field, slurm_gres);

		CL_EACH (amount, each)
			slurm_raise(&request->total, amount->resource,
			            (cl_sum)amount->value * scopes[i].times);
	}
	CL_EACH (amount, request->total)
		if (slurm_untyped(amount->resource) != CL_NONE)
			slurm_add(&typed, slurm_untyped(amount->resource), amount->value);
	CL_EACH (amount, typed)
		slurm_raise(&request->total, amount->resource, amount->value);
	request->has_gpu_total = names_gpus(reading, JOB_GRES_PER_JOB) &&
	                         !names_gpus(reading, JOB_GRES_PER_NODE) &&
	                         !names_gpus(reading, JOB_GRES_PER_TASK);
	request->has_gpus_per_task = names_gpus(reading, JOB_GRES_PER_TASK);
}

/* The most that a list such as "gres/gpu:6" gives for each GRES, times what the job has of that. */
static cl_sum
for_all_gres(struct reading *reading, int field, const struct slurm_request *request)
{
	cl_amounts rates = amounts_in(reading, field, slurm_gres);
	cl_sum most = 0;

	CL_EACH (rate, rates)
		most = CL_MAX(most,
		              (cl_sum)(rate->value / CL_UNIT) *
		                      (cl_amount_or(request->total, rate->resource, 0) / CL_UNIT));
	return CL_MIN(most, UINT32_MAX);
}

/* Sorts a TRES list into what nodes hold and what is only charged. */
static void
read_tres(struct reading *reading, int field, struct slurm_request *request)
{
	cl_amounts tres = amounts_in(reading, field, slurm_tres);

	const char *licenses = text_in(reading, JOB_LICENSES);

	check(reading, JOB_LICENSES, slurm_choose_licenses(reading->dump, reading->row, request));
	CL_EACH (amount, tres) {
		const char *name = cl_resource_name(amount->resource);

		if (amount->resource == CL_NODES && request->nodes == 0)
			request->nodes = amount->value / CL_UNIT;
		if (amount->resource == CL_NODES)
			continue;
		/* The TRES of a request count all its alternatives. */
		if (licenses && strchr(licenses, '|') && cl_starts_with(name, "license/"))
			continue;
		/* Only limits and fair share read the billing. */
		if (strcmp(name, "billing") == 0 &&
		    reading->dump->rows[SLURM_ASSOCIATION].count +
		                    reading->dump->rows[SLURM_QOS].count ==
		            0)
			continue;
		slurm_raise(slurm_is_charge(amount->resource) ? &request->charges : &request->total,
		            amount->resource, amount->value);
	}
}

static void
read_node_count(struct reading *reading, struct slurm_job *job)
{
	struct slurm_request *request = &job->request;
	const char *text = text_in(reading, JOB_NODES), *most = text ? strchr(text, '-') : NULL;

	request->nodes = count_in(reading, JOB_NODES, "-");
	if (request->nodes == 0)
		request->nodes = count_in(reading, JOB_ASKED_NODES, "");
	if (job->hosts.count > 0 && job->phase != SLURM_COMPLETING)
		request->nodes = (int64_t)job->hosts.count;
	if (most && !request->is_allocated)
		check(reading, JOB_NODES, slurm_count(most + 1, &request->max_nodes));
	check(reading, JOB_NODES,
	      request->nodes <= SLURM_MAX_LIST && request->max_nodes <= SLURM_MAX_LIST);
}

/*
 * A waiting job's NumNodes starts with Slurm's estimate, and only its TRES have the
 * fewest that it asked for. If it asked for none, the range ends at its number of tasks.
 */
static void
correct_range(struct reading *reading, struct slurm_request *request)
{
	int64_t asked = cl_amount_or(amounts_in(reading, JOB_ASKED_TRES, slurm_tres), CL_NODES, 0) /
	                CL_UNIT;

	if (request->is_allocated || asked < 1 || request->max_nodes <= asked)
		return;
	if (asked == 1 && request->max_nodes == request->tasks && request->tasks_per_node == 0)
		request->max_nodes = 0;
	else if (request->tasks <= asked * CL_MAX(request->tasks_per_node, 1) &&
	         !text_in(reading, JOB_GRES_PER_JOB))
		request->nodes = CL_MIN(request->nodes, asked);
}

static void
read_size(struct reading *reading, struct slurm_job *job)
{
	struct slurm_request *request = &job->request;
	int tres = request->is_allocated && text_in(reading, JOB_HELD_TRES) ? JOB_HELD_TRES
	           : text_in(reading, JOB_TRES)                             ? JOB_TRES
	                                                                    : JOB_ASKED_TRES;
	int64_t cpus = count_in(reading, JOB_CPUS, "-"),
		per_node = count_in(reading, JOB_TASKS_PER_NODE, ":");

	read_node_count(reading, job);
	read_tres(reading, tres, request);
	check(reading, JOB_NODES, request->nodes <= SLURM_MAX_LIST);
	request->nodes = reading->bad < 0 ? CL_MAX(request->nodes, 1) : 1;
	request->tasks = count_in(reading, JOB_TASKS, "");
	request->tasks_per_node = per_node;
	request->cpus_per_task = count_in(reading, JOB_CPUS_PER_TASK, "");
	correct_range(reading, request);
	if (per_node > 0 && request->max_nodes == 0)
		request->max_nodes = request->nodes;
	if (tres != JOB_HELD_TRES || cl_amount_or(request->total, CL_CPU, 0) == 0)
		slurm_raise(&request->total, CL_CPU,
		            (cpus ? cpus : count_in(reading, JOB_ASKED_CPUS, "")) * CL_UNIT);

	cl_qty counted = cl_amount_or(request->total, CL_CPU, 0);

	read_gres(reading, request);
	if (!request->is_allocated) {
		slurm_raise(
			&request->total, CL_CPU,
			CL_MAX((cl_sum)request->nodes * count_in(reading, JOB_CPUS_PER_NODE, ""),
		               for_all_gres(reading, JOB_CPUS_PER_GRES, request)) *
				CL_UNIT);
		slurm_raise(&request->total, CL_MEMORY,
		            for_all_gres(reading, JOB_MEMORY_PER_GRES, request) * SLURM_MIB);
	}
	/* Memory for each CPU is counted again if the job needs more CPUs than its TRES say. */
	if (cl_amount_or(request->total, CL_CPU, 0) > counted &&
	    text_in(reading, JOB_MEMORY_PER_CPU))
		request->total = cl_amounts_with(request->total, CL_MEMORY, CL_UNSET);
	read_memory(reading, request);
	CL_EACH (amount, request->total)
		check(reading, tres, amount->value != CL_UNLIMITED);
	job->gpus_unknown =
		!text_in(reading, tres) && !reading->row->field[JOB_GRES] &&
		!text_in(reading, JOB_GRES_PER_NODE) && !text_in(reading, JOB_GRES_PER_JOB) &&
		(reading->row->kind == SLURM_RUN || reading->row->precedence != SLURM_DETAILED);
}

static enum slurm_split
read_split(const struct slurm_row *row)
{
	const char *detail = slurm_get(row, JOB_DETAIL);
	enum slurm_split split = row->split;
	cl_sym first_cpus = 0, first_gpus = 0;

	for (cl_sym group; (group = slurm_next_item(&detail, ";"));) {
		const char *words = cl_name(group);

		slurm_next_item(&words, " ");

		cl_sym cpus = slurm_next_item(&words, " "), gpus = slurm_next_item(&words, " ");

		if (first_cpus && gpus != first_gpus)
			return SLURM_GPUS_DIFFER;
		if (first_cpus && cpus != first_cpus)
			split = SLURM_CPUS_DIFFER;
		first_cpus = cpus;
		first_gpus = gpus;
	}
	return split;
}

/* Each is unset if it is "no", or has nothing but zeros and stars. */
static void
note_unmodelled(struct reading *reading, struct slurm_request *request)
{
	static const int fields[] = { JOB_LEAST_TIME, JOB_GRES_PER_SOCKET, JOB_DISK,
		                      JOB_CORE_SPEC,  JOB_THREAD_SPEC,     JOB_SOCKETS,
		                      JOB_LAYOUT,     JOB_BUFFER,          JOB_SPREAD,
		                      JOB_REBOOT };

	for (size_t i = 0; i < CL_COUNT(fields); i++) {
		const char *text = text_in(reading, fields[i]);

		if (text && !strchr("@", text[strspn(text, "0*:")]) && strcasecmp(text, "no") != 0)
			slurm_unmodelled(request, "%s=%s", slurm_field_name(SLURM_JOB, fields[i]),
			                 text);
	}
}

/*
 * Before 26.05, OverSubscribe=NO meant whole nodes. Since then it is what most jobs show, and
 * Exclusive says who is kept off.
 */
static void
read_sharing(const struct reading *reading, struct slurm_request *request)
{
	const char *sharing = text_in(reading, JOB_EXCLUSIVE);
	bool is_split = request->is_logged ||
	                cl_slurm_number(slurm_config(reading->dump, CONFIG_VERSION), 0) >= 26;

	if (sharing)
		request->exclusive = cl_slurm_item("node,topo,true", sharing);
	else if ((sharing = text_in(reading, JOB_SHARING))) {
		request->exclusive = cl_slurm_item(is_split ? "none,0" : "no,none,0", sharing);
		if (is_split && !request->is_allocated && cl_slurm_item("no", sharing))
			slurm_unmodelled(request, "whether it is exclusive is not given");
	}
	if (!sharing && !request->is_allocated && !request->is_logged &&
	    reading->dump->hides_exclusive)
		slurm_unmodelled(request,
		                 "whether it is exclusive is not given; use --json=v0.0.44");
	if (sharing && cl_slurm_item("topo", sharing))
		slurm_wish(request, "exclusive", "topo");
	if (sharing && !request->is_allocated && cl_slurm_item("user,mcs", sharing))
		slurm_unmodelled(request, "--exclusive=%s", sharing);
}

static void
read_wishes(const struct reading *reading, struct slurm_request *request)
{
	if (cl_slurm_number(text_in(reading, JOB_SWITCHES), 0) > 0)
		slurm_wish(request, "switches", text_in(reading, JOB_SWITCHES));
	if (cl_slurm_number(text_in(reading, JOB_SEGMENT), 0) > 0)
		slurm_wish(request, "segment", text_in(reading, JOB_SEGMENT));
	if (slurm_is_yes(text_in(reading, JOB_SPREAD_SEGMENTS)))
		slurm_wish(request, "spread-segments", NULL);
	if (slurm_is_yes(text_in(reading, JOB_CONSOLIDATE_SEGMENTS)))
		slurm_wish(request, "consolidate-segments", NULL);
	if (slurm_is_yes(text_in(reading, JOB_CONTIGUOUS)))
		slurm_wish(request, "contiguous", NULL);
}

static void
read_terms(struct reading *reading, struct slurm_request *request)
{
	request->user = name_in(reading, JOB_USER, "(");
	request->account = name_in(reading, JOB_ACCOUNT, "");
	request->qos = slurm_choose_qos(reading->dump, text_in(reading, JOB_QOS), request);
	request->reservation = name_in(reading, JOB_RESERVATION, ",");
	request->partitions = text_in(reading, JOB_PARTITION);
	request->features = text_in(reading, JOB_FEATURES);
	request->prefer = text_in(reading, JOB_PREFER);
	request->required = text_in(reading, JOB_REQUIRED);
	request->excluded = text_in(reading, JOB_EXCLUDED);
	read_sharing(reading, request);
	read_wishes(reading, request);
	if (request->is_allocated)
		return;
	if (text_in(reading, JOB_RESERVATION) && strchr(text_in(reading, JOB_RESERVATION), ','))
		slurm_unmodelled(request, "Reservation=%s: only the first is tried",
		                 text_in(reading, JOB_RESERVATION));
	note_unmodelled(reading, request);
}

static const char *
what_is_missing(const struct slurm_job *job)
{
	bool has_size = cl_amount_or(job->request.total, CL_CPU, 0) > 0;

	if (job->row->kind == SLURM_JOB)
		return has_size ? NULL : "the job's size is not given; run: scontrol show jobs";
	if (job->submit == CL_UNSET && job->start == CL_UNSET)
		return "the job's times are not given; run: " SACCT_COMMAND;
	if (job->start != CL_UNSET && job->elapsed == CL_UNSET)
		return "the job's run time is not given; run: " SACCT_COMMAND;
	if (!has_size && job->start == CL_UNSET)
		return slurm_never_ran;
	return has_size ? NULL : "the job's size is not given; run: " SACCT_COMMAND;
}

const char *
slurm_job_read(const struct slurm_dump *dump, const struct slurm_row *row, struct slurm_job *job)
{
	struct reading reading = { dump, row, -1 };
	const char *priority = slurm_get(row, JOB_PRIORITY);

	*job = (struct slurm_job){ .row = row, .hosts = job->hosts, .priority = CL_UNSET };
	read_times(&reading, job);
	read_state(&reading, job);
	job->request.is_allocated = job->phase != SLURM_PENDING &&
	                            (job->phase != SLURM_ENDED || job->start != CL_UNSET);
	job->request.is_logged = row->kind == SLURM_RUN;
	read_limit(&reading, job);
	read_size(&reading, job);
	read_terms(&reading, &job->request);
	job->request.split = read_split(row);
	/* squeue's %p is a fraction of the highest priority that there can be. */
	if (priority && strncmp(priority, "0.", 2) == 0)
		job->priority = (int64_t)(CL_MIN(strtod(priority, NULL), 1) * UINT32_MAX + 0.5);
	else if (priority)
		job->priority = count_in(&reading, JOB_PRIORITY, "");
	return reading.bad >= 0 ? slurm_unreadable(row, reading.bad) : what_is_missing(job);
}
