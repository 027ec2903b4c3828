/*
 * What a node gets when it joins the cluster: labels, and daemons that the rules have judged.
 * Every program adds nodes through this. A trial undoes each addition.
 */
#pragma once

#include "base/map.h"
#include "ledger/copy.h"

struct cl_daemon {
	cl_id job; /* one of its pods, or CL_NONE if its controller has none to copy */
	cl_sym name;
	cl_selectors require;
};

/* What the cluster gives each new node. */
struct cl_outfit {
	cl_ledger *ledger;
	CL_VEC(struct cl_daemon) daemons;
	cl_sym_vec own_keys; /* labels whose value is the node's own name */
};

/*
 * With like, which may be CL_NONE, the outfit is for copies of that node: a daemon that no
 * controller describes is left out unless it runs there.
 */
void cl_outfit_open(struct cl_outfit *, cl_ledger *, cl_id like);
void cl_outfit_close(struct cl_outfit *);
/* The jobs to copy for a node, to be freed. It is a copy of like, unless that is CL_NONE. */
cl_id_vec cl_daemons_for(const struct cl_outfit *, const struct cl_node *, cl_id like);
/* What one pod of each takes. */
cl_amounts cl_daemon_requests(const cl_ledger *, cl_ids daemons);
/* The offer's node. Its overhead and those daemons are two accounts of one thing. */
struct cl_node cl_node_of_offer(const struct cl_outfit *, const struct cl_offer *);
/* The node under a name of its own, which its host name labels follow. */
struct cl_node cl_named_node(const struct cl_outfit *, struct cl_node, cl_sym name);
/* Adds it with its daemons. CL_NONE if the name is taken. */
cl_id cl_add_new_node(const struct cl_outfit *, struct cl_node, cl_sym name, cl_id like);
/* A running daemon that asks for what the pattern does, on a node that may still be booting. */
void cl_start_daemon(cl_ledger *, const struct cl_job *pattern, cl_sym name, cl_id node);
