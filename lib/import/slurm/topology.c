#include "import/slurm/keys.h"
#include "import/slurm/request.h"

cl_sym
slurm_level_label(const char *stem, int level)
{
	return level > 0 ? cl_internf("%s%d", stem, level) : cl_intern(stem);
}

/* Without the configuration, the plugin is the one whose topology is given. */
static bool
uses_plugin(const struct cl_model *model, const char *name)
{
	const char *plugin = cl_slurm_text(model->cluster.slurm, "TopologyPlugin");

	return !plugin || strstr(plugin, name);
}

cl_sym
slurm_island_level(const struct cl_model *model)
{
	cl_sym top = model->cluster.topology.count ? model->cluster.topology.at[0] : 0, seen = 0;
	cl_sym leaf = cl_sym_find("switch");
	bool several = false;

	if (strncmp(cl_name(top), "switch", 6) != 0 || !uses_plugin(model, "tree") ||
	    cl_slurm_item(cl_slurm_text(model->cluster.slurm, "TopologyParam"), "TopoOptional"))
		return 0;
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

cl_sym
slurm_confining_level(const struct slurm_request_builder *builder,
                      const struct slurm_request *request)
{
	const char *sizes = cl_slurm_text(builder->model->cluster.slurm, "BlockSizes");
	int level = 0;

	if (request->nodes < 2)
		return 0;
	if (!sizes || !uses_plugin(builder->model, "block"))
		return builder->islands;
	SLURM_EACH_ITEM (size,
	                 request->segment > 0 && request->segment < request->nodes ? NULL : sizes) {
		if (cl_slurm_number(size, 0) >= (double)request->nodes)
			return slurm_level_label("block", level);
		level++;
	}
	return 0;
}
