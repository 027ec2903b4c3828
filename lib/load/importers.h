/* The outside formats. */
#pragma once

#include "import/importer.h"

/* Text goes to the first that recognises it, so the least particular comes last. */
/* clang-format off */
#define CL_IMPORTER_TABLE(ROW) \
	ROW(kube) \
	ROW(slurm) \
	ROW(swf) \
	ROW(csv)
/* clang-format on */

#define CL_DECLARE_IMPORTER(name) extern const struct cl_importer cl_##name##_importer;
CL_IMPORTER_TABLE(CL_DECLARE_IMPORTER)
