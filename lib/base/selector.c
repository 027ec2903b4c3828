/* Labels, and matching them. The syntax is in selector_syntax.c. */
#include "base/selector.h"

#include <errno.h>

#include "base/decimal.h"
#include "base/json.h"

enum pseudo_label { NAME, TENANT, USER, NAMESPACE, STATE, REAL_LABEL };

static inline enum pseudo_label
pseudo_label(cl_sym key)
{
	static const char *const words[] = { "@name", "@tenant", "@user", "@namespace", "@state" };
	static cl_sym keys[REAL_LABEL];
	enum pseudo_label which = NAME;

	if (!keys[NAME])
		for (size_t i = 0; i < REAL_LABEL; i++)
			keys[i] = cl_intern(words[i]);
	while (which < REAL_LABEL && keys[which] != key)
		which++;
	return which;
}

bool
cl_is_pseudo_label(cl_sym key)
{
	return pseudo_label(key) != REAL_LABEL;
}

cl_sym
cl_label_value(cl_labels labels, cl_sym key)
{
	size_t low = 0, high = labels.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (labels.at[middle].key == key)
			return labels.at[middle].value;
		if (labels.at[middle].key < key)
			low = middle + 1;
		else
			high = middle;
	}
	return 0;
}

cl_sym
cl_subject_value(const struct cl_subject *subject, cl_sym key)
{
	switch (pseudo_label(key)) {
	case NAME:
		return subject->name;
	case TENANT:
		return subject->tenant;
	case USER:
		return subject->user;
	case NAMESPACE:
		return subject->namespace;
	case STATE:
		return subject->state;
	default:
		return cl_label_value(subject->labels, key);
	}
}

CL_ASCENDING(compare_keys, struct cl_label, key)

cl_labels
cl_labels_share(struct cl_label *labels, size_t count)
{
	size_t kept = 0;

	cl_sort(labels, count, sizeof(*labels), compare_keys, NULL);
	for (size_t i = 0; i < count; i++)
		if (i + 1 == count || labels[i + 1].key != labels[i].key)
			labels[kept++] = labels[i];
	return (cl_labels){ cl_share(labels, kept * sizeof(*labels)), kept };
}

cl_labels
cl_labels_with(cl_labels labels, cl_sym key, cl_sym value)
{
	struct cl_label *copy = cl_calloc(labels.count + 1, sizeof(*copy));
	size_t count = 0;

	CL_EACH (label, labels)
		if (label->key != key)
			copy[count++] = *label;
	if (value)
		copy[count++] = (struct cl_label){ key, value };
	labels = cl_labels_share(copy, count);
	free(copy);
	return labels;
}

cl_labels
cl_labels_over(cl_labels top, cl_labels under)
{
	CL_VEC(struct cl_label) all = { 0 };

	CL_APPEND(all, top);
	CL_EACH (label, under)
		if (!cl_label_value(top, label->key))
			CL_PUSH(all, *label);
	top = cl_labels_share(all.at, all.count);
	CL_VEC_FREE(all);
	return top;
}

static int
compare_key_names(const void *first, const void *second)
{
	const struct cl_label *a = first, *b = second;

	return strcmp(cl_name(a->key), cl_name(b->key));
}

void
cl_json_labels(struct cl_text *json, const char *key, cl_labels labels)
{
	CL_VEC(struct cl_label) sorted = { 0 };

	if (labels.count == 0)
		return;
	CL_APPEND(sorted, labels);
	CL_SORT(sorted, compare_key_names);
	cl_json_object(json, key);
	CL_EACH (label, sorted)
		cl_json_string(json, cl_name(label->key), cl_name(label->value));
	cl_json_object_end(json);
	CL_VEC_FREE(sorted);
}

const struct cl_selector *
cl_selector_share(const struct cl_requirement *all, size_t count)
{
	struct cl_selector selector = { { cl_share(all, count * sizeof(*all)), count } };

	return cl_share(&selector, sizeof(selector));
}

const struct cl_selector *
cl_selector_resolve(const struct cl_selector *selector, cl_aliases aliases)
{
	CL_VEC(struct cl_requirement) all = { 0 };

	if (!selector || !aliases.count)
		return selector;
	CL_EACH (requirement, selector->all) {
		cl_sym long_key = cl_label_value(aliases, requirement->key);

		CL_PUSH(all, *requirement);
		if (long_key)
			all.at[all.count - 1].key = long_key;
	}
	selector = cl_selector_share(all.at, all.count);
	CL_VEC_FREE(all);
	return selector;
}

const struct cl_selector *
cl_selector_both(const struct cl_selector *first, const struct cl_selector *second)
{
	CL_VEC(struct cl_requirement) all = { 0 };

	if (!first || !second || first == second)
		return first ? first : second;
	CL_APPEND(all, first->all);
	CL_APPEND(all, second->all);
	first = cl_selector_share(all.at, all.count);
	CL_VEC_FREE(all);
	return first;
}

static bool
is_listed(const struct cl_requirement *requirement, cl_sym value)
{
	if (requirement->sorted)
		return bsearch(&value, requirement->sorted, requirement->values.count,
		               sizeof(value), cl_sym_compare);
	return cl_syms_have(requirement->values, value);
}

bool
cl_label_integer(cl_sym value, int64_t *number)
{
	const char *text = cl_name(value);
	char *end;

	if (!cl_is_digit(text[*text == '-' || *text == '+']))
		return false;
	errno = 0;
	*number = strtoll(text, &end, 10);
	return !*end && !errno;
}

bool
cl_requirement_holds(const struct cl_requirement *requirement, const struct cl_subject *subject)
{
	cl_sym value = cl_subject_value(subject, requirement->key);
	int64_t number;

	switch (requirement->op) {
	case CL_IN:
		return is_listed(requirement, value);
	case CL_NOT_IN:
		return !is_listed(requirement, value);
	case CL_EXISTS:
		return value != 0;
	case CL_ABSENT:
		return value == 0;
	case CL_GREATER:
		return cl_label_integer(value, &number) && number > requirement->number;
	case CL_LESS:
		return cl_label_integer(value, &number) && number < requirement->number;
	}
	return false;
}

bool
cl_selects(const struct cl_selector *selector, const struct cl_subject *subject)
{
	if (selector)
		CL_EACH (requirement, selector->all)
			if (!cl_requirement_holds(requirement, subject))
				return false;
	return true;
}

bool
cl_selector_is_personal(const struct cl_selector *selector)
{
	if (selector)
		CL_EACH (requirement, selector->all)
			if (pseudo_label(requirement->key) == NAME ||
			    pseudo_label(requirement->key) == STATE)
				return true;
	return false;
}
