/* The kit as a folder. docs/device.md has its layout. */
#ifndef POOLFIX_PROBE_KIT_H
#define POOLFIX_PROBE_KIT_H

#include "probe/case.h"

/* The text of run_kit.py. The build makes it. */
extern const char pf_kit_runner[];

bool pf_kit_write(const pf_cases *cases, const char *folder, pf_arena *arena, pf_error *error);

/* Sets the answers of each case. Fails on a damaged one, on a model that is not the case's, and if
 * there is no answer at all. */
bool pf_kit_read(pf_cases *cases, const char *folder, pf_arena *arena, pf_error *error);

/* A regular file appears whole or not at all. */
bool pf_write_file(const char *path, const void *bytes, size_t size, pf_arena *arena,
                   pf_error *error);

#endif
