#include "stages/prio/formula.h"

#include <ctype.h>
#include <math.h>

/* Of brackets and signs. Each level leaves at most four values waiting. */
enum { DEEPEST = 32, MOST_WAITING = 4 * DEEPEST + 4 };

struct cl_operation {
	char sign; /* an operator; or 'n' for a number, 'v' for a variable, 'f' for a function */
	double number;
	size_t index; /* of the variable or the function */
};

static const char *const variables[CL_VARIABLES] = {
	"wait",     "time_limit", "estimate",  "tasks", "size",
	"priority", "fair_share", "predicted", "held",
};

static const struct {
	const char *name;
	double (*of_one)(double), (*of_two)(double, double);
} functions[] = {
	{ "log", log, NULL },  { "log2", log2, NULL }, { "log10", log10, NULL },
	{ "exp", exp, NULL },  { "sqrt", sqrt, NULL }, { "min", NULL, fmin },
	{ "max", NULL, fmax },
};

struct parser {
	struct cl_formula *formula;
	const struct cl_model *model;
	const char *at;
	int depth;
	struct cl_error *err;
	const char *name; /* where the latest one starts */
};

static int parse_sum(struct parser *);
static int parse_factor(struct parser *);

static int
emit(struct parser *parser, struct cl_operation operation)
{
	CL_PUSH(parser->formula->operations, operation);
	return 0;
}

/* The next character, which is consumed, if it is one of these; else 0. */
static char
accept(struct parser *parser, const char *signs)
{
	parser->at += strspn(parser->at, " \t\n");
	return *parser->at && strchr(signs, *parser->at) ? *parser->at++ : '\0';
}

static int
expect(struct parser *parser, const char *sign)
{
	return accept(parser, sign) ? 0 : cl_error_set(parser->err, "expected \"%s\"", sign);
}

static int
refuse_name(struct parser *parser, const char *name, bool is_function)
{
	struct cl_nearest nearest = { .typed = name };

	parser->at = parser->name;
	for (size_t i = 0; is_function && i < CL_COUNT(functions); i++)
		cl_nearest_offer(&nearest, functions[i].name);
	for (size_t i = 0; !is_function && i < CL_VARIABLES + cl_resource_count(); i++)
		cl_nearest_offer(&nearest, i < CL_VARIABLES ? variables[i]
		                                            : cl_resource_name(i - CL_VARIABLES));
	return cl_error_set(parser->err, "\"%.200s\" is %s%s%.200s%s", name,
	                    is_function ? "not a function"
	                                : "neither a variable nor a resource of any record",
	                    nearest.best ? "; did you mean " : "", nearest.best ? nearest.best : "",
	                    nearest.best ? "?" : "");
}

static int
parse_call(struct parser *parser, const char *name)
{
	size_t i = 0;

	while (i < CL_COUNT(functions) && strcmp(functions[i].name, name) != 0)
		i++;
	if (i == CL_COUNT(functions))
		return refuse_name(parser, name, true);
	if (parse_sum(parser) < 0 ||
	    (functions[i].of_two && (expect(parser, ",") < 0 || parse_sum(parser) < 0)) ||
	    expect(parser, ")") < 0)
		return -1;
	return emit(parser, (struct cl_operation){ 'f', .index = i });
}

static int
emit_resource(struct parser *parser, cl_sym name)
{
	cl_id resource = cl_resource_find(cl_name(cl_model_alias(parser->model, name)));

	if (resource == CL_NONE)
		return refuse_name(parser, cl_name(name), false);
	return emit(parser, (struct cl_operation){ 'v', .index = CL_VARIABLES + resource });
}

static cl_sym
take_name(struct parser *parser, size_t size)
{
	parser->name = parser->at;
	parser->at += size;
	return cl_intern_bytes(parser->at - size, size);
}

static int
parse_name(struct parser *parser)
{
	size_t size = 0;

	while (isalnum((unsigned char)parser->at[size]) || parser->at[size] == '_')
		size++;
	if (!size)
		return cl_error_set(parser->err, "expected a number, a name or \"(\"");
	cl_sym name = take_name(parser, size);

	if (accept(parser, "("))
		return parse_call(parser, cl_name(name));
	for (size_t i = 0; i < CL_VARIABLES; i++)
		if (strcmp(variables[i], cl_name(name)) == 0) {
			parser->formula->uses_fair_share |= i == CL_VAR_FAIR_SHARE;
			return emit(parser, (struct cl_operation){ 'v', .index = i });
		}
	return emit_resource(parser, name);
}

static int
parse_operand(struct parser *parser)
{
	char *end;

	if (accept(parser, "("))
		return parse_sum(parser) < 0 ? -1 : expect(parser, ")");
	if (accept(parser, "{"))
		return emit_resource(parser, take_name(parser, strcspn(parser->at, "}"))) < 0
		               ? -1
		               : expect(parser, "}");
	if (!isdigit((unsigned char)parser->at[*parser->at == '.']))
		return parse_name(parser);
	double number = strtod(parser->at, &end);

	parser->at = end;
	return emit(parser, (struct cl_operation){ 'n', .number = number });
}

/* A power binds tighter than the sign before it, and groups to the right. */
static int
parse_signed(struct parser *parser)
{
	char sign = accept(parser, "+-");

	if (sign) {
		emit(parser, (struct cl_operation){ 'n', .number = 0 });
	} else if (parse_operand(parser) < 0) {
		return -1;
	} else if (!(sign = accept(parser, "^"))) {
		return 0;
	}
	return parse_factor(parser) < 0 ? -1 : emit(parser, (struct cl_operation){ .sign = sign });
}

static int
parse_factor(struct parser *parser)
{
	if (++parser->depth > DEEPEST)
		return cl_error_set(parser->err, "it nests more than %d deep", DEEPEST);
	int status = parse_signed(parser);

	parser->depth--;
	return status;
}

static int
parse_series(struct parser *parser, const char *signs, int (*parse_part)(struct parser *))
{
	int status = parse_part(parser);

	for (char sign; status == 0 && (sign = accept(parser, signs));)
		if ((status = parse_part(parser)) == 0)
			emit(parser, (struct cl_operation){ .sign = sign });
	return status;
}

static int
parse_product(struct parser *parser)
{
	return parse_series(parser, "*/", parse_factor);
}

static int
parse_sum(struct parser *parser)
{
	return parse_series(parser, "+-", parse_product);
}

int
cl_formula_parse(struct cl_formula *formula, const char *text, const struct cl_model *model,
                 struct cl_error *err)
{
	struct parser parser = { .formula = formula, .model = model, .at = text, .err = err };
	int status = parse_sum(&parser);

	if (status == 0 && *parser.at)
		status = cl_error_set(err, "expected an operator");
	return status < 0 ? cl_error_prefix(err, "column %td", parser.at - text + 1) : 0;
}

static double
combine(const struct cl_operation *operation, double left, double right)
{
	switch (operation->sign) {
	case '+':
		return left + right;
	case '-':
		return left - right;
	case '*':
		return left * right;
	case '/':
		return left / right;
	case '^':
		return pow(left, right);
	default:
		return functions[operation->index].of_two(left, right);
	}
}

double
cl_formula_value(const struct cl_formula *formula, cl_variable_value *value_of, const void *context,
                 cl_id job)
{
	double waiting[MOST_WAITING], top = 0;
	size_t count = 0;

	CL_EACH (operation, formula->operations) {
		if (operation->sign == 'n' || operation->sign == 'v') {
			waiting[count++] = top;
			top = operation->sign == 'n' ? operation->number
			                             : value_of(context, job, operation->index);
		} else if (operation->sign == 'f' && functions[operation->index].of_one) {
			top = functions[operation->index].of_one(top);
		} else if (count) {
			top = combine(operation, waiting[--count], top);
		}
	}
	return top;
}

void
cl_formula_free(struct cl_formula *formula)
{
	CL_VEC_FREE(formula->operations);
}
