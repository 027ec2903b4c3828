/* The tree of accounts and their users. */
#include "base/json.h"
#include "import/slurm/keys.h"
#include "import/slurm/settings.h"

static cl_sym
parent_name(const struct slurm_dump *dump, const struct slurm_row *row)
{
	cl_sym root = cl_intern("root");

	if (slurm_get(row, POLICY_USER))
		return row->field[SLURM_NAME];
	if (slurm_get(row, POLICY_PARENT))
		return row->field[POLICY_PARENT];
	return row->key != root && slurm_find(dump, SLURM_ASSOCIATION, root) ? root : 0;
}

/* Plain sacctmgr output shows no parents, so an account with no users may have had accounts. */
static void
warn_if_flat(struct slurm_dump *dump, const slurm_associations *all)
{
	static const char message[] =
		"the input does not show the accounts' parents, so all are put "
		"under root; run: sacctmgr -P show assoc tree";
	bool has_parents = false, has_empty = false, has_limits = false;

	CL_EACH (each, *all) {
		has_parents |= slurm_get(each->row, POLICY_PARENT) != NULL;
		has_empty |= !each->is_user && !each->first_child;
		for (int field = POLICY_GROUP_JOBS; field <= POLICY_MIN_TRES; field++)
			has_limits |=
				!each->is_user && !each->first_child && slurm_get(each->row, field);
	}
	/* The limits of such an account would bind the accounts under it. */
	if (has_empty && !has_parents && has_limits)
		cl_import_lose(dump->import, (struct cl_origin){ 0 }, message);
	else if (has_empty && !has_parents)
		cl_warn(dump->import->notes, "%s", message);
}

slurm_associations
slurm_link_associations(struct slurm_dump *dump)
{
	slurm_associations all = { 0 };

	CL_EXTEND(all, dump->rows[SLURM_ASSOCIATION].count);
	for (size_t i = 0; i < all.count; i++) {
		struct slurm_association *own = &all.at[i];

		own->row = dump->rows[SLURM_ASSOCIATION].at[i];
		own->is_user = slurm_get(own->row, POLICY_USER);
		own->parent_name = parent_name(dump, own->row);

		const uint64_t *index =
			cl_map_get(&dump->by_key, cl_pair(SLURM_ASSOCIATION, own->parent_name));

		own->parent = index ? &all.at[*index - 1] : NULL;
	}
	for (size_t i = all.count; i-- > 0;) {
		struct slurm_association *own = &all.at[i];

		for (const struct slurm_association *up = own->parent;
		     up && own->depth < SLURM_MAX_DEPTH; up = up->parent)
			own->depth++;
		if (own->depth == SLURM_MAX_DEPTH) {
			slurm_flag(dump, own->row,
			           "the account's parents form a cycle, or are more than 64 deep");
			*own = (struct slurm_association){ .row = own->row,
				                           .first_child = own->first_child,
				                           .is_user = own->is_user };
		}
		if (own->parent) {
			own->next_sibling = own->parent->first_child;
			own->parent->first_child = own;
		}
	}
	warn_if_flat(dump, &all);
	return all;
}

const char *
slurm_inherited(const struct slurm_association *association, int field)
{
	for (; association; association = association->parent)
		if (slurm_get(association->row, field))
			return slurm_get(association->row, field);
	return NULL;
}

/* sshare counts an account's members in its usage, and cuts each figure to a whole number. */
static int64_t
own_usage(struct slurm_dump *dump, const struct slurm_association *association)
{
	const char *text = slurm_get(association->row, POLICY_USAGE);
	int64_t usage = 0, members = 0;

	if (text && !slurm_count(text, &usage)) {
		slurm_flag(dump, association->row,
		           slurm_unreadable(association->row, POLICY_USAGE));
		return 0;
	}
	for (const struct slurm_association *child = association->first_child; child && usage > 0;
	     child = child->next_sibling) {
		int64_t below = 0;

		if (slurm_count(cl_name(child->row->field[POLICY_USAGE]), &below))
			usage -= below;
		members++;
	}
	return usage > members ? usage : 0;
}

static void
write_shares(struct slurm_dump *dump, struct slurm_row *row, struct cl_text *json, cl_labels *slurm)
{
	const char *text = slurm_get(row, POLICY_SHARES);
	int64_t shares = 1;

	/* The JSON spells "parent" as the largest number. */
	if (text && (strcmp(text, "parent") == 0 || strcmp(text, "2147483647") == 0))
		slurm_label(slurm, "shares", "parent");
	else if (text && !slurm_count(text, &shares))
		slurm_flag(dump, row, slurm_unreadable(row, POLICY_SHARES));
	else if (shares == 0) {
		slurm_label(slurm, "shares", "0");
		cl_json_thousandths(json, "weight", 1);
	} else if (shares != 1)
		cl_json_integer(json, "weight", shares);
}

static cl_labels
submission_labels(const struct slurm_association *association)
{
	const struct slurm_row *row = association->row;
	const char *qos = slurm_inherited(association, POLICY_QOS),
		   *usual = slurm_inherited(association, POLICY_DEFAULT_QOS);
	cl_labels slurm = { 0 };

	slurm_label(&slurm, "user", "%s", slurm_get(row, POLICY_USER));
	if (slurm_is_yes(slurm_get(row, POLICY_IS_DEFAULT)) ||
	    row->field[POLICY_DEFAULT_ACCOUNT] == row->field[SLURM_NAME])
		slurm_label(&slurm, "default", "true");
	/* A list with a plus was cut, or only changes its parent's. */
	if (qos && !strchr(qos, '+'))
		slurm_label(&slurm, "qos", "%s", qos);
	if (usual)
		slurm_label(&slurm, "default_qos", "%s", usual);
	return slurm;
}

/* Which jobs they bind depends on the limits of each QoS, which a what-if may change. */
static void
keep_limits(const struct slurm_row *row, cl_labels *slurm)
{
	for (int field = POLICY_USAGE; field <= POLICY_USED_MINUTES; field++) {
		bool is_use = field == POLICY_USAGE || field == POLICY_USED_MINUTES;

		if (slurm_get(row, field) && (is_use ? slurm_get(row, POLICY_GROUP_MINUTES) != NULL
		                                     : field >= POLICY_GROUP_JOBS))
			slurm_label(slurm, slurm_field_name(SLURM_ASSOCIATION, field), "%s",
			            slurm_get(row, field));
	}
}

int
slurm_emit_tenants(struct slurm_dump *dump, const slurm_associations *all, struct cl_error *err)
{
	CL_EACH (association, *all) {
		struct slurm_row *row = association->row;
		cl_labels slurm =
			association->is_user ? submission_labels(association) : (cl_labels){ 0 };
		const char *priority = slurm_inherited(association, POLICY_PRIORITY);
		int64_t usage = own_usage(dump, association);
		struct cl_text json = { 0 };

		cl_write_start(&json, "tenant", row->key);
		if (association->parent_name)
			cl_json_string(&json, "parent", cl_name(association->parent_name));
		write_shares(dump, row, &json, &slurm);
		if (usage > 0) {
			cl_json_object(&json, "history");
			cl_json_integer(&json, "billing", usage);
			cl_json_object_end(&json);
		}
		if (cl_slurm_number(priority, 0) > 0)
			slurm_label(&slurm, "priority", "%s", priority);
		if (!association->is_user && !association->first_child)
			slurm_label(&slurm, "no_users", "true");
		keep_limits(row, &slurm);
		cl_json_labels(&json, "slurm", slurm);
		if (slurm_emit(dump, &json, row->origin, err) < 0)
			return -1;
	}
	return 0;
}
