/*
 * What every command shares: options, loading, diagnostics, output and the exit status. A stage
 * needs only cl_filter_main. Any other tool describes itself in a struct cl_program.
 */
#pragma once

#include "cycle/registry.h"
#include "load/load.h"

enum cl_status { CL_EXIT_DONE, CL_EXIT_NO, CL_EXIT_ERROR, CL_EXIT_UNDECIDED };

/* The common options that only some programs obey. The others refuse them. */
enum cl_takes { CL_TAKES_JOBS = 1, CL_TAKES_LIKE = 2, CL_TAKES_ALL = 4, CL_TAKES_CHECK = 8 };

/* The options that programs share. A program's own option of the same name hides one. */
struct cl_common {
	bool help, version, zstd, strict, all, check;
	int like; /* an index of cl_schedulers */
	bool has_like;
	const struct cl_selector *jobs; /* or NULL; aliases are resolved once input is loaded */
	int completion, format;         /* indexes of the words given; see import for the format */
	cl_qty max_records, max_input;
	struct cl_import_options import; /* --now is import.now */
};

/* A loaded stream. */
struct cl_input {
	const char *name; /* its first file, for headings */
	struct cl_stream *stream;
	struct cl_model *model;
	struct cl_load_totals totals;
};

/* One run of a command. Everything here lasts until the process ends. */
struct cl_command {
	const struct cl_program *program;
	void *config;
	struct cl_common common;
	bool lean;                      /* keep no text of jobs; common.import.lean implies it */
	cl_words_vec files;             /* the operands; "-" if there were none */
	bool named_files;               /* there was an operand */
	struct cl_text given;           /* the options used, as JSON members for the summary */
	CL_VEC(struct cl_input) inputs; /* one, or with CL_READS_EACH one for each file */
	struct cl_model *model;         /* of the first input, or NULL */
	struct cl_notes notes;
	struct cl_run run; /* see cl_command_run */
	/* The rest is the front end's own. */
	const struct cl_load *loading; /* or NULL */
	cl_id_vec emptied;             /* see struct cl_run */
	struct cl_sink *output;
	CL_VEC(struct cl_job_before) jobs_before; /* see cl_remember_input */
	CL_VEC(struct cl_node) nodes_before;
	int verdict_fd; /* in the fork of namespace.c; otherwise 0 */
	bool fails_in_default;
	bool streaming, unread; /* a stream is half written; the reader has gone */
	size_t warned, told;    /* how many notes have reached standard error */
};

enum cl_reads {
	CL_READS_ALL,  /* the files are one stream */
	CL_READS_EACH, /* each file is a stream of its own */
};

struct cl_program {
	const char *name;                /* "clwhy" */
	const char *purpose;             /* a line for --help */
	const struct cl_option *options; /* or NULL */
	const void *defaults;            /* its config before any option; NULL is zeroed */
	size_t config_size;
	enum cl_reads reads;
	unsigned takes;    /* enum cl_takes */
	bool judges;       /* the exit status gives the verdict even without --check */
	bool judges_input; /* its no is a fault in what it read, however much is missing */
	/*
	 * May be NULL. Called before any input is read: it may refuse a use of the options, set
	 * lean or common.import.lean, or change files: with none, nothing is loaded.
	 */
	int (*prepare)(struct cl_command *, void *config, struct cl_error *);
	/* Does the work and writes the output. -1 prints the error and exits with status 2. */
	int (*run)(struct cl_command *, const void *config, struct cl_error *);
};

/* Both return the exit status. */
int cl_filter_main(const struct cl_stage *, int argc, char *argv[]);
int cl_program_main(const struct cl_program *, int argc, char *argv[]);

/*
 * What a stage runs on: a ledger of the first input with every job entered, a placer, the notes
 * and the common options. It is opened on the first call. A tool that enters jobs itself sets
 * run.ledger and run.placer instead.
 */
const struct cl_run *cl_command_run(struct cl_command *);

/* Loads a further stream, such as a state file, under the same options. fd stays the caller's. */
int cl_command_load(struct cl_command *, int fd, const char *name, struct cl_input *,
                    struct cl_error *);
void cl_input_close(struct cl_input *);

/* One line on standard error: the program, the heading, and the message made printable. */
void cl_command_say(const struct cl_command *, const char *heading, const char *message);
/*
 * Prints new warnings and messages, and fails if there was a warning under --strict. Each writer
 * below calls it first, so only a tool that changes a file need call it.
 */
int cl_command_flush_notes(struct cl_command *, struct cl_error *);

/*
 * Standard output, compressed under -z. The final flush is checked, and output to a closed
 * pipe is quietly dropped.
 */

/* The first input with its decisions, exported from run.ledger if that is open, and the summary. */
int cl_command_write_stream(struct cl_command *, struct cl_error *);
int cl_command_write_summary(struct cl_command *, struct cl_error *);
/* Any text. It may be called many times. */
int cl_command_write(struct cl_command *, const char *bytes, size_t size, struct cl_error *);

bool cl_output_is_terminal(void);
/* Standard error is a terminal that is not dumb. */
bool cl_shows_progress(void);
/* A terminal that is not dumb, with NO_COLOR unset or empty. */
bool cl_output_has_colour(void);

/* Fills inputs and model, then resolves --jobs, which must match a job. */
int cl_command_read(struct cl_command *, struct cl_error *);
/* Fails if writing to the option's path, unless that is NULL, would overwrite one of the inputs. */
int cl_spare_inputs(const struct cl_command *, const char *option, const char *path,
                    struct cl_error *);
/* Appends a whole file of at most 16 MiB, such as a batch script. */
int cl_read_text_file(const char *name, struct cl_text *, struct cl_error *);

/*
 * Feeds input to sh -c command and appends what it prints. It fails if the command does, outlasts
 * the timeout (0 for none) or prints out of all proportion; its process group is then killed.
 */
int cl_child_filter(const char *command, const struct cl_text *input, cl_time timeout,
                    struct cl_text *output, struct cl_error *);

/* A file that several processes update. A reader, or a crash, sees the old text or the new. */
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
