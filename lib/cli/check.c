/* --check, for every program. */
#include "cli/private.h"
#include "ledger/verdict.h"
#include "roll/roll.h"

/* As much of a job as a decision or an edit can change. It has no padding. */
struct cl_job_before {
	const void *request, *constraints, *owner, *plan;
	const struct cl_placement *placement;
	int64_t state, evictions, tasks, priority, time_limit;
};

static struct cl_job_before
describe(const struct cl_job *job)
{
	return (struct cl_job_before){
		job->request,
		job->constraints,
		job->owner,
		job->extra->plan,
		job->placement,
		2 * job->state + job->hold,
		(int64_t)job->extra->evictions.count,
		job->tasks,
		job->priority,
		job->time_limit,
	};
}

void
cl_remember_input(struct cl_command *command)
{
	if (!command->model)
		return;
	CL_EACH (job, command->model->jobs)
		CL_PUSH(command->jobs_before, describe(job));
	CL_APPEND(command->nodes_before, command->model->nodes);
}

static bool
has_changed(const struct cl_node *node, const struct cl_node *before)
{
	return node->removed != before->removed || node->down != before->down ||
	       node->unschedulable != before->unschedulable ||
	       node->taints.at != before->taints.at || node->labels.at != before->labels.at ||
	       node->capacity.at != before->capacity.at;
}

/* So no program can move, evict or start a job and forget what that rests on. */
static void
rest_on_changes(struct cl_command *command)
{
	const struct cl_model *model = command->model;
	cl_id_vec nodes = { 0 };

	for (cl_id id = 0; id < model->jobs.count; id++) {
		struct cl_job_before now = describe(&model->jobs.at[id]), before = { 0 };

		if (id < command->jobs_before.count)
			before = command->jobs_before.at[id];
		else if (model->jobs.at[id].removed)
			continue;
		if (!memcmp(&now, &before, sizeof(now)))
			continue;
		nodes.count = 0;
		for (size_t i = 0; before.placement && i < before.placement->count; i++)
			CL_PUSH(nodes, before.placement->at[i].node);
		cl_rest_on(model, &command->notes, id, CL_IDS(nodes), CL_YES);
	}
	for (cl_id id = 0; id < model->nodes.count; id++)
		if (id < command->nodes_before.count
		            ? has_changed(&model->nodes.at[id], &command->nodes_before.at[id])
		            : !model->nodes.at[id].removed)
			cl_rest_on(model, &command->notes, CL_NONE, (cl_ids){ &id, 1 }, CL_YES);
	free(nodes.at);
}

/* Kubernetes cannot move a pod. It can only evict it, and leave the rest to the scheduler. */
static void
list_moved_pods(const struct cl_command *command, cl_id_vec *jobs)
{
	const struct cl_model *model = command->model;

	for (cl_id id = 0; id < command->jobs_before.count; id++) {
		const struct cl_job *job = &model->jobs.at[id];

		if (job->state == CL_RUNNING && job->constraints->kube && job->extra->plan &&
		    job->extra->plan != command->jobs_before.at[id].plan)
			CL_PUSH(*jobs, id);
	}
}

/*
 * A stage takes one step, where Kubernetes takes many, so a change is judged as clroll plays it.
 * Returns whether that answer has taken the place of the program's own.
 */
static bool
judge_by_play(struct cl_command *command)
{
	const struct cl_run *run = &command->run;
	struct cl_notes *notes = &command->notes;
	struct cl_change change = { .judges_waiting = true, .jobs = run->jobs };
	struct cl_ending ending = { 0 };
	cl_id_vec moved = { 0 };

	list_moved_pods(command, &moved);
	if (!moved.count && !(notes->is_about_starts && cl_is_changing(run->ledger, run->jobs)))
		return false;
	if (moved.count && command->emptied.count) {
		change = (struct cl_change){ .drain = CL_IDS(command->emptied) };
	} else if (moved.count) {
		change.evict = CL_IDS(moved);
		change.judges_all = true;
	} else {
		notes->answer = CL_YES;
		notes->reasons[CL_MAYBE].count = notes->reasons[CL_NO].count = 0;
	}
	cl_placer_use(run->placer, run->for_changes);
	cl_roll(run->placer, &change, false, &ending);
	cl_conclude_ending(notes, run->ledger, &ending);
	cl_ending_free(&ending);
	free(moved.at);
	return !moved.count;
}

enum cl_answer
cl_command_verdict(struct cl_command *command)
{
	struct cl_notes *notes = &command->notes;
	bool judges_input = command->program->judges_input;

	if (command->run.ledger)
		cl_ledger_export(command->run.ledger);
	if (command->model && !(command->run.placer && judge_by_play(command)))
		rest_on_changes(command);
	enum cl_answer verdict = notes->answer;

	CL_EACH (input, command->inputs)
		verdict = cl_rest_on(input->model, notes, CL_NONE, (cl_ids){ 0 }, verdict);
	/* Where the release sticks in both namespaces, it does not matter which is meant. */
	if (judges_input || (command->fails_in_default && notes->answer == CL_NO))
		verdict = notes->answer;
	if (verdict == CL_YES || (judges_input && notes->messages.count))
		return verdict;
	const char *heading = cl_name(cl_internf("%s: ", cl_verdict_names[verdict]));

	CL_EACH (reason, notes->reasons[verdict])
		cl_command_say(command, heading, *reason);
	if (!notes->reasons[verdict].count)
		cl_command_say(command, "the answer is ", cl_verdict_names[verdict]);
	return verdict;
}
