/* A host port serves one task. */
#include "rules/rules.h"

static bool
in_play(const struct cl_query *query)
{
	return query->job->constraints->ports.count;
}

static bool
is_taken(const struct cl_query *query, cl_id node, const struct cl_port *port)
{
	CL_EACH_NODE_ALLOC (alloc, query->ledger, node)
		CL_EACH (used, cl_job_at(query->ledger, alloc->job)->constraints->ports)
			if (used->number == port->number && used->protocol == port->protocol &&
			    (!used->address || !port->address || used->address == port->address) &&
			    cl_alloc_meets(alloc, query->window))
				return true;
	return false;
}

static int32_t
max_tasks(const struct cl_query *query, cl_id node, int32_t want, cl_causes *why)
{
	const struct cl_constraints *constraints = query->job->constraints;
	int32_t tasks = 1;

	for (size_t i = 0; i < constraints->ports.count; i++)
		if (is_taken(query, node, &constraints->ports.at[i]))
			tasks = cl_refused(why, 0, i);
	if (tasks && want > 1)
		cl_refuse(why, 0, 0, want, 1);
	return tasks;
}

static void
describe(const struct cl_query *query, const struct cl_cause *cause, struct cl_text *text)
{
	cl_text_puts(text, "host port ");
	cl_text_port(text, &query->job->constraints->ports.at[cause->subject]);
	cl_text_puts(text, cause->have ? " serves only one task" : " is taken");
}

const struct cl_rule cl_ports_rule = {
	.name = "ports",
	.code = CL_CONSTRAINT,
	.in_play = in_play,
	.max_tasks = max_tasks,
	.describe = describe,
};
