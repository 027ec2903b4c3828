/* As much of the shell's syntax as a cycle and sbatch's options need. */
#pragma once

#include "base/vec.h"

/* One command of a pipeline. Its strings live in the arena. */
struct cl_words {
	const char *text;    /* as typed, without the space around it */
	CL_VEC(char *) argv; /* unquoted, and followed by an uncounted NULL */
	bool needs_shell;    /* it expands, redirects or groups, so argv is not the whole truth */
};

/*
 * Reads the command at *text, and moves past it and its pipe. Returns 1 if a pipe followed, 0 if
 * the text ended, or -1. The caller frees argv either way.
 */
int cl_words_next(const char **text, struct cl_arena *, struct cl_words *, struct cl_error *);

/* The words before any comment. As in an #SBATCH line, only quotes and backslashes are special. */
int cl_words_split(const char *text, struct cl_arena *, struct cl_words *, struct cl_error *);
