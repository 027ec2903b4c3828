/* What is in use on each device of a node. */
#ifndef CL_LEDGER_DEVICES_H
#define CL_LEDGER_DEVICES_H

#include "ledger/ledger.h"

/* How a size uses devices. */
enum cl_device_use { CL_NO_DEVICE, CL_WHOLE_DEVICES, CL_SHARED_DEVICE, CL_MIG_INSTANCE };

struct cl_device_state {
	size_t resource;
	cl_qty share, memory; /* in use: thousandths of the device, and of a byte */
	uint64_t slots;       /* MIG slots in use */
	bool busy;            /* something is on it */
};

struct cl_node_devices {
	cl_id node;
	size_t count; /* numbered devices */
	int64_t idle; /* devices with nothing on them, less the whole ones held without a number */
	struct cl_device_state at[CL_MAX_DEVICES];
};

enum cl_device_use cl_device_use(const struct cl_size *);
/*
 * A node's devices under every hold that meets the window, or under none if window is NULL. A node
 * that only counts its devices shows those of resource, or of its first kind for CL_NONE.
 */
void cl_node_devices(const cl_ledger *, cl_id node, cl_id resource, const struct cl_window *,
                     struct cl_node_devices *);
/* How many tasks of this size the devices can take. */
int32_t cl_device_room(const cl_ledger *, const struct cl_node_devices *, const struct cl_size *);
/* Whether a task that shares a device could go on this one. */
bool cl_device_takes(const cl_ledger *, const struct cl_node_devices *, size_t index,
                     const struct cl_size *);
/*
 * Takes a hold's tasks, as one hold or several, choosing the devices that the hold does not name:
 * the fullest device for a share, the tightest group for whole ones, and for MIG the slot that
 * leaves the most placements open.
 */
void cl_take_with_devices(cl_ledger *, const struct cl_hold *);

#endif
