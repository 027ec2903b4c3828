#include "stream/warnings.h"

#include <inttypes.h>

enum { MAX_TOPICS = 200, SHOWN_PLACES = 4, MAX_UNMODELLED = 20 };

static const char digits[] = "0123456789";

struct cl_folded {
	struct cl_text message;
	int64_t count;
	struct cl_origin places[SHOWN_PLACES];
};

static uint64_t
key_of(const char *topic)
{
	return cl_hash(topic, strlen(topic)) >> 1;
}

bool
cl_warnings_repeat(struct cl_warnings *warnings, const char *topic, struct cl_origin origin)
{
	const uint64_t *index = cl_map_get(&warnings->by_topic, key_of(topic));

	if (index) {
		struct cl_folded *folded = &warnings->list.at[*index];

		if (folded->count < SHOWN_PLACES)
			folded->places[folded->count] = origin;
		folded->count++;
		return true;
	}
	if (warnings->list.count < MAX_TOPICS)
		return false;
	warnings->unlisted++;
	return true;
}

void
cl_warnings_add(struct cl_warnings *warnings, const char *topic, struct cl_origin origin,
                const char *message)
{
	struct cl_folded folded = { .count = 1, .places = { origin } };

	if (cl_warnings_repeat(warnings, topic, origin))
		return;
	cl_text_puts(&folded.message, message);
	*cl_map_put(&warnings->by_topic, key_of(topic)) = warnings->list.count;
	CL_PUSH(warnings->list, folded);
}

static void
write_repeats(struct cl_text *text, const struct cl_folded *folded)
{
	const char *joint = ", also at";

	cl_text_printf(text, " (%" PRId64 " times", folded->count);
	for (int64_t i = 1; i < CL_MIN(folded->count, SHOWN_PLACES); i++) {
		const struct cl_origin *place = &folded->places[i];

		if (!place->file ||
		    (place->file == place[-1].file && place->line == place[-1].line))
			continue;
		if (place->file == folded->places[0].file)
			cl_text_printf(text, "%s line %zu", joint, place->line);
		else
			cl_text_printf(text, "%s %s:%zu", joint, place->file, place->line);
		joint = ",";
	}
	cl_text_putc(text, ')');
}

void
cl_warnings_flush(struct cl_warnings *warnings, struct cl_notes *notes)
{
	struct cl_text text = { 0 };

	CL_EACH (folded, warnings->list) {
		cl_text_clear(&text);
		if (folded->places[0].file)
			cl_text_printf(&text, "%s:%zu: ", folded->places[0].file,
			               folded->places[0].line);
		cl_text_puts(&text, cl_text_string(&folded->message));
		if (folded->count > 1)
			write_repeats(&text, folded);
		cl_warn(notes, "%s", cl_text_string(&text));
		cl_text_free(&folded->message);
	}
	if (warnings->unlisted)
		cl_warn(notes, "warnings of yet other kinds are not listed (%" PRId64 " times)",
		        warnings->unlisted);
	cl_text_free(&text);
	CL_VEC_FREE(warnings->list);
	cl_map_free(&warnings->by_topic);
	*warnings = (struct cl_warnings){ 0 };
}

void
cl_unmodelled_add(cl_syms *unmodelled, cl_sym what)
{
	if (unmodelled->count >= MAX_UNMODELLED && !cl_syms_have(*unmodelled, what))
		what = cl_intern("more that is not listed");
	*unmodelled = cl_syms_with(*unmodelled, what);
}

struct cl_slice
cl_warning_gist(const char *warning)
{
	const char *place_end = strstr(warning, ": "), *line = place_end;

	while (line && line > warning && strchr(digits, line[-1]))
		line--;
	if (line != place_end && line > warning && line[-1] == ':')
		warning = place_end + 2;
	for (const char *at = warning; (at = strstr(at, " (")); at++) {
		size_t count = strspn(at + 2, digits);

		if (count && cl_starts_with(at + 2 + count, " times"))
			return (struct cl_slice){ warning, (size_t)(at - warning) };
	}
	return (struct cl_slice){ warning, strlen(warning) };
}
