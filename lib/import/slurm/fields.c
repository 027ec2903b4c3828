#include "import/slurm/fields.h"

#include <ctype.h>

#include "base/intern.h"
#include "base/map.h"

#define SPELLINGS(field, spellings) spellings,

/* clang-format off */
static const char *const config[] = {
	SLURM_CONFIG_FIELDS(SPELLINGS)
	"AuthInfo",
	"EnforcePartLimits",
	"FairShareDampeningFactor",
	"JobSubmitPlugins",
	"KillWait",
	"MaxArraySize",
	"MCSPlugin",
	"NodeFeaturesPlugins",
	"OverTimeLimit",
	"PreemptParameters",
	"PriorityFavorSmall",
	"PrioritySiteFactorPlugin",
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
};

static const char *const node[] = { "NodeName|NODELIST|HOSTNAMES", SLURM_NODE_FIELDS(SPELLINGS) };
static const char *const group[] = { "SwitchName|NodeSet|BlockName|AggregatedBlock", SLURM_GROUP_FIELDS(SPELLINGS) };
static const char *const partition[] = {
	"PartitionName",
	SLURM_PARTITION_FIELDS(SPELLINGS)
	"OverTimeLimit",
	"LLN",
	"JobDefaults",
	"DefCpuPerGPU",
};

static const char *const reservation[] = { "ReservationName", SLURM_RESERVATION_FIELDS(SPELLINGS) };
static const char *const license[] = { "LicenseName", SLURM_LICENSE_FIELDS(SPELLINGS) };
static const char *const policy[] = { "Name|Account", SLURM_POLICY_FIELDS(SPELLINGS) };
static const char *const event[] = { "NodeName", SLURM_EVENT_FIELDS(SPELLINGS) };
static const char *const job[] = { "JobID", SLURM_JOB_FIELDS(SPELLINGS) };
/* clang-format on */

static const CL_LIST(const char *) spellings[SLURM_KINDS] = {
	[SLURM_CONFIG] = { config, CL_COUNT(config) },
	[SLURM_NODE] = { node, CL_COUNT(node) },
	[SLURM_NODE_SET] = { group, CL_COUNT(group) },
	[SLURM_TOPOLOGY] = { group, CL_COUNT(group) },
	[SLURM_SWITCH] = { group, CL_COUNT(group) },
	[SLURM_BLOCK] = { group, CL_COUNT(group) },
	[SLURM_BLOCK_GROUP] = { group, CL_COUNT(group) },
	[SLURM_PARTITION] = { partition, CL_COUNT(partition) },
	[SLURM_RESERVATION] = { reservation, CL_COUNT(reservation) },
	[SLURM_LICENSE] = { license, CL_COUNT(license) },
	[SLURM_QOS] = { policy, CL_COUNT(policy) },
	[SLURM_ASSOCIATION] = { policy, CL_COUNT(policy) },
	[SLURM_EVENT] = { event, CL_COUNT(event) },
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
