/* Seeded properties of the ledger and the placer: undo, counters, the journal and eviction. */
#include "ledger/ledger.h"
#include "base/random.h"
#include "ledger/domain_counts.h"
#include "ledger/life.h"
#include "ledger/limits.h"
#include "ledger/quotas.h"
#include "load/load.h"
#include "place/evict.h"
#include "place/explain.h"
#include "unit.h"

enum { SEEDS = 40, NODES = 9, JOBS = 40, CANDIDATES = 12 };

struct world {
	struct cl_stream *stream;
	cl_ledger *ledger;
	cl_placer *placer;
	struct cl_random random;
};

static int
below(struct world *world, size_t bound)
{
	return (int)cl_random_below(&world->random, bound);
}

static void
write_cluster(struct world *world, struct cl_text *text)
{
	static const char *const extras[] = {
		"",
		"",
		",\"tasks\":3,\"node_requests\":{\"cpu\":1}",
		",\"exclusive\":true",
		",\"apart\":[{\"match\":\"app=a0\"}]",
		",\"spread\":[{\"match\":\"app=a1\",\"by\":\"zone\",\"max_skew\":1}]",
	};

	cl_text_puts(
		text,
		"{\"kind\":\"tenant\",\"name\":\"t\",\"quota\":{\"cpu\":50}}\n"
		"{\"kind\":\"limit\",\"name\":\"l\",\"per\":[\"app\"],\"max\":{\"cpu\":25}}\n");
	for (int i = 0; i < NODES; i++)
		cl_text_printf(text,
		               "{\"kind\":\"node\",\"name\":\"n%d\",\"labels\":{\"zone\":\"z%d\"},"
		               "\"capacity\":{\"cpu\":%d,\"gpu\":2}}\n",
		               i, i % 3, 4 + below(world, 6));
	for (int i = 0; i < JOBS; i++) {
		int kind = below(world, CL_COUNT(extras));

		cl_text_printf(
			text,
			"{\"kind\":\"job\",\"name\":\"j%d\",\"tenant\":\"t\",\"time_limit\":60,"
			"\"labels\":{\"app\":\"a%d\"},\"requests\":{\"cpu\":%d,\"gpu\":0.%d}%s}\n",
			i, i % 2, 1 + kind, kind % 2 * 5, extras[kind]);
	}
}

static struct world
open_world(uint64_t seed)
{
	struct world world = { .stream = cl_stream_open(false), .random = { seed } };
	struct cl_import_options options = { .now = CL_UNSET };
	struct cl_text text = { 0 };
	struct cl_error err;
	struct cl_load *load = cl_load_open(world.stream, &options, NULL, &err);

	write_cluster(&world, &text);
	if (cl_load_memory(load, text.at, text.count, "in", &err) < 0 ||
	    cl_load_finish(load, &err) < 0)
		fail_msg("%s", err.text);
	cl_load_close(load);
	cl_text_free(&text);
	world.ledger = cl_ledger_open(cl_stream_model(world.stream), 0);
	cl_enter_all(world.ledger, NULL);
	world.placer = cl_placer_open(world.ledger);
	return world;
}

static void
close_world(struct world *world)
{
	cl_placer_close(world->placer);
	cl_ledger_close(world->ledger);
	cl_stream_close(world->stream);
}

/* Places, plans, admits or takes back a job, or now and then cordons a node. */
static void
take_steps(struct world *world, int steps)
{
	cl_ledger *ledger = world->ledger;

	while (steps--) {
		cl_id job = (cl_id)below(world, JOBS), id = job % NODES;
		struct cl_node node = *cl_node_at(ledger, id);
		int dice = below(world, 20);

		node.unschedulable = !node.unschedulable;
		if (!dice)
			cl_set_node(ledger, id, &node);
		else if (cl_job_at(ledger, job)->extra->plan)
			cl_drop_plan(ledger, job);
		else if (cl_job_at(ledger, job)->state != CL_QUEUED)
			cl_unassign(ledger, job);
		else if (dice < 3)
			cl_admit(ledger, job, 0);
		else if (dice > 6)
			cl_place(world->placer, job, &(struct cl_how){ 0 });
		else if (cl_place(world->placer, job,
		                  &(struct cl_how){ .planned = true,
		                                    .start = dice * 20 * CL_SECOND }) == CL_YES)
			cl_plan(ledger, job, (cl_ids){ 0 }, false);
	}
}

static void
put(struct cl_text *text, const char *name, cl_sum value)
{
	cl_text_printf(text, "%s=%lld ", name, (long long)value);
}

static void
describe_nodes(cl_ledger *ledger, struct cl_text *text)
{
	struct cl_window later = { { 30 * CL_SECOND, 100 * CL_SECOND }, true };
	struct cl_domain_counts_key zones = { .by = cl_intern("zone") };

	for (cl_id node = 0; node < NODES; node++) {
		put(text, "\ncordoned", cl_node_at(ledger, node)->unschedulable);
		put(text, "free", ledger->columns.at[CL_CPU].free[node]);
		put(text, "later", cl_least_free(ledger, node, CL_CPU, later));
		put(text, "planned", ledger->nodes.at[node].planned);
		put(text, "has_plans", cl_bit(ledger->planned_nodes.at, node));
		put(text, "in_zone",
		    cl_domain_count_at(
			    cl_domain_counts_matching(ledger, NULL, zones, (struct cl_window){ 0 }),
			    node));
	}
}

/* Every counter, as text that shows where two states differ. */
static void
describe(struct cl_text *text, cl_ledger *ledger)
{
	cl_ids quotas = cl_quota_nodes_of(ledger, 0);

	put(text, "planned", ledger->planned);
	put(text, "exclusive", ledger->exclusive);
	put(text, "shared", ledger->shared_devices);
	put(text, "takes", ledger->settled_takes);
	put(text, "free", ledger->columns.at[CL_CPU].total_free);
	put(text, "quota", cl_quota_node_at(ledger, quotas.at[0])->used[CL_AS_HELD]);
	put(text, "queue", cl_queue(ledger).count);
	describe_nodes(ledger, text);
	for (cl_id job = 0; job < JOBS; job++) {
		put(text, "\nstate", cl_job_at(ledger, job)->state);
		put(text, "tasks", cl_held_tasks(ledger, job, false));
		put(text, "planned", cl_held_tasks(ledger, job, true));
		put(text, "limit",
		    cl_limit_usage_at(ledger, cl_limit_usages_of(ledger, job).at[0])->used[0]);
	}
}

static void
a_rollback_restores_every_counter(void **state)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		struct world world = open_world(seed);
		struct cl_text before = { 0 };

		take_steps(&world, 30);
		describe(&before, world.ledger);
		cl_mark outer = cl_trial(world.ledger);

		for (int i = 0; i < 4; i++) {
			cl_mark inner = cl_trial(world.ledger);

			take_steps(&world, 10);
			(i % 2 ? cl_keep : cl_rollback)(world.ledger, inner);
		}
		cl_rollback(world.ledger, outer);
		assert_writes(cl_text_string(&before), describe, world.ledger);
		cl_text_free(&before);
		close_world(&world);
	}
}

static void
counters_equal_a_recount(void **state)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		struct world world = open_world(seed);
		struct cl_text kept = { 0 };

		for (int i = 0; i < 10; i++) {
			take_steps(&world, 8);
			kept.count = 0;
			describe(&kept, world.ledger);
			/* Setting a node has it counted again, with the quotas, limits and domains.
			 */
			for (cl_id id = 0; id < NODES; id++) {
				struct cl_node same = *cl_node_at(world.ledger, id);

				cl_set_node(world.ledger, id, &same);
			}
			assert_writes(cl_text_string(&kept), describe, world.ledger);
		}
		cl_text_free(&kept);
		close_world(&world);
	}
}

static void
settled_changes_leave_out_trials(void **state)
{
	struct world world = open_world(1);
	cl_ledger *ledger = world.ledger;
	struct cl_alloc alloc = { .job = 3, .node = 5, .tasks = 1, .when = { 0, CL_HOUR } };
	uint64_t seen = 0;
	cl_alloc_changes changes;

	assert_false(cl_settled_changes(ledger, &seen, &changes));
	cl_id taken = cl_take(ledger, &alloc);
	cl_mark mark = cl_trial(ledger);

	cl_release(ledger, taken);
	assert_true(cl_settled_changes(ledger, &seen, &changes));
	assert_int_equal(changes.count, 1);
	assert_int_equal(changes.at[0].job, 3);
	assert_int_equal(changes.at[0].node, 5);
	cl_rollback(ledger, mark);
	assert_true(cl_settled_changes(ledger, &seen, &changes));
	assert_int_equal(changes.count, 0);
	cl_advance(ledger, 1);
	assert_false(cl_settled_changes(ledger, &seen, &changes));
	close_world(&world);
}

static void
write_diagnosis(struct cl_text *text, cl_placer *placer, cl_id job)
{
	const struct cl_diagnosis *diagnosis = cl_diagnose(placer, job);

	CL_EACH (blocker, diagnosis->blockers)
		cl_text_printf(text, "%d %s\n", blocker->code, blocker->message);
	CL_EACH (finding, diagnosis->findings)
		cl_text_printf(text, "%u, first on %zu like %u\n", finding->example,
		               finding->first_on, finding->first_example);
	CL_EACH (node, diagnosis->nodes)
		put(text, "fits", *node);
}

static void
a_used_placer_diagnoses_as_a_new_one(void **state)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		struct world world = open_world(seed);

		for (cl_id i = 0; i < 10 * JOBS; i++) {
			cl_placer *fresh = cl_placer_open(world.ledger);
			struct cl_text wanted = { 0 };

			take_steps(&world, i % 3 == 0);
			write_diagnosis(&wanted, fresh, i % JOBS);
			assert_writes(cl_text_string(&wanted), write_diagnosis, world.placer,
			              i % JOBS);
			cl_text_free(&wanted);
			cl_placer_close(fresh);
		}
		close_world(&world);
	}
}

struct lack {
	int frees[CANDIDATES], wanted, freed;
};

static bool
release(void *context, size_t candidate)
{
	struct lack *lack = context;

	lack->freed += lack->frees[candidate];
	return true;
}

static bool
is_enough(void *context)
{
	return ((struct lack *)context)->freed >= ((struct lack *)context)->wanted;
}

static void
undo(void *context)
{
	((struct lack *)context)->freed = 0;
}

static void
a_reprieve_agrees_with_sparing_one_at_a_time(void **state)
{
	struct world world = open_world(0);

	for (int round = 0; round < 10 * SEEDS; round++) {
		struct lack lack = { .wanted = below(&world, 60) };
		bool chosen[CANDIDATES] = { 0 };
		struct cl_evict evict = { .ledger = world.ledger,
			                  .count = CANDIDATES,
			                  .chosen = chosen,
			                  .context = &lack,
			                  .release = release,
			                  .fits = is_enough,
			                  .undo = undo };
		int surplus = -lack.wanted;

		for (size_t i = 0; i < CANDIDATES; i++)
			surplus += lack.frees[i] = below(&world, 9);
		assert_int_equal(cl_choose_until_fit(&evict), surplus >= 0);
		if (surplus < 0)
			continue;
		cl_reprieve_chosen(&evict);
		for (size_t i = CANDIDATES; i--;) {
			assert_int_equal(chosen[i], lack.frees[i] > surplus);
			surplus -= chosen[i] ? 0 : lack.frees[i];
		}
	}
	close_world(&world);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_rollback_restores_every_counter),
		cmocka_unit_test(counters_equal_a_recount),
		cmocka_unit_test(settled_changes_leave_out_trials),
		cmocka_unit_test(a_used_placer_diagnoses_as_a_new_one),
		cmocka_unit_test(a_reprieve_agrees_with_sparing_one_at_a_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
