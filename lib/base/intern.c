#include "base/intern.h"

#include "base/map.h"
#include "base/text.h"

enum { FIRST_ROOM = 1024 };

/* number is 0 in an empty slot. The hash spares a look at most other values. */
struct slot {
	uint32_t hash, number;
};

/* Distinct byte strings, numbered from 1 in order of arrival. */
struct table {
	struct slot *slots;
	size_t room;
	CL_VEC(const char *) values;
	CL_VEC(uint32_t) sizes;
	struct cl_arena arena;
};

static struct table names, shared;

static void
grow(struct table *table)
{
	size_t room = table->room ? 2 * table->room : FIRST_ROOM;
	struct slot *slots = cl_calloc(room, sizeof(*slots));

	for (size_t i = 0; i < table->room; i++) {
		size_t index = table->slots[i].hash & (room - 1);

		if (!table->slots[i].number)
			continue;
		while (slots[index].number)
			index = (index + 1) & (room - 1);
		slots[index] = table->slots[i];
	}
	free(table->slots);
	table->slots = slots;
	table->room = room;
}

/* The slot of these bytes, or an empty one that is ready for them. */
static inline struct slot *
probe(struct table *table, const void *bytes, size_t size)
{
	uint32_t hash = (uint32_t)cl_hash(bytes, size);

	if (4 * table->values.count >= 3 * table->room)
		grow(table);
	for (size_t index = hash;; index++) {
		struct slot *slot = &table->slots[index & (table->room - 1)];

		if (!slot->number) {
			slot->hash = hash;
			return slot;
		}
		if (slot->hash == hash && table->sizes.at[slot->number - 1] == size &&
		    memcmp(table->values.at[slot->number - 1], bytes, size) == 0)
			return slot;
	}
}

static void
fill(struct table *table, struct slot *slot, const char *copy, size_t size)
{
	if (size > UINT32_MAX || table->values.count >= UINT32_MAX - 1)
		cl_out_of_memory();
	CL_PUSH(table->values, copy);
	CL_PUSH(table->sizes, (uint32_t)size);
	slot->number = (uint32_t)table->values.count;
}

cl_sym
cl_intern_bytes(const char *text, size_t size)
{
	struct slot *slot = probe(&names, size ? text : "", size);

	if (!slot->number)
		fill(&names, slot, cl_arena_text(&names.arena, text, size), size);
	return slot->number;
}

cl_sym
cl_intern(const char *text)
{
	return cl_intern_bytes(text, strlen(text));
}

cl_sym
cl_vinternf(const char *format, va_list arguments)
{
	static struct cl_text text;

	cl_text_clear(&text);
	cl_text_vprintf(&text, format, arguments);
	return cl_intern_bytes(text.at, text.count);
}

cl_sym
cl_internf(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	cl_sym sym = cl_vinternf(format, arguments);

	va_end(arguments);
	return sym;
}

cl_sym
cl_sym_find(const char *text)
{
	return probe(&names, text, strlen(text))->number;
}

const char *
cl_name(cl_sym sym)
{
	return sym ? names.values.at[sym - 1] : "";
}

int
cl_sym_compare(const void *a, const void *b)
{
	return CL_COMPARE(*(const cl_sym *)a, *(const cl_sym *)b);
}

const void *
cl_share(const void *bytes, size_t size)
{
	if (!size)
		return NULL;
	struct slot *slot = probe(&shared, bytes, size);
	if (!slot->number)
		fill(&shared, slot, cl_arena_copy(&shared.arena, bytes, size), size);
	return shared.values.at[slot->number - 1];
}

cl_syms
cl_syms_with(cl_syms syms, cl_sym sym)
{
	cl_sym_vec all = { 0 };

	if (cl_syms_have(syms, sym))
		return syms;
	CL_APPEND(all, syms);
	CL_PUSH(all, sym);
	syms = (cl_syms)CL_SHARED(all);
	CL_VEC_FREE(all);
	return syms;
}
