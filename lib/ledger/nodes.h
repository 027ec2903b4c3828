/* Sets of nodes, and the domains that a label cuts them into. All last until the epoch changes. */
#pragma once

#include "ledger/ledger.h"

/* Equal sets are one object. */
struct cl_node_set {
	cl_id id;
	size_t count;
	uint64_t bits[];
};

/* Domains are numbered in the order of their first nodes. Removed nodes are in none. */
struct cl_domains {
	cl_sym key; /* 0 if each node is its own */
	size_t count;
	bool single;    /* no domain has two nodes */
	cl_id *of;      /* by node; CL_NONE if it lacks the label */
	cl_sym *values; /* by domain */
	cl_id *first;   /* domain d is nodes[first[d]] up to nodes[first[d + 1]] */
	cl_id *nodes;
	uint64_t **bits; /* by domain; NULL if there are too many to be worth it */
	const struct cl_node_set *labelled;
};

const struct cl_node_set *cl_node_set_share(cl_ledger *, const uint64_t *bits);
/* The nodes that match and are not removed. */
const struct cl_node_set *cl_nodes_matching(cl_ledger *, const struct cl_selector *);
const struct cl_domains *cl_domains_of(cl_ledger *, cl_sym key);
/* Adds a domain's nodes to a bitset, or takes them out. */
void cl_domain_add(const cl_ledger *, const struct cl_domains *, cl_id domain, uint64_t *bits);
void cl_domain_remove(const cl_ledger *, const struct cl_domains *, cl_id domain, uint64_t *bits);

/* How many domains have one of these nodes. */
size_t cl_domains_among(const cl_ledger *, const struct cl_domains *, const uint64_t *bits);

/* An empty bitset, to free or to give to cl_node_set_remember. */
uint64_t *cl_no_nodes(const cl_ledger *);

/* Sets that were costly to work out are remembered under a topic and a key of up to 60 bits. */
enum cl_set_topic {
	CL_SET_MATCHING,
	CL_SET_ALLOWED,
	CL_SET_FLAVORED,
	CL_SET_UP,
	CL_SET_UNCORDONED,
	CL_SET_TOLERATED,
	CL_SET_REQUIRED,
	CL_SET_SPREAD,
	CL_SET_SOFT_TAINTS,
	CL_SET_IMAGE,
	CL_SET_TOPICS,
};

/* NULL if there is none. */
const struct cl_node_set *cl_node_set_recall(const cl_ledger *, enum cl_set_topic, uint64_t key);
/* Frees bits. */
const struct cl_node_set *cl_node_set_remember(cl_ledger *, enum cl_set_topic, uint64_t key,
                                               uint64_t *bits);

void cl_recount_nodes(cl_ledger *);

static inline void
cl_summarise_nodes(cl_ledger *ledger)
{
	if (!CL_CACHING || !ledger->node_summary.present)
		cl_recount_nodes(ledger);
}
