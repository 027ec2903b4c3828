/* What a job asks of the topology, and the level of it that the job must stay within. */
#include "import/slurm/keys.h"
#include "import/slurm/request.h"

void
slurm_wish(struct slurm_request *request, const char *option, const char *value)
{
	const char *earlier = cl_slurm_text(request->slurm, "topology");
	const char *wait = value ? strchr(value, '@') : NULL;
	cl_sym word = value ? cl_internf("%s=%.*s", option, (int)strcspn(value, "@"), value)
	                    : cl_intern(option);
	cl_time time;

	if (wait && slurm_duration(wait + 1, &time) && time != CL_FOREVER)
		word = cl_internf("%s,wait=%lld", cl_name(word), (long long)(time / CL_SECOND));
	slurm_label(&request->slurm, "topology", "%s%s%s", earlier ? earlier : "",
	            earlier ? "," : "", cl_name(word));
	if (!request->is_allocated)
		slurm_unmodelled(request, "--%s%s%s", option, value ? "=" : "", value ? value : "");
}

/* The top level of a tree, if it has several switches that nothing joins; else 0. */
static cl_sym
island_level(const struct cl_model *model, cl_sym topology)
{
	cl_sym leaf = cl_slurm_unit_label(model, topology, "switch", 0), top = leaf, seen = 0, next;
	bool several = false;

	for (int level = 1; (next = cl_slurm_unit_label(model, topology, "switch", level)) &&
	                    CL_ANY(node, model->nodes, cl_label_value(node->labels, next));
	     level++)
		top = next;
	CL_EACH (node, model->nodes) {
		cl_sym own = cl_label_value(node->labels, top);

		/* In a tree of uneven depth, the top label does not name every root. */
		if (!own && cl_label_value(node->labels, leaf))
			return 0;
		several |= own && seen && own != seen;
		seen = own ? own : seen;
	}
	return several ? top : 0;
}

/* The label of its islands or base blocks; 0 if the partition's jobs may span them. */
static cl_sym
narrowest_level(const struct cl_model *model, cl_sym partition, cl_sym topology)
{
	cl_labels keys = model->cluster.slurm;
	const char *plugin = cl_slurm_plugin(model, topology);
	cl_sym block = cl_slurm_unit_label(model, topology, "block", 0),
	       member = cl_slurm_label("partition", cl_name(partition));

	if (cl_slurm_item(plugin, "block"))
		return CL_ANY(node, model->nodes,
		              cl_label_value(node->labels, member) &&
		                      !cl_label_value(node->labels, block))
		               ? 0
		               : block;
	if (!cl_slurm_item(plugin, "tree") ||
	    cl_slurm_item(cl_slurm_text(keys, "TopologyParam"), "TopoOptional") ||
	    cl_slurm_item(cl_slurm_text(keys, "SelectTypeParameters"), "CR_LLN") ||
	    slurm_is_yes(cl_slurm_setting(model, "partition", partition, "LLN")))
		return 0;
	return island_level(model, topology);
}

cl_sym
slurm_confining_level(struct slurm_request_builder *builder, const struct slurm_request *request,
                      cl_sym partition)
{
	const struct cl_model *model = builder->model;
	const char *wishes = cl_slurm_text(request->slurm, "topology");
	double segment = cl_slurm_number(cl_slurm_item(wishes, "segment"), 0);
	cl_sym topology = request->nodes > 1 ? cl_slurm_topology_name(model, partition) : 0;
	int level = 0;

	if (!topology)
		return 0;
	SLURM_EACH_ITEM (other, cl_slurm_text(request->slurm, "partitions"))
		if (cl_slurm_topology_name(model, cl_intern(other)) != topology)
			return 0;

	uint64_t *narrowest = cl_map_put(&builder->levels, partition); /* plus 1 */

	if (!*narrowest)
		*narrowest = 1 + (uint64_t)narrowest_level(model, partition, topology);
	if (*narrowest == 1 || !cl_slurm_item(cl_slurm_plugin(model, topology), "block"))
		return cl_slurm_item(wishes, "contiguous") ? 0 : (cl_sym)(*narrowest - 1);
	SLURM_EACH_ITEM (size,
	                 segment > 0 && segment < (double)request->nodes
	                         ? NULL
	                         : cl_slurm_setting(model, "topology", topology, "BlockSizes")) {
		if (cl_slurm_number(size, 0) >= (double)request->nodes)
			return cl_slurm_unit_label(model, topology, "block", level);
		level++;
	}
	return 0;
}

void
slurm_keep_blocks(const struct cl_model *model, const struct slurm_request *request, cl_sym job,
                  cl_sym partition, struct cl_constraints *constraints)
{
	if (!job || request->is_logged ||
	    !cl_slurm_item(cl_slurm_text(request->slurm, "topology"), "exclusive"))
		return;

	cl_sym topology = cl_slurm_topology_name(model, partition);
	struct cl_requirement others = { .key = cl_intern("@name"),
		                         .op = CL_NOT_IN,
		                         .values = { cl_share(&job, sizeof(job)), 1 } };
	struct cl_affinity apart = { .match = cl_selector_share(&others, 1),
		                     .by = cl_slurm_unit_label(model, topology, "block", 0) };

	if (cl_slurm_item(cl_slurm_plugin(model, topology), "block"))
		constraints->apart = (cl_affinities){ cl_share(&apart, sizeof(apart)), 1 };
}
