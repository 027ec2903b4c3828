#include "import/cells.h"

#include <ctype.h>

#include "base/quantity.h"

static const char digits[] = "0123456789";

/* Spreadsheets count days from the end of 1899, in local time. */
#define SERIAL_EPOCH (25569 * CL_DAY_SECONDS)

static const struct cl_column_unit units[] = {
	{ " ns ", CL_CELL_DURATION, 1, 1000000000 },
	{ " us microseconds ", CL_CELL_DURATION, 1, 1000000 },
	{ " ms msec millis milliseconds ", CL_CELL_DURATION, 1, 1000 },
	{ " s sec secs second seconds ", CL_CELL_DURATION, 1, 1 },
	{ " m min mins minute minutes ", CL_CELL_DURATION, 60, 1 },
	{ " h hr hrs hour hours ", CL_CELL_DURATION, 3600, 1 },
	{ " d day days ", CL_CELL_DURATION, 86400, 1 },
	{ " serial ", CL_CELL_TIME, 86400, 1 },
	{ " b byte bytes ", CL_CELL_BYTES, 1, 1 },
	{ " k kb ", CL_CELL_BYTES, 1000, 1 },
	{ " mb ", CL_CELL_BYTES, 1000000, 1 },
	{ " g gb ", CL_CELL_BYTES, 1000000000, 1 },
	{ " t tb ", CL_CELL_BYTES, 1000000000000, 1 },
	{ " ki kib ", CL_CELL_BYTES, INT64_C(1) << 10, 1 },
	{ " mi mib ", CL_CELL_BYTES, INT64_C(1) << 20, 1 },
	{ " gi gib ", CL_CELL_BYTES, INT64_C(1) << 30, 1 },
	{ " ti tib ", CL_CELL_BYTES, INT64_C(1) << 40, 1 },
	{ " milli millicores mcpu ", CL_CELL_AMOUNT, 1, 1000 },
	{ " percent pct % ", CL_CELL_AMOUNT, 1, 100 },
	{ " core cores cpus vcpu vcpus gpus count ", CL_CELL_AMOUNT, 1, 1 },
};

bool
cl_is_among(const char *word, const char *list)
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

const struct cl_column_unit *
cl_cell_unit(const char *word, enum cl_cell_type type)
{
	for (const struct cl_column_unit *unit = units; unit < units + CL_COUNT(units); unit++)
		if ((unit->type == type ||
		     (type == CL_CELL_TIME && unit->type == CL_CELL_DURATION)) &&
		    cl_is_among(word, unit->names))
			return unit;
	return NULL;
}

bool
cl_cell_is_unknown(const char *cell)
{
	return *cell == '#' || cl_is_among(cell, " n/a na nan nat null none unknown - ? ");
}

void
cl_cell_plain(struct cl_text *out, const char *text)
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
cl_cell_observe(struct cl_cell_reader *reader, const char *cell)
{
	struct cl_column_format *format = &reader->format;
	struct numeral number;
	long part[3];

	if (reader->type == CL_CELL_TIME && scan_date(cell, part)) {
		format->day_first |= part[0] > 12 || cell[strspn(cell, digits)] == '.';
		format->month_first |= part[1] > 12;
	} else if (reader->type >= CL_CELL_INTEGER && scan_numeral(cell, &number)) {
		format->decimal_comma |= proven_mark(&number) == ',';
		format->decimal_point |= proven_mark(&number) == '.';
		if (*number.rest || number.negative || !strpbrk(cell, "123456789"))
			return;
		if (!format->numbers++ || number.before < format->least_digits)
			format->least_digits = number.before;
		format->most_digits = CL_MAX(format->most_digits, number.before);
		format->long_fraction |= number.after > 3;
		format->fraction |= number.after > 0;
		format->other_than_days |= number.before != 5 ||
		                           strncmp(number.body, "36526", 5) < 0 ||
		                           strncmp(number.body, "73050", 5) > 0;
	}
}

int
cl_cell_infer_unit(struct cl_cell_reader *reader, struct cl_error *err)
{
	const struct cl_column_format *format = &reader->format;

	if (format->day_first && format->month_first)
		return cl_error_set(err, "some dates put the day first, and some the month");
	if (reader->type != CL_CELL_TIME || reader->unit || !format->numbers)
		return 0;
	/* As seconds, these would be more than 3,000 years away. */
	if (format->least_digits >= 12)
		reader->unit = cl_cell_unit(format->least_digits >= 18   ? "ns"
		                            : format->least_digits >= 15 ? "us"
		                                                         : "ms",
		                            CL_CELL_TIME);
	if (format->least_digits == 5 && format->most_digits == 5 &&
	    (format->long_fraction || (format->fraction && !format->other_than_days)))
		return cl_error_set(err, "these may be seconds or a spreadsheet's day numbers; in "
		                         "--map, write COLUMN:s or COLUMN:serial");
	return 0;
}

static int
decimal_mark(const struct cl_cell_reader *reader, const struct numeral *number,
             struct cl_error *err)
{
	const struct cl_column_format *format = &reader->format;

	if (!number->mark || proven_mark(number))
		return proven_mark(number);
	if (format->decimal_comma != format->decimal_point)
		return format->decimal_comma ? ',' : '.';
	if (reader->separator == ',' || (number->mark == '.' && reader->separator != ';'))
		return '.';
	return cl_error_set(err,
	                    "the \"%c\" in %.*s may mark decimals or thousands; save the "
	                    "numbers without thousands separators, and with a fourth decimal",
	                    number->mark, (int)number->length, number->body);
}

/* Thousandths of the unit, rounded to the nearest. Exact for any number of decimals up to 12. */
static int
scale(const struct numeral *number, int mark, const struct cl_column_unit *unit, int64_t *value,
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
	return 0;
}

static void
respell(const struct numeral *number, int mark, struct cl_text *text)
{
	cl_text_puts(text, number->negative ? "-" : "");
	for (const char *at = number->body; at < number->body + number->length; at++)
		if (*at == mark || isdigit((unsigned char)*at))
			cl_text_putc(text, *at == mark ? '.' : *at);
	cl_text_puts(text, number->rest);
}

bool
cl_cell_respell(const struct cl_cell_reader *reader, const char *cell, struct cl_text *text)
{
	struct numeral number;
	struct cl_error unused;
	int mark = scan_numeral(cell, &number) ? decimal_mark(reader, &number, &unused) : -1;

	if (mark >= 0)
		respell(&number, mark, text);
	return mark >= 0;
}

/* Exponents and suffixes, which the stream's own parsers know. */
static int
read_suffixed(const struct cl_cell_reader *reader, const struct numeral *number, int mark,
              int64_t *value, struct cl_error *err)
{
	bool exponent = tolower((unsigned char)*number->rest) == 'e' && number->rest[1];
	const struct cl_column_unit *unit = exponent ? reader->unit : NULL;
	struct cl_text text = { 0 };

	respell(number, mark, &text);
	int status = reader->type == CL_CELL_DURATION && !exponent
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
read_date(const struct cl_cell_reader *reader, const char *cell, int64_t *value,
          struct cl_error *err)
{
	const struct cl_column_format *format = &reader->format;
	struct cl_text text = { 0 };
	long part[3];
	const char *rest = scan_date(cell, part);

	if (!rest || format->day_first == format->month_first)
		return cl_time_parse(cell, reader->zone, value, err);
	cl_text_printf(&text, "%04ld-%02ld-%02ld%s", part[2], part[format->day_first],
	               part[!format->day_first], rest);
	int status = cl_time_parse(text.at, reader->zone, value, err);
	cl_text_free(&text);
	return status;
}

int
cl_cell_value(const struct cl_cell_reader *reader, const char *cell, int64_t *value,
              struct cl_error *err)
{
	const struct cl_column_unit *unit = reader->unit;
	struct numeral number;
	int mark;

	if (reader->type == CL_CELL_FLAG) {
		*value = cl_is_among(cell, " true yes y 1 ");
		if (*value || cl_is_among(cell, " false no n 0 "))
			return 0;
		return cl_error_set(err, "expected true or false, not \"%s\"", cell);
	}
	if (!scan_numeral(cell, &number) || *number.rest == '-') {
		if (reader->type == CL_CELL_TIME)
			return read_date(reader, cell, value, err);
		if (reader->type == CL_CELL_DURATION)
			return cl_duration_parse(cell, value, err);
		return cl_error_set(err, "expected a number, not \"%s\"", cell);
	}
	if (*number.rest)
		unit = cl_cell_unit(number.rest, reader->type);
	if (*number.rest && !unit && reader->type == CL_CELL_TIME &&
	    tolower((unsigned char)*number.rest) != 'e')
		return read_date(reader, cell, value, err);
	if ((mark = decimal_mark(reader, &number, err)) < 0)
		return -1;
	if (*number.rest && !unit)
		return read_suffixed(reader, &number, mark, value, err);
	if (scale(&number, mark, unit, value, err) < 0)
		return -1;
	if (unit && unit->type == CL_CELL_TIME) {
		int64_t local = CL_MIN(cl_after(*value, CL_SECOND / 2), CL_LONGEST) / CL_SECOND -
		                SERIAL_EPOCH;

		*value = (CL_MAX(local, -SERIAL_EPOCH) - cl_zone_offset(reader->zone, local)) *
		         CL_SECOND;
	}
	return 0;
}
