/* One row of an SWF log, as numbers. */
#pragma once

#include "base/base.h"

enum {
	CL_SWF_ID,
	CL_SWF_SUBMIT,
	CL_SWF_WAIT,
	CL_SWF_RUN,
	CL_SWF_GIVEN,
	CL_SWF_ASKED = 7,
	CL_SWF_ESTIMATE,
	CL_SWF_STATUS = 10,
	CL_SWF_USER,
	CL_SWF_GROUP,
	CL_SWF_QUEUE = 14,
	CL_SWF_PARTITION,
	CL_SWF_PRECEDING,
	CL_SWF_FIELDS = 18,
};

/* The first and last status, in thousandths, of a row for part of a job's run. */
enum { CL_SWF_BURST = 2000, CL_SWF_FAILED_BURST = 4000 };

struct cl_swf_row {
	int64_t field[CL_SWF_FIELDS]; /* in thousandths */
	bool ended;                   /* the line ran out, as opposed to holding something else */
};

/* How many fields were read. Anything after the last is left alone, as some logs add their own. */
int cl_swf_row_parse(const char *line, struct cl_swf_row *);
const char *cl_swf_field_name(int field);

static inline bool
cl_swf_is_gap(char c)
{
	return c == ' ' || c == '\t';
}
