/* The topologies, and what a job asks of them, typed. */
#include "sched/slurm/topology.h"

#include "import/slurm/keys.h"
#include "import/slurm/values.h"
#include "rules/rules.h"

enum { MAX_DEPTH = 20 };

/* Gives the unit its level and leaves. Slurm too gives up on a tree that deep. */
static void
descend(struct cl_slurm_topology *topology, cl_id id, int depth)
{
	struct cl_slurm_unit *unit = &topology->units.at[id];
	struct cl_map seen = { 0 };

	if (unit->is_reached || depth > MAX_DEPTH)
		return;
	unit->is_reached = true;
	if (unit->children.count == 0)
		CL_PUSH(unit->leaves, id);
	CL_EACH (child, unit->children) {
		struct cl_slurm_unit *below = &topology->units.at[*child];

		descend(topology, *child, depth + 1);
		below->parent = below->parent == CL_NONE ? id : CL_MAX(below->parent, id);
		unit->level = CL_MAX(unit->level, below->level + 1);
		CL_EACH (leaf, below->leaves)
			if ((*cl_map_put(&seen, *leaf))++ == 0)
				CL_PUSH(unit->leaves, *leaf);
	}
	cl_map_free(&seen);
}

/* The list is as "s1 s2 top=s1,s2". */
static void
read_units(struct cl_slurm_topology *topology, const char *list)
{
	const char *rest = list;

	for (cl_sym word; (word = slurm_next_item(&rest, " "));) {
		const char *text = cl_name(word);

		CL_PUSH(topology->units, (struct cl_slurm_unit){ .parent = CL_NONE });
		*cl_map_put(&topology->by_name, cl_intern_bytes(text, strcspn(text, "="))) =
			topology->units.count;
	}
	CL_EACH (unit, topology->units) {
		const char *children = strchr(cl_name(slurm_next_item(&list, " ")), '=');

		SLURM_EACH_ITEM (name, children ? children + 1 : NULL) {
			const uint64_t *child = cl_map_get(&topology->by_name, cl_intern(name));

			if (child)
				CL_PUSH(unit->children, (cl_id)(*child - 1));
		}
	}
	for (cl_id id = 0; id < topology->units.count; id++)
		descend(topology, id, 0);
}

static void
read_sizes(struct cl_slurm_topology *topology, const char *list)
{
	topology->base = (int64_t)CL_MAX(cl_slurm_number(list, 1), 1);
	topology->sizes = 1;
	SLURM_EACH_ITEM (size, list)
		for (int level = 0; level < 16; level++)
			if (cl_slurm_number(size, 0) == (double)(topology->base << level))
				topology->sizes |= 1U << level;
}

static void
read_topology(struct cl_slurm_topologies *topologies, const struct cl_model *model, cl_sym name,
              cl_sym_vec *ignored)
{
	const char *plugin = cl_slurm_plugin(model, name);
	const char *unmodelled = cl_slurm_setting(model, "topology", name, "Unmodelled");
	bool is_tree = cl_slurm_item(plugin, "tree"), is_block = cl_slurm_item(plugin, "block");
	struct cl_slurm_topology topology = {
		.name = name,
		.label = cl_slurm_unit_label(model, name, is_tree ? "switch" : "block", 0),
		.plugin = is_tree    ? CL_SLURM_TREE
		          : is_block ? CL_SLURM_BLOCK
		                     : CL_SLURM_FLAT,
	};

	if (plugin && unmodelled)
		CL_PUSH(*ignored, cl_intern(unmodelled));
	read_units(&topology, cl_slurm_setting(model, "topology", name, "Units"));
	read_sizes(&topology, cl_slurm_setting(model, "topology", name, "BlockSizes"));
	topologies->has_blocks |= is_block;
	CL_PUSH(topologies->all, topology);
}

/* path is "partition/NAME/Topology". */
static void
read_partition(struct cl_slurm_topologies *topologies, const char *path, cl_sym name,
               cl_sym_vec *ignored)
{
	const struct cl_slurm_topology *own = CL_FIND(each, topologies->all, each->name == name);
	const char *partition = strchr(path, '/') + 1;

	if (own)
		*cl_map_put(&topologies->of_partition,
		            cl_intern_bytes(partition, (size_t)(strrchr(path, '/') - partition))) =
			(uint64_t)(own - topologies->all.at);
	else if (name != cl_intern("default"))
		CL_PUSH(*ignored, cl_internf("%s=%s", path, cl_name(name)));
}

void
cl_slurm_topologies_read(struct cl_slurm_topologies *topologies, const struct cl_model *model,
                         cl_sym_vec *ignored)
{
	cl_labels keys = model->cluster.slurm;
	const char *plugin = cl_slurm_text(keys, "TopologyPlugin");
	const char *options = cl_slurm_text(keys, "TopologyParam");
	const char *parameters = cl_slurm_text(keys, "SchedulerParameters");
	double wait = cl_slurm_number(cl_slurm_item(parameters, "max_switch_wait"), 300);

	*topologies = (struct cl_slurm_topologies){
		.is_optional = cl_slurm_item(options, "TopoOptional"),
		.packs_serial_at_end = cl_slurm_item(parameters, "pack_serial_at_end"),
		.max_switch_wait = (cl_time)wait * CL_SECOND,
	};
	SLURM_EACH_ITEM (name, cl_slurm_text(keys, "Topologies"))
		read_topology(topologies, model, cl_intern(name), ignored);
	if (topologies->all.count == 0)
		read_topology(topologies, model, 0, ignored);
	if (plugin && !cl_slurm_plugin(model, topologies->all.at[0].name) &&
	    !cl_slurm_item("topology/none,topology/default,topology/flat", plugin))
		CL_PUSH(*ignored, cl_internf("TopologyPlugin=%s", plugin));
	if (cl_slurm_item(options, "Dragonfly"))
		CL_PUSH(*ignored, cl_intern("TopologyParam=Dragonfly"));
	CL_EACH (setting, keys) {
		const char *path = cl_name(setting->key);

		if (cl_starts_with(path, "partition/") &&
		    !strcmp(strrchr(path, '/'), "/Topology") &&
		    strchr(path, '/') != strrchr(path, '/'))
			read_partition(topologies, path, setting->value, ignored);
	}
}

void
cl_slurm_topologies_free(struct cl_slurm_topologies *topologies)
{
	CL_EACH (topology, topologies->all) {
		CL_EACH (unit, topology->units)
			CL_FREE_ALL(unit->children.at, unit->leaves.at);
		CL_VEC_FREE(topology->units);
		cl_map_free(&topology->by_name);
	}
	CL_VEC_FREE(topologies->all);
	cl_map_free(&topologies->of_partition);
}

const struct cl_slurm_topology *
cl_slurm_topology_of(const struct cl_slurm_topologies *topologies, cl_sym partition)
{
	const uint64_t *index = cl_map_get(&topologies->of_partition, partition);

	return &topologies->all.at[index ? *index : 0];
}

bool
cl_slurm_is_level(const struct cl_slurm_topology *topology, cl_sym label)
{
	return topology->plugin != CL_SLURM_FLAT &&
	       cl_starts_with(cl_name(label), cl_name(topology->label));
}

/* Slurm counts the wait for switches from the job's first test, and does not print when that was.
 */
struct cl_slurm_wishes
cl_slurm_wishes_of(const struct cl_slurm_topologies *topologies, const struct cl_job *job,
                   cl_time now)
{
	cl_labels keys = job->extra->slurm;
	const char *list = cl_slurm_text(keys, "topology");
	double wait = cl_slurm_number(cl_slurm_item(list, "wait"), -1);
	cl_time patience = wait < 0 ? topologies->max_switch_wait : (cl_time)wait * CL_SECOND;
	cl_time since = job->submit == CL_UNSET ? now : cl_first_start(job);

	return (struct cl_slurm_wishes){
		.words = list,
		.switches = (int64_t)cl_slurm_number(cl_slurm_item(list, "switches"), 0),
		.awaits_switches = cl_after(since, patience) > now,
		.segment = (int64_t)cl_slurm_number(cl_slurm_item(list, "segment"), 0),
		.spreads_segments = cl_slurm_item(list, "spread-segments"),
		.consolidates_segments = cl_slurm_item(list, "consolidate-segments"),
		.has_no_max_nodes = cl_slurm_text(keys, "no_max_nodes"),
		.is_contiguous = cl_slurm_item(list, "contiguous"),
	};
}

bool
cl_slurm_is_whole_topo(const struct cl_job *job)
{
	return cl_slurm_item(cl_slurm_text(job->extra->slurm, "topology"), "exclusive");
}
