#include "base/options.h"

#include <getopt.h>
#include <inttypes.h>
#include <strings.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/quantity.h"
#include "base/selector.h"

/* getopt_long returns a letter, OPERAND, or FIRST_LONG plus a row's index. */
enum { OPERAND = 1, FIRST_LONG = 256 };

struct row {
	const struct cl_option *option;
	void *field;
	const char *value; /* of its last use; "" if it takes none */
	bool used;
};

struct parser {
	CL_VEC(struct row) rows;
	CL_VEC(struct option) longs;
	struct cl_text letters;
	const struct cl_zone *zone;
	struct cl_error *err;
};

const char *
cl_option_choice(const struct cl_option *option, size_t index)
{
	if (option->choice)
		return option->choice(index);
	return option->choices ? option->choices[index] : NULL;
}

void
cl_text_choices(struct cl_text *text, const struct cl_option *option, const char *separator)
{
	const char *word, *before = "";

	for (size_t i = 0; (word = cl_option_choice(option, i)); i++) {
		if (*word) {
			cl_text_printf(text, "%s%s", before, word);
			before = separator;
		}
	}
}

bool
cl_option_is_hidden(const struct cl_option_set *sets, size_t set, const struct cl_option *option)
{
	for (size_t i = 0; i < set; i++)
		for (const struct cl_option *other = sets[i].table; other && other->name; other++)
			if (strcmp(other->name, option->name) == 0)
				return true;
	return false;
}

static void
add_row(struct parser *parser, const struct cl_option *option, void *config)
{
	CL_PUSH(parser->longs,
	        (struct option){ option->name, option->argument ? required_argument : no_argument,
	                         NULL, FIRST_LONG + (int)parser->rows.count });
	CL_PUSH(parser->rows,
	        (struct row){ .option = option, .field = (char *)config + option->offset });
	if (option->letter)
		cl_text_printf(&parser->letters, "%c%s", option->letter,
		               option->argument ? ":" : "");
}

static struct row *
find_row(struct parser *parser, int code)
{
	return CL_FIND(row, parser->rows,
	               code == FIRST_LONG + (row - parser->rows.at) ||
	                       (code && code == row->option->letter));
}

static int
refuse_unknown(struct parser *parser, const char *word)
{
	struct cl_text name = { 0 }, longer = { 0 };
	struct cl_nearest nearest = { 0 };

	cl_text_add(&name, word + 2, strcspn(word + 2, "="));
	nearest.typed = name.at;
	CL_EACH (row, parser->rows) {
		cl_nearest_offer(&nearest, row->option->name);
		if (strncmp(row->option->name, name.at, name.count) == 0)
			cl_text_printf(&longer, "%s--%s", longer.count ? " or " : "",
			               row->option->name);
	}
	if (longer.count)
		cl_error_set(parser->err, "option --%s is ambiguous: %s", name.at, longer.at);
	else if (nearest.best)
		cl_error_set(parser->err, "unknown option --%s; did you mean --%s?", name.at,
		             nearest.best);
	else
		cl_error_set(parser->err, "unknown option --%.60s", name.at);
	cl_text_free(&name);
	cl_text_free(&longer);
	return -1;
}

static int
refuse(struct parser *parser, const char *word)
{
	const struct row *row = find_row(parser, optopt);

	if (row && row->option->argument)
		return cl_error_set(parser->err, "--%s needs an argument, %s", row->option->name,
		                    row->option->argument);
	if (row)
		return cl_error_set(parser->err, "--%s takes no argument", row->option->name);
	if (optopt)
		return cl_error_set(parser->err, "unknown option -%c", optopt);
	return refuse_unknown(parser, word);
}

static int
parse_integer(const struct cl_option *option, const char *text, int64_t *out, struct cl_error *err)
{
	bool count = option->type == CL_OPTION_COUNT;
	int64_t value = INT64_MAX;

	if ((count && strcasecmp(text, "all") == 0) ||
	    (cl_label_integer(cl_intern(text), &value) && value >= option->min &&
	     (!option->max || value <= option->max))) {
		*out = value;
		return 0;
	}
	if (option->max)
		return cl_error_set(err,
		                    "\"%.60s\" is not a whole number from %" PRId64 " to %" PRId64,
		                    text, option->min, option->max);
	return cl_error_set(err, "\"%.60s\" is not a whole number of at least %" PRId64 "%s", text,
	                    option->min, count ? ", or \"all\"" : "");
}

static int
parse_choice(const struct cl_option *option, const char *text, int *out, struct cl_error *err)
{
	struct cl_text words = { 0 };
	const char *word;

	for (size_t i = 0; (word = cl_option_choice(option, i)); i++) {
		if (*word && strcasecmp(word, text) == 0) {
			*out = (int)i;
			return 0;
		}
	}
	cl_text_choices(&words, option, ", ");
	cl_error_set(err, "\"%.60s\" is not one of %s", text, cl_text_string(&words));
	cl_text_free(&words);
	return -1;
}

static int
store(struct parser *parser, const struct row *row)
{
	switch (row->option->type) {
	case CL_OPTION_FLAG:
		*(bool *)row->field = true;
		break;
	case CL_OPTION_INTEGER:
	case CL_OPTION_COUNT:
		return parse_integer(row->option, row->value, row->field, parser->err);
	case CL_OPTION_NUMBER:
		return cl_quantity_parse(row->value, 0, row->field, parser->err);
	case CL_OPTION_TIME: /* see store_times */
		break;
	case CL_OPTION_DURATION:
		return cl_duration_parse(row->value, row->field, parser->err);
	case CL_OPTION_ZONE:
		*(const char **)row->field = row->value;
		return cl_zone_find(row->value, &parser->zone, parser->err);
	case CL_OPTION_TEXT:
	case CL_OPTION_FILE:
		*(const char **)row->field = row->value;
		break;
	case CL_OPTION_SELECTOR:
		return cl_selector_parse(row->value, row->field, parser->err);
	case CL_OPTION_CHOICE:
		return parse_choice(row->option, row->value, row->field, parser->err);
	case CL_OPTION_EACH:
		CL_PUSH(*(cl_option_uses *)row->field,
		        (struct cl_option_use){ row->option,
		                                row->option->argument ? row->value : NULL });
		break;
	}
	return 0;
}

/* A later number or word overrides, but someone who repeats a list or selector means both. */
static int
use(struct parser *parser, struct row *row, const char *value)
{
	enum cl_option_type type = row->option->type;

	value = row->option->argument && value ? value : "";
	if ((type == CL_OPTION_TEXT || type == CL_OPTION_FILE || type == CL_OPTION_SELECTOR) &&
	    row->used && strcmp(row->value, value) != 0)
		return cl_error_set(parser->err, "--%s can be given only once", row->option->name);
	row->used = true;
	row->value = value;
	if (store(parser, row) < 0)
		return cl_error_prefix(parser->err, "--%s", row->option->name);
	return 0;
}

static int
scan(struct parser *parser, int argc, char *argv[], cl_words_vec *operands)
{
	int code;

	optind = 0; /* 0, unlike 1, also forgets an earlier scan */
	opterr = 0;
	while ((code = getopt_long(argc, argv, parser->letters.at, parser->longs.at, NULL)) != -1) {
		struct row *row = find_row(parser, code);

		if (code == OPERAND)
			CL_PUSH(*operands, optarg);
		else if (!row)
			return refuse(parser, argv[optind - 1]);
		else if (use(parser, row, optarg) < 0)
			return -1;
	}
	for (int i = optind; i < argc; i++)
		CL_PUSH(*operands, argv[i]);
	return 0;
}

/* Times wait until the zone, which may follow them, is known. */
static int
store_times(struct parser *parser)
{
	CL_EACH (row, parser->rows)
		if (row->used && row->option->type == CL_OPTION_TIME &&
		    cl_time_parse(row->value, parser->zone, row->field, parser->err) < 0)
			return cl_error_prefix(parser->err, "--%s", row->option->name);
	return 0;
}

static void
record(struct cl_text *given, const struct row *row)
{
	const struct cl_option *option = row->option;

	if (!option->argument) {
		cl_json_bool(given, option->name, true);
	} else if (option->type == CL_OPTION_EACH) {
		cl_json_array(given, option->name);
		CL_EACH (each, *(const cl_option_uses *)row->field)
			if (each->option == option)
				cl_json_string(given, NULL, each->value);
		cl_json_array_end(given);
	} else if (option->type == CL_OPTION_CHOICE) {
		cl_json_string(given, option->name,
		               cl_option_choice(option, (size_t) * (int *)row->field));
	} else if (option->type == CL_OPTION_INTEGER ||
	           (option->type == CL_OPTION_COUNT && *(int64_t *)row->field != INT64_MAX)) {
		cl_json_integer(given, option->name, *(int64_t *)row->field);
	} else if (option->type == CL_OPTION_NUMBER || option->type == CL_OPTION_TIME ||
	           option->type == CL_OPTION_DURATION) {
		cl_json_thousandths(given, option->name, *(int64_t *)row->field);
	} else {
		cl_json_string(given, option->name, row->value);
	}
}

int
cl_options_parse(const struct cl_option_set *sets, size_t count, int argc, char *argv[],
                 cl_words_vec *operands, struct cl_text *given, struct cl_error *err)
{
	struct parser parser = { .err = err };

	/* "-" hands operands over in place, whatever POSIXLY_CORRECT says. */
	cl_text_puts(&parser.letters, "-");
	for (size_t i = 0; i < count; i++)
		for (const struct cl_option *option = sets[i].table; option && option->name;
		     option++)
			if (!cl_option_is_hidden(sets, i, option))
				add_row(&parser, option, sets[i].config);
	CL_PUSH(parser.longs, (struct option){ 0 });
	int result = scan(&parser, argc, argv, operands) < 0 ? -1 : store_times(&parser);
	if (result == 0 && given)
		CL_EACH (row, parser.rows)
			if (row->used && !row->option->unrecorded)
				record(given, row);
	CL_VEC_FREE(parser.rows);
	CL_VEC_FREE(parser.longs);
	cl_text_free(&parser.letters);
	return result;
}

void
cl_options_free(const struct cl_option_set *set)
{
	for (const struct cl_option *option = set->table; option && option->name; option++)
		if (option->type == CL_OPTION_EACH)
			CL_VEC_FREE(*(cl_option_uses *)((char *)set->config + option->offset));
}
