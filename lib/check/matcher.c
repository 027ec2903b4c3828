/* Finds which of many selectors match a job, without trying them all. Zeroed means empty. */
#include "check/sweep.h"

struct cl_subject
cl_running_subject(const struct cl_job *job)
{
	struct cl_job running = *job;

	running.state = CL_RUNNING;
	return cl_job_subject(&running);
}

static bool
is_pseudo(cl_sym key)
{
	return cl_name(key)[0] == '@';
}

/* A requirement that names its values. A real label is likely to be the rarer. */
static const struct cl_requirement *
anchor_of(const struct cl_selector *selector)
{
	const struct cl_requirement *anchor = NULL;

	if (selector)
		CL_EACH (requirement, selector->all)
			if (requirement->op == CL_IN && (!anchor || is_pseudo(anchor->key)))
				anchor = requirement;
	return anchor;
}

static void
note_pseudo(struct cl_matcher *matcher, cl_sym key)
{
	if (CL_ANY(known, matcher->pseudo, *known == key))
		return;
	CL_PUSH(matcher->pseudo, key);
}

cl_id
cl_matcher_add(struct cl_matcher *matcher, const struct cl_selector *selector)
{
	const struct cl_requirement *anchor = anchor_of(selector);
	cl_id id = (cl_id)matcher->selectors.count;

	CL_PUSH(matcher->selectors, selector);
	if (!anchor) {
		CL_PUSH(matcher->others, id);
		return id;
	}
	if (is_pseudo(anchor->key))
		note_pseudo(matcher, anchor->key);
	CL_EACH (value, anchor->values) {
		cl_id number = cl_number_key(&matcher->by_label, cl_pair(anchor->key, *value));

		CL_EXTEND(matcher->lists, (size_t)number + 1);
		cl_id_vec *list = &matcher->lists.at[number];
		if (!list->count || list->at[list->count - 1] != id)
			CL_PUSH(*list, id);
	}
	return id;
}

static void
try_list(struct cl_matcher *matcher, const cl_id_vec *list, const struct cl_subject *subject)
{
	CL_EACH (id, *list)
		if (cl_selects(matcher->selectors.at[*id], subject))
			CL_PUSH(matcher->found, *id);
}

static void
try_label(struct cl_matcher *matcher, cl_sym key, cl_sym value, const struct cl_subject *subject)
{
	const uint64_t *number = cl_map_get(&matcher->by_label, cl_pair(key, value));

	if (number)
		try_list(matcher, &matcher->lists.at[*number - 1], subject);
}

cl_ids
cl_matcher_find(struct cl_matcher *matcher, const struct cl_job *job)
{
	struct cl_subject subject = cl_running_subject(job);

	matcher->found.count = 0;
	try_list(matcher, &matcher->others, &subject);
	CL_EACH (label, subject.labels)
		if (!is_pseudo(label->key))
			try_label(matcher, label->key, label->value, &subject);
	CL_EACH (key, matcher->pseudo)
		try_label(matcher, *key, cl_subject_value(&subject, *key), &subject);
	CL_SORT(matcher->found, cl_id_compare);
	return CL_IDS(matcher->found);
}

void
cl_matcher_free(struct cl_matcher *matcher)
{
	CL_EACH (list, matcher->lists)
		CL_VEC_FREE(*list);
	CL_VEC_FREE(matcher->lists);
	CL_VEC_FREE(matcher->selectors);
	CL_VEC_FREE(matcher->others);
	CL_VEC_FREE(matcher->pseudo);
	CL_VEC_FREE(matcher->found);
	cl_map_free(&matcher->by_label);
}
