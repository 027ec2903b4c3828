/* Cuts a table's line into cells, by whichever rule its command printed it. */
#ifndef CL_IMPORT_SLURM_CELLS_H
#define CL_IMPORT_SLURM_CELLS_H

#include "base/vec.h"

/* Offsets in the line. The end is outside. */
struct slurm_cell {
	size_t start, end;
};

typedef CL_VEC(struct slurm_cell) slurm_cells;

/* Each replaces the cells. With a separator other than "|", a cell may be in double quotes. */
void slurm_cut_at(const char *line, char separator, slurm_cells *);
void slurm_cut_words(const char *line, slurm_cells *);
/* By the columns of a rule of dashes. False if text lies between them, or the line ends early. */
bool slurm_cut_ruled(const char *line, const slurm_cells *rule, slurm_cells *);
/* By the titles that values line up with, on the left or the right. False if they do not. */
bool slurm_cut_aligned(const char *line, const slurm_cells *titles, slurm_cells *);
struct slurm_cell slurm_trim(const char *line, struct slurm_cell);

#endif
