/* A host port serves one task. */
#include "rules/rules.h"

static bool
in_play(const struct cl_ask *ask)
{
	return ask->job->terms->ports.count;
}

static bool
is_taken(const struct cl_ask *ask, cl_id node, const struct cl_port *port)
{
	CL_EACH_NODE_HOLD (hold, ask->ledger, node)
		CL_EACH (used, cl_job_at(ask->ledger, hold->job)->terms->ports)
			if (used->number == port->number && used->protocol == port->protocol &&
			    (!used->address || !port->address || used->address == port->address) &&
			    cl_hold_meets(hold, ask->window))
				return true;
	return false;
}

static int32_t
room(const struct cl_ask *ask, cl_id node, int32_t want, cl_causes *why)
{
	const struct cl_terms *terms = ask->job->terms;
	int32_t tasks = 1;

	for (size_t i = 0; i < terms->ports.count; i++)
		if (is_taken(ask, node, &terms->ports.at[i]))
			tasks = cl_refused(why, 0, i);
	if (tasks && want > 1)
		cl_refuse(why, 0, 0, want, 1);
	return tasks;
}

static void
describe(const struct cl_ask *ask, const struct cl_cause *cause, struct cl_text *text)
{
	cl_text_puts(text, "host port ");
	cl_text_port(text, &ask->job->terms->ports.at[cause->subject]);
	cl_text_puts(text, cause->have ? " serves only one task" : " is taken");
}

static void
describe_like_kube(const struct cl_ask *ask, const struct cl_cause *cause, struct cl_text *text)
{
	cl_text_puts(text, "node(s) didn't have free ports for the requested pod ports");
}

const struct cl_rule cl_ports_rule = {
	.name = "ports",
	.code = CL_CONSTRAINT,
	.in_play = in_play,
	.room = room,
	.describe = describe,
	.describe_like_kube = describe_like_kube,
};
