/* The types of plain YAML scalars. */
#ifndef CL_IMPORT_YAML_SCALAR_H
#define CL_IMPORT_YAML_SCALAR_H

#include <jansson.h>

/* A new value: null, a boolean or a number by the rules of YAML 1.1, as in kubectl; else text. */
json_t *cl_yaml_plain(const char *text, size_t size);

#endif
