#include "import/csv/offers.h"

#include "base/json.h"

static const char *
text_of(const struct cl_csv_columns *columns, const struct cl_text_row *cells, const char *key)
{
	const struct cl_csv_column *column = cl_csv_column(columns, key);

	return column ? cl_row_cell(cells, column->index) : "";
}

static int64_t
value_of(const struct cl_offer_row *row, const char *key)
{
	const struct cl_csv_column *column = cl_csv_column(row->columns, key);

	return column ? row->values[column - row->columns->list.at] : CL_UNSET;
}

cl_sym
cl_type_in_row(const struct cl_csv_columns *columns, const struct cl_text_row *cells)
{
	return cl_intern(text_of(columns, cells, "labels.instance-type"));
}

const char *
cl_offer_number(struct cl_text *text)
{
	static const char *const signs[] = { "US$", "USD", "EUR", "$", "€", "£", " " };
	static const char *const tails[] = { " for a ", " hourly", " per hour", "/h", " monthly",
		                             " USD",    " EUR",    "€",         "$" };
	char *at = text->at, *tail;

	if (!text->count || cl_is_among(at, " unavailable "))
		return text->count ? "n/a" : "";
	for (size_t i = 0; i < CL_COUNT(signs); i++)
		at += cl_starts_with(at, signs[i]) ? strlen(signs[i]) : 0;
	for (size_t i = 0; i < CL_COUNT(tails); i++)
		if ((tail = strstr(at, tails[i])))
			*tail = '\0';
	return at;
}

/* The word that Kubernetes or Karpenter has for a label's value. */
static const char *
usual_word(const char *key, const char *cell)
{
	static const char *const words[][3] = {
		{ "arch", "amd64", " amd64 x86_64 x86-64 x64 x86 " },
		{ "arch", "arm64", " arm64 aarch64 arm " },
		{ "os", "linux", " linux linux/unix " },
		{ "os", "windows", " windows " },
		{ "capacity-type", "on-demand", " on-demand ondemand on_demand regular " },
		{ "capacity-type", "spot", " spot preemptible " },
		{ "capacity-type", "reserved", " reserved " },
	};
	char word[32] = "";

	for (size_t i = 0; cell[i] && i + 1 < sizeof(word); i++)
		word[i] = (char)(cell[i] == ' ' ? '-' : cell[i]);
	for (size_t i = 0; i < CL_COUNT(words); i++)
		if (!strcmp(key, words[i][0]) && cl_is_among(word, words[i][2]))
			return words[i][1];
	return !strcmp(key, "arch") && strstr(cell, "x86_64") ? "amd64" : cell;
}

static cl_labels
labels_of(const struct cl_offer_row *row)
{
	cl_labels labels = { 0 };

	CL_EACH (column, row->columns->list) {
		const char *cell = cl_row_cell(row->cells, column->index);

		if (!strcmp(cl_name(column->group), "labels") && *cell && !cl_cell_is_unknown(cell))
			labels = cl_labels_with(
				labels, column->member,
				cl_intern(usual_word(cl_name(column->member), cell)));
	}
	return labels;
}

/* No machine has 200 GiB for each processor, or under 200 MiB, so a bare number shows its unit. */
static int64_t
memory_in_bytes(const struct cl_offer_row *row, const struct cl_csv_column *column, int64_t value)
{
	const char *cell = cl_row_cell(row->cells, column->index);
	int64_t each = value / CL_MAX(value_of(row, "capacity.cpu"), CL_UNIT);

	if (column->reader.unit || cell[strspn(cell, "0123456789.,' ")] || each >= 200 << 10)
		return value;
	return (int64_t)CL_MIN((cl_sum)value << (each < 200 ? 30 : 20), INT64_MAX);
}

static void
write_capacity(struct cl_text *json, const struct cl_offer_row *row)
{
	cl_json_object(json, "capacity");
	CL_EACH (column, row->columns->list) {
		int64_t value = row->values[column - row->columns->list.at];
		const char *resource = cl_name(column->member);

		if (strcmp(cl_name(column->group), "capacity") != 0 || value == CL_UNSET ||
		    (!value && !strcmp(resource, "gpu")))
			continue;
		cl_json_thousandths(json, resource,
		                    strcmp(resource, "memory") == 0
		                            ? memory_in_bytes(row, column, value)
		                            : value);
	}
	cl_json_object_end(json);
}

static void
write_taints(struct cl_text *json, const char *cell)
{
	if (!*cell)
		return;
	cl_json_array(json, "taints");
	for (; *(cell += strspn(cell, " ,;|")); cell += strcspn(cell, " ,;|"))
		cl_json_printf(json, NULL, "%.*s", (int)strcspn(cell, " ,;|"), cell);
	cl_json_array_end(json);
}

/* A type with several rows is told apart by where and how it is sold. */
static cl_sym
name_of(const struct cl_offer_row *row, cl_labels labels)
{
	static const char *const keys[] = { "zone", "region", "os", "capacity-type" };
	cl_sym name = cl_type_in_row(row->columns, row->cells);

	if (*cl_map_put(row->types, name) < 2)
		return name;
	for (size_t i = 0; i < CL_COUNT(keys); i++) {
		cl_sym value = cl_label_value(labels, cl_intern(keys[i]));

		if (value && !strstr(cl_name(name), cl_name(value)))
			name = cl_internf("%s-%s", cl_name(name), cl_name(value));
	}
	return name;
}

static int
import_offer(struct cl_import *import, const struct cl_offer_row *row, cl_labels labels,
             cl_sym name, cl_qty price, struct cl_error *err)
{
	struct cl_text json = { 0 };

	cl_write_start(&json, "offer", name);
	write_capacity(&json, row);
	cl_json_labels(&json, "labels", labels);
	write_taints(&json, text_of(row->columns, row->cells, "taints"));
	if (price != CL_UNSET)
		cl_json_thousandths(&json, "price", price);
	if (value_of(row, "max_nodes") != CL_UNSET)
		cl_json_thousandths(&json, "max_nodes", value_of(row, "max_nodes"));
	if (row->unmodelled)
		cl_write_unmodelled(&json, row->unmodelled);
	cl_json_object_end(&json);
	int status = cl_import_record(import, &json, row->origin, err);

	cl_text_free(&json);
	return status;
}

int
cl_import_offers(struct cl_import *import, const struct cl_offer_row *row, struct cl_error *err)
{
	cl_labels labels = labels_of(row);
	cl_sym name = name_of(row, labels), key = cl_intern("capacity-type");
	cl_qty price = value_of(row, "price"), spot = value_of(row, "spot_price");
	bool says_how = cl_label_value(labels, key);

	if (!*cl_name(name))
		return cl_error_set(err, "%s:%zu: the instance type has no name", row->origin.file,
		                    row->origin.line);
	if (spot == CL_UNSET &&
	    cl_is_among(text_of(row->columns, row->cells, "price"), " unavailable ")) {
		cl_import_skip(import, row->origin, "an instance type that is unavailable");
		return 0;
	}
	if (row->unmodelled)
		cl_import_warn(import, row->origin, cl_name(row->unmodelled));
	cl_import_used(import);
	if (says_how && spot != CL_UNSET && cl_label_value(labels, key) == cl_intern("spot"))
		price = spot;
	if (says_how || !cl_csv_column(row->columns, "spot_price"))
		return import_offer(import, row, labels, name, price, err);
	if ((price != CL_UNSET || spot == CL_UNSET) &&
	    import_offer(import, row, cl_labels_with(labels, key, cl_intern("on-demand")), name,
	                 price, err) < 0)
		return -1;
	if (spot == CL_UNSET)
		return 0;
	return import_offer(import, row, cl_labels_with(labels, key, cl_intern("spot")),
	                    cl_internf("%s-spot", cl_name(name)), spot, err);
}
