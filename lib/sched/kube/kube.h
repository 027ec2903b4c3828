/* The parts of the emulation of kube-scheduler. */
#pragma once

#include "place/scheduler.h"

/* kube.c */
const struct cl_scorer *cl_kube_scorer(const struct cl_scorer *asked);
/* message.c: "0/3 nodes are available: ...". */
const char *cl_kube_message(void *config, const struct cl_diagnosis *);
/* preempt.c */
extern const struct cl_preemption cl_kube_preemption;
