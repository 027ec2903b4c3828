#include "import/slurm/sbatch.h"

#include <math.h>
#include <strings.h>

#include "import/slurm/arguments.h"
#include "import/slurm/jobs.h"
#include "import/slurm/keys.h"
#include "import/slurm/reservations.h"

/* One component on its way to being a job. */
struct submission {
	struct cl_model *model;
	struct slurm_request_builder *builder;
	struct cl_notes *notes;
	cl_time now;
	const struct cl_zone *zone;
	const struct slurm_component *options;
	struct slurm_request request;
	const char *line;
	const char *refusal; /* sbatch's words, or NULL */
};

static cl_sym
name_or_none(const char *text)
{
	return text && *text ? cl_intern(text) : 0;
}

static void
refuse_unless(struct submission *submission, bool good, const char *words)
{
	if (!good && !submission->refusal)
		submission->refusal = words;
}

static bool
has_settings(const struct cl_model *model, const char *scope)
{
	return CL_ANY(setting, model->cluster.slurm, cl_starts_with(cl_name(setting->key), scope));
}

static void
choose_partition(struct submission *submission)
{
	const struct cl_model *model = submission->model;
	const char *given = submission->options->value[SBATCH_PARTITION];

	submission->request.partitions =
		given ? given : cl_slurm_text(model->cluster.slurm, "DefaultPartition");
	SLURM_EACH_ITEM (name, has_settings(model, "partition/") ? submission->request.partitions
	                                                         : NULL) {
		const char *state = cl_slurm_setting(model, "partition", cl_intern(name), "State");

		refuse_unless(submission,
		              cl_slurm_setting(model, "partition", cl_intern(name), "PriorityTier"),
		              "Invalid partition name specified");
		refuse_unless(submission,
		              !cl_slurm_item(state, "DRAIN") && !cl_slurm_item(state, "INACTIVE"),
		              "Required partition not available (inactive or drain)");
		refuse_unless(submission,
		              !slurm_is_yes(cl_slurm_setting(model, "partition", cl_intern(name),
		                                             "RootOnly")) ||
		                      cl_slurm_item("root,0", cl_name(submission->request.user)),
		              "Access/permission denied");
	}
}

/* The user's association with the account that is given, else the default one, else the first. */
static const struct cl_tenant *
choose_association(struct submission *submission)
{
	const struct cl_model *model = submission->model;
	struct slurm_request *request = &submission->request;
	const char *enforce = cl_slurm_text(model->cluster.slurm, "AccountingStorageEnforce");
	const struct cl_tenant *chosen = NULL;
	size_t users = 0, own = 0;

	CL_EACH (tenant, model->tenants) {
		const char *user = cl_slurm_text(tenant->slurm, "user");

		users += user != NULL;
		if (!user || tenant->parent == CL_NONE ||
		    strcmp(user, cl_name(request->user)) != 0 ||
		    (request->account &&
		     model->tenants.at[tenant->parent].name != request->account))
			continue;
		chosen = !chosen || cl_slurm_text(tenant->slurm, "default") ? tenant : chosen;
		own++;
	}
	if (users > 0 && !request->user)
		cl_warn(submission->notes,
		        "--sbatch names no user with --uid, so no user's limits apply");
	else if (users > 0)
		refuse_unless(submission, chosen || cl_slurm_item(enforce, "none"),
		              "Invalid account or account/partition combination specified");
	if (own > 1 && !request->account && !cl_slurm_text(chosen->slurm, "default"))
		cl_warn(submission->notes,
		        "the default account of %s is unknown, so the first is used; give -A",
		        cl_name(request->user));
	if (chosen)
		request->account = model->tenants.at[chosen->parent].name;
	return chosen;
}

static void
choose_qos(struct submission *submission, const struct cl_tenant *association)
{
	const struct cl_model *model = submission->model;
	const char *allowed = association ? cl_slurm_text(association->slurm, "qos") : NULL;
	const char *name = submission->options->value[SBATCH_QOS],
		   *partitions = submission->request.partitions;
	const char *other =
		cl_slurm_setting(model, "partition", slurm_next_item(&partitions, ","), "QoS");
	bool known = has_settings(model, "qos/");

	if (!name && association)
		name = cl_slurm_text(association->slurm, "default_qos");
	if (!name && (allowed || cl_slurm_setting(model, "qos", cl_intern("normal"), "Priority")))
		name = allowed && !strchr(allowed, ',') ? allowed : "normal";
	submission->request.qos =
		name_or_none(name ? cl_name(cl_intern_bytes(name, strcspn(name, ","))) : NULL);
	if (name && strchr(name, ',')) {
		slurm_label(&submission->request.slurm, "qos_list", "%s", name);
		slurm_unmodelled(&submission->request, "QOS=%s: only the first is tried", name);
	}
	SLURM_EACH_ITEM (each, name)
		refuse_unless(submission,
		              (!allowed || cl_slurm_item(allowed, each)) &&
		                      (!known ||
		                       cl_slurm_setting(model, "qos", cl_intern(each), "Priority")),
		              "Invalid qos specification");
	refuse_unless(submission,
	              submission->request.reservation ||
	                      !cl_slurm_item(cl_slurm_setting(model, "qos", submission->request.qos,
	                                                      "Flags"),
	                                     "RequiresReservation"),
	              "Invalid qos specification");
	if (cl_slurm_item(cl_slurm_setting(model, "qos", submission->request.qos, "Flags"),
	                  "DenyOnLimit") ||
	    cl_slurm_item(cl_slurm_setting(model, "qos", name_or_none(other), "Flags"),
	                  "DenyOnLimit"))
		slurm_label(&submission->request.labels, "deny_on_limit", "true");
}

static void
join_reservation(struct submission *submission, struct cl_job *job)
{
	const char *refusal = slurm_reservation_refusal(submission->model, &submission->request);
	cl_time opens = slurm_reservation_opens(submission->model, submission->request.reservation);

	refuse_unless(submission, !refusal, refusal);
	if (opens > CL_MAX(submission->now, job->extra->not_before)) {
		cl_job_extra(submission->model, job)->not_before = opens;
		slurm_label(&submission->request.slurm, "awaits_reservation", "true");
	}
}

static enum slurm_wait
link_dependencies(struct submission *submission, struct cl_job *job)
{
	struct slurm_ids ids = { 0 };

	CL_EACH (other, submission->model->jobs) {
		if (other->removed)
			continue;
		slurm_ids_add(&ids, other->name, NULL);
		if (!cl_is_finished(other))
			slurm_ids_note(&ids, other->owner->user,
			               name_or_none(cl_slurm_text(other->extra->slurm, "name")),
			               other->name);
	}
	enum slurm_wait wait =
		slurm_depend(submission->model, &ids, submission->options->value[SBATCH_DEPENDENCY],
	                     name_or_none(submission->options->value[SBATCH_JOB_NAME]),
	                     &submission->request, job);

	slurm_ids_free(&ids);
	return wait;
}

/* What decides when it may start, and its place in the queue. */
static int
set_waits(struct submission *submission, struct cl_job *job, struct cl_error *err)
{
	const char *const *value = submission->options->value;
	enum slurm_wait wait =
		value[SBATCH_DEPENDENCY] ? link_dependencies(submission, job) : SLURM_LINKED;
	double nice = value[SBATCH_NICE] && *value[SBATCH_NICE]
	                      ? cl_slurm_number(value[SBATCH_NICE], 0.5)
	                      : 100;

	if (wait == SLURM_BAD_DEPENDENCY)
		return slurm_bad_option(submission->options, SBATCH_DEPENDENCY, err);
	refuse_unless(submission, wait == SLURM_LINKED, "Job dependency problem");
	if (value[SBATCH_BEGIN] &&
	    !slurm_instant(value[SBATCH_BEGIN], submission->now, submission->zone,
	                   &cl_job_extra(submission->model, job)->not_before))
		return slurm_bad_option(submission->options, SBATCH_BEGIN, err);
	if (value[SBATCH_DEADLINE] &&
	    !slurm_instant(value[SBATCH_DEADLINE], submission->now, submission->zone,
	                   &cl_job_extra(submission->model, job)->deadline))
		return slurm_bad_option(submission->options, SBATCH_DEADLINE, err);
	if (value[SBATCH_PRIORITY] && !slurm_count(value[SBATCH_PRIORITY], &job->priority))
		return slurm_bad_option(submission->options, SBATCH_PRIORITY, err);
	if (nice != (double)(int64_t)nice)
		return slurm_bad_option(submission->options, SBATCH_NICE, err);
	if (value[SBATCH_NICE])
		slurm_label(&submission->request.slurm, "nice", "%.0f", nice);
	if (submission->request.reservation)
		join_reservation(submission, job);
	job->hold = value[SBATCH_HOLD] != NULL;
	job->submit = submission->now;
	return 0;
}

/* The partition's default, cut to the job's MaxWall; else that; else the partition's maximum. */
static cl_time
default_limit(const struct cl_model *model, const struct cl_job *job)
{
	cl_sym partition = cl_slurm_job_label(job, "partition");
	double usual =
		cl_slurm_number(cl_slurm_setting(model, "partition", partition, "DefaultTime"), 0);
	double most =
		cl_slurm_number(cl_slurm_setting(model, "partition", partition, "MaxTime"), 0);
	cl_time limit =
		usual > 0 && (most <= 0 || usual <= most) ? (cl_time)usual * CL_SECOND : CL_FOREVER;
	struct cl_subject subject = cl_job_subject(job);

	CL_EACH (each, model->limits)
		if (cl_slurm_item(cl_slurm_text(each->slurm, "limit"), "MaxWall") &&
		    cl_selects(each->match, &subject) && cl_selects(each->binds, &subject))
			limit = CL_MIN(limit, each->max_time);
	return limit == CL_FOREVER && most > 0 ? (cl_time)most * CL_SECOND : limit;
}

static int
read_request(struct submission *submission, struct cl_error *err)
{
	const char *const *value = submission->options->value, *exclusive = value[SBATCH_EXCLUSIVE];
	struct slurm_request *request = &submission->request;

	*request = (struct slurm_request){
		.user = name_or_none(value[SBATCH_UID]),
		.account = name_or_none(value[SBATCH_ACCOUNT]),
		.reservation = name_or_none(value[SBATCH_RESERVATION]),
		.features = value[SBATCH_CONSTRAINT] && *value[SBATCH_CONSTRAINT]
		                    ? value[SBATCH_CONSTRAINT]
		                    : NULL,
		.prefer = value[SBATCH_PREFER],
		.required = value[SBATCH_NODELIST],
		.excluded = value[SBATCH_EXCLUDE],
		.exclusive = exclusive && !*exclusive,
		.unmodelled = submission->options->unmodelled,
	};
	if (cl_slurm_item(exclusive, "topo"))
		slurm_wish(request, "exclusive", "topo");
	else if (exclusive && *exclusive)
		slurm_unmodelled(request, "--exclusive=%s", exclusive);
	if (value[SBATCH_TIME] && !slurm_duration(value[SBATCH_TIME], &request->time_limit))
		return slurm_bad_option(submission->options, SBATCH_TIME, err);
	/* Slurm counts whole minutes, and 0 asks for no limit. */
	if (value[SBATCH_TIME] && request->time_limit != CL_FOREVER)
		request->time_limit = request->time_limit
		                              ? (request->time_limit + 59999) / 60000 * 60000
		                              : CL_FOREVER;
	slurm_label(&request->labels, "sbatch", "true");
	slurm_label(&request->slurm, "sbatch", "%s", submission->line);
	if (value[SBATCH_JOB_NAME])
		slurm_label(&request->slurm, "name", "%s", value[SBATCH_JOB_NAME]);
	choose_partition(submission);
	choose_qos(submission, choose_association(submission));
	return slurm_resolve_job_desc(submission->model, submission->options, request, err);
}

static void
check_licenses(struct submission *submission)
{
	refuse_unless(submission,
	              slurm_licenses_exist(submission->model,
	                                   submission->options->value[SBATCH_LICENSES]),
	              "Invalid license specification");
}

/* Why no node can take the job: it names an unknown node or feature, or else its size. */
static const char *
impossibility(const struct submission *submission, const struct cl_job *job)
{
	slurm_names hosts = { 0 };
	bool exist = slurm_hosts(submission->request.required, &hosts);

	CL_EACH (host, hosts)
		exist = exist && cl_model_find(submission->model, CL_KIND_NODE, *host) != CL_NONE;
	CL_VEC_FREE(hosts);
	if (!exist)
		return "Invalid node name specified";
	CL_EACH (selector, job->constraints->require)
		CL_EACH (term, (*selector)->all)
			if (strncmp(cl_name(term->key), "feature/", 8) == 0 &&
			    !cl_map_get(&submission->builder->node_labels, term->key))
				return "Invalid feature specification";
	return "Requested node configuration is not available";
}

/* What Slurm checks, or may change, once it knows the job's size. */
static void
check_request(struct submission *submission)
{
	struct slurm_request *request = &submission->request;
	int64_t segment = (int64_t)cl_slurm_number(submission->options->value[SBATCH_SEGMENT], 0);
	const char *plugins = cl_slurm_text(submission->model->cluster.slurm, "JobSubmitPlugins");
	const char *licenses = submission->options->value[SBATCH_LICENSES];

	check_licenses(submission);
	if (licenses && strchr(licenses, '|'))
		slurm_unmodelled(request, "--licenses=%s: only the first is tried", licenses);
	refuse_unless(submission,
	              !slurm_reservation_is_short(submission->model, request->reservation,
	                                          request->nodes, submission->now),
	              "Requested node configuration is not available");
	refuse_unless(submission, segment < 1 || request->nodes % segment == 0,
	              "Requested topology configuration is not available");
	if (submission->options->value[SBATCH_DEADLINE])
		slurm_unmodelled(request, "--deadline");
	if (plugins)
		slurm_unmodelled(request, "JobSubmitPlugins=%s may change or refuse it", plugins);
}

/* array is the label of a throttled array, or 0. */
static int
make_job(struct submission *submission, cl_sym array, struct cl_job *job, struct cl_error *err)
{
	struct cl_lifecycle lifecycle = *job->lifecycle;

	lifecycle.interrupt =
		submission->options->value[SBATCH_NO_REQUEUE] ? CL_CANCEL : CL_RESTART;
	job->lifecycle = cl_lifecycle_share(lifecycle);
	if (read_request(submission, err) < 0 || set_waits(submission, job, err) < 0)
		return -1;
	check_request(submission);
	if (array)
		slurm_label(&submission->request.labels, "array", "%s", cl_name(array));
	if (!slurm_build_job(submission->builder, &submission->request, job))
		return cl_error_set(err, "--constraint, --prefer, --nodelist or --exclude is too "
		                         "long, or cannot be read");
	if (!submission->options->value[SBATCH_TIME])
		job->time_limit = default_limit(submission->model, job);
	if (submission->model->nodes.count > 0 &&
	    slurm_smallest_node(submission->builder, job->constraints->require,
	                        job->request->requests)
	                    .nodes == 0)
		refuse_unless(submission, false, impossibility(submission, job));
	return 0;
}

static cl_sym
numbered(cl_sym name, char mark, int64_t number)
{
	return cl_internf("%s%c%lld", cl_name(name), mark, (long long)number);
}

/* Replaces the one job with its tasks. */
static int
spread_array(const struct slurm_component *options, cl_sym name, struct cl_submission *out,
             struct cl_error *err)
{
	const char *mark = strchr(options->value[SBATCH_ARRAY], '%');
	struct cl_job job = out->jobs.at[0];
	slurm_numbers tasks = { 0 };
	struct cl_text match = { 0 };

	if (out->jobs.count > 1 || (mark && !slurm_count(mark + 1, &out->throttle.max_running)) ||
	    !slurm_ranges(options->value[SBATCH_ARRAY], &tasks))
		return slurm_bad_option(options, SBATCH_ARRAY, err);
	out->jobs.count = 0;
	job.owns_extra = false;
	CL_EACH (task, tasks) {
		job.name = numbered(name, '_', *task);
		CL_PUSH(out->jobs, job);
	}
	CL_VEC_FREE(tasks);
	if (!mark || out->throttle.max_running == 0)
		return 0;
	out->throttle.name = cl_slurm_label("array", cl_name(name));
	slurm_label(&out->throttle.slurm, "limit", "ArrayTaskThrottle");
	slurm_select_one(&match, "array", name);

	int status = cl_selector_parse(match.at, &out->throttle.match, err);

	cl_text_free(&match);
	return status;
}

static void
check_array(struct submission *submission, const char *array)
{
	double size = cl_slurm_number(
		cl_slurm_text(submission->model->cluster.slurm, "MaxArraySize"), HUGE_VAL);
	slurm_numbers tasks = { 0 };

	if (array && slurm_ranges(array, &tasks))
		CL_EACH (task, tasks)
			refuse_unless(submission, (double)*task < size,
			              "Invalid job array specification");
	CL_VEC_FREE(tasks);
}

static cl_sym
submission_name(const struct slurm_arguments *arguments)
{
	const char *name = arguments->components.at[0].value[SBATCH_JOB_NAME],
		   *script = arguments->script;

	if (name && *name)
		return cl_intern(name);
	return cl_intern(!script                ? "sbatch"
	                 : strrchr(script, '/') ? strrchr(script, '/') + 1
	                                        : script);
}

static int
submit_components(struct submission *submission, struct slurm_arguments *arguments,
                  struct cl_submission *out, struct cl_error *err)
{
	static const enum slurm_option shared[] = { SBATCH_UID,     SBATCH_ACCOUNT, SBATCH_QOS,
		                                    SBATCH_TIME,    SBATCH_BEGIN,   SBATCH_HOLD,
		                                    SBATCH_JOB_NAME };
	struct slurm_component *all = arguments->components.at;
	const char *array = all[0].value[SBATCH_ARRAY];
	cl_sym name = submission_name(arguments);
	bool is_het = arguments->components.count > 1;

	for (size_t i = 0; i < arguments->components.count; i++) {
		struct cl_job job = cl_job_default(is_het ? numbered(name, '+', (int64_t)i) : name);

		for (size_t j = 0; i > 0 && j < CL_COUNT(shared); j++)
			if (!all[i].value[shared[j]])
				all[i].value[shared[j]] = all[i - 1].value[shared[j]];
		submission->options = &all[i];
		if (make_job(submission, array && strchr(array, '%') ? name : 0, &job, err) < 0)
			return -1;
		job.gang = is_het ? cl_model_gang(submission->model, name) : CL_NONE;
		CL_PUSH(out->jobs, job);
	}
	check_array(submission, array);
	if (submission->refusal) {
		cl_tell(submission->notes, "sbatch would refuse %s: %s", cl_name(name),
		        submission->refusal);
		CL_EACH (job, out->jobs) {
			job->state = CL_REJECTED;
			slurm_label(&cl_job_extra(submission->model, job)->slurm, "refused", "%s",
			            submission->refusal);
		}
	}
	return array ? spread_array(all, name, out, err) : 0;
}

int
cl_sbatch_script(const char *line, struct cl_text *name, struct cl_error *err)
{
	struct slurm_arguments arguments = { 0 };
	int status = slurm_read_arguments(line, &arguments, err);

	if (status == 0 && arguments.script)
		cl_text_puts(name, arguments.script);
	CL_VEC_FREE(arguments.components);
	return status;
}

int
cl_sbatch(struct cl_model *model, const char *line, const char *script, cl_time now,
          const struct cl_zone *zone, struct cl_submission *out, struct cl_notes *notes,
          struct cl_error *err)
{
	struct slurm_arguments arguments = { 0 };
	struct slurm_request_builder builder;
	struct submission submission = { .model = model,
		                         .builder = &builder,
		                         .notes = notes,
		                         .now = now,
		                         .zone = zone,
		                         .line = line };
	int status = slurm_read_directives(script ? script : "", &arguments, err);

	*out = (struct cl_submission){ .throttle = cl_blank_limit };
	slurm_builder_open(&builder, model);
	if (status == 0)
		status = slurm_read_arguments(line, &arguments, err);
	if (status == 0)
		status = submit_components(&submission, &arguments, out, err);
	slurm_builder_close(&builder);
	CL_VEC_FREE(arguments.components);
	return status;
}
