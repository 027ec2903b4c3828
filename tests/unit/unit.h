/* cmocka, after the headers that it needs, and checks on text. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/text.h"

/* Checks what a cl_text_* or cl_json_* function writes, given its further arguments. */
#define assert_writes(wanted, function, ...)                                                       \
	do {                                                                                       \
		struct cl_text written = { 0 };                                                    \
		function(&written, __VA_ARGS__);                                                   \
		assert_string_equal(cl_text_string(&written), wanted);                             \
		cl_text_free(&written);                                                            \
	} while (0)

static inline void
assert_holds(const char *text, const char *part)
{
	if (!strstr(text, part))
		fail_msg("\"%s\" lacks \"%s\"", text, part);
}
