#include "import/slurm/vocabulary.h"

#include <ctype.h>

#include "import/slurm/keys.h"
#include "import/slurm/values.h"

/* Those that are no field of the importer's. */
static const char *const unread[SLURM_KINDS] = {
	[SLURM_CONFIG] =
		"AccountingStorageTRES,AccountingStorageType,AllowSpecResourcesUsage,BlockSizes,"
		"BurstBufferParameters,BurstBufferType,CliFilterParameters,CliFilterPlugins,"
		"CompleteWait,DependencyParameters,DisableRootJobs,Epilog,EpilogSlurmctld,"
		"FederationParameters,GresTypes,HealthCheckProgram,InactiveLimit,JobRequeue,"
		"LicenseParameters,MaxBatchRequeue,MaxJobCount,MaxTasksPerNode,MCSParameters,"
		"PlugStackConfig,PriorityCalcPeriod,PriorityParameters,"
		"PrioritySiteFactorParameters,PriorityUsageResetPeriod,Prolog,PrologSlurmctld,"
		"RequeueExit,RequeueExitHold,ResumeProgram,ResumeRate,ResumeTimeout,ResvOverRun,"
		"ReturnToService,SchedulerTimeSlice,SlurmctldParameters,SuspendExcNodes,"
		"SuspendExcParts,SuspendExcStates,SuspendProgram,SuspendRate,SuspendTime,"
		"SuspendTimeout",
	[SLURM_PARTITION] =
		"Alternate,DisableRootJobs,PowerDownOnIdle,ResumeTimeout,SelectTypeParameters,"
		"SuspendTime,SuspendTimeout",
	[SLURM_QOS] = "GrpJobsAccrue,MaxJobsAccruePA,MaxJobsAccruePU,MaxJobsAccruePerAccount,"
		      "MaxJobsAccruePerUser,RawUsage",
};

static const char *const harmless[SLURM_KINDS] = {
	[SLURM_CONFIG] =
		"AccountingStorageBackupHost,AccountingStorageExternalHost,AccountingStorageHost,"
		"AccountingStorageLoc,AccountingStorageParameters,AccountingStoragePass,"
		"AccountingStoragePort,AccountingStorageUser,AccountingStoreFlags,"
		"AccountingStoreJobComment,AcctGatherEnergyType,AcctGatherFilesystemType,"
		"AcctGatherInfinibandType,AcctGatherInterconnectType,AcctGatherNodeFreq,"
		"AcctGatherProfileType,AuthAltParameters,AuthAltTypes,AuthType,BackupAddr,"
		"BackupController,BatchStartTimeout,BcastExclude,BcastParameters,"
		"CertgenParameters,CertgenType,CertmgrParameters,CertmgrType,"
		"CommunicationParameters,ControlAddr,ControlMachine,CpuFreqDef,CpuFreqGovernors,"
		"CredType,CryptoType,DataParserParameters,DebugFlags,EioTimeout,EpilogMsgTime,"
		"EpilogTimeout,FastSchedule,FirstJobId,GetEnvTimeout,GpuFreqDef,"
		"GroupUpdateForce,GroupUpdateTime,HashPlugin,HealthCheckInterval,"
		"HealthCheckNodeState,HealthCheckTimeout,HttpParserType,InteractiveStepOptions,"
		"JobAcctGatherFrequency,JobAcctGatherParams,JobAcctGatherType,JobCompHost,"
		"JobCompLoc,JobCompParams,JobCompPass,JobCompPassScript,JobCompPort,JobCompType,"
		"JobCompUser,JobContainerType,JobFileAppend,KeepAliveTime,KillOnBadExit,"
		"LaunchParameters,LaunchType,LogTimeFormat,MailDomain,MailProg,MaxDBDMsgs,"
		"MaxJobId,MaxNodeCount,MaxStepCount,MessageTimeout,MetricsAuthUsers,"
		"MetricsParameters,MetricsType,MinJobAge,MpiDefault,MpiParams,NamespaceType,"
		"PluginDir,PowerAction,PrEpParameters,PrEpPlugins,PrivateData,ProctrackType,"
		"PrologEpilogTimeout,PrologFlags,PrologTimeout,PropagatePrioProcess,"
		"PropagateResourceLimits,PropagateResourceLimitsExcept,RebootProgram,"
		"ReconfigFlags,ResumeFailProgram,ResvEpilog,ResvProlog,RoutePlugin,"
		"SallocDefaultCommand,SbcastParameters,ScronParameters,SlurmctldAddr,"
		"SlurmctldDebug,SlurmctldHost,SlurmctldHttpAuthParameters,SlurmctldLogFile,"
		"SlurmctldPidFile,SlurmctldPort,SlurmctldPrimaryOffProg,SlurmctldPrimaryOnProg,"
		"SlurmctldSyslogDebug,SlurmctldTimeout,SlurmdDebug,SlurmdHttpAuthParameters,"
		"SlurmdLogFile,SlurmdParameters,SlurmdPidFile,SlurmdPort,SlurmdSpoolDir,"
		"SlurmdSyslogDebug,SlurmdTimeout,SlurmdUser,SlurmSchedLogFile,SlurmSchedLogLevel,"
		"SlurmUser,SrunEpilog,SrunPortRange,SrunProlog,StateSaveLocation,"
		"SwitchParameters,SwitchType,TaskEpilog,TaskPlugin,TaskPluginParam,TaskProlog,"
		"TCPTimeout,TLSParameters,TLSType,TmpFS,TrackWCKey,TreeWidth,"
		"UnkillableStepProgram,UnkillableStepTimeout,UrlParserType,UsePAM,VSizeFactor,"
		"WaitTime,X11Parameters",
	[SLURM_PARTITION] = "CpuBind,Hidden",
	[SLURM_QOS] = "Description",
};

/* A key takes a list of these words, or with none a whole number. */
static const struct {
	const char *keys, *words;
} forms[] = {
	{ "PriorityWeightAge,PriorityWeightAssoc,PriorityWeightFairShare,PriorityWeightJobSize,"
	  "PriorityWeightPartition,PriorityWeightQOS,FairShareDampeningFactor,MaxArraySize,"
	  "KillWait,"
	  "Priority,PriorityTier,PriorityJobFactor,DefCpuPerGPU,MaxCPUsPerNode,MaxCPUsPerSocket,"
	  "OverTimeLimit,MinPrioThres",
	  NULL },
	{ "Default,LLN,ReqResv,RootOnly,ExclusiveUser,ExclusiveTopo,PriorityFavorSmall", "YES,NO" },
	{ "Exclusive", "NO,NODE,USER,TOPO" },
	{ "State", "UP,DOWN,DRAIN,INACTIVE" },
	{ "OverSubscribe", "NO,YES,FORCE,EXCLUSIVE" },
	{ "EnforcePartLimits", "NO,ALL,ANY,YES" },
	{ "AccountingStorageEnforce",
	  "all,associations,limits,nojobs,none,nosteps,qos,safe,wckeys" },
	{ "PreemptMode", "OFF,CANCEL,GANG,PRIORITY,REQUEUE,SUSPEND,WITHIN,cluster" },
	{ "PreemptType", "preempt/none,preempt/partition_prio,preempt/qos" },
	{ "PreemptParameters",
	  "min_exempt_priority,reclaim_licenses,reorder_count,send_user_signal,"
	  "strict_order,suspend_grace_time,youngest_first" },
	{ "PriorityType", "priority/basic,priority/multifactor" },
	{ "PriorityFlags",
	  "ACCRUE_ALWAYS,CALCULATE_RUNNING,DEPTH_OBLIVIOUS,FAIR_TREE,INCR_ONLY,MAX_TRES,"
	  "MAX_TRES_GRES,NO_FAIR_TREE,NO_NORMAL_ALL,NO_NORMAL_ASSOC,NO_NORMAL_PART,"
	  "NO_NORMAL_QOS,NO_NORMAL_TRES,SMALL_RELATIVE_TO_TIME" },
	{ "SchedulerType", "sched/backfill,sched/builtin" },
	{ "SchedulerParameters",
	  "allow_zero_lic,assoc_limit_stop,batch_sched_delay,bb_array_stage_cnt,"
	  "bf_allow_magnetic_slot,bf_busy_nodes,bf_continue,bf_hetjob_immediate,"
	  "bf_hetjob_prio,bf_interval,bf_job_part_count_reserve,bf_licenses,"
	  "bf_max_job_array_resv,bf_max_job_assoc,bf_max_job_part,bf_max_job_start,"
	  "bf_max_job_test,bf_max_job_user,bf_max_job_user_part,bf_max_time,"
	  "bf_min_age_reserve,bf_min_prio_reserve,bf_node_space_size,bf_one_resv_per_job,"
	  "bf_resolution,bf_running_job_reserve,bf_topopt_enable,bf_topopt_iterations,"
	  "bf_window,bf_window_linear,bf_yield_interval,bf_yield_rpc_cnt,bf_yield_sleep,"
	  "build_queue_timeout,correspond_after_task_cnt,default_queue_depth,defer,"
	  "defer_batch,delay_boot,disable_hetjob_steps,disable_job_shrink,"
	  "enable_hetjob_steps,enable_job_state_cache,enable_user_top,extra_constraints,"
	  "ignore_constraint_validation,Ignore_NUMA,ignore_prefer_validation,"
	  "max_array_tasks,max_rpc_cnt,max_sched_time,max_script_size,max_submit_line_size,"
	  "max_switch_wait,no_backup_scheduling,no_env_cache,nohold_on_prolog_fail,"
	  "pack_serial_at_end,partition_job_depth,preempt_reorder_count,"
	  "preempt_strict_order,preempt_youngest_first,reduce_completing_frag,requeue_delay,"
	  "requeue_on_resume_failure,requeue_setup_env_fail,salloc_wait_nodes,"
	  "sbatch_wait_nodes,sched_interval,sched_max_job_start,sched_min_interval,"
	  "spec_cores_first,step_retry_count,step_retry_time,time_min_as_soft_limit,"
	  "whole_hetjob" },
	{ "SelectType", "select/cons_res,select/cons_tres,select/linear" },
	{ "SelectTypeParameters",
	  "CR_CPU,CR_CPU_Memory,CR_Core,CR_Core_Memory,CR_CORE_DEFAULT_DIST_BLOCK,"
	  "CR_LLN,CR_Memory,CR_ONE_TASK_PER_CORE,CR_Pack_Nodes,CR_Socket,"
	  "CR_Socket_Memory,ENFORCE_BINDING_GRES,LL_SHARED_GRES,"
	  "MULTIPLE_SHARING_GRES_PJ,ONE_TASK_PER_SHARING_GRES" },
	{ "TopologyPlugin", "topology/3d_torus,topology/block,topology/default,topology/flat,"
	                    "topology/none,topology/ring,topology/torus3d,topology/tree" },
	{ "TopologyParam", "BlockAsNodeRank,Dragonfly,RoutePart,RouteTree,SwitchAsNodeRank,"
	                   "TopoMaxSizeUnroll,TopoOptional" },
	{ "Flags",
	  "DenyOnLimit,EnforceUsageThreshold,NoDecay,NoReserve,OverPartQOS,PartitionMaxNodes,"
	  "PartitionMinNodes,PartitionTimeLimit,Relative,RequiresReservation,UsageFactorSafe" },
};

static cl_sym
in_lower_case(const char *word)
{
	struct cl_text text = { 0 };

	while (*word)
		cl_text_putc(&text, (char)tolower((unsigned char)*word++));

	cl_sym lower = cl_intern(cl_text_string(&text));

	cl_text_free(&text);
	return lower;
}

/* Slurm ignores case. */
static int
refuse_word(const char *what, const char *word, const char *known, struct cl_error *err)
{
	struct cl_nearest nearest = { .typed = cl_name(in_lower_case(word)) };
	const char *best = NULL;

	SLURM_EACH_ITEM (each, known) {
		const char *before = nearest.best;

		cl_nearest_offer(&nearest, cl_name(in_lower_case(each)));
		best = nearest.best != before ? each : best;
	}
	if (best)
		return cl_error_set(err, "%.60s is no %s; did you mean %s?", word, what, best);
	return cl_error_set(err, "%.60s is no %s%s%s", word, what,
	                    strlen(known) < 80 ? "; expected one of " : "",
	                    strlen(known) < 80 ? known : "");
}

/* A QoS shares its fields with associations, and topology.conf shares the cluster's. */
static bool
can_be_set(enum slurm_kind kind, int field)
{
	if (kind == SLURM_QOS)
		return field >= POLICY_PRIORITY && field != POLICY_QOS &&
		       field != POLICY_DEFAULT_QOS && field != POLICY_USED_MINUTES;
	return kind == SLURM_CONFIG ? field >= 0 && field != CONFIG_BLOCK_SIZES
	                            : field > SLURM_NAME;
}

int
slurm_classify(const char *key, struct slurm_setting *setting, struct cl_error *err)
{
	enum slurm_kind kind = setting->kind;
	struct cl_text known = { 0 };

	setting->field = slurm_field(kind, key, strlen(key));
	if (can_be_set(kind, setting->field))
		return SLURM_READ;
	if (cl_slurm_item(unread[kind], key))
		return SLURM_UNREAD;
	if (cl_slurm_item(harmless[kind], key))
		return SLURM_HARMLESS;
	for (int field = 0; field < (int)slurm_field_count(kind); field++)
		if (can_be_set(kind, field))
			cl_text_printf(&known, "%s,", slurm_field_name(kind, field));
	cl_text_printf(&known, "%s,%s", unread[kind], harmless[kind]);
	if (kind == SLURM_CONFIG &&
	    can_be_set(SLURM_PARTITION, slurm_field(SLURM_PARTITION, key, strlen(key))))
		cl_error_set(err, "%s is a partition's; put PartitionName=NAME before it", key);
	else if (kind == SLURM_CONFIG &&
	         can_be_set(SLURM_QOS, slurm_field(SLURM_QOS, key, strlen(key))))
		cl_error_set(err, "%s is a QoS's; put QOSName=NAME before it", key);
	else if (cl_slurm_item("NodeName,DownNodes,NodeSet", key))
		cl_error_set(err, "%s: change nodes with --cordon, --fail, --add or --nodes", key);
	else
		refuse_word(kind == SLURM_CONFIG ? "setting of slurm.conf"
		            : kind == SLURM_QOS  ? "setting of a QoS"
		                                 : "setting of a partition",
		            key, known.at, err);
	cl_text_free(&known);
	return -1;
}

int
slurm_check_value(const struct slurm_setting *setting, struct cl_error *err)
{
	const char *key = slurm_field_name(setting->kind, setting->field), *value = setting->value;
	int64_t number;

	if (strpbrk(value, "|#\\\n\r\""))
		return cl_error_set(err, "%s: \"%.60s\" cannot be read", key, value);
	for (size_t i = 0; i < CL_COUNT(forms) && *value; i++) {
		if (!cl_slurm_item(forms[i].keys, key))
			continue;
		if (!forms[i].words && !slurm_is_unlimited(value) &&
		    (!slurm_count(value, &number) || number > UINT32_MAX))
			return cl_error_set(err, "%s: expected a whole number, not \"%.60s\"", key,
			                    value);
		SLURM_EACH_ITEM (item, forms[i].words ? value : NULL) {
			const char *word = cl_name(cl_intern_bytes(item, strcspn(item, "=:")));

			if (!cl_slurm_item(forms[i].words, word))
				return refuse_word(cl_name(cl_internf("value of %s", key)), word,
				                   forms[i].words, err);
		}
	}
	return 0;
}

static bool
is_field(const char *word, bool as_usual)
{
	static const enum slurm_kind kinds[] = { SLURM_CONFIG, SLURM_PARTITION, SLURM_QOS,
		                                 SLURM_RESERVATION, SLURM_LICENSE };

	for (size_t i = 0; i < CL_COUNT(kinds); i++) {
		int field = slurm_field(kinds[i], word, strlen(word));

		if (field >= 0 && (!as_usual || !strcmp(slurm_field_name(kinds[i], field), word)))
			return true;
	}
	return false;
}

bool
slurm_is_field_name(const char *word)
{
	return (is_field(word, true) &&
	        word[strcspn(word + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") + 1]) ||
	       cl_is_listed(word, " MaxJobs MaxSubmit ArrayTaskThrottle DOWN INACTIVE ");
}

bool
slurm_is_own_key(const char *key)
{
	return is_field(key, false) ||
	       cl_is_listed(
		       key,
		       " DefaultPartition Topologies Plugin Units Unmodelled accrue "
		       "asked awaits_reservation cpus_per_task default default_qos gpus_per down "
		       "height held limit list memory_per_cpu nice no_max_nodes no_users "
		       "partitions past pooled qos_list reason shares tasks_per_node "
		       "threads topology uneven weight ");
}

bool
slurm_is_own_word(const char *word)
{
	static const char others[] =
		"parent,job,task,gres,mem,node,sec,min,UNLIMITED,INFINITE,cred_expire,ttl,"
		"subaccounts,switches,wait,segment,spread-segments,consolidate-segments,contiguous,"
		"JobHeldUser,JobHeldAdmin,Dependency,DependencyNeverSatisfied,"
		"ALL_NODES,ANY_NODES,DAILY,FLEX,FORCE_START,HOURLY,IGNORE_JOBS,LICENSE_ONLY,"
		"MAGNETIC,MAINT,NO_HOLD_JOBS_AFTER_END,OVERLAP,PART_NODES,PURGE_COMP,REPLACE,"
		"REPLACE_DOWN,SPEC_NODES,STATIC,TIME_FLOAT,USER_DELETE,WEEKDAY,WEEKEND,WEEKLY";
	size_t size = strlen(word);

	for (size_t i = 0; i < CL_COUNT(forms); i++)
		for (const char *at = forms[i].words; at && *at;
		     at += strcspn(at, ",/"), at += *at != '\0')
			if (!strncasecmp(at, word, size) && strchr(",/", at[size]))
				return true;
	return cl_slurm_item(others, word) || is_field(word, false);
}

/* Slurm has some 200 codes, and makes new ones of the same parts. */
static bool
is_reason_code(const char *code, size_t size)
{
	static const char parts[] =
		"Accounting,Account,Admin,Allowed,Array,Association,Assoc,Avail,Bad,BB,Begin,"
		"Billing,Buffer,Burst,Cleaning,Code,Config,Constraints,CPU,Cpu,DeadLine,Defer,"
		"Deleted,Dependency,Down,Duration,End,Energy,Exit,Failure,Fed,Front,GRES,Grp,"
		"Held,Hold,Inactive,Invalid,Jobs,Job,Launch,Licenses,License,Limit,Lock,Max,"
		"Memory,Mem,Minutes,Mins,Min,Never,Node,NonZero,Not,Operation,OutOf,Partition,"
		"Per,Policy,Power,Priority,Prolog,QOS,RaisedSignal,Requeue,Req,Reservation,"
		"Reserved,Resources,Resource,Run,Satisfied,Sched,StageIn,Submit,System,Task,"
		"Threshold,Time,Unknown,Usage,User,Wall,";

	for (const char *part = parts; size && *part; part = strchr(part, ',') + 1) {
		size_t length = strcspn(part, ",");

		if (length <= size && !strncmp(code, part, length))
			return is_reason_code(code + length, size - length);
	}
	return !size;
}

size_t
slurm_own_reason_size(const char *reason)
{
	static const char *const phrases[] = {
		"ReqNodeNotAvail, UnavailableNodes:",
		"ReqNodeNotAvail, Reserved for maintenance",
		"ReqNodeNotAvail, Reserved for other reservations",
		"ReqNodeNotAvail, May be reserved for other job",
		("Nodes required for job are DOWN, DRAINED or reserved for jobs in higher priority "
		 "partitions"),
		"Job's QOS not permitted to use this partition ",
		"Job's account not permitted to use this partition ",
		"launch failed requeued held",
	};
	size_t size = strcspn(reason, ",");

	for (size_t i = 0; i < CL_COUNT(phrases); i++) {
		const char *own = phrases[i], *at = reason;

		/* scontrol prints underscores for spaces. */
		while (*own && (*at == *own || (*at == '_' && *own == ' ')))
			own++, at++;
		if (!*own)
			return (size_t)(at - reason);
	}
	return size && size < 64 && is_reason_code(reason, size) ? size + (reason[size] == ',') : 0;
}
