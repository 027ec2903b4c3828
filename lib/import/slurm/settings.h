/* The cluster's record, and the rules that partitions, reservations and licences set. */
#ifndef CL_IMPORT_SLURM_SETTINGS_H
#define CL_IMPORT_SLURM_SETTINGS_H

#include "import/slurm/associations.h"
#include "import/slurm/machine.h"

/* now may be CL_UNSET. */
int slurm_emit_cluster(struct slurm_dump *, const struct slurm_machine *, cl_time now,
                       struct cl_origin, struct cl_error *);
int slurm_emit_reservations(struct slurm_dump *, struct cl_error *);
int slurm_emit_partition_limits(struct slurm_dump *, const slurm_associations *, struct cl_error *);
int slurm_emit_licenses(struct slurm_dump *, struct cl_error *);
/* Accounts and users as tenants, and their limits and those of each QoS and partition. */
int slurm_emit_policies(struct slurm_dump *, struct cl_error *);

/* Whether a QoS row has the flag, by its name in sacctmgr. */
bool slurm_has_flag(const struct slurm_row *qos, const char *flag);

#endif
