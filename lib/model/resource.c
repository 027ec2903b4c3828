#include "model/resource.h"

#include "base/map.h"
#include "base/quantity.h"

struct resource {
	const char *name;
	bool is_device;
};

static struct resource resources[CL_MAX_RESOURCES] = {
	[CL_CPU] = { .name = "cpu" },
	[CL_MEMORY] = { .name = "memory" },
	[CL_PODS] = { .name = "pods" },
	[CL_NODES] = { .name = "nodes" },
};
static size_t resource_count = CL_NODES + 1;
static struct cl_map numbers; /* by cl_sym, past the fixed ones */

static bool
ends_with(const char *text, const char *end)
{
	size_t size = strlen(text), tail = strlen(end);

	return size >= tail && strcmp(text + size - tail, end) == 0;
}

cl_id
cl_resource_find(const char *name)
{
	for (cl_id id = 0; id <= CL_NODES; id++)
		if (name[0] == resources[id].name[0] && strcmp(name, resources[id].name) == 0)
			return id;

	const uint64_t *number = cl_map_get(&numbers, cl_sym_find(name));

	return number ? (cl_id)*number : CL_NONE;
}

int
cl_resource_add(const char *name, cl_id *id, struct cl_error *err)
{
	*id = cl_resource_find(name);
	if (*id != CL_NONE)
		return 0;
	if (!*name)
		return cl_error_set(err, "a resource needs a name");
	if (resource_count == CL_MAX_RESOURCES)
		return cl_error_set(err, "more than the limit of %d resource names",
		                    CL_MAX_RESOURCES);

	cl_sym sym = cl_intern(name);

	*id = (cl_id)resource_count++;
	*cl_map_put(&numbers, sym) = *id;
	resources[*id].name = cl_name(sym);
	resources[*id].is_device = strcmp(name, "gpu") == 0 || ends_with(name, "/gpu");
	return 0;
}

size_t
cl_resource_count(void)
{
	return resource_count;
}

const char *
cl_resource_name(size_t resource)
{
	return resources[resource].name;
}

int
cl_resource_name_compare(const void *a, const void *b)
{
	return strcmp(cl_resource_name(*(const cl_id *)a), cl_resource_name(*(const cl_id *)b));
}

bool
cl_resource_is_device(size_t resource)
{
	return resources[resource].is_device;
}

bool
cl_resource_is_bytes(size_t resource)
{
	const char *name = resources[resource].name;

	return resource == CL_MEMORY || ends_with(name, "storage") ||
	       cl_starts_with(name, "hugepages-");
}

void
cl_text_amount(struct cl_text *text, size_t resource, cl_sum amount)
{
	if (cl_resource_is_bytes(resource))
		cl_text_bytes(text, amount);
	else
		cl_text_thousandths(text, amount);
}

static int
by_resource(const void *first, const void *second)
{
	const struct cl_amount *a = first, *b = second;

	return CL_COMPARE(a->resource, b->resource);
}

cl_amounts
cl_amounts_share(struct cl_amount *amounts, size_t count)
{
	for (size_t i = 1; i < count; i++)
		if (amounts[i - 1].resource > amounts[i].resource) {
			qsort(amounts, count, sizeof(*amounts), by_resource);
			break;
		}
	return (cl_amounts){ cl_share(amounts, count * sizeof(*amounts)), count };
}

cl_amounts
cl_amounts_with(cl_amounts amounts, size_t resource, cl_qty value)
{
	struct cl_amount *copy = cl_calloc(amounts.count + 1, sizeof(*copy));
	size_t count = 0;

	CL_EACH (amount, amounts)
		if (amount->resource != resource)
			copy[count++] = *amount;
	if (value != CL_UNSET)
		copy[count++] = (struct cl_amount){ .value = value, .resource = resource };
	amounts = cl_amounts_share(copy, count);
	free(copy);
	return amounts;
}

cl_id
cl_resource_supertype(size_t resource)
{
	const char *name = resources[resource].name, *colon = strchr(name, ':');

	return colon ? cl_resource_find(cl_name(cl_intern_bytes(name, (size_t)(colon - name))))
	             : CL_NONE;
}

bool
cl_is_said_by_subtype(cl_amounts amounts, size_t resource)
{
	return CL_ANY(amount, amounts,
	              cl_resource_supertype(amount->resource) == resource &&
	                      amount->value == cl_amount_or(amounts, resource, CL_UNSET));
}
