/* The rows of a job's table that need more than a line. */
#ifndef CL_STREAM_JOB_KEYS_H
#define CL_STREAM_JOB_KEYS_H

#include "stream/kinds.h"

/* term_keys.c: what a job asks for. */
extern const struct cl_key cl_selector_item, cl_preference_item, cl_affinity_item, cl_spread_item,
	cl_speed_item, cl_toleration_item, cl_port_item;
extern const struct cl_key_table cl_device_request_table, cl_pod_table, cl_recur_table;

/* decision_keys.c: what happened to it. The field of the three types is the whole job. */
extern const struct cl_type cl_state_type, cl_job_placement_type, cl_job_node_type;
extern const struct cl_key cl_blocker_item, cl_eviction_item;
extern const struct cl_key_table cl_plan_table, cl_observed_table;

#endif
