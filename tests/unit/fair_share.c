/* The examples of Slurm's guide to classic fair share, and of its test of Fair Tree. */
#include "stages/prio/share_tree.h"
#include "unit.h"

enum { MOST = 40, PARENT = -1 };

/* above is 1 more than the index of the parent, or 0 at the top. A user has an answer. */
struct member {
	cl_id above;
	double shares, usage, answer;
};

static void
check_factors(void (*method)(const struct cl_share_node *, size_t, double *),
              const struct member *members, size_t count, double scale)
{
	struct cl_share_node nodes[MOST] = { 0 };
	double factor[MOST];

	for (size_t i = 0; i < count; i++)
		nodes[i] = (struct cl_share_node){ members[i].above - 1, members[i].shares,
			                           members[i].usage, members[i].answer > 0,
			                           .from_parent = members[i].shares == PARENT };
	method(nodes, count, factor);
	for (size_t i = 0; i < count; i++)
		if (nodes[i].is_user)
			assert_float_equal(factor[i] * scale, members[i].answer, 1e-5);
}

static void
classic_factors_follow_the_guide(void **state)
{
	static const struct member members[] = {
		{ 0, 1, 0.3, 0 }, /* the root, with the usage that no user has */
		{ 1, 40, 0, 0 },  /* A */
		{ 2, 30, 0, 0 },  /* B */
		{ 2, 10, 0, 0 },  /* C */
		{ 1, 60, 0, 0 },  /* D */
		{ 5, 25, 0, 0 },  /* E */
		{ 5, 35, 0, 0 },  /* F */
		{ 3, 1, 0.2, 0.408479 }, { 4, 1, 0.25, 0.022097 }, { 4, 1, 0, 0.125 },
		{ 6, 1, 0.25, 0.5 },     { 7, 1, 0, 0.749154 },
	};

	(void)state;
	check_factors(cl_classic_share, members, CL_COUNT(members), 1);
}

/* The second and third users of D tie in exact fractions. Slurm's precision tells them apart. */
static void
fair_tree_ranks_follow_the_test(void **state)
{
	static const struct member members[] = {
		{ 0, 40, 0, 0 },     /* 1: A */
		{ 1, 30, 0, 0 },     /* 2: AA */
		{ 1, 10, 0, 0 },     /* 3: AB */
		{ 0, 60, 0, 0 },     /* 4: B */
		{ 4, 25, 0, 0 },     /* 5: BA */
		{ 4, 35, 0, 0 },     /* 6: BB */
		{ 0, 0, 0, 0 },      /* 7: C */
		{ 0, 50, 0, 0 },     /* 8: D */
		{ 8, PARENT, 0, 0 }, /* 9: DA */
		{ 0, 10, 0, 0 },     /* 10: E */
		{ 0, 20, 0, 0 },     /* 11: F */
		{ 0, 8, 0, 0 },      /* 12: G */
		{ 12, 10, 0, 0 },    /* 13: GA */
		{ 0, 10, 0, 21 },      { 0, 10, 10, 14 }, { 2, 1, 20, 13 },  { 3, 1, 25, 11 },
		{ 3, 1, 0, 12 },       { 5, 1, 25, 15 },  { 6, 1, 0, 16 },   { 7, 0, 30, 1 },
		{ 8, PARENT, 20, 10 }, { 8, 40, 20, 5 },  { 8, 50, 25, 7 },  { 9, PARENT, 10, 10 },
		{ 9, 30, 10, 8 },      { 9, 50, 25, 7 },  { 10, 10, 0, 21 }, { 10, 10, 0, 21 },
		{ 11, 10, 0, 21 },     { 11, 20, 0, 21 }, { 12, 10, 10, 4 }, { 13, 20, 4, 4 },
		{ 13, 20, 6, 2 },
	};

	(void)state;
	check_factors(cl_fair_tree, members, CL_COUNT(members), 21);
}

static void
no_usage_gives_every_user_the_top_factor(void **state)
{
	static const struct member members[] = {
		{ 0, 1, 0, 0 }, { 1, 3, 0, 1 }, { 1, 1, 0, 1 }, { 0, 5, 0, 1 }
	};

	(void)state;
	check_factors(cl_fair_tree, members, CL_COUNT(members), 1);
	check_factors(cl_classic_share, members, CL_COUNT(members), 1);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(classic_factors_follow_the_guide),
		cmocka_unit_test(fair_tree_ranks_follow_the_test),
		cmocka_unit_test(no_usage_gives_every_user_the_top_factor),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
