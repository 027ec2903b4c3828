/* The kinds of record, each with its key table. */
#pragma once

#include "stream/types.h"

/* Rows that several tables have. */
#define CL_NAME_KEY(tag)                                                                           \
	{                                                                                          \
		"name", &cl_name_type, CL_FIELD(tag, name), .flags = CL_REQUIRED                   \
	}
#define CL_KIND_KEY                                                                                \
	{                                                                                          \
		.name = "kind", .type = &cl_ignored_type                                           \
	}
#define CL_NAMES(tag, member) &cl_list_type, CL_FIELD(tag, member), .item = &cl_name_item

extern const struct cl_key_table cl_cluster_table, cl_node_table, cl_job_table, cl_gang_table,
	cl_tenant_table, cl_limit_table, cl_reservation_table, cl_budget_table, cl_controller_table,
	cl_offer_table, cl_node_pool_table, cl_event_table, cl_mig_model_table, cl_summary_table;
extern const struct cl_key_table cl_profile_table, cl_device_pool_table, cl_volume_table;

/* "copies", which goes to the decoder and is never written. */
extern const struct cl_type cl_copies_type;

/* Room for a record of any kind. */
union cl_record {
	struct cl_cluster cluster;
	struct cl_node node;
	struct cl_job job;
	struct cl_gang gang;
	struct cl_tenant tenant;
	struct cl_limit limit;
	struct cl_reservation reservation;
	struct cl_budget budget;
	struct cl_controller controller;
	struct cl_offer offer;
	struct cl_node_pool node_pool;
	struct cl_scheduler_profile profile;
	struct cl_event event;
	struct cl_mig_model mig_model;
	struct cl_device_pool device_pool;
	struct cl_volume volume;
	struct cl_summary summary;
};

const char *cl_kind_name(enum cl_kind);
/* CL_KINDS if it is none of ours. */
enum cl_kind cl_kind_named(const char *name);
const struct cl_key_table *cl_kind_table(enum cl_kind);
struct cl_parts cl_record_parts(enum cl_kind, const void *record);
struct cl_parts cl_blank_parts(enum cl_kind);

/* Decodes and checks one record, which is not added to the model. */
int cl_decode_record(struct cl_decoder *, enum cl_kind, const json_t *, union cl_record *,
                     cl_key_set *seen);
/* The whole record as one object. */
void cl_encode_record(struct cl_encoder *, enum cl_kind, const void *record);
/* The same, left open for further members. */
void cl_encode_record_start(struct cl_encoder *, enum cl_kind, const void *record);

/* What the keys of a record must satisfy together. */
int cl_check_job(struct cl_decoder *, const struct cl_job *);
int cl_check_mig_model(struct cl_decoder *, const struct cl_mig_model *);
int cl_check_profile(struct cl_decoder *, const struct cl_scheduler_profile *);
int cl_check_device_pool(struct cl_decoder *, const struct cl_device_pool *, bool is_own);
int cl_check_event(struct cl_decoder *, const struct cl_event *);
int cl_check_reservation(struct cl_decoder *, const struct cl_reservation *);
