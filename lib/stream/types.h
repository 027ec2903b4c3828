/* The types that key tables are made of. Each comment names the field's C type. */
#pragma once

#include "stream/keys.h"

/* About 31,700 years, so that thousands of times can be added without overflow. */
#define CL_MAX_TIME (INT64_C(1000000000000) * CL_SECOND)
#define CL_MAX_FACTOR 1000000
#define CL_MAX_INTEGER INT64_C(1000000000000000)

/* scalars.c */
extern const struct cl_type cl_ignored_type;  /* none */
extern const struct cl_type cl_name_type;     /* cl_sym, not empty */
extern const struct cl_type cl_string_type;   /* const char * */
extern const struct cl_type cl_integer_type;  /* 32 or 64 bits, from min to max */
extern const struct cl_type cl_flag_type;     /* bool or int32_t */
extern const struct cl_type cl_word_type;     /* 8 or 32 bits: an index into words */
extern const struct cl_type cl_quantity_type; /* cl_qty */
extern const struct cl_type cl_time_type;     /* cl_time */
extern const struct cl_type cl_duration_type; /* cl_time */
extern const struct cl_type cl_selector_type; /* const struct cl_selector *, never NULL if given */

/* A string, or a number or boolean as text, that lasts for this record. NULL after a failure. */
const char *cl_decode_text(struct cl_decoder *, const json_t *, const char *expected);
int cl_decode_quantity(struct cl_decoder *, const json_t *, unsigned key_flags, cl_qty *);
void cl_encode_quantity(struct cl_encoder *, const char *name, cl_qty);

/* maps.c */
extern const struct cl_type cl_amounts_type;   /* cl_amounts */
extern const struct cl_type cl_allowance_type; /* struct cl_allowance */
extern const struct cl_type cl_bytes_type;     /* cl_qty */
extern const struct cl_type cl_labels_type;    /* cl_labels, of strings */
extern const struct cl_type cl_scalars_type;   /* cl_labels, of strings, numbers and booleans */
extern const struct cl_type cl_slowdown_type;  /* a list of struct cl_slowdown */

/* nested.c */
extern const struct cl_type cl_group_type;   /* none: table's rows are fields of the same record */
extern const struct cl_type cl_object_type;  /* the struct of table */
extern const struct cl_type cl_pointer_type; /* a pointer to the struct of table */
extern const struct cl_type cl_list_type;    /* a CL_LIST of item; one item may stand alone */

/* For types that check more than these two do, but are written as they are. */
void cl_encode_object(struct cl_encoder *, const struct cl_key *, const void *field);
void cl_encode_list(struct cl_encoder *, const struct cl_key *, const void *field);

/* The start of an item that is a struct. */
#define CL_OBJECT(tag, rows) .type = &cl_object_type, .size = sizeof(struct tag), .table = &(rows)

/* The items of cl_syms. */
extern const struct cl_key cl_name_item;

/* node_keys.c: the items of a node's cl_taints. */
extern const struct cl_key cl_taint_item;

/* placement.c: const struct cl_placement *. A past one may name nodes that are gone. */
extern const struct cl_type cl_placement_type, cl_past_placement_type;

/* The "node" shorthand. */
int cl_decode_lone_node(struct cl_decoder *, const json_t *, int32_t tasks,
                        const struct cl_placement **);

/* pool_keys.c: a node's cl_device_pools, which add to its capacity, and one of them. */
extern const struct cl_type cl_device_pools_type;
extern const struct cl_key cl_device_pool_item;

/* claim_keys.c: the items of a job's "claims" and "volumes", and of a placement's "claims". */
extern const struct cl_key cl_claim_item, cl_volume_claim_item, cl_grant_item;
extern const struct cl_type cl_claims_type, cl_volume_claims_type;
extern const struct cl_type cl_resource_type; /* cl_id */

/* The rows of a job's table that need more than a line. */

/* constraint_keys.c: what a job asks for. */
extern const struct cl_key cl_selector_item, cl_preference_item, cl_affinity_item, cl_spread_item,
	cl_speed_item, cl_toleration_item, cl_toleration_limit_item, cl_port_item,
	cl_require_part_item;
extern const struct cl_key_table cl_device_request_table, cl_pod_table, cl_recur_table;

/* decision_keys.c: what happened to it. The field of the three types is the whole job. */
extern const struct cl_type cl_state_type, cl_job_placement_type, cl_job_node_type;
extern const struct cl_key cl_blocker_item, cl_eviction_item;
extern const struct cl_key_table cl_plan_table, cl_suspension_table, cl_observed_table;
