/*
 * Which jobs must go: release candidates in order until the job fits, then reprieve those that it
 * can do without. The caller orders them, cheapest first. Each call leaves the ledger unchanged.
 */
#pragma once

#include "ledger/ledger.h"

struct cl_evict {
	cl_ledger *ledger;
	size_t count;
	bool *chosen; /* by candidate; the caller's */
	void *context;
	/* Releases what a candidate holds, or returns false with nothing changed. */
	bool (*release)(void *context, size_t candidate);
	/* Whether those that are released are enough. If NULL, may_fit alone decides. */
	bool (*fits)(void *context);
	/* Optional: undoes what the releases since its last call did outside the ledger. */
	void (*undo)(void *context);
	/* Optional: a cheap bound on fits, kept as candidates are chosen (1) and spared (-1). */
	void (*count_in)(void *context, size_t candidate, int sign);
	bool (*may_fit)(void *context);
};

/* Marks a candidate as chosen or not, and tells count_in. */
void cl_choose_candidate(struct cl_evict *, size_t candidate, bool chosen);
/* Whether the job fits once the chosen are gone. */
bool cl_fits_without_chosen(struct cl_evict *);
/* Chooses the first candidates that can be released and are enough. False if all are too few. */
bool cl_choose_until_fit(struct cl_evict *);
/* The chosen are enough. Spares each that is not needed, the dearest first. */
void cl_reprieve_chosen(struct cl_evict *);

/* Gives a job whose plan has victims the reason "preempting", and names them. */
void cl_block_on_victims(cl_ledger *, cl_id job);
