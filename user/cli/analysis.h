/* What the report and diff commands share. It explains its own failure, and returns an exit status.
 */
#pragma once

#include "merge/merge.h"

/* Merge the files at @paths. If anything in them was lost or not observed, say so. */
int analysis_open(char *const *paths, size_t count, bool raw_names, struct merge **out);
