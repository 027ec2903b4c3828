/*
 * The limits of each QoS and association, a record for each resource. Slurm uses the first that it
 * finds of a kind: the partition's QoS, the job's QoS, then the associations. The others still
 * count the job, so each record says in "binds" which jobs it can refuse.
 */
#include "base/json.h"
#include "import/slurm/keys.h"
#include "import/slurm/settings.h"

enum unit { JOBS, TIME, AMOUNTS, MINUTES, OTHER };

static const struct rule {
	int field;
	enum unit unit;
	const char *key;       /* of the record; NULL if there is none that can say it */
	const char *per;       /* in a QoS */
	const char *for_users; /* an association's name for it, if that is for each user apart */
	int also_replaced_by;  /* another field of a QoS that replaces the association's, or 0 */
} rules[] = {
	{ POLICY_GROUP_JOBS, JOBS, "max_running", NULL, NULL, 0 },
	{ POLICY_GROUP_SUBMIT, JOBS, "max_submitted", NULL, NULL, 0 },
	{ POLICY_GROUP_TRES, AMOUNTS, "max", NULL, NULL, 0 },
	{ POLICY_GROUP_RUN_MINUTES, MINUTES, "max_hours", NULL, NULL, 0 },
	{ POLICY_GROUP_MINUTES, MINUTES, "max_hours", NULL, NULL, 0 },
	{ POLICY_GROUP_WALL, TIME, NULL, NULL, NULL, 0 },
	{ POLICY_USER_JOBS, JOBS, "max_running", "@user", "MaxJobs", POLICY_ACCOUNT_JOBS },
	{ POLICY_USER_SUBMIT, JOBS, "max_submitted", "@user", "MaxSubmit", POLICY_ACCOUNT_SUBMIT },
	{ POLICY_USER_TRES, AMOUNTS, "max", "@user", NULL, 0 },
	{ POLICY_USER_RUN_MINUTES, MINUTES, "max_hours", "@user", NULL, 0 },
	{ POLICY_ACCOUNT_JOBS, JOBS, "max_running", "account", NULL, 0 },
	{ POLICY_ACCOUNT_SUBMIT, JOBS, "max_submitted", "account", NULL, 0 },
	{ POLICY_ACCOUNT_TRES, AMOUNTS, "max", "account", NULL, 0 },
	{ POLICY_ACCOUNT_RUN_MINUTES, MINUTES, "max_hours", "account", NULL, 0 },
	{ POLICY_JOB_TRES, AMOUNTS, "max_per_job", NULL, "MaxTRES", 0 },
	{ POLICY_JOB_MINUTES, MINUTES, "max_hours", "@name", "MaxTRESMins", 0 },
	{ POLICY_JOB_WALL, TIME, "max_time", NULL, "MaxWall", 0 },
	{ POLICY_NODE_TRES, AMOUNTS, "max_per_node", NULL, "MaxTRESPerNode", 0 },
	{ POLICY_MIN_TRES, AMOUNTS, "min_per_job", NULL, NULL, 0 },
	{ POLICY_USAGE_THRESHOLD, OTHER, NULL, NULL, NULL, 0 },
	{ POLICY_RESERVE_PRIORITY, OTHER, NULL, NULL, NULL, 0 },
};

/* One rule of one QoS or association. */
struct limit {
	struct slurm_dump *dump;
	struct slurm_row *row;
	const struct rule *rule;
	const char *value;
	struct cl_text match;
	int height; /* of an association: lower ones are checked first */
	const struct slurm_row
		*factor_qos;    /* the QoS whose LimitFactor this record is for, or NULL */
	const char *unmodelled; /* what the record leaves out of the rule, or NULL */
};

static const char *
limit_name(const struct limit *limit)
{
	return limit->row->kind == SLURM_ASSOCIATION && limit->rule->for_users
	               ? limit->rule->for_users
	               : slurm_field_name(SLURM_QOS, limit->rule->field);
}

/* Whether the QoS has a limit that takes the place of this one. qos may be NULL. */
static bool
replaces(const struct slurm_row *qos, const struct limit *limit, cl_id resource)
{
	const struct rule *rule = limit->rule;
	cl_amounts amounts = { 0 };

	if (qos == limit->row)
		return false;
	if (resource == CL_NONE)
		return slurm_get(qos, rule->field) ||
		       (limit->row->kind == SLURM_ASSOCIATION && rule->also_replaced_by &&
		        slurm_get(qos, rule->also_replaced_by));
	slurm_tres(slurm_get(qos, rule->field), &amounts);
	return cl_amount_or(amounts, resource, CL_UNSET) != CL_UNSET;
}

/* What the QoS multiplies an association's limit by, or 0 if it leaves it alone. */
static double
factor_of(const struct slurm_row *qos, const struct limit *limit)
{
	double factor = cl_slurm_number(slurm_get(qos, POLICY_LIMIT_FACTOR), 0);
	bool scales =
		limit->row->kind == SLURM_ASSOCIATION &&
		(limit->rule->field == POLICY_GROUP_TRES || limit->rule->field == POLICY_JOB_TRES);

	return scales && factor > 0 && factor != 1 && factor < INT32_MAX ? factor : 0;
}

static void
write_binds(const struct limit *limit, cl_id resource, struct cl_text *json)
{
	const struct slurm_dump *dump = limit->dump;
	bool of_qos = limit->row->kind == SLURM_QOS;
	slurm_names by_job = { 0 }, by_partition = { 0 };
	struct cl_text binds = { 0 };

	CL_EACH (qos, dump->rows[SLURM_QOS])
		if (((!of_qos || slurm_has_flag(*qos, "OverPartQOS")) &&
		     replaces(*qos, limit, resource)) ||
		    (resource != CL_NONE && factor_of(*qos, limit) > 0))
			CL_PUSH(by_job, (*qos)->key);
	CL_EACH (partition, dump->rows[SLURM_PARTITION])
		if (!(of_qos && slurm_has_flag(limit->row, "OverPartQOS")) &&
		    replaces(slurm_find(dump, SLURM_QOS, (*partition)->field[PARTITION_QOS]), limit,
		             resource))
			CL_PUSH(by_partition, (*partition)->key);
	if (limit->factor_qos)
		slurm_select_one(&binds, "qos", limit->factor_qos->key);
	else
		slurm_select(&binds, "qos", false, &by_job);
	slurm_select(&binds, "partition", false, &by_partition);
	/* Slurm has accepted the jobs that it lists, whatever the limit is now. */
	if (limit->rule->key && strcmp(limit->rule->key, "max_submitted") == 0)
		slurm_select_one(&binds, "sbatch", 0);
	if (binds.count > 0)
		cl_json_string(json, "binds", binds.at);
	cl_text_free(&binds);
	CL_VEC_FREE(by_job);
	CL_VEC_FREE(by_partition);
}

static void
write_per(const struct limit *limit, struct cl_text *json)
{
	const struct rule *rule = limit->rule;

	if (!rule->per || !rule->key)
		return;
	cl_json_array(json, "per");
	if (limit->row->kind == SLURM_ASSOCIATION && rule->unit == JOBS)
		cl_json_string(json, NULL, "@tenant");
	cl_json_string(json, NULL, rule->per);
	cl_json_array_end(json);
}

/* amount is CL_UNSET if the record cannot say the limit. resource may be CL_NONE. */
static int
emit_limit(const struct limit *limit, cl_id resource, cl_qty amount, struct cl_error *err)
{
	const char *key = limit->rule->key;
	bool of_qos = limit->row->kind == SLURM_QOS;
	struct cl_text json = { 0 }, name = { 0 };

	cl_text_printf(&name, "%s/%s/%s", of_qos ? "qos" : "account", cl_name(limit->row->key),
	               limit_name(limit));
	if (resource != CL_NONE)
		cl_text_printf(&name, "/%s", cl_resource_name(resource));
	if (limit->factor_qos)
		cl_text_printf(&name, "/%s", cl_name(limit->factor_qos->key));
	cl_write_start(&json, "limit", cl_intern(name.at));
	cl_text_free(&name);
	cl_json_string(&json, "match", limit->match.at);
	write_binds(limit, resource, &json);
	write_per(limit, &json);
	if (amount == CL_UNSET || limit->unmodelled)
		cl_write_unmodelled(&json, cl_internf("%s=%s%s%s", limit_name(limit), limit->value,
		                                      limit->unmodelled ? ": " : "",
		                                      limit->unmodelled ? limit->unmodelled : ""));
	if (amount != CL_UNSET && resource == CL_NONE)
		cl_json_thousandths(&json, key, amount);
	else if (amount != CL_UNSET) {
		cl_write_amount(&json, key, cl_resource_name(resource), amount);
	}
	if (key && (strcmp(key, "max_submitted") == 0 ||
	            (of_qos && slurm_has_flag(limit->row, "DenyOnLimit") &&
	             (strstr(key, "_per_") || strcmp(key, "max_time") == 0))))
		cl_json_string(&json, "on_exceed", "reject");
	cl_json_object(&json, "slurm");
	cl_json_string(&json, "limit", limit_name(limit));
	if (of_qos)
		cl_json_string(&json, "qos", cl_name(limit->row->key));
	else
		cl_json_integer(&json, "height", limit->height);
	cl_json_object_end(&json);
	return slurm_emit(limit->dump, &json, limit->row->origin, err);
}

/* The minutes of the resource that sshare shows as used, or CL_UNSET. */
static cl_qty
minutes_used(const struct slurm_row *row, size_t resource)
{
	cl_amounts used = { 0 };
	int64_t seconds;

	if (slurm_get(row, POLICY_USED_MINUTES) &&
	    slurm_tres(slurm_get(row, POLICY_USED_MINUTES), &used))
		return cl_amount_or(used, resource, 0);
	if (strcmp(cl_resource_name(resource), "billing") == 0 &&
	    slurm_count(cl_name(row->field[POLICY_USAGE]), &seconds))
		return (cl_qty)CL_MIN((cl_sum)seconds / 60 * CL_UNIT, CL_UNLIMITED);
	return CL_UNSET;
}

/*
 * What GrpTRESMins leaves for running and starting jobs. Unless enforcement is "safe", it holds
 * no job back until it is spent, and CL_UNSET says so.
 */
static cl_qty
budget_left(struct limit *limit, const struct cl_amount *budget)
{
	const char *enforce = slurm_config(limit->dump, CONFIG_ENFORCE);
	cl_qty used = minutes_used(limit->row, budget->resource);
	cl_qty left = CL_MAX(budget->value - CL_MAX(used, 0), 0);

	limit->unmodelled =
		used != CL_UNSET ? "use from now on is not charged to it"
		: limit->row->kind == SLURM_QOS
			? "its past use is unknown"
			: "its past use is unknown; add: sshare -a -P -o Account,User,GrpTRESRaw";
	return left == 0 || cl_slurm_item(enforce, "safe") || cl_slurm_item(enforce, "all")
	               ? left
	               : CL_UNSET;
}

/* What the factors of any QoS do to the limit that its records cannot say, or NULL. */
static const char *
unmodelled_factor(const struct limit *limit)
{
	const struct slurm_dump *dump = limit->dump;

	CL_EACH (qos, dump->rows[SLURM_QOS])
		if (limit->rule->unit == MINUTES &&
		    cl_slurm_number(slurm_get(*qos, POLICY_USAGE_FACTOR), 1) != 1)
			return "minutes are not scaled by the UsageFactor of a QoS";
	CL_EACH (partition, dump->rows[SLURM_PARTITION])
		if (factor_of(slurm_find(dump, SLURM_QOS, (*partition)->field[PARTITION_QOS]),
		              limit) > 0)
			return "it is not scaled by the LimitFactor of a partition's QoS";
	return NULL;
}

/* One record, and another for each QoS whose LimitFactor changes it. */
static int
emit_amount(struct limit limit, const struct cl_amount *amount, struct cl_error *err)
{
	cl_id resource = (cl_id)amount->resource;
	cl_qty value = amount->value, unit = resource == CL_MEMORY ? SLURM_MIB : CL_UNIT;

	limit.unmodelled = unmodelled_factor(&limit);
	if (limit.rule->field == POLICY_GROUP_MINUTES)
		value = budget_left(&limit, amount);
	if (limit.rule->unit == MINUTES && value != CL_UNSET)
		value = (value + 59) / 60;
	if (limit.rule->field == POLICY_NODE_TRES && slurm_is_charge(resource))
		value = CL_UNSET;
	if (emit_limit(&limit, resource, value, err) < 0)
		return -1;
	CL_EACH (qos, limit.dump->rows[SLURM_QOS]) {
		cl_sum whole = value / unit;

		if (factor_of(*qos, &limit) == 0 || replaces(*qos, &limit, resource))
			continue;
		limit.factor_qos = *qos;
		whole = (cl_sum)((double)whole * factor_of(*qos, &limit));
		if (emit_limit(&limit, resource, (cl_qty)CL_MIN(whole * unit, CL_UNLIMITED), err) <
		    0)
			return -1;
	}
	return 0;
}

static int
emit_rule(struct limit *limit, struct cl_error *err)
{
	const struct rule *rule = limit->rule;
	cl_amounts amounts = { 0 };
	int64_t value = 0;
	bool good = rule->unit == JOBS ? slurm_count(limit->value, &value)
	            : rule->unit == TIME
	                    ? slurm_duration(limit->value, &value)
	                    : rule->unit == OTHER || slurm_tres(limit->value, &amounts);

	if (slurm_is_unlimited(limit->value) ||
	    (rule->field == POLICY_USAGE_THRESHOLD &&
	     !slurm_has_flag(limit->row, "EnforceUsageThreshold")))
		return 0;
	if (!good && slurm_get(limit->row, rule->field))
		slurm_skip_row(limit->dump, limit->row, slurm_unreadable(limit->row, rule->field));
	if (rule->unit == AMOUNTS && slurm_has_flag(limit->row, "Relative"))
		limit->unmodelled = "its amounts are percentages";
	if (!good || !rule->key || limit->unmodelled)
		return emit_limit(limit, CL_NONE, CL_UNSET, err);
	if (rule->unit <= TIME)
		return emit_limit(limit, CL_NONE, rule->unit == JOBS ? value * CL_UNIT : value,
		                  err);
	CL_EACH (amount, amounts)
		if (amount->value != CL_UNLIMITED && emit_amount(*limit, amount, err) < 0)
			return -1;
	return 0;
}

static void
list_accounts(const struct slurm_association *account, slurm_names *names)
{
	CL_PUSH(*names, account->row->key);
	for (const struct slurm_association *child = account->first_child; child;
	     child = child->next_sibling)
		if (!child->is_user)
			list_accounts(child, names);
}

/* An account's record for a limit on each user serves the users who inherit it. */
static bool
inherits(const struct slurm_association *user, int field)
{
	return slurm_inherited(user, field) == slurm_inherited(user->parent, field);
}

static void
match_association(const struct slurm_association *own, struct limit *limit)
{
	slurm_names names = { 0 };

	limit->height = own->is_user || limit->rule->for_users ? 0 : SLURM_MAX_DEPTH - own->depth;
	if (own->is_user)
		slurm_select_one(&limit->match, "@tenant", own->row->key);
	else if (limit->rule->for_users) {
		for (const struct slurm_association *child = own->first_child; child;
		     child = child->next_sibling)
			if (child->is_user && !inherits(child, limit->rule->field))
				CL_PUSH(names, child->row->key);
		slurm_select_one(&limit->match, "account", own->row->key);
		slurm_select(&limit->match, "@tenant", false, &names);
	} else {
		list_accounts(own, &names);
		slurm_select(&limit->match, "account", true, &names);
	}
	CL_VEC_FREE(names);
}

/* association is NULL for a QoS. */
static int
emit_rules(struct slurm_dump *dump, struct slurm_row *row,
           const struct slurm_association *association, struct cl_error *err)
{
	int status = 0;

	for (size_t i = 0; i < CL_COUNT(rules) && status == 0; i++) {
		struct limit limit = { .dump = dump,
			               .row = row,
			               .rule = &rules[i],
			               .value = slurm_get(row, rules[i].field) };

		if (association && rules[i].for_users)
			limit.value = association->is_user && inherits(association, rules[i].field)
			                      ? NULL
			                      : slurm_inherited(association, rules[i].field);
		if (!limit.value)
			continue;
		if (association)
			match_association(association, &limit);
		else
			slurm_select_one(&limit.match,
			                 cl_name(cl_slurm_label("qos", cl_name(row->key))), 0);
		status = emit_rule(&limit, err);
		cl_text_free(&limit.match);
	}
	return status;
}

/* Without the configuration, limits are taken to be in force. */
static bool
enforces_limits(const struct slurm_dump *dump)
{
	const struct slurm_row *config = slurm_find(dump, SLURM_CONFIG, 0);
	const char *enforce = slurm_get(config, CONFIG_ENFORCE);

	return !config || !config->field[CONFIG_ENFORCE] || cl_slurm_item(enforce, "limits") ||
	       cl_slurm_item(enforce, "safe") || cl_slurm_item(enforce, "all");
}

int
slurm_emit_policies(struct slurm_dump *dump, struct cl_error *err)
{
	slurm_associations all = slurm_link_associations(dump);
	int status = slurm_emit_tenants(dump, &all, err);

	if (enforces_limits(dump)) {
		CL_EACH (row, dump->rows[SLURM_QOS])
			status = status < 0 ? status : emit_rules(dump, *row, NULL, err);
		CL_EACH (association, all)
			status = status < 0 ? status
			                    : emit_rules(dump, association->row, association, err);
	} else if (all.count + dump->rows[SLURM_QOS].count > 0)
		cl_warn(dump->import->notes,
		        "AccountingStorageEnforce lacks \"limits\", so the limits of QoS and "
		        "associations are left out");
	status = status < 0 ? status : slurm_emit_partition_limits(dump, &all, err);
	CL_VEC_FREE(all);
	return status;
}
