#include "import/slurm/sbatch.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "import/slurm/constraint.h"
#include "import/slurm/dependency.h"
#include "import/slurm/wish.h"
#include "model/slurm.h"

/* One component on its way to being a job. */
struct filing {
	struct cl_model *model;
	struct slurm_shaper *shaper;
	struct cl_notes *notes;
	cl_time now;
	const struct slurm_component *options;
	struct slurm_request request;
	const char *refusal; /* sbatch's words, or NULL */
};

static cl_sym
name_or_none(const char *text)
{
	return text && *text ? cl_intern(text) : 0;
}

static void
refuse_unless(struct filing *filing, bool good, const char *words)
{
	if (!good && !filing->refusal)
		filing->refusal = words;
}

static bool
has_settings(const struct cl_model *model, const char *scope)
{
	CL_EACH (setting, model->cluster.slurm)
		if (cl_starts_with(cl_name(setting->key), scope))
			return true;
	return false;
}

static void
choose_partition(struct filing *filing)
{
	const struct cl_model *model = filing->model;
	const char *given = filing->options->value[SBATCH_PARTITION];

	filing->request.partitions =
		given ? given : cl_slurm_text(model->cluster.slurm, "DefaultPartition");
	SLURM_EACH_ITEM (name,
	                 has_settings(model, "partition/") ? filing->request.partitions : NULL) {
		const char *state = cl_slurm_setting(model, "partition", cl_intern(name), "State");

		refuse_unless(filing,
		              cl_slurm_setting(model, "partition", cl_intern(name), "PriorityTier"),
		              "Invalid partition name specified");
		refuse_unless(filing,
		              !cl_slurm_item(state, "DRAIN") && !cl_slurm_item(state, "INACTIVE"),
		              "Required partition not available (inactive or drain)");
		refuse_unless(filing,
		              !slurm_is_yes(cl_slurm_setting(model, "partition", cl_intern(name),
		                                             "RootOnly")) ||
		                      cl_slurm_item("root,0", cl_name(filing->request.user)),
		              "Access/permission denied");
	}
}

/* The user's association with the account that is given, else the default one, else the first. */
static const struct cl_tenant *
choose_association(struct filing *filing)
{
	const struct cl_model *model = filing->model;
	struct slurm_request *request = &filing->request;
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
		cl_warn(filing->notes,
		        "--sbatch names no user with --uid, so no user's limits apply");
	else if (users > 0)
		refuse_unless(filing, chosen || cl_slurm_item(enforce, "none"),
		              "Invalid account or account/partition combination specified");
	if (own > 1 && !request->account && !cl_slurm_text(chosen->slurm, "default"))
		cl_warn(filing->notes,
		        "the default account of %s is unknown, so the first is used; give -A",
		        cl_name(request->user));
	if (chosen)
		request->account = model->tenants.at[chosen->parent].name;
	return chosen;
}

static void
choose_qos(struct filing *filing, const struct cl_tenant *association)
{
	const struct cl_model *model = filing->model;
	const char *allowed = association ? cl_slurm_text(association->slurm, "qos") : NULL;
	const char *name = filing->options->value[SBATCH_QOS],
		   *partitions = filing->request.partitions;
	const char *other =
		cl_slurm_setting(model, "partition", slurm_next_item(&partitions, ","), "QoS");
	bool known = has_settings(model, "qos/");

	if (!name && association)
		name = cl_slurm_text(association->slurm, "default_qos");
	if (!name && (allowed || cl_slurm_setting(model, "qos", cl_intern("normal"), "Priority")))
		name = allowed && !strchr(allowed, ',') ? allowed : "normal";
	filing->request.qos = name_or_none(name);
	if (name)
		refuse_unless(filing,
		              (!allowed || cl_slurm_item(allowed, name)) &&
		                      (!known || cl_slurm_setting(model, "qos", filing->request.qos,
		                                                  "Priority")),
		              "Invalid qos specification");
	refuse_unless(
		filing,
		filing->request.reservation ||
			!cl_slurm_item(cl_slurm_setting(model, "qos", filing->request.qos, "Flags"),
	                               "RequiresReservation"),
		"Invalid qos specification");
	if (cl_slurm_item(cl_slurm_setting(model, "qos", filing->request.qos, "Flags"),
	                  "DenyOnLimit") ||
	    cl_slurm_item(cl_slurm_setting(model, "qos", name_or_none(other), "Flags"),
	                  "DenyOnLimit"))
		slurm_label(&filing->request.labels, "deny_on_limit", "true");
}

/* A list of users or accounts admits those that it names, or all but those with a minus. */
static bool
admits(const char *list, cl_sym name)
{
	struct cl_text barred = { 0 };

	cl_text_printf(&barred, "-%s", cl_name(name));

	bool admitted = list && (*list == '-' ? !cl_slurm_item(list, barred.at)
	                                      : cl_slurm_item(list, cl_name(name)) != NULL);

	cl_text_free(&barred);
	return admitted;
}

static void
join_reservation(struct filing *filing, struct cl_job *job)
{
	const struct slurm_request *request = &filing->request;
	cl_id id = cl_model_find(filing->model, CL_KIND_RESERVATION, request->reservation);

	refuse_unless(filing, id != CL_NONE, "Requested reservation is invalid");
	if (id == CL_NONE)
		return;

	const struct cl_reservation *reservation = &filing->model->reservations.at[id];
	const char *users = cl_slurm_text(reservation->slurm, "Users"),
		   *accounts = cl_slurm_text(reservation->slurm, "Accounts");

	if (cl_slurm_text(reservation->slurm, "Groups"))
		slurm_unmodelled(&filing->request, "reservation %s is only for Groups=%s",
		                 cl_name(reservation->name),
		                 cl_slurm_text(reservation->slurm, "Groups"));
	refuse_unless(filing,
	              !request->user || ((!users || admits(users, request->user)) &&
	                                 (!accounts || !request->account ||
	                                  admits(accounts, request->account))),
	              "Access denied to requested reservation");
	if (reservation->when.start > CL_MAX(filing->now, job->rare->not_before)) {
		cl_job_rare(filing->model, job)->not_before = reservation->when.start;
		slurm_label(&filing->request.slurm, "awaits_reservation", "true");
	}
}

/* A date and time in UTC, "now", or the like of "now+90minutes". */
static bool
read_instant(const char *text, cl_time now, cl_time *instant)
{
	static const struct {
		const char *name;
		int64_t seconds;
	} units[] = { { "seconds", 1 },
		      { "minutes", 60 },
		      { "hours", 3600 },
		      { "days", 86400 },
		      { "weeks", 604800 } };
	struct cl_error unused;

	*instant = now;
	if (strncasecmp(text, "now", 3) != 0)
		return cl_time_parse(text, NULL, instant, &unused) == 0;
	if (text[3] != '+')
		return text[3] == '\0';

	size_t digits = strspn(text + 4, "0123456789");
	const char *unit = text + 4 + digits;

	for (size_t i = 0; i < CL_COUNT(units) && digits > 0 && digits < 9; i++)
		if (strncasecmp(unit, units[i].name, strlen(unit)) == 0) {
			*instant += strtoll(text + 4, NULL, 10) * units[i].seconds * CL_SECOND;
			return true;
		}
	return false;
}

static enum slurm_wait
link_dependencies(struct filing *filing, struct cl_job *job)
{
	struct slurm_ids ids = { 0 };

	CL_EACH (other, filing->model->jobs) {
		if (other->removed)
			continue;
		slurm_ids_add(&ids, other->name, NULL);
		if (!cl_is_finished(other))
			slurm_ids_note(&ids, other->owner->user,
			               name_or_none(cl_slurm_text(other->rare->slurm, "name")),
			               other->name);
	}
	enum slurm_wait wait = slurm_depend(
		filing->model, &ids, filing->options->value[SBATCH_DEPENDENCY],
		name_or_none(filing->options->value[SBATCH_JOB_NAME]), &filing->request, job);

	slurm_ids_free(&ids);
	return wait;
}

/* What decides when it may start, and its place in the queue. */
static int
set_waits(struct filing *filing, struct cl_job *job, struct cl_error *err)
{
	const char *const *value = filing->options->value;
	enum slurm_wait wait =
		value[SBATCH_DEPENDENCY] ? link_dependencies(filing, job) : SLURM_LINKED;
	double nice = value[SBATCH_NICE] && *value[SBATCH_NICE]
	                      ? cl_slurm_number(value[SBATCH_NICE], 0.5)
	                      : 100;

	if (wait == SLURM_BAD_DEPENDENCY)
		return slurm_bad_option(filing->options, SBATCH_DEPENDENCY, err);
	refuse_unless(filing, wait == SLURM_LINKED, "Job dependency problem");
	if (value[SBATCH_BEGIN] && !read_instant(value[SBATCH_BEGIN], filing->now,
	                                         &cl_job_rare(filing->model, job)->not_before))
		return slurm_bad_option(filing->options, SBATCH_BEGIN, err);
	if (value[SBATCH_DEADLINE] && !read_instant(value[SBATCH_DEADLINE], filing->now,
	                                            &cl_job_rare(filing->model, job)->deadline))
		return slurm_bad_option(filing->options, SBATCH_DEADLINE, err);
	if (value[SBATCH_PRIORITY] && !slurm_count(value[SBATCH_PRIORITY], &job->priority))
		return slurm_bad_option(filing->options, SBATCH_PRIORITY, err);
	if (nice != (double)(int64_t)nice)
		return slurm_bad_option(filing->options, SBATCH_NICE, err);
	if (value[SBATCH_NICE])
		slurm_label(&filing->request.slurm, "nice", "%.0f", nice);
	if (filing->request.reservation)
		join_reservation(filing, job);
	job->hold = value[SBATCH_HOLD] != NULL;
	job->submit = filing->now;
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
	cl_time limit = usual > 0 ? (cl_time)usual * CL_SECOND : CL_FOREVER;
	struct cl_subject subject = cl_job_subject(job);

	CL_EACH (each, model->limits)
		if (cl_slurm_item(cl_slurm_text(each->slurm, "limit"), "MaxWall") &&
		    cl_selects(each->match, &subject) && cl_selects(each->binds, &subject))
			limit = CL_MIN(limit, each->max_time);
	return limit == CL_FOREVER && most > 0 ? (cl_time)most * CL_SECOND : limit;
}

static int
read_request(struct filing *filing, struct cl_error *err)
{
	const char *const *value = filing->options->value, *exclusive = value[SBATCH_EXCLUSIVE];
	struct slurm_request *request = &filing->request;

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
		.unmodelled = filing->options->unmodelled,
	};
	if (exclusive && *exclusive)
		slurm_unmodelled(request, "--exclusive=%s", exclusive);
	if (value[SBATCH_TIME] && !slurm_duration(value[SBATCH_TIME], &request->time_limit))
		return slurm_bad_option(filing->options, SBATCH_TIME, err);
	/* Slurm counts whole minutes, and 0 asks for no limit. */
	if (value[SBATCH_TIME] && request->time_limit != CL_FOREVER)
		request->time_limit = request->time_limit
		                              ? (request->time_limit + 59999) / 60000 * 60000
		                              : CL_FOREVER;
	slurm_label(&request->labels, "sbatch", "true");
	if (value[SBATCH_JOB_NAME])
		slurm_label(&request->slurm, "name", "%s", value[SBATCH_JOB_NAME]);
	choose_partition(filing);
	choose_qos(filing, choose_association(filing));
	return slurm_size_wish(filing->model, filing->options, request, err);
}

static void
check_licenses(struct filing *filing)
{
	const struct cl_model *model = filing->model;
	bool are_known = false;

	CL_EACH (limit, model->limits)
		are_known |=
			cl_slurm_item(cl_slurm_text(limit->slurm, "limit"), "Licenses") != NULL;
	CL_EACH (charge, filing->request.charges) {
		const char *name = cl_resource_name(charge->resource);
		cl_id id = cl_model_find(model, CL_KIND_LIMIT, cl_intern(name));

		if (are_known && strncmp(name, "license/", 8) == 0)
			refuse_unless(filing,
			              id != CL_NONE &&
			                      charge->value <=
			                              cl_amount_or(model->limits.at[id].max,
			                                           charge->resource, CL_UNLIMITED),
			              "Invalid license specification");
	}
}

/* Why no node can take the job: it names a node or a feature that does not exist, or else its size.
 */
static const char *
impossibility(const struct filing *filing, const struct cl_job *job)
{
	slurm_names hosts = { 0 };
	bool exist = slurm_hosts(filing->request.required, &hosts);

	CL_EACH (host, hosts)
		exist = exist && cl_model_find(filing->model, CL_KIND_NODE, *host) != CL_NONE;
	CL_VEC_FREE(hosts);
	if (!exist)
		return "Invalid node name specified";
	CL_EACH (selector, job->terms->require)
		CL_EACH (term, (*selector)->all)
			if (strncmp(cl_name(term->key), "feature/", 8) == 0 &&
			    !cl_map_get(&filing->shaper->node_labels, term->key))
				return "Invalid feature specification";
	return "Requested node configuration is not available";
}

/* What Slurm checks, or may change, once it knows the job's size. */
static void
check_request(struct filing *filing)
{
	struct slurm_request *request = &filing->request;
	const char *plugins = cl_slurm_text(filing->model->cluster.slurm, "JobSubmitPlugins");

	check_licenses(filing);
	if (request->segment > 0) {
		refuse_unless(filing, request->nodes % request->segment == 0,
		              "Requested topology configuration is not available");
		slurm_unmodelled(request, "--segment=%lld", (long long)request->segment);
	}
	if (filing->options->value[SBATCH_DEADLINE])
		slurm_unmodelled(request, "--deadline");
	if (plugins)
		slurm_unmodelled(request, "JobSubmitPlugins=%s may change or refuse it", plugins);
}

/* array is the label of a throttled array, or 0. */
static int
make_job(struct filing *filing, cl_sym array, struct cl_job *job, struct cl_error *err)
{
	struct cl_traits traits = *job->traits;

	traits.interrupt = filing->options->value[SBATCH_NO_REQUEUE] ? CL_CANCEL : CL_RESTART;
	job->traits = cl_traits_share(traits);
	if (read_request(filing, err) < 0 || set_waits(filing, job, err) < 0)
		return -1;
	check_request(filing);
	if (array)
		slurm_label(&filing->request.labels, "array", "%s", cl_name(array));
	if (!slurm_shape(filing->shaper, &filing->request, job))
		return cl_error_set(err, "--constraint, --prefer, --nodelist or --exclude is too "
		                         "long, or cannot be read");
	if (!filing->options->value[SBATCH_TIME])
		job->time_limit = default_limit(filing->model, job);
	if (filing->model->nodes.count > 0 &&
	    slurm_survey(filing->shaper, job->terms->require, job->size->requests).nodes == 0)
		refuse_unless(filing, false, impossibility(filing, job));
	return 0;
}

static cl_sym
numbered(cl_sym name, char mark, int64_t number)
{
	struct cl_text text = { 0 };

	cl_text_printf(&text, "%s%c%lld", cl_name(name), mark, (long long)number);
	name = cl_intern(text.at);
	cl_text_free(&text);
	return name;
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
	job.owns_rare = false;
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
check_array(struct filing *filing, const char *array)
{
	double size = cl_slurm_number(cl_slurm_text(filing->model->cluster.slurm, "MaxArraySize"),
	                              HUGE_VAL);
	slurm_numbers tasks = { 0 };

	if (array && slurm_ranges(array, &tasks))
		CL_EACH (task, tasks)
			refuse_unless(filing, (double)*task < size,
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
file_components(struct filing *filing, struct slurm_arguments *arguments, struct cl_submission *out,
                struct cl_error *err)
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
		filing->options = &all[i];
		if (make_job(filing, array && strchr(array, '%') ? name : 0, &job, err) < 0)
			return -1;
		job.gang = is_het ? cl_model_gang(filing->model, name) : CL_NONE;
		CL_PUSH(out->jobs, job);
	}
	check_array(filing, array);
	if (filing->refusal) {
		cl_tell(filing->notes, "sbatch would refuse %s: %s", cl_name(name),
		        filing->refusal);
		CL_EACH (job, out->jobs) {
			job->state = CL_REJECTED;
			slurm_label(&cl_job_rare(filing->model, job)->slurm, "refused", "%s",
			            filing->refusal);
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
          struct cl_submission *out, struct cl_notes *notes, struct cl_error *err)
{
	struct slurm_arguments arguments = { 0 };
	struct slurm_shaper shaper;
	struct filing filing = { .model = model, .shaper = &shaper, .notes = notes, .now = now };
	int status = slurm_read_directives(script ? script : "", &arguments, err);

	*out = (struct cl_submission){ .throttle = cl_blank_limit };
	slurm_shaper_open(&shaper, model);
	if (status == 0)
		status = slurm_read_arguments(line, &arguments, err);
	if (status == 0)
		status = file_components(&filing, &arguments, out, err);
	slurm_shaper_close(&shaper);
	CL_VEC_FREE(arguments.components);
	return status;
}
