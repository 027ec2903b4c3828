/* Changes to Slurm's settings, in the words of slurm.conf and scontrol update. */
#include <strings.h>

#include "edit/actions.h"
#include "import/slurm/keys.h"
#include "import/slurm/values.h"
#include "ledger/accounts.h"

enum form { TEXT, COUNT, DURATION };

/* The settings that are read when jobs are scheduled. The others have shaped the records. */
static const struct setting {
	const char *scope; /* "" for the cluster */
	enum form form;
	const char *keys;
} settings[] = {
	{ "", COUNT,
	  "PriorityWeightAge,PriorityWeightAssoc,PriorityWeightFairShare,PriorityWeightJobSize,"
	  "PriorityWeightPartition,PriorityWeightQOS,FairShareDampeningFactor,MaxArraySize" },
	{ "", TEXT,
	  "PriorityType,PriorityFlags,PriorityFavorSmall,PriorityWeightTRES,SchedulerType,"
	  "SchedulerParameters,PreemptType,PreemptMode" },
	{ "", DURATION, "PriorityMaxAge" },
	{ "partition", COUNT, "PriorityTier,PriorityJobFactor" },
	{ "partition", TEXT, "LLN,PreemptMode" },
	{ "partition", DURATION, "MaxTime,DefaultTime" },
	{ "qos", COUNT, "Priority" },
	{ "qos", TEXT, "Preempt,PreemptMode" },
};

/* Respells the key as Slurm does. NULL if it cannot be changed. */
static const struct setting *
find_setting(const char *scope, const char **key)
{
	for (size_t i = 0; i < CL_COUNT(settings); i++)
		SLURM_EACH_ITEM (each, settings[i].keys)
			if (strcmp(settings[i].scope, scope) == 0 && strcasecmp(each, *key) == 0) {
				*key = each;
				return &settings[i];
			}
	return NULL;
}

/* A new limit on the partition's jobs, less those of a QoS that is let off. */
static int
describe_max_time(const struct cl_model *model, cl_sym partition, struct cl_limit *limit,
                  struct cl_error *err)
{
	const char *enforce = cl_slurm_text(model->cluster.slurm, "EnforcePartLimits");
	struct cl_text match = { 0 };

	cl_text_puts(&match, "partition=");
	cl_text_selector_word(&match, cl_name(partition));
	CL_EACH (setting, model->cluster.slurm) {
		const char *path = cl_name(setting->key);

		if (!cl_starts_with(path, "qos/") ||
		    !cl_slurm_item(cl_name(setting->value), "PartitionTimeLimit"))
			continue;
		path += strlen("qos/");
		cl_text_puts(&match, ",qos!=");
		cl_text_selector_word(&match, cl_name(cl_intern_bytes(path, strcspn(path, "/"))));
	}
	limit->slurm = cl_labels_with(limit->slurm, cl_intern("limit"), cl_intern("MaxTime"));
	limit->rejects = enforce && strcasecmp(enforce, "NO") != 0;
	int status = cl_selector_parse(match.at, &limit->match, err);

	cl_text_free(&match);
	return status;
}

static int
set_max_time(cl_ledger *ledger, cl_sym name, cl_sym partition, cl_time most, struct cl_error *err)
{
	cl_id id = cl_model_find(ledger->model, CL_KIND_LIMIT, name);
	struct cl_limit limit = id == CL_NONE ? cl_blank_limit : *cl_limit_at(ledger, id);

	limit.name = name;
	limit.max_time = most;
	if (id == CL_NONE && describe_max_time(ledger->model, partition, &limit, err) < 0)
		return -1;
	if (id == CL_NONE)
		id = cl_model_add(ledger->model, CL_KIND_LIMIT, &limit);
	cl_set_limit(ledger, id, &limit);
	return 0;
}

/* name is that of the partition or QoS. */
static int
change_setting(struct cl_editor *editor, const char *scope, cl_sym name, const char *key,
               const char *text, struct cl_error *err)
{
	const struct setting *setting = find_setting(scope, &key);
	cl_labels *all = &editor->ledger->model->cluster.slurm;
	cl_sym path = name ? cl_internf("%s/%s/%s", scope, cl_name(name), key) : cl_intern(key);
	cl_sym value = *text ? cl_intern(text) : 0;
	int64_t number = 0;

	if (!setting)
		return cl_error_set(err,
		                    "%s cannot be changed here; use --limit for a limit, or change "
		                    "it in Slurm's output",
		                    key);
	if (setting->form == COUNT && (!slurm_count(text, &number) || number > UINT32_MAX))
		return cl_error_set(err, "%s: expected a whole number, not \"%s\"", key, text);
	if (setting->form == DURATION && !slurm_duration(text, &number))
		return cl_error_set(err, "%s: expected a time such as 1-12:00:00, not \"%s\"", key,
		                    text);
	if (setting->form != TEXT)
		value = number == CL_FOREVER
		                ? 0
		                : cl_internf("%lld", (long long)(setting->form == COUNT
		                                                         ? number
		                                                         : number / CL_SECOND));
	if (cl_label_value(*all, path) == value) {
		cl_warn(editor->notes, "--slurm %s=%s changes nothing", key, text);
		return 0;
	}
	*all = cl_labels_with(*all, path, value);
	editor->changed++;
	return strcmp(key, "MaxTime") == 0 ? set_max_time(editor->ledger, path, name, number, err)
	                                   : 0;
}

int
cl_edit_slurm(struct cl_editor *editor, const char *words, struct cl_error *err)
{
	const char *scope = "";
	cl_sym name = 0;
	bool has_change = false;

	for (cl_sym word; (word = slurm_next_item(&words, " \t"));) {
		const char *value = strchr(cl_name(word), '=');

		if (!value)
			return cl_error_set(err, "expected KEY=VALUE, not \"%s\"", cl_name(word));
		const char *key =
			cl_name(cl_intern_bytes(cl_name(word), (size_t)(value++ - cl_name(word))));
		bool is_qos = strcasecmp(key, "QOSName") == 0;

		has_change = !is_qos && strcasecmp(key, "PartitionName") != 0;
		if (has_change) {
			if (change_setting(editor, scope, name, key, value, err) < 0)
				return -1;
			continue;
		}
		scope = is_qos ? "qos" : "partition";
		name = cl_intern(value);
		if (!cl_slurm_setting(editor->ledger->model, scope, name,
		                      is_qos ? "Priority" : "PriorityTier"))
			return cl_error_set(err, "no %s is named %s", scope, value);
	}
	return has_change ? 0
	                  : cl_error_set(err, "expected KEY=VALUE, such as PriorityWeightAge=1000");
}

int
cl_edit_clamp(struct cl_editor *editor, const char *unused, struct cl_error *err)
{
	const struct cl_model *model = editor->ledger->model;

	for (cl_id id = 0; id < model->jobs.count; id++) {
		struct cl_job job = model->jobs.at[id];
		struct cl_subject subject = cl_job_subject(&job);

		if (job.removed || !cl_is_waiting(&job))
			continue;
		CL_EACH (limit, model->limits)
			if (limit->max_time < job.time_limit &&
			    cl_selects(limit->match, &subject) &&
			    cl_selects(limit->binds, &subject))
				job.time_limit = limit->max_time;
		job.owns_extra = false;
		if (job.time_limit != model->jobs.at[id].time_limit)
			cl_replace_job(editor, id, &job);
	}
	return 0;
}
