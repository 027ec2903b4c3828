/* The part of the Common Expression Language that device selectors use. */
#pragma once

#include "model/claim.h"

/* What keeps the expression from being understood, such as "the function split"; or NULL. */
const char *cl_cel_fault(cl_sym expression);
/* CL_MAYBE if it ends in an error, as when it reads an attribute that the device lacks. */
enum cl_answer cl_cel_holds(cl_sym expression, cl_sym driver, const struct cl_pool_device *);
/* Whether the text is a semantic version, such as "1.2.3-rc.1". */
bool cl_is_version(const char *);
