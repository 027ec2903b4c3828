/* Partitions, reservations and switches, as labels on their nodes. */
#include <strings.h>

#include "import/slurm/keys.h"
#include "import/slurm/machine.h"

enum { MAX_LEVELS = 16 };

struct labeller {
	struct slurm_dump *dump;
	struct slurm_machine *machine;
	cl_sym key, value;
};

static void
add_label(const struct labeller *labeller, struct slurm_node *node)
{
	if (!node || cl_label_value(node->labels, labeller->key))
		return;
	node->labels = cl_labels_with(node->labels, labeller->key, labeller->value);
	if (strncmp(cl_name(labeller->key), "reservation/", 12) == 0)
		node->is_reserved = false; /* the reservation's own record keeps others off */
}

static bool
label_hosts(const struct labeller *labeller, const char *list)
{
	slurm_names hosts = { 0 };
	bool good = slurm_hosts(list, &hosts);

	CL_EACH (host, hosts)
		add_label(labeller, slurm_node_named(labeller->machine, *host));
	CL_VEC_FREE(hosts);
	return good;
}

/* feature is NULL for every node. */
static void
label_all(const struct labeller *labeller, const char *feature)
{
	cl_sym label = feature ? cl_slurm_label("feature", feature) : 0;

	CL_EACH (node, labeller->machine->nodes)
		if (!label || cl_label_value(node->labels, label))
			add_label(labeller, node);
}

/* The list may also hold ALL, and the names of node sets. */
static bool
label_list(const struct labeller *labeller, const char *list)
{
	bool good = true;

	SLURM_EACH_ITEM (item, list) {
		const struct slurm_row *set =
			slurm_find(labeller->dump, SLURM_NODE_SET, cl_intern(item));
		const char *hosts = set ? slurm_get(set, GROUP_NODES) : item;

		if (slurm_get(set, GROUP_FEATURE))
			label_all(labeller, slurm_get(set, GROUP_FEATURE));
		if (hosts && strcasecmp(hosts, "ALL") == 0)
			label_all(labeller, NULL);
		else
			good = good && label_hosts(labeller, hosts);
	}
	return good;
}

static void
label_members(struct slurm_dump *dump, struct slurm_machine *machine, enum slurm_kind kind,
              const char *scope, int field)
{
	CL_EACH (row, dump->rows[kind]) {
		struct labeller labeller = { dump, machine,
			                     cl_slurm_label(scope, cl_name((*row)->key)),
			                     cl_intern("true") };

		if (!label_list(&labeller, slurm_get(*row, field)))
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
label_switches(struct slurm_dump *dump, struct slurm_machine *machine)
{
	struct cl_map above = { 0 };
	int levels = 0;

	link_switches(dump, &above);
	CL_EACH (row, dump->rows[SLURM_SWITCH]) {
		struct labeller labeller = { dump, machine, 0, (*row)->key };

		for (int level = 0;
		     !slurm_get(*row, GROUP_SWITCHES) && labeller.value && level < MAX_LEVELS;
		     level++) {
			const uint64_t *next = cl_map_get(&above, labeller.value);

			labeller.key = slurm_level_label("switch", level);
			if (!label_list(&labeller, slurm_get(*row, GROUP_NODES))) {
				slurm_flag(dump, *row, slurm_unreadable(*row, GROUP_NODES));
				break;
			}
			labeller.value = next ? (cl_sym)*next : 0;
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
label_blocks(struct slurm_dump *dump, struct slurm_machine *machine)
{
	slurm_numbers *sizes = &machine->block_sizes;

	if (dump->rows[SLURM_BLOCK].count > 0)
		list_block_sizes(dump, sizes);
	for (size_t level = sizes->count; level-- > 0;) {
		size_t joined = (size_t)CL_MAX(sizes->at[level] / CL_MAX(sizes->at[0], 1), 1);
		struct labeller labeller = { dump, machine, slurm_level_label("block", (int)level),
			                     0 };

		for (size_t i = 0; i < dump->rows[SLURM_BLOCK].count; i++) {
			struct slurm_row *row = dump->rows[SLURM_BLOCK].at[i];

			labeller.value = dump->rows[SLURM_BLOCK].at[i - i % joined]->key;
			if (!label_list(&labeller, slurm_get(row, GROUP_NODES)) && level == 0)
				slurm_flag(dump, row, slurm_unreadable(row, GROUP_NODES));
		}
		CL_PUSH(machine->levels, labeller.key);
	}
}

void
slurm_group_nodes(struct slurm_dump *dump, struct slurm_machine *machine)
{
	label_members(dump, machine, SLURM_PARTITION, "partition", PARTITION_NODES);
	label_members(dump, machine, SLURM_RESERVATION, "reservation", RESERVATION_NODES);
	label_switches(dump, machine);
	label_blocks(dump, machine);
}

void
slurm_infer_partitions(struct slurm_dump *dump, struct slurm_machine *machine)
{
	struct labeller labeller = { dump, machine, 0, cl_intern("true") };
	struct cl_map given = { 0 };

	CL_EACH (node, machine->nodes)
		CL_EACH (label, node->labels)
			cl_map_put(&given, label->key);
	CL_EACH (latest, dump->rows[SLURM_RUN])
		for (const struct slurm_row *run = *latest; run; run = run->earlier) {
			const char *name = slurm_get(run, JOB_PARTITION);

			if (run->dropped || !name || strchr(name, ',') ||
			    !slurm_get(run, JOB_HOSTS))
				continue;
			labeller.key = cl_slurm_label("partition", name);
			if (cl_map_get(&given, labeller.key))
				continue;
			label_hosts(&labeller, slurm_get(run, JOB_HOSTS));
		}
	cl_map_free(&given);
}
