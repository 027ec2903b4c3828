/* Slurm's spellings of numbers, durations and lists. A parser returns false for bad text. */
#pragma once

#include "base/clock.h"
#include "model/resource.h"

#define SLURM_MIB (CL_UNIT << 20)
/* The most names in a host list, tasks in a job, or jobs in an array. */
enum { SLURM_MAX_LIST = 1000000 };

typedef cl_sym_vec slurm_names;

/* A whole number, or one with a binary suffix, as in "1.50K". */
bool slurm_count(const char *text, int64_t *);
/* "4000", "4000M" or "187.50G", as a quantity. CL_UNLIMITED if it is too large. */
bool slurm_memory(const char *text, cl_qty *);
/* The same, where a plain number is bytes. */
bool slurm_bytes(const char *text, cl_qty *);
/* "90" (minutes), "30:00", "12:00:00", "1-12" or "1-12:00:00". "UNLIMITED" is CL_FOREVER. */
bool slurm_duration(const char *text, cl_time *);
/* "2025-06-03T16:00", "06/03", "16:00", "tomorrow" or "now+90minutes", on the zone's clocks. */
bool slurm_instant(const char *text, cl_time now, const struct cl_zone *, cl_time *);
bool slurm_is_unlimited(const char *text);
/* In any case. The prefixes are a list. */
bool slurm_starts_with_any(const char *word, const char *prefixes);
bool slurm_is_yes(const char *text);

/* The next item of a list, or 0 at its end. Separators inside brackets do not count. */
cl_sym slurm_next_item(const char **list, const char *separators);
#define SLURM_EACH_ITEM(item, list)                                                                \
	for (const char *item##_rest = (list), *item;                                              \
	     *(item = cl_name(slurm_next_item(&item##_rest, ",")));)

/* Adds to a resource's amount, which stops at CL_UNLIMITED. */
void slurm_add(cl_amounts *, size_t resource, cl_sum);
/* Raises it to at least that. */
void slurm_raise(cl_amounts *, size_t resource, cl_sum);
/* CL_NONE if there are too many resources. */
cl_id slurm_resource(const char *tres);
/* Whether it is counted for a whole job and held on no node, like a license. */
bool slurm_is_charge(size_t resource);
/* "gpu" for "gpu:a100"; CL_NONE for a resource with no type. */
cl_id slurm_untyped(size_t resource);

/* Each adds to the amounts. This reads "cpu=4,mem=16G,gres/gpu:a100=2", less what no job wants. */
bool slurm_tres(const char *text, cl_amounts *);
/* "gpu:a100:8(S:0-1),shard:32", "gres:gpu:2", "gres/gpu=2". A typed one counts under both names. */
bool slurm_gres(const char *text, cl_amounts *);
/* "matlab:2,abaqus". Of alternatives, as in "matlab:2|octave", it takes the first. */
bool slurm_licenses(const char *text, cl_amounts *);

/* Appends the names in "gpu[01-04,07],cpu1". The size is checked before any is made. */
bool slurm_hosts(const char *text, slurm_names *);

typedef CL_VEC(int64_t) slurm_numbers;

/* Appends the numbers in "0-15:4,32". Anything from a "%" on is left out. */
bool slurm_ranges(const char *text, slurm_numbers *);
