/* What Slurm describes, and the fields of each, whichever command printed them. */
#pragma once

#include "base/base.h"

enum slurm_kind {
	SLURM_CONFIG,
	SLURM_NODE,
	SLURM_NODE_SET,
	SLURM_TOPOLOGY, /* of topology.yaml */
	SLURM_SWITCH,
	SLURM_BLOCK,
	SLURM_BLOCK_GROUP,
	SLURM_PARTITION,
	SLURM_RESERVATION,
	SLURM_LICENSE,
	SLURM_QOS,
	SLURM_ASSOCIATION,
	SLURM_EVENT,
	SLURM_JOB, /* from the controller */
	SLURM_RUN, /* from the accounting log */
	SLURM_KINDS,
};

/* The first field of each kind but the configuration names the row. */
enum { SLURM_NAME };

/* Each row is a field and its spellings, the usual one first. */
/* clang-format off */
/* The other settings have no names here: they are handed on as they are. */
#define SLURM_CONFIG_FIELDS(ROW) \
	ROW(CONFIG_CLUSTER, "ClusterName") \
	ROW(CONFIG_ENFORCE, "AccountingStorageEnforce") \
	ROW(CONFIG_LICENSES, "Licenses") \
	ROW(CONFIG_MAX_AGE, "PriorityMaxAge") \
	ROW(CONFIG_HALF_LIFE, "PriorityDecayHalfLife") \
	ROW(CONFIG_MEMORY_PER_CPU, "DefMemPerCPU") \
	ROW(CONFIG_MEMORY_PER_NODE, "DefMemPerNode") \
	ROW(CONFIG_MEMORY_PER_GPU, "DefMemPerGPU") \
	ROW(CONFIG_MAX_MEMORY_PER_CPU, "MaxMemPerCPU") \
	ROW(CONFIG_MAX_MEMORY_PER_NODE, "MaxMemPerNode") \
	ROW(CONFIG_BLOCK_SIZES, "BlockSizes") \
	ROW(CONFIG_EXEMPT_TIME, "PreemptExemptTime") \
	ROW(CONFIG_TOPOLOGY, "TopologyPlugin") \
	ROW(CONFIG_BOOT_TIME, "BOOT_TIME") \
	ROW(CONFIG_VERSION, "SLURM_VERSION") \
	ROW(CONFIG_OTHERS, "DefCpuPerGPU") \
	ROW(CONFIG_PREEMPT_MODE, "PreemptMode") \
	ROW(CONFIG_PREEMPT_TYPE, "PreemptType") \
	ROW(CONFIG_PRIORITY_FLAGS, "PriorityFlags")

#define SLURM_NODE_FIELDS(ROW) \
	ROW(NODE_EFFECTIVE_CPUS, "CPUEfctv") \
	ROW(NODE_TOTAL_CPUS, "CPUTot") \
	ROW(NODE_CPUS, "CPUs|Procs") \
	ROW(NODE_BOARDS, "Boards") \
	ROW(NODE_SOCKETS, "Sockets") \
	ROW(NODE_BOARD_SOCKETS, "SocketsPerBoard") \
	ROW(NODE_CORES, "CoresPerSocket|CORES") \
	ROW(NODE_THREADS, "ThreadsPerCore|THREADS") \
	ROW(NODE_SPECIAL_CORES, "CoreSpecCount") \
	ROW(NODE_MEMORY, "RealMemory|MEMORY") \
	ROW(NODE_SPECIAL_MEMORY, "MemSpecLimit") \
	ROW(NODE_GRES, "Gres") \
	ROW(NODE_FEATURES, "AvailableFeatures|Features|Feature|AVAIL_FEATURES") \
	ROW(NODE_ACTIVE_FEATURES, "ActiveFeatures|ACTIVE_FEATURES") \
	ROW(NODE_STATE, "State|STATECOMPLETE") \
	ROW(NODE_REASON, "Reason") \
	ROW(NODE_VERSION, "Version") \
	ROW(NODE_WEIGHT, "Weight") \
	ROW(NODE_TOPOLOGY, "Topology") \
	ROW(NODE_PARTITIONS, "Partitions|PARTITION") \
	ROW(NODE_USED_CPUS, "CPUAlloc") \
	ROW(NODE_CPU_STATES, "CPUS(A/I/O/T)") \
	ROW(NODE_USED_MEMORY, "AllocMem") \
	ROW(NODE_USED_GRES, "GresUsed|GRES_USED") \
	ROW(NODE_TRES, "CfgTRES") \
	ROW(NODE_USED_TRES, "AllocTRES") \
	ROW(NODE_USE_IS_GUESS, "whether its use is a guess") \
	ROW(NODE_TIME_LIMIT, "TIMELIMIT") \
	ROW(NODE_AVAILABLE, "AVAIL")

/* Node sets, topologies, switches and blocks. */
#define SLURM_GROUP_FIELDS(ROW) \
	ROW(GROUP_NODES, "Nodes") \
	ROW(GROUP_SWITCHES, "Switches") \
	ROW(GROUP_INDEX, "BlockIndex|Level") \
	ROW(GROUP_PLUGIN, "its plugin") \
	ROW(GROUP_IS_DEFAULT, "cluster_default") \
	ROW(GROUP_FEATURE, "Feature") \
	ROW(GROUP_SIZE, "BlockSize")

#define SLURM_PARTITION_FIELDS(ROW) \
	ROW(PARTITION_NODES, "Nodes") \
	ROW(PARTITION_DEFAULT, "Default") \
	ROW(PARTITION_STATE, "State") \
	ROW(PARTITION_MAX_TIME, "MaxTime") \
	ROW(PARTITION_DEFAULT_TIME, "DefaultTime") \
	ROW(PARTITION_MEMORY_PER_CPU, "DefMemPerCPU") \
	ROW(PARTITION_MEMORY_PER_NODE, "DefMemPerNode") \
	ROW(PARTITION_MEMORY_PER_GPU, "DefMemPerGPU") \
	ROW(PARTITION_MAX_NODES, "MaxNodes") \
	ROW(PARTITION_QOS, "QoS") \
	ROW(PARTITION_JOB_FACTOR, "PriorityJobFactor") \
	ROW(PARTITION_TIER, "PriorityTier") \
	ROW(PARTITION_PRIORITY, "Priority") \
	ROW(PARTITION_ALLOW_ACCOUNTS, "AllowAccounts") \
	ROW(PARTITION_DENY_ACCOUNTS, "DenyAccounts") \
	ROW(PARTITION_ALLOW_QOS, "AllowQos") \
	ROW(PARTITION_DENY_QOS, "DenyQos") \
	ROW(PARTITION_NEEDS_RESERVATION, "ReqResv") \
	ROW(PARTITION_SHARING, "OverSubscribe|Shared") \
	ROW(PARTITION_PREEMPT_MODE, "PreemptMode") \
	ROW(PARTITION_GRACE, "GraceTime") \
	ROW(PARTITION_EXCLUSIVE, "Exclusive") \
	ROW(PARTITION_EXCLUSIVE_USER, "ExclusiveUser") \
	ROW(PARTITION_MAX_CPUS, "MaxCPUsPerNode") \
	ROW(PARTITION_MIN_NODES, "MinNodes") \
	ROW(PARTITION_MAX_SOCKET_CPUS, "MaxCPUsPerSocket") \
	ROW(PARTITION_MAX_MEMORY_PER_CPU, "MaxMemPerCPU") \
	ROW(PARTITION_MAX_MEMORY_PER_NODE, "MaxMemPerNode") \
	ROW(PARTITION_EXCLUSIVE_TOPOLOGY, "ExclusiveTopo") \
	ROW(PARTITION_ALLOW_GROUPS, "AllowGroups") \
	ROW(PARTITION_SUBMIT_HOSTS, "AllocNodes") \
	ROW(PARTITION_TOPOLOGY, "Topology") \
	ROW(PARTITION_ROOT_ONLY, "RootOnly") \
	ROW(PARTITION_OTHERS, "TRESBillingWeights")

/* RESERVATION_CORES is "HOST IDS" for each host, with semicolons between. */
#define SLURM_RESERVATION_FIELDS(ROW) \
	ROW(RESERVATION_START, "StartTime") \
	ROW(RESERVATION_END, "EndTime") \
	ROW(RESERVATION_NODES, "Nodes") \
	ROW(RESERVATION_FLAGS, "Flags") \
	ROW(RESERVATION_USERS, "Users") \
	ROW(RESERVATION_ACCOUNTS, "Accounts") \
	ROW(RESERVATION_GROUPS, "Groups") \
	ROW(RESERVATION_DELAY, "MaxStartDelay") \
	ROW(RESERVATION_LICENSES, "Licenses") \
	ROW(RESERVATION_CORES, "CoreIDs") \
	ROW(RESERVATION_TRES, "TRES") \
	ROW(RESERVATION_QOS, "QOS") \
	ROW(RESERVATION_PARTITIONS, "AllowedPartitions") \
	ROW(RESERVATION_STATE, "State")

#define SLURM_LICENSE_FIELDS(ROW) \
	ROW(LICENSE_TOTAL, "Total") \
	ROW(LICENSE_FREE, "Free") \
	ROW(LICENSE_DEFICIT, "LastDeficit") \
	ROW(LICENSE_NODES, "Nodes")

/* A QoS or an association, whose name is its account's. */
#define SLURM_POLICY_FIELDS(ROW) \
	ROW(POLICY_USER, "User") \
	ROW(POLICY_PARTITION, "Partition") \
	ROW(POLICY_CLUSTER, "Cluster") \
	ROW(POLICY_PARENT, "ParentName|Par Name") \
	ROW(POLICY_DEFAULT_ACCOUNT, "Def Acct|DefaultAccount") \
	ROW(POLICY_IS_DEFAULT, "IsDefault") \
	ROW(POLICY_SHARES, "Share|RawShares|Fairshare") \
	ROW(POLICY_USAGE, "RawUsage") \
	ROW(POLICY_PRIORITY, "Priority") \
	ROW(POLICY_QOS, "QOS") \
	ROW(POLICY_DEFAULT_QOS, "Def QOS|DefaultQOS") \
	ROW(POLICY_FLAGS, "Flags") \
	ROW(POLICY_PREEMPT, "Preempt") \
	ROW(POLICY_PREEMPT_MODE, "PreemptMode") \
	ROW(POLICY_GRACE, "GraceTime") \
	ROW(POLICY_EXEMPT_TIME, "PreemptExemptTime") \
	ROW(POLICY_GROUP_JOBS, "GrpJobs") \
	ROW(POLICY_GROUP_SUBMIT, "GrpSubmit|GrpSubmitJobs") \
	ROW(POLICY_GROUP_TRES, "GrpTRES") \
	ROW(POLICY_GROUP_RUN_MINUTES, "GrpTRESRunMins|GrpTRESRunMin") \
	ROW(POLICY_GROUP_MINUTES, "GrpTRESMins") \
	ROW(POLICY_GROUP_WALL, "GrpWall") \
	ROW(POLICY_USER_JOBS, "MaxJobsPU|MaxJobs|MaxJobsPerUser") \
	ROW(POLICY_USER_SUBMIT, "MaxSubmitPU|MaxSubmit|MaxSubmitJobs|MaxSubmitJobsPU|MaxSubmitJobsPerUser") \
	ROW(POLICY_USER_TRES, "MaxTRESPU|MaxTRESPerUser") \
	ROW(POLICY_USER_RUN_MINUTES, "MaxTRESRunMinsPU|MaxTRESRunMinsPerUser") \
	ROW(POLICY_ACCOUNT_JOBS, "MaxJobsPA|MaxJobsPerAccount") \
	ROW(POLICY_ACCOUNT_SUBMIT, "MaxSubmitPA|MaxSubmitJobsPA|MaxSubmitJobsPerAccount") \
	ROW(POLICY_ACCOUNT_TRES, "MaxTRESPA|MaxTRESPerAccount") \
	ROW(POLICY_ACCOUNT_RUN_MINUTES, "MaxTRESRunMinsPA|MaxTRESRunMinsPerAccount") \
	ROW(POLICY_JOB_TRES, "MaxTRES|MaxTRESPerJob") \
	ROW(POLICY_JOB_MINUTES, "MaxTRESMins|MaxTRESMinsPerJob") \
	ROW(POLICY_JOB_WALL, "MaxWall|MaxWallDurationPerJob") \
	ROW(POLICY_NODE_TRES, "MaxTRESPerNode") \
	ROW(POLICY_MIN_TRES, "MinTRES|MinTRESPerJob") \
	ROW(POLICY_USAGE_THRESHOLD, "UsageThres|UsageThreshold") \
	ROW(POLICY_RESERVE_PRIORITY, "MinPrioThres|MinPrioThreshold") \
	ROW(POLICY_USAGE_FACTOR, "UsageFactor") \
	ROW(POLICY_LIMIT_FACTOR, "LimitFactor") \
	ROW(POLICY_USED_MINUTES, "GrpTRESRaw")

/* An outage of the node that names the row. */
#define SLURM_EVENT_FIELDS(ROW) \
	ROW(EVENT_CLUSTER, "Cluster") \
	ROW(EVENT_START, "TimeStart") \
	ROW(EVENT_END, "TimeEnd") \
	ROW(EVENT_STATE, "State")

/* JOB_DETAIL is "HOSTS CPUS GPUS" for each group of hosts, with semicolons between. */
#define SLURM_JOB_FIELDS(ROW) \
	ROW(JOB_RAW_ID, "JobIDRaw") \
	ROW(JOB_TITLE, "JobName|NAME") \
	ROW(JOB_CLUSTER, "Cluster") \
	ROW(JOB_USER, "User|UserId") \
	ROW(JOB_ACCOUNT, "Account") \
	ROW(JOB_QOS, "QOS") \
	ROW(JOB_PARTITION, "Partition") \
	ROW(JOB_STATE, "State|JobState|ST") \
	ROW(JOB_REASON, "Reason") \
	ROW(JOB_WHERE, "NODELIST(REASON)") \
	ROW(JOB_PRIORITY, "Priority") \
	ROW(JOB_NICE, "Nice") \
	ROW(JOB_DEPENDENCY, "Dependency") \
	ROW(JOB_SUBMIT, "Submit|SubmitTime|SUBMIT_TIME") \
	ROW(JOB_ELIGIBLE, "Eligible|EligibleTime|ELIGIBLE_TIME") \
	ROW(JOB_ACCRUE, "AccrueTime|ACCRUE_TIME") \
	ROW(JOB_START, "Start|StartTime|START_TIME") \
	ROW(JOB_END, "End|EndTime|END_TIME") \
	ROW(JOB_DEADLINE, "Deadline") \
	ROW(JOB_EVALUATED, "LastSchedEval") \
	ROW(JOB_ELAPSED, "Elapsed|RunTime|TIME") \
	ROW(JOB_ELAPSED_SECONDS, "ElapsedRaw") \
	ROW(JOB_SUSPENDED, "Suspended") \
	ROW(JOB_LIMIT, "Timelimit|TIME_LIMIT") \
	ROW(JOB_LIMIT_MINUTES, "TimelimitRaw") \
	ROW(JOB_LEAST_TIME, "TimeMin") \
	ROW(JOB_NODES, "NNodes|NumNodes|NODES|AllocNodes") \
	ROW(JOB_ASKED_NODES, "ReqNodes") \
	ROW(JOB_CPUS, "NCPUS|NumCPUs|CPUS|AllocCPUS") \
	ROW(JOB_ASKED_CPUS, "ReqCPUS") \
	ROW(JOB_TASKS, "NumTasks|TASKS") \
	ROW(JOB_TASKS_PER_NODE, "NtasksPerN:B:S:C|NTASKS_PER_NODE") \
	ROW(JOB_CPUS_PER_TASK, "CPUs/Task|CPUS_PER_TASK") \
	ROW(JOB_CPUS_PER_NODE, "MinCPUsNode|MIN_CPUS") \
	ROW(JOB_MEMORY_PER_CPU, "MinMemoryCPU") \
	ROW(JOB_MEMORY_PER_NODE, "MinMemoryNode") \
	ROW(JOB_ASKED_MEMORY, "ReqMem") \
	ROW(JOB_LEAST_MEMORY, "MIN_MEMORY") \
	ROW(JOB_TRES, "TRES|TRES_ALLOC") \
	ROW(JOB_HELD_TRES, "AllocTRES") \
	ROW(JOB_ASKED_TRES, "ReqTRES") \
	ROW(JOB_GRES, "AllocGRES|JOB_GRES") \
	ROW(JOB_GRES_PER_NODE, "TresPerNode|TRES_PER_NODE|Gres|ReqGRES") \
	ROW(JOB_GRES_PER_JOB, "TresPerJob|TRES_PER_JOB") \
	ROW(JOB_GRES_PER_TASK, "TresPerTask|TRES_PER_TASK") \
	ROW(JOB_GRES_PER_SOCKET, "TresPerSocket|TRES_PER_SOCKET") \
	ROW(JOB_CPUS_PER_GRES, "CpusPerTres|CPUS_PER_TRES") \
	ROW(JOB_MEMORY_PER_GRES, "MemPerTres|MEM_PER_TRES") \
	ROW(JOB_HOSTS, "NodeList") \
	ROW(JOB_DETAIL, "the allocation on each node") \
	ROW(JOB_REQUIRED, "ReqNodeList|REQ_NODES") \
	ROW(JOB_EXCLUDED, "ExcNodeList|EXC_NODES") \
	ROW(JOB_FEATURES, "Features|Constraints") \
	ROW(JOB_PREFER, "Prefer") \
	ROW(JOB_SHARING, "OverSubscribe|Shared|OVER_SUBSCRIBE") \
	ROW(JOB_EXCLUSIVE, "Exclusive") \
	ROW(JOB_CONTIGUOUS, "Contiguous") \
	ROW(JOB_SWITCHES, "Switches") \
	ROW(JOB_SEGMENT, "SegmentSize") \
	ROW(JOB_SPREAD_SEGMENTS, "SpreadSegments") \
	ROW(JOB_CONSOLIDATE_SEGMENTS, "ConsolidateSegments") \
	ROW(JOB_DISK, "MinTmpDiskNode|MIN_TMP_DISK") \
	ROW(JOB_CORE_SPEC, "CoreSpec|CORE_SPEC") \
	ROW(JOB_THREAD_SPEC, "ThreadSpec") \
	ROW(JOB_SOCKETS, "Socks/Node") \
	ROW(JOB_LAYOUT, "ReqB:S:C:T|S:C:T") \
	ROW(JOB_BUFFER, "BurstBuffer|BURST_BUFFER") \
	ROW(JOB_SPREAD, "SpreadJob") \
	ROW(JOB_REBOOT, "Reboot") \
	ROW(JOB_LICENSES, "Licenses") \
	ROW(JOB_HELD_LICENSES, "LicensesAlloc") \
	ROW(JOB_RESERVATION, "Reservation") \
	ROW(JOB_REQUEUE, "Requeue") \
	ROW(JOB_BATCH, "BatchFlag") \
	ROW(JOB_PREEMPT_TIME, "PreemptTime") \
	ROW(JOB_SUSPEND_TIME, "SuspendTime") \
	ROW(JOB_RESTARTS, "Restarts") \
	ROW(JOB_STEP_TASKS, "NTasks") \
	ROW(JOB_CPU_TIME, "TotalCPU") \
	ROW(JOB_MOST_MEMORY, "MaxRSS") \
	ROW(JOB_MEAN_MEMORY, "AveRSS") \
	ROW(JOB_USAGE, "TRESUsageInTot") \
	ROW(JOB_MEAN_USAGE, "TRESUsageInAve") \
	ROW(JOB_MOST_USAGE, "TRESUsageInMax") \
	ROW(JOB_ARRAY, "ArrayJobId|ARRAY_JOB_ID") \
	ROW(JOB_ARRAY_TASK, "ArrayTaskId|ARRAY_TASK_ID") \
	ROW(JOB_THROTTLE, "ArrayTaskThrottle") \
	ROW(JOB_HET, "HetJobId|PackJobId") \
	ROW(JOB_HET_OFFSET, "HetJobOffset|PackJobOffset")

#define SLURM_FIELD(field, spellings) field,
enum { SLURM_CONFIG_FIELDS(SLURM_FIELD) };
enum { NODE_NAME = SLURM_NAME, SLURM_NODE_FIELDS(SLURM_FIELD) };
enum { GROUP_NAME = SLURM_NAME, SLURM_GROUP_FIELDS(SLURM_FIELD) };
enum { PARTITION_NAME = SLURM_NAME, SLURM_PARTITION_FIELDS(SLURM_FIELD) };
enum { RESERVATION_NAME = SLURM_NAME, SLURM_RESERVATION_FIELDS(SLURM_FIELD) };
enum { LICENSE_NAME = SLURM_NAME, SLURM_LICENSE_FIELDS(SLURM_FIELD) };
enum { POLICY_NAME = SLURM_NAME, SLURM_POLICY_FIELDS(SLURM_FIELD) };
enum { EVENT_NODE = SLURM_NAME, SLURM_EVENT_FIELDS(SLURM_FIELD) };
enum { JOB_NAME = SLURM_NAME, SLURM_JOB_FIELDS(SLURM_FIELD) };
/* clang-format on */

enum { SLURM_MAX_FIELDS = JOB_HET_OFFSET + 1 };

size_t slurm_field_count(enum slurm_kind);
/* The field that a key or a column's title stands for, in any case; -1 for one that is not read. */
int slurm_field(enum slurm_kind, const char *spelling, size_t size);
/* Its usual spelling. */
const char *slurm_field_name(enum slurm_kind, int field);
