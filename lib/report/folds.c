/* The jobs of one workload or array, as one row. */
#include "import/slurm/keys.h"
#include "report/sections.h"

/* "shop/Deployment/web", "15_[3-20]", or else the first one's name. */
static const char *
label_of(const struct cl_view *view, const struct cl_job *first, cl_sym_vec names)
{
	struct cl_text text = { 0 };

	if (view->terms.system != CL_SLURM || !cl_family_of(first))
		return cl_name(cl_family_of(first) ? cl_family_of(first) : first->name);
	cl_text_host_list(&text, CL_SYMS(names));
	cl_sym label = text.count <= 32 ? cl_intern(text.at)
	                                : cl_internf("%s_[...]", cl_name(cl_family_of(first)));

	cl_text_free(&text);
	return cl_name(label);
}

cl_folds
cl_fold_jobs(const struct cl_view *view, cl_ids jobs, const uint64_t *kinds, bool all)
{
	CL_VEC(cl_sym_vec) names = { 0 };
	struct cl_map numbers = { 0 };
	cl_folds folds = { 0 };
	uint64_t run = 0;

	CL_RESERVE(folds, 1);
	CL_RESERVE(names, 1);
	for (cl_id i = 0; i < jobs.count; i++) {
		const struct cl_job *job = cl_view_job(view, jobs.at[i]);
		cl_sym family = all ? 0 : cl_family_of(job);

		/* A job of no family joins only its neighbours. */
		run += all || !i || kinds[i] != kinds[i - 1];
		uint64_t identity[] = { family, family ? kinds[i] : run };
		uint64_t *number = cl_map_put(&numbers, cl_hash(identity, sizeof(identity)) >> 1);

		if (!*number) {
			CL_PUSH(folds, (struct cl_fold){ .first = i });
			CL_PUSH(names, (cl_sym_vec){ 0 });
			*number = folds.count;
		}
		folds.at[*number - 1].count++;
		CL_PUSH(names.at[*number - 1], job->name);
	}
	for (size_t i = 0; i < folds.count; i++) {
		if (folds.at[i].count > 1)
			folds.at[i].label = label_of(
				view, cl_view_job(view, jobs.at[folds.at[i].first]), names.at[i]);
		CL_VEC_FREE(names.at[i]);
	}
	CL_VEC_FREE(names);
	cl_map_free(&numbers);
	return folds;
}

struct cl_row *
cl_add_fold(struct cl_table *table, const struct cl_job *first, const struct cl_fold *fold)
{
	struct cl_row *row =
		cl_row_add(table, CL_KEYS(fold->label ? fold->label : cl_name(first->name)));

	row->others = (size_t)fold->count - 1;
	if (fold->count > 1)
		cl_put_count(table, "alike", CL_FOR_ALL, fold->count);
	return row;
}
