/*
 * Writes compact JSON onto text. A comma is added unless the text is empty or ends with an opening
 * bracket or a newline, so no other state is needed. key is NULL for an array's items.
 */
#pragma once

#include "base/text.h"

void cl_json_object(struct cl_text *, const char *key);
void cl_json_object_end(struct cl_text *);
void cl_json_array(struct cl_text *, const char *key);
void cl_json_array_end(struct cl_text *);
/* Bytes that are not UTF-8 become U+FFFD. */
void cl_json_string(struct cl_text *, const char *key, const char *value);
void cl_json_printf(struct cl_text *, const char *key, const char *format, ...) CL_PRINTF(3, 4);
void cl_json_integer(struct cl_text *, const char *key, int64_t);
/* A quantity in its units, or a time in seconds. */
void cl_json_thousandths(struct cl_text *, const char *key, cl_sum);
/* At most six decimals and no trailing zeros; null unless finite. */
void cl_json_real(struct cl_text *, const char *key, double);
void cl_json_bool(struct cl_text *, const char *key, bool);
/* value is JSON already. */
void cl_json_raw(struct cl_text *, const char *key, const char *value, size_t size);

/* An array with a string, an expression in item, for each member of a vector or list. */
#define CL_JSON_STRINGS(text, key, item, vec, string)                                              \
	do {                                                                                       \
		cl_json_array(text, key);                                                          \
		CL_EACH (item, vec)                                                                \
			cl_json_string(text, NULL, string);                                        \
		cl_json_array_end(text);                                                           \
	} while (0)
