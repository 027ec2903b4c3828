/* Kubernetes' label selectors and node selector terms as the model's selectors. */
#include "import/kube/read/spec.h"

typedef CL_VEC(struct cl_requirement) requirement_vec;
typedef CL_VEC(const struct cl_selector *) selector_vec;

/* In the order of enum cl_operator. */
static const char *const node_operators[] = { "In", "NotIn", "Exists", "DoesNotExist",
	                                      "Gt", "Lt",    NULL };
static const char *const label_operators[] = { "In", "NotIn", "Exists", "DoesNotExist", NULL };

static int
compare_requirements(const void *first, const void *second)
{
	const struct cl_requirement *a = first, *b = second;
	int order = strcmp(cl_name(a->key), cl_name(b->key));

	if (!order)
		order = a->op != b->op ? CL_COMPARE(a->op, b->op)
		                       : CL_COMPARE(a->number, b->number);
	if (!order)
		order = CL_COMPARE(a->values.count, b->values.count);
	for (size_t i = 0; !order && i < a->values.count; i++)
		order = strcmp(cl_name(a->values.at[i]), cl_name(b->values.at[i]));
	return order;
}

/* One spelling for equal selectors, so that they share the scheduler's counters. */
static const struct cl_selector *
take(requirement_vec *all)
{
	size_t kept = 0;

	CL_SORT(*all, compare_requirements);
	CL_EACH (each, *all)
		if (!kept || compare_requirements(&all->at[kept - 1], each) != 0)
			all->at[kept++] = *each;
	const struct cl_selector *selector = cl_selector_share(all->at, kept);
	CL_VEC_FREE(*all);
	return selector;
}

static const struct cl_selector *
single(struct cl_requirement requirement)
{
	return cl_selector_share(&requirement, 1);
}

static struct cl_requirement
against(cl_sym key, enum cl_operator op, cl_sym value)
{
	return (struct cl_requirement){ .key = key,
		                        .op = op,
		                        .values = { cl_share(&value, sizeof(value)), 1 } };
}

const struct cl_selector *
kube_select_all(void)
{
	return take(&(requirement_vec){ 0 });
}

const struct cl_selector *
kube_select_none(void)
{
	return single((struct cl_requirement){ .key = cl_intern("@name"), .op = CL_ABSENT });
}

const struct cl_selector *
kube_select_among(const char *key, cl_syms values)
{
	if (!values.count)
		return kube_select_none();
	return single(
		(struct cl_requirement){ .key = cl_intern(key), .op = CL_IN, .values = values });
}

const struct cl_selector *
kube_select_one(const char *key, cl_sym value)
{
	return value ? single(against(cl_intern(key), CL_IN, value)) : kube_select_none();
}

const struct cl_selector *
kube_select_labels(cl_labels labels)
{
	requirement_vec all = { 0 };

	CL_EACH (label, labels)
		CL_PUSH(all, against(label->key, CL_IN, label->value));
	return take(&all);
}

static void
add_all(requirement_vec *all, const struct cl_selector *selector)
{
	if (selector)
		CL_APPEND(*all, selector->all);
}

const struct cl_selector *
kube_select_both(const struct cl_selector *a, const struct cl_selector *b)
{
	const struct cl_selector *none = kube_select_none();
	requirement_vec all = { 0 };

	if (a == none || b == none)
		return none;
	add_all(&all, a);
	add_all(&all, b);
	return take(&all);
}

const struct cl_selector *
kube_select_like(const struct cl_selector *selector, cl_labels labels, cl_syms keys,
                 enum cl_operator op)
{
	requirement_vec all = { 0 };

	if (!keys.count)
		return selector;
	CL_EACH (key, keys)
		if (cl_label_value(labels, *key))
			CL_PUSH(all, against(*key, op, cl_label_value(labels, *key)));
	return kube_select_both(selector, take(&all));
}

cl_selectors
kube_select_product(cl_selectors a, cl_selectors b)
{
	selector_vec pairs = { 0 };
	cl_selectors product;

	if (!a.count || !b.count)
		return a.count ? a : b;
	CL_EACH (first, a)
		CL_EACH (second, b)
			CL_PUSH(pairs, kube_select_both(*first, *second));
	KUBE_TAKE(product, pairs);
	return product;
}

cl_selectors
kube_select_only(const struct cl_selector *selector)
{
	if (!selector || !selector->all.count)
		return (cl_selectors){ 0 };
	return (cl_selectors){ cl_share(&selector, sizeof(const struct cl_selector *)), 1 };
}

cl_selectors
kube_select_any(cl_selectors terms)
{
	cl_sym_vec values = { 0 };
	cl_sym key = 0;

	CL_EACH (term, terms) {
		const struct cl_requirement *only =
			(*term)->all.count == 1 ? (*term)->all.at : NULL;

		if (!only || only->op != CL_IN || (key && only->key != key)) {
			CL_VEC_FREE(values);
			return (cl_selectors)CL_SHARED(terms);
		}
		key = only->key;
		CL_APPEND(values, only->values);
	}
	kube_syms_sort(&values);
	return kube_select_only(kube_select_among(cl_name(key), kube_syms_take(&values)));
}

/* The API server refuses anything else, and "@" would make a pseudo-label. */
static void
check_word(struct kube_reader *reader, const json_t *parent, const char *path, cl_sym word)
{
	static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				      "0123456789-_./";
	const char *text = cl_name(word);

	if (text[strspn(text, allowed)])
		kube_fail(reader, parent, path, "\"%s\" is not valid in a label", text);
}

static const struct cl_selector *
read_labels(struct kube_reader *reader, const json_t *parent, const char *path)
{
	cl_labels labels = kube_labels(reader, parent, path);

	CL_EACH (label, labels) {
		check_word(reader, parent, path, label->key);
		check_word(reader, parent, path, label->value);
	}
	return kube_select_labels(labels);
}

static bool
parse_bound(struct cl_requirement *requirement)
{
	cl_syms values = requirement->values;

	requirement->values = (cl_syms){ 0 };
	return values.count == 1 && cl_label_integer(values.at[0], &requirement->number);
}

static const struct cl_selector *
read_expressions(struct kube_reader *reader, const json_t *parent, const char *path,
                 const char *const *operators)
{
	requirement_vec all = { 0 };
	bool valid = true;

	KUBE_EACH_ITEM (item, kube_objects(reader, parent, path)) {
		struct cl_requirement each = {
			.key = kube_required_sym(reader, item, "key"),
			.op = (enum cl_operator)kube_choice(reader, item, "operator", operators),
			.values = kube_syms(reader, item, "values"),
		};
		bool wants_values = each.op != CL_EXISTS && each.op != CL_ABSENT;

		kube_required_sym(reader, item, "operator");
		check_word(reader, item, "key", each.key);
		CL_EACH (value, each.values)
			check_word(reader, item, "values", *value);
		if (wants_values != (each.values.count > 0))
			kube_fail(reader, item, "values", "must %sbe empty with this operator",
			          wants_values ? "not " : "");
		/* The API server takes any word here; the scheduler then matches no node. */
		if (each.op == CL_GREATER || each.op == CL_LESS)
			valid &= parse_bound(&each);
		if (kube_sym_is(each.key, "metadata.name") && strcmp(path, "matchFields") == 0)
			each.key = cl_intern("@name");
		CL_PUSH(all, each);
	}
	const struct cl_selector *selector = take(&all);
	return valid ? selector : kube_select_none();
}

const struct cl_selector *
kube_read_selector(struct kube_reader *reader, const json_t *parent, const char *path)
{
	const json_t *object = kube_object(reader, parent, path);

	if (!object)
		return NULL;
	if (json_object_size(object) && !json_object_get(object, "matchLabels") &&
	    !json_object_get(object, "matchExpressions"))
		kube_fail(reader, parent, path, "expected matchLabels or matchExpressions");
	kube_check_fields(reader, object, " matchLabels matchExpressions ");
	const struct cl_selector *labels = read_labels(reader, object, "matchLabels");
	return kube_select_both(
		labels, read_expressions(reader, object, "matchExpressions", label_operators));
}

static const struct cl_selector *
note_keys(struct kube *kube, const struct cl_selector *selector)
{
	CL_EACH (each, selector->all)
		cl_map_put(&kube->node_keys, each->key);
	return selector;
}

const struct cl_selector *
kube_read_node_labels(struct kube_reader *reader, const json_t *parent, const char *path)
{
	return note_keys(reader->kube, read_labels(reader, parent, path));
}

const struct cl_selector *
kube_read_node_term(struct kube_reader *reader, const json_t *term)
{
	const struct cl_selector *labels =
		read_expressions(reader, term, "matchExpressions", node_operators);
	const struct cl_selector *both = kube_select_both(
		labels, read_expressions(reader, term, "matchFields", label_operators));

	kube_check_fields(reader, term, " matchExpressions matchFields ");
	return both->all.count ? note_keys(reader->kube, both) : kube_select_none();
}

cl_selectors
kube_read_node_terms(struct kube_reader *reader, const json_t *parent, const char *path)
{
	const json_t *object = kube_object(reader, parent, path);
	selector_vec terms = { 0 };
	cl_selectors shared;

	kube_check_fields(reader, object, " nodeSelectorTerms ");
	KUBE_EACH_ITEM (term, kube_objects(reader, object, "nodeSelectorTerms"))
		CL_PUSH(terms, kube_read_node_term(reader, term));
	if (object && !terms.count)
		CL_PUSH(terms, kube_select_none());
	KUBE_TAKE(shared, terms);
	return shared;
}
