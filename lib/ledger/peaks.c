/* Plays a diary forward on the accounts themselves, and then back. */
#include "ledger/peaks.h"

#include <string.h>

#include "ledger/tabs.h"

/* How many edits may wait, and how far back one looks for the edit that it undoes. */
enum { MOST_EDITS = 4096, RECENT_EDITS = 4 };

static int
compare_entries(const void *first, const void *second)
{
	const struct cl_diary_entry *a = first, *b = second;

	if (a->time != b->time)
		return CL_COMPARE(a->time, b->time);
	return a->sign != b->sign ? CL_COMPARE(a->sign, b->sign) : CL_COMPARE(a->hold, b->hold);
}

static void
make_edit(struct cl_diary *diary, struct cl_diary_entry entry, int sign)
{
	size_t low = 0, high = diary->entries.count;
	struct cl_diary_entry *at;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (compare_entries(&diary->entries.at[middle], &entry) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	CL_RESERVE(diary->entries, diary->entries.count + 1);
	at = diary->entries.at + low;
	if (sign > 0) {
		memmove(at + 1, at, (diary->entries.count++ - low) * sizeof(*at));
		*at = entry;
	} else {
		memmove(at, at + 1, (--diary->entries.count - low) * sizeof(*at));
	}
}

static void
make_edits(struct cl_diary *diary)
{
	CL_EACH (edit, diary->edits)
		make_edit(diary, edit->entry, edit->sign);
	diary->edits.count = 0;
}

static void
write_entry(struct cl_diary *diary, struct cl_diary_entry entry, int sign, bool in_order)
{
	struct cl_diary_edit *edits = diary->edits.at;

	if (!in_order) {
		CL_PUSH(diary->entries, entry);
		return;
	}
	for (size_t later = 0; later < CL_MIN(diary->edits.count, RECENT_EDITS); later++) {
		struct cl_diary_edit *edit = &edits[diary->edits.count - 1 - later];

		if (edit->sign == -sign && !compare_entries(&edit->entry, &entry)) {
			memmove(edit, edit + 1, later * sizeof(*edit));
			diary->edits.count--;
			return;
		}
	}
	CL_PUSH(diary->edits, (struct cl_diary_edit){ entry, sign });
	if (diary->edits.count == MOST_EDITS)
		make_edits(diary);
}

void
cl_diary_free(struct cl_diary *diary)
{
	CL_VEC_FREE(diary->entries);
	CL_VEC_FREE(diary->edits);
}

static struct cl_diary *
tree_diary(cl_ledger *ledger, cl_id tenant)
{
	return &ledger->accounts->tenants.at[cl_root_tenant(ledger, tenant)].diary;
}

void
cl_diary_note(cl_ledger *ledger, const struct cl_line *line, const struct cl_hold *hold, int sign)
{
	struct cl_accounts *accounts = ledger->accounts;
	cl_id id = cl_hold_id(ledger, hold);
	struct cl_diary *diary = line->bucket == CL_NONE
	                                 ? tree_diary(ledger, cl_tab_of(ledger, hold->job)->tenant)
	                                 : &accounts->limits.buckets.at[line->bucket]->diary;

	if (hold->node == CL_NONE || (hold->planned && hold->when.end <= hold->when.start))
		return;
	if (hold->planned) {
		write_entry(diary, (struct cl_diary_entry){ hold->when.start, id, 1 }, sign,
		            accounts->has_diaries);
		diary->starts = sign > 0 ? diary->starts + 1 : diary->starts - 1;
	}
	if (hold->when.end != CL_FOREVER)
		write_entry(diary, (struct cl_diary_entry){ hold->when.end, id, -1 }, sign,
		            accounts->has_diaries);
}

static void
start_diaries(cl_ledger *ledger)
{
	struct cl_accounts *accounts = ledger->accounts;

	CL_EACH (hold, ledger->holds) {
		const struct cl_tab *tab = cl_tab_of(ledger, hold->job);

		if (tab)
			CL_EACH (line, tab->lines)
				if (cl_line_covers(ledger, line, hold))
					cl_diary_note(ledger, line, hold, 1);
	}
	CL_EACH (tenant, accounts->tenants)
		CL_SORT(tenant->diary.entries, compare_entries);
	CL_EACH (bucket, accounts->limits.buckets)
		CL_SORT((*bucket)->diary.entries, compare_entries);
	accounts->has_diaries = true;
}

static struct cl_peaks
open_peaks(cl_ledger *ledger, struct cl_diary *diary, struct cl_window window)
{
	if (!ledger->accounts->has_diaries && (window.planned || ledger->planned))
		start_diaries(ledger);
	if (window.planned || diary->starts)
		make_edits(diary);
	return (struct cl_peaks){ .instant = window.span.start,
		                  .ledger = ledger,
		                  .diary = diary,
		                  .window = window,
		                  .next = window.planned ? CL_PEAK_START : CL_PEAK_PRESENT };
}

struct cl_peaks
cl_tenant_peaks(cl_ledger *ledger, cl_id tenant, struct cl_window window)
{
	cl_current_accounts(ledger);
	return open_peaks(ledger, tree_diary(ledger, tenant), window);
}

struct cl_peaks
cl_bucket_peaks(cl_ledger *ledger, cl_id bucket, struct cl_window window)
{
	return open_peaks(ledger, &ledger->accounts->limits.buckets.at[bucket]->diary, window);
}

/* An admission lasts until its job's plan starts. */
static void
play(const struct cl_peaks *peaks, const struct cl_diary_entry *entry, int direction)
{
	const struct cl_hold *hold = cl_hold_at(peaks->ledger, entry->hold);
	struct cl_line *line = cl_line_of(peaks->ledger, hold->job, peaks->diary->bucket);
	const struct cl_hold *admission =
		entry->sign > 0 ? cl_hold_at(peaks->ledger, line->admission - 1) : NULL;

	if (admission && direction > 0 && line->begun++ == 0)
		cl_line_charge(peaks->ledger, line, admission, CL_AS_HELD, -1);
	cl_line_charge(peaks->ledger, line, hold, CL_AS_HELD, entry->sign * direction);
	if (admission && direction < 0 && --line->begun == 0)
		cl_line_charge(peaks->ledger, line, admission, CL_AS_HELD, 1);
}

static void
play_until(struct cl_peaks *peaks, cl_time instant)
{
	const struct cl_diary *diary = peaks->diary;

	for (; peaks->done < diary->entries.count; peaks->done++) {
		const struct cl_diary_entry *entry = &diary->entries.at[peaks->done];

		if (entry->time > instant)
			break;
		play(peaks, entry, 1);
		peaks->starts += entry->sign > 0;
	}
	peaks->instant = CL_MAX(instant, peaks->window.span.start);
}

/* Use rises only when a plan starts. */
static cl_time
next_start(const struct cl_peaks *peaks)
{
	const struct cl_diary *diary = peaks->diary;

	if (peaks->starts == diary->starts)
		return CL_FOREVER;
	for (size_t i = peaks->done; i < diary->entries.count; i++)
		if (diary->entries.at[i].sign > 0 ||
		    diary->entries.at[i].time >= peaks->window.span.end)
			return diary->entries.at[i].time;
	return CL_FOREVER;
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
	while (peaks->done)
		play(peaks, &peaks->diary->entries.at[--peaks->done], -1);
	return false;
}
