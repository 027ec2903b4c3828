/* Input that is legal, but probably not what was meant. */
#include <strings.h>

#include "stream/warnings.h"

bool
cl_is_suffix_typo(size_t resource, const char *text, struct cl_error *advice)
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

struct lint {
	struct cl_notes *notes;
	bool is_known[CL_MAX_RESOURCES];
	cl_id_vec known; /* the resources that nodes have, and later those that jobs take */
};

static void
add_known(struct lint *lint, cl_amounts amounts)
{
	CL_EACH (amount, amounts)
		if (!lint->is_known[amount->resource]) {
			lint->is_known[amount->resource] = true;
			CL_PUSH(lint->known, (cl_id)amount->resource);
		}
}

static const char *
last_part(const char *name)
{
	return strrchr(name, '/') ? strrchr(name, '/') + 1 : name;
}

/* The known resource that an unknown one seems to mean, as "gres/gpu" does for "gpu"; or NULL. */
static const char *
find_meant(const struct lint *lint, const char *name)
{
	CL_EACH (each, lint->known) {
		const char *other = cl_resource_name(*each);

		if (means(name, other) || means(other, name) || means(last_part(name), other) ||
		    means(name, last_part(other)))
			return other;
	}
	return NULL;
}

/* Such a job waits and says why, so only a likely mistake is a warning. */
static void
check_requests(struct lint *lint, const struct cl_model *model)
{
	bool is_checked[CL_MAX_RESOURCES] = { false };

	CL_EACH (job, model->jobs) {
		const cl_amounts lists[] = { job->request->requests, job->request->node_requests };

		for (size_t i = 0; i < CL_COUNT(lists); i++)
			CL_EACH (amount, lists[i]) {
				if (lint->is_known[amount->resource] ||
				    is_checked[amount->resource])
					continue;
				const char *name = cl_resource_name(amount->resource);

				is_checked[amount->resource] = true;
				if (find_meant(lint, name))
					cl_warn(lint->notes,
					        "job %s requests \"%s\", but the nodes call it "
					        "\"%s\"",
					        cl_name(job->name), name, find_meant(lint, name));
			}
	}
}

static void
check_ceilings(struct lint *lint, const char *kind, cl_sym record, cl_amounts ceilings,
               cl_syms *unmodelled)
{
	CL_EACH (ceiling, ceilings) {
		const char *name = cl_resource_name(ceiling->resource), *meant;

		/* A ResourceQuota's limits.cpu is idle only until its namespace has a pod. */
		if (lint->is_known[ceiling->resource] || ceiling->resource == CL_NODES ||
		    ceiling->resource == CL_PODS || ceiling->value == CL_UNLIMITED ||
		    cl_starts_with(name, "limits."))
			continue;
		meant = find_meant(lint, name);
		cl_warn(lint->notes, "%s %s: no node has \"%s\" and no job requests it%s%s%s", kind,
		        cl_name(record), name, meant ? "; did you mean \"" : "", meant ? meant : "",
		        meant ? "\"?" : "");
		if (meant)
			cl_unmodelled_add(unmodelled,
			                  cl_internf("\"%s\", which may be \"%s\"", name, meant));
	}
}

static void
check_limit(struct lint *lint, struct cl_limit *limit)
{
	const cl_amounts lists[] = {
		limit->max,          limit->max_per_job, limit->max_hours,
		limit->max_per_node, limit->min_per_job, limit->max_requested
	};

	/* Slurm's own limits often name what no job uses at the moment, such as a license. */
	for (size_t i = 0; i < CL_COUNT(lists) && !limit->slurm.count; i++)
		check_ceilings(lint, "limit", limit->name, lists[i], &limit->unmodelled);
}

static void
check_quota(struct lint *lint, struct cl_tenant *tenant, const struct cl_quota *quota)
{
	const cl_amounts lists[] = { quota->quota.listed, quota->borrow.listed,
		                     quota->lend.listed };

	for (size_t i = 0; i < CL_COUNT(lists); i++)
		check_ceilings(lint, "tenant", tenant->name, lists[i], &tenant->unmodelled);
}

static void
check_device_groups(const struct cl_model *model, struct cl_notes *notes)
{
	struct cl_map known = { 0 };

	CL_EACH (node, model->nodes)
		CL_EACH (device, node->devices)
			CL_EACH (label, device->labels)
				cl_map_put(&known, label->key);
	for (size_t i = 0; model->nodes.count && i < model->jobs.count; i++) {
		cl_sym key = model->jobs.at[i].request->device_within;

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

void
cl_lint(struct cl_model *model, struct cl_notes *notes)
{
	struct lint lint = { .notes = notes };

	CL_EACH (node, model->nodes)
		add_known(&lint, node->capacity);
	CL_EACH (offer, model->offers)
		add_known(&lint, offer->node.capacity);
	check_requests(&lint, model);
	/* Without nodes, the stream is only a part of one. */
	if (lint.known.count && model->limits.count + model->tenants.count) {
		CL_EACH (job, model->jobs) {
			add_known(&lint, job->request->requests);
			add_known(&lint, job->request->node_requests);
			add_known(&lint, job->request->charges);
			add_known(&lint, job->request->counted);
		}
		CL_EACH (limit, model->limits)
			check_limit(&lint, limit);
		CL_EACH (tenant, model->tenants) {
			check_quota(&lint, tenant, &tenant->quota);
			CL_EACH (flavor, tenant->flavors)
				check_quota(&lint, tenant, &flavor->quota);
		}
	}
	CL_VEC_FREE(lint.known);
	check_device_groups(model, notes);
}
