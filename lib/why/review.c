/*
 * What a remedy comes to on the real system. It was found with the jobs ahead where they are now:
 * whether they would take the room that it makes, only the scheduler's whole pass can tell.
 */
#include "edit/edit.h"
#include "why/answer.h"

static bool
apply_remedy(cl_ledger *ledger, cl_id job, const struct cl_remedy *remedy)
{
	struct cl_editor editor = { .ledger = ledger };
	struct cl_text value = { 0 };
	struct cl_error unused;
	bool applied = true;

	for (size_t i = 0; applied && i < remedy->edit.count; i += 2) {
		cl_text_edit_word(&value, ledger, job, remedy->edit.at[i + 1]);
		applied = cl_edit(&editor, remedy->edit.at[i] + strlen("--"),
		                  cl_text_string(&value), &unused) == 0;
	}
	cl_text_free(&value);
	cl_editor_close(&editor);
	return applied;
}

static bool
is_contested(const struct cl_run *run, cl_id job, const struct cl_remedy *remedy)
{
	cl_mark mark = cl_trial(run->ledger);
	bool contested =
		apply_remedy(run->ledger, job, remedy) && cl_would_start(run, job) == CL_NO;

	cl_rollback(run->ledger, mark);
	return contested;
}

void
cl_review_remedies(const struct cl_run *run, const struct cl_site *site,
                   const struct cl_case *found, bool by_pass)
{
	CL_EACH (remedy, found->remedies) {
		struct cl_recipe recipe = cl_recipe_for(run->ledger, site, found->job, remedy);

		remedy->is_costly = recipe.is_costly;
		remedy->contested = by_pass && is_contested(run, found->job, remedy);
		cl_recipe_free(&recipe);
	}
	cl_sort_remedies(found->remedies);
}
