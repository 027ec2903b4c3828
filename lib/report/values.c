/* Values as people read them: "1h30m", "37.5%", "16Gi". */
#include "report/table.h"

void
cl_text_rough_seconds(struct cl_text *text, double seconds)
{
	cl_text_rough_duration(text, (cl_time)round(fmax(fmin(seconds, 9e15), -9e15) * CL_SECOND));
}

/* Three digits or so, and no exponent. */
static void
add_number(struct cl_text *text, double value)
{
	double size = fabs(value);

	if (value == round(value) || size >= 100)
		cl_text_printf(text, "%.0f", value);
	else
		cl_text_printf(text, "%.*f", size >= 0.1 ? 2 : 4, value);
}

static void
add_value(struct cl_text *text, enum cl_cell_unit unit, double value)
{
	if (unit == CL_AS_SECONDS)
		cl_text_rough_seconds(text, value);
	else if (unit == CL_AS_SHARE)
		cl_text_printf(text, "%.1f%%", 100 * value);
	else
		add_number(text, value);
}

void
cl_text_rough_amount(struct cl_text *text, size_t resource, cl_sum amount)
{
	if (amount < 0) {
		cl_text_putc(text, '-');
		amount = -amount;
	}
	cl_sum step = amount >= 1000 * CL_UNIT ? CL_UNIT : amount >= 10 * CL_UNIT ? 100 : 1;

	cl_text_amount(text, resource, (amount + step / 2) / step * step);
}

void
cl_text_list_amount(struct cl_text *text, size_t resource, cl_sum amount)
{
	if (!amount)
		return;
	cl_text_puts(text, text->count && text->at[text->count - 1] != ' ' ? ", " : "");
	cl_text_rough_amount(text, resource, amount);
	if (resource != CL_MEMORY || amount < 1024 * CL_UNIT)
		cl_text_printf(text, " %s", cl_short_name(cl_resource_name(resource)));
}

const char *
cl_short_name(const char *name)
{
	const char *slash = strrchr(name, '/');

	return slash && slash[1] ? slash + 1 : name;
}

void
cl_text_cell(struct cl_text *text, const struct cl_cell *cell)
{
	if (cell->is_change && cell->real > 0)
		cl_text_putc(text, '+');
	if (cell->text)
		cl_text_printable(text, cell->text);
	else if (cell->unit == CL_AS_INSTANT)
		cl_text_time(text, (cl_time)cell->thousandths);
	else if (cell->unit == CL_AS_AMOUNT)
		cl_text_rough_amount(text, cell->resource, cell->thousandths);
	else if (cell->unit == CL_AS_COUNT || cell->unit == CL_AS_SECONDS)
		add_value(text, cell->unit, (double)cell->thousandths / CL_UNIT);
	else
		add_value(text, cell->unit, cell->real);
	if (cell->has_margin) {
		cl_text_puts(text, " +-");
		add_value(text, cell->unit, cell->margin);
	}
}

void
cl_group_digits(struct cl_text *text)
{
	const char *plain = cl_name(cl_intern(cl_text_string(text)));
	size_t sign = strspn(plain, "+-"), digits = strspn(plain + sign, "0123456789");

	cl_text_clear(text);
	for (size_t i = 0; plain[i]; i++) {
		if (i > sign && i < sign + digits && (sign + digits - i) % 3 == 0)
			cl_text_putc(text, ',');
		cl_text_putc(text, plain[i]);
	}
}
