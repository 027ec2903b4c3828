/* Keys that hold one value. A number may be quoted, and a name may be a bare number. */
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "base/json.h"
#include "base/quantity.h"
#include "stream/parse.h"
#include "stream/types.h"

static int
decode_nothing(struct cl_decoder *decoder, const struct cl_key *key, const json_t *value,
               void *field)
{
	return 0;
}

const struct cl_type cl_ignored_type = { .decode = decode_nothing };

const char *
cl_decode_text(struct cl_decoder *decoder, const json_t *value, const char *expected)
{
	char number[32];

	if (json_is_string(value))
		return json_string_value(value);
	if (json_is_boolean(value))
		return json_is_true(value) ? "true" : "false";
	if (json_is_integer(value)) {
		snprintf(number, sizeof(number), "%" JSON_INTEGER_FORMAT,
		         json_integer_value(value));
	} else if (json_is_real(value)) {
		snprintf(number, sizeof(number), "%.15g", json_real_value(value));
	} else {
		cl_decode_expected(decoder, expected, value);
		return NULL;
	}
	return cl_arena_text(&decoder->scratch, number, strlen(number));
}

static int
decode_name(struct cl_decoder *decoder, const struct cl_key *key, const json_t *value, void *field)
{
	int64_t whole;

	if (!json_is_string(value) && !cl_json_whole(value, &whole))
		return cl_decode_expected(decoder, "a name", value);

	const char *text = cl_decode_text(decoder, value, "a name");

	if (*text)
		*(cl_sym *)field = cl_intern(text);
	else if (key->flags & CL_REQUIRED)
		return cl_decode_fail(decoder, "a name cannot be empty");
	return 0;
}

static void
encode_name(struct cl_encoder *encoder, const struct cl_key *key, const void *field)
{
	cl_json_string(encoder->out, key->name, cl_name(*(const cl_sym *)field));
}

const struct cl_type cl_name_type = { .decode = decode_name, .encode = encode_name };
const struct cl_key cl_name_item = { .type = &cl_name_type,
	                             .size = sizeof(cl_sym),
	                             .flags = CL_REQUIRED };

static int
decode_string(struct cl_decoder *decoder, const struct cl_key *key, const json_t *value,
              void *field)
{
	if (!json_is_string(value))
		return cl_decode_expected(decoder, "a string", value);
	*(const char **)field = cl_name(cl_intern(json_string_value(value)));
	return 0;
}

static const char *
string_at(const void *field)
{
	const char *string = *(const char *const *)field;

	return string ? string : "";
}

static bool
same_string(const struct cl_key *key, const void *field, const void *other)
{
	return strcmp(string_at(field), string_at(other)) == 0;
}

static void
encode_string(struct cl_encoder *encoder, const struct cl_key *key, const void *field)
{
	cl_json_string(encoder->out, key->name, string_at(field));
}

const struct cl_type cl_string_type = { decode_string, same_string, encode_string };

static void
store(const struct cl_key *key, void *field, int64_t number)
{
	int32_t half = (int32_t)number;

	if (key->size == sizeof(number))
		memcpy(field, &number, sizeof(number));
	else if (key->size == sizeof(half))
		memcpy(field, &half, sizeof(half));
	else
		*(uint8_t *)field = (uint8_t)number;
}

static int64_t
fetch(const struct cl_key *key, const void *field)
{
	int64_t number;
	int32_t half;

	if (key->size == sizeof(number))
		return memcpy(&number, field, sizeof(number)), number;
	if (key->size == sizeof(half))
		return memcpy(&half, field, sizeof(half)), half;
	return *(const uint8_t *)field;
}

static bool
says_unlimited(const json_t *value)
{
	static const char *const words[] = { "unlimited", "infinite", "forever" };

	for (size_t i = 0; json_is_string(value) && i < CL_COUNT(words); i++)
		if (strcasecmp(json_string_value(value), words[i]) == 0)
			return true;
	return false;
}

/* Saturates at either end. */
static bool
read_integer(const json_t *value, int64_t *number)
{
	if (!json_is_string(value))
		return cl_json_whole(value, number);

	char *end;

	*number = strtoll(json_string_value(value), &end, 10);
	return end != json_string_value(value) && !*end;
}

static int
decode_integer(struct cl_decoder *decoder, const struct cl_key *key, const json_t *value,
               void *field)
{
	int64_t number = CL_UNLIMITED;
	bool is_ceiling = key->flags & CL_CEILING;

	if (!(is_ceiling && says_unlimited(value)) && !read_integer(value, &number))
		return cl_decode_expected(decoder, "a whole number", value);
	if (number < key->min)
		return cl_decode_fail(decoder, "%" PRId64 " is less than %" PRId64, number,
		                      key->min);
	if (number > key->max && !is_ceiling)
		return cl_decode_fail(decoder, "%" PRId64 " is more than the limit of %" PRId64,
		                      number, key->max);
	store(key, field, number > key->max ? CL_UNLIMITED : number);
	return 0;
}

static void
encode_integer(struct cl_encoder *encoder, const struct cl_key *key, const void *field)
{
	int64_t number = fetch(key, field);

	cl_encode_check(encoder, key->name,
	                number >= key->min && (number <= key->max || key->flags & CL_CEILING));
	cl_json_integer(encoder->out, key->name, number);
}

const struct cl_type cl_integer_type = { .decode = decode_integer, .encode = encode_integer };

static int
find_word(const char *const *words, const char *text)
{
	for (int i = 0; words[i]; i++)
		if ((words[i][0] | ' ') == (text[0] | ' ') && strcasecmp(words[i], text) == 0)
			return i;
	return -1;
}

static int
decode_flag(struct cl_decoder *decoder, const struct cl_key *key, const json_t *value, void *field)
{
	static const char *const words[] = { "false", "true", "no", "yes", "0", "1", NULL };
	const char *text = cl_decode_text(decoder, value, "true or false");
	int word = text ? find_word(words, text) : -1;

	if (word < 0)
		return cl_decode_expected(decoder, "true or false", value);
	store(key, field, word % 2 != !!(key->flags & CL_INVERTED));
	return 0;
}

static void
encode_flag(struct cl_encoder *encoder, const struct cl_key *key, const void *field)
{
	cl_json_bool(encoder->out, key->name, !fetch(key, field) != !(key->flags & CL_INVERTED));
}

const struct cl_type cl_flag_type = { .decode = decode_flag, .encode = encode_flag };

static int
decode_word(struct cl_decoder *decoder, const struct cl_key *key, const json_t *value, void *field)
{
	int word = json_is_string(value) ? find_word(key->words, json_string_value(value)) : -1;
	struct cl_text known = { 0 };

	if (word >= 0) {
		store(key, field, word);
		return 0;
	}
	for (const char *const *each = key->words; *each; each++)
		if (**each)
			cl_text_printf(&known, "%s%s",
			               !known.count ? ""
			               : each[1]    ? ", "
			                            : " or ",
			               *each);
	cl_decode_expected(decoder, known.at, value);
	cl_text_free(&known);
	return -1;
}

static void
encode_word(struct cl_encoder *encoder, const struct cl_key *key, const void *field)
{
	cl_json_string(encoder->out, key->name, key->words[fetch(key, field)]);
}

const struct cl_type cl_word_type = { .decode = decode_word, .encode = encode_word };

int
cl_decode_quantity(struct cl_decoder *decoder, const json_t *value, unsigned key_flags,
                   cl_qty *quantity)
{
	unsigned flags = key_flags & CL_CEILING ? CL_SATURATE : 0;
	json_int_t whole = json_is_integer(value) ? json_integer_value(value) : -1;
	int status = 0;

	if (whole >= 0 && whole <= CL_UNLIMITED / CL_UNIT)
		*quantity = whole * CL_UNIT;
	else if (flags && says_unlimited(value))
		*quantity = CL_UNLIMITED;
	else if (json_is_real(value))
		status = cl_quantity_from_real(json_real_value(value), flags, quantity,
		                               decoder->err);
	else if (json_is_string(value) || json_is_integer(value))
		status = cl_quantity_parse(cl_decode_text(decoder, value, "a quantity"), flags,
		                           quantity, decoder->err);
	else
		return cl_decode_expected(decoder, "a quantity", value);
	if (status < 0)
		return cl_decode_locate(decoder);
	if (*quantity == 0 && key_flags & CL_POSITIVE)
		return cl_decode_fail(decoder, "must be more than 0");
	return 0;
}

void
cl_encode_quantity(struct cl_encoder *encoder, const char *name, cl_qty quantity)
{
	if (quantity == CL_UNLIMITED)
		cl_json_string(encoder->out, name, "unlimited");
	else
		cl_json_thousandths(encoder->out, name, quantity);
}

static int
decode_quantity(struct cl_decoder *decoder, const struct cl_key *key, const json_t *value,
                void *field)
{
	if (cl_decode_quantity(decoder, value, key->flags, field) < 0)
		return -1;
	if (key->max && *(cl_qty *)field > key->max * CL_UNIT)
		return cl_decode_fail(decoder, "more than the limit of %" PRId64, key->max);
	return 0;
}

/* Of a quantity, a duration or a time. */
static void
encode_between(struct cl_encoder *encoder, const struct cl_key *key, const void *field,
               int64_t least, int64_t most)
{
	int64_t value = *(const int64_t *)field;

	cl_encode_check(encoder, key->name,
	                value >= least && (value <= most ||
	                                   (value == CL_UNLIMITED && key->flags & CL_CEILING)));
	cl_encode_quantity(encoder, key->name, value);
}

static void
encode_quantity(struct cl_encoder *encoder, const struct cl_key *key, const void *field)
{
	encode_between(encoder, key, field, !!(key->flags & CL_POSITIVE),
	               key->max ? key->max * CL_UNIT : CL_UNLIMITED - 1);
}

const struct cl_type cl_quantity_type = { .decode = decode_quantity, .encode = encode_quantity };

static cl_time
latest(const struct cl_key *key)
{
	return key->flags & CL_FAR ? CL_LONGEST : CL_MAX_TIME;
}

/* A JSON number as milliseconds, or just past CL_LONGEST if it is out of range. */
static int
read_seconds(const json_t *value, cl_time *time, struct cl_error *err)
{
	double seconds = json_number_value(value), most = (double)CL_LONGEST / (double)CL_SECOND;

	if (seconds > most || seconds < -most)
		*time = seconds > 0 ? CL_LONGEST + 1 : -CL_LONGEST - 1;
	else if (json_is_integer(value))
		*time = json_integer_value(value) * CL_SECOND;
	else
		return cl_quantity_from_real(seconds, CL_SIGNED, time, err);
	return 0;
}

/* A record's text is passed on as it is, so it must mean the same with and without --timezone. */
static int
read_date(struct cl_decoder *decoder, const char *text, cl_time *time)
{
	cl_time local;

	if (cl_time_parse(text, NULL, time, decoder->err) < 0)
		return -1;
	if (decoder->zone && cl_time_parse(text, decoder->zone, &local, decoder->err) == 0 &&
	    local != *time)
		cl_decode_warn(decoder,
		               "\"%s\" has no offset and is read as UTC, since --timezone does not "
		               "apply to records",
		               text);
	return 0;
}

static int
decode_time(struct cl_decoder *decoder, const struct cl_key *key, const json_t *value, void *field)
{
	cl_time *time = field;

	if (key->flags & CL_CEILING && says_unlimited(value)) {
		*time = CL_FOREVER;
		return 0;
	}
	if (!json_is_number(value) && !json_is_string(value))
		return cl_decode_expected(decoder, "seconds or an RFC 3339 time", value);
	if ((json_is_number(value) ? read_seconds(value, time, decoder->err)
	                           : read_date(decoder, json_string_value(value), time)) < 0)
		return cl_decode_locate(decoder);
	if (*time > latest(key) || *time < -latest(key))
		return cl_decode_fail(decoder,
		                      "past the limit of 10^%d seconds; is it in milliseconds?",
		                      key->flags & CL_FAR ? 14 : 12);
	return 0;
}

static void
encode_time(struct cl_encoder *encoder, const struct cl_key *key, const void *field)
{
	encode_between(encoder, key, field, -latest(key), latest(key));
}

const struct cl_type cl_time_type = { .decode = decode_time, .encode = encode_time };

static int
decode_duration(struct cl_decoder *decoder, const struct cl_key *key, const json_t *value,
                void *field)
{
	cl_time *length = field;

	if (!json_is_number(value) && !json_is_string(value))
		return cl_decode_expected(decoder, "seconds or a duration such as \"1h30m\"",
		                          value);
	if (says_unlimited(value))
		*length = CL_FOREVER;
	else if ((json_is_number(value)
	                  ? read_seconds(value, length, decoder->err)
	                  : cl_duration_parse(json_string_value(value), length, decoder->err)) < 0)
		return cl_decode_locate(decoder);
	if (*length < 0)
		return cl_decode_fail(decoder, "a duration cannot be negative");
	if (*length == 0 && key->flags & CL_POSITIVE)
		return cl_decode_fail(decoder, "must be more than 0");
	if (*length <= CL_MAX_TIME)
		return 0;
	*length = CL_FOREVER;
	return key->flags & CL_CEILING ? 0
	                               : cl_decode_fail(decoder, "past the limit of 10^12 seconds");
}

static void
encode_duration(struct cl_encoder *encoder, const struct cl_key *key, const void *field)
{
	encode_between(encoder, key, field, !!(key->flags & CL_POSITIVE),
	               key->flags & CL_CEILING ? CL_FOREVER : CL_MAX_TIME);
}

const struct cl_type cl_duration_type = { .decode = decode_duration, .encode = encode_duration };

static int
decode_selector(struct cl_decoder *decoder, const struct cl_key *key, const json_t *value,
                void *field)
{
	static const struct cl_selector everything;
	const struct cl_selector **selector = field;

	if (!json_is_string(value))
		return cl_decode_expected(decoder, "a selector such as \"zone=a,!spot\"", value);

	uint64_t *known = cl_map_put(&decoder->selectors, cl_intern(json_string_value(value)));

	if (*known) {
		memcpy(selector, known, sizeof(void *));
		return 0;
	}
	if (cl_selector_parse(json_string_value(value), selector, decoder->err) < 0)
		return cl_decode_locate(decoder);
	if (!*selector)
		*selector = cl_share(&everything, sizeof(everything));
	memcpy(known, selector, sizeof(void *));
	return 0;
}

static void
encode_selector(struct cl_encoder *encoder, const struct cl_key *key, const void *field)
{
	const struct cl_selector *selector = *(const struct cl_selector *const *)field;

	cl_text_clear(&encoder->scratch);
	if (selector)
		cl_text_selector(&encoder->scratch, selector);
	cl_json_string(encoder->out, key->name, cl_text_string(&encoder->scratch));
}

const struct cl_type cl_selector_type = { .decode = decode_selector, .encode = encode_selector };
