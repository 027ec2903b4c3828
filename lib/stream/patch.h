/* Edits a record with JSON, for options that take keys as a stream writes them. */
#ifndef CL_STREAM_PATCH_H
#define CL_STREAM_PATCH_H

#include "model/model.h"

/*
 * Sets the members of one JSON object on a record, which is a copy and not a row of the model.
 * Objects merge member by member, and null restores a default. Names and aliases are resolved,
 * and whatever a stream would only warn about is an error. The record is unchanged on failure.
 */
int cl_patch(struct cl_model *, enum cl_kind, void *record, const char *json, struct cl_error *);

#endif
