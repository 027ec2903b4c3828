/* What is in use on each device of a node. */
#pragma once

#include "ledger/ledger.h"

/* Profiles past this many in a model are bound by slots and compute, but not by their max. */
enum { CL_COUNTED_PROFILES = 20 };

/* Zeroed, it is an empty device. */
struct cl_mig_state {
	uint64_t slots;
	int32_t compute;
	uint8_t copies[CL_COUNTED_PROFILES]; /* by the index of the profile */
};

void cl_mig_add(struct cl_mig_state *, const struct cl_mig_model *, cl_sym profile, int slot);
bool cl_mig_fits(const struct cl_mig_state *, const struct cl_mig_model *, cl_sym profile,
                 int slot);
/* How many more instances of the profile fit. */
int cl_mig_max_tasks(const struct cl_mig_state *, const struct cl_mig_model *, cl_sym profile);
/* The slot that leaves the most placements open, or -1; *lost is how many it closes. */
int cl_mig_best_slot(const struct cl_mig_state *, const struct cl_mig_model *, cl_sym profile,
                     int *lost);

/* How a request uses devices. */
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

enum cl_device_use cl_device_use_of(const struct cl_request *);

static inline enum cl_device_use
cl_device_use(const struct cl_request *request)
{
	bool plain = request->device_resource == CL_NONE && !request->device_memory &&
	             !request->device_profile;

	return plain ? CL_NO_DEVICE : cl_device_use_of(request);
}

/*
 * A node's devices under every allocation that meets the window, or under none if window is NULL. A
 * node that only counts its devices shows those of resource, or of its first kind for CL_NONE.
 */
void cl_node_devices(const cl_ledger *, cl_id node, cl_id resource, const struct cl_window *,
                     struct cl_node_devices *);

/* The node's record of one of these devices, or NULL if it only counts them. */
static inline const struct cl_device *
cl_device_at(const cl_ledger *ledger, const struct cl_node_devices *view, size_t index)
{
	return view->described ? &cl_node_at(ledger, view->node)->devices.at[index] : NULL;
}

/* How many tasks of this request the devices can take. */
int32_t cl_device_max_tasks(const cl_ledger *, const struct cl_node_devices *,
                            const struct cl_request *);
/* The same under the allocations that are not planned. It remembers each node's last answer. */
int32_t cl_device_max_tasks_now(cl_ledger *, cl_id node, const struct cl_request *);
/* Quick, for a task that takes a part of a device now. Only a no is certain. */
bool cl_devices_may_take(cl_ledger *, cl_id node, const struct cl_request *);
/* Clears the nodes for which that says no. */
void cl_drop_full_devices(cl_ledger *, const struct cl_request *, uint64_t *nodes);
/* Whether a task that shares a device could go on this one. */
bool cl_device_takes(const cl_ledger *, const struct cl_node_devices *, size_t index,
                     const struct cl_request *);
/*
 * Takes an allocation's tasks, as one allocation or several, choosing the devices that the
 * allocation does not name: the fullest device for a share, the tightest group for whole ones, and
 * for MIG the slot that leaves the most placements open. Likewise for its claims.
 */
void cl_take_with_devices(cl_ledger *, const struct cl_alloc *);

/* Whether the devices, slot and grants that an allocation names can take it. */
bool cl_devices_are_free(cl_ledger *, const struct cl_alloc *);
/* Those of an allocation's devices that stay with it when it shrinks to this many tasks. */
uint64_t cl_devices_kept(const struct cl_request *, uint64_t devices, int32_t tasks);
