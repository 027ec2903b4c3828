/* Partitions, reservations and switches, as labels on their nodes. */
#include <string.h>
#include <strings.h>

#include "import/slurm/machine.h"
#include "import/slurm/topology.h"
#include "model/slurm.h"

enum { MAX_LEVELS = 16 };

struct tag {
	struct slurm_dump *dump;
	struct slurm_machine *machine;
	cl_sym key, value;
};

static void
tag_node(const struct tag *tag, struct slurm_node *node)
{
	if (!node || cl_label_value(node->labels, tag->key))
		return;
	node->labels = cl_labels_with(node->labels, tag->key, tag->value);
	if (strncmp(cl_name(tag->key), "reservation/", 12) == 0)
		node->is_reserved = false; /* the reservation's own record keeps others off */
}

static bool
tag_hosts(const struct tag *tag, const char *list)
{
	slurm_names hosts = { 0 };
	bool good = slurm_hosts(list, &hosts);

	CL_EACH (host, hosts)
		tag_node(tag, slurm_node_named(tag->machine, *host));
	CL_VEC_FREE(hosts);
	return good;
}

/* feature is NULL for every node. */
static void
tag_all(const struct tag *tag, const char *feature)
{
	cl_sym label = feature ? cl_slurm_label("feature", feature) : 0;

	CL_EACH (node, tag->machine->nodes)
		if (!label || cl_label_value(node->labels, label))
			tag_node(tag, node);
}

/* The list may also hold ALL, and the names of node sets. */
static bool
tag_list(const struct tag *tag, const char *list)
{
	bool good = true;

	SLURM_EACH_ITEM (item, list) {
		const struct slurm_row *set =
			slurm_find(tag->dump, SLURM_NODE_SET, cl_intern(item));
		const char *hosts = set ? slurm_get(set, GROUP_NODES) : item;

		if (slurm_get(set, GROUP_FEATURE))
			tag_all(tag, slurm_get(set, GROUP_FEATURE));
		if (hosts && strcasecmp(hosts, "ALL") == 0)
			tag_all(tag, NULL);
		else
			good = good && tag_hosts(tag, hosts);
	}
	return good;
}

static void
tag_members(struct slurm_dump *dump, struct slurm_machine *machine, enum slurm_kind kind,
            const char *scope, int field)
{
	CL_EACH (row, dump->rows[kind]) {
		struct tag tag = { dump, machine, cl_slurm_label(scope, cl_name((*row)->key)),
			           cl_intern("true") };

		if (!tag_list(&tag, slurm_get(*row, field)))
			slurm_flag(dump, *row, slurm_unreadable(*row, field));
	}
}

/* The switches that no other is above are left in above with no entry. */
static void
link_switches(struct slurm_dump *dump, struct cl_map *above)
{
	CL_EACH (row, dump->rows[SLURM_SWITCH]) {
		slurm_names below = { 0 };

		if (!slurm_hosts(slurm_get(*row, GROUP_SWITCHES), &below))
			slurm_flag(dump, *row, slurm_unreadable(*row, GROUP_SWITCHES));
		CL_EACH (name, below)
			if (!cl_map_get(above, *name))
				*cl_map_put(above, *name) = (*row)->key;
		CL_VEC_FREE(below);
	}
}

static void
tag_switches(struct slurm_dump *dump, struct slurm_machine *machine)
{
	struct cl_map above = { 0 };
	int levels = 0;

	link_switches(dump, &above);
	CL_EACH (row, dump->rows[SLURM_SWITCH]) {
		struct tag tag = { dump, machine, 0, (*row)->key };

		for (int level = 0;
		     !slurm_get(*row, GROUP_SWITCHES) && tag.value && level < MAX_LEVELS; level++) {
			const uint64_t *next = cl_map_get(&above, tag.value);

			tag.key = slurm_level_label("switch", level);
			if (!tag_list(&tag, slurm_get(*row, GROUP_NODES))) {
				slurm_flag(dump, *row, slurm_unreadable(*row, GROUP_NODES));
				break;
			}
			tag.value = next ? (cl_sym)*next : 0;
			levels = CL_MAX(levels, level + 1);
		}
	}
	while (levels-- > 0)
		CL_PUSH(machine->levels, slurm_level_label("switch", levels));
	cl_map_free(&above);
}

/* The nodes of the smallest block that the topology names. */
static int64_t
smallest_block(const struct slurm_dump *dump)
{
	slurm_names hosts = { 0 };
	size_t least = SLURM_MAX_LIST;

	CL_EACH (row, dump->rows[SLURM_BLOCK]) {
		hosts.count = 0;
		if (slurm_hosts(slurm_get(*row, GROUP_NODES), &hosts) && hosts.count > 0)
			least = CL_MIN(least, hosts.count);
	}
	CL_VEC_FREE(hosts);
	return (int64_t)least;
}

/* Those of BlockSizes; else those that scontrol shows; else every doubling, as in Slurm. */
static void
list_block_sizes(struct slurm_dump *dump, slurm_numbers *sizes)
{
	struct slurm_row *config = slurm_find(dump, SLURM_CONFIG, 0);
	const char *given = slurm_get(config, CONFIG_BLOCK_SIZES);
	int64_t size = 0, blocks = (int64_t)dump->rows[SLURM_BLOCK].count;

	if (given && !slurm_ranges(given, sizes)) {
		slurm_flag(dump, config, slurm_unreadable(config, CONFIG_BLOCK_SIZES));
		sizes->count = 0;
	}
	for (enum slurm_kind kind = SLURM_BLOCK; kind <= SLURM_BLOCK_GROUP && !given; kind++)
		CL_EACH (row, dump->rows[kind])
			if (slurm_count(cl_name((*row)->field[GROUP_SIZE]), &size) &&
			    (sizes->count == 0 || size > sizes->at[sizes->count - 1]))
				CL_PUSH(*sizes, size);
	size = smallest_block(dump);
	for (int64_t joined = sizes->count ? blocks + 1 : 1; joined <= blocks; joined *= 2)
		CL_PUSH(*sizes, size * joined);
	sizes->count = CL_MIN(sizes->count, (size_t)MAX_LEVELS);
}

/* Larger blocks join neighbours in the order of the input, and take the first one's name. */
static void
tag_blocks(struct slurm_dump *dump, struct slurm_machine *machine)
{
	slurm_numbers *sizes = &machine->block_sizes;

	if (dump->rows[SLURM_BLOCK].count > 0)
		list_block_sizes(dump, sizes);
	for (size_t level = sizes->count; level-- > 0;) {
		size_t joined = (size_t)CL_MAX(sizes->at[level] / CL_MAX(sizes->at[0], 1), 1);
		struct tag tag = { dump, machine, slurm_level_label("block", (int)level), 0 };

		for (size_t i = 0; i < dump->rows[SLURM_BLOCK].count; i++) {
			struct slurm_row *row = dump->rows[SLURM_BLOCK].at[i];

			tag.value = dump->rows[SLURM_BLOCK].at[i - i % joined]->key;
			if (!tag_list(&tag, slurm_get(row, GROUP_NODES)) && level == 0)
				slurm_flag(dump, row, slurm_unreadable(row, GROUP_NODES));
		}
		CL_PUSH(machine->levels, tag.key);
	}
}

void
slurm_group_nodes(struct slurm_dump *dump, struct slurm_machine *machine)
{
	tag_members(dump, machine, SLURM_PARTITION, "partition", PARTITION_NODES);
	tag_members(dump, machine, SLURM_RESERVATION, "reservation", RESERVATION_NODES);
	tag_switches(dump, machine);
	tag_blocks(dump, machine);
}
