/* Lists of licenses and of QoS, of which Slurm gives a job whichever lets it start. */
#include "import/slurm/keys.h"
#include "import/slurm/machine.h"

static bool
is_free(const struct slurm_dump *dump, const char *license)
{
	cl_sym name = cl_intern_bytes(license, strcspn(license, ":*="));
	const char *left = slurm_get(slurm_find(dump, SLURM_LICENSE, name), LICENSE_FREE);
	cl_amounts asked = { 0 };

	return slurm_licenses(license, &asked) &&
	       CL_ALL(amount, asked, (double)amount->value <= cl_slurm_number(left, 0) * CL_UNIT);
}

void
slurm_note_alternatives(struct slurm_request *request, const char *list)
{
	if (!list || !strchr(list, '|'))
		return;
	slurm_label(&request->slurm, "licenses", "%s", list);
	slurm_unmodelled(request, "Licenses=%s: only one of them is tried", list);
}

static bool
exists(const struct cl_model *model, const struct cl_amount *wish)
{
	cl_id id = cl_model_find(model, CL_KIND_LIMIT, cl_intern(cl_resource_name(wish->resource)));

	return id != CL_NONE &&
	       wish->value <= cl_slurm_license_total(&model->limits.at[id], wish->resource);
}

bool
slurm_licenses_exist(const struct cl_model *model, const char *list)
{
	double version = cl_slurm_number(cl_slurm_text(model->cluster.slurm, "SLURM_VERSION"), 26);
	bool are_known = CL_ANY(limit, model->limits,
	                        cl_slurm_item(cl_slurm_text(limit->slurm, "limit"), "Licenses"));

	if (list && strchr(list, '|') && version < 25)
		return false;
	for (cl_sym choice; are_known && (choice = slurm_next_item(&list, "|"));) {
		cl_amounts wishes = { 0 };

		if (!slurm_licenses(cl_name(choice), &wishes) ||
		    !CL_ALL(wish, wishes, exists(model, wish)))
			return false;
	}
	return true;
}

bool
slurm_choose_licenses(const struct slurm_dump *dump, const struct slurm_row *row,
                      struct slurm_request *request)
{
	const char *list = slurm_get(row, JOB_LICENSES), *rest = list;
	const char *held = slurm_get(row, JOB_HELD_LICENSES);
	cl_sym chosen;

	if (!list || !strchr(list, '|'))
		return slurm_licenses(list, &request->charges);
	if (held && request->is_allocated)
		return slurm_licenses(held, &request->charges);
	while ((chosen = slurm_next_item(&rest, "|")) && !is_free(dump, cl_name(chosen)))
		continue;
	slurm_note_alternatives(request, list);
	return slurm_licenses(chosen ? cl_name(chosen) : list, &request->charges);
}

/* Whether the job would be within the limits on size and time if it were alone in the QoS. */
static bool
admits(const struct slurm_row *qos, const struct slurm_request *request)
{
	static const int sizes[] = { POLICY_GROUP_TRES, POLICY_USER_TRES, POLICY_ACCOUNT_TRES,
		                     POLICY_JOB_TRES };
	cl_amounts total = cl_amounts_with(request->total, CL_NODES, request->nodes * CL_UNIT);
	const char *wall = slurm_get(qos, POLICY_JOB_WALL);
	cl_time longest;

	for (size_t i = 0; i < CL_COUNT(sizes); i++) {
		cl_amounts limits = { 0 };

		slurm_tres(slurm_get(qos, sizes[i]), &limits);
		if (CL_ANY(most, limits, cl_amount_or(total, most->resource, 0) > most->value))
			return false;
	}
	return !wall || !slurm_duration(wall, &longest) || request->time_limit <= longest;
}

cl_sym
slurm_choose_qos(const struct slurm_dump *dump, const char *list, struct slurm_request *request)
{
	cl_sym chosen = 0;
	double best = 0;

	if (!list || !strchr(list, ','))
		return list ? cl_intern(list) : 0;
	SLURM_EACH_ITEM (name, list) {
		const struct slurm_row *qos = slurm_find(dump, SLURM_QOS, cl_intern(name));
		double rank = admits(qos, request)
		                      ? cl_slurm_number(slurm_get(qos, POLICY_PRIORITY), 0)
		                      : -1;

		if (!chosen || rank > best) {
			chosen = cl_intern(name);
			best = rank;
		}
	}
	slurm_label(&request->slurm, "qos_list", "%s", list);
	slurm_unmodelled(request, "QOS=%s: only %s is tried", list, cl_name(chosen));
	return chosen;
}
