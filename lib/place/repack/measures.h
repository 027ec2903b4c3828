/* What tasks that take a part of a device add up to, besides their requests. */
#ifndef CL_PLACE_REPACK_MEASURES_H
#define CL_PLACE_REPACK_MEASURES_H

#include "ledger/devices.h"

enum cl_measure_of_devices { CL_NOT_MEASURED, CL_DEVICE_BYTES, CL_MIG_SLOTS, CL_MIG_SLICES };

typedef CL_VEC(const struct cl_mig_model *) cl_mig_model_vec;

/* Each MIG model that some node has. To be freed. */
cl_mig_model_vec cl_mig_models_in_use(const cl_ledger *);
/* The least that one task takes, on a device of any of the models. */
cl_qty cl_measure_task(const struct cl_size *, enum cl_measure_of_devices,
                       const cl_mig_model_vec *);
/* What is free on all of a node's devices together. */
cl_qty cl_measure_room(const cl_ledger *, const struct cl_node_devices *,
                       enum cl_measure_of_devices);
/* To rank tasks by: what one takes of a device, where its requests do not say. */
double cl_rough_part_of_device(const cl_ledger *, const struct cl_size *);

#endif
