/* Which records an edit is about. */
#include <string.h>

#include "base/quantity.h"
#include "ledger/accounts.h"
#include "model/selection.h"
#include "tools/edit/actions.h"

enum { MOST_COPIES = 1000000 };

static const char *const kind_words[CL_KINDS] = { [CL_KIND_NODE] = "node",
	                                          [CL_KIND_JOB] = "job",
	                                          [CL_KIND_TENANT] = "tenant",
	                                          [CL_KIND_LIMIT] = "limit" };

static cl_sym
record_name(const struct cl_model *model, enum cl_kind kind, cl_id id)
{
	return *(const cl_sym *)cl_model_record(model, kind, id);
}

static bool
is_present(const struct cl_model *model, enum cl_kind kind, cl_id id)
{
	return id != CL_NONE && !(kind == CL_KIND_NODE && model->nodes.at[id].removed) &&
	       !(kind == CL_KIND_JOB && model->jobs.at[id].removed);
}

cl_id
cl_find_named(const struct cl_model *model, enum cl_kind kind, const char *name,
              struct cl_error *err)
{
	cl_id id = cl_model_find(model, kind, cl_intern(name));
	struct cl_nearest nearest = { .typed = name };

	if (is_present(model, kind, id))
		return id;
	for (id = 0; id < cl_model_count(model, kind); id++) {
		if (!is_present(model, kind, id))
			continue;
		const char *other = cl_name(record_name(model, kind, id)),
			   *slash = strrchr(other, '/');

		/* People leave out a pod's namespace. */
		if (slash && strcmp(slash + 1, name) == 0)
			nearest = (struct cl_nearest){ name, other, 0 };
		cl_nearest_offer(&nearest, other);
	}
	cl_error_set(err, "no %s is named %s%s%s%s", kind_words[kind], name,
	             nearest.best ? "; did you mean " : "", nearest.best ? nearest.best : "",
	             nearest.best ? "?" : "");
	return CL_NONE;
}

cl_sym
cl_free_name(const cl_ledger *ledger, enum cl_kind kind, const char *stem, bool numbered,
             int64_t *number)
{
	struct cl_text text = { 0 };
	cl_sym name = cl_intern(stem);

	while (numbered ||
	       is_present(ledger->model, kind, cl_model_find(ledger->model, kind, name))) {
		cl_text_clear(&text);
		cl_text_printf(&text, "%s-%lld", stem, (long long)(*number)++);
		name = cl_intern(text.at);
		numbered = false;
	}
	cl_text_free(&text);
	return name;
}

bool
cl_next_item(const char **list, struct cl_text *item)
{
	const char *start = *list + strspn(*list, ", ");
	size_t size = strcspn(start, ",");

	*list = start + size;
	while (size && start[size - 1] == ' ')
		size--;
	cl_text_clear(item);
	cl_text_add(item, start, size);
	return size;
}

static bool
matches(const struct cl_model *model, enum cl_kind kind, const struct cl_selector *selector,
        cl_id id)
{
	if (!is_present(model, kind, id))
		return false;
	struct cl_subject subject = kind == CL_KIND_NODE ? cl_node_subject(&model->nodes.at[id])
	                                                 : cl_job_subject(&model->jobs.at[id]);

	return cl_selects(selector, &subject);
}

/* A selector that lists names costs no pass over the records. */
static void
choose_matching(const struct cl_model *model, enum cl_kind kind, const struct cl_selector *selector,
                cl_id_vec *ids)
{
	for (size_t i = 0; selector && i < selector->all.count; i++) {
		const struct cl_requirement *each = &selector->all.at[i];

		if (each->op != CL_IN || strcmp(cl_name(each->key), "@name") != 0)
			continue;
		CL_EACH (name, each->values)
			if (matches(model, kind, selector, cl_model_find(model, kind, *name)))
				CL_PUSH(*ids, cl_model_find(model, kind, *name));
		return;
	}
	for (cl_id id = 0; id < cl_model_count(model, kind); id++)
		if (matches(model, kind, selector, id))
			CL_PUSH(*ids, id);
}

static void
choose_listed(const struct cl_model *model, enum cl_kind kind, const char *list, cl_id_vec *ids)
{
	struct cl_text name = { 0 };
	cl_id id = cl_model_find(model, kind, cl_intern(list));

	if (is_present(model, kind, id)) {
		CL_PUSH(*ids, id);
		return;
	}
	while (cl_next_item(&list, &name)) {
		id = cl_model_find(model, kind, cl_intern(name.at));
		if (!is_present(model, kind, id)) {
			ids->count = 0;
			break;
		}
		CL_PUSH(*ids, id);
	}
	cl_text_free(&name);
}

int
cl_select_records(cl_ledger *ledger, enum cl_kind kind, const char *text, cl_id_vec *ids,
                  struct cl_error *err)
{
	const struct cl_model *model = ledger->model;
	const struct cl_selector *selector = NULL;

	ids->count = 0;
	/* An unset shell variable must not drain the whole cluster. */
	if (!text[strspn(text, " ")])
		return cl_error_set(err, "the selector is empty; @name matches every %s",
		                    kind_words[kind]);
	int parsed = cl_selector_parse(text, &selector, err);

	if (parsed == 0) {
		selector =
			cl_selector_resolve(selector, kind == CL_KIND_NODE ? model->cluster.aliases
		                                                           : (cl_aliases){ 0 });
		choose_matching(model, kind, selector, ids);
	}
	if (!ids->count)
		choose_listed(model, kind, text, ids);
	if (!ids->count && parsed < 0)
		return cl_error_prefix(err, "%s", text);
	if (!ids->count) {
		cl_refuse_selection(selector, model, kind, err);
		return strstr(err->text, text) ? -1 : cl_error_prefix(err, "%s", text);
	}
	cl_sort_ids(ids);
	return 0;
}

void
cl_text_choice(struct cl_text *text, const cl_ledger *ledger, enum cl_kind kind, cl_ids ids)
{
	cl_text_puts(text, ids.count == 1 ? "@name=" : "@name in (");
	for (size_t i = 0; i < ids.count; i++) {
		cl_text_puts(text, i ? "," : "");
		cl_text_selector_word(text, cl_name(record_name(ledger->model, kind, ids.at[i])));
	}
	cl_text_puts(text, ids.count == 1 ? "" : ")");
}

static int
choose(struct cl_editor *editor, enum cl_kind kind, const char *text, struct cl_error *err)
{
	if (editor->idle)
		return cl_error_set(err, "nothing has changed the %s chosen before it",
		                    kind_words[editor->kind]);
	editor->kind = kind;
	editor->idle = true;
	editor->flavor = 0;
	if (kind == CL_KIND_NODE || kind == CL_KIND_JOB)
		return cl_select_records(editor->ledger, kind, text, &editor->chosen, err);
	editor->chosen.count = 0;
	CL_PUSH(editor->chosen, cl_find_named(editor->ledger->model, kind, text, err));
	return editor->chosen.at[0] == CL_NONE ? -1 : 0;
}

int
cl_edit_choose_jobs(struct cl_editor *editor, const char *value, struct cl_error *err)
{
	return choose(editor, CL_KIND_JOB, value, err);
}

int
cl_edit_choose_nodes(struct cl_editor *editor, const char *value, struct cl_error *err)
{
	return choose(editor, CL_KIND_NODE, value, err);
}

int
cl_edit_choose_tenant(struct cl_editor *editor, const char *value, struct cl_error *err)
{
	return choose(editor, CL_KIND_TENANT, value, err);
}

int
cl_edit_choose_limit(struct cl_editor *editor, const char *value, struct cl_error *err)
{
	return choose(editor, CL_KIND_LIMIT, value, err);
}

int
cl_edit_choose_flavor(struct cl_editor *editor, const char *value, struct cl_error *err)
{
	if (cl_need_chosen(editor, CL_KIND_TENANT, err) < 0)
		return -1;
	const struct cl_tenant *tenant = cl_tenant_at(editor->ledger, editor->chosen.at[0]);

	editor->idle = true;
	editor->flavor = cl_intern(value);
	CL_EACH (flavor, tenant->flavors)
		if (flavor->name == editor->flavor)
			return 0;
	return cl_error_set(err, "tenant %s lists no flavor %s", cl_name(tenant->name), value);
}

int
cl_need_chosen(struct cl_editor *editor, enum cl_kind kind, struct cl_error *err)
{
	size_t kept = 0;

	if (editor->kind != kind)
		return cl_error_set(err, "put --%s%s before it, to say which", kind_words[kind],
		                    kind == CL_KIND_NODE || kind == CL_KIND_JOB ? "s" : "");
	CL_EACH (id, editor->chosen)
		if (is_present(editor->ledger->model, kind, *id))
			editor->chosen.at[kept++] = *id;
	editor->chosen.count = kept;
	editor->idle = false;
	return kept ? 0 : cl_error_set(err, "every chosen %s has been removed", kind_words[kind]);
}

int
cl_edit_copies(struct cl_editor *editor, const char *value, struct cl_error *err)
{
	cl_qty copies;

	if (cl_quantity_parse(value, 0, &copies, err) < 0 || copies % CL_UNIT || !copies ||
	    copies / CL_UNIT > MOST_COPIES)
		return cl_error_set(err, "expected a whole number from 1 to %d, not \"%s\"",
		                    MOST_COPIES, value);
	editor->copies = copies / CL_UNIT;
	return 0;
}
