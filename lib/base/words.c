#include "base/words.h"

#include "base/text.h"

static const char spaces[] = " \t\r\n";

struct scanner {
	const char *at;
	struct cl_text word;
	bool is_pipeline;
	bool in_word; /* even an empty one, as '' is */
	int depth;    /* of brackets, inside which a pipe does not end the command */
	struct cl_words *words;
};

static int
scan_quoted(struct scanner *scanner, char quote, struct cl_error *err)
{
	for (; *scanner->at != quote; scanner->at++) {
		const char *at = scanner->at;

		if (!*at)
			return cl_error_set(err, "a %c is never closed", quote);
		if (quote != '\'' && *at == '\\' && at[1] && strchr("\"\\$`", at[1]))
			scanner->at++;
		else if (quote == '"' && (*at == '$' || *at == '`'))
			scanner->words->needs_shell = true;
		cl_text_putc(&scanner->word, *scanner->at);
	}
	scanner->at++;
	return 0;
}

static void
end_word(struct scanner *scanner, struct cl_arena *arena)
{
	if (scanner->in_word)
		CL_PUSH(scanner->words->argv,
		        cl_arena_text(arena, cl_text_string(&scanner->word), scanner->word.count));
	cl_text_clear(&scanner->word);
	scanner->in_word = false;
}

static int
scan_character(struct scanner *scanner, struct cl_error *err)
{
	char c = *scanner->at++;
	bool first = !scanner->in_word;

	if (c == '\\' && *scanner->at == '\n') {
		scanner->at++;
		return 0;
	}
	scanner->in_word = true;
	scanner->words->needs_shell |= strchr("$`<>;&|(){}*?[", c) || (first && strchr("~#", c));
	if (c == '\'' || c == '"' || (c == '`' && scanner->is_pipeline))
		return scan_quoted(scanner, c, err);
	if ((c == '\\' && *scanner->at) ||
	    (c == '|' && *scanner->at == '|' && scanner->is_pipeline))
		c = *scanner->at++;
	else if (c == '(' || c == '{')
		scanner->depth++;
	else if (c == ')' || c == '}')
		scanner->depth -= scanner->depth > 0;
	cl_text_putc(&scanner->word, c);
	return 0;
}

static bool
is_at_end(const struct scanner *scanner)
{
	const char *at = scanner->at;

	if (scanner->is_pipeline)
		return !*at || (*at == '|' && at[1] != '|' && !scanner->depth);
	return !*at || (*at == '#' && !scanner->in_word);
}

static int
scan_words(struct scanner *scanner, struct cl_arena *arena, struct cl_error *err)
{
	const char *start = scanner->at += strspn(scanner->at, spaces), *end = start;
	int status = 0;

	while (status == 0 && !is_at_end(scanner)) {
		if (strchr(spaces, *scanner->at)) {
			end_word(scanner, arena);
			scanner->at++;
		} else {
			status = scan_character(scanner, err);
			end = scanner->at;
		}
	}
	end_word(scanner, arena);
	cl_text_free(&scanner->word);
	CL_PUSH(scanner->words->argv, NULL);
	scanner->words->argv.count--;
	scanner->words->text = cl_arena_text(arena, start, (size_t)(end - start));
	return status;
}

int
cl_words_next(const char **text, struct cl_arena *arena, struct cl_words *words,
              struct cl_error *err)
{
	struct scanner scanner = { .at = *text, .is_pipeline = true, .words = words };

	if (scan_words(&scanner, arena, err) < 0)
		return -1;
	if (!words->argv.count)
		return cl_error_set(err, "a command is missing");
	*text = scanner.at + (*scanner.at == '|');
	return *scanner.at == '|';
}

int
cl_words_split(const char *text, struct cl_arena *arena, struct cl_words *words,
               struct cl_error *err)
{
	return scan_words(&(struct scanner){ .at = text, .words = words }, arena, err);
}
