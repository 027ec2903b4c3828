/* Partitions, reservations and switches, as labels on their nodes. */
#include <string.h>
#include <strings.h>

#include "import/slurm/machine.h"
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

/* The label of a switch's level: "switch" for a leaf, then "switch1" and so on up. */
static cl_sym
level_label(int level)
{
	struct cl_text text = { 0 };

	cl_text_puts(&text, "switch");
	if (level > 0)
		cl_text_integer(&text, level);

	cl_sym label = cl_intern(text.at);

	cl_text_free(&text);
	return label;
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
	bool has_blocks = false;
	int levels = 0;

	link_switches(dump, &above);
	CL_EACH (row, dump->rows[SLURM_SWITCH]) {
		bool is_block = slurm_get(*row, GROUP_BLOCK);
		struct tag tag = { dump, machine, 0, (*row)->key };

		has_blocks |= is_block;
		for (int level = 0;
		     !slurm_get(*row, GROUP_SWITCHES) && tag.value && level < MAX_LEVELS; level++) {
			const uint64_t *next = cl_map_get(&above, tag.value);

			tag.key = is_block ? cl_intern("block") : level_label(level);
			if (!tag_list(&tag, slurm_get(*row, GROUP_NODES))) {
				slurm_flag(dump, *row, slurm_unreadable(*row, GROUP_NODES));
				break;
			}
			tag.value = next ? (cl_sym)*next : 0;
			levels = is_block ? levels : CL_MAX(levels, level + 1);
		}
	}
	while (levels-- > 0)
		CL_PUSH(machine->levels, level_label(levels));
	if (has_blocks)
		CL_PUSH(machine->levels, cl_intern("block"));
	cl_map_free(&above);
}

void
slurm_group_nodes(struct slurm_dump *dump, struct slurm_machine *machine)
{
	tag_members(dump, machine, SLURM_PARTITION, "partition", PARTITION_NODES);
	tag_members(dump, machine, SLURM_RESERVATION, "reservation", RESERVATION_NODES);
	tag_switches(dump, machine);
}
