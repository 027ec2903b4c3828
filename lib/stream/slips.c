#include "stream/slips.h"

#include <string.h>
#include <strings.h>

#include "base/map.h"

bool
cl_is_suffix_slip(size_t resource, const char *text, struct cl_error *advice)
{
	int size = (int)strnlen(text, 40);

	if (size < 2)
		return false;
	if (text[size - 1] == 'm' && cl_resource_is_bytes(resource))
		cl_error_set(advice,
		             "\"%.*s\" is in thousandths of a byte; did you mean \"%.*sMi\"?", size,
		             text, size - 1, text);
	else if (resource == CL_CPU &&
	         (text[size - 1] == 'M' || strcmp(text + size - 2, "Mi") == 0))
		cl_error_set(advice, "\"%.*s\" is millions of cores; a thousandth is written \"m\"",
		             size, text);
	else
		return false;
	return true;
}

/* In another case, in the plural, or a short name for memory. */
static bool
means(const char *name, const char *plain)
{
	size_t size = strlen(plain);

	if (strcasecmp(plain, "memory") == 0 &&
	    (strcasecmp(name, "mem") == 0 || strcasecmp(name, "ram") == 0))
		return true;
	return strncasecmp(name, plain, size) == 0 &&
	       (!name[size] || strcasecmp(name + size, "s") == 0);
}

static void
warn_of(const struct cl_job *job, size_t resource, cl_id_vec offered, struct cl_notes *notes)
{
	const char *name = cl_resource_name(resource);

	CL_EACH (each, offered) {
		const char *other = cl_resource_name(*each);

		if (means(name, other) || means(other, name)) {
			cl_warn(notes, "job %s requests \"%s\", but the nodes call it \"%s\"",
			        cl_name(job->name), name, other);
			return;
		}
	}
}

void
cl_warn_of_misnamed_resources(const struct cl_model *model, struct cl_notes *notes)
{
	bool is_settled[CL_MAX_RESOURCES] = { false };
	cl_id_vec offered = { 0 };

	CL_EACH (node, model->nodes)
		CL_EACH (amount, node->capacity)
			if (!is_settled[amount->resource]) {
				is_settled[amount->resource] = true;
				CL_PUSH(offered, (cl_id)amount->resource);
			}
	CL_EACH (job, model->jobs)
		CL_EACH (amount, job->size->requests)
			if (!is_settled[amount->resource]) {
				is_settled[amount->resource] = true;
				warn_of(job, amount->resource, offered, notes);
			}
	CL_VEC_FREE(offered);
}

void
cl_warn_of_unknown_device_groups(const struct cl_model *model, struct cl_notes *notes)
{
	struct cl_map known = { 0 };

	CL_EACH (node, model->nodes)
		CL_EACH (device, node->devices)
			CL_EACH (label, device->labels)
				cl_map_put(&known, label->key);
	for (size_t i = 0; model->nodes.count && i < model->jobs.count; i++) {
		cl_sym key = model->jobs.at[i].size->device_within;

		if (!key || cl_map_get(&known, key))
			continue;
		cl_map_put(&known, key);
		cl_warn(notes,
		        "device.within: no device has the label \"%.100s\", so each node's are one "
		        "group",
		        cl_name(key));
	}
	cl_map_free(&known);
}
