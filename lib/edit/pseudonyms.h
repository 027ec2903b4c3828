/*
 * A pseudonym for each word of a name, such as "n042/n117" for "shop/web-0". A word has the same
 * one wherever it stands, and pseudonyms sort as their words do, so every comparison of names comes
 * out as before. Only the words that clsched gives a meaning to stay.
 */
#pragma once

#include "base/intern.h"
#include "base/map.h"
#include "base/text.h"

/* Zeroed, it only collects the words that it is given, and returns them as they are. */
struct cl_pseudonyms {
	struct cl_map known;   /* by word: its pseudonym, once there is one */
	struct cl_map in_keys; /* the words of label keys */
	cl_sym_vec words;
	bool is_closed;
};

/* Gives each word that has been collected its pseudonym. */
void cl_pseudonyms_close(struct cl_pseudonyms *);
void cl_pseudonyms_free(struct cl_pseudonyms *);
/* A line for each: the pseudonym, a tab and the word. */
void cl_text_pseudonyms(struct cl_text *, const struct cl_pseudonyms *);

/* Of the whole text as one word, whatever it is. */
const char *cl_pseudonym(struct cl_pseudonyms *, const char *text);
/* Word by word. keeps, which may be NULL, names more words that stay. */
const char *cl_rename(struct cl_pseudonyms *, const char *text, bool (*keeps)(const char *word));
const char *cl_rename_key(struct cl_pseudonyms *, const char *label_key);
/* Whether it is a cloud's own label for a fact about an instance type, such as its family. */
bool cl_is_type_fact(const char *label_key);
