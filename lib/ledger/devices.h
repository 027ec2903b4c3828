/* What is in use on each device of a node. */
#ifndef CL_LEDGER_DEVICES_H
#define CL_LEDGER_DEVICES_H

#include "ledger/ledger.h"
#include "ledger/mig.h"

/* How a size uses devices. */
enum cl_device_use { CL_NO_DEVICE, CL_WHOLE_DEVICES, CL_SHARED_DEVICE, CL_MIG_INSTANCE };

struct cl_device_state {
	size_t resource;
	cl_qty share, memory; /* in use: thousandths of the device, and of a byte */
	struct cl_mig_state mig;
	bool busy; /* something is on it */
};

struct cl_node_devices {
	cl_id node, resource;
	bool described; /* they are those of the node's "devices" */
	size_t count;   /* numbered devices */
	int64_t idle; /* devices with nothing on them, less the whole ones held without a number */
	struct cl_device_state at[CL_MAX_DEVICES];
};

enum cl_device_use cl_device_use_of(const struct cl_size *);

static inline enum cl_device_use
cl_device_use(const struct cl_size *size)
{
	bool plain =
		size->device_resource == CL_NONE && !size->device_memory && !size->device_profile;

	return plain ? CL_NO_DEVICE : cl_device_use_of(size);
}

/*
 * A node's devices under every hold that meets the window, or under none if window is NULL. A node
 * that only counts its devices shows those of resource, or of its first kind for CL_NONE.
 */
void cl_node_devices(const cl_ledger *, cl_id node, cl_id resource, const struct cl_window *,
                     struct cl_node_devices *);

/* The node's record of one of these devices, or NULL if it only counts them. */
static inline const struct cl_device *
cl_device_at(const cl_ledger *ledger, const struct cl_node_devices *view, size_t index)
{
	return view->described ? &cl_node_at(ledger, view->node)->devices.at[index] : NULL;
}

/* How many tasks of this size the devices can take. */
int32_t cl_device_room(const cl_ledger *, const struct cl_node_devices *, const struct cl_size *);
/* The same under the holds that are not planned. It remembers each node's last answer. */
int32_t cl_device_room_now(cl_ledger *, cl_id node, const struct cl_size *);
/* Quick, for a task that takes a part of a device now. Only a no is certain. */
bool cl_devices_may_take(cl_ledger *, cl_id node, const struct cl_size *);
/* Clears the nodes for which that says no. */
void cl_drop_full_devices(cl_ledger *, const struct cl_size *, uint64_t *nodes);
/* Whether a task that shares a device could go on this one. */
bool cl_device_takes(const cl_ledger *, const struct cl_node_devices *, size_t index,
                     const struct cl_size *);
/*
 * Takes a hold's tasks, as one hold or several, choosing the devices that the hold does not name:
 * the fullest device for a share, the tightest group for whole ones, and for MIG the slot that
 * leaves the most placements open.
 */
void cl_take_with_devices(cl_ledger *, const struct cl_hold *);

/* Whether the devices and slot that a hold names can take it. */
bool cl_devices_are_free(const cl_ledger *, const struct cl_hold *);
/* Those of a hold's devices that stay with it when it shrinks to this many tasks. */
uint64_t cl_devices_kept(const struct cl_size *, uint64_t devices, int32_t tasks);

#endif
