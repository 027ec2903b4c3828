#include "base/notes.h"

#include "base/map.h"

/* Past this many of one form, warnings are counted: a summary must stay one readable line. */
enum { MOST_ALIKE = 100 };

struct warning_form {
	size_t count;
	size_t tally;      /* the index of the warning that counts the excess */
	const char *first; /* of the excess */
};

struct cl_details {
	CL_VEC(struct cl_text) members[CL_NOTED_KINDS]; /* by record */
	struct cl_map seen;                             /* warnings, by their shared address */
	struct cl_map form_numbers;                     /* from 1, by the hash of the format */
	CL_VEC(struct warning_form) forms;
};

void
cl_notes_open(struct cl_notes *notes, const char *program)
{
	*notes = (struct cl_notes){ .program = program };
	notes->details = cl_calloc(1, sizeof(*notes->details));
}

void
cl_notes_close(struct cl_notes *notes)
{
	struct cl_details *details = notes->details;

	if (!details)
		return;
	for (size_t kind = 0; kind < CL_NOTED_KINDS; kind++) {
		CL_EACH (members, details->members[kind])
			cl_text_free(members);
		CL_VEC_FREE(details->members[kind]);
	}
	cl_map_free(&details->seen);
	cl_map_free(&details->form_numbers);
	CL_VEC_FREE(details->forms);
	free(details);
	notes->details = NULL;
	cl_text_free(&notes->totals);
	CL_VEC_FREE(notes->warnings);
	CL_VEC_FREE(notes->messages);
	CL_VEC_FREE(notes->unmodelled);
	for (size_t i = 0; i < CL_COUNT(notes->reasons); i++)
		CL_VEC_FREE(notes->reasons[i]);
}

struct cl_text *
cl_note(struct cl_notes *notes, enum cl_noted kind, cl_id record)
{
	CL_EXTEND(notes->details->members[kind], (size_t)record + 1);
	return &notes->details->members[kind].at[record];
}

const char *
cl_note_find(struct cl_notes *notes, enum cl_noted kind, cl_id record, size_t *size)
{
	const struct cl_text *members = notes->details->members[kind].at;

	*size = record < notes->details->members[kind].count ? members[record].count : 0;
	return *size ? members[record].at : NULL;
}

static void
add_warning(struct cl_notes *notes, const char *format, const char *warning)
{
	struct cl_details *details = notes->details;
	uint64_t *number = cl_map_put(&details->form_numbers, cl_hash(format, strlen(format)) >> 1);

	if (!*number) {
		CL_EXTEND(details->forms, details->forms.count + 1);
		*number = details->forms.count;
	}
	struct warning_form *form = &details->forms.at[*number - 1];
	if (++form->count <= MOST_ALIKE + 1) {
		form->tally = notes->warnings.count;
		form->first = warning;
		CL_PUSH(notes->warnings, warning);
		return;
	}
	notes->warnings.at[form->tally] = cl_name(
		cl_internf("%s (and %zu more like it)", form->first, form->count - MOST_ALIKE - 1));
}

void
cl_warn(struct cl_notes *notes, const char *format, ...)
{
	va_list arguments;

	if (!notes)
		return;
	va_start(arguments, format);
	const char *warning = cl_name(cl_vinternf(format, arguments));
	va_end(arguments);
	if ((*cl_map_put(&notes->details->seen, (uintptr_t)warning))++ == 0)
		add_warning(notes, format, warning);
}

void
cl_tell(struct cl_notes *notes, const char *format, ...)
{
	va_list arguments;

	if (!notes)
		return;
	va_start(arguments, format);
	CL_PUSH(notes->messages, cl_name(cl_vinternf(format, arguments)));
	va_end(arguments);
}

void
cl_conclude(struct cl_notes *notes, enum cl_answer answer)
{
	if (notes && answer > notes->answer)
		notes->answer = answer;
}

void
cl_conclude_because(struct cl_notes *notes, enum cl_answer answer, const char *format, ...)
{
	enum { MOST_REASONS = 5 };
	va_list arguments;

	cl_conclude(notes, answer);
	if (!notes || notes->reasons[answer].count > MOST_REASONS)
		return;
	va_start(arguments, format);
	const char *reason = cl_name(cl_vinternf(format, arguments));
	va_end(arguments);

	if (CL_ANY(known, notes->reasons[answer], *known == reason))
		return;
	if (notes->reasons[answer].count == MOST_REASONS)
		reason = "and more";
	CL_PUSH(notes->reasons[answer], reason);
}

void
cl_not_emulated(struct cl_notes *notes, cl_sym what)
{
	if (!notes ||
	    cl_syms_have((cl_syms){ notes->unmodelled.at, notes->unmodelled.count }, what))
		return;
	CL_PUSH(notes->unmodelled, what);
	cl_warn(notes, "%s", cl_name(what));
}
