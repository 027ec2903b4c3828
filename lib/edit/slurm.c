/*
 * Changes to Slurm's settings, in the words of slurm.conf, scontrol update and sacctmgr modify. The
 * importer reads the settings with and without the change, and the records follow what differs.
 */
#include <strings.h>

#include "edit/actions.h"
#include "import/slurm/keys.h"
#include "import/slurm/owner.h"
#include "import/slurm/request.h"
#include "import/slurm/vocabulary.h"
#include "ledger/accounts.h"
#include "load/load.h"

/* What the importer makes of the settings. */
struct reading {
	struct cl_stream *stream;
	const struct cl_model *model;
	struct cl_notes notes;
	int64_t refused; /* rows */
};

static struct reading
read_settings(const struct cl_model *model, const struct slurm_setting *change)
{
	struct cl_import_options options = { .format = "slurm",
		                             .now = CL_UNSET,
		                             .may_be_empty = true };
	struct reading reading = { .stream = cl_stream_open(true) };
	struct cl_text text = { 0 };
	struct cl_error unused;

	cl_notes_open(&reading.notes, "cledit");
	slurm_restate(model, change, &text);

	struct cl_load *load = cl_load_open(reading.stream, &options, &reading.notes, &unused);
	bool good = cl_load_memory(load, text.at, text.count, "settings", &unused) == 0 &&
	            cl_load_finish(load, &unused) == 0;

	reading.refused = good ? cl_load_totals(load).reported : INT64_MAX;
	reading.model = cl_stream_model(reading.stream);
	cl_load_close(load);
	cl_text_free(&text);
	return reading;
}

static void
close_reading(struct reading *reading)
{
	cl_stream_close(reading->stream);
	cl_notes_close(&reading->notes);
}

static void
follow_keys(struct cl_editor *editor, cl_labels before, cl_labels after)
{
	cl_labels *keys = &editor->ledger->model->cluster.slurm, old = *keys;

	CL_EACH (key, before)
		if (!cl_label_value(after, key->key))
			*keys = cl_labels_with(*keys, key->key, 0);
	CL_EACH (key, after)
		if (cl_label_value(before, key->key) != key->value)
			*keys = cl_labels_with(*keys, key->key, key->value);
	editor->changed += keys->at != old.at;
}

static void
follow_limits(struct cl_editor *editor, const struct cl_model *before, const struct cl_model *after)
{
	CL_EACH (limit, before->limits) {
		cl_id id = cl_model_find(editor->ledger->model, CL_KIND_LIMIT, limit->name);
		struct cl_limit gone = cl_blank_limit;

		gone.name = limit->name;
		gone.removed = true;
		if (id != CL_NONE && cl_model_find(after, CL_KIND_LIMIT, limit->name) == CL_NONE)
			cl_set_limit(editor->ledger, id, &gone);
	}
	CL_EACH (limit, after->limits) {
		cl_id old = cl_model_find(before, CL_KIND_LIMIT, limit->name);

		/* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): copies of one blank */
		if (old == CL_NONE || memcmp(&before->limits.at[old], limit, sizeof(*limit)) != 0)
			cl_put_limit(editor->ledger, limit);
	}
}

/* Every later answer is undecided. */
static void
leave_out(struct cl_editor *editor, const struct slurm_setting *setting, const char *key,
          const char *why)
{
	cl_syms *all = &editor->ledger->model->cluster.unmodelled;
	cl_sym words = cl_internf("%s%s%s=%s %s", cl_name(setting->name), setting->name ? ": " : "",
	                          key, setting->value, why);

	*all = cl_syms_with(*all, words);
	cl_warn(editor->notes, "%s", cl_name(words));
	editor->changed++;
}

/* What the jobs' records no longer show, and the change would need; or NULL. */
static const char *
what_is_lost(const struct cl_model *model, const char *key, const char *old, const char *value)
{
	static const char whole[] = "EXCLUSIVE,select/linear";

	if (cl_slurm_item("OverSubscribe,SelectType", key)
	            ? *old && cl_slurm_item(whole, old) && !cl_slurm_item(whole, value)
	            : cl_slurm_item("ExclusiveTopo", key) && slurm_is_yes(old) &&
	                      !slurm_is_yes(value))
		return "is not emulated: which jobs asked for that themselves is unknown";
	if (cl_slurm_item(
		    "Default,DefaultTime,DefCpuPerGPU,DefMemPerCPU,DefMemPerGPU,DefMemPerNode,"
		    "JobDefaults,JobSubmitPlugins,MaxArraySize,MaxMemPerCPU",
		    key) &&
	    CL_ANY(job, model->jobs, slurm_is_logged(job)))
		return "is not emulated: it acts at submission, and the log's jobs are past that";
	return NULL;
}

/* Of SelectTypeParameters, the words that shape a job's request. */
static cl_sym
consumed(const char *parameters)
{
	SLURM_EACH_ITEM (word, parameters)
		SLURM_EACH_ITEM (unit, "CR_CPU,CR_CPU_Memory,CR_Core,CR_Core_Memory,CR_Socket,CR_"
		                       "Socket_Memory,CR_Memory")
			if (strcasecmp(word, unit) == 0)
				return cl_intern(unit);
	return cl_intern("CR_Core_Memory");
}

static void
note_losses(struct cl_editor *editor, const struct slurm_setting *setting, const char *old)
{
	const struct cl_model *model = editor->ledger->model;
	const char *key = slurm_field_name(setting->kind, setting->field);
	const char *why = what_is_lost(model, key, old, setting->value);

	if (!strcmp(key, "SelectTypeParameters") && consumed(old) != consumed(setting->value))
		why = "is not emulated: the jobs keep the CPUs and memory that they have";
	if (why)
		leave_out(editor, setting, key, why);
}

static cl_sum
held_amount(const void *job, size_t resource)
{
	return cl_slurm_job_total(job, resource);
}

static void
rebill(const struct cl_model *model, struct cl_job *job)
{
	struct cl_request request = *job->request;
	cl_id billing = cl_resource_find("billing");

	if (cl_amount_or(request.charges, billing, 0) == 0)
		return;
	request.charges = cl_amounts_with(request.charges, billing, CL_UNSET);
	slurm_raise(&request.charges, billing,
	            (cl_sum)cl_slurm_billing(model, cl_slurm_job_label(job, "partition"),
	                                     held_amount, job) *
	                    CL_UNIT);
	job->request = cl_request_share(request);
}

/* rebills is the partition whose weights have changed, or 0. */
static void
follow_jobs(struct cl_editor *editor, cl_sym rebills)
{
	struct cl_model *model = editor->ledger->model;
	struct slurm_request_builder builder;

	slurm_builder_open(&builder, model);
	for (cl_id id = 0; id < model->jobs.count; id++) {
		struct cl_job job = model->jobs.at[id];
		const struct cl_job *old = &model->jobs.at[id];

		if (job.removed || cl_is_finished(&job) ||
		    job.extra->slurm.count + cl_slurm_job_label(&job, "partition") +
		                    cl_slurm_job_label(&job, "qos") ==
		            0)
			continue;
		job.owns_extra = false;
		if (rebills && cl_slurm_job_label(&job, "partition") == rebills)
			rebill(model, &job);
		slurm_restate_job(&builder, &job);
		if (job.owner == old->owner && job.request == old->request &&
		    job.constraints == old->constraints && job.extra == old->extra)
			continue;
		cl_replace_job(editor, id, &job);
		cl_edit_extra(editor->ledger, id)->slurm = job.extra->slurm;
	}
	slurm_builder_close(&builder);
}

static int
apply(struct cl_editor *editor, const struct slurm_setting *setting, struct cl_error *err)
{
	const struct cl_model *model = editor->ledger->model;
	const char *key = slurm_field_name(setting->kind, setting->field);
	const char *old = slurm_setting_value(model, setting);
	struct reading before = read_settings(model, NULL), after = read_settings(model, setting);
	int status = 0;

	if (after.refused > before.refused || after.refused == INT64_MAX)
		status = cl_error_set(err, "%s: \"%.60s\" cannot be read", key, setting->value);
	else {
		follow_keys(editor, before.model->cluster.slurm, after.model->cluster.slurm);
		follow_limits(editor, before.model, after.model);
		if (setting->kind == SLURM_QOS && setting->field >= POLICY_GROUP_JOBS &&
		    after.model->limits.count == before.model->limits.count)
			CL_EACH (warning, after.notes.warnings)
				if (strstr(*warning, "AccountingStorageEnforce"))
					cl_warn(editor->notes, "%s", *warning);
		if (before.model->cluster.slurm.at != after.model->cluster.slurm.at)
			note_losses(editor, setting, old);
	}
	close_reading(&before);
	close_reading(&after);
	return status;
}

/* sign is '+' or '-' to add or take away, or else '='. */
static int
set_members(struct cl_editor *editor, cl_sym partition, char sign, const char *list,
            struct cl_error *err)
{
	cl_ledger *ledger = editor->ledger;
	cl_sym label = cl_slurm_label("partition", cl_name(partition));
	cl_id_vec named = { 0 };

	if (*list && cl_select_records(ledger, CL_KIND_NODE, list, &named, err) < 0) {
		CL_VEC_FREE(named);
		return cl_error_prefix(err, "Nodes");
	}
	for (cl_id id = 0, next = 0; id < ledger->node_count; id++) {
		struct cl_node node = *cl_node_at(ledger, id);
		bool is_named = next < named.count && named.at[next] == id;
		bool was = cl_label_value(node.labels, label);
		bool is = is_named ? sign != '-' : was && sign != '=';

		next += is_named;
		if (is == was || node.removed)
			continue;
		node.labels = cl_labels_with(node.labels, label, is ? cl_intern("true") : 0);
		cl_set_node(ledger, id, &node);
		editor->changed++;
	}
	CL_VEC_FREE(named);
	return 0;
}

/* As sacctmgr: "+=" and "-=" change a list, TRES that are not named stay, and -1 is no limit. */
static const char *
new_value(const struct slurm_setting *setting, const char *old, char sign)
{
	bool is_tres = setting->kind == SLURM_QOS && *setting->value &&
	               strcmp(setting->value, "-1") != 0 &&
	               strstr(slurm_field_name(SLURM_QOS, setting->field), "TRES");
	struct cl_text list = { 0 };

	if (sign == '=' && !is_tres)
		return setting->kind == SLURM_QOS && !strcmp(setting->value, "-1") ? ""
		                                                                   : setting->value;
	SLURM_EACH_ITEM (item, old)
		if (!cl_slurm_item(setting->value,
		                   cl_name(cl_intern_bytes(item, strcspn(item, "=")))))
			cl_text_printf(&list, ",%s", item);
	SLURM_EACH_ITEM (item, sign == '-' ? NULL : setting->value)
		if (!is_tres || !strstr(item, "=-1"))
			cl_text_printf(&list, ",%s", item);

	const char *value = cl_name(cl_intern(list.count ? list.at + 1 : ""));

	cl_text_free(&list);
	return value;
}

static int
change(struct cl_editor *editor, struct slurm_setting setting, const char *key, char sign,
       struct cl_error *err)
{
	int bearing = slurm_classify(key, &setting, err);
	bool of_partition = setting.kind == SLURM_PARTITION;
	int64_t before = editor->changed;
	const char *typed = setting.value;

	if (bearing == SLURM_UNREAD)
		leave_out(editor, &setting, key, "is not emulated");
	if (bearing == SLURM_HARMLESS && editor->notes)
		cl_tell(editor->notes, "%s has no bearing on scheduling", key);
	if (bearing != SLURM_READ)
		return CL_MIN(bearing, 0);
	if (of_partition && setting.field == PARTITION_NODES) {
		if (set_members(editor, setting.name, sign, setting.value, err) < 0)
			return -1;
		setting.value = "";
	} else {
		if (sign == '-' && slurm_check_value(&setting, err) < 0)
			return -1;
		setting.value = new_value(
			&setting, slurm_setting_value(editor->ledger->model, &setting), sign);
	}
	if (slurm_check_value(&setting, err) < 0 || apply(editor, &setting, err) < 0)
		return -1;
	if (editor->changed == before)
		cl_warn(editor->notes, "--slurm %s=%s changes nothing", key, typed);
	else
		follow_jobs(editor, of_partition && !strcasecmp(key, "TRESBillingWeights")
		                            ? setting.name
		                            : 0);
	return 0;
}

/* A new partition needs nodes. A new QoS needs nothing, so its name may be a slip. */
static int
check_name(struct cl_editor *editor, const struct slurm_setting *setting, const char *rest,
           struct cl_error *err)
{
	const struct cl_model *model = editor->ledger->model;
	bool is_qos = setting->kind == SLURM_QOS;
	const char *scope = is_qos ? "qos" : "partition", *name = cl_name(setting->name);
	cl_sym member = cl_slurm_label("partition", name);

	if (!*name || strpbrk(name, "|#,\\\"/"))
		return cl_error_set(err, "\"%.60s\" is no name for a %s", name, scope);
	if (cl_slurm_setting(model, scope, setting->name, is_qos ? "Priority" : "PriorityTier") ||
	    CL_ANY(job, model->jobs, cl_slurm_job_label(job, scope) == setting->name))
		return 0;
	if (is_qos && editor->notes)
		cl_tell(editor->notes, "the QoS %s is new", name);
	for (cl_sym word; !is_qos && (word = slurm_next_item(&rest, " \t"));)
		if (strncasecmp(cl_name(word), "Nodes=", 6) == 0)
			return 0;
	if (is_qos || CL_ANY(node, model->nodes, cl_label_value(node->labels, member)))
		return 0;
	return cl_error_set(err, "no partition is named %s; a new one needs Nodes=", name);
}

int
cl_edit_slurm(struct cl_editor *editor, const char *words, struct cl_error *err)
{
	struct slurm_setting setting = { .kind = SLURM_CONFIG };
	bool has_change = false;

	for (cl_sym word; (word = slurm_next_item(&words, " \t\n"));) {
		const char *text = cl_name(word), *equals = strchr(text, '=');

		if (!equals || equals == text)
			return cl_error_set(err, "expected KEY=VALUE, not \"%s\"", text);

		char sign = strchr("+-", equals[-1]) ? equals[-1] : '=';
		const char *key =
			cl_name(cl_intern_bytes(text, (size_t)(equals - text) - (sign != '=')));
		bool is_qos = strcasecmp(key, "QOSName") == 0;

		has_change = !is_qos && strcasecmp(key, "PartitionName") != 0;
		setting.value = equals + 1;
		if (!has_change) {
			setting.kind = is_qos ? SLURM_QOS : SLURM_PARTITION;
			setting.name = cl_intern(setting.value);
		}
		if ((has_change ? change(editor, setting, key, sign, err)
		                : check_name(editor, &setting, words, err)) < 0)
			return -1;
	}
	return has_change ? 0
	                  : cl_error_set(err, "expected KEY=VALUE, such as PriorityWeightAge=1000");
}

/* The longest that its limits would let the job run in that partition. */
static cl_time
longest_in(const struct cl_model *model, struct cl_job job, const char *partition)
{
	cl_time longest = job.time_limit;

	if (partition)
		job.owner = cl_slurm_owner_in(model, *job.owner, cl_intern(partition),
		                              cl_slurm_job_label(&job, "qos"));

	struct cl_subject subject = cl_job_subject(&job);

	CL_EACH (limit, model->limits)
		if (limit->max_time < longest && cl_selects(limit->match, &subject) &&
		    cl_selects(limit->binds, &subject))
			longest = limit->max_time;
	return longest;
}

int
cl_edit_clamp(struct cl_editor *editor, const char *unused, struct cl_error *err)
{
	const struct cl_model *model = editor->ledger->model;
	int64_t before = editor->changed;

	for (cl_id id = 0; id < model->jobs.count; id++) {
		struct cl_job job = model->jobs.at[id];

		if (job.removed || !cl_is_waiting(&job))
			continue;

		cl_time longest = longest_in(model, job, NULL);

		SLURM_EACH_ITEM (partition, cl_slurm_text(job.extra->slurm, "partitions"))
			longest = CL_MAX(longest, longest_in(model, job, partition));
		if (longest == job.time_limit)
			continue;
		job.time_limit = longest;
		job.owns_extra = false;
		cl_replace_job(editor, id, &job);
	}
	if (editor->changed == before && editor->notes)
		cl_tell(editor->notes, "--clamp found no time limit to cut");
	return 0;
}
