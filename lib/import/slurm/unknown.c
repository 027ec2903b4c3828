/* What Slurm printed that is not understood, and so may be a rule that the records lack. */
#include "import/slurm/dump.h"
#include "import/slurm/keys.h"

/* The keys of scontrol and slurm.conf that decide nothing, or repeat a key that is read. */
static const char *const inert_keys[SLURM_KINDS] = {
	[SLURM_JOB] =
		"AdminComment,AllocNode:Sid,BatchHost,BurstBufferState,Command,Comment,"
		"Container,ContainerID,ContainerType,CPU_IDs,CPU_gov,CPU_max_freq,CPU_min_freq,"
		"CronJob,"
		"CrontabSpec,DelayBoot,DerivedExitCode,ExitCode,ExpeditedRequeue,Extra,FailedNode,"
		"FedActiveSiblings,FedOrigin,FedViableSiblings,GroupId,HetJobIdSet,PackJobIdSet,"
		"KillOnInvalidDependent,MailType,MailUser,MCS_label,Network,"
		"OOMKillStep,Power,PreemptEligibleTime,ResizeTime,SchedNodeList,"
		"Scheduler,SecsPreSuspend,SELinuxContext,SICP,SLUID,StdErr,StdIn,StdOut,"
		"StepMgrEnabled,SubmitLine,SystemComment,TresBind,TresFreq,WCKey,"
		"WorkDir",
	[SLURM_NODE] =
		"Arch,AveWatts,BcastAddr,BootTime,CapWatts,Comment,ConsumedJoules,"
		"CpuBind,CPUErr,CPULoad,CPUSpecList,CurrentWatts,ExtSensorsJoules,ExtSensorsTemp,"
		"ExtSensorsWatts,Extra,FreeMem,InstanceId,InstanceType,LastBusyTime,LowestJoules,"
		"NodeAddr,NodeHostName,OS,Parameters,Port,ReservationName,ResumeAfterTime,"
		"SlurmdStartTime,SuspendTime,TLSCertLastRenewal,TLSCertTokenSet,TmpDisk",
	[SLURM_PARTITION] = "Alternate,CpuBind,DisableRootJobs,Hidden,NodeSets,PowerDownOnIdle,"
			    "ResumeTimeout,SuspendTime,SuspendTimeout,TotalCPUs,TotalNodes,TRES",
	[SLURM_RESERVATION] = "Comment,CoreCnt,Duration,Features,NodeCnt,PartitionName,Watts",
};

bool
slurm_is_unknown_rule(enum slurm_kind kind, cl_sym key, const char *value, size_t size)
{
	static struct cl_map is_inert; /* plus 1, by kind and key, since each job repeats them */
	uint64_t *known = cl_map_put(&is_inert, cl_pair(kind, key));

	if (!*known)
		*known = 1 + (!inert_keys[kind] || cl_slurm_item(inert_keys[kind], cl_name(key)));
	return *known == 1 && size > 0 &&
	       !cl_slurm_item("0,no,none,n/a,(null),unlimited",
	                      cl_name(cl_intern_bytes(value, size)));
}

/* Fields whose readers have a default. Each is a number, or starts with one of the words. */
static const struct {
	enum slurm_kind kind;
	int field;
	const char *words;
} checked[] = {
	{ SLURM_NODE, NODE_STATE,
	  "alloc,block,boot,cloud,comp,down,drain,drng,dynamic,external,fail,fut,idle,inval,maint,"
	  "mix,"
	  "net,no_respond,not_responding,npc,perf,plan,plnd,pow,reboot,res,undrain,unk" },
	{ SLURM_PARTITION, PARTITION_STATE, "up,down,drain,inact" },
	{ SLURM_PARTITION, PARTITION_NEEDS_RESERVATION, "yes,no,true,false" },
	{ SLURM_PARTITION, PARTITION_EXCLUSIVE, "no,user,topo" },
	{ SLURM_PARTITION, PARTITION_MAX_CPUS, "unlimited,infinite" },
	{ SLURM_PARTITION, PARTITION_JOB_FACTOR, "" },
	{ SLURM_PARTITION, PARTITION_TIER, "" },
	{ SLURM_QOS, POLICY_PRIORITY, "" },
	{ SLURM_QOS, POLICY_USAGE_FACTOR, "" },
	{ SLURM_QOS, POLICY_LIMIT_FACTOR, "" },
	{ SLURM_ASSOCIATION, POLICY_PRIORITY, "" },
	{ SLURM_LICENSE, LICENSE_DEFICIT, "" },
	{ SLURM_JOB, JOB_EXCLUSIVE, "no,user,mcs,topo,true,false" },
	{ SLURM_JOB, JOB_NICE, "" },
	{ SLURM_JOB, JOB_THROTTLE, "" },
};

static bool
is_understood(const char *value, const char *words)
{
	char *end;

	strtod(value, &end);
	for (cl_sym item; *end && (item = slurm_next_item(&value, "+,"));)
		if (!slurm_starts_with_any(cl_name(item), words))
			return false;
	return true;
}

void
slurm_check_rows(struct slurm_dump *dump)
{
	for (size_t i = 0; i < CL_COUNT(checked); i++)
		CL_EACH (row, dump->rows[checked[i].kind])
			if (!is_understood(cl_name((*row)->field[checked[i].field]),
			                   checked[i].words))
				slurm_flag(dump, *row, slurm_unreadable(*row, checked[i].field));
	/* A job or a node says so itself. */
	for (enum slurm_kind kind = SLURM_PARTITION; kind <= SLURM_RESERVATION; kind++)
		CL_EACH (row, dump->rows[kind])
			if ((*row)->unknown_key)
				cl_import_lose(
					dump->import, (*row)->origin,
					cl_name(cl_internf("%s %s: %s",
				                           kind == SLURM_PARTITION ? "partition"
				                                                   : "reservation",
				                           cl_name((*row)->key),
				                           cl_name((*row)->unknown_key))));
}
