/* A remedy as Slurm's commands. */
#include "base/words.h"
#include "import/slurm/keys.h"
#include "import/slurm/sbatch.h"
#include "import/slurm/values.h"
#include "why/command.h"
#include "why/slurm/words.h"

/* Changes to one job: scontrol's if Slurm has it, and sbatch's if it is only being tried. */
struct update {
	struct cl_recipe *recipe;
	const struct cl_job *before, *after;
	bool is_new, has_begun;
	enum cl_who who;
};

/* Either spelling may be NULL, where that command has no need of it. */
static void
set(struct update *update, const char *key, const char *option, const char *value)
{
	if (update->is_new) {
		if (option)
			cl_add_word(update->recipe, "--%s=%s", option, value);
		return;
	}
	if (key && !update->has_begun) {
		cl_begin_command(update->recipe, update->who, "scontrol update");
		cl_add_word(update->recipe, "JobId=%s", cl_name(update->before->name));
		update->has_begun = true;
	}
	if (key)
		cl_add_word(update->recipe, "%s=%s", key, value);
}

static const char *
number(int64_t value)
{
	return cl_name(cl_internf("%lld", (long long)value));
}

/* Slurm rounds a limit up to whole minutes. */
static const char *
length_of(cl_time time)
{
	long long minutes = (time - 1) / (60 * CL_SECOND) + 1;

	if (time == CL_FOREVER)
		return "UNLIMITED";
	return cl_name(cl_internf("%.0lld%s%02lld:%02lld:00", minutes / 1440,
	                          minutes >= 1440 ? "-" : "", minutes / 60 % 24, minutes % 60));
}

static int64_t
key_of(const struct cl_job *job, const char *key, int64_t absent)
{
	return (int64_t)cl_slurm_number(cl_slurm_text(job->extra->slurm, key), (double)absent);
}

/* Each task of a record is one node's share of the job, or else one of Slurm's tasks. */
static bool
is_by_node(const struct cl_job *job)
{
	return job->tasks == 1 || job->constraints->max_per_node;
}

/* What each task asks for: a job that takes whole nodes is recorded with all that it gets. */
static cl_amounts
asked_by(const struct update *update)
{
	const struct cl_job *before = update->before;
	cl_amounts total = { 0 }, each = { 0 };

	if (!before->constraints->exclusive ||
	    !slurm_tres(cl_slurm_text(before->extra->slurm, "asked"), &total) || !total.count)
		return update->after->request->requests;
	CL_EACH (amount, total)
		each = cl_amounts_with(each, amount->resource,
		                       amount->value / cl_slurm_job_nodes(before));
	return each;
}

/* Slurm keeps each of these counts, and works out none of them again from the others. */
static void
set_size(struct update *update)
{
	const struct cl_job *before = update->before, *after = update->after;
	int64_t cpus = CL_MAX(cl_amount_or(asked_by(update), CL_CPU, 0) / CL_UNIT, 1);
	int64_t count = after->min >= 0 ? after->min : after->tasks;
	int64_t old_width = key_of(before, "cpus_per_task", 1);
	int64_t old_share =
		CL_MAX(cl_amount_or(before->request->requests, CL_CPU, 0) / CL_UNIT / old_width, 1);
	/* Its tasks get fewer CPUs, and only at one each do they become fewer. */
	int64_t width =
		CL_MAX(CL_MIN(old_width, is_by_node(before) && !before->constraints->exclusive
	                                         ? cpus / old_share
	                                         : cpus),
	               1);
	int64_t per_node = is_by_node(before) ? CL_MIN(cpus / width, old_share)
	                                      : key_of(before, "tasks_per_node", 1);
	int64_t tasks = is_by_node(before) ? count * per_node : count;

	if (is_by_node(before) && (after->tasks != before->tasks || after->min != before->min))
		set(update, "NumNodes", "nodes",
		    cl_name(cl_internf("%lld-%d", (long long)count, after->tasks)));
	else if (key_of(before, "nodes", 1) > 1)
		set(update, "NumNodes", NULL, number(CL_MIN(key_of(before, "nodes", 1), count)));
	if (after->tasks != before->tasks || after->min != before->min ||
	    (is_by_node(before) && per_node != old_share))
		set(update, "NumTasks", "ntasks", number(tasks));
	if (key_of(before, "tasks_per_node", 0) > per_node) {
		set(update, "TasksPerNode", "ntasks-per-node", number(per_node));
		update->recipe->who = update->is_new ? update->recipe->who : CL_ADMINISTRATOR;
	}
	if (width != old_width)
		set(update, "CPUsPerTask", "cpus-per-task", number(width));
	if (before->request != after->request)
		set(update, "MinCPUsNode", NULL,
		    number(key_of(before, "tasks_per_node", 0) ? per_node * width : width));
	set(update, "NumCPUs", NULL, number(tasks * width));
}

static bool
is_gres(cl_amounts amounts, size_t resource)
{
	return resource > CL_NODES &&
	       !CL_ANY(other, amounts, cl_resource_supertype(other->resource) == resource);
}

/* GPUs are asked for by the node, the job or the task, and must be changed where they were. */
static void
set_gres(struct update *update)
{
	static const char *const names[][2] = { { "Gres", "gres" },
		                                { "TresPerJob", "gpus" },
		                                { "TresPerTask", "gpus-per-task" } };
	const struct cl_job *before = update->before;
	const char *word = cl_slurm_text(before->extra->slurm, "gpus_per");
	enum { NODE, JOB, TASK } per = !word ? NODE : strcmp(word, "job") ? TASK : JOB;
	cl_amounts asked = asked_by(update);
	bool is_one_task =
		!is_by_node(before) || key_of(before, "cpus_per_task", 1) * CL_UNIT >=
					       cl_amount_or(before->request->requests, CL_CPU, 0);
	struct cl_text list = { 0 };

	update->recipe->fails |= per == NODE ? !is_by_node(before) : per == TASK && !is_one_task;
	CL_EACH (amount, asked) {
		const char *name = cl_resource_name(amount->resource), *type = strchr(name, ':');
		int64_t count = amount->value / CL_UNIT * (per == JOB ? update->after->tasks : 1);

		if (!is_gres(asked, amount->resource))
			continue;
		update->recipe->fails |=
			amount->value % CL_UNIT || (per != NODE && !cl_starts_with(name, "gpu"));
		cl_text_puts(&list, list.count ? "," : "");
		if (per == NODE || !update->is_new)
			cl_text_printf(&list, "%s%s:", per == NODE ? "" : "gres/", name);
		else if (type)
			cl_text_printf(&list, "%s:", type + 1);
		cl_text_integer(&list, count);
	}
	set(update, names[per][0], names[per][1], cl_text_string(&list));
	cl_text_free(&list);
}

static void
set_request(struct update *update)
{
	const struct cl_job *before = update->before, *after = update->after;
	cl_amounts old = before->request->requests, new = after->request->requests;
	cl_qty memory = cl_amount_or(new, CL_MEMORY, 0), cpus = cl_amount_or(new, CL_CPU, CL_UNIT);
	bool resizes = after->tasks != before->tasks || after->min != before->min;

	if (CL_ANY(amount, new,
	           amount->resource > CL_NODES &&
	                   amount->value != cl_amount_or(old, amount->resource, 0)) ||
	    (resizes && cl_slurm_item(cl_slurm_text(before->extra->slurm, "gpus_per"), "job")))
		set_gres(update);
	/* A record with no CPUs in its tasks has one for each GPU. */
	if (cl_amount_or(old, CL_CPU, 0) && (resizes || cpus != cl_amount_or(old, CL_CPU, 0)))
		set_size(update);
	if (memory == cl_amount_or(old, CL_MEMORY, 0))
		return;
	if (is_by_node(before) && !(update->is_new && key_of(before, "memory_per_cpu", 0)))
		set(update, "MinMemoryNode", "mem", number(memory / SLURM_MIB));
	else
		set(update, "MinMemoryCPU", "mem-per-cpu",
		    number(memory / SLURM_MIB / CL_MAX(cpus / CL_UNIT, 1)));
}

static bool
names_nodes(const struct cl_job *job, enum cl_operator op)
{
	return CL_ANY(selector, job->constraints->require,
	              *selector && CL_ANY(each, (*selector)->all,
	                                  cl_is_pseudo_label(each->key) && each->op == op));
}

static void
set_terms(struct update *update)
{
	const struct cl_job *before = update->before, *after = update->after;

	if (cl_slurm_job_label(after, "partition") != cl_slurm_job_label(before, "partition"))
		set(update, "Partition", "partition",
		    cl_name(cl_slurm_job_label(after, "partition")));
	if (cl_slurm_job_label(after, "qos") != cl_slurm_job_label(before, "qos"))
		set(update, "QOS", "qos", cl_name(cl_slurm_job_label(after, "qos")));
	if (after->time_limit != before->time_limit)
		set(update, "TimeLimit", "time", length_of(after->time_limit));
	if (cl_features_of(after) != cl_features_of(before))
		set(update, "Features", "constraint", cl_name(cl_features_of(after)));
	if (names_nodes(before, CL_IN) && !names_nodes(after, CL_IN))
		set(update, "ReqNodeList", "nodelist", "");
	if (names_nodes(before, CL_NOT_IN) && !names_nodes(after, CL_NOT_IN))
		set(update, "ExcNodeList", "exclude", "");
	if (after->submit != before->submit ||
	    after->extra->not_before != before->extra->not_before)
		set(update, "StartTime", "begin", "now");
	if (after->extra->after.count < before->extra->after.count)
		set(update, "Dependency", "dependency", "");
}

/* --uid is how cledit is told the user, who runs sbatch without it. */
static void
repeat_words(struct cl_text *line, char **words, size_t from, size_t to)
{
	for (size_t i = from; i < to; i++) {
		if (!strcmp(words[i], "--uid"))
			i++;
		else if (!cl_starts_with(words[i], "--uid=") &&
		         (i || strcmp(words[i], "sbatch") != 0)) {
			cl_text_putc(line, ' ');
			cl_text_shell_word(line, words[i]);
		}
	}
}

/* The new options go just before the script, where they override the others. */
static bool
submit_again(struct update *update)
{
	const char *line = cl_slurm_text(update->before->extra->slurm, "sbatch");
	struct cl_arena arena = { 0 };
	struct cl_words words = { 0 };
	struct cl_text script = { 0 };
	struct cl_error unused;
	bool known = line && cl_words_split(line, &arena, &words, &unused) == 0 &&
	             cl_sbatch_script(line, &script, &unused) == 0 &&
	             update->before->gang == CL_NONE && update->before->hold == update->after->hold;
	size_t options = words.argv.count;

	for (size_t i = 0; script.count && i < words.argv.count; i++)
		options = strcmp(words.argv.at[i], script.at) ? options : i;
	cl_begin_command(update->recipe, CL_OWNER, "sbatch");
	repeat_words(&update->recipe->line, words.argv.at, 0, options);
	set_terms(update);
	set_request(update);
	repeat_words(&update->recipe->line, words.argv.at, options, words.argv.count);
	CL_FREE_ALL(words.argv.at, script.at);
	cl_arena_free(&arena);
	return known;
}

static bool
is_job_id(const char *name)
{
	return *name && !name[strspn(name, "0123456789_+")];
}

static bool
change_job(struct cl_recipe *recipe, const struct cl_job *before, const struct cl_job *after)
{
	const char *name = cl_name(before->name),
		   *held = cl_slurm_text(before->extra->slurm, "held");
	struct update update = {
		.recipe = recipe,
		.before = before,
		.after = after,
		.is_new = cl_slurm_job_label(before, "sbatch"),
		.who = before->owner->user == recipe->job->owner->user ? CL_OWNER : CL_OTHER_OWNER,
	};

	/* To wait for a job takes no command, and only a new job can stop being exclusive. */
	if (cl_is_finished(after)
	            ? before->time_limit != CL_FOREVER || cl_is_waiting(before) ||
	                      CL_ANY(each, recipe->job->extra->after, each->name == before->name)
	            : after->constraints->exclusive != before->constraints->exclusive)
		return false;
	if (update.is_new)
		return !cl_is_finished(after) && submit_again(&update);
	if (cl_is_finished(after)) {
		cl_begin_command(recipe, update.who, "scancel");
		cl_add_word(recipe, "%s", name);
		return is_job_id(name);
	}
	if (after->priority != before->priority) {
		update.who = CL_ADMINISTRATOR;
		set(&update, "Priority", NULL, number(after->priority));
	}
	set_terms(&update);
	set_request(&update);
	if (before->hold && !after->hold && held && !strcmp(held, "Dependency")) {
		set(&update, "Dependency", NULL, "");
	} else if (before->hold && !after->hold) {
		cl_begin_command(recipe,
		                 held && !strcmp(held, "JobHeldAdmin") ? CL_ADMINISTRATOR
		                                                       : update.who,
		                 "scontrol release");
		cl_add_word(recipe, "%s", name);
	}
	return is_job_id(name);
}

/* The first of the nodes stands for all. */
static bool
resume_nodes(struct cl_recipe *recipe, const struct cl_remedy *remedy,
             const struct cl_changed *node)
{
	struct cl_text list = { 0 };
	cl_sym_vec names = { 0 };
	const struct cl_changed *ill =
		CL_FIND(each, remedy->changed,
	                each->kind == CL_KIND_NODE && cl_slurm_text(each->node.slurm, "reason"));

	if (CL_FIND(each, remedy->changed, each->kind == CL_KIND_NODE) != node)
		return true;
	CL_EACH (each, remedy->changed)
		if (each->kind == CL_KIND_NODE)
			CL_PUSH(names, each->node.name);
	cl_text_host_list(&list, CL_SYMS(names));
	cl_begin_command(recipe, CL_ADMINISTRATOR, "scontrol update");
	cl_add_word(recipe, "NodeName=%s", cl_text_string(&list));
	cl_add_word(recipe, "State=RESUME");
	if (ill)
		cl_add_effect(recipe, "Slurm's reason for %s is \"%s\".", cl_name(ill->node.name),
		              cl_slurm_text(ill->node.slurm, "reason"));
	CL_FREE_ALL(list.at, names.at);
	return true;
}

/* "gres/gpu=8,mem=4096": those that differ, as sacctmgr keeps the rest. */
static void
add_tres(struct cl_text *text, cl_amounts before, cl_amounts after, int64_t times)
{
	CL_EACH (amount, after) {
		const char *name = cl_resource_name(amount->resource);
		cl_sum unit = amount->resource == CL_MEMORY ? SLURM_MIB : CL_UNIT;

		if (amount->value == cl_amount_or(before, amount->resource, CL_UNSET))
			continue;
		if (amount->resource == CL_MEMORY || amount->resource == CL_NODES)
			name = amount->resource == CL_MEMORY ? "mem" : "node";
		cl_text_printf(text, "%s%s%s=%lld", text->count ? "," : "",
		               amount->resource <= CL_NODES || strchr(name, '/') ||
		                               !strcmp(name, "billing")
		                       ? ""
		                       : "gres/",
		               name,
		               (long long)(((cl_sum)amount->value * times + unit - 1) / unit));
	}
}

static const char *
new_value(const struct cl_limit *before, const struct cl_limit *after)
{
	struct cl_text text = { 0 };

	if (after->max_time != before->max_time)
		return length_of(after->max_time);
	if (after->max_running != before->max_running)
		return number(after->max_running);
	if (after->max_submitted != before->max_submitted)
		return number(after->max_submitted);
	add_tres(&text, before->max, after->max, 1);
	add_tres(&text, before->max_per_job, after->max_per_job, 1);
	add_tres(&text, before->max_per_node, after->max_per_node, 1);
	add_tres(&text, before->min_per_job, after->min_per_job, 1);
	add_tres(&text, before->max_hours, after->max_hours, 60);
	cl_sym value = cl_intern(cl_text_string(&text));

	cl_text_free(&text);
	return cl_name(value);
}

static void
change_partition(struct cl_recipe *recipe, struct cl_setting about, const char *value)
{
	cl_begin_command(recipe, CL_ADMINISTRATOR, "scontrol update");
	cl_add_word(recipe, "PartitionName=%s", cl_name(about.name));
	if (cl_is_listed(about.key, " DOWN INACTIVE "))
		cl_add_word(recipe, "State=UP");
	else if (!strcmp(about.key, "ReqResv"))
		cl_add_word(recipe, "ReqResv=NO");
	else
		cl_add_word(recipe, "%s=%s", about.key,
		            strchr(value, '=') ? strchr(value, '=') + 1 : value);
	cl_add_effect(recipe, "This lasts until Slurm reads slurm.conf again.");
}

static void
change_policy(struct cl_recipe *recipe, struct cl_setting about, const char *value)
{
	const char *cluster = cl_slurm_text(recipe->ledger->model->cluster.slurm, "ClusterName");
	bool of_qos = about.scope == cl_intern("qos");

	cl_begin_command(recipe, CL_ADMINISTRATOR, "sacctmgr -i modify");
	cl_add_word(recipe, "%s", about.user ? "user" : cl_name(about.scope));
	cl_add_word(recipe, "where");
	cl_add_word(recipe, "name=%s", cl_name(about.user ? about.user : about.name));
	if (about.user)
		cl_add_word(recipe, "account=%s", cl_name(about.name));
	if (about.partition)
		cl_add_word(recipe, "partition=%s", cl_name(about.partition));
	if (cluster && !of_qos)
		cl_add_word(recipe, "cluster=%s", cluster);
	cl_add_word(recipe, "set");
	cl_add_word(recipe, "%s=%s", about.key, value);
}

static bool
change_limit(struct cl_recipe *recipe, const struct cl_limit *before, const struct cl_limit *after)
{
	struct cl_setting about = cl_setting_of(before);

	if (!about.scope || about.is_derived)
		return false;
	if (about.scope == cl_intern("array")) {
		cl_begin_command(recipe, CL_OWNER, "scontrol update");
		cl_add_word(recipe, "JobId=%s", cl_name(about.name));
		cl_add_word(recipe, "ArrayTaskThrottle=%s", new_value(before, after));
		return is_job_id(cl_name(about.name));
	}
	(about.scope == cl_intern("partition") ? change_partition : change_policy)(
		recipe, about, new_value(before, after));
	return true;
}

bool
cl_scontrol_for(struct cl_recipe *recipe, const struct cl_remedy *remedy,
                const struct cl_changed *changed)
{
	const struct cl_model *model = recipe->ledger->model;

	switch (changed->kind) {
	case CL_KIND_JOB:
		return change_job(recipe, cl_job_before(recipe, changed), &changed->job);
	case CL_KIND_NODE:
		return resume_nodes(recipe, remedy, changed);
	case CL_KIND_LIMIT:
		return change_limit(recipe, &model->limits.at[changed->id], &changed->limit);
	default:
		return false;
	}
}
