#include "stages/drf/tree.h"

#include "base/json.h"

struct cl_usage
cl_drf_snapshot(const struct cl_drf_tree *tree)
{
	struct cl_usage copy = *tree->usage;
	cl_ids order = cl_tenants_downward(tree->ledger);

	copy.at = cl_calloc(copy.rows * copy.resources, sizeof(cl_sum));
	for (size_t i = 0; i < copy.rows * copy.resources; i++)
		copy.at[i] = tree->usage->at[i];
	for (size_t i = order.count; i-- > 0;) {
		cl_id parent = cl_tenant_at(tree->ledger, order.at[i])->parent;
		const cl_sum *used = cl_usage_row(&copy, order.at[i]);

		for (size_t j = 0; j < copy.resources && parent != CL_NONE; j++)
			copy.at[(parent + 1) * copy.resources + j] += used[j];
	}
	return copy;
}

static double
share_of(const struct cl_drf_resource *resource, const cl_sum *used)
{
	return (double)used[resource->id] / (double)resource->total;
}

void
cl_drf_write_share(struct cl_text *text, const cl_drf_resources *resources, const cl_sum *used)
{
	cl_id top = cl_drf_dominant(resources, used);

	cl_json_real(text, "share", top == CL_NONE ? 0 : share_of(&resources->at[top], used));
	if (top != CL_NONE)
		cl_json_string(text, "dominant", cl_resource_name(resources->at[top].id));
}

static void
write_shares(struct cl_text *text, const cl_drf_resources *resources, const cl_sum *used)
{
	cl_drf_write_share(text, resources, used);
	cl_json_object(text, "shares");
	CL_EACH (resource, *resources)
		if (used[resource->id])
			cl_json_real(text, cl_resource_name(resource->id),
			             share_of(resource, used));
	cl_json_object_end(text);
}

static void
write_tenant(struct cl_text *text, const struct cl_drf_tree *tree, cl_id tenant,
             const struct cl_usage *before, const struct cl_usage *after)
{
	cl_json_thousandths(text, "weight", cl_tenant_at(tree->ledger, tenant)->weight);
	write_shares(text, &tree->resources, cl_usage_row(before, tenant));
	cl_json_object(text, "after");
	write_shares(text, &tree->resources, cl_usage_row(after, tenant));
	cl_json_object_end(text);
}

void
cl_drf_note_tenants(const struct cl_drf_tree *tree, const struct cl_usage *before,
                    struct cl_notes *notes)
{
	struct cl_usage after = cl_drf_snapshot(tree);

	cl_json_object(&notes->totals, "tenants");
	for (cl_id id = 0; id < tree->ledger->model->tenants.count; id++) {
		const struct cl_tenant *tenant = cl_tenant_at(tree->ledger, id);

		cl_json_object(&notes->totals, cl_name(tenant->name));
		write_tenant(&notes->totals, tree, id, before, &after);
		cl_json_object_end(&notes->totals);
		if (!tenant->implied)
			write_tenant(cl_note(notes, CL_NOTED_TENANT, id), tree, id, before, &after);
	}
	cl_json_object_end(&notes->totals);
	free(after.at);
}
