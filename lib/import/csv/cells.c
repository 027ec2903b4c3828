#include "import/csv/cells.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/quantity.h"

static const char digits[] = "0123456789";

/* Spreadsheets count days from the end of 1899. */
#define SERIAL_EPOCH (24 * CL_HOUR * 25569)

static const struct cl_csv_unit units[] = {
	{ " ns ", CL_CSV_DURATION, 1, 1000000000 },
	{ " us microseconds ", CL_CSV_DURATION, 1, 1000000 },
	{ " ms msec millis milliseconds ", CL_CSV_DURATION, 1, 1000 },
	{ " s sec secs second seconds ", CL_CSV_DURATION, 1, 1 },
	{ " m min mins minute minutes ", CL_CSV_DURATION, 60, 1 },
	{ " h hr hrs hour hours ", CL_CSV_DURATION, 3600, 1 },
	{ " d day days ", CL_CSV_DURATION, 86400, 1 },
	{ " serial ", CL_CSV_TIME, 86400, 1 },
	{ " b byte bytes ", CL_CSV_BYTES, 1, 1 },
	{ " k kb ", CL_CSV_BYTES, 1000, 1 },
	{ " mb ", CL_CSV_BYTES, 1000000, 1 },
	{ " g gb ", CL_CSV_BYTES, 1000000000, 1 },
	{ " t tb ", CL_CSV_BYTES, 1000000000000, 1 },
	{ " ki kib ", CL_CSV_BYTES, INT64_C(1) << 10, 1 },
	{ " mi mib ", CL_CSV_BYTES, INT64_C(1) << 20, 1 },
	{ " gi gib ", CL_CSV_BYTES, INT64_C(1) << 30, 1 },
	{ " ti tib ", CL_CSV_BYTES, INT64_C(1) << 40, 1 },
	{ " milli millicores mcpu ", CL_CSV_AMOUNT, 1, 1000 },
	{ " percent pct % ", CL_CSV_AMOUNT, 1, 100 },
	{ " core cores cpus vcpu vcpus gpus count ", CL_CSV_AMOUNT, 1, 1 },
};

bool
cl_csv_among(const char *word, const char *list)
{
	char padded[48] = " ";
	size_t length = strlen(word);

	if (!length || length + 3 > sizeof(padded) || strchr(word, ' '))
		return false;
	for (size_t i = 0; i < length; i++)
		padded[i + 1] = (char)tolower((unsigned char)word[i]);
	padded[length + 1] = ' ';
	return strstr(list, padded) != NULL;
}

const struct cl_csv_unit *
cl_csv_unit(const char *word, enum cl_csv_type type)
{
	for (const struct cl_csv_unit *unit = units; unit < units + CL_COUNT(units); unit++)
		if ((unit->type == type ||
		     (type == CL_CSV_TIME && unit->type == CL_CSV_DURATION)) &&
		    cl_csv_among(word, unit->names))
			return unit;
	return NULL;
}

bool
cl_csv_is_unknown(const char *cell)
{
	return *cell == '#' || cl_csv_among(cell, " n/a na nan nat null none unknown - ? ");
}

void
cl_csv_plain(struct cl_text *out, const char *text)
{
	for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
		unsigned code = *at;

		if (at[0] == 0xc2 && at[1] == 0xa0) {
			cl_text_putc(out, ' ');
			at++;
			continue;
		}
		if ((at[0] & 0xf0) == 0xe0 && at[1] && at[2])
			code = (at[0] & 15U) << 12 | (at[1] & 63U) << 6 | (at[2] & 63U);
		if (code >= 0xff01 && code <= 0xff5e)
			cl_text_putc(out, (char)(code - 0xfee0));
		else if (code == 0x2212)
			cl_text_putc(out, '-');
		else if (code == 0x202f || code == 0x2009 || code == 0x3000)
			cl_text_putc(out, ' ');
		else {
			cl_text_putc(out, (char)*at);
			continue;
		}
		at += 2;
	}
}

/* A number as written: "1 234,5 GB". */
struct numeral {
	bool negative;
	const char *body; /* digits and marks */
	size_t length;
	char mark;     /* the last point or comma, or 0 */
	size_t marks;  /* how often that one occurs */
	size_t before; /* digits before it, or all of them */
	size_t after;
	bool mixed;       /* the other mark occurs too, or a space does */
	const char *rest; /* an exponent, a unit or nothing */
};

static bool
scan_numeral(const char *text, struct numeral *number)
{
	const char *at = text + (*text == '-' || *text == '+');

	*number = (struct numeral){ .negative = *text == '-', .body = at };
	for (;; at++) {
		if (isdigit((unsigned char)*at)) {
			number->after++;
		} else if (*at == '.' || *at == ',') {
			number->mixed |= number->mark && number->mark != *at;
			number->marks = number->mark == *at ? number->marks + 1 : 1;
			number->mark = *at;
			number->before += number->after;
			number->after = 0;
		} else if ((*at == ' ' || *at == '\'') && strspn(at + 1, digits) == 3) {
			number->mixed = true;
		} else {
			break;
		}
	}
	if (!number->mark) {
		number->before = number->after;
		number->after = 0;
	}
	number->length = (size_t)(at - number->body);
	number->rest = at + strspn(at, " ");
	return number->before + number->after > 0 && (number->marks < 2 || number->after == 3) &&
	       !strpbrk(number->rest, ":/");
}

/* The decimal mark that the number's own spelling proves, or 0. */
static char
proven_mark(const struct numeral *number)
{
	if (number->marks > 1)
		return number->mark == '.' ? ',' : '.';
	if (number->mixed || number->after != 3 || number->before > 3 || !number->before ||
	    *number->body == '0' || *number->rest == 'e' || *number->rest == 'E')
		return number->mark;
	return 0;
}

/* A date that ends with its year, such as 3/14/2025. Returns what follows it, or NULL. */
static const char *
scan_date(const char *text, long part[3])
{
	for (int i = 0; i < 3; i++) {
		size_t length = strspn(text, digits);

		if (i < 2 ? length < 1 || length > 2 || !text[length] ||
		                    !strchr("/.-", text[length])
		          : length != 4)
			return NULL;
		part[i] = strtol(text, NULL, 10);
		text += length + (i < 2);
	}
	return text;
}

void
cl_csv_survey(struct cl_csv_reader *reader, const char *cell)
{
	struct cl_csv_habits *habits = &reader->habits;
	struct numeral number;
	long part[3];

	if (reader->type == CL_CSV_TIME && scan_date(cell, part)) {
		habits->day_first |= part[0] > 12 || cell[strspn(cell, digits)] == '.';
		habits->month_first |= part[1] > 12;
	} else if (reader->type >= CL_CSV_INTEGER && scan_numeral(cell, &number)) {
		habits->decimal_comma |= proven_mark(&number) == ',';
		habits->decimal_point |= proven_mark(&number) == '.';
		if (*number.rest || number.negative || !strpbrk(cell, "123456789"))
			return;
		if (!habits->numbers++ || number.before < habits->least_digits)
			habits->least_digits = number.before;
		habits->most_digits = CL_MAX(habits->most_digits, number.before);
		habits->long_fraction |= number.after > 3;
	}
}

int
cl_csv_settle(struct cl_csv_reader *reader, struct cl_error *err)
{
	const struct cl_csv_habits *habits = &reader->habits;

	if (habits->day_first && habits->month_first)
		return cl_error_set(err, "some dates put the day first, and some the month");
	if (reader->type != CL_CSV_TIME || reader->unit || !habits->numbers)
		return 0;
	/* As seconds, these would be more than 3,000 years away. */
	if (habits->least_digits >= 12)
		reader->unit = cl_csv_unit(habits->least_digits >= 18   ? "ns"
		                           : habits->least_digits >= 15 ? "us"
		                                                        : "ms",
		                           CL_CSV_TIME);
	if (habits->least_digits == 5 && habits->most_digits == 5 && habits->long_fraction)
		return cl_error_set(err, "these may be seconds or a spreadsheet's day numbers; in "
		                         "--map, write COLUMN:s or COLUMN:serial");
	return 0;
}

static int
decimal_mark(const struct cl_csv_reader *reader, const struct numeral *number, struct cl_error *err)
{
	const struct cl_csv_habits *habits = &reader->habits;

	if (!number->mark || proven_mark(number))
		return proven_mark(number);
	if (habits->decimal_comma != habits->decimal_point)
		return habits->decimal_comma ? ',' : '.';
	if (reader->separator == ',' || (number->mark == '.' && reader->separator != ';'))
		return '.';
	return cl_error_set(err,
	                    "the \"%c\" in %.*s may mark decimals or thousands; save the "
	                    "numbers without thousands separators, and with a fourth decimal",
	                    number->mark, (int)number->length, number->body);
}

/* Thousandths of the unit, rounded to the nearest. Exact for any number of decimals up to 12. */
static int
scale(const struct numeral *number, int mark, const struct cl_csv_unit *unit, int64_t *value,
      struct cl_error *err)
{
	cl_sum top = 0, bottom = unit ? unit->over : 1;
	int decimals = -1;

	for (const char *at = number->body; at < number->body + number->length; at++) {
		if (*at == mark) {
			decimals = 0;
		} else if (isdigit((unsigned char)*at) && decimals < 12) {
			if (top > (cl_sum)INT64_MAX * 8 && decimals >= 0)
				break;
			if (top > (cl_sum)INT64_MAX * 8)
				return cl_error_set(err, "too large");
			top = 10 * top + (*at - '0');
			bottom *= decimals >= 0 ? 10 : 1;
			decimals += decimals >= 0;
		}
	}
	top = (top * CL_UNIT * (unit ? unit->times : 1) + bottom / 2) / bottom;
	if (top > INT64_MAX)
		return cl_error_set(err, "too large");
	*value = number->negative ? -(int64_t)top : (int64_t)top;
	if (unit && unit->type == CL_CSV_TIME)
		*value = (int64_t)((top + CL_SECOND / 2) / CL_SECOND * CL_SECOND - SERIAL_EPOCH);
	return 0;
}

/* Exponents and suffixes, which the stream's own parsers know. */
static int
read_suffixed(const struct cl_csv_reader *reader, const struct numeral *number, int mark,
              int64_t *value, struct cl_error *err)
{
	bool exponent = tolower((unsigned char)*number->rest) == 'e' && number->rest[1];
	const struct cl_csv_unit *unit = exponent ? reader->unit : NULL;
	struct cl_text text = { 0 };
	int status;

	cl_text_puts(&text, number->negative ? "-" : "");
	for (const char *at = number->body; at < number->body + number->length; at++)
		if (*at == mark || isdigit((unsigned char)*at))
			cl_text_putc(&text, *at == mark ? '.' : *at);
	cl_text_puts(&text, number->rest);
	status = reader->type == CL_CSV_DURATION && !exponent
	                 ? cl_duration_parse(text.at, value, err)
	                 : cl_quantity_parse(text.at, CL_SIGNED, value, err);
	cl_text_free(&text);
	if (status < 0 || !unit)
		return status;
	if (__builtin_mul_overflow(*value, unit->times, value))
		return cl_error_set(err, "too large");
	*value /= unit->over;
	return 0;
}

static int
read_date(const struct cl_csv_reader *reader, const char *cell, int64_t *value,
          struct cl_error *err)
{
	const struct cl_csv_habits *habits = &reader->habits;
	struct cl_text text = { 0 };
	long part[3];
	const char *rest = scan_date(cell, part);
	int status;

	if (!rest || habits->day_first == habits->month_first)
		return cl_time_parse(cell, reader->zone, value, err);
	cl_text_printf(&text, "%04ld-%02ld-%02ld%s", part[2], part[habits->day_first],
	               part[!habits->day_first], rest);
	status = cl_time_parse(text.at, reader->zone, value, err);
	cl_text_free(&text);
	return status;
}

int
cl_csv_value(const struct cl_csv_reader *reader, const char *cell, int64_t *value,
             struct cl_error *err)
{
	const struct cl_csv_unit *unit = reader->unit;
	struct numeral number;
	int mark;

	if (reader->type == CL_CSV_FLAG) {
		*value = cl_csv_among(cell, " true yes y 1 ");
		if (*value || cl_csv_among(cell, " false no n 0 "))
			return 0;
		return cl_error_set(err, "expected true or false, not \"%s\"", cell);
	}
	if (!scan_numeral(cell, &number) || *number.rest == '-') {
		if (reader->type == CL_CSV_TIME)
			return read_date(reader, cell, value, err);
		if (reader->type == CL_CSV_DURATION)
			return cl_duration_parse(cell, value, err);
		return cl_error_set(err, "expected a number, not \"%s\"", cell);
	}
	if (*number.rest)
		unit = cl_csv_unit(number.rest, reader->type);
	if (*number.rest && !unit && reader->type == CL_CSV_TIME &&
	    tolower((unsigned char)*number.rest) != 'e')
		return read_date(reader, cell, value, err);
	if ((mark = decimal_mark(reader, &number, err)) < 0)
		return -1;
	if (*number.rest && !unit)
		return read_suffixed(reader, &number, mark, value, err);
	return scale(&number, mark, unit, value, err);
}
