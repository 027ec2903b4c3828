/* Labels, and selectors over them in the syntax of kubectl -l. */
#pragma once

#include "base/intern.h"
#include "base/text.h"

struct cl_label {
	cl_sym key, value;
};

/* Shared, and sorted by key number. */
typedef CL_LIST(struct cl_label) cl_labels;

/* What a selector sees of a record: its labels and pseudo-labels, which are 0 where absent. */
struct cl_subject {
	cl_labels labels;
	cl_sym name, tenant, user, namespace, state;
};

enum cl_operator { CL_IN, CL_NOT_IN, CL_EXISTS, CL_ABSENT, CL_GREATER, CL_LESS };

struct cl_requirement {
	cl_sym key; /* a pseudo-label keeps its "@" */
	enum cl_operator op;
	cl_syms values;
	int64_t number;       /* for CL_GREATER and CL_LESS */
	const cl_sym *sorted; /* a long list of values again, by number; else NULL */
};

/* Shared. NULL and the empty selector match everything; "!@name" matches nothing. */
struct cl_selector {
	CL_LIST(struct cl_requirement) all;
};

typedef CL_LIST(const struct cl_selector *) cl_selectors;

/* Short keys and the long ones that they stand for; each label is short=long. */
typedef cl_labels cl_aliases;

/* The value of a label, or 0. */
cl_sym cl_label_value(cl_labels, cl_sym key);
/* The value of a label or pseudo-label, or 0. */
cl_sym cl_subject_value(const struct cl_subject *, cl_sym key);
bool cl_is_pseudo_label(cl_sym key);
/* Whether the value is a whole number, and which. */
bool cl_label_integer(cl_sym value, int64_t *number);
/* Sorts the array, and shares it. Of a repeated key, the last value stays. */
cl_labels cl_labels_share(struct cl_label *, size_t count);
/* A copy with key set to value, or removed if value is 0. */
cl_labels cl_labels_with(cl_labels, cl_sym key, cl_sym value);
/* The labels of top, and those of under that top lacks. */
cl_labels cl_labels_over(cl_labels top, cl_labels under);
/* As a JSON object, sorted by name. It writes nothing if there are none. */
void cl_json_labels(struct cl_text *, const char *key, cl_labels);

const struct cl_selector *cl_selector_share(const struct cl_requirement *, size_t count);
int cl_selector_parse(const char *text, const struct cl_selector **, struct cl_error *);
/* The selector with each short key replaced by its long one. */
const struct cl_selector *cl_selector_resolve(const struct cl_selector *, cl_aliases);
/* The selector that matches what both match. */
const struct cl_selector *cl_selector_both(const struct cl_selector *, const struct cl_selector *);
bool cl_requirement_holds(const struct cl_requirement *, const struct cl_subject *);
bool cl_selects(const struct cl_selector *, const struct cl_subject *);
/* Whether it looks at @name or @state, which jobs of one owner do not share. */
bool cl_selector_is_personal(const struct cl_selector *);
/* Text that parses back to the same selector. */
void cl_text_selector(struct cl_text *, const struct cl_selector *);
/* A key or value for a selector's text, quoted if it needs to be. */
void cl_text_selector_word(struct cl_text *, const char *);
