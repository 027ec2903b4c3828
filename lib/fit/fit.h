/* Learning what explains the starts of a log. */
#pragma once

#include "search/settings.h"

/* Adds what it finds to the model, and says in the notes what that explains. */
int cl_fit(struct cl_model *, const struct cl_scheduler *, const struct cl_lab *, struct cl_notes *,
           struct cl_error *);
