#include "edit/edit.h"

#include "base/json.h"
#include "edit/actions.h"
#include "ledger/commit.h"

/* Each row gives an option and its action. */
/* clang-format off */
#define EDITS(EDIT) \
	EDIT("cordon", "NODES", NODES(cl_edit_cordon, "cordon"), "let no new job onto these nodes") \
	EDIT("uncordon", "NODES", NODES(cl_edit_uncordon, "uncordon"), "let jobs onto them again") \
	EDIT("drain", "NODES", NODES(cl_edit_drain, "drain"), "cordon them, and requeue all but daemons, within budgets") \
	EDIT("fail", "NODES", NODES(cl_edit_fail, "node failure"), "mark them down, and requeue their jobs") \
	EDIT("restore", "NODES", NODES(cl_edit_restore, "restore"), "bring them up, uncordoned") \
	EDIT("remove", "NODES", NODES(cl_edit_remove, "node removal"), "take them out of the cluster, with their daemons") \
	EDIT("pressure", "NODES", cl_edit_pressure, "evict as the kubelet would, until usage fits") \
	EDIT("add", "NODE", cl_edit_add, "add a node like this node or offer, or given as JSON") \
	EDIT("submit", "JOB", cl_edit_submit, "submit a job like this one, or given as JSON") \
	EDIT("copies", "N", cl_edit_copies, "make that many in the next --add or --submit") \
	EDIT("sbatch", "ARGS", cl_edit_sbatch, "submit as sbatch would with these arguments") \
	EDIT("slurm", "SETTINGS", cl_edit_slurm, "change Slurm's settings: \"PartitionName=gpu MaxTime=1-0\"") \
	EDIT("clamp", NULL, cl_edit_clamp, "cut waiting jobs' time limits to what their limits allow") \
	EDIT("peak", "CONTROLLERS", cl_edit_peak, "scale these, or \"all\", to their autoscalers' maximum") \
	EDIT("finish", "JOBS", JOBS(cl_edit_finish, "unfinished"), "complete these jobs now") \
	EDIT("cancel", "JOBS", JOBS(cl_edit_cancel, "unfinished"), "cancel them") \
	EDIT("evict", "JOBS", JOBS(cl_edit_evict, "running"), "stop them, and put them back in the queue") \
	EDIT("hold", "JOBS", JOBS(cl_edit_hold, "waiting"), "keep them from starting") \
	EDIT("release", "JOBS", JOBS(cl_edit_release, "held"), "let them start") \
	EDIT("advance", "DURATION", cl_edit_advance, "move the clock on, and end what is due") \
	EDIT("apply-moves", NULL, cl_edit_apply_moves, "move running jobs where their plans say") \
	EDIT("jobs", "JOBS", CHOOSE(JOB), "choose jobs for the options that follow") \
	EDIT("nodes", "NODES", CHOOSE(NODE), "choose nodes for them") \
	EDIT("tenant", "NAME", CHOOSE(TENANT), "choose a tenant for them") \
	EDIT("flavor", "NAME", cl_edit_choose_flavor, "choose one of that tenant's flavors") \
	EDIT("limit", "NAME", CHOOSE(LIMIT), "choose a limit for them") \
	EDIT("set", "KEY=VALUE", cl_edit_set, "set a key of what is chosen: tasks=4, max.cpu=8") \
	EDIT("label", "KEY=VALUE", cl_edit_label, "label the chosen jobs or nodes; KEY- removes one") \
	EDIT("request", "AMOUNTS", REQUEST, "resize the chosen jobs: cpu=2, cpu=50%, memory=usage+20%") \
	EDIT("claim", "NAME=CHANGE", cl_edit_claim, "change what the chosen jobs claim: gpu=2, gpu=any") \
	EDIT("tolerate", "TAINT", cl_edit_tolerate, "give the chosen jobs a toleration") \
	EDIT("relax", "RULE", cl_edit_relax, "drop a rule of the chosen jobs: spread, require:zone") \
	EDIT("move", "NODE", cl_edit_move, "start the chosen running jobs afresh on this node") \
	EDIT("capacity", "AMOUNTS", AMOUNTS(NODE, "capacity"), "resize the chosen nodes") \
	EDIT("taint", "TAINT", cl_edit_taint, "taint the chosen nodes: key=value:Effect") \
	EDIT("untaint", "TAINT", cl_edit_untaint, "take a taint off them") \
	EDIT("quota", "AMOUNTS", AMOUNTS(TENANT, "quota"), "change the chosen tenant's quota")

#define OPTION(word, value, action, text) \
	{ .name = (word), .type = CL_OPTION_EACH, .offset = offsetof(struct cl_edit_config, edits), \
	  .argument = (value), .help = (text) },
#define NODES(change, cause) cl_edit_nodes, .on_nodes = (change), .word = (cause)
#define JOBS(change, state) cl_edit_jobs, .on_job = (change), .word = (state)
#define CHOOSE(KIND) cl_edit_choose, .kind = CL_KIND_##KIND
#define AMOUNTS(KIND, key) cl_edit_amounts, .kind = CL_KIND_##KIND, .word = (key)
#define REQUEST cl_edit_request, .kind = CL_KIND_JOB, .word = "requests"
#define ACTION(word, value, action, text) { .run = action },

const struct cl_option cl_edit_options[] = {
	EDITS(OPTION)
	CL_OPT(TEXT, "survive", cl_edit_config, survive, "LABEL",
	       "report on the loss of each zone, rack or \"node\" in turn"),
	CL_OPT(TEXT, "maintenance", cl_edit_config, maintenance, "START,END",
	       "report the jobs that this window overlaps or moves"),
	CL_OPT_FLAG("json", cl_edit_config, json, "write either report as JSON lines"),
	CL_OPT_FLAG("anonymise", cl_edit_config, anonymise, "replace all names, for a bug report, and change no decision"),
	CL_OPT_FLAG("anonymize", cl_edit_config, anonymise, "the same"),
	CL_OPT(FILE, "names", cl_edit_config, names, "FILE", "with --anonymise, list here what each new name stands for"),
	{ 0 },
};
/* clang-format on */

static const struct cl_edit_row actions[] = { EDITS(ACTION) };

int
cl_edit(struct cl_editor *editor, const char *name, const char *value, struct cl_error *err)
{
	for (size_t i = 0; i < CL_COUNT(actions); i++) {
		if (strcmp(cl_edit_options[i].name, name) != 0)
			continue;
		editor->row = &actions[i];
		if (actions[i].run(editor, value, err) < 0)
			return cl_error_prefix(err, "--%s", name);
		cl_end_watch(editor, name, value);
		return 0;
	}
	return cl_error_set(err, "--%s is no edit", name);
}

void
cl_editor_close(struct cl_editor *editor)
{
	CL_VEC_FREE(editor->chosen);
	CL_VEC_FREE(editor->watched);
	CL_VEC_FREE(editor->edited);
	CL_VEC_FREE(editor->new_labels);
	cl_outage_free(&editor->outage);
}

/* A finished job keeps its placement, which must not name a node that is gone. */
static void
forget_removed_nodes(cl_ledger *ledger)
{
	for (cl_id id = 0; id < ledger->model->jobs.count; id++) {
		const struct cl_job *job = cl_job_at(ledger, id);

		for (size_t i = 0;
		     cl_is_finished(job) && job->placement && i < job->placement->count; i++)
			if (cl_node_at(ledger, job->placement->at[i].node)->removed)
				cl_edit_job(ledger, id)->placement = NULL;
	}
}

static void
write_totals(const struct cl_editor *editor, struct cl_text *totals)
{
	cl_json_integer(totals, "evicted", (int64_t)editor->outage.stopped.count);
	cl_json_integer(totals, "shrunk", (int64_t)editor->outage.shrunk.count);
	cl_json_integer(totals, "revoked", (int64_t)editor->outage.revoked.count);
	cl_json_integer(totals, "kept_by_budgets", (int64_t)editor->outage.kept.count);
	cl_json_integer(totals, "added", editor->added);
	cl_json_integer(totals, "submitted", editor->submitted);
	cl_json_integer(totals, "finished", editor->finished);
	cl_json_integer(totals, "moves", editor->moved);
	cl_json_integer(totals, "changed", editor->changed);
	if (editor->freed.count) {
		cl_json_object(totals, "freed");
		CL_EACH (amount, editor->freed)
			cl_json_thousandths(totals, cl_resource_name(amount->resource),
			                    amount->value);
		cl_json_object_end(totals);
	}
}

int
cl_edit_all(struct cl_editor *editor, const struct cl_edit_config *config, struct cl_error *err)
{
	struct cl_model *model = editor->ledger->model;
	size_t resources = cl_resource_count();

	CL_EACH (use, config->edits)
		if (cl_edit(editor, use->option->name, use->value, err) < 0)
			return -1;
	if (editor->idle &&
	    !((config->survive || config->maintenance) && editor->kind == CL_KIND_NODE))
		return cl_error_set(err, "nothing changes what the last --jobs, --nodes, --tenant "
		                         "or --limit chose; put the change after it");
	if (editor->copies)
		return cl_error_set(err, "--copies must come before an --add or a --submit");
	cl_warn_of_unread(editor, config, resources);
	forget_removed_nodes(editor->ledger);
	/* Without a clock, now is the latest start, and that job may have been requeued. */
	if (cl_model_now(model) != editor->ledger->now)
		model->cluster.now = editor->ledger->now;
	cl_clear_cycle(editor->ledger);
	if (editor->notes)
		write_totals(editor, &editor->notes->totals);
	return 0;
}
