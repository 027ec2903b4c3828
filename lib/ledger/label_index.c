#include "ledger/label_index.h"

enum side { SELECTORS, SUBJECTS };

struct cl_posting {
	cl_id_vec ids[2]; /* by side */
};

/* Every subject has this label, which takes the selectors that require no other. */
static const struct cl_label any_label = { 0, 0 };

static const char *const pseudo_names[] = { "@namespace", "@tenant", "@user", "@name", "@state" };

static void
intern_keys(struct cl_label_index *index)
{
	if (!index->pseudo[0])
		for (size_t i = 0; i < CL_COUNT(pseudo_names); i++)
			index->pseudo[i] = cl_intern(pseudo_names[i]);
}

/* Files the id on one side of a label's posting, and appends the other side to found. */
static void
file_under(struct cl_label_index *index, struct cl_label label, enum side side, cl_id id,
           cl_id_vec *found)
{
	uint64_t key = cl_pair(label.key, label.value);
	uint64_t *number = id == CL_NONE ? cl_map_get(&index->by_label, key)
	                                 : cl_map_put(&index->by_label, key);

	if (!number)
		return;
	if (!*number) {
		*number = index->postings.count + 1;
		CL_EXTEND(index->postings, *number);
	}
	struct cl_posting *posting = &index->postings.at[*number - 1];

	if (id != CL_NONE)
		CL_PUSH(posting->ids[side], id);
	if (found)
		CL_APPEND(*found, posting->ids[!side]);
}

/* The shortest list of values that a match must have one of; a namespace only as a last resort. */
static const struct cl_requirement *
narrowest(const struct cl_selector *selector, cl_sym namespace)
{
	const struct cl_requirement *best = NULL;

	if (CL_CACHING && selector)
		CL_EACH (each, selector->all)
			if (each->op == CL_IN &&
			    (!best || best->key == namespace ||
			     (each->key != namespace && each->values.count < best->values.count)))
				best = each;
	return best;
}

void
cl_index_selector(struct cl_label_index *index, const struct cl_selector *selector, cl_id id,
                  cl_id_vec *found)
{
	intern_keys(index);
	const struct cl_requirement *required = narrowest(selector, index->pseudo[0]);

	if (found)
		found->count = 0;
	if (!required)
		file_under(index, any_label, SELECTORS, id, found);
	else
		CL_EACH (value, required->values)
			file_under(index, (struct cl_label){ required->key, *value }, SELECTORS, id,
			           found);
	if (found)
		cl_sort_ids(found);
}

void
cl_index_subject(struct cl_label_index *index, const struct cl_subject *subject, cl_id id,
                 cl_id_vec *found)
{
	intern_keys(index);
	found->count = 0;
	file_under(index, any_label, SUBJECTS, id, found);
	CL_EACH (label, subject->labels)
		file_under(index, *label, SUBJECTS, id, found);
	for (size_t i = 0; i < CL_COUNT(index->pseudo); i++) {
		struct cl_label label = { index->pseudo[i],
			                  cl_subject_value(subject, index->pseudo[i]) };

		if (label.value)
			file_under(index, label, SUBJECTS, id, found);
	}
	cl_sort_ids(found);
}

void
cl_label_index_free(struct cl_label_index *index)
{
	CL_EACH (posting, index->postings)
		CL_FREE_ALL(posting->ids[SELECTORS].at, posting->ids[SUBJECTS].at);
	free(index->postings.at);
	cl_map_free(&index->by_label);
}
