/* How an importer hands over its records, and accounts for its rows. */
#include "base/json.h"
#include "import/importer.h"
#include "stream/parse.h"

struct cl_model *
cl_import_model(struct cl_import *import)
{
	return cl_stream_model(import->reader.stream);
}

int
cl_import_record(struct cl_import *import, const struct cl_text *json, struct cl_origin origin,
                 struct cl_error *err)
{
	struct cl_slice text = { json->at, json->count };
	struct cl_tree tree;

	if (text.size > CL_MAX_LINE) {
		cl_error_set(err, "its record is longer than the limit of 16 MiB");
		return cl_error_at(err, origin);
	}
	if (cl_parse_item(text, origin, &tree, err) < 0)
		return -1;

	int status = cl_read_record(&import->reader, tree.root, text, origin, err);

	cl_tree_release(&tree);
	return status;
}

int
cl_import_job(struct cl_import *import, const struct cl_job *job, struct cl_origin origin,
              struct cl_error *err)
{
	return cl_read_job(&import->reader, job, origin, err);
}

int
cl_import_has_room(const struct cl_import *import, int64_t count, struct cl_error *err)
{
	return cl_reader_has_room(&import->reader, count, err);
}

void
cl_import_used(struct cl_import *import)
{
	import->totals.read++;
	import->totals.used++;
}

void
cl_import_skip(struct cl_import *import, struct cl_origin origin, const char *reason)
{
	import->totals.read++;
	import->totals.reported++;
	cl_import_warn(import, origin, reason);
}

void
cl_import_warn(struct cl_import *import, struct cl_origin origin, const char *message)
{
	cl_warnings_add(&import->reader.warnings, message, origin, message);
}

void
cl_import_drop(struct cl_import *import, struct cl_origin origin, const char *reason)
{
	cl_import_skip(import, origin, reason);
	cl_unmodelled_add(&import->reader.lost, cl_intern(reason));
}

void
cl_import_lose(struct cl_import *import, struct cl_origin origin, const char *message)
{
	cl_import_warn(import, origin, message);
	cl_unmodelled_add(&import->reader.lost, cl_intern(message));
}

void
cl_write_start(struct cl_text *out, const char *kind, cl_sym name)
{
	cl_text_clear(out);
	cl_json_object(out, NULL);
	cl_json_string(out, "kind", kind);
	cl_write_sym(out, "name", name);
}

void
cl_write_sym(struct cl_text *out, const char *key, cl_sym sym)
{
	if (sym)
		cl_json_string(out, key, cl_name(sym));
}

void
cl_write_syms(struct cl_text *out, const char *key, cl_syms syms)
{
	if (syms.count)
		CL_JSON_STRINGS(out, key, sym, syms, cl_name(*sym));
}

void
cl_write_time(struct cl_text *out, const char *key, cl_time time)
{
	if (time != CL_UNSET)
		cl_json_thousandths(out, key, time);
}

void
cl_write_unmodelled(struct cl_text *out, cl_sym rule)
{
	cl_write_syms(out, "unmodelled", (cl_syms){ &rule, 1 });
}

void
cl_write_amount(struct cl_text *out, const char *key, const char *resource, cl_qty amount)
{
	cl_json_object(out, key);
	cl_json_thousandths(out, resource, amount);
	cl_json_object_end(out);
}
