/* A file that several processes update. A reader, or a crash, sees the old text or the new. */
#ifndef CL_CLI_STATE_FILE_H
#define CL_CLI_STATE_FILE_H

#include "stream/stream.h"

struct cl_state_file {
	const char *name; /* as typed */
	char *path;       /* with links resolved */
	int fd;           /* to read; it holds the lock */
};

/* Waits for the lock. The file is to be unlocked whatever the result. */
int cl_state_file_lock(struct cl_state_file *, const char *name, struct cl_error *);
/* Writes, syncs and renames. The file keeps its permissions, and stays compressed if it was. */
int cl_state_file_replace(const struct cl_state_file *, struct cl_stream *, struct cl_error *);
void cl_state_file_unlock(struct cl_state_file *);

#endif
