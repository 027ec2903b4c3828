/* Between the records, which show a release as it would end, and the state that a play starts in.
 */
#include "roll/play.h"

#include "ledger/commit.h"
#include "ledger/life.h"

static bool
was_drained(const cl_ledger *ledger, const struct cl_job *job)
{
	size_t count = job->extra->evictions.count;
	const struct cl_placement *from =
		count ? job->extra->evictions.at[count - 1].placement : NULL;

	for (size_t i = 0; from && i < from->count; i++)
		if (cl_node_at(ledger, from->at[i].node)->draining)
			return true;
	return false;
}

/* No time passes in a play, so this is a victim of the change that the stream shows. */
static bool
was_just_preempted(const cl_ledger *ledger, const struct cl_job *job)
{
	size_t count = job->extra->evictions.count;
	const struct cl_eviction *last = count ? &job->extra->evictions.at[count - 1] : NULL;

	return last && job->constraints->kube && last->time == ledger->now &&
	       cl_model_find(ledger->model, CL_KIND_JOB, last->by) != CL_NONE;
}

static bool
is_member_of_stateful_set(const struct cl_play *play, cl_id job)
{
	cl_id set = play->pods.at[job].set;

	return set != CL_NONE && play->sets.at[set].controller &&
	       play->sets.at[set].controller->type == CL_STATEFUL_SET &&
	       cl_job_at(play->ledger, job)->extra->ordinal != CL_UNSET;
}

bool
cl_has_release(const struct cl_model *model)
{
	return CL_ANY(controller, model->controllers, controller->released) ||
	       CL_ANY(job, model->jobs, !job->removed && job->extra->release);
}

bool
cl_is_changing(const cl_ledger *ledger, const struct cl_selector *jobs)
{
	bool changing = false;

	CL_EACH (job, ledger->model->jobs)
		changing |= !job->removed && (job->extra->release || was_drained(ledger, job)) &&
		            cl_was_asked(jobs, job);
	if (jobs)
		return changing;
	CL_EACH (controller, ledger->model->controllers)
		changing |= controller->released || controller->reapplied;
	CL_EACH (node, ledger->model->nodes)
		changing |= node->draining && !node->removed;
	return changing;
}

/* What a stage has assigned or planned, an emulated scheduler decides afresh. */
static void
rewind_job(struct cl_play *play, cl_id id)
{
	cl_ledger *ledger = play->ledger;
	const struct cl_job *job = cl_job_at(ledger, id);
	const struct cl_plan *plan = job->extra->plan;

	if (plan && (!plan->victims.count || job->extra->release))
		cl_drop_plan(ledger, id);
	if (job->state == CL_ASSIGNED &&
	    (cl_scheduler_of(play->placer)->runs_controllers || job->extra->release))
		cl_unassign(ledger, id);
	if (job->extra->release == CL_REPLACED && job->state == CL_CANCELLED)
		cl_resume(ledger, id);
	else if (job->extra->release == CL_ADDED && cl_is_waiting(job))
		cl_finish(ledger, id, CL_CANCELLED, false);
	/* cledit has queued it again, but its controller may wait for the pods before it. */
	if (cl_is_waiting(job) && was_drained(ledger, job) && is_member_of_stateful_set(play, id))
		cl_finish(ledger, id, CL_CANCELLED, false);
}

static enum cl_phase_of_pod
phase_of(const struct cl_job *job)
{
	const char *cause = cl_name(job->extra->unready);

	if (job->state == CL_EVICTING)
		return job->lifecycle->interrupt == CL_CANCEL ? CL_POD_DELETED : CL_POD_EVICTED;
	if (job->state != CL_RUNNING)
		return cl_is_finished(job) ? CL_POD_ABSENT : CL_POD_PENDING;
	if (strstr(cause, "ContainerCreating") || strstr(cause, "PodInitializing"))
		return CL_POD_STARTING;
	return job->extra->unready ? CL_POD_UNREADY : CL_POD_READY;
}

static bool
must_run(const struct cl_play *play, const struct cl_job *job)
{
	if (play->change->alone)
		return false;
	if (was_drained(play->ledger, job) || was_just_preempted(play->ledger, job))
		return job->state != CL_COMPLETED;
	if (job->state > CL_ASSIGNED)
		return job->state == CL_EVICTING && job->lifecycle->interrupt != CL_CANCEL &&
		       !job->constraints->kube;
	return play->change->judges_all ||
	       (play->change->judges_waiting && !job->constraints->kube);
}

/* A job with no controller is counted with the others under its first budget. */
static void
sort_into_sets(struct cl_play *play)
{
	const struct cl_model *model = play->ledger->model;
	cl_budgets *budgets = cl_budgets_open(play->ledger);

	CL_EACH (controller, model->controllers)
		CL_PUSH(play->sets, (struct cl_replica_set){ .controller = controller,
		                                             .name = controller->name });
	CL_EACH (budget, model->budgets)
		CL_PUSH(play->sets, (struct cl_replica_set){ .name = budget->name });
	for (cl_id id = 0; id < model->jobs.count; id++) {
		const struct cl_job *job = &model->jobs.at[id];
		cl_id set = cl_model_find(model, CL_KIND_CONTROLLER, job->lifecycle->controller);
		cl_ids own = cl_budgets_of(budgets, id);

		if (set == CL_NONE && own.count)
			set = (cl_id)model->controllers.count + own.at[0];
		if (job->removed || (cl_is_finished(job) && !job->extra->release))
			set = CL_NONE;
		CL_PUSH(play->pods, (struct cl_pod){ .set = set });
		if (set != CL_NONE)
			CL_PUSH(play->sets.at[set].pods, id);
	}
	cl_budgets_close(budgets);
}

void
cl_rewind(struct cl_play *play)
{
	const struct cl_model *model = play->ledger->model;

	sort_into_sets(play);
	/* No time passes in a play, and a change would wait for a node to boot. */
	for (cl_id id = 0; id < model->nodes.count; id++) {
		struct cl_node node = model->nodes.at[id];

		node.ready = CL_UNSET;
		if (model->nodes.at[id].ready > play->ledger->now && !play->change->alone)
			cl_set_node(play->ledger, id, &node);
	}
	for (cl_id id = 0; id < model->jobs.count; id++) {
		const struct cl_job *job = &model->jobs.at[id];
		struct cl_pod *pod = &play->pods.at[id];

		if (job->removed)
			continue;
		if (!play->change->alone)
			rewind_job(play, id);
		pod->phase = (uint8_t)phase_of(job);
		pod->must_run = must_run(play, job);
		if (pod->set != CL_NONE)
			play->sets.at[pod->set].first_ready += pod->phase == CL_POD_READY;
	}
	CL_EACH (pod, play->pods)
		CL_PUSH(play->first_pods, *pod);
	CL_EACH (set, play->sets) {
		set->first_pods = set->pods.count;
		if (set->controller)
			cl_open_set(play, set);
	}
}

/* A change that stuck keeps its marks, so that every later verdict on the stream is the same. */
void
cl_close_change(struct cl_play *play, bool finished)
{
	cl_ledger *ledger = play->ledger;

	for (cl_id id = 0; id < play->first_pods.count; id++) {
		const struct cl_job *job = cl_job_at(ledger, id);
		bool is_new = job->extra->release == CL_ADDED;

		if (is_new && job->state == CL_CANCELLED &&
		    (finished || play->pods.at[id].disturbed))
			cl_edit_job(ledger, id)->removed = true;
		else if (job->extra->release &&
		         (is_new ? job->state == CL_RUNNING : cl_is_finished(job)))
			cl_edit_extra(ledger, id)->release = CL_NOT_RELEASED;
	}
	cl_clear_cycle(ledger);
	if (finished)
		cl_commit_change(ledger);
}
