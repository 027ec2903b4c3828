#include "model/taint.h"

#include <strings.h>

static const char *const effect_names[] = {
	[CL_NO_SCHEDULE] = "NoSchedule",
	[CL_PREFER_NO_SCHEDULE] = "PreferNoSchedule",
	[CL_NO_EXECUTE] = "NoExecute",
};

bool
cl_tolerates(cl_taints tolerations, const struct cl_taint *taint)
{
	CL_EACH (each, tolerations)
		if ((!each->key || each->key == taint->key) &&
		    (!each->value || each->value == taint->value) &&
		    (each->effect == CL_ANY_EFFECT || each->effect == taint->effect))
			return true;
	return false;
}

cl_time
cl_toleration_time(cl_taints tolerations, cl_toleration_limits limits, const struct cl_taint *taint)
{
	CL_EACH (each, tolerations) {
		if (!cl_tolerates((cl_taints){ each, 1 }, taint))
			continue;
		CL_EACH (limit, limits)
			if (memcmp(&limit->toleration, each, sizeof(*each)) == 0)
				return limit->time;
		return CL_FOREVER;
	}
	return 0;
}

static enum cl_effect
effect_named(const char *name)
{
	for (enum cl_effect effect = CL_NO_SCHEDULE; effect <= CL_NO_EXECUTE; effect++)
		if (strcasecmp(name, effect_names[effect]) == 0)
			return effect;
	return CL_ANY_EFFECT;
}

int
cl_taint_parse(const char *text, bool toleration, struct cl_taint *taint, struct cl_error *err)
{
	const char *colon = strrchr(text, ':');
	size_t size = colon ? (size_t)(colon - text) : strlen(text);
	const char *equals = memchr(text, '=', size);
	size_t key_size = equals ? (size_t)(equals - text) : size;
	bool any_key = key_size == 1 && *text == '*';

	*taint = (struct cl_taint){ .effect = colon ? effect_named(colon + 1) : CL_ANY_EFFECT };
	if (taint->effect == CL_ANY_EFFECT && (colon || !toleration))
		return cl_error_set(
			err, "\"%s\" must end in :NoSchedule, :PreferNoSchedule or :NoExecute",
			text);
	if (key_size == 0 || (any_key && !toleration))
		return cl_error_set(err, "\"%s\" has no key", text);
	if (!any_key)
		taint->key = cl_intern_bytes(text, key_size);
	if (equals)
		taint->value = cl_intern_bytes(equals + 1, size - key_size - 1);
	else if (!toleration)
		taint->value = cl_intern("");
	return 0;
}

static void
write_taint(struct cl_text *text, const struct cl_taint *taint, bool with_value)
{
	cl_text_puts(text, taint->key ? cl_name(taint->key) : "*");
	if (with_value) {
		cl_text_putc(text, '=');
		cl_text_puts(text, cl_name(taint->value));
	}
	if (taint->effect != CL_ANY_EFFECT) {
		cl_text_putc(text, ':');
		cl_text_puts(text, effect_names[taint->effect]);
	}
}

void
cl_text_taint(struct cl_text *text, const struct cl_taint *taint)
{
	write_taint(text, taint, *cl_name(taint->value) != '\0');
}

void
cl_text_toleration(struct cl_text *text, const struct cl_taint *toleration)
{
	write_taint(text, toleration, toleration->value != 0);
}
