/* What the public commands have in common. */
#ifndef POOLFIX_API_COMMANDS_H
#define POOLFIX_API_COMMANDS_H

#include "pass/pass.h"

/* The options, or the defaults for NULL. */
pf_options *pf_options_new(pf_arena *arena);
const pf_options *pf_options_or_defaults(const poolfix_options *options, pf_arena *arena);

/* Gives the report its home in `arena`. */
pf_report *pf_report_new(pf_arena *arena, const char *command, const char *file);

/* A copy for poolfix_free. Out of memory, it unwinds as the arena does. */
char *pf_text_for_caller(const char *text, pf_arena *arena);

#endif
