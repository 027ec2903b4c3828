/* What the two halves of cl_kubectl_for share. */
#pragma once

#include "why/command.h"

static inline const char *
short_name(cl_sym name)
{
	const char *slash = strrchr(cl_name(name), '/');

	return slash ? slash + 1 : cl_name(name);
}

static inline void
add_patch(struct cl_recipe *recipe, const char *type, const char *before, const char *json,
          const char *after)
{
	if (type)
		cl_add_word(recipe, "--type=%s", type);
	cl_add_word(recipe, "-p");
	cl_add_word(recipe, "%s%s%s", before, json, after);
}

bool cl_kubectl_limit(struct cl_recipe *, const struct cl_limit *before,
                      const struct cl_limit *after);
bool cl_kubectl_queue(struct cl_recipe *, const struct cl_tenant *before,
                      const struct cl_tenant *after);
