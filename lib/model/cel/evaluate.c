/* An error is a value, which only &&, || and the macros built on them can absorb. */
#include <ctype.h>

#include "base/quantity.h"
#include "model/cel/tree.h"

/* Nested macros multiply. Past this, the result is an error. */
enum { MOST_STEPS = 10000, LONGEST_STRING = 1024 };

struct evaluation {
	cl_sym driver;
	const struct cl_pool_device *device;
	int steps;
};

struct scope {
	cl_sym name;
	struct cel_value value;
	const struct scope *outer; /* the outermost variable is the device */
};

static const struct cel_value error = { .type = CEL_ERROR };

static struct cel_value
value_of(enum cel_type type, int64_t number)
{
	return (struct cel_value){ .type = type, .number = number };
}

static struct cel_value
truth(bool holds)
{
	return value_of(CEL_BOOLEAN, holds);
}

static bool
is(struct cel_value value, enum cel_type type)
{
	return value.type == type && !value.is_optional;
}

static const char *
text_of(struct cel_value value)
{
	return cl_name((cl_sym)value.number);
}

static struct cel_value
field_of_device(const struct evaluation *run, const char *name)
{
	if (!strcmp(name, "driver"))
		return value_of(CEL_STRING, run->driver);
	if (!strcmp(name, "attributes"))
		return (struct cel_value){ CEL_DOMAINS, .attributes = &run->device->attributes };
	if (!strcmp(name, "capacity"))
		return (struct cel_value){ CEL_DOMAINS, .attributes = &run->device->capacity };
	return error;
}

/* The attribute's name within the domain, or NULL if it is in another. */
static const char *
id_within(const struct evaluation *run, const struct cl_attribute *attribute,
          struct cel_value domain)
{
	const char *name = cl_name(attribute->name), *slash = strchr(name, '/');

	if (!slash)
		return domain.number == run->driver ? name : NULL;
	return strlen(text_of(domain)) == (size_t)(slash - name) &&
	                       cl_starts_with(name, text_of(domain))
	               ? slash + 1
	               : NULL;
}

/* CEL_ABSENT if there is no such key. Every domain exists, if only empty. */
static struct cel_value
look_up(const struct evaluation *run, struct cel_value map, struct cel_value key)
{
	if (!is(key, CEL_STRING))
		return error;
	if (map.type == CEL_DEVICE)
		return field_of_device(run, text_of(key));
	if (map.type == CEL_DOMAINS)
		return (struct cel_value){ CEL_DOMAIN, .number = key.number,
			                   .attributes = map.attributes };
	if (map.type != CEL_DOMAIN)
		return map.type == CEL_ABSENT ? map : error;
	CL_EACH (each, *map.attributes) {
		const char *id = id_within(run, each, map);

		if (id && !strcmp(id, text_of(key)))
			return value_of((enum cel_type)each->type, each->value);
	}
	return value_of(CEL_ABSENT, 0);
}

static struct cel_value
indexed(const struct evaluation *run, struct cel_value map, struct cel_value key, bool is_optional)
{
	struct cel_value found = look_up(run, map, key);

	found.is_optional = is_optional || map.is_optional;
	return found.type == CEL_ABSENT && !found.is_optional ? error : found;
}

static struct cel_value
has_key(const struct evaluation *run, struct cel_value map, struct cel_value key)
{
	if (!is(key, CEL_STRING))
		return error;
	if (is(map, CEL_DOMAINS))
		return truth(CL_ANY(each, *map.attributes, id_within(run, each, key)));
	return is(map, CEL_DOMAIN) ? truth(look_up(run, map, key).type != CEL_ABSENT) : error;
}

/* An integer of -1, 0 or 1. */
static struct cel_value
order_of(struct cel_value a, struct cel_value b)
{
	if (!is(a, b.type) || !is(b, a.type) || a.type > CEL_QUANTITY)
		return error;
	int order = a.type == CEL_STRING    ? strcmp(text_of(a), text_of(b))
	            : a.type == CEL_VERSION ? cel_compare_versions(text_of(a), text_of(b))
	                                    : CL_COMPARE(a.number, b.number);

	return value_of(CEL_INTEGER, CL_COMPARE(order, 0));
}

static bool
is_primitive(struct cel_value value)
{
	return is(value, CEL_STRING) || is(value, CEL_INTEGER) || is(value, CEL_BOOLEAN);
}

static struct cel_value
compare(enum cel_operator op, struct cel_value a, struct cel_value b)
{
	struct cel_value order = order_of(a, b);

	if (op == CEL_EQUAL || op == CEL_UNEQUAL) {
		if (order.type == CEL_ERROR && !(is_primitive(a) && is_primitive(b)))
			return error;
		return truth((order.type != CEL_ERROR && !order.number) == (op == CEL_EQUAL));
	}
	/* Quantities and versions have methods, and the others have signs. */
	if (order.type == CEL_ERROR || is_primitive(a) == (op >= CEL_COMPARE_TO))
		return error;
	if (op == CEL_COMPARE_TO)
		return order;
	if (op == CEL_AT_MOST || op == CEL_AT_LEAST)
		return truth(op == CEL_AT_MOST ? order.number <= 0 : order.number >= 0);
	return truth(order.number == (op == CEL_LESS || op == CEL_IS_LESS ? -1 : 1));
}

static struct cel_value
is_among(struct cel_value value, struct cel_value list)
{
	if (!is_primitive(value))
		return error;
	for (const struct cel_node *item = list.items; item; item = item->next)
		if (item->value.type == value.type && item->value.number == value.number)
			return truth(true);
	return truth(false);
}

static struct cel_value
calculate(enum cel_operator op, struct cel_value a, struct cel_value b)
{
	cl_sum x = a.number, y = b.number;

	if (op == CEL_ADD && is(a, CEL_STRING) && is(b, CEL_STRING) &&
	    strlen(text_of(a)) + strlen(text_of(b)) <= LONGEST_STRING)
		return value_of(CEL_STRING, cl_internf("%s%s", text_of(a), text_of(b)));
	if (!is(a, CEL_INTEGER) || !is(b, CEL_INTEGER) || (op >= CEL_DIVIDE && !y))
		return error;
	cl_sum result = op == CEL_ADD        ? x + y
	                : op == CEL_SUBTRACT ? x - y
	                : op == CEL_MULTIPLY ? x * y
	                : op == CEL_DIVIDE   ? x / y
	                                     : x % y;

	return result == (int64_t)result ? value_of(CEL_INTEGER, (int64_t)result) : error;
}

static struct cel_value
in_case(const char *text, int (*convert)(int))
{
	struct cl_text converted = { 0 };

	for (; *text; text++)
		cl_text_putc(&converted, (char)convert((unsigned char)*text));
	struct cel_value value = value_of(CEL_STRING, cl_intern(cl_text_string(&converted)));

	cl_text_free(&converted);
	return value;
}

/* Kubernetes has none of the spellings, such as "16 GB", that records also take. */
static struct cel_value
quantity_of(const char *text)
{
	struct cl_error err;
	cl_qty amount;

	if (strpbrk(text, " BK") && !(strstr(text, "Ki") && !strpbrk(text, " B")))
		return error;
	return cl_quantity_parse(text, CL_SIGNED, &amount, &err) < 0
	               ? error
	               : value_of(CEL_QUANTITY, amount);
}

static struct cel_value
apply_to_string(const struct cel_node *node, const char *text, struct cel_value argument)
{
	size_t length = strlen(text);
	int64_t characters = 0;

	if (node->operands[1] && !is(argument, CEL_STRING))
		return error;
	const char *other = node->operands[1] ? text_of(argument) : "";

	switch (node->op) {
	case CEL_TO_QUANTITY:
		return quantity_of(text);
	case CEL_TO_VERSION:
		return cl_is_version(text) ? value_of(CEL_VERSION, cl_intern(text)) : error;
	case CEL_SIZE:
		for (; *text; text++)
			characters += (*text & 0xc0) != 0x80;
		return value_of(CEL_INTEGER, characters);
	case CEL_STARTS_WITH:
		return truth(cl_starts_with(text, other));
	case CEL_ENDS_WITH:
		return truth(strlen(other) <= length &&
		             !strcmp(text + length - strlen(other), other));
	case CEL_CONTAINS:
		return truth(strstr(text, other));
	case CEL_MATCHES:
		return truth(regexec(node->pattern, text, 0, NULL, 0) == 0);
	default:
		return in_case(text, node->op == CEL_LOWER ? tolower : toupper);
	}
}

static struct cel_value
part_of_version(const char *text, int part)
{
	while (part > 0)
		part -= *text++ == '.';
	return value_of(CEL_INTEGER, strtoll(text, NULL, 10));
}

/* The operators that evaluate all their operands first. */
static struct cel_value
apply(const struct evaluation *run, const struct cel_node *node, struct cel_value a,
      struct cel_value b)
{
	enum cel_operator op = node->op;

	if (a.type == CEL_ERROR || b.type == CEL_ERROR)
		return error;
	if (op == CEL_INDEX || op == CEL_TRY_INDEX)
		return indexed(run, a, b, op == CEL_TRY_INDEX);
	if (op == CEL_NOT)
		return is(a, CEL_BOOLEAN) ? truth(!a.number) : error;
	if (op == CEL_IN)
		return is(b, CEL_LIST) ? is_among(a, b) : has_key(run, b, a);
	if (op <= CEL_AT_LEAST || (op >= CEL_COMPARE_TO && op <= CEL_IS_LESS))
		return compare(op, a, b);
	if (op <= CEL_REMAINDER)
		return calculate(op, a, b);
	if (op == CEL_SIZE && is(a, CEL_LIST))
		return value_of(CEL_INTEGER, a.number);
	if (op <= CEL_UPPER)
		return is(a, CEL_STRING) ? apply_to_string(node, text_of(a), b) : error;
	if (op <= CEL_PATCH)
		return is(a, CEL_VERSION) ? part_of_version(text_of(a), (int)op - CEL_MAJOR)
		                          : error;
	if (op == CEL_AS_INTEGER)
		return is(a, CEL_QUANTITY) && a.number % CL_UNIT == 0
		               ? value_of(CEL_INTEGER, a.number / CL_UNIT)
		               : error;
	if (!a.is_optional)
		return error;
	a.is_optional = false;
	return op == CEL_HAS_VALUE ? truth(a.type != CEL_ABSENT) : a.type == CEL_ABSENT ? b : a;
}

static struct cel_value evaluate(struct evaluation *, const struct cel_node *,
                                 const struct scope *);

/* Joins one more term to a conjunction or a disjunction. Returns whether that settles it. */
static bool
join(struct cel_value *result, struct cel_value term, bool decisive)
{
	bool settles = is(term, CEL_BOOLEAN) && term.number == decisive;

	if (settles || !is(term, CEL_BOOLEAN))
		*result = settles ? term : error;
	return settles;
}

static struct cel_value
quantify(struct evaluation *run, const struct cel_node *node, struct cel_value list,
         const struct scope *outer)
{
	struct cel_value result = truth(node->op == CEL_ALL);

	if (!is(list, CEL_LIST))
		return error;
	for (const struct cel_node *item = list.items; item && run->steps > 0; item = item->next) {
		struct scope scope = { node->name, item->value, outer };

		if (join(&result, evaluate(run, node->operands[1], &scope), node->op == CEL_EXISTS))
			break;
	}
	return result;
}

static struct cel_value
evaluate(struct evaluation *run, const struct cel_node *node, const struct scope *scope)
{
	if (--run->steps <= 0)
		return error;
	if (node->op == CEL_LITERAL)
		return node->value;
	if (node->op == CEL_VARIABLE) {
		while (scope->outer && scope->name != node->name)
			scope = scope->outer;
		return scope->value;
	}
	const struct cel_node *const *operands =
		(node->op == CEL_HAS ? node->operands[0] : node)->operands;
	struct cel_value first = evaluate(run, operands[0], scope),
			 result = truth(node->op == CEL_AND);

	switch (node->op) {
	case CEL_HAS:
		return is(first, CEL_DOMAIN) ? has_key(run, first, operands[1]->value) : error;
	case CEL_CHOICE:
		return is(first, CEL_BOOLEAN) ? evaluate(run, operands[first.number ? 1 : 2], scope)
		                              : error;
	case CEL_BIND:
		return evaluate(run, operands[1], &(struct scope){ node->name, first, scope });
	case CEL_ALL:
	case CEL_EXISTS:
		return quantify(run, node, first, scope);
	case CEL_OR:
	case CEL_AND:
		if (!join(&result, first, node->op == CEL_OR))
			join(&result, evaluate(run, operands[1], scope), node->op == CEL_OR);
		return result;
	default:
		return apply(run, node, first,
		             operands[1] ? evaluate(run, operands[1], scope) : first);
	}
}

enum cl_answer
cl_cel_holds(cl_sym expression, cl_sym driver, const struct cl_pool_device *device)
{
	const struct cel_node *tree = cel_tree_of(expression);
	struct evaluation run = { driver, device, MOST_STEPS };
	struct cel_value result =
		tree ? evaluate(&run, tree, &(struct scope){ .value.type = CEL_DEVICE }) : error;

	if (run.steps <= 0 || !is(result, CEL_BOOLEAN))
		return CL_MAYBE;
	return result.number ? CL_YES : CL_NO;
}
