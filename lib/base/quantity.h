/* Exact quantities, in thousandths. */
#pragma once

#include "base/text.h"

enum cl_quantity_flags {
	CL_SATURATE = 1, /* too large means CL_UNLIMITED, as for quotas and limits */
	CL_SIGNED = 2,   /* negative values are allowed */
};

/* "2", "0.5", "500m", "1e3", "16Gi", "16GiB", "16 GB". Finer than a thousandth rounds up. */
int cl_quantity_parse(const char *text, unsigned flags, cl_qty *, struct cl_error *);
/* From a JSON real, by its shortest decimal spelling, so that 0.1 is 100. */
int cl_quantity_from_real(double, unsigned flags, cl_qty *, struct cl_error *);

/* value over ten to the places, at most 18, with no trailing zeros. */
void cl_text_decimal(struct cl_text *, cl_sum value, int places);
/* Thousandths as a plain number with no trailing zeros. Serves quantities and times. */
void cl_text_thousandths(struct cl_text *, cl_sum);
/* Thousandths of a byte for people: "16Gi", "1.5Gi". */
void cl_text_bytes(struct cl_text *, cl_sum);

/* Compares a/b with c/d exactly. All are at least 0; a zero denominator is infinitely large. */
int cl_ratio_compare(cl_sum a, cl_sum b, cl_sum c, cl_sum d);
