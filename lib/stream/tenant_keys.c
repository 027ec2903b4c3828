/* The keys of a tenant and of a limit. */
#include "stream/kinds.h"

enum { MAX_GROUP = 64 };

static int
decode_parent(struct cl_decoder *decoder, const struct cl_key *key, const json_t *value,
              void *field)
{
	cl_sym name = 0, own = ((const struct cl_tenant *)decoder->record->at[CL_OWN])->name;

	if (cl_name_type.decode(decoder, key, value, &name) < 0)
		return -1;
	/* The child is numbered first, as it comes first in the input. */
	cl_model_tenant(decoder->model, own);
	*(cl_id *)field = cl_model_tenant(decoder->model, name);
	cl_refer(decoder, CL_TO_PARENT, own, NULL);
	return 0;
}

static void
encode_parent(struct cl_encoder *encoder, const struct cl_key *key, const void *field)
{
	cl_name_type.encode(encoder, key, &encoder->model->tenants.at[*(const cl_id *)field].name);
}

static const struct cl_type parent_type = { .decode = decode_parent, .encode = encode_parent };

#define ALLOWANCE(tag, member) &cl_allowance_type, CL_FIELD(tag, quota.member), .flags = CL_CEILING

static const struct cl_flavor blank_flavor = { .quota = CL_BLANK_QUOTA };
static const struct cl_key topology_keys[] = {
	{ "name", &cl_name_type, CL_FIELD(cl_flavor, topology) },
	{ "levels", CL_NAMES(cl_flavor, levels) },
	{ "provisioned", &cl_flag_type, CL_FIELD(cl_flavor, provisioned) },
};
static const struct cl_key_table topology_table = { CL_KEYS(topology_keys) };
static const struct cl_key flavor_keys[] = {
	CL_NAME_KEY(cl_flavor),
	{ "nodes", &cl_selector_type, CL_FIELD(cl_flavor, nodes) },
	{ "quota", ALLOWANCE(cl_flavor, quota) },
	{ "borrow", ALLOWANCE(cl_flavor, borrow) },
	{ "lend", ALLOWANCE(cl_flavor, lend) },
	{ "group", &cl_integer_type, CL_FIELD(cl_flavor, group), .max = MAX_GROUP },
	{ "taints", &cl_list_type, CL_FIELD(cl_flavor, taints), .item = &cl_taint_item },
	{ "tolerate", &cl_list_type, CL_FIELD(cl_flavor, tolerate), .item = &cl_toleration_item },
	{ "topology", &cl_group_type, .table = &topology_table },
	{ "checks", CL_NAMES(cl_flavor, checks) },
};
static const struct cl_key_table flavor_table = { CL_KEYS(flavor_keys), CL_BLANK(blank_flavor) };
static const struct cl_key flavor_item = { CL_OBJECT(cl_flavor, flavor_table) };

static int
decode_flavors(struct cl_decoder *decoder, const struct cl_key *key, const json_t *value,
               void *field)
{
	const struct cl_tenant *tenant = decoder->record->at[CL_OWN];
	int64_t sizes[MAX_GROUP + 1] = { 0 }, ways = 1;

	if (cl_list_type.decode(decoder, key, value, field) < 0)
		return -1;
	CL_EACH (flavor, tenant->flavors)
		sizes[flavor->group]++;
	for (size_t i = 0; i < CL_COUNT(sizes); i++)
		if ((ways *= CL_MAX(sizes[i], 1)) > CL_MAX_JOINED_FLAVORS)
			return cl_decode_fail(
				decoder, "its groups combine in more than the limit of %d ways",
				CL_MAX_JOINED_FLAVORS);
	return 0;
}

static bool
same_flavors(const struct cl_key *key, const void *field, const void *other)
{
	return cl_list_type.same(key, field, other);
}

static void
encode_flavors(struct cl_encoder *encoder, const struct cl_key *key, const void *field)
{
	cl_list_type.encode(encoder, key, field);
}

static const struct cl_type flavors_type = { decode_flavors, same_flavors, encode_flavors };

static const struct cl_key search_keys[] = {
	{ "borrow_last", &cl_flag_type, CL_FIELD(cl_tenant, borrow_last) },
	{ "preempt_first", &cl_flag_type, CL_FIELD(cl_tenant, preempt_first) },
	{ "prefer_own", &cl_flag_type, CL_FIELD(cl_tenant, prefers_own) },
};
static const struct cl_key_table search_table = { CL_KEYS(search_keys) };

static const char *const policy_words[] = { "never", "lower", "any", "newer", NULL };
static const char *const fair_words[] = { "both", "final", "initial", NULL };
static const char *const keep_words[] = { "never", "within", "always", NULL };
static const struct cl_key preempt_keys[] = {
	{ "confined", &cl_flag_type, CL_FIELD(cl_tenant, confined) },
	{ "assumed", &cl_flag_type, CL_FIELD(cl_tenant, assumed) },
	{ "keep_min", &cl_word_type, CL_FIELD(cl_tenant, keep_min), .words = keep_words },
	{ "reclaimable", &cl_flag_type, CL_FIELD(cl_tenant, unreclaimable), .flags = CL_INVERTED },
	{ "guarantee", &cl_amounts_type, CL_FIELD(cl_tenant, guarantee), .flags = CL_CEILING },
	{ "within", &cl_word_type, CL_FIELD(cl_tenant, within), .words = policy_words },
	{ "reclaim", &cl_word_type, CL_FIELD(cl_tenant, reclaim), .words = policy_words },
	{ "fair", &cl_flag_type, CL_FIELD(cl_tenant, fair) },
	{ "fair_rule", &cl_word_type, CL_FIELD(cl_tenant, fair_rule), .words = fair_words },
	{ "borrow_over", &cl_integer_type, CL_FIELD(cl_tenant, borrow_over), .min = -CL_MAX_INTEGER,
	  .max = CL_MAX_INTEGER },
};
static const struct cl_key_table preempt_table = { CL_KEYS(preempt_keys) };

static const struct cl_key tenant_keys[] = {
	CL_NAME_KEY(cl_tenant),
	CL_KIND_KEY,
	{ "parent", &parent_type, CL_FIELD(cl_tenant, parent), .flags = CL_LATE },
	{ "weight", &cl_quantity_type, CL_FIELD(cl_tenant, weight), .max = UINT32_MAX },
	{ "quota", ALLOWANCE(cl_tenant, quota) },
	{ "borrow", ALLOWANCE(cl_tenant, borrow) },
	{ "lend", ALLOWANCE(cl_tenant, lend) },
	{ "flavors", &flavors_type, CL_FIELD(cl_tenant, flavors), .flags = CL_UNSHARED,
	  .item = &flavor_item },
	{ "listed_only", &cl_flag_type, CL_FIELD(cl_tenant, listed_only) },
	{ "fungibility", &cl_group_type, .table = &search_table },
	{ "preempt", &cl_group_type, .table = &preempt_table },
	{ "fifo", &cl_flag_type, CL_FIELD(cl_tenant, fifo) },
	{ "sized_for", &cl_integer_type, CL_FIELD(cl_tenant, sized_for), .max = INT32_MAX },
	{ "history", &cl_amounts_type, CL_FIELD(cl_tenant, history), .flags = CL_CEILING },
	{ "history_at", &cl_time_type, CL_FIELD(cl_tenant, history_at) },
	{ "unmodelled", CL_NAMES(cl_tenant, unmodelled) },
	{ "slurm", &cl_scalars_type, CL_FIELD(cl_tenant, slurm) },
};
const struct cl_key_table cl_tenant_table = { CL_KEYS(tenant_keys), CL_BLANK(cl_blank_tenant) };

#define CEILING(member) CL_FIELD(cl_limit, member), .flags = CL_CEILING

static const char *const exceed_words[] = { "wait", "reject", NULL };
static const struct cl_key limit_keys[] = {
	CL_NAME_KEY(cl_limit),
	CL_KIND_KEY,
	{ "match", &cl_selector_type, CL_FIELD(cl_limit, match) },
	{ "binds", &cl_selector_type, CL_FIELD(cl_limit, binds) },
	{ "per", CL_NAMES(cl_limit, per) },
	{ "nodes", &cl_selector_type, CL_FIELD(cl_limit, nodes) },
	{ "max", &cl_amounts_type, CEILING(max) },
	{ "max_per_job", &cl_amounts_type, CEILING(max_per_job) },
	{ "max_per_node", &cl_amounts_type, CEILING(max_per_node) },
	{ "min_per_job", &cl_amounts_type, CL_FIELD(cl_limit, min_per_job) },
	{ "max_hours", &cl_amounts_type, CEILING(max_hours) },
	{ "max_requested", &cl_amounts_type, CEILING(max_requested) },
	{ "max_running", &cl_integer_type, CEILING(max_running), .max = CL_MAX_INTEGER },
	{ "max_submitted", &cl_integer_type, CEILING(max_submitted), .max = CL_MAX_INTEGER },
	{ "max_time", &cl_duration_type, CEILING(max_time) },
	{ "on_exceed", &cl_word_type, CL_FIELD(cl_limit, rejects), .words = exceed_words },
	{ "unmodelled", CL_NAMES(cl_limit, unmodelled) },
	{ "slurm", &cl_scalars_type, CL_FIELD(cl_limit, slurm) },
};
const struct cl_key_table cl_limit_table = { CL_KEYS(limit_keys), CL_BLANK(cl_blank_limit) };
