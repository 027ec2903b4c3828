/* For this folder alone: a parsed expression, which lasts as long as the process. */
#pragma once

#include <regex.h>

#include "model/cel/cel.h"

enum cel_type {
	CEL_STRING = CL_IS_STRING,
	CEL_VERSION = CL_IS_VERSION,
	CEL_INTEGER = CL_IS_INTEGER,
	CEL_BOOLEAN = CL_IS_BOOLEAN,
	CEL_QUANTITY = CL_IS_AMOUNT,
	CEL_LIST,
	CEL_DEVICE,
	CEL_DOMAINS, /* device.attributes or device.capacity */
	CEL_DOMAIN,  /* one member of those */
	CEL_ABSENT,  /* an optional with no value */
	CEL_ERROR,
};

struct cel_value {
	enum cel_type type;
	bool is_optional;
	int64_t number; /* as in struct cl_attribute; for a domain, its name */
	const cl_attributes *attributes;
	const struct cel_node *items; /* of a list: literals */
};

/* clang-format off */
enum cel_operator {
	CEL_LITERAL, CEL_VARIABLE, CEL_INDEX, CEL_TRY_INDEX, CEL_HAS, CEL_NOT, CEL_CHOICE, CEL_BIND,
	CEL_ALL, CEL_EXISTS, CEL_OR, CEL_AND, CEL_IN, CEL_EQUAL, CEL_UNEQUAL, CEL_LESS, CEL_AT_MOST,
	CEL_GREATER, CEL_AT_LEAST, CEL_ADD, CEL_SUBTRACT, CEL_MULTIPLY, CEL_DIVIDE, CEL_REMAINDER,
	CEL_TO_QUANTITY, CEL_TO_VERSION, CEL_SIZE, CEL_STARTS_WITH, CEL_ENDS_WITH, CEL_CONTAINS,
	CEL_MATCHES, CEL_LOWER, CEL_UPPER, CEL_COMPARE_TO, CEL_IS_GREATER, CEL_IS_LESS, CEL_MAJOR,
	CEL_MINOR, CEL_PATCH, CEL_AS_INTEGER, CEL_HAS_VALUE, CEL_OR_VALUE,
};
/* clang-format on */

struct cel_node {
	enum cel_operator op;
	cl_sym name; /* of the variable that it reads or binds */
	struct cel_value value;
	const struct cel_node *operands[3];
	const struct cel_node *next; /* in a list */
	const regex_t *pattern;
};

/* NULL if cl_cel_fault has something to say. */
const struct cel_node *cel_tree_of(cl_sym expression);
/* Compiles a pattern of RE2's, if POSIX reads it the same way and it is small. */
bool cel_compile_pattern(const char *pattern, regex_t *);
/* Both must be versions. */
int cel_compare_versions(const char *, const char *);
