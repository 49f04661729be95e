/* Finds and reads a user's rule files. */
#ifndef POOLFIX_RULE_READ_H
#define POOLFIX_RULE_READ_H

#include "rule/file.h"

typedef PF_VECTOR(const char *) pf_rule_paths;

/* The file itself, or the rule files in and below a folder, in the order of their paths. */
bool pf_find_rule_files(const char *path, pf_rule_paths *found, pf_arena *arena, pf_error *error);

/* Fills in all that does not need the parser. NULL, with the cause, if the file is no UTF-8 text.
 */
pf_rule_file *pf_rule_file_read(const char *path, pf_arena *arena, pf_error *error);

/* The same for the file's bytes. */
const char *pf_rule_text(const char *bytes, size_t size, pf_arena *arena, pf_error *error);

#endif
