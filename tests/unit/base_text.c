#include "unit.h"

#include <math.h>

#include "base/json.h"
#include "base/quantity.h"

static void
quantities_are_exact(void **state)
{
	static const struct {
		const char *text;
		cl_qty value;
	} cases[] = {
		{ "2", 2000 },
		{ ".5", 500 },
		{ "+5.", 5000 },
		{ "500m", 500 },
		{ "1e3", 1000000 },
		{ "1E3", 1000000 },
		{ "1e-3", 1 },
		{ "1n", 1 },
		{ "1500u", 2 },
		{ "0.0011", 2 },
		{ "2k", 2000000 },
		{ "1.5Ki", 1536000 },
		{ "16Gi", INT64_C(16000) << 30 },
		{ " 16 gib ", INT64_C(16000) << 30 },
		{ "16\u00a0GB", INT64_C(16000000000000) },
		{ "512mb", INT64_C(512000000000) },
		{ "7B", 7000 },
		{ "-0", 0 },
		{ "0e999999999999", 0 },
		{ "1e-999999999999", 1 },
		{ "1.000000000000000000000000000000000000000001", 1001 },
		{ "9223372036854775.806", INT64_MAX - 1 },
	};
	struct cl_error err;
	cl_qty value;

	for (size_t i = 0; i < CL_COUNT(cases); i++) {
		assert_int_equal(cl_quantity_parse(cases[i].text, 0, &value, &err), 0);
		assert_int_equal(value, cases[i].value);
	}
	assert_int_equal(cl_quantity_parse("8Ei", CL_SATURATE, &value, &err), 0);
	assert_int_equal(value, CL_UNLIMITED);
	assert_int_equal(cl_quantity_parse("-1.5", CL_SIGNED, &value, &err), 0);
	assert_int_equal(value, -1500);
}

static void
bad_quantities_say_why(void **state)
{
	static const char *const cases[][2] = {
		{ "", "not a quantity" },   { ".", "not a quantity" },
		{ "Gi", "not a quantity" }, { "4Gx", "suffix \"Gx\"" },
		{ "16g", "suffix" },        { "1e", "suffix" },
		{ "0x10", "suffix" },       { "1,500", "ambiguous" },
		{ "1 500", "ambiguous" },   { "-1", "negative" },
		{ "1E", "too large" },      { "1e999999999999", "too large" },
	};
	struct cl_error err;
	cl_qty value;

	for (size_t i = 0; i < CL_COUNT(cases); i++) {
		assert_int_equal(cl_quantity_parse(cases[i][0], 0, &value, &err), -1);
		assert_holds(err.text, cases[i][1]);
	}
}

static void
reals_are_read_as_they_were_spelled(void **state)
{
	struct cl_error err;
	cl_qty value;

	for (int64_t i = 0; i < 100000; i++) {
		assert_int_equal(cl_quantity_from_real((double)i / 1000, 0, &value, &err), 0);
		assert_int_equal(value, i);
	}
	assert_int_equal(cl_quantity_from_real(-0.1, CL_SIGNED, &value, &err), 0);
	assert_int_equal(value, -100);
	assert_int_equal(cl_quantity_from_real(0.0001, 0, &value, &err), 0);
	assert_int_equal(value, 1);
	assert_int_equal(cl_quantity_from_real(1e300, 0, &value, &err), -1);
	assert_int_equal(cl_quantity_from_real(NAN, 0, &value, &err), -1);
}

static void
ratios_compare_exactly(void **state)
{
	cl_sum big = (cl_sum)1 << 120;

	assert_int_equal(cl_ratio_compare(1, 3, 2, 6), 0);
	assert_int_equal(cl_ratio_compare(1, 0, big, 1), 1);
	assert_int_equal(cl_ratio_compare(1, 0, 2, 0), 0);
	assert_int_equal(cl_ratio_compare(big, 3 * big, 1, 3), 0);
	assert_int_equal(cl_ratio_compare(big - 2, big - 1, big - 1, big), -1);
	assert_int_equal(cl_ratio_compare(big + 1, big, big, big), 1);
}

static void
numbers_are_written_plainly(void **state)
{
	assert_writes("-9223372036854775808", cl_text_integer, INT64_MIN);
	assert_writes("0", cl_text_thousandths, 0);
	assert_writes("-0.05", cl_text_thousandths, -50);
	assert_writes("100", cl_text_thousandths, 100000);
	assert_writes("1267650600228229401496703205.376", cl_text_thousandths, (cl_sum)1 << 100);
	assert_writes("1000", cl_text_bytes, 1000000);
	assert_writes("1.5Gi", cl_text_bytes, INT64_C(1500) << 30);
	assert_writes("0.333333", cl_json_real, NULL, 1.0 / 3);
	assert_writes("-2", cl_json_real, NULL, -1.9999999);
	assert_writes("0", cl_json_real, NULL, -1e-9);
	assert_writes("1e+20", cl_json_real, NULL, 1e20);
	assert_writes("null", cl_json_real, NULL, INFINITY);
}

static void
json_gets_its_commas(void **state)
{
	struct cl_text text = { 0 };

	for (int line = 0; line < 2; line++) {
		cl_json_object(&text, NULL);
		cl_json_array(&text, "a");
		cl_json_printf(&text, NULL, "%d[", line);
		cl_json_bool(&text, NULL, line);
		cl_json_array_end(&text);
		cl_json_raw(&text, "b", "{}", 2);
		cl_json_object_end(&text);
		cl_text_putc(&text, '\n');
	}
	assert_string_equal(text.at,
	                    "{\"a\":[\"0[\",false],\"b\":{}}\n{\"a\":[\"1[\",true],\"b\":{}}\n");
	cl_text_free(&text);
}

static void
text_stays_text(void **state)
{
	assert_writes("\"k\\\"\":\"\\\\\\n\\u001bé\ufffd\\u009b\"", cl_json_string, "k\"",
	              "\\\n\033é\xff\xc2\x9b");
	assert_writes("é\\x1b[0m\\n\\xc2\\x9b\\xff", cl_text_printable, "é\033[0m\n\xc2\x9b\xff");
	assert_writes("@name=a/b-1", cl_text_shell_word, "@name=a/b-1");
	assert_writes("''", cl_text_shell_word, "");
	assert_writes("'it'\\''s $(x)'", cl_text_shell_word, "it's $(x)");
	assert_writes("$'a\\n\\'\\\\'", cl_text_shell_word, "a\n'\\");
	assert_true(cl_is_utf8("a\xf0\x9f\x98\x80", 5));
	assert_false(cl_is_utf8("a\xf0\x9f\x98\x80", 4));
	assert_false(cl_is_utf8("\xc0\x80", 2));
	assert_false(cl_is_utf8("\xed\xa0\x80", 3));
}

static void
slips_are_near(void **state)
{
	struct cl_nearest nearest = { .typed = "priorty" };

	assert_int_equal(cl_distance("kitten", "Sitting"), 3);
	assert_int_equal(cl_distance("tenant", "tenatn"), 1);
	assert_int_equal(cl_distance("", "abc"), 3);
	cl_nearest_offer(&nearest, "ports");
	assert_null(nearest.best);
	cl_nearest_offer(&nearest, "priority");
	assert_string_equal(nearest.best, "priority");
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(quantities_are_exact),
		cmocka_unit_test(bad_quantities_say_why),
		cmocka_unit_test(reals_are_read_as_they_were_spelled),
		cmocka_unit_test(ratios_compare_exactly),
		cmocka_unit_test(numbers_are_written_plainly),
		cmocka_unit_test(json_gets_its_commas),
		cmocka_unit_test(text_stays_text),
		cmocka_unit_test(slips_are_near),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
