/* Names come from the model, and may hold any bytes. These make them safe to show. */
#ifndef POOLFIX_REPORT_ESCAPE_H
#define POOLFIX_REPORT_ESCAPE_H

#include "base/text.h"

/* For a terminal: control characters and invalid UTF-8 become \xNN. */
void pf_text_add_escaped(pf_text *text, const char *string);

/* The string itself, or a copy with U+FFFD in the place of each invalid byte. */
const char *pf_valid_utf8(pf_arena *arena, const char *string);

/* A path as a URI reference: relative if the path is, else with the scheme "file". */
const char *pf_path_uri(pf_arena *arena, const char *path);

#endif
