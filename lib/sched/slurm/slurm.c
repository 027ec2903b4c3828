/* Slurm: sbatch's checks, the multifactor plugin, and the main and backfill schedulers. */
#include "rules/quota_or_limit.h"
#include "sched/slurm/state.h"

static bool
recognises(const struct cl_model *model)
{
	if (CL_ANY(job, model->jobs, job->extra->slurm.count))
		return true;
	return CL_ANY(node, model->nodes, node->slurm.count) || model->cluster.slurm.count > 0;
}

static void
audit(void *config, bool contended, struct cl_notes *notes)
{
	const struct cl_slurm_tuning *tuning = &((struct cl_slurm_config *)config)->tuning;

	CL_EACH (word, tuning->ignored)
		cl_not_emulated(notes, cl_internf("%s is not emulated", cl_name(*word)));
	CL_EACH (word, tuning->ignored_in_plans)
		if (contended)
			cl_not_emulated(notes, cl_internf("%s is not emulated", cl_name(*word)));
	if (((struct cl_slurm_config *)config)->preemption.is_guess && contended)
		cl_not_emulated(notes,
		                cl_intern("who may preempt is a guess without PreemptType and "
		                          "PreemptMode; add: scontrol show config"));
}

/*
 * sbatch judges a submission alone, not with the jobs that run. A QoS with DenyOnLimit makes its
 * job's association limits refuse too.
 */
static bool
rejects(void *config, const struct cl_query *query, const struct cl_cause *cause)
{
	const struct cl_limit *limit =
		cl_limit_at(query->ledger, cl_shortfall_of(query->ledger, cause).limit);
	struct cl_slurm_limit origin = cl_slurm_limit_of(limit);

	return (limit->rejects || (cl_slurm_job_desc(config, query->id)->deny_on_limit &&
	                           (origin.of_association || origin.qos))) &&
	       cl_cause_is_lasting(query, cause);
}

static const char *
explain_job(void *config, const struct cl_query *query, const cl_causes *causes)
{
	return cl_slurm_first_refusal(config, query, causes).reason;
}

const struct cl_scheduler cl_slurm_scheduler = {
	.name = "slurm",
	.title = "Slurm",
	.stage = "clbackfill",
	.cycle = "clprio | clbackfill",
	.emulated = (const char *const[]){ "clprio", "clquota", "clbackfill", "clpreempt", NULL },
	.missing = (const char *const[]){ "clpack", "clgang", NULL },
	.recognises = recognises,
	.open = cl_slurm_config_open,
	.close = cl_slurm_config_close,
	.audit = audit,
	.rejects = rejects,
	.impossible = "Requested node configuration is not available",
	.explain_job = explain_job,
	.words_key = "slurm_reason",
	.prioritize = cl_slurm_prioritize,
	.order = cl_slurm_order,
	.schedule = cl_slurm_schedule,
};
