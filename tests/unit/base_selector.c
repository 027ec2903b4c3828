#include "unit.h"

#include "base/selector.h"

static const struct cl_selector *
parse(const char *text)
{
	const struct cl_selector *selector = NULL;
	struct cl_error err;

	if (cl_selector_parse(text, &selector, &err) < 0)
		fail_msg("%s", err.text);
	return selector;
}

static cl_labels
with(cl_labels labels, const char *key, const char *value)
{
	return cl_labels_with(labels, cl_intern(key), cl_intern(value));
}

static void
check_all(const char *const *texts, size_t count, bool wanted)
{
	struct cl_subject subject = {
		.labels = with(with(with((cl_labels){ 0 }, "zone", "a"), "gen", "5"), "blank", ""),
		.name = cl_intern("my job (1), \"b\""),
		.tenant = cl_intern("research/nlp"),
	};

	for (size_t i = 0; i < count; i++) {
		struct cl_text text = { 0 };

		if (cl_selects(parse(texts[i]), &subject) != wanted)
			fail_msg("%s", texts[i]);
		cl_text_selector(&text, parse(texts[i]));
		assert_ptr_equal(parse(text.at), parse(texts[i]));
		cl_text_free(&text);
	}
}

static void
selectors_match_as_kubectl_does(void **state)
{
	static const char *const matching[] = { "",
		                                "zone",
		                                "zone==a",
		                                " zone in ( b , a ) , !spot ",
		                                "disk!=ssd",
		                                "disk notin (ssd)",
		                                "gen>4,gen<6",
		                                "gen>=5,gen<=5",
		                                "blank=",
		                                "blank in ()",
		                                "@tenant=research/nlp",
		                                "@name='my job (1), \"b\"'",
		                                "@name in (x,\"my job (1), \\\"b\\\"\")",
		                                "zone in (z,y,x,w,v,u,t,s,r,q,p,a,o,n,m,l,k,j)" };
	static const char *const others[] = {
		"!@name",      "@user",
		"zone=A",      "zone!=a",
		"disk=",       "gen>5",
		"zone>0",      "disk<9",
		"zone=a,spot", "zone in (z,y,x,w,v,u,t,s,r,q,p,o,n,m,l,k,j)"
	};

	check_all(matching, CL_COUNT(matching), true);
	check_all(others, CL_COUNT(others), false);
}

static void
bad_selectors_say_where(void **state)
{
	static const char *const cases[][2] = {
		{ "a,", "a label at the end" }, { "=a", "a label" },
		{ "a b", "at \"b\"" },          { "a in b", "\"(\"" },
		{ "a in (b", "\")\"" },         { "a>x", "whole number" },
		{ "a=>1", "a value" },          { "a='b", "closing quote" },
		{ "!a=b", "at \"=b\"" },        { "@name=my job", "quote" },
		{ "@nmae=a", "@name" },
	};
	const struct cl_selector *selector;
	struct cl_error err;

	for (size_t i = 0; i < CL_COUNT(cases); i++) {
		assert_int_equal(cl_selector_parse(cases[i][0], &selector, &err), -1);
		assert_holds(err.text, cases[i][1]);
	}
}

static void
selectors_combine_and_resolve(void **state)
{
	cl_aliases aliases = with((cl_labels){ 0 }, "zone", "example.org/zone");

	assert_ptr_equal(cl_selector_resolve(parse("zone=a,b"), aliases),
	                 parse("example.org/zone=a,b"));
	assert_ptr_equal(cl_selector_both(parse("a"), parse("!b")), parse("a,!b"));
	assert_ptr_equal(cl_selector_both(NULL, parse("a")), parse("a"));
	assert_true(cl_selector_is_personal(parse("a,@state=running")));
	assert_false(cl_selector_is_personal(parse("@tenant=a")));
	assert_int_equal(cl_labels_with(aliases, cl_intern("zone"), 0).count, 0);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(selectors_match_as_kubectl_does),
		cmocka_unit_test(bad_selectors_say_where),
		cmocka_unit_test(selectors_combine_and_resolve),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
