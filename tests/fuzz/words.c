/* Fuzzes the parsers of single values. What one accepts must read back as the same once written. */
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "import/slurm/keys.h"
#include "model/shape.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct cl_error err;

static void
require(bool holds)
{
	if (!holds)
		abort();
}

static void
try_numbers(const char *word, struct cl_text *text)
{
	const struct cl_zone *zone;
	int64_t first, second;

	if (cl_quantity_parse(word, CL_SIGNED, &first, &err) == 0) {
		cl_text_thousandths(text, first);
		require(cl_quantity_parse(text->at, CL_SIGNED, &second, &err) == 0 &&
		        first == second);
	}
	cl_quantity_parse(word, CL_SATURATE, &first, &err);
	if (cl_time_parse(word, NULL, &first, &err) == 0)
		cl_text_time(text, first);
	if (cl_duration_parse(word, &first, &err) == 0)
		cl_text_duration(text, first);
	/* Offsets only: a name would be looked up on the disk. */
	if ((*word == '+' || *word == '-') && cl_zone_find(word, &zone, &err) == 0)
		cl_time_parse("2025-03-03 10:00:00", zone, &first, &err);
}

static void
try_selector(const char *word, struct cl_text *text)
{
	const struct cl_selector *first, *second;

	if (cl_selector_parse(word, &first, &err) < 0 || !first)
		return;
	cl_text_selector(text, first);
	require(cl_selector_parse(cl_text_string(text), &second, &err) == 0 && first == second);
}

static void
try_toleration(const char *word, struct cl_text *text)
{
	struct cl_taint first, second;

	if (cl_taint_parse(word, true, &first, &err) < 0)
		return;
	cl_text_toleration(text, &first);
	require(cl_taint_parse(text->at, true, &second, &err) == 0 &&
	        memcmp(&first, &second, sizeof(first)) == 0);
}

static void
try_port(const char *word, struct cl_text *text)
{
	struct cl_port first, second;

	if (cl_port_parse(word, &first, &err) < 0)
		return;
	cl_text_port(text, &first);
	require(cl_port_parse(text->at, &second, &err) == 0 && first.number == second.number);
}

/* Slurm's settings stay text in the records, and are parsed where they are used. */
static void
try_setting(const char *word, struct cl_text *text)
{
	struct cl_slurm_weight weight;

	cl_slurm_number(cl_slurm_item(word, "bf_window"), 0);
	while (cl_slurm_next_weight(&word, &weight))
		require(!isnan(weight.weight));
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static void (*const tries[])(const char *, struct cl_text *) = { try_numbers, try_selector,
		                                                         try_toleration, try_port,
		                                                         try_setting };
	struct cl_text word = { 0 }, text = { 0 };

	cl_text_add(&word, (const char *)data, size);
	for (size_t i = 0; i < CL_COUNT(tries); i++) {
		cl_text_clear(&text);
		tries[i](cl_text_string(&word), &text);
	}
	cl_text_free(&word);
	cl_text_free(&text);
	return 0;
}
