#include "import/slurm/preempt_mode.h"

#include "import/slurm/keys.h"

bool
cl_slurm_preempts_by_qos(const struct cl_model *model)
{
	const char *type = cl_slurm_text(model->cluster.slurm, "PreemptType");

	if (type)
		return cl_slurm_item(type, "preempt/qos");
	CL_EACH (setting, model->cluster.slurm)
		if (cl_starts_with(cl_name(setting->key), "qos/") &&
		    strcmp(strrchr(cl_name(setting->key), '/'), "/Preempt") == 0)
			return true;
	return false;
}

/* A QoS cannot say OFF: Slurm stores that as it does "cluster". */
const char *
cl_slurm_preempt_mode(const struct cl_model *model, cl_sym partition, cl_sym qos)
{
	const char *cluster = cl_slurm_text(model->cluster.slurm, "PreemptMode");
	const char *of_partition = cl_slurm_setting(model, "partition", partition, "PreemptMode");
	const char *of_qos = cl_slurm_setting(model, "qos", qos, "PreemptMode");

	if (!cl_slurm_preempts_by_qos(model))
		return of_partition ? of_partition : cluster;
	if (of_qos && !cl_slurm_item("off,cluster", of_qos))
		return of_qos;
	return cluster ? cluster : of_partition;
}

enum cl_eviction_mode
cl_slurm_eviction_mode(const char *preempt_mode)
{
	for (enum cl_eviction_mode mode = CL_NO_MODE + 1; cl_eviction_modes[mode]; mode++)
		if (cl_slurm_item(preempt_mode, cl_eviction_modes[mode]))
			return mode;
	return CL_NO_MODE;
}

/* A requeued job waits until its credential has expired. */
static cl_time
requeue_delay(cl_labels keys)
{
	double expiry =
		cl_slurm_number(cl_slurm_item(cl_slurm_text(keys, "AuthInfo"), "cred_expire"), 120);
	double delay = cl_slurm_number(
		cl_slurm_item(cl_slurm_text(keys, "SchedulerParameters"), "requeue_delay"), expiry);

	return (cl_time)(CL_MAX(CL_MIN(delay, INT32_MAX), 0) + 1) * CL_SECOND;
}

void
cl_slurm_set_mode(const struct cl_model *model, const struct cl_job *job,
                  enum cl_eviction_mode mode, struct cl_eviction *eviction)
{
	if (mode == CL_MODE_REQUEUE && job->lifecycle->interrupt == CL_CANCEL)
		mode = CL_MODE_CANCEL;
	eviction->mode = mode;
	eviction->delay = mode == CL_MODE_REQUEUE ? requeue_delay(model->cluster.slurm) : 0;
}
