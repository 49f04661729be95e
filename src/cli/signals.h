/* Ctrl-C and its kin end the program at once, unless a save must first remove its drafts. */
#ifndef POOLFIX_CLI_SIGNALS_H
#define POOLFIX_CLI_SIGNALS_H

#include <stdbool.h>

void signals_install(void);

/* These bracket a save, on any thread. The last one out dies of a signal that came meanwhile. */
void signals_defer(void);
void signals_resume(void);

/* For poolfix_model_set_cancel. */
bool signal_is_pending(void *unused);

#endif
