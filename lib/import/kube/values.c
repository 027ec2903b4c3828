/* Shared lists of names and amounts: building them, combining them and writing them as JSON. */
#include "import/kube/kube.h"

#include "stream/types.h"

cl_syms
kube_syms_take(cl_sym_vec *syms)
{
	cl_syms shared;

	KUBE_TAKE(shared, *syms);
	return shared;
}

/* Also compares labels, which start with their key. */
static int
compare_names(const void *a, const void *b)
{
	return strcmp(cl_name(*(const cl_sym *)a), cl_name(*(const cl_sym *)b));
}

void
kube_syms_sort(cl_sym_vec *syms)
{
	size_t kept = 0;

	CL_SORT(*syms, compare_names);
	CL_EACH (sym, *syms)
		if (!kept || syms->at[kept - 1] != *sym)
			syms->at[kept++] = *sym;
	syms->count = kept;
}

bool
kube_sym_is(cl_sym sym, const char *text)
{
	return strcmp(cl_name(sym), text) == 0;
}

cl_sym
kube_qualify(cl_sym namespace, cl_sym name)
{
	return cl_internf("%s/%s", cl_name(namespace), cl_name(name));
}

cl_sym
kube_missing(const char *kind, cl_sym id)
{
	return cl_internf("%s %s is not in the input", kind, cl_name(id));
}

cl_sym
kube_label(cl_labels labels, const char *key)
{
	cl_sym sym = cl_sym_find(key);

	return sym ? cl_label_value(labels, sym) : 0;
}

cl_amounts
kube_amounts_take(kube_amount_vec *amounts)
{
	cl_amounts shared = cl_amounts_share(amounts->at, amounts->count);

	CL_VEC_FREE(*amounts);
	return shared;
}

static cl_amounts
merge(cl_amounts a, cl_amounts b, cl_qty (*combine)(cl_qty, cl_qty))
{
	kube_amount_vec merged = { 0 };
	size_t i = 0, j = 0;

	if (!a.count || !b.count)
		return a.count ? a : b;
	while (i < a.count || j < b.count) {
		struct cl_amount next;

		if (j == b.count || (i < a.count && a.at[i].resource < b.at[j].resource)) {
			next = a.at[i++];
		} else {
			next = b.at[j++];
			if (i < a.count && a.at[i].resource == next.resource)
				next.value = combine(a.at[i++].value, next.value);
		}
		CL_PUSH(merged, next);
	}
	return kube_amounts_take(&merged);
}

static cl_qty
sum(cl_qty a, cl_qty b)
{
	return a > CL_UNLIMITED - b ? CL_UNLIMITED : a + b;
}

static cl_qty
larger(cl_qty a, cl_qty b)
{
	return CL_MAX(a, b);
}

static cl_qty
former(cl_qty a, cl_qty b)
{
	return a;
}

cl_amounts
kube_amounts_sum(cl_amounts a, cl_amounts b)
{
	return merge(a, b, sum);
}

cl_amounts
kube_amounts_max(cl_amounts a, cl_amounts b)
{
	return merge(a, b, larger);
}

cl_amounts
kube_amounts_or(cl_amounts first, cl_amounts fallback)
{
	return merge(first, fallback, former);
}

cl_amounts
kube_amounts_each_at(cl_amounts amounts, cl_qty value)
{
	kube_amount_vec same = { 0 };

	CL_EACH (amount, amounts)
		CL_PUSH(same, (struct cl_amount){ value, amount->resource });
	return kube_amounts_take(&same);
}

cl_amounts
kube_amounts_whole(cl_amounts amounts)
{
	kube_amount_vec rounded = { 0 };

	CL_EACH (amount, amounts) {
		cl_qty part = amount->value % CL_UNIT;

		if (part && amount->resource != CL_CPU)
			CL_PUSH(rounded, (struct cl_amount){ sum(amount->value, CL_UNIT - part),
			                                     amount->resource });
	}
	return rounded.count ? kube_amounts_or(kube_amounts_take(&rounded), amounts) : amounts;
}

static int
compare_resources(const void *a, const void *b)
{
	return strcmp(cl_resource_name(((const struct cl_amount *)a)->resource),
	              cl_resource_name(((const struct cl_amount *)b)->resource));
}

void
kube_write_members(struct cl_text *out, cl_amounts amounts)
{
	kube_amount_vec sorted = { 0 };

	CL_APPEND(sorted, amounts);
	CL_SORT(sorted, compare_resources);
	CL_EACH (amount, sorted) {
		const char *name = cl_resource_name(amount->resource);

		/* Too large to hold, so it reads back as no limit, or as an error elsewhere. */
		if (amount->value == CL_UNLIMITED)
			cl_json_string(out, name, "1E");
		else
			cl_json_thousandths(out, name, amount->value);
	}
	CL_VEC_FREE(sorted);
}

void
kube_write_amounts(struct cl_text *out, const char *key, cl_amounts amounts)
{
	if (!amounts.count)
		return;
	cl_json_object(out, key);
	kube_write_members(out, amounts);
	cl_json_object_end(out);
}

void
kube_write_taints(struct cl_text *out, const char *key, cl_taints taints,
                  void (*spell)(struct cl_text *, const struct cl_taint *))
{
	struct cl_text text = { 0 };

	if (!taints.count)
		return;
	cl_json_array(out, key);
	CL_EACH (taint, taints) {
		cl_text_clear(&text);
		spell(&text, taint);
		cl_json_string(out, NULL, cl_text_string(&text));
	}
	cl_json_array_end(out);
	cl_text_free(&text);
}

void
kube_write_selector(struct cl_text *out, const char *key, const struct cl_selector *selector)
{
	struct cl_text text = { 0 };

	if (selector)
		cl_text_selector(&text, selector);
	cl_json_string(out, key, cl_text_string(&text));
	cl_text_free(&text);
}

void
kube_write_portion(struct cl_text *out, const char *key, struct cl_portion portion)
{
	if (portion.percent)
		cl_json_printf(out, key, "%d%%", (int)portion.value);
	else if (portion.value != CL_UNSET)
		cl_json_integer(out, key, portion.value);
}

void
kube_write_list(struct cl_text *out, const char *key, const struct cl_key *item, const void *items,
                size_t count)
{
	struct cl_encoder encoder = { .out = out };
	CL_LIST(char) list = { items, count };

	if (count)
		cl_encode_list(&encoder, &(struct cl_key){ key, .item = item }, &list);
	cl_text_free(&encoder.scratch);
}
