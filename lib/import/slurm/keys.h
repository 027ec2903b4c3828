/*
 * Reads what records keep under "slurm". The cluster's holds slurm.conf settings by their own
 * names, and those of partitions and QoS as "partition/NAME/Setting" and "qos/NAME/Setting".
 */
#pragma once

#include "model/model.h"

/* How the unmodelled entries start that Slurm's emulation does follow. */
#define CL_SLURM_EMULATED                                                                          \
	"Partition=", "QOS=", "Licenses=", "--switches", "--segment", "--spread-segments",         \
		"--consolidate-segments", "--contiguous", "--exclusive=topo"

/* Each text is NULL if absent. */
const char *cl_slurm_text(cl_labels, const char *key);
/* scope is "partition" or "qos". */
const char *cl_slurm_setting(const struct cl_model *, const char *scope, cl_sym name,
                             const char *key);
/* The number that text starts with. */
double cl_slurm_number(const char *text, double absent);
/* In a list with commas, and in any case: what follows "word=", or "" for the bare word. */
const char *cl_slurm_item(const char *list, const char *word);

static inline bool
cl_slurm_flagged(const struct cl_reservation *reservation, const char *flag)
{
	return cl_slurm_item(cl_slurm_text(reservation->slurm, "Flags"), flag);
}

/* All that a license has. Those in use outside the cluster may come back. */
cl_qty cl_slurm_license_total(const struct cl_limit *, size_t resource);
/* A label of the job, or 0. */
cl_sym cl_slurm_job_label(const struct cl_job *, const char *key);
/* "scope/NAME", the label of a node in a partition or reservation, or of a job in a QoS. */
cl_sym cl_slurm_label(const char *scope, const char *name);
/* The label of the nodes of the job's partition. */
static inline cl_sym
cl_slurm_partition_label(const struct cl_job *job)
{
	return cl_slurm_label("partition", cl_name(cl_slurm_job_label(job, "partition")));
}

/* Whether it says who may use a partition. */
static inline bool
cl_slurm_is_access_list(const struct cl_limit *limit)
{
	return cl_slurm_text(limit->slurm, "list");
}

/* The resource that a TRES such as "mem" or "gres/gpu:a100" is held as. */
cl_sym cl_slurm_resource(const char *tres, size_t size);
/* The names as Slurm folds them: "gpu[01-03,07],login". */
void cl_text_host_list(struct cl_text *, cl_syms names);

/* The partition's topology, else the cluster's default; 0 if that is not in the input. */
cl_sym cl_slurm_topology_name(const struct cl_model *, cl_sym partition);
/* "tree", "block" or another; NULL if the topology is not in use. */
const char *cl_slurm_plugin(const struct cl_model *, cl_sym topology);
/* "switch", "switch1" and so on up, after "TOPOLOGY/" unless that is 0. */
cl_sym cl_slurm_level_label(cl_sym topology, const char *stem, int level);
/* The same, but the default topology's labels are the plain ones. */
cl_sym cl_slurm_unit_label(const struct cl_model *, cl_sym topology, const char *stem, int level);

/* The fewest nodes that the job can run on. */
int64_t cl_slurm_job_nodes(const struct cl_job *);
/* What all its tasks take of a resource on those nodes, with its charges. */
cl_sum cl_slurm_job_total(const struct cl_job *, size_t resource);

/* For each whole unit of the resource, or each MiB of memory. */
struct cl_slurm_weight {
	cl_id resource;
	double weight;
};

/*
 * Takes the next weight from a list such as "CPU=1,Mem=0.25G,GRES/gpu=16", passing over resources
 * that no record has. False at the end.
 */
bool cl_slurm_next_weight(const char **list, struct cl_slurm_weight *);
/* An amount in the units that weights apply to. */
double cl_slurm_units(size_t resource, cl_sum amount);
/* What these amounts are billed as in a partition: TRESBillingWeights, else the CPUs. */
double cl_slurm_billing(const struct cl_model *, cl_sym partition,
                        cl_sum (*amount)(const void *of, size_t resource), const void *of);
