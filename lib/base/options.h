/* Option tables. One table feeds getopt_long, --help, --cycle, summaries and completions. */
#pragma once

#include "base/text.h"
#include "base/vec.h"

/* One use of a CL_OPTION_EACH option. */
struct cl_option_use {
	const struct cl_option *option;
	const char *value; /* NULL for an option with no argument */
};

typedef CL_VEC(struct cl_option_use) cl_option_uses;

/* Each comment names the type of the field at offset. */
enum cl_option_type {
	CL_OPTION_FLAG,     /* bool */
	CL_OPTION_INTEGER,  /* int64_t, from min to max */
	CL_OPTION_COUNT,    /* int64_t, at least min; "all" is INT64_MAX */
	CL_OPTION_NUMBER,   /* cl_qty, not negative */
	CL_OPTION_TIME,     /* cl_time */
	CL_OPTION_DURATION, /* cl_time */
	CL_OPTION_TEXT,     /* const char * */
	CL_OPTION_FILE,     /* const char *, completed as a file name */
	CL_OPTION_SELECTOR, /* const struct cl_selector *, with aliases not yet resolved */
	CL_OPTION_CHOICE,   /* int, the index of the word */
	CL_OPTION_EACH,     /* cl_option_uses, in command order; options may share the field */
	CL_OPTION_ZONE,     /* const char *, the zone in which the time options are read */
};

/* A table ends with a row whose name is NULL. */
struct cl_option {
	const char *name;
	char letter;
	enum cl_option_type type;
	size_t offset;
	const char *argument; /* its name in --help, such as "N"; NULL if it takes none */
	const char *help;
	const char *const *choices;          /* ends with NULL; an empty word cannot be typed */
	const char *(*choice)(size_t index); /* in place of choices; NULL past the last */
	int64_t min, max;                    /* max 0 means no maximum */
	bool unrecorded; /* it changes no result, so the summary leaves it out */
};

/* A row for a field of struct tag. After the value's name come the help, and any ".min = 1". */
#define CL_OPT(TYPE, word, tag, field, value, ...)                                                 \
	{                                                                                          \
		.name = (word), .type = CL_OPTION_##TYPE, .offset = offsetof(struct tag, field),   \
		.argument = (value), .help = __VA_ARGS__                                           \
	}
#define CL_OPT_FLAG(word, tag, field, ...) CL_OPT(FLAG, word, tag, field, NULL, __VA_ARGS__)

/* A table and the struct that it fills. */
struct cl_option_set {
	const struct cl_option *table;
	void *config;
};

typedef CL_VEC(const char *) cl_words_vec;

/*
 * Fills the configs from argv[1...] and appends the operands. If given is not NULL, each option
 * used is written there as a JSON member. The configs point into argv.
 */
int cl_options_parse(const struct cl_option_set *sets, size_t count, int argc, char *argv[],
                     cl_words_vec *operands, struct cl_text *given, struct cl_error *);
/* Releases what cl_options_parse allocated in a config. */
void cl_options_free(const struct cl_option_set *);
/* The option's word at index, or NULL past the last. */
const char *cl_option_choice(const struct cl_option *, size_t index);
/* All its words. */
void cl_text_choices(struct cl_text *, const struct cl_option *, const char *separator);
/* Whether a set before sets[set] has an option of this name, which then takes its place. */
bool cl_option_is_hidden(const struct cl_option_set *sets, size_t set, const struct cl_option *);
