#include "import/slurm/machine.h"

#include "base/json.h"
#include "import/slurm/keys.h"

struct slurm_node *
slurm_node_named(const struct slurm_machine *machine, cl_sym name)
{
	const uint64_t *index = cl_map_get(&machine->by_name, name);

	return index ? &machine->nodes.at[*index - 1] : NULL;
}

struct slurm_node *
slurm_add_node(struct slurm_machine *machine, cl_sym name, struct cl_origin origin)
{
	CL_PUSH(machine->nodes, (struct slurm_node){ .name = name, .origin = origin });
	*cl_map_put(&machine->by_name, name) = machine->nodes.count;
	return &machine->nodes.at[machine->nodes.count - 1];
}

/* The counts of a row, or the first of its fields that is not one. */
static int
read_counts(const struct slurm_row *row, int64_t count[SLURM_MAX_FIELDS])
{
	static const int fields[] = { NODE_EFFECTIVE_CPUS, NODE_TOTAL_CPUS,     NODE_CPUS,
		                      NODE_BOARDS,         NODE_SOCKETS,        NODE_BOARD_SOCKETS,
		                      NODE_CORES,          NODE_THREADS,        NODE_SPECIAL_CORES,
		                      NODE_MEMORY,         NODE_SPECIAL_MEMORY, NODE_WEIGHT,
		                      NODE_USED_CPUS,      NODE_USED_MEMORY };

	for (size_t i = 0; i < CL_COUNT(fields); i++) {
		const char *text = slurm_get(row, fields[i]);

		if (text &&
		    (!slurm_count(text, &count[fields[i]]) || count[fields[i]] > UINT32_MAX))
			return fields[i];
	}
	return -1;
}

/* 0 if the row does not say. */
static cl_sum
count_cpus(const struct slurm_row *row, const int64_t *count)
{
	const char *states = slurm_get(row, NODE_CPU_STATES);
	int64_t threads = CL_MAX(count[NODE_THREADS], 1), listed = 0;
	cl_sum cpus = count[NODE_TOTAL_CPUS] ? count[NODE_TOTAL_CPUS] : count[NODE_CPUS];
	cl_sum sockets = count[NODE_SOCKETS] ? count[NODE_SOCKETS]
	                                     : (cl_sum)CL_MAX(count[NODE_BOARDS], 1) *
	                                               count[NODE_BOARD_SOCKETS];

	if (count[NODE_EFFECTIVE_CPUS])
		return count[NODE_EFFECTIVE_CPUS];
	if (!cpus && states && strrchr(states, '/') &&
	    slurm_count(strrchr(states, '/') + 1, &listed))
		cpus = listed;
	if (!cpus)
		cpus = CL_MIN(sockets, UINT32_MAX) * CL_MAX(count[NODE_CORES], 1) * threads;
	return cpus - (cl_sum)count[NODE_SPECIAL_CORES] * threads;
}

static void
read_state(struct slurm_node *node, const char *state)
{
	for (cl_sym item; (item = slurm_next_item(&state, "+,"));) {
		const char *word = cl_name(item);

		node->is_closed |=
			strchr(word, '*') ||
			slurm_starts_with_any(
				word,
				"DOWN,DRAIN,DRNG,FAIL,FUT,INVAL,NOT_RESPONDING,REBOOT_ISSUED,BOOT");
		node->is_reserved |=
			strchr(word, '$') || slurm_starts_with_any(word, "MAINT,RESERVED,RESV");
		node->is_busy |=
			slurm_starts_with_any(word, "ALLOC,MIX,COMP,DRAINING,DRNG,FAILING");
		if (slurm_starts_with_any(word, "ALLOC"))
			slurm_raise(&node->used, CL_CPU, cl_amount_or(node->capacity, CL_CPU, 0));
	}
}

/* -1, or the field that cannot be read. */
static int
read_use(struct slurm_node *node, const int64_t *count)
{
	const struct slurm_row *row = node->row;
	const char *states = slurm_get(row, NODE_CPU_STATES), *tracked = slurm_get(row, NODE_TRES);
	cl_amounts tres = { 0 }, gres = { 0 };

	if (!slurm_tres(slurm_get(row, NODE_USED_TRES), &tres))
		return NODE_USED_TRES;
	if (!slurm_gres(slurm_get(row, NODE_USED_GRES), &gres))
		return NODE_USED_GRES;
	read_state(node, slurm_get(row, NODE_STATE));
	if (row->field[NODE_USED_CPUS] || states)
		node->used = (cl_amounts){ 0 };
	slurm_raise(&node->used, CL_CPU,
	            (row->field[NODE_USED_CPUS] ? count[NODE_USED_CPUS]
	                                        : (cl_sum)cl_slurm_number(states, 0)) *
	                    CL_UNIT);
	slurm_raise(&node->used, CL_MEMORY, (cl_sum)count[NODE_USED_MEMORY] * SLURM_MIB);
	CL_EACH (amount, node->capacity)
		slurm_raise(&node->used, amount->resource,
		            CL_MAX(cl_amount_or(tres, amount->resource, 0),
		                   cl_amount_or(gres, amount->resource, 0)));
	node->is_busy |= cl_amount_or(node->used, CL_CPU, 0) > 0;
	node->knows_gres_use =
		row->field[NODE_USED_GRES] || cl_amount_or(tres, cl_resource_find("gpu"), 0) > 0 ||
		(row->field[NODE_USED_TRES] && tracked && strstr(tracked, "gres/gpu="));
	return -1;
}

void
slurm_label_gpu_type(struct slurm_node *node)
{
	cl_id gpu = cl_resource_find("gpu");

	CL_EACH (amount, node->capacity)
		if (gpu != CL_NONE && slurm_untyped(amount->resource) == gpu &&
		    amount->value == cl_amount_or(node->capacity, gpu, 0))
			slurm_label(&node->labels, "gpu_type", "%s",
			            cl_resource_name(amount->resource) + 4);
}

/* Jobs need such a GRES and take none of it, so it is a label that holds the count. */
static void
label_unconsumed(struct slurm_node *node)
{
	static const char flag[] = ":no_consume";

	SLURM_EACH_ITEM (item, slurm_get(node->row, NODE_GRES)) {
		const char *at = strstr(item, flag);
		cl_amounts gres = { 0 };

		if (at)
			slurm_gres(cl_name(cl_internf("%.*s%s", (int)(at - item), item,
			                              at + strlen(flag))),
			           &gres);
		CL_EACH (amount, gres)
			slurm_label(&node->labels,
			            cl_name(cl_slurm_label("no_consume",
			                                   cl_resource_name(amount->resource))),
			            "%lld", (long long)(amount->value / CL_UNIT));
	}
}

static void
label_node(struct slurm_node *node, const int64_t *count)
{
	label_unconsumed(node);
	for (int field = NODE_FEATURES; field <= NODE_ACTIVE_FEATURES; field++)
		SLURM_EACH_ITEM (feature, slurm_get(node->row, field))
			slurm_label(&node->labels, cl_name(cl_slurm_label("feature", feature)),
			            "true");
	SLURM_EACH_ITEM (partition, slurm_get(node->row, NODE_PARTITIONS))
		slurm_label(&node->labels, cl_name(cl_slurm_label("partition", partition)), "true");
	slurm_label_gpu_type(node);
	if (node->row->field[NODE_WEIGHT] && count[NODE_WEIGHT] != 1)
		slurm_label(&node->slurm, "weight", "%lld", (long long)count[NODE_WEIGHT]);
	if (count[NODE_THREADS] > 1 &&
	    count_cpus(node->row, count) > (cl_sum)count[NODE_SOCKETS] * count[NODE_CORES])
		slurm_label(&node->slurm, "threads", "%lld", (long long)count[NODE_THREADS]);
	if (slurm_starts_with_any(cl_name(node->row->field[NODE_STATE]), "DOWN"))
		slurm_label(&node->slurm, "down", "true");
	if (node->is_closed && slurm_get(node->row, NODE_REASON))
		slurm_label(&node->slurm, "reason", "%s", slurm_get(node->row, NODE_REASON));
}

/* NULL, or why the row cannot be used. */
static const char *
read_node(struct slurm_node *node)
{
	const struct slurm_row *row = node->row;
	int64_t count[SLURM_MAX_FIELDS] = { 0 };
	int bad = read_counts(row, count);

	if (bad >= 0)
		return slurm_unreadable(row, bad);
	if (count_cpus(row, count) <= 0 || count_cpus(row, count) > UINT32_MAX)
		return "the node's CPUs are not given; run: scontrol show nodes";
	slurm_add(&node->capacity, CL_CPU, count_cpus(row, count) * CL_UNIT);
	slurm_raise(&node->capacity, CL_MEMORY,
	            (cl_sum)(count[NODE_MEMORY] - count[NODE_SPECIAL_MEMORY]) * SLURM_MIB);
	if (!slurm_gres(slurm_get(row, NODE_GRES), &node->capacity))
		return slurm_unreadable(row, NODE_GRES);
	if ((bad = read_use(node, count)) >= 0)
		return slurm_unreadable(row, bad);
	label_node(node, count);
	return NULL;
}

void
slurm_read_nodes(struct slurm_dump *dump, struct slurm_machine *machine)
{
	const char *last = NULL;

	CL_EACH (row, dump->rows[SLURM_NODE]) {
		struct slurm_node node = { .name = (*row)->key,
			                   .row = *row,
			                   .origin = (*row)->origin };
		const char *fault = read_node(&node);

		/* A host list's row is counted with its last node. */
		if (fault && ((*row)->uncounted > 0 || fault != last))
			slurm_drop(dump, *row, fault);
		if (!fault)
			*slurm_add_node(machine, node.name, node.origin) = node;
		last = fault;
	}
	machine->listed = machine->nodes.count;
}

void
slurm_write_amounts(struct cl_text *json, const char *key, cl_amounts amounts)
{
	cl_json_object(json, key);
	CL_EACH (amount, amounts)
		cl_json_thousandths(json, cl_resource_name(amount->resource), amount->value);
	cl_json_object_end(json);
}

int
slurm_emit_nodes(struct slurm_dump *dump, const struct slurm_machine *machine, struct cl_error *err)
{
	CL_EACH (node, machine->nodes) {
		const struct slurm_row *row = node->row;
		struct cl_text json = { 0 };

		cl_write_start(&json, "node", node->name);
		slurm_write_amounts(&json, "capacity", node->capacity);
		cl_json_labels(&json, "labels", node->labels);
		if (node->is_closed || node->is_reserved || (!row && machine->listed > 0))
			cl_json_bool(&json, "unschedulable", true);
		if (row && row->precedence == SLURM_LISTED && !row->field[NODE_GRES])
			cl_write_unmodelled(&json, cl_intern("its GRES are unknown"));
		else if (node->is_reserved && !node->is_closed)
			cl_write_unmodelled(
				&json,
				cl_intern("it is in a reservation that is not in the input"));
		else if (row && row->precedence == SLURM_LISTED && !node->is_closed &&
		         slurm_is_yes(slurm_get(row, NODE_USE_IS_GUESS)))
			cl_write_unmodelled(
				&json,
				cl_intern("its use is a guess from a group's; run: sinfo -N"));
		else if (row && row->unknown_key)
			cl_write_unmodelled(&json, row->unknown_key);
		cl_json_labels(&json, "slurm", node->slurm);
		if (slurm_emit(dump, &json, node->origin, err) < 0)
			return -1;
	}
	return 0;
}

void
slurm_machine_free(struct slurm_machine *machine)
{
	CL_VEC_FREE(machine->nodes);
	CL_VEC_FREE(machine->changes);
	CL_VEC_FREE(machine->levels);
	cl_map_free(&machine->by_name);
}
