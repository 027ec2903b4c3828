/* Drains as kubectl makes them, and upgrades as a drain of each node in turn. */
#include "roll/play.h"

#include "place/new_node.h"

bool
cl_evict_once(struct cl_play *play)
{
	size_t left = 0;

	if (!play->budgets)
		return false;
	play->outage.kept.count = 0;
	if (play->draining.count)
		cl_vacate_nodes(play->ledger, CL_IDS(play->draining), &play->outage);
	CL_EACH (job, play->evicting) {
		if (cl_phase_of(play, *job) >= CL_POD_STARTING)
			cl_stop_job(play->ledger, *job, &play->outage);
		if (cl_job_at(play->ledger, *job)->state == CL_RUNNING)
			play->evicting.at[left++] = *job;
	}
	play->evicting.count = left;
	return cl_follow_outage(play);
}

/* A change to a node voids what is known of every job. */
static void
set_node(struct cl_play *play, cl_id id, const struct cl_node *node)
{
	cl_set_node(play->ledger, id, node);
	play->work += (int64_t)(play->pods.count + play->ledger->node_count) / 16;
}

void
cl_begin_drain(struct cl_play *play, cl_ids nodes)
{
	CL_EACH (id, nodes) {
		struct cl_node node = *cl_node_at(play->ledger, *id);

		if (!node.unschedulable)
			cl_note_move(play, "cordon", node.name);
		node.unschedulable = node.draining = true;
		set_node(play, *id, &node);
		CL_PUSH(play->draining, *id);
	}
	cl_sort_ids(&play->draining);
}

/* Returns whether every draining node was emptied. */
static bool
finish_drain(struct cl_play *play)
{
	size_t left = 0;

	cl_settle(play);
	CL_EACH (node, play->draining)
		if (!cl_is_emptied(play->ledger, *node))
			play->draining.at[left++] = *node;
	play->draining.count = left;
	return !left && !play->gave_up;
}

/* A node comes back as it was, so one that was cordoned stays so. */
static bool
upgrade_batch(struct cl_play *play, cl_ids batch)
{
	CL_VEC(struct cl_node) before = { 0 };

	CL_EACH (node, batch)
		CL_PUSH(before, *cl_node_at(play->ledger, *node));
	cl_begin_drain(play, batch);
	bool emptied = finish_drain(play);

	for (size_t i = 0; emptied && i < batch.count; i++) {
		before.at[i].draining = false;
		set_node(play, batch.at[i], &before.at[i]);
		cl_note_move(play, "uncordon", before.at[i].name);
	}
	play->should_schedule |= emptied;
	cl_settle(play);
	free(before.at);
	return emptied;
}

static bool
are_of_one_pool(const struct cl_node *a, const struct cl_node *b)
{
	cl_sym zone = cl_intern("topology.kubernetes.io/zone");

	/* The memory of like machines differs by a little. */
	return cl_label_value(a->labels, zone) == cl_label_value(b->labels, zone) &&
	       cl_amount_or(a->capacity, CL_CPU, 0) == cl_amount_or(b->capacity, CL_CPU, 0) &&
	       cl_fresh_node(a).taints.at == cl_fresh_node(b).taints.at;
}

/* The first node to be upgraded of each zone, size and set of taints, as far as there are spares.
 */
static cl_id_vec
list_patterns(const struct cl_play *play)
{
	cl_id_vec patterns = { 0 };

	CL_EACH (node, play->change->upgrade)
		if ((int64_t)patterns.count < play->change->surge &&
		    !CL_ANY(other, patterns,
		            are_of_one_pool(cl_node_at(play->ledger, *node),
		                            cl_node_at(play->ledger, *other))))
			CL_PUSH(patterns, *node);
	return patterns;
}

static void
add_spares_like(struct cl_play *play, cl_id like, size_t count, cl_id_vec *spares)
{
	struct cl_node pattern = cl_fresh_node(cl_node_at(play->ledger, like));
	cl_sym stem = cl_internf("%s-surge", cl_name(pattern.name));
	struct cl_outfit outfit;

	cl_outfit_open(&outfit, play->ledger, like);
	for (int64_t number = 0; count > 0; count--) {
		cl_sym name = cl_free_name(play->ledger, CL_KIND_NODE, stem, true, &number);

		CL_PUSH(*spares, cl_add_new_node(&outfit, pattern, name, like));
		cl_note_move(play, "add", name);
	}
	cl_outfit_close(&outfit);
}

static cl_id_vec
add_spares(struct cl_play *play)
{
	cl_id_vec patterns = list_patterns(play), spares = { 0 };
	size_t surge = (size_t)play->change->surge;

	for (size_t i = 0; i < patterns.count; i++)
		add_spares_like(play, patterns.at[i],
		                (surge + patterns.count - 1 - i) / patterns.count, &spares);
	free(patterns.at);
	while (play->pods.count < play->ledger->model->jobs.count)
		CL_PUSH(play->pods, (struct cl_pod){ .set = CL_NONE });
	play->should_schedule |= spares.count > 0;
	return spares;
}

/* No tool promises an order of nodes. The spare ones go last. */
static void
upgrade(struct cl_play *play)
{
	size_t at_once = (size_t)CL_MAX(play->change->at_once, 1);
	cl_id_vec spares = add_spares(play), nodes = { 0 };
	bool goes_on = true;

	CL_EACH (node, play->change->upgrade)
		CL_PUSH(nodes, *node);
	cl_shuffle_in_play(play, &nodes);
	for (size_t i = 0; goes_on && i < nodes.count; i += at_once)
		goes_on = upgrade_batch(play,
		                        (cl_ids){ nodes.at + i, CL_MIN(at_once, nodes.count - i) });
	if (goes_on && spares.count) {
		cl_begin_drain(play, CL_IDS(spares));
		if (finish_drain(play))
			cl_remove_nodes(play->ledger, CL_IDS(spares), &play->outage);
		cl_follow_outage(play);
		/* Their domains no longer count for a spread. */
		play->should_schedule = true;
	}
	free(spares.at);
	free(nodes.at);
}

void
cl_play_node_changes(struct cl_play *play)
{
	const struct cl_change *change = play->change;

	if (change->fail.count) {
		play->outage.by = cl_intern("loss");
		cl_fail_nodes(play->ledger, change->fail, &play->outage);
		cl_follow_outage(play);
		cl_settle(play);
	}
	if (!play->draining.count && !change->evict.count && !change->upgrade.count)
		return;
	CL_EACH (job, change->evict)
		CL_PUSH(play->evicting, *job);
	cl_shuffle_in_play(play, &play->evicting);
	play->outage.by = cl_intern("drain");
	play->outage.budgets = play->budgets = cl_budgets_open(play->ledger);
	play->work += (int64_t)play->pods.count / 4;
	if (finish_drain(play) && change->upgrade.count)
		upgrade(play);
}
