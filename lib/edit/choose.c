/* Which records an edit is about. */
#include "base/quantity.h"
#include "edit/actions.h"
#include "import/slurm/values.h"
#include "ledger/accounts.h"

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

const cl_syms *
cl_names_selected(const struct cl_selector *selector)
{
	for (size_t i = 0; selector && i < selector->all.count; i++)
		if (selector->all.at[i].op == CL_IN &&
		    selector->all.at[i].key == cl_sym_find("@name"))
			return &selector->all.at[i].values;
	return NULL;
}

static void
choose_matching(const struct cl_model *model, enum cl_kind kind, const struct cl_selector *selector,
                cl_id_vec *ids)
{
	const cl_syms *names = cl_names_selected(selector);

	for (cl_id i = 0; i < (names ? names->count : cl_model_count(model, kind)); i++) {
		cl_id id = names ? cl_model_find(model, kind, names->at[i]) : i;

		if (matches(model, kind, selector, id))
			CL_PUSH(*ids, id);
	}
}

/* A job's name may also be the id of a Slurm array or heterogeneous job. False if none has it. */
static bool
choose_named(const struct cl_model *model, enum cl_kind kind, cl_sym name, cl_id_vec *ids)
{
	cl_id id = cl_model_find(model, kind, name);
	size_t before = ids->count, size = strlen(cl_name(name));

	if (is_present(model, kind, id)) {
		CL_PUSH(*ids, id);
		return true;
	}
	for (id = 0; kind == CL_KIND_JOB && id < model->jobs.count; id++) {
		const char *other = cl_name(model->jobs.at[id].name);

		if (is_present(model, kind, id) && cl_starts_with(other, cl_name(name)) &&
		    (other[size] == '_' || other[size] == '+') && other[size + 1] &&
		    !other[size + 1 + strspn(other + size + 1, "0123456789")])
			CL_PUSH(*ids, id);
	}
	return ids->count > before;
}

/* As scancel takes them: "15_*", and "15_[1-9%2]" even if some of those tasks have ended. */
static bool
choose_tasks(const struct cl_model *model, const char *item, cl_id_vec *ids)
{
	const char *mark = strchr(item, '_');
	int size = mark ? (int)(mark - item) : 0;
	size_t before = ids->count;
	slurm_numbers tasks = { 0 };

	if (mark && strcmp(mark, "_*") == 0)
		return choose_named(model, CL_KIND_JOB, cl_internf("%.*s", size, item), ids);
	if (mark && mark[1] == '[' && item[strlen(item) - 1] == ']' &&
	    slurm_ranges(cl_name(cl_intern_bytes(mark + 2, strlen(mark) - 3)), &tasks))
		CL_EACH (task, tasks) {
			cl_id id = cl_model_find(
				model, CL_KIND_JOB,
				cl_internf("%.*s_%lld", size, item, (long long)*task));

			if (is_present(model, CL_KIND_JOB, id))
				CL_PUSH(*ids, id);
		}
	CL_VEC_FREE(tasks);
	return ids->count > before;
}

/* Returns a name that the item folds in and no record has, or 0. */
static cl_sym
choose_item(const struct cl_model *model, enum cl_kind kind, cl_sym item, cl_id_vec *ids)
{
	slurm_names names = { 0 };
	cl_sym missing = 0;

	if (kind == CL_KIND_JOB && choose_tasks(model, cl_name(item), ids))
		return 0;
	if (!strchr(cl_name(item), '[') || !slurm_hosts(cl_name(item), &names))
		CL_PUSH(names, item);
	CL_EACH (name, names)
		if (!missing && !choose_named(model, kind, *name, ids))
			missing = *name;
	CL_VEC_FREE(names);
	return missing;
}

/* Chooses nothing, and returns the name, if one is missing. */
static cl_sym
choose_listed(const struct cl_model *model, enum cl_kind kind, const char *list, cl_id_vec *ids)
{
	cl_sym missing = 0;

	if (choose_named(model, kind, cl_intern(list), ids))
		return 0;
	if (kind == CL_KIND_NODE && strcmp(list, "ALL") == 0) {
		choose_matching(model, kind, NULL, ids);
		return 0;
	}
	for (cl_sym item; !missing && (item = slurm_next_item(&list, ", "));)
		missing = choose_item(model, kind, item, ids);
	ids->count = missing ? 0 : ids->count;
	return missing;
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
	cl_sym missing = ids->count ? 0 : choose_listed(model, kind, text, ids);

	if (missing && strchr(text, '[') &&
	    cl_find_named(model, kind, cl_name(missing), err) == CL_NONE)
		return -1;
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

int
cl_edit_choose(struct cl_editor *editor, const char *text, struct cl_error *err)
{
	enum cl_kind kind = editor->row->kind;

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
cl_edit_choose_flavor(struct cl_editor *editor, const char *value, struct cl_error *err)
{
	if (editor->kind != CL_KIND_TENANT)
		return cl_need_chosen(editor, CL_KIND_TENANT, err);
	if (editor->flavor && editor->idle)
		return cl_error_set(err, "nothing has changed the flavor chosen before it");
	const struct cl_tenant *tenant = cl_tenant_at(editor->ledger, editor->chosen.at[0]);

	editor->idle = true;
	editor->flavor = cl_intern(value);
	if (CL_ANY(flavor, tenant->flavors, flavor->name == editor->flavor))
		return 0;
	return cl_error_set(err, "tenant %s lists no flavor %s", cl_name(tenant->name), value);
}

int
cl_need_chosen(struct cl_editor *editor, enum cl_kind kind, struct cl_error *err)
{
	if (editor->kind != kind)
		return cl_error_set(err, "put --%s%s before it, to say which", kind_words[kind],
		                    kind == CL_KIND_NODE || kind == CL_KIND_JOB ? "s" : "");
	CL_KEEP_IF(id, editor->chosen, is_present(editor->ledger->model, kind, *id));
	editor->idle = false;
	cl_watch(editor, kind, CL_IDS(editor->chosen));
	if (editor->chosen.count)
		return 0;
	return cl_error_set(err, "every chosen %s has been removed", kind_words[kind]);
}

int
cl_edit_copies(struct cl_editor *editor, const char *value, struct cl_error *err)
{
	cl_qty copies;

	if (editor->copies)
		return cl_error_set(err, "no --add or --submit has used the --copies before it");
	if (cl_quantity_parse(value, 0, &copies, err) < 0 || copies % CL_UNIT || !copies ||
	    copies / CL_UNIT > MOST_COPIES)
		return cl_error_set(err, "expected a whole number from 1 to %d, not \"%s\"",
		                    MOST_COPIES, value);
	editor->copies = copies / CL_UNIT;
	return 0;
}
