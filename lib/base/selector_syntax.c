/* Reading and writing selectors. A key or value may be quoted, and then holds any text. */
#include <strings.h>

#include "base/selector.h"

#define SPACE " \t\r\n"
#define ENDS_VALUE SPACE ",()"
#define OPERATORS "=!<>"
#define ENDS_KEY ENDS_VALUE OPERATORS

/* Longer lists, such as a host list's names, get a sorted copy to search. */
enum { SHORT_LIST = 16 };

struct parser {
	const char *at;
	struct cl_text word;
	cl_sym_vec values;
	CL_VEC(struct cl_requirement) all;
	struct cl_error *err;
};

static char
peek(struct parser *parser)
{
	parser->at += strspn(parser->at, SPACE);
	return *parser->at;
}

static bool
accept(struct parser *parser, const char *token)
{
	if (!peek(parser) || strncasecmp(parser->at, token, strlen(token)) != 0)
		return false;
	parser->at += strlen(token);
	return true;
}

static int
expected(struct parser *parser, const char *what)
{
	if (!peek(parser))
		return cl_error_set(parser->err, "expected %s at the end", what);
	return cl_error_set(parser->err, "expected %s at \"%.30s\"", what, parser->at);
}

static int
parse_word(struct parser *parser, const char *ends, cl_sym *word)
{
	char quote = peek(parser);

	if (quote != '"' && quote != '\'') {
		size_t size = strcspn(parser->at, ends);

		*word = cl_intern_bytes(parser->at, size);
		parser->at += size;
		return 0;
	}
	cl_text_clear(&parser->word);
	for (parser->at++; *parser->at != quote; parser->at++) {
		if (!*parser->at)
			return expected(parser, "a closing quote");
		if (*parser->at == '\\' && (parser->at[1] == quote || parser->at[1] == '\\'))
			parser->at++;
		cl_text_putc(&parser->word, *parser->at);
	}
	parser->at++;
	*word = cl_intern(cl_text_string(&parser->word));
	return 0;
}

static int
parse_value(struct parser *parser)
{
	cl_sym value = 0;

	if (peek(parser) && strchr(OPERATORS, *parser->at))
		return expected(parser, "a value");
	if (parse_word(parser, ENDS_VALUE, &value) < 0)
		return -1;
	CL_PUSH(parser->values, value);
	return 0;
}

static int
parse_set(struct parser *parser)
{
	if (!accept(parser, "("))
		return expected(parser, "\"(\"");
	do {
		if (parse_value(parser) < 0)
			return -1;
	} while (accept(parser, ","));
	return accept(parser, ")") ? 0 : expected(parser, "\",\" or \")\"");
}

static int
parse_bound(struct parser *parser, struct cl_requirement *requirement)
{
	bool inclusive = accept(parser, "=");
	const char *start = parser->at;
	cl_sym word = 0;

	if (parse_word(parser, ENDS_VALUE, &word) < 0)
		return -1;
	if (cl_label_integer(word, &requirement->number) &&
	    !__builtin_add_overflow(requirement->number,
	                            requirement->op == CL_LESS ? inclusive : -inclusive,
	                            &requirement->number))
		return 0;
	parser->at = start;
	return expected(parser, "a whole number");
}

/* What follows a key. */
static int
parse_test(struct parser *parser, struct cl_requirement *requirement)
{
	static const struct {
		const char *token;
		enum cl_operator op;
		int (*operand)(struct parser *); /* NULL for a number */
	} operators[] = {
		{ "==", CL_IN, parse_value },
		{ "=", CL_IN, parse_value },
		{ "!=", CL_NOT_IN, parse_value },
		{ "in", CL_IN, parse_set },
		{ "notin", CL_NOT_IN, parse_set },
		{ ">", CL_GREATER, NULL },
		{ "<", CL_LESS, NULL },
	};

	if (!peek(parser) || *parser->at == ',')
		return 0;
	for (size_t i = 0; i < CL_COUNT(operators); i++) {
		if (!accept(parser, operators[i].token))
			continue;
		requirement->op = operators[i].op;
		return operators[i].operand ? operators[i].operand(parser)
		                            : parse_bound(parser, requirement);
	}
	return expected(parser, "=, !=, in, notin, <, > or \",\"");
}

static int
parse_requirement(struct parser *parser)
{
	struct cl_requirement requirement = { .op = accept(parser, "!") ? CL_ABSENT : CL_EXISTS };

	parser->values.count = 0;
	if (parse_word(parser, ENDS_KEY, &requirement.key) < 0)
		return -1;
	if (!*cl_name(requirement.key))
		return expected(parser, "a label");
	if (*cl_name(requirement.key) == '@' && !cl_is_pseudo_label(requirement.key))
		return cl_error_set(parser->err,
		                    "%.30s is not @name, @tenant, @user, @namespace or @state",
		                    cl_name(requirement.key));
	if (requirement.op == CL_EXISTS && parse_test(parser, &requirement) < 0)
		return -1;
	requirement.values = (cl_syms)CL_SHARED(parser->values);
	if (parser->values.count > SHORT_LIST) {
		CL_SORT(parser->values, cl_sym_compare);
		requirement.sorted =
			cl_share(parser->values.at, parser->values.count * sizeof(cl_sym));
	}
	CL_PUSH(parser->all, requirement);
	return 0;
}

static int
parse_all(struct parser *parser)
{
	if (!peek(parser))
		return 0;
	do {
		if (parse_requirement(parser) < 0)
			return -1;
	} while (accept(parser, ","));
	return peek(parser) ? expected(parser, "\",\" (quote a value with spaces or brackets)") : 0;
}

int
cl_selector_parse(const char *text, const struct cl_selector **out, struct cl_error *err)
{
	struct parser parser = { .at = text, .err = err };
	int result = parse_all(&parser);

	if (result < 0)
		cl_error_prefix(err, "selector \"%.80s\"", text);
	else
		*out = cl_selector_share(parser.all.at, parser.all.count);
	cl_text_free(&parser.word);
	CL_VEC_FREE(parser.values);
	CL_VEC_FREE(parser.all);
	return result;
}

void
cl_text_selector_word(struct cl_text *text, const char *word)
{
	if (!strpbrk(word, ENDS_KEY "\"'")) {
		cl_text_puts(text, word);
		return;
	}
	cl_text_putc(text, '"');
	for (; *word; word++) {
		if (*word == '"' || *word == '\\')
			cl_text_putc(text, '\\');
		cl_text_putc(text, *word);
	}
	cl_text_putc(text, '"');
}

static void
add_values(struct cl_text *text, cl_syms values, bool negated)
{
	if (values.count == 1)
		cl_text_puts(text, negated ? "!=" : "=");
	else
		cl_text_puts(text, negated ? " notin (" : " in (");
	CL_EACH (value, values) {
		if (value != values.at)
			cl_text_putc(text, ',');
		cl_text_selector_word(text, cl_name(*value));
	}
	if (values.count != 1)
		cl_text_putc(text, ')');
}

void
cl_text_selector(struct cl_text *text, const struct cl_selector *selector)
{
	cl_text_puts(text, "");
	if (!selector)
		return;
	CL_EACH (requirement, selector->all) {
		if (requirement != selector->all.at)
			cl_text_putc(text, ',');
		if (requirement->op == CL_ABSENT)
			cl_text_putc(text, '!');
		cl_text_selector_word(text, cl_name(requirement->key));
		if (requirement->op == CL_IN || requirement->op == CL_NOT_IN) {
			add_values(text, requirement->values, requirement->op == CL_NOT_IN);
		} else if (requirement->op == CL_GREATER || requirement->op == CL_LESS) {
			cl_text_putc(text, requirement->op == CL_GREATER ? '>' : '<');
			cl_text_integer(text, requirement->number);
		}
	}
}
