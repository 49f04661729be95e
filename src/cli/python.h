/* Real runtimes are run by the Python module. */
#ifndef POOLFIX_CLI_PYTHON_H
#define POOLFIX_CLI_PYTHON_H

#include "cli/console.h"

/* Becomes `python -m poolfix ARGUMENTS...`, which end in NULL. Returns only on failure, and then
 * says that `reason`, a command or a flag, needs Python. */
exit_code run_in_python(const char *reason, char *const *arguments);

#endif
