/*
 * For this folder alone. A reader holds the log against the best replay so far, and proposes
 * findings that would close the gap. Replays then decide which of them stay.
 */
#pragma once

#include <math.h>

#include "fit/fit.h"
#include "fit/log.h"

/* In the order in which people are told. */
enum cl_fit_topic {
	CL_FIT_LARGER,
	CL_FIT_OUTAGE,
	CL_FIT_PARTIAL,
	CL_FIT_HOURS,
	CL_FIT_CAP,
	CL_FIT_HABIT,
	CL_FIT_DELAY,
	CL_FIT_POINTS,
	CL_FIT_TOPICS,
};

struct cl_site_finding {
	enum cl_fit_topic topic;
	cl_sym words;
	cl_sym slot;   /* it takes the place of a finding with the same, unless that is 0 */
	double gain;   /* its reader's guess, by which its proposals are ranked */
	bool is_plain; /* the log shows it, so a replay need not get any better for it */
	cl_id pool;
	int64_t amount;                 /* of the pool's resource, or the delay, or the points */
	cl_ids nodes;                   /* of a partial outage, unless the pool is one node */
	bool is_sudden;                 /* an outage that jobs did not keep clear of */
	const struct cl_selector *jobs; /* that get the points */
	struct cl_limit limit;
	struct cl_reservation reservation;
};

typedef CL_VEC(struct cl_site_finding) cl_site_findings;

/* How a replay's waits agree with the recorded ones. */
struct cl_agreement {
	size_t jobs;
	double recorded, replayed; /* mean waits, in seconds */
	double correlation;        /* of the waits on the scale of cl_felt */
	double discord;            /* 1 less Lin's concordance on that scale: 0 if all are equal */
	double doubt;              /* about the mean wait: its bias and its standard error */
};

/* Without a scheduler's own settings. */
enum { CL_FIT_SIZE, CL_FIT_SHORT, CL_FIT_FAIR, CL_FIT_HALF_LIFE, CL_FIT_DEPTH, CL_FIT_FILL };

/* Values of CL_FIT_DEPTH: its last rung, and its last of all. */
enum { CL_FIT_DEEP = 2, CL_FIT_DEEPEST = 6 };

struct cl_fitting {
	struct cl_job_log log;
	const struct cl_scheduler *scheduler;
	struct cl_site_search search;
	cl_site_findings findings; /* all that were ever proposed, which sites name by index */
	size_t seen;               /* how many of the log's runs may be looked at */
	bool is_closing;           /* the mean wait has to be met now */
	double offset;             /* for cl_gain */
};

/* Points finding at each one of the best site's. */
#define CL_EACH_FOUND(finding, fit)                                                                \
	CL_EACH (finding##_id, (fit)->search.best.findings)                                        \
		for (const struct cl_site_finding *finding = &(fit)->findings.at[*finding##_id];   \
		     finding; finding = NULL)

#define CL_MINUTE (60 * CL_SECOND)
#define CL_DAY (24 * CL_HOUR)
#define CL_FELT_OFFSET (10.0 * CL_MINUTE)

/* Waits differ by their ratio, but for seconds, which nobody feels. */
static inline double
cl_felt(cl_time wait, double offset)
{
	return log((double)CL_MAX(wait, 0) + offset);
}

/* In the best replay, or else in the log. */
static inline cl_time
cl_replayed_start(const struct cl_fitting *fit, const struct cl_logged *run)
{
	return run->scored ? fit->search.replayed->jobs[run->id].start : run->start;
}

/* How much nearer to its recorded start the job would come, if it started at to and not at from. */
static inline double
cl_gain(const struct cl_fitting *fit, const struct cl_logged *run, cl_time from, cl_time to)
{
	if (from == to)
		return 0;
	double real = cl_felt(run->start - run->submit, fit->offset);
	double before = cl_felt(from - run->submit, fit->offset) - real;
	double after = cl_felt(to - run->submit, fit->offset) - real;

	return before * before - after * after;
}

/* agreement.c: over the runs from first to end. */
struct cl_agreement cl_agreement_of(const struct cl_job_log *, const struct cl_replayed *,
                                    size_t first, size_t end);

/* The readers. */
typedef void cl_fit_reader(const struct cl_fitting *, cl_site_findings *proposals);

cl_fit_reader cl_read_capacity, cl_read_delay;                     /* machine.c */
cl_fit_reader cl_read_outages, cl_read_partial;                    /* outages.c */
cl_fit_reader cl_read_hours;                                       /* hours.c */
cl_fit_reader cl_read_caps, cl_read_habits, cl_read_looser_habits; /* caps.c */
cl_fit_reader cl_read_points;                                      /* order.c */
/* order.c: the best site with each order of the queue that the log's starts point to. */
void cl_read_orders(const struct cl_fitting *, cl_variants *);

/* machine.c: with what has been found of a larger machine. */
cl_qty cl_fitted_capacity(const struct cl_fitting *, cl_id pool);

/* site.c */
void cl_fit_knobs(struct cl_fitting *);
cl_sym cl_fitted_cycle(const struct cl_fitting *, const struct cl_variant *);
/* Unless names is NULL, it gets that of each finding's record, or 0. */
int cl_write_site(const struct cl_fitting *, const struct cl_variant *, struct cl_model *,
                  cl_sym_vec *names, cl_sym_vec *settings, struct cl_error *);

/* account.c */
struct cl_fit_figures {
	struct cl_agreement plain, fitted, held_out;
};

/* Replays the best site without each kind of finding, writes it into the model, and tells all. */
void cl_account_for_fit(struct cl_fitting *, const struct cl_fit_figures *, struct cl_notes *);
