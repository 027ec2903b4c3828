#include "import/slurm/values.h"

#include <ctype.h>
#include <strings.h>

#include "base/decimal.h"
#include "import/slurm/keys.h"

/* In thousandths, or -1. plain is what a number with no suffix counts. */
static cl_qty
scaled(const char *text, int64_t plain)
{
	static const char units[] = "KMGTP";
	struct cl_decimal number;
	const char *end = cl_is_digit(*text) ? cl_decimal_scan(text, &number) : NULL;
	const char *unit = end && *end ? strchr(units, toupper((unsigned char)*end)) : NULL;

	if (unit)
		end += end[1] == 'B' || end[1] == 'b' ? 2 : 1;
	if (!end || *end)
		return -1;
	return cl_decimal_times(number,
	                        CL_UNIT * (unit ? INT64_C(1024) << 10 * (unit - units) : plain));
}

bool
slurm_count(const char *text, int64_t *count)
{
	cl_qty value = scaled(text, 1);

	*count = value / CL_UNIT;
	return value >= 0 && value != CL_UNLIMITED &&
	       (value % CL_UNIT == 0 || !cl_is_digit(text[strlen(text) - 1]));
}

bool
slurm_memory(const char *text, cl_qty *memory)
{
	*memory = scaled(text, 1 << 20);
	return *memory >= 0;
}

bool
slurm_bytes(const char *text, cl_qty *bytes)
{
	*bytes = scaled(text, 1);
	return *bytes >= 0;
}

bool
slurm_is_unlimited(const char *text)
{
	return strcasecmp(text, "UNLIMITED") == 0 || strcasecmp(text, "INFINITE") == 0 ||
	       strcmp(text, "-1") == 0;
}

bool
slurm_is_yes(const char *text)
{
	return text && (strcasecmp(text, "yes") == 0 || strcasecmp(text, "true") == 0 ||
	                strcmp(text, "1") == 0);
}

/* Moves past up to 10 digits. -1 if there are none, or more. */
static int64_t
take_number(const char **text)
{
	size_t digits = strspn(*text, "0123456789");
	int64_t value = digits == 0 || digits > 10 ? -1 : strtoll(*text, NULL, 10);

	*text += digits;
	return value;
}

bool
slurm_duration(const char *text, cl_time *duration)
{
	int64_t days = -1, parts[3] = { 0 };
	size_t count = 0;

	*duration = CL_FOREVER;
	if (slurm_is_unlimited(text))
		return true;
	if (strchr(text, '-') && ((days = take_number(&text)) < 0 || *text++ != '-'))
		return false;
	do {
		if (count == 3 || (parts[count++] = take_number(&text)) < 0)
			return false;
	} while (*text == ':' && text++);
	if (days < 0 && count < 3)
		*duration = (parts[0] * 60 + parts[1]) * CL_SECOND;
	else
		*duration = (CL_MAX(days, 0) * 24 + parts[0]) * CL_HOUR +
		            (parts[1] * 60 + parts[2]) * CL_SECOND;
	return *text == '\0' && days < 100000000;
}

cl_sym
slurm_next_item(const char **list, const char *separators)
{
	if (!*list)
		return 0;

	const char *start = *list + strspn(*list, separators), *end = start;

	for (int64_t depth = 0; *end && (depth > 0 || !strchr(separators, *end)); end++)
		depth += (*end == '(' || *end == '[') - (*end == ')' || *end == ']');
	*list = end;
	return end == start ? 0 : cl_intern_bytes(start, (size_t)(end - start));
}

void
slurm_add(cl_amounts *amounts, size_t resource, cl_sum value)
{
	value += cl_amount_or(*amounts, resource, 0);
	*amounts = cl_amounts_with(*amounts, resource, (cl_qty)CL_MIN(value, CL_UNLIMITED));
}

void
slurm_raise(cl_amounts *amounts, size_t resource, cl_sum value)
{
	if (value > cl_amount_or(*amounts, resource, 0))
		*amounts = cl_amounts_with(*amounts, resource, (cl_qty)CL_MIN(value, CL_UNLIMITED));
}

static cl_id
resource_named(const char *tres, size_t size)
{
	struct cl_error unused;
	cl_id resource;

	if (size == 0 ||
	    cl_resource_add(cl_name(cl_slurm_resource(tres, size)), &resource, &unused) < 0)
		return CL_NONE;
	return resource;
}

cl_id
slurm_resource(const char *tres)
{
	return resource_named(tres, strlen(tres));
}

bool
slurm_is_charge(size_t resource)
{
	const char *name = cl_resource_name(resource);

	return strchr(name, '/') || strcmp(name, "billing") == 0;
}

cl_id
slurm_untyped(size_t resource)
{
	const char *name = cl_resource_name(resource), *colon = strchr(name, ':');

	return colon ? resource_named(name, (size_t)(colon - name)) : CL_NONE;
}

static bool
add_named(cl_amounts *amounts, const char *name, size_t size, cl_qty value)
{
	cl_id resource = value < 0 ? CL_NONE : resource_named(name, size);

	if (resource != CL_NONE)
		slurm_add(amounts, resource, value);
	return resource != CL_NONE;
}

/* What Slurm measures and does not hand out. */
static bool
is_measured(const char *tres)
{
	static const char *const prefixes[] = { "energy=", "fs/",          "vmem=",        "pages=",
		                                "ic/",     "gres/gpumem=", "gres/gpuutil=" };

	for (size_t i = 0; i < CL_COUNT(prefixes); i++)
		if (strncasecmp(tres, prefixes[i], strlen(prefixes[i])) == 0)
			return true;
	return false;
}

bool
slurm_tres(const char *text, cl_amounts *amounts)
{
	SLURM_EACH_ITEM (item, text) {
		const char *equals = strchr(item, '=');
		int64_t plain = strncasecmp(item, "mem=", 4) == 0 ? 1 << 20 : 1;

		if (is_measured(item))
			continue;
		if (!equals ||
		    !add_named(amounts, item, (size_t)(equals - item), scaled(equals + 1, plain)))
			return false;
	}
	return true;
}

/* name is "gpu", "gpu:a100", "gpu:8", "gpu:a100:8" or "gpu:a100=8", and is overwritten. */
static bool
add_gres(cl_amounts *amounts, char *name)
{
	char *last = strrchr(name, '=') ? strrchr(name, '=') : strrchr(name, ':');
	cl_qty count = last ? scaled(last + 1, 1) : -1;

	if (strchr(name, '+') || (last && !last[1]))
		return false;
	if (count >= 0)
		*last = '\0';
	else if (last && (*last == '=' || last != strchr(name, ':')))
		return false;
	count = count < 0 ? CL_UNIT : count;

	size_t kind = strcspn(name, ":");

	return count == 0 || (add_named(amounts, name, kind, count) &&
	                      (!name[kind] || add_named(amounts, name, strlen(name), count)));
}

bool
slurm_gres(const char *text, cl_amounts *amounts)
{
	struct cl_text name = { 0 };
	bool good = true;

	SLURM_EACH_ITEM (item, text) {
		const char *null = strstr(item, ":(null)");
		size_t prefix =
			strncmp(item, "gres:", 5) == 0 || strncmp(item, "gres/", 5) == 0 ? 5 : 0;

		if (strstr(item, ":no_consume") || strcmp(item, "none") == 0)
			continue;
		cl_text_clear(&name);
		cl_text_add(&name, item + prefix,
		            null ? (size_t)(null - item) - CL_MIN(prefix, (size_t)(null - item))
		                 : strcspn(item + prefix, "("));
		if (null)
			cl_text_add(&name, null + 7, strcspn(null + 7, "("));
		good = good && name.count > 0 && add_gres(amounts, name.at);
	}
	cl_text_free(&name);
	return good;
}

bool
slurm_licenses(const char *text, cl_amounts *amounts)
{
	if (text && strchr(text, '|')) {
		if (strchr(text, ',') || *text == '|' || text[strlen(text) - 1] == '|')
			return false;
		text = cl_name(cl_intern_bytes(text, strcspn(text, "|")));
	}
	SLURM_EACH_ITEM (item, text) {
		size_t size = strcspn(item, ":*=");
		const char *name =
			cl_name(cl_slurm_label("license", cl_name(cl_intern_bytes(item, size))));

		if (!add_named(amounts, name, strlen(name),
		               item[size] ? scaled(item + size + 1, 1) : CL_UNIT))
			return false;
	}
	return true;
}

struct range {
	int64_t first, last, step;
	int width;
};

/* Moves past "7" or "01-15:2", and a comma after it. */
static bool
take_range(const char **text, struct range *range)
{
	const char *start = *text;

	range->first = range->last = take_number(text);
	range->width = (int)(*text - start);
	range->step = 1;
	if (**text == '-' && ++*text)
		range->last = take_number(text);
	if (**text == ':' && ++*text)
		range->step = take_number(text);
	*text += **text == ',';
	return range->first >= 0 && range->last >= range->first && range->step > 0;
}

/* How many numbers there are before the stop, which text is left at; -1 if too many, or bad. */
static int64_t
count_ranges(const char **text, const char *stops)
{
	struct range range;
	int64_t count = 0;

	do {
		if (!take_range(text, &range))
			return -1;
		count += (range.last - range.first) / range.step + 1;
	} while (count <= SLURM_MAX_LIST && !strchr(stops, **text));
	return count > SLURM_MAX_LIST ? -1 : count;
}

bool
slurm_ranges(const char *text, slurm_numbers *numbers)
{
	const char *end = text;
	struct range range;

	if (count_ranges(&end, "%") < 0)
		return false;
	while (text != end && take_range(&text, &range))
		for (int64_t number = range.first; number <= range.last; number += range.step)
			CL_PUSH(*numbers, number);
	return true;
}

/* The names that one pattern stands for, or -1. */
static int64_t
count_hosts(const char *pattern)
{
	enum { LONGEST_NAME = 255 };
	int64_t count = 1;

	for (size_t size = 0; *pattern; size++) {
		char next = *pattern++;

		if (size > LONGEST_NAME || strchr("]()+#?!", next))
			return -1;
		if (next != '[')
			continue;
		count *= count_ranges(&pattern, "]");
		if (count < 0 || count > SLURM_MAX_LIST || *pattern++ != ']')
			return -1;
	}
	return count;
}

/* name holds what comes before the pattern. */
static void
expand_hosts(const char *pattern, struct cl_text *name, slurm_names *hosts)
{
	size_t plain = strcspn(pattern, "[");
	struct range range;

	cl_text_add(name, pattern, plain);
	if (!pattern[plain]) {
		CL_PUSH(*hosts, cl_intern(name->at));
		return;
	}
	const char *ranges = pattern + plain + 1, *end = strchr(ranges, ']');
	size_t stem = name->count;

	while (ranges != end && take_range(&ranges, &range))
		for (int64_t number = range.first; number <= range.last; number += range.step) {
			name->count = stem;
			cl_text_printf(name, "%0*lld", range.width, (long long)number);
			expand_hosts(end + 1, name, hosts);
		}
}

bool
slurm_hosts(const char *text, slurm_names *hosts)
{
	struct cl_text name = { 0 };
	int64_t total = 0;

	SLURM_EACH_ITEM (pattern, text) {
		int64_t count = count_hosts(pattern);

		if (count < 0 || (total += count) > SLURM_MAX_LIST)
			return false;
	}
	SLURM_EACH_ITEM (pattern, text) {
		cl_text_clear(&name);
		expand_hosts(pattern, &name, hosts);
	}
	cl_text_free(&name);
	return true;
}

bool
slurm_starts_with_any(const char *word, const char *prefixes)
{
	SLURM_EACH_ITEM (prefix, prefixes)
		if (strncasecmp(word, prefix, strlen(prefix)) == 0)
			return true;
	return false;
}
