/* Partitions and reservations, as labels on their nodes. */
#include <strings.h>

#include "import/slurm/keys.h"
#include "import/slurm/machine.h"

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

void
slurm_group_nodes(struct slurm_dump *dump, struct slurm_machine *machine)
{
	label_members(dump, machine, SLURM_PARTITION, "partition", PARTITION_NODES);
	label_members(dump, machine, SLURM_RESERVATION, "reservation", RESERVATION_NODES);
	slurm_label_topologies(dump, machine);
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
