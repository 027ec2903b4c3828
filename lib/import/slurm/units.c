/*
 * Switches and blocks, from topology.conf, topology.yaml or scontrol. Labels say where each node
 * is, and the cluster's settings keep the rest. A unit of topology.yaml is named "TOPOLOGY:UNIT".
 */
#include <jansson.h>

#include "import/slurm/keys.h"
#include "import/slurm/machine.h"

enum { MAX_LEVELS = 16 };

static cl_sym
member(const json_t *object, const char *key)
{
	const json_t *value = json_object_get(object, key);

	if (json_is_integer(value))
		return cl_internf("%lld", (long long)json_integer_value(value));
	return json_is_string(value) ? cl_intern(json_string_value(value)) : 0;
}

static void
read_units(struct slurm_dump *dump, const struct slurm_raw_row *topology, enum slurm_kind kind,
           const json_t *list)
{
	for (size_t i = 0; i < json_array_size(list); i++) {
		const json_t *unit = json_array_get(list, i);
		struct slurm_raw_row raw = { .kind = kind, .origin = topology->origin };
		cl_sym name = member(unit, kind == SLURM_SWITCH ? "switch" : "block");

		if (name)
			raw.field[SLURM_NAME] = cl_internf(
				"%s:%s", cl_name(topology->field[SLURM_NAME]), cl_name(name));
		raw.field[GROUP_NODES] = member(unit, "nodes");
		raw.field[GROUP_SWITCHES] = member(unit, "children");
		slurm_add_row(dump, &raw);
	}
}

bool
slurm_read_topology(struct slurm_dump *dump, const json_t *object, struct cl_origin origin)
{
	struct slurm_raw_row raw = { .kind = SLURM_TOPOLOGY, .origin = origin };
	const json_t *block = json_object_get(object, "block"),
		     *sizes = json_object_get(block, "block_sizes");
	struct cl_text list = { 0 };

	if (!(raw.field[SLURM_NAME] = member(object, "topology")))
		return false;
	SLURM_EACH_ITEM (plugin, "flat,ring,torus3d,block,tree") {
		const json_t *value = json_object_get(object, plugin);

		if (json_is_true(value) || json_object_size(value) > 0)
			raw.field[GROUP_PLUGIN] = cl_intern(plugin);
	}
	for (size_t i = 0; i < json_array_size(sizes); i++)
		cl_text_printf(&list, "%s%lld", i ? "," : "",
		               (long long)json_integer_value(json_array_get(sizes, i)));
	raw.field[GROUP_SIZE] = cl_intern(cl_text_string(&list));
	if (json_is_true(json_object_get(object, "cluster_default")))
		raw.field[GROUP_IS_DEFAULT] = cl_intern("YES");
	slurm_add_row(dump, &raw);
	read_units(dump, &raw, SLURM_SWITCH,
	           json_object_get(json_object_get(object, "tree"), "switches"));
	read_units(dump, &raw, SLURM_BLOCK, json_object_get(block, "blocks"));
	cl_text_free(&list);
	return true;
}

/* One topology, being turned into labels and settings. */
struct topology {
	struct slurm_dump *dump;
	struct slurm_machine *machine;
	struct slurm_row *row; /* or NULL, for the one of topology.conf or scontrol */
	cl_sym name;
	bool is_default;
	CL_VEC(struct slurm_row *) units;
};

static const char *
unit_name(const struct slurm_row *unit)
{
	const char *name = cl_name(unit->key);

	return strchr(name, ':') ? strchr(name, ':') + 1 : name;
}

static void
set(const struct topology *topology, const char *key, const char *value)
{
	slurm_label(&topology->machine->topologies,
	            cl_name(cl_internf("topology/%s/%s", cl_name(topology->name), key)), "%s",
	            value);
}

static cl_sym
level_label(const struct topology *topology, const char *stem, int level)
{
	return cl_slurm_level_label(topology->is_default ? 0 : topology->name, stem, level);
}

/* From 25.05 on, a node may name its own unit, as in "Topology=net:top:s1,racks:b2". */
static void
add_members(const struct topology *topology, const struct slurm_row *unit, slurm_names *hosts)
{
	CL_EACH (node, topology->dump->rows[SLURM_NODE])
		SLURM_EACH_ITEM (path, slurm_get(*node, NODE_TOPOLOGY))
			if (strchr(path, ':') && !strcmp(strrchr(path, ':') + 1, unit_name(unit)) &&
			    cl_intern_bytes(path, strcspn(path, ":")) == topology->name)
				CL_PUSH(*hosts, (*node)->key);
}

/* The caller frees them. */
static slurm_names
nodes_of(const struct topology *topology, struct slurm_row *unit)
{
	slurm_names hosts = { 0 };

	if (!slurm_hosts(slurm_get(unit, GROUP_NODES), &hosts) && unit->uncounted > 0)
		slurm_flag(topology->dump, unit, slurm_unreadable(unit, GROUP_NODES));
	if (!slurm_get(unit, GROUP_NODES))
		add_members(topology, unit, &hosts);
	return hosts;
}

static void
label_nodes(const struct topology *topology, const slurm_names *hosts, cl_sym key, cl_sym value)
{
	CL_EACH (host, *hosts) {
		struct slurm_node *node = slurm_node_named(topology->machine, *host);
		cl_sym old = node ? cl_label_value(node->labels, key) : 0;

		if (node && !old)
			node->labels = cl_labels_with(node->labels, key, value);
		else if (old && old != value)
			set(topology, "Unmodelled", "a node that is in several switches or blocks");
	}
}

/* Lists the units in order, as "s1 s2 top=s1,s2". above gets the first switch over each. */
static void
list_units(const struct topology *topology, struct cl_map *above)
{
	struct cl_text list = { 0 };

	CL_EACH (unit, topology->units) {
		slurm_names below = { 0 };

		if (!slurm_hosts(slurm_get(*unit, GROUP_SWITCHES), &below))
			slurm_flag(topology->dump, *unit, slurm_unreadable(*unit, GROUP_SWITCHES));
		cl_text_printf(&list, "%s%s", list.count ? " " : "", unit_name(*unit));
		CL_EACH (name, below) {
			cl_text_printf(&list, "%c%s", name == below.at ? '=' : ',', cl_name(*name));
			if (!cl_map_get(above, *name))
				*cl_map_put(above, *name) = cl_intern(unit_name(*unit));
		}
		CL_VEC_FREE(below);
	}
	if (list.count > 0)
		set(topology, "Units", list.at);
	cl_text_free(&list);
}

/* Returns the number of levels. */
static int
label_switches(const struct topology *topology, const struct cl_map *above)
{
	int levels = 0;

	CL_EACH (unit, topology->units) {
		if (slurm_get(*unit, GROUP_SWITCHES))
			continue;

		slurm_names hosts = nodes_of(topology, *unit);
		cl_sym name = cl_intern(unit_name(*unit));

		for (int level = 0; name && level < MAX_LEVELS; level++) {
			const uint64_t *next = cl_map_get(above, name);

			label_nodes(topology, &hosts, level_label(topology, "switch", level), name);
			name = next ? (cl_sym)*next : 0;
			levels = CL_MAX(levels, level + 1);
		}
		if (name)
			slurm_flag(topology->dump, *unit,
			           "the switches above it form a cycle, or are more than 16 deep");
		CL_VEC_FREE(hosts);
	}
	return levels;
}

/* Those that are given; else those that scontrol shows; else the first block's, doubled four times.
 */
static slurm_numbers
block_sizes(const struct topology *topology)
{
	struct slurm_dump *dump = topology->dump;
	struct slurm_row *row = topology->row ? topology->row : slurm_find(dump, SLURM_CONFIG, 0);
	int field = topology->row ? GROUP_SIZE : CONFIG_BLOCK_SIZES;
	slurm_numbers sizes = { 0 };
	int64_t size = 0;

	if (slurm_get(row, field) &&
	    (!slurm_ranges(slurm_get(row, field), &sizes) || CL_ANY(each, sizes, *each < 1))) {
		slurm_flag(dump, row, slurm_unreadable(row, field));
		sizes.count = 0;
	}
	for (enum slurm_kind kind = SLURM_BLOCK;
	     kind <= SLURM_BLOCK_GROUP && !topology->row && !slurm_get(row, field); kind++)
		CL_EACH (shown, dump->rows[kind])
			if (slurm_count(cl_name((*shown)->field[GROUP_SIZE]), &size) &&
			    size > (sizes.count ? sizes.at[sizes.count - 1] : 0))
				CL_PUSH(sizes, size);
	for (size_t i = 0; sizes.count == 0 && i < topology->units.count; i++) {
		slurm_names hosts = nodes_of(topology, topology->units.at[i]);

		for (size_t joined = 1;
		     hosts.count > 0 && joined <= 16 && joined / 2 < topology->units.count;
		     joined *= 2)
			CL_PUSH(sizes, (int64_t)(hosts.count * joined));
		CL_VEC_FREE(hosts);
	}
	sizes.count = CL_MIN(sizes.count, (size_t)MAX_LEVELS);
	return sizes;
}

/* Larger blocks join neighbours in the order of the input, and take the first one's name. */
static int
label_blocks(const struct topology *topology)
{
	slurm_numbers sizes = block_sizes(topology);
	struct cl_text list = { 0 };
	int levels = (int)sizes.count;

	for (size_t i = 0; i < topology->units.count; i++) {
		slurm_names hosts = nodes_of(topology, topology->units.at[i]);

		for (int level = 0; level < levels; level++) {
			size_t joined = (size_t)CL_MAX(sizes.at[level] / sizes.at[0], 1);

			label_nodes(topology, &hosts, level_label(topology, "block", level),
			            cl_intern(unit_name(topology->units.at[i - i % joined])));
		}
		CL_VEC_FREE(hosts);
	}
	CL_EACH (size, sizes)
		cl_text_printf(&list, "%s%lld", list.count ? "," : "", (long long)*size);
	if (list.count > 0)
		set(topology, "BlockSizes", list.at);
	cl_text_free(&list);
	CL_VEC_FREE(sizes);
	return levels;
}

static void
add_topology(struct topology *topology, const char *plugin)
{
	struct slurm_machine *machine = topology->machine;
	const char *earlier = cl_slurm_text(machine->topologies, "Topologies");
	const char *prefix =
		topology->row ? cl_name(cl_internf("%s:", cl_name(topology->name))) : "";
	bool is_tree = cl_slurm_item(plugin, "tree"), is_block = cl_slurm_item(plugin, "block");
	struct cl_map above = { 0 };

	topology->is_default = !earlier;
	slurm_label(&machine->topologies, "Topologies", "%s%s%s", earlier ? earlier : "",
	            earlier ? "," : "", cl_name(topology->name));
	set(topology, "Plugin", plugin ? plugin : "flat");
	if (plugin && !is_tree && !is_block && !cl_slurm_item(plugin, "flat"))
		set(topology, "Unmodelled", cl_name(cl_slurm_label("topology", plugin)));
	CL_EACH (unit, topology->dump->rows[is_tree ? SLURM_SWITCH : SLURM_BLOCK])
		if (cl_starts_with(cl_name((*unit)->key), prefix))
			CL_PUSH(topology->units, *unit);
	list_units(topology, &above);
	for (int levels = is_tree ? label_switches(topology, &above) : label_blocks(topology);
	     topology->is_default && levels-- > 0;)
		CL_PUSH(machine->levels,
		        level_label(topology, is_tree ? "switch" : "block", levels));
	CL_VEC_FREE(topology->units);
	cl_map_free(&above);
}

/*
 * Only the topology of topology.conf is called "default". If scontrol shows one that TopologyPlugin
 * would not load, it is the default of a topology.yaml, whose name it does not print.
 */
static void
add_unnamed(struct slurm_dump *dump, struct slurm_machine *machine)
{
	const char *loaded = slurm_config(dump, CONFIG_TOPOLOGY);
	bool is_block = dump->rows[SLURM_SWITCH].count == 0 ||
	                (dump->rows[SLURM_BLOCK].count > 0 && loaded && strstr(loaded, "block"));
	const char *plugin = is_block ? "block" : "tree";
	bool is_yaml = loaded && !strstr(loaded, plugin) &&
	               cl_slurm_number(slurm_config(dump, CONFIG_VERSION), 25) >= 25 &&
	               dump->rows[is_block ? SLURM_BLOCK : SLURM_SWITCH].at[0]->field[GROUP_INDEX];

	add_topology(&(struct topology){ dump, machine,
	                                 .name = cl_intern(is_yaml ? "unnamed" : "default") },
	             plugin);
}

void
slurm_label_topologies(struct slurm_dump *dump, struct slurm_machine *machine)
{
	for (int wants_default = 1; wants_default >= 0; wants_default--)
		CL_EACH (row, dump->rows[SLURM_TOPOLOGY])
			if (slurm_is_yes(slurm_get(*row, GROUP_IS_DEFAULT)) == wants_default)
				add_topology(&(struct topology){ dump, machine, *row,
				                                 .name = (*row)->key },
				             slurm_get(*row, GROUP_PLUGIN));
	if (dump->rows[SLURM_TOPOLOGY].count == 0 &&
	    dump->rows[SLURM_SWITCH].count + dump->rows[SLURM_BLOCK].count > 0)
		add_unnamed(dump, machine);
}
