#include "import/slurm/fields.h"

#include <ctype.h>
#include <string.h>

#include "base/intern.h"
#include "base/map.h"

static const char *const config[] = {
	[CONFIG_CLUSTER] = "ClusterName",
	[CONFIG_ENFORCE] = "AccountingStorageEnforce",
	[CONFIG_LICENSES] = "Licenses",
	[CONFIG_MAX_AGE] = "PriorityMaxAge",
	[CONFIG_HALF_LIFE] = "PriorityDecayHalfLife",
	[CONFIG_MEMORY_PER_CPU] = "DefMemPerCPU",
	[CONFIG_MEMORY_PER_NODE] = "DefMemPerNode",
	[CONFIG_MEMORY_PER_GPU] = "DefMemPerGPU",
	[CONFIG_MAX_MEMORY_PER_CPU] = "MaxMemPerCPU",
	[CONFIG_MAX_MEMORY_PER_NODE] = "MaxMemPerNode",
	[CONFIG_BLOCK_SIZES] = "BlockSizes",
	[CONFIG_VERSION] = "SLURM_VERSION",
	[CONFIG_OTHERS] = "DefCpuPerGPU",
	"EnforcePartLimits",
	"FairShareDampeningFactor",
	"JobSubmitPlugins",
	"KillWait",
	"MaxArraySize",
	"OverTimeLimit",
	"PreemptType",
	"PriorityFavorSmall",
	"PriorityFlags",
	"PriorityType",
	"PriorityWeightAge",
	"PriorityWeightAssoc",
	"PriorityWeightFairShare",
	"PriorityWeightJobSize",
	"PriorityWeightPartition",
	"PriorityWeightQOS",
	"PriorityWeightTRES",
	"SchedulerParameters",
	"SchedulerType",
	"SelectType",
	"SelectTypeParameters",
	"TopologyParam",
	"TopologyPlugin",
};

static const char *const node[] = {
	[SLURM_NAME] = "NodeName|NODELIST|HOSTNAMES",
	[NODE_EFFECTIVE_CPUS] = "CPUEfctv",
	[NODE_TOTAL_CPUS] = "CPUTot",
	[NODE_CPUS] = "CPUs|Procs",
	[NODE_BOARDS] = "Boards",
	[NODE_SOCKETS] = "Sockets",
	[NODE_BOARD_SOCKETS] = "SocketsPerBoard",
	[NODE_CORES] = "CoresPerSocket|CORES",
	[NODE_THREADS] = "ThreadsPerCore|THREADS",
	[NODE_SPECIAL_CORES] = "CoreSpecCount",
	[NODE_MEMORY] = "RealMemory|MEMORY",
	[NODE_SPECIAL_MEMORY] = "MemSpecLimit",
	[NODE_GRES] = "Gres",
	[NODE_FEATURES] = "AvailableFeatures|Features|Feature|AVAIL_FEATURES",
	[NODE_STATE] = "State|STATECOMPLETE",
	[NODE_REASON] = "Reason",
	[NODE_WEIGHT] = "Weight",
	[NODE_PARTITIONS] = "Partitions|PARTITION",
	[NODE_USED_CPUS] = "CPUAlloc",
	[NODE_CPU_STATES] = "CPUS(A/I/O/T)",
	[NODE_USED_MEMORY] = "AllocMem",
	[NODE_USED_GRES] = "GresUsed|GRES_USED",
	[NODE_TRES] = "CfgTRES",
	[NODE_USED_TRES] = "AllocTRES",
	[NODE_TIME_LIMIT] = "TIMELIMIT",
	[NODE_AVAILABLE] = "AVAIL",
};

static const char *const group[] = {
	[SLURM_NAME] = "SwitchName|NodeSet|BlockName|AggregatedBlock",
	[GROUP_NODES] = "Nodes",
	[GROUP_SWITCHES] = "Switches",
	[GROUP_FEATURE] = "Feature",
	[GROUP_SIZE] = "BlockSize",
};

static const char *const partition[] = {
	[SLURM_NAME] = "PartitionName",
	[PARTITION_NODES] = "Nodes",
	[PARTITION_DEFAULT] = "Default",
	[PARTITION_STATE] = "State",
	[PARTITION_MAX_TIME] = "MaxTime",
	[PARTITION_DEFAULT_TIME] = "DefaultTime",
	[PARTITION_MEMORY_PER_CPU] = "DefMemPerCPU",
	[PARTITION_MEMORY_PER_NODE] = "DefMemPerNode",
	[PARTITION_MEMORY_PER_GPU] = "DefMemPerGPU",
	[PARTITION_MAX_NODES] = "MaxNodes",
	[PARTITION_QOS] = "QoS",
	[PARTITION_JOB_FACTOR] = "PriorityJobFactor",
	[PARTITION_TIER] = "PriorityTier",
	[PARTITION_PRIORITY] = "Priority",
	[PARTITION_ALLOW_ACCOUNTS] = "AllowAccounts",
	[PARTITION_DENY_ACCOUNTS] = "DenyAccounts",
	[PARTITION_ALLOW_QOS] = "AllowQos",
	[PARTITION_DENY_QOS] = "DenyQos",
	[PARTITION_NEEDS_RESERVATION] = "ReqResv",
	[PARTITION_SHARING] = "OverSubscribe|Shared",
	[PARTITION_EXCLUSIVE_USER] = "ExclusiveUser",
	[PARTITION_MAX_CPUS] = "MaxCPUsPerNode",
	[PARTITION_MIN_NODES] = "MinNodes",
	[PARTITION_MAX_SOCKET_CPUS] = "MaxCPUsPerSocket",
	[PARTITION_MAX_MEMORY_PER_CPU] = "MaxMemPerCPU",
	[PARTITION_MAX_MEMORY_PER_NODE] = "MaxMemPerNode",
	[PARTITION_EXCLUSIVE_TOPOLOGY] = "ExclusiveTopo",
	[PARTITION_ALLOW_GROUPS] = "AllowGroups",
	[PARTITION_SUBMIT_HOSTS] = "AllocNodes",
	[PARTITION_ROOT_ONLY] = "RootOnly",
	[PARTITION_OTHERS] = "TRESBillingWeights",
	"PreemptMode",
	"LLN",
	"JobDefaults",
	"DefCpuPerGPU",
};

static const char *const reservation[] = {
	[SLURM_NAME] = "ReservationName",      [RESERVATION_START] = "StartTime",
	[RESERVATION_END] = "EndTime",         [RESERVATION_NODES] = "Nodes",
	[RESERVATION_FLAGS] = "Flags",         [RESERVATION_USERS] = "Users",
	[RESERVATION_ACCOUNTS] = "Accounts",   [RESERVATION_LICENSES] = "Licenses",
	[RESERVATION_CORES] = "CoreIDs",       [RESERVATION_GROUPS] = "Groups",
	[RESERVATION_DELAY] = "MaxStartDelay",
};

static const char *const license[] = { [SLURM_NAME] = "LicenseName", [LICENSE_TOTAL] = "Total" };

static const char *const policy[] = {
	[SLURM_NAME] = "Name|Account",
	[POLICY_USER] = "User",
	[POLICY_PARTITION] = "Partition",
	[POLICY_CLUSTER] = "Cluster",
	[POLICY_PARENT] = "ParentName|Par Name",
	[POLICY_DEFAULT_ACCOUNT] = "Def Acct|DefaultAccount",
	[POLICY_IS_DEFAULT] = "IsDefault",
	[POLICY_SHARES] = "Share|RawShares|Fairshare",
	[POLICY_USAGE] = "RawUsage",
	[POLICY_PRIORITY] = "Priority",
	[POLICY_QOS] = "QOS",
	[POLICY_DEFAULT_QOS] = "Def QOS|DefaultQOS",
	[POLICY_FLAGS] = "Flags",
	[POLICY_PREEMPT] = "Preempt",
	[POLICY_GROUP_JOBS] = "GrpJobs",
	[POLICY_GROUP_SUBMIT] = "GrpSubmit|GrpSubmitJobs",
	[POLICY_GROUP_TRES] = "GrpTRES",
	[POLICY_GROUP_RUN_MINUTES] = "GrpTRESRunMins|GrpTRESRunMin",
	[POLICY_GROUP_MINUTES] = "GrpTRESMins",
	[POLICY_GROUP_WALL] = "GrpWall",
	[POLICY_USER_JOBS] = "MaxJobsPU|MaxJobs|MaxJobsPerUser",
	[POLICY_USER_SUBMIT] = "MaxSubmitPU|MaxSubmit|MaxSubmitJobs|MaxSubmitJobsPerUser",
	[POLICY_USER_TRES] = "MaxTRESPU|MaxTRESPerUser",
	[POLICY_USER_RUN_MINUTES] = "MaxTRESRunMinsPU",
	[POLICY_ACCOUNT_JOBS] = "MaxJobsPA|MaxJobsPerAccount",
	[POLICY_ACCOUNT_SUBMIT] = "MaxSubmitPA|MaxSubmitJobsPerAccount",
	[POLICY_ACCOUNT_TRES] = "MaxTRESPA|MaxTRESPerAccount",
	[POLICY_ACCOUNT_RUN_MINUTES] = "MaxTRESRunMinsPA",
	[POLICY_JOB_TRES] = "MaxTRES|MaxTRESPerJob",
	[POLICY_JOB_MINUTES] = "MaxTRESMins",
	[POLICY_JOB_WALL] = "MaxWall",
	[POLICY_NODE_TRES] = "MaxTRESPerNode",
	[POLICY_MIN_TRES] = "MinTRES",
	[POLICY_USAGE_THRESHOLD] = "UsageThres",
	[POLICY_RESERVE_PRIORITY] = "MinPrioThres",
	[POLICY_USAGE_FACTOR] = "UsageFactor",
	[POLICY_LIMIT_FACTOR] = "LimitFactor",
	[POLICY_USED_MINUTES] = "GrpTRESRaw",
};

static const char *const job[SLURM_MAX_FIELDS] = {
	[SLURM_NAME] = "JobID",
	[JOB_RAW_ID] = "JobIDRaw",
	[JOB_TITLE] = "JobName|NAME",
	[JOB_CLUSTER] = "Cluster",
	[JOB_USER] = "User|UserId",
	[JOB_ACCOUNT] = "Account",
	[JOB_QOS] = "QOS",
	[JOB_PARTITION] = "Partition",
	[JOB_STATE] = "State|JobState|ST",
	[JOB_REASON] = "Reason",
	[JOB_WHERE] = "NODELIST(REASON)",
	[JOB_PRIORITY] = "Priority",
	[JOB_NICE] = "Nice",
	[JOB_DEPENDENCY] = "Dependency",
	[JOB_SUBMIT] = "Submit|SubmitTime|SUBMIT_TIME",
	[JOB_ELIGIBLE] = "Eligible|EligibleTime|ELIGIBLE_TIME",
	[JOB_ACCRUE] = "AccrueTime|ACCRUE_TIME",
	[JOB_START] = "Start|StartTime|START_TIME",
	[JOB_END] = "End|EndTime|END_TIME",
	[JOB_DEADLINE] = "Deadline",
	[JOB_EVALUATED] = "LastSchedEval",
	[JOB_ELAPSED] = "Elapsed|RunTime|TIME",
	[JOB_ELAPSED_SECONDS] = "ElapsedRaw",
	[JOB_SUSPENDED] = "Suspended",
	[JOB_LIMIT] = "Timelimit|TIME_LIMIT",
	[JOB_LIMIT_MINUTES] = "TimelimitRaw",
	[JOB_LEAST_TIME] = "TimeMin",
	[JOB_NODES] = "NNodes|NumNodes|NODES|AllocNodes",
	[JOB_ASKED_NODES] = "ReqNodes",
	[JOB_CPUS] = "NCPUS|NumCPUs|CPUS|AllocCPUS",
	[JOB_ASKED_CPUS] = "ReqCPUS",
	[JOB_TASKS] = "NumTasks|TASKS",
	[JOB_TASKS_PER_NODE] = "NtasksPerN:B:S:C|NTASKS_PER_NODE",
	[JOB_CPUS_PER_TASK] = "CPUs/Task|CPUS_PER_TASK",
	[JOB_CPUS_PER_NODE] = "MinCPUsNode|MIN_CPUS",
	[JOB_MEMORY_PER_CPU] = "MinMemoryCPU",
	[JOB_MEMORY_PER_NODE] = "MinMemoryNode",
	[JOB_ASKED_MEMORY] = "ReqMem",
	[JOB_LEAST_MEMORY] = "MIN_MEMORY",
	[JOB_TRES] = "TRES|TRES_ALLOC",
	[JOB_HELD_TRES] = "AllocTRES",
	[JOB_ASKED_TRES] = "ReqTRES",
	[JOB_GRES] = "AllocGRES|JOB_GRES",
	[JOB_GRES_PER_NODE] = "TresPerNode|TRES_PER_NODE|Gres|ReqGRES",
	[JOB_GRES_PER_JOB] = "TresPerJob|TRES_PER_JOB",
	[JOB_GRES_PER_TASK] = "TresPerTask|TRES_PER_TASK",
	[JOB_GRES_PER_SOCKET] = "TresPerSocket|TRES_PER_SOCKET",
	[JOB_CPUS_PER_GRES] = "CpusPerTres|CPUS_PER_TRES",
	[JOB_MEMORY_PER_GRES] = "MemPerTres|MEM_PER_TRES",
	[JOB_HOSTS] = "NodeList",
	/* "HOSTS CPUS GPUS" for each group of hosts, with semicolons between. No command has it. */
	[JOB_DETAIL] = "the allocation on each node",
	[JOB_REQUIRED] = "ReqNodeList|REQ_NODES",
	[JOB_EXCLUDED] = "ExcNodeList|EXC_NODES",
	[JOB_FEATURES] = "Features|Constraints",
	[JOB_PREFER] = "Prefer",
	[JOB_SHARING] = "OverSubscribe|Shared|OVER_SUBSCRIBE",
	[JOB_CONTIGUOUS] = "Contiguous",
	[JOB_SWITCHES] = "Switches",
	[JOB_SEGMENT] = "SegmentSize",
	[JOB_DISK] = "MinTmpDiskNode|MIN_TMP_DISK",
	[JOB_CORE_SPEC] = "CoreSpec|CORE_SPEC",
	[JOB_THREAD_SPEC] = "ThreadSpec",
	[JOB_SOCKETS] = "Socks/Node",
	[JOB_LAYOUT] = "ReqB:S:C:T|S:C:T",
	[JOB_BUFFER] = "BurstBuffer|BURST_BUFFER",
	[JOB_SPREAD] = "SpreadJob",
	[JOB_REBOOT] = "Reboot",
	[JOB_LICENSES] = "Licenses",
	[JOB_RESERVATION] = "Reservation",
	[JOB_REQUEUE] = "Requeue",
	[JOB_RESTARTS] = "Restarts",
	[JOB_ARRAY] = "ArrayJobId|ARRAY_JOB_ID",
	[JOB_ARRAY_TASK] = "ArrayTaskId|ARRAY_TASK_ID",
	[JOB_THROTTLE] = "ArrayTaskThrottle",
	[JOB_HET] = "HetJobId|PackJobId",
	[JOB_HET_OFFSET] = "HetJobOffset|PackJobOffset",
};

static const CL_LIST(const char *) spellings[SLURM_KINDS] = {
	[SLURM_CONFIG] = { config, CL_COUNT(config) },
	[SLURM_NODE] = { node, CL_COUNT(node) },
	[SLURM_NODE_SET] = { group, CL_COUNT(group) },
	[SLURM_SWITCH] = { group, CL_COUNT(group) },
	[SLURM_BLOCK] = { group, CL_COUNT(group) },
	[SLURM_BLOCK_GROUP] = { group, CL_COUNT(group) },
	[SLURM_PARTITION] = { partition, CL_COUNT(partition) },
	[SLURM_RESERVATION] = { reservation, CL_COUNT(reservation) },
	[SLURM_LICENSE] = { license, CL_COUNT(license) },
	[SLURM_QOS] = { policy, CL_COUNT(policy) },
	[SLURM_ASSOCIATION] = { policy, CL_COUNT(policy) },
	[SLURM_JOB] = { job, CL_COUNT(job) },
	[SLURM_RUN] = { job, CL_COUNT(job) },
};

size_t
slurm_field_count(enum slurm_kind kind)
{
	return spellings[kind].count;
}

static uint64_t
spelling_key(size_t kind, const char *spelling, size_t size)
{
	char lower[32] = { (char)kind };

	if (size >= sizeof(lower))
		return 0;
	for (size_t i = 0; i < size; i++)
		lower[i + 1] = (char)tolower((unsigned char)spelling[i]);
	return cl_hash(lower, size + 1) >> 1;
}

int
slurm_field(enum slurm_kind kind, const char *spelling, size_t size)
{
	static struct cl_map fields;

	for (size_t each = fields.count ? SLURM_KINDS : 0; each < SLURM_KINDS; each++)
		for (size_t field = 0; field < spellings[each].count; field++)
			for (const char *word = spellings[each].at[field]; *word;) {
				size_t length = strcspn(word, "|");

				*cl_map_put(&fields, spelling_key(each, word, length)) = field;
				word += length + (word[length] == '|');
			}

	const uint64_t *field = cl_map_get(&fields, spelling_key(kind, spelling, size));

	return field ? (int)*field : -1;
}

const char *
slurm_field_name(enum slurm_kind kind, int field)
{
	const char *all = spellings[kind].at[field];

	return cl_name(cl_intern_bytes(all, strcspn(all, "|")));
}
