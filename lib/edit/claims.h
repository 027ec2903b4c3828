/* Changes to what a job claims. */
#pragma once

#include "model/shape.h"

/* Applies a value of --claim. Returns -1, or whether the request has what it names. */
int cl_change_claims(struct cl_request *, const char *value, struct cl_error *);
