/* Findings: each is reported once, in one form of words. */
#include "base/clock.h"
#include "check/sweep.h"

const char *const cl_phase_names[] = { "past", "running", "assigned", "planned", NULL };

/* The sweep of the past meets the running jobs again, so those two phases count as one. */
static bool
is_new(struct cl_sweep *sweep, struct cl_fault fault)
{
	uint64_t identity[] = {
		cl_hash(fault.kind, strlen(fault.kind)),
		cl_hash(fault.rule, strlen(fault.rule)),
		fault.name,
		fault.subject,
		fault.doubtful ? CL_PAST : CL_MAX(sweep->phase, CL_PRESENT),
	};

	return (*cl_map_put(&sweep->found, cl_hash(identity, sizeof(identity)) >> 1))++ == 0;
}

struct cl_text *
cl_fault_begin(struct cl_sweep *sweep, struct cl_fault fault)
{
	struct cl_check_verdict *verdict = sweep->verdict;
	size_t *count = fault.doubtful ? &verdict->doubts : &verdict->violations;

	if (sweep->options->loaded && strcmp(fault.rule, "placement") == 0)
		return NULL;
	if (!is_new(sweep, fault) || (*count)++ >= sweep->options->keep)
		return NULL;
	CL_PUSH(verdict->findings, (struct cl_check_finding){
					   .answer = fault.doubtful ? CL_MAYBE : CL_NO,
					   .phase = sweep->phase,
					   .kind = fault.kind,
					   .name = fault.name,
					   .rule = fault.rule,
					   .time = sweep->time,
				   });
	cl_text_clear(&sweep->words);
	cl_text_printf(&sweep->words, "%s%s%s: %s: ", fault.kind, fault.name ? " " : "",
	               cl_name(fault.name), fault.rule);
	return &sweep->words;
}

static void
say_when(struct cl_sweep *sweep, const struct cl_interval *interval,
         const struct cl_check_finding *finding)
{
	const struct cl_job *job = cl_interval_job(sweep, interval);
	struct cl_text *words = &sweep->words;
	bool own = strcmp(finding->kind, "job") == 0;

	if (interval->phase == CL_PRESENT || (interval->phase == CL_DECIDED && own))
		return;
	cl_text_puts(words, own ? " (" : " (with job ");
	if (!own)
		cl_text_printf(words, "%s, ", cl_name(job->name));
	if (interval->phase == CL_DECIDED) {
		cl_text_puts(words, cl_state_names[job->state]);
	} else {
		cl_text_puts(words, interval->phase == CL_PAST ? "started at " : "planned for ");
		cl_text_time(words, interval->when.start);
	}
	cl_text_putc(words, ')');
}

void
cl_fault_end(struct cl_sweep *sweep, const struct cl_interval *interval)
{
	struct cl_check_verdict *verdict = sweep->verdict;
	struct cl_check_finding *finding = &verdict->findings.at[verdict->findings.count - 1];

	if (interval)
		say_when(sweep, interval, finding);
	finding->message = cl_arena_text(&verdict->arena, sweep->words.at, sweep->words.count);
}

void
cl_fault(struct cl_sweep *sweep, const struct cl_interval *interval, struct cl_fault fault,
         const char *format, ...)
{
	struct cl_text *words = cl_fault_begin(sweep, fault);
	va_list arguments;

	if (!words)
		return;
	va_start(arguments, format);
	cl_text_vprintf(words, format, arguments);
	va_end(arguments);
	cl_fault_end(sweep, interval);
}

void
cl_fault_amount(struct cl_sweep *sweep, const struct cl_interval *interval, struct cl_fault fault,
                size_t resource, const char *lead, cl_sum have, const char *bound, cl_sum most)
{
	struct cl_text *words = cl_fault_begin(sweep, fault);

	if (!words)
		return;
	cl_text_printf(words, "%s ", lead);
	cl_text_amount(words, resource, have);
	cl_text_printf(words, " %s, ", cl_resource_name(resource));
	cl_text_amount(words, resource, have - most);
	cl_text_printf(words, " over %s of ", bound);
	cl_text_amount(words, resource, most);
	cl_fault_end(sweep, interval);
}

void
cl_doubt_unmodelled(struct cl_sweep *sweep, const char *kind, cl_sym name, cl_syms unmodelled)
{
	if (!unmodelled.count)
		return;
	struct cl_text *words =
		cl_fault_begin(sweep, (struct cl_fault){ kind, name, "unmodelled", 0, true });
	if (!words)
		return;
	CL_EACH (rule, unmodelled)
		cl_text_printf(words, "%s%s", rule == unmodelled.at ? "" : "; ", cl_name(*rule));
	cl_fault_end(sweep, NULL);
}
