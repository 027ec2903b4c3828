/* Resource names as small numbers, for the life of the process, and maps from them to amounts. */
#pragma once

#include "base/intern.h"
#include "base/text.h"

/* "cpu", "memory", "pods" and, for limits, "nodes" always have these numbers. */
enum { CL_CPU, CL_MEMORY, CL_PODS, CL_NODES, CL_MAX_RESOURCES = 4096 };

struct cl_amount {
	cl_qty value;
	size_t resource;
};

/* Shared, and sorted by resource number. A written zero is kept. */
typedef CL_LIST(struct cl_amount) cl_amounts;

/* Numbers the name if it is new, which fails past CL_MAX_RESOURCES. */
int cl_resource_add(const char *name, cl_id *, struct cl_error *);
/* CL_NONE if no record has used the name. */
cl_id cl_resource_find(const char *name);
size_t cl_resource_count(void);
const char *cl_resource_name(size_t resource);
/* Compares two cl_id by the names of those resources, for qsort. */
int cl_resource_name_compare(const void *, const void *);
/* "gpu" or a name that ends in "/gpu": counted per device. */
bool cl_resource_is_device(size_t resource);
/* Memory, storage and huge pages. */
bool cl_resource_is_bytes(size_t resource);
/* "gpu" for Slurm's "gpu:a100", whose units count as both. CL_NONE if it is no subtype. */
cl_id cl_resource_supertype(size_t resource);
/* For people: bytes with a binary suffix, anything else as a plain number. */
void cl_text_amount(struct cl_text *, size_t resource, cl_sum);

/* Sorts the array, and shares it. */
cl_amounts cl_amounts_share(struct cl_amount *, size_t count);
/* A copy with the resource set to value, or removed if value is CL_UNSET. */
cl_amounts cl_amounts_with(cl_amounts, size_t resource, cl_qty value);
/* Whether a subtype's amount says the same: "8 gpu:a100" leaves nothing for "8 gpu" to add. */
bool cl_is_said_by_subtype(cl_amounts, size_t resource);

static inline cl_qty
cl_amount_or(cl_amounts amounts, size_t resource, cl_qty absent)
{
	CL_EACH (amount, amounts)
		if (amount->resource == resource)
			return amount->value;
	return absent;
}
