/* Plays a usage timeline forward on the accounts themselves, and then back. */
#include "ledger/peaks.h"

#include "ledger/charges.h"

/* How many edits may wait, and how far back one looks for the edit that it undoes. */
enum { MOST_EDITS = 4096, RECENT_EDITS = 4 };

static int
compare_entries(const void *first, const void *second)
{
	const struct cl_usage_timeline_entry *a = first, *b = second;

	CL_ORDER_BY(a->time, b->time);
	CL_ORDER_BY(a->sign, b->sign);
	CL_ORDER_BY(a->alloc, b->alloc);
	return CL_COMPARE(a->plan_end, b->plan_end);
}

static void
make_edit(struct cl_usage_timeline *usage_timeline, struct cl_usage_timeline_entry entry, int sign)
{
	size_t low = 0, high = usage_timeline->entries.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (compare_entries(&usage_timeline->entries.at[middle], &entry) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	CL_RESERVE(usage_timeline->entries, usage_timeline->entries.count + 1);
	struct cl_usage_timeline_entry *at = usage_timeline->entries.at + low;
	if (sign > 0) {
		memmove(at + 1, at, (usage_timeline->entries.count++ - low) * sizeof(*at));
		*at = entry;
	} else {
		memmove(at, at + 1, (--usage_timeline->entries.count - low) * sizeof(*at));
	}
}

static void
make_edits(struct cl_usage_timeline *usage_timeline)
{
	CL_EACH (edit, usage_timeline->edits)
		make_edit(usage_timeline, edit->entry, edit->sign);
	usage_timeline->edits.count = 0;
}

static void
write_entry(struct cl_usage_timeline *usage_timeline, struct cl_usage_timeline_entry entry,
            int sign, bool in_order)
{
	struct cl_usage_timeline_edit *edits = usage_timeline->edits.at;

	if (!in_order) {
		CL_PUSH(usage_timeline->entries, entry);
		return;
	}
	for (size_t later = 0; later < CL_MIN(usage_timeline->edits.count, RECENT_EDITS); later++) {
		struct cl_usage_timeline_edit *edit =
			&edits[usage_timeline->edits.count - 1 - later];

		if (edit->sign == -sign && !compare_entries(&edit->entry, &entry)) {
			memmove(edit, edit + 1, later * sizeof(*edit));
			usage_timeline->edits.count--;
			return;
		}
	}
	CL_PUSH(usage_timeline->edits, (struct cl_usage_timeline_edit){ entry, sign });
	if (usage_timeline->edits.count == MOST_EDITS)
		make_edits(usage_timeline);
}

void
cl_usage_timeline_free(struct cl_usage_timeline *usage_timeline)
{
	CL_VEC_FREE(usage_timeline->entries);
	CL_VEC_FREE(usage_timeline->edits);
}

static struct cl_usage_timeline *
tree_usage_timeline(cl_ledger *ledger, cl_id tenant)
{
	return &ledger->accounts->tenants.at[cl_root_tenant(ledger, tenant)].usage_timeline;
}

void
cl_usage_timeline_note(cl_ledger *ledger, const struct cl_job_usage *job_usage,
                       const struct cl_alloc *alloc, int sign)
{
	struct cl_accounts *accounts = ledger->accounts;
	cl_id id = cl_alloc_id(ledger, alloc);
	cl_time plan_end = alloc->planned ? alloc->when.end : CL_FOREVER;
	struct cl_usage_timeline *usage_timeline =
		job_usage->limit_usage == CL_NONE
			? tree_usage_timeline(ledger, cl_charges_of(ledger, alloc->job)->tenant)
			: &accounts->limits.limit_usages.at[job_usage->limit_usage]->usage_timeline;

	if (alloc->node == CL_NONE || (alloc->planned && alloc->when.end <= alloc->when.start))
		return;
	if (alloc->planned) {
		write_entry(usage_timeline,
		            (struct cl_usage_timeline_entry){ alloc->when.start, id, 1, plan_end },
		            sign, accounts->has_usage_timelines);
		usage_timeline->starts =
			sign > 0 ? usage_timeline->starts + 1 : usage_timeline->starts - 1;
	}
	if (alloc->when.end != CL_FOREVER)
		write_entry(usage_timeline,
		            (struct cl_usage_timeline_entry){ alloc->when.end, id, -1, plan_end },
		            sign, accounts->has_usage_timelines);
}

static void
start_usage_timelines(cl_ledger *ledger)
{
	struct cl_accounts *accounts = ledger->accounts;

	CL_EACH (alloc, ledger->allocs) {
		const struct cl_charges *charges = cl_charges_of(ledger, alloc->job);

		if (charges)
			CL_EACH (job_usage, charges->job_usages)
				if (cl_usage_covers(ledger, job_usage, alloc))
					cl_usage_timeline_note(ledger, job_usage, alloc, 1);
	}
	CL_EACH (tenant, accounts->tenants)
		CL_SORT(tenant->usage_timeline.entries, compare_entries);
	CL_EACH (limit_usage, accounts->limits.limit_usages)
		CL_SORT((*limit_usage)->usage_timeline.entries, compare_entries);
	accounts->has_usage_timelines = true;
}

static struct cl_peaks
open_peaks(cl_ledger *ledger, struct cl_usage_timeline *usage_timeline, struct cl_window window)
{
	if (!ledger->accounts->has_usage_timelines && (window.planned || ledger->planned))
		start_usage_timelines(ledger);
	if (window.planned || usage_timeline->starts)
		make_edits(usage_timeline);
	return (struct cl_peaks){ .instant = window.span.start,
		                  .ledger = ledger,
		                  .usage_timeline = usage_timeline,
		                  .window = window,
		                  .next = window.planned ? CL_PEAK_START : CL_PEAK_PRESENT };
}

struct cl_peaks
cl_tenant_peaks(cl_ledger *ledger, cl_id tenant, struct cl_window window)
{
	cl_current_accounts(ledger);
	return open_peaks(ledger, tree_usage_timeline(ledger, tenant), window);
}

struct cl_peaks
cl_limit_usage_peaks(cl_ledger *ledger, cl_id limit_usage, struct cl_window window)
{
	return open_peaks(ledger,
	                  &ledger->accounts->limits.limit_usages.at[limit_usage]->usage_timeline,
	                  window);
}

/* An admission lasts until its job's plan starts. */
static void
play(const struct cl_peaks *peaks, const struct cl_usage_timeline_entry *entry, int direction)
{
	const struct cl_alloc *alloc = cl_alloc_at(peaks->ledger, entry->alloc);
	struct cl_job_usage *job_usage =
		cl_job_usage_of(peaks->ledger, alloc->job, peaks->usage_timeline->limit_usage);
	const struct cl_alloc *admission =
		entry->sign > 0 ? cl_alloc_at(peaks->ledger, job_usage->admission - 1) : NULL;

	if (admission && direction > 0 && job_usage->begun++ == 0)
		cl_charge_usage(peaks->ledger, job_usage, admission, CL_AS_HELD, -1);
	cl_charge_usage(peaks->ledger, job_usage, alloc, CL_AS_HELD, entry->sign * direction);
	if (admission && direction < 0 && --job_usage->begun == 0)
		cl_charge_usage(peaks->ledger, job_usage, admission, CL_AS_HELD, 1);
}

/* A plan that is over before the window changes nothing in it, unless it ends an admission. */
static inline bool
matters(const struct cl_peaks *peaks, const struct cl_usage_timeline_entry *entry)
{
	return !CL_CACHING || entry->plan_end > peaks->window.span.start ||
	       peaks->ledger->accounts->admissions;
}

static void
play_until(struct cl_peaks *peaks, cl_time instant)
{
	const struct cl_usage_timeline *usage_timeline = peaks->usage_timeline;

	for (; peaks->done < usage_timeline->entries.count; peaks->done++) {
		const struct cl_usage_timeline_entry *entry =
			&usage_timeline->entries.at[peaks->done];

		if (entry->time > instant)
			break;
		if (matters(peaks, entry))
			play(peaks, entry, 1);
		peaks->starts += entry->sign > 0;
	}
	peaks->instant = CL_MAX(instant, peaks->window.span.start);
}

/* Use rises only when a plan starts. */
static cl_time
next_start(const struct cl_peaks *peaks)
{
	const struct cl_usage_timeline *usage_timeline = peaks->usage_timeline;

	if (peaks->starts == usage_timeline->starts)
		return CL_FOREVER;
	for (size_t i = peaks->done; i < usage_timeline->entries.count; i++)
		if (usage_timeline->entries.at[i].sign > 0 ||
		    usage_timeline->entries.at[i].time >= peaks->window.span.end)
			return usage_timeline->entries.at[i].time;
	return CL_FOREVER;
}

static void
play_back(struct cl_peaks *peaks)
{
	while (peaks->done) {
		const struct cl_usage_timeline_entry *entry =
			&peaks->usage_timeline->entries.at[--peaks->done];

		if (matters(peaks, entry))
			play(peaks, entry, -1);
	}
}

bool
cl_next_peak(struct cl_peaks *peaks)
{
	cl_time instant = peaks->window.span.start;

	if (peaks->next != CL_PEAK_LATER) {
		if (peaks->next == CL_PEAK_START)
			play_until(peaks, instant);
		peaks->next = CL_PEAK_LATER;
		return true;
	}
	instant = CL_MAX(instant, next_start(peaks));
	if (instant < peaks->window.span.end) {
		play_until(peaks, instant);
		return true;
	}
	play_back(peaks);
	return false;
}

cl_time
cl_first_lull(struct cl_peaks peaks, cl_time length, cl_time before, bool (*is_full)(void *),
              void *context)
{
	const struct cl_usage_timeline *usage_timeline = peaks.usage_timeline;
	cl_time start = peaks.window.span.start;

	for (cl_time next = start; start < before && next < cl_after(start, length);) {
		play_until(&peaks, next);
		next = peaks.done < usage_timeline->entries.count
		               ? usage_timeline->entries.at[peaks.done].time
		               : CL_FOREVER;
		if (is_full(context))
			start = next;
	}
	play_back(&peaks);
	return start;
}

static cl_time
next_end(struct cl_peaks peaks)
{
	const struct cl_usage_timeline_entry *entry = CL_FIND(
		each, peaks.usage_timeline->entries, each->sign < 0 && each->time > peaks.instant);

	return entry ? entry->time : CL_FOREVER;
}

cl_time
cl_next_refund(cl_ledger *ledger, cl_id job, cl_time after)
{
	struct cl_window window = { { after, CL_FOREVER }, true };
	cl_ids limit_usages = cl_limit_usages_of(ledger, job);
	cl_id tenant = cl_tenant_of(ledger, job);
	cl_time next = cl_quota_nodes_of(ledger, tenant).count
	                       ? next_end(cl_tenant_peaks(ledger, tenant, window))
	                       : CL_FOREVER;

	CL_EACH (limit_usage, limit_usages) {
		cl_time end = next_end(cl_limit_usage_peaks(ledger, *limit_usage, window));

		next = CL_MIN(next, end);
	}
	return next;
}
