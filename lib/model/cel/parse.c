/* Recursive descent. After the first fault the text reads as ended, so every level returns. */
#include <ctype.h>
#include <errno.h>

#include "base/map.h"
#include "model/cel/tree.h"

/* The length is Kubernetes' own limit. */
enum { LONGEST = 10 * 1024, DEEPEST = 32, MOST_NODES = 2000 };

struct parser {
	const char *at;
	cl_sym fault;
	int depth, nodes;
	cl_sym_vec variables;
};

static const struct function {
	const char *name;
	enum cel_operator op;
	bool is_method;
	int arguments;
} functions[] = {
	{ "all", CEL_ALL, true, 2 },
	{ "asInteger", CEL_AS_INTEGER, true, 0 },
	{ "cel.bind", CEL_BIND, false, 3 },
	{ "compareTo", CEL_COMPARE_TO, true, 1 },
	{ "contains", CEL_CONTAINS, true, 1 },
	{ "endsWith", CEL_ENDS_WITH, true, 1 },
	{ "exists", CEL_EXISTS, true, 2 },
	{ "has", CEL_HAS, false, 1 },
	{ "hasValue", CEL_HAS_VALUE, true, 0 },
	{ "isGreaterThan", CEL_IS_GREATER, true, 1 },
	{ "isLessThan", CEL_IS_LESS, true, 1 },
	{ "lowerAscii", CEL_LOWER, true, 0 },
	{ "major", CEL_MAJOR, true, 0 },
	{ "matches", CEL_MATCHES, true, 1 },
	{ "minor", CEL_MINOR, true, 0 },
	{ "orValue", CEL_OR_VALUE, true, 1 },
	{ "patch", CEL_PATCH, true, 0 },
	{ "quantity", CEL_TO_QUANTITY, false, 1 },
	{ "semver", CEL_TO_VERSION, false, 1 },
	{ "size", CEL_SIZE, false, 1 },
	{ "size", CEL_SIZE, true, 0 },
	{ "startsWith", CEL_STARTS_WITH, true, 1 },
	{ "upperAscii", CEL_UPPER, true, 0 },
};

/* The higher the level, the tighter it binds. A sign comes after those that start with it. */
static const struct {
	const char *sign;
	enum cel_operator op;
	int level;
} infixes[] = {
	{ "||", CEL_OR, 0 },      { "&&", CEL_AND, 1 },      { "==", CEL_EQUAL, 2 },
	{ "!=", CEL_UNEQUAL, 2 }, { "<=", CEL_AT_MOST, 2 },  { ">=", CEL_AT_LEAST, 2 },
	{ "<", CEL_LESS, 2 },     { ">", CEL_GREATER, 2 },   { "in", CEL_IN, 2 },
	{ "+", CEL_ADD, 3 },      { "-", CEL_SUBTRACT, 3 },  { "*", CEL_MULTIPLY, 4 },
	{ "/", CEL_DIVIDE, 4 },   { "%", CEL_REMAINDER, 4 },
};

static struct cl_arena arena;

static void
fail(struct parser *parser, const char *what, const char *which)
{
	if (!parser->fault)
		parser->fault = cl_internf("%s%.24s", what, which);
	parser->at = "";
}

static void
fail_here(struct parser *parser)
{
	fail(parser, *parser->at ? "syntax that is not read, at " : "an early end", parser->at);
}

static struct cel_node *
node_of(struct parser *parser, enum cel_operator op, const struct cel_node *first,
        const struct cel_node *second)
{
	struct cel_node node = { .op = op, .operands = { first, second } };

	if (++parser->nodes > MOST_NODES)
		fail(parser, "more than 2,000 terms", "");
	return cl_arena_copy(&arena, &node, sizeof(node));
}

static struct cel_node *
literal(struct parser *parser, enum cel_type type, int64_t number)
{
	struct cel_node *node = node_of(parser, CEL_LITERAL, NULL, NULL);

	node->value = (struct cel_value){ .type = type, .number = number };
	return node;
}

static bool
is_in_word(char c)
{
	return isalnum((unsigned char)c) || c == '_';
}

static void
skip_space(struct parser *parser)
{
	while (cl_starts_with(parser->at += strspn(parser->at, " \t\r\n"), "//"))
		parser->at += strcspn(parser->at, "\n");
}

static bool
accept(struct parser *parser, const char *token)
{
	skip_space(parser);
	if (!cl_starts_with(parser->at, token) ||
	    (is_in_word(*token) && is_in_word(parser->at[strlen(token)])))
		return false;
	parser->at += strlen(token);
	return true;
}

static void
expect(struct parser *parser, const char *token)
{
	if (!accept(parser, token))
		fail_here(parser);
}

static cl_sym
word(struct parser *parser)
{
	skip_space(parser);
	const char *start = parser->at;

	while (is_in_word(*parser->at))
		parser->at++;
	cl_sym name = cl_intern_bytes(start, (size_t)(parser->at - start));

	if (parser->at == start)
		fail_here(parser);
	return name;
}

static struct cel_node *
string(struct parser *parser)
{
	bool is_raw = *parser->at == 'r';
	const char *at = parser->at + is_raw;
	struct cl_text text = { 0 };
	char quote = *at++;

	for (; *at && *at != quote && *at != '\n'; at++) {
		if (*at == '\\' && !is_raw && (!*++at || !strchr("\\'\"", *at)))
			fail(parser, "an escape in a string", "");
		if (parser->fault)
			break;
		cl_text_putc(&text, *at);
	}
	cl_sym value = cl_intern(cl_text_string(&text));

	cl_text_free(&text);
	if (*at != quote)
		fail_here(parser);
	if (!parser->fault)
		parser->at = at + 1;
	return literal(parser, CEL_STRING, value);
}

static struct cel_node *
integer(struct parser *parser)
{
	char *end;

	errno = 0;
	int64_t number = strtoll(parser->at, &end, cl_starts_with(parser->at, "0x") ? 16 : 10);

	if (errno || is_in_word(*end) || *end == '.')
		fail(parser, "a number that is no integer of 64 bits", "");
	else
		parser->at = end;
	return literal(parser, CEL_INTEGER, number);
}

static struct cel_node *expression(struct parser *);

static struct cel_node *
list(struct parser *parser)
{
	struct cel_node *node = literal(parser, CEL_LIST, 0);
	const struct cel_node **link = &node->value.items;

	while (!parser->fault && !accept(parser, "]")) {
		struct cel_node *item = expression(parser);

		if (item->op != CEL_LITERAL || item->value.type == CEL_LIST)
			fail(parser, "a list of other things than literals", "");
		*link = item;
		link = &item->next;
		node->value.number++;
		if (!accept(parser, ",") && *parser->at != ']')
			fail_here(parser);
	}
	return node;
}

static void
compile_pattern(struct parser *parser, struct cel_node *call)
{
	const struct cel_node *text = call->operands[1];
	regex_t *pattern = cl_arena_alloc(&arena, sizeof(*pattern));

	if (text->op != CEL_LITERAL || text->value.type != CEL_STRING ||
	    !cel_compile_pattern(cl_name((cl_sym)text->value.number), pattern))
		fail(parser, "a regular expression that is not read", "");
	call->pattern = pattern;
}

/* A macro's first argument names a variable, which its last one sees. */
static void
arguments(struct parser *parser, const struct function *function, struct cel_node *call)
{
	bool binds = function->arguments > 1;
	size_t outer = parser->variables.count, next = function->is_method;

	for (int i = 0; i < function->arguments; i++) {
		if (i)
			expect(parser, ",");
		if (binds && i == function->arguments - 1)
			CL_PUSH(parser->variables, call->name);
		if (binds && !i)
			call->name = word(parser);
		else
			call->operands[next++] = expression(parser);
	}
	parser->variables.count = outer;
	expect(parser, ")");
}

/* After the opening parenthesis. */
static struct cel_node *
call_of(struct parser *parser, const char *name, const struct cel_node *receiver)
{
	const struct function *function = functions;
	struct cel_node *call = node_of(parser, CEL_LITERAL, receiver, NULL);

	while (strcmp(function->name, name) != 0 || function->is_method != (receiver != NULL))
		if (++function == functions + CL_COUNT(functions)) {
			fail(parser, "the function ", name);
			return call;
		}
	call->op = function->op;
	arguments(parser, function, call);
	if (call->op == CEL_MATCHES)
		compile_pattern(parser, call);
	if (call->op == CEL_HAS && (call->operands[0]->op != CEL_INDEX || !call->operands[0]->name))
		fail(parser, "has() of something other than a field", "");
	return call;
}

static struct cel_node *
named(struct parser *parser)
{
	cl_sym name = accept(parser, "cel.bind") ? cl_intern("cel.bind") : word(parser);

	if (accept(parser, "("))
		return call_of(parser, cl_name(name), NULL);
	struct cel_node *node = node_of(parser, CEL_VARIABLE, NULL, NULL);

	node->name = name;
	if (!cl_syms_have(CL_SYMS(parser->variables), name))
		fail(parser, "the name ", cl_name(name));
	return node;
}

static struct cel_node *
primary(struct parser *parser)
{
	if (accept(parser, "(")) {
		struct cel_node *inner = expression(parser);

		expect(parser, ")");
		return inner;
	}
	if (accept(parser, "["))
		return list(parser);
	if (accept(parser, "true"))
		return literal(parser, CEL_BOOLEAN, true);
	if (accept(parser, "false"))
		return literal(parser, CEL_BOOLEAN, false);
	char after_r = parser->at[*parser->at == 'r'];

	if (after_r == '\'' || after_r == '"')
		return string(parser);
	return isdigit((unsigned char)parser->at[*parser->at == '-']) ? integer(parser)
	                                                              : named(parser);
}

static struct cel_node *
member(struct parser *parser)
{
	struct cel_node *node = primary(parser);

	for (bool is_field; (is_field = accept(parser, ".")) || accept(parser, "[");) {
		enum cel_operator op = accept(parser, "?") ? CEL_TRY_INDEX : CEL_INDEX;
		cl_sym name = is_field ? word(parser) : 0;

		if (is_field && op == CEL_INDEX && accept(parser, "(")) {
			node = call_of(parser, cl_name(name), node);
			continue;
		}
		node = node_of(parser, op, node,
		               is_field ? literal(parser, CEL_STRING, name) : expression(parser));
		node->name = name;
		if (!is_field)
			expect(parser, "]");
	}
	return node;
}

static struct cel_node *
negated(struct parser *parser)
{
	bool is_odd = false;

	while (accept(parser, "!"))
		is_odd = !is_odd;
	struct cel_node *node = member(parser);

	return is_odd ? node_of(parser, CEL_NOT, node, NULL) : node;
}

static struct cel_node *
operation(struct parser *parser, int level)
{
	struct cel_node *node = negated(parser);

	for (size_t i = 0; i < CL_COUNT(infixes);)
		if (infixes[i].level >= level && accept(parser, infixes[i].sign)) {
			node = node_of(parser, infixes[i].op, node,
			               operation(parser, infixes[i].level + 1));
			i = 0;
		} else {
			i++;
		}
	return node;
}

static struct cel_node *
expression(struct parser *parser)
{
	if (++parser->depth > DEEPEST)
		fail(parser, "more than 32 levels", "");
	struct cel_node *node = operation(parser, 0);

	if (accept(parser, "?")) {
		node = node_of(parser, CEL_CHOICE, node, operation(parser, 0));
		expect(parser, ":");
		node->operands[2] = expression(parser);
	}
	parser->depth--;
	return node;
}

struct typed {
	cl_sym name;
	enum cel_type type;
	const struct typed *outer; /* the outermost variable is the device */
};

static enum cel_type
type_of_member(struct parser *parser, enum cel_type map, const struct cel_node *key)
{
	const char *field = key->op == CEL_LITERAL && key->value.type == CEL_STRING
	                            ? cl_name((cl_sym)key->value.number)
	                            : "that is worked out";

	if (map != CEL_DEVICE)
		return map == CEL_DOMAINS ? CEL_DOMAIN : CEL_STRING;
	if (!cl_is_listed(field, " attributes capacity driver "))
		fail(parser, "the field ", field);
	return strcmp(field, "driver") != 0 ? CEL_DOMAINS : CEL_STRING;
}

/*
 * Refuses the uses of lists and maps that CEL has and evaluation lacks, which would pass for
 * errors. CEL_STRING stands for any single value.
 */
static enum cel_type
check_types(struct parser *parser, const struct cel_node *node, const struct typed *scope)
{
	if (!node || node->op == CEL_LITERAL)
		return node && node->value.type == CEL_LIST ? CEL_LIST : CEL_STRING;
	if (node->op == CEL_VARIABLE) {
		while (scope->outer && scope->name != node->name)
			scope = scope->outer;
		return scope->type;
	}
	enum cel_operator op = node->op;
	const struct cel_node *const *operands =
		(op == CEL_HAS ? node->operands[0] : node)->operands;
	enum cel_type first = check_types(parser, operands[0], scope);
	bool loops = op == CEL_ALL || op == CEL_EXISTS;
	struct typed inner = { node->name, loops ? CEL_STRING : first, scope };
	enum cel_type second =
		check_types(parser, operands[1], loops || op == CEL_BIND ? &inner : scope);

	if (op == CEL_BIND)
		return second;
	if ((op == CEL_INDEX || op == CEL_TRY_INDEX) && first != CEL_LIST)
		return type_of_member(parser, first, operands[1]);
	bool takes_first =
		first == CEL_LIST ? loops || op == CEL_SIZE : first == CEL_DOMAIN && op == CEL_HAS;

	if ((first != CEL_STRING && !takes_first) || (second != CEL_STRING && op != CEL_IN) ||
	    check_types(parser, operands[2], scope) != CEL_STRING)
		fail(parser, "a use of a whole list or map that is not read", "");
	return CEL_STRING;
}

struct parsed {
	const struct cel_node *tree;
	cl_sym fault;
};

static struct parsed
parse(cl_sym text)
{
	struct parser parser = { .at = cl_name(text) };

	CL_PUSH(parser.variables, cl_intern("device"));
	if (strlen(parser.at) > LONGEST)
		fail(&parser, "more than 10 KiB", "");
	const struct cel_node *tree = expression(&parser);

	if (*parser.at)
		fail_here(&parser);
	if (!parser.fault)
		check_types(&parser, tree, &(struct typed){ .type = CEL_DEVICE });
	free(parser.variables.at);
	return (struct parsed){ parser.fault ? NULL : tree, parser.fault };
}

static const struct parsed *
parsed_once(cl_sym text)
{
	static CL_VEC(struct parsed) all;
	static struct cl_map places;
	uint64_t *place = cl_map_put(&places, text);

	if (!*place) {
		CL_PUSH(all, parse(text));
		*place = all.count;
	}
	return &all.at[*place - 1];
}

const struct cel_node *
cel_tree_of(cl_sym text)
{
	return parsed_once(text)->tree;
}

const char *
cl_cel_fault(cl_sym text)
{
	cl_sym fault = parsed_once(text)->fault;

	return fault ? cl_name(fault) : NULL;
}
