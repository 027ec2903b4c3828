/* Where the --json forms of Slurm's commands, from v0.0.38 to v0.0.45, keep each field. */
#pragma once

#include "import/slurm/fields.h"

/* How a value becomes the text that the other commands print. */
enum slurm_form {
	PLAIN,    /* a list is joined with commas */
	POSITIVE, /* 0 means none */
	LIMIT,    /* null means no limit */
	SECONDS,  /* which text would take for minutes */
	TIMEVAL,  /* {seconds, microseconds} */
	TRES,     /* [{type, name, count}] */
};

/* Ends with a NULL path. Of two paths for a field, the first that has a value wins. */
struct slurm_member {
	const char *path;
	int field;
	enum slurm_form form;
};

/* Tells the reader which members it must read besides, since they take more than a row. */
enum slurm_item {
	ITEM_PLAIN,
	ITEM_JOB,
	ITEM_RUN,
	ITEM_NODE,
	ITEM_NODE_GROUP,
	ITEM_PARTITION,
	ITEM_RESERVATION,
	ITEM_SHARE
};

struct slurm_schema {
	const char *list, *sign;
	enum slurm_kind kind;
	enum slurm_item item;
	const struct slurm_member *members;
};

/* An item is in the first of these that is its list, and whose sign it has. A NULL list ends it. */
extern const struct slurm_schema slurm_schemas[];
/* The members of an item of a run's "steps". */
extern const struct slurm_member slurm_step_members[];
