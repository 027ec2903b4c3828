/* Slurm's Reason words for what the rules refuse. */
#include "rules/quota_or_limit.h"
#include "sched/slurm/state.h"

enum tres { CPU, MEMORY, NODE, BILLING, GRES, LICENSE, TRES_KINDS };

/* One of Slurm's limits. A single word serves every resource. */
struct wording {
	const char *limit;
	enum cl_slurm_check check;
	const char *words[TRES_KINDS];
};

/* Each table is in the order of Slurm's checks. Slurm spells resources unevenly. */
static const struct wording of_qos[] = {
	{ "GrpSubmit", CL_SLURM_JOB_COUNT, { "QOSGrpSubmitJobsLimit" } },
	{ "MaxSubmitPA", CL_SLURM_JOB_COUNT, { "MaxSubmitJobsPerAccount" } },
	{ "MaxSubmitPU", CL_SLURM_JOB_COUNT, { "QOSMaxSubmitJobPerUserLimit" } },
	{ "GrpJobs", CL_SLURM_JOB_COUNT, { "QOSGrpJobsLimit" } },
	{ "MaxJobsPA", CL_SLURM_JOB_COUNT, { "MaxJobsPerAccount" } },
	{ "MaxJobsPU", CL_SLURM_JOB_COUNT, { "QOSMaxJobsPerUserLimit" } },
	{ "MaxWall", CL_SLURM_JOB_COUNT, { "QOSMaxWallDurationPerJobLimit" } },
	{ "GrpTRESMins",
	  CL_SLURM_TRES,
	  { "QOSGrpCPUMinutesLimit", "QOSGrpMemoryMinutes", "QOSGrpNodeMinutes",
	    "QOSGrpBillingMinutes", "QOSGrpGRESMinutes", "QOSGrpLicenseMinutes" } },
	{ "GrpTRES",
	  CL_SLURM_TRES,
	  { "QOSGrpCpuLimit", "QOSGrpMemLimit", "QOSGrpNodeLimit", "QOSGrpBilling", "QOSGrpGRES",
	    "QOSGrpLicense" } },
	{ "GrpTRESRunMins",
	  CL_SLURM_TRES,
	  { "QOSGrpCPURunMinutesLimit", "QOSGrpMemoryRunMinutes", "QOSGrpNodeRunMinutes",
	    "QOSGrpBillingRunMinutes", "QOSGrpGRESRunMinutes", "QOSGrpLicenseRunMinutes" } },
	{ "MaxTRESRunMinsPA",
	  CL_SLURM_TRES,
	  { "MaxCpuRunMinsPerAccount", "MaxMemoryRunMinsPerAccount", "MaxNodeRunMinsPerAccount",
	    "MaxBillingRunMinsPerAccount", "MaxGRESRunMinsPerAccount",
	    "MaxLicenseRunMinsPerAccount" } },
	{ "MaxTRESRunMinsPU",
	  CL_SLURM_TRES,
	  { "MaxCpuRunMinsPerUser", "MaxMemoryRunMinsPerUser", "MaxNodeRunMinsPerUser",
	    "MaxBillingRunMinsPerUser", "MaxGRESRunMinsPerUser", "MaxLicenseRunMinsPerUser" } },
	{ "MaxTRESMins",
	  CL_SLURM_TRES,
	  { "QOSMaxCpuMinutesPerJobLimit", "QOSMaxMemoryMinutesPerJob", "QOSMaxNodeMinutesPerJob",
	    "QOSMaxBillingMinutesPerJob", "QOSMaxGRESMinutesPerJob",
	    "QOSMaxLicenseMinutesPerJob" } },
	{ "MaxTRES",
	  CL_SLURM_TRES,
	  { "QOSMaxCpuPerJobLimit", "QOSMaxMemoryPerJob", "QOSMaxNodePerJobLimit",
	    "QOSMaxBillingPerJob", "QOSMaxGRESPerJob", "QOSMaxLicensePerJob" } },
	{ "MaxTRESPerNode",
	  CL_SLURM_TRES,
	  { "QOSMaxCpuPerNode", "QOSMaxMemoryPerNode", "QOSMaxUnknownPerNode",
	    "QOSMaxBillingPerNode", "QOSMaxGRESPerNode", "QOSMaxUnknownPerNode" } },
	{ "MinTRES",
	  CL_SLURM_TRES,
	  { "QOSMinCpuNotSatisfied", "QOSMinMemory", "QOSMinNode", "QOSMinBilling", "QOSMinGRES",
	    "QOSMinLicense" } },
	{ "MaxTRESPA",
	  CL_SLURM_TRES,
	  { "MaxCpuPerAccount", "MaxMemoryPerAccount", "MaxNodePerAccount", "MaxBillingPerAccount",
	    "MaxGRESPerAccount", "MaxLicensePerAccount" } },
	{ "MaxTRESPU",
	  CL_SLURM_TRES,
	  { "QOSMaxCpuPerUserLimit", "QOSMaxMemoryPerUser", "QOSMaxNodePerUserLimit",
	    "QOSMaxBillingPerUser", "QOSMaxGRESPerUser", "QOSMaxLicensePerUser" } },
	{ 0 },
};

static const struct wording of_association[] = {
	{ "GrpSubmit", CL_SLURM_JOB_COUNT, { "AssocGrpSubmitJobsLimit" } },
	{ "MaxSubmit", CL_SLURM_JOB_COUNT, { "AssocMaxSubmitJobLimit" } },
	{ "GrpJobs", CL_SLURM_JOB_COUNT, { "AssocGrpJobsLimit" } },
	{ "MaxJobs", CL_SLURM_JOB_COUNT, { "AssocMaxJobsLimit" } },
	{ "MaxWall", CL_SLURM_JOB_COUNT, { "AssocMaxWallDurationPerJobLimit" } },
	{ "GrpTRESMins",
	  CL_SLURM_TRES,
	  { "AssocGrpCPUMinutesLimit", "AssocGrpMemMinutes", "AssocGrpNodeMinutes",
	    "AssocGrpBillingMinutes", "AssocGrpGRESMinutes", "AssocGrpLicenseMinutes" } },
	{ "GrpTRES",
	  CL_SLURM_TRES,
	  { "AssocGrpCpuLimit", "AssocGrpMemLimit", "AssocGrpNodeLimit", "AssocGrpBilling",
	    "AssocGrpGRES", "AssocGrpLicense" } },
	{ "GrpTRESRunMins",
	  CL_SLURM_TRES,
	  { "AssocGrpCPURunMinutesLimit", "AssocGrpMemRunMinutes", "AssocGrpNodeRunMinutes",
	    "AssocGrpBillingRunMinutes", "AssocGrpGRESRunMinutes", "AssocGrpLicenseRunMinutes" } },
	{ "MaxTRESMins",
	  CL_SLURM_TRES,
	  { "AssocMaxCpuMinutesPerJobLimit", "AssocMaxMemMinutesPerJob",
	    "AssocMaxNodeMinutesPerJob", "AssocMaxBillingMinutesPerJob",
	    "AssocMaxGRESMinutesPerJob", "AssocMaxLicenseMinutesPerJob" } },
	{ "MaxTRES",
	  CL_SLURM_TRES,
	  { "AssocMaxCpuPerJobLimit", "AssocMaxMemPerJob", "AssocMaxNodePerJobLimit",
	    "AssocMaxBillingPerJob", "AssocMaxGRESPerJob", "AssocMaxLicensePerJob" } },
	{ "MaxTRESPerNode",
	  CL_SLURM_TRES,
	  { "AssocMaxCpuPerNode", "AssocMaxMemPerNode", "AssocMaxUnknownPerNode",
	    "AssocMaxBillingPerNode", "AssocMaxGRESPerNode", "AssocMaxUnknownPerNode" } },
	{ 0 },
};

static const struct wording of_others[] = {
	{ "ArrayTaskThrottle", CL_SLURM_ELIGIBLE, { "JobArrayTaskLimit" } },
	{ "MinNodes", CL_SLURM_PARTITION, { "PartitionNodeLimit" } },
	{ "MaxNodes", CL_SLURM_PARTITION, { "PartitionNodeLimit" } },
	{ "MaxTime", CL_SLURM_PARTITION, { "PartitionTimeLimit" } },
	{ "DOWN", CL_SLURM_PARTITION, { "PartitionDown" } },
	{ "INACTIVE", CL_SLURM_PARTITION, { "PartitionInactive" } },
	{ "ReqResv", CL_SLURM_PARTITION, { "PartitionConfig" } },
	{ "MaxMemPerNode", CL_SLURM_PARTITION, { "MaxMemPerLimit" } },
	{ "MaxCPUsPerNode", CL_SLURM_PARTITION, { "PartitionConfig" } },
	{ "AllowQos", CL_SLURM_PARTITION, { "QOSNotAllowed" } },
	{ "DenyQos", CL_SLURM_PARTITION, { "QOSNotAllowed" } },
	{ "AllowAccounts", CL_SLURM_PARTITION, { "AccountNotAllowed" } },
	{ "DenyAccounts", CL_SLURM_PARTITION, { "AccountNotAllowed" } },
	{ "Licenses", CL_SLURM_LICENSES, { "Licenses" } },
	{ 0 },
};

/* A cause, and its place among Slurm's checks: the keys are compared in order. */
struct placed_cause {
	struct cl_slurm_refusal refusal;
	int64_t keys[4];
};

static enum tres
tres_of(cl_id resource)
{
	if (resource == CL_NONE || resource == CL_CPU)
		return CPU;
	if (resource == CL_MEMORY || resource == CL_NODES)
		return resource == CL_MEMORY ? MEMORY : NODE;
	if (strcmp(cl_resource_name(resource), "billing") == 0)
		return BILLING;
	return strncmp(cl_resource_name(resource), "license/", 8) == 0 ? LICENSE : GRES;
}

/* The QoS limit that a limit from no Slurm output is most like. */
static const char *
likeness(const struct cl_cause *cause, const struct cl_limit *limit)
{
	bool each = limit && limit->per.count > 0;

	switch (cause->kind) {
	case CL_OVER_MAX_TIME:
		return "MaxWall";
	case CL_OVER_MAX_PER_JOB:
		return "MaxTRES";
	case CL_OVER_MAX_PER_NODE:
		return "MaxTRESPerNode";
	case CL_UNDER_MIN_PER_JOB:
		return "MinTRES";
	case CL_OVER_MAX_SUBMITTED:
		return each ? "MaxSubmitPU" : "GrpSubmit";
	case CL_OVER_MAX_RUNNING:
		return each ? "MaxJobsPU" : "GrpJobs";
	case CL_OVER_MAX_HOURS:
		return "GrpTRESRunMins";
	default:
		return each ? "MaxTRESPU" : "GrpTRES";
	}
}

static const struct wording *
find_wording(const struct wording *table, const char *limit)
{
	while (limit && table->limit && strcmp(table->limit, limit) != 0)
		table++;
	return limit && table->limit ? table : NULL;
}

/* The partition's QoS comes before the job's unless that has OverPartQOS, then the associations. */
static int64_t
level_of(const struct cl_slurm_config *config, cl_sym qos, const struct cl_slurm_limit *limit)
{
	if (!limit->qos)
		return 2 + limit->height;
	return (limit->qos == qos) != cl_slurm_scope(&config->qos, qos)->over_partition;
}

/* squeue prints a sentence for a job that a partition's list keeps out. */
static const char *
access_sentence(const struct cl_slurm_job_desc *job, const struct cl_slurm_limit *limit)
{
	bool by_qos = strstr(limit->name, "Qos"), allows = limit->name[0] == 'A';

	return cl_name(cl_internf("Job's %s not permitted to use this partition (%s %s %s %s %s)",
	                          by_qos ? "QOS" : "account", cl_name(job->partition),
	                          allows ? "allows" : "denies", limit->list,
	                          allows ? "not" : "including",
	                          cl_name(by_qos ? job->qos : job->account)));
}

static struct placed_cause
place_shortfall(struct cl_slurm_config *config, const struct cl_query *query,
                const struct cl_cause *cause)
{
	const struct cl_slurm_job_desc *job = cl_slurm_job_desc(config, query->id);
	struct cl_shortfall shortfall = cl_shortfall_of(query->ledger, cause);
	const struct cl_limit *limit = shortfall.limit == CL_NONE
	                                       ? NULL
	                                       : &query->ledger->model->limits.at[shortfall.limit];
	struct cl_slurm_limit origin =
		limit ? cl_slurm_limit_of(limit) : (struct cl_slurm_limit){ 0 };
	const struct wording *table = of_others, *wording = find_wording(table, origin.name);
	enum tres tres = tres_of(shortfall.resource);

	if (!wording) {
		table = !limit || origin.of_association ? of_association : of_qos;
		wording = find_wording(table, origin.name);
	}
	if (!wording)
		wording = find_wording(table, likeness(cause, table == of_qos ? limit : NULL));

	/* A job that asks for more nodes than a limit ever allows is turned away first. */
	bool early = tres == NODE && cl_cause_is_lasting(query, cause);
	/* What sbatch refuses a job for comes before all that it would only wait for. */
	bool refuses = cause->kind == CL_OVER_MAX_SUBMITTED ||
	               (table != of_others && cause->kind != CL_OVER_MAX_RUNNING &&
	                job->deny_on_limit && cl_cause_is_lasting(query, cause));
	int64_t level = table == of_others ? 0 : level_of(config, job->qos, &origin);

	return (struct placed_cause){
		{ wording->check, origin.name && origin.list
		                          ? access_sentence(job, &origin)
		                          : wording->words[wording->words[tres] ? tres : CPU] },
		{ refuses ? 1 : 2 * (int64_t)wording->check + !early, level, wording - table,
		  tres },
	};
}

static bool
waits_in_vain(const struct cl_query *query)
{
	CL_EACH (dependency, query->job->extra->after) {
		const struct cl_job *other = dependency->job == CL_NONE
		                                     ? NULL
		                                     : cl_job_at(query->ledger, dependency->job);

		if (other && !dependency->any && other->state > CL_COMPLETED)
			return true;
	}
	return false;
}

static struct placed_cause
place_cause(struct cl_slurm_config *config, const struct cl_query *query,
            const struct cl_cause *cause)
{
	const struct cl_slurm_job_desc *job = cl_slurm_job_desc(config, query->id);
	const char *reason;
	int64_t order = 0;

	switch (cause->rule) {
	case CL_RULE_HOLD:
		reason = job->held ? cl_name(job->held) : "JobHeldUser";
		break;
	case CL_RULE_AFTER:
		reason = waits_in_vain(query) ? "DependencyNeverSatisfied" : "Dependency";
		order = 1;
		break;
	case CL_RULE_SUBMIT:
		reason = job->awaits_reservation ? "Reservation" : "BeginTime";
		order = 2;
		break;
	default:
		return place_shortfall(config, query, cause);
	}
	return (struct placed_cause){ { CL_SLURM_ELIGIBLE, reason }, { 0, order } };
}

static bool
comes_first(const struct placed_cause *a, const struct placed_cause *b)
{
	for (size_t i = 0; i < CL_COUNT(a->keys); i++)
		if (a->keys[i] != b->keys[i])
			return a->keys[i] < b->keys[i];
	return false;
}

struct cl_slurm_refusal
cl_slurm_first_refusal(struct cl_slurm_config *config, const struct cl_query *query,
                       const cl_causes *causes)
{
	struct placed_cause first = { { CL_SLURM_PASSES, NULL }, { INT64_MAX } };

	for (size_t i = 0; i < causes->count; i++) {
		struct placed_cause placed = place_cause(config, query, &causes->at[i]);

		if (comes_first(&placed, &first))
			first = placed;
	}
	return first.refusal;
}
