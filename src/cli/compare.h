/* `poolfix compare` runs real runtimes, so the Python module does the work. */
#ifndef POOLFIX_CLI_COMPARE_H
#define POOLFIX_CLI_COMPARE_H

#include "cli/console.h"

/* Becomes `python -m poolfix compare ARGUMENTS...`, which end in NULL. Returns only on failure. */
exit_code compare_in_python(char *const *arguments);

#endif
