/* An arithmetic expression over what is known of a job. */
#pragma once

#include "model/model.h"

/* The names that a formula may use besides resources. */
enum cl_variable {
	CL_VAR_WAIT,
	CL_VAR_TIME_LIMIT,
	CL_VAR_ESTIMATE,
	CL_VAR_TASKS,
	CL_VAR_SIZE,
	CL_VAR_PRIORITY,
	CL_VAR_FAIR_SHARE,
	CL_VAR_PREDICTED,
	CL_VAR_HELD,
	CL_VARIABLES, /* from here on, a resource's id plus this */
};

/* In postfix order. Zeroed, it is empty. */
struct cl_formula {
	CL_VEC(struct cl_operation) operations;
	bool uses_fair_share;
};

typedef double cl_variable_value(const void *context, cl_id job, size_t variable);

/* The formula is to be freed whatever the result. An error gives the column. */
int cl_formula_parse(struct cl_formula *, const char *text, const struct cl_model *,
                     struct cl_error *);
/* It may be infinite, or not a number. */
double cl_formula_value(const struct cl_formula *, cl_variable_value *, const void *context,
                        cl_id job);
void cl_formula_free(struct cl_formula *);
