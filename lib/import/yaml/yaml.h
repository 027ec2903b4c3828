/* YAML, as the objects that JSON would give. */
#pragma once

#include "import/importer.h"

/* libyaml's documents as JSON objects, each handed to offer; a List's items go one at a time. */
extern const struct cl_opener cl_yaml_openers[];
bool cl_yaml_recognises(const char *head, size_t size);
int cl_yaml_read(struct cl_source *,
                 int (*offer)(void *context, const json_t *object, const char *list,
                              const json_t *envelope, struct cl_origin, struct cl_error *),
                 void *context, struct cl_error *);

/* The types of plain YAML scalars. */

/* A new value: null, a boolean or a number by the rules of YAML 1.1, as in kubectl; else text. */
json_t *cl_yaml_plain(const char *text, size_t size);
