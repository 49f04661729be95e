/* Rule files, built in or a user's, as far as they are known without parsing them. */
#ifndef POOLFIX_RULE_FILE_H
#define POOLFIX_RULE_FILE_H

#include "base/text.h"
#include "base/vector.h"

typedef enum pf_rule_kind {
    PF_MEND_FILE,
    PF_QUIRK_FILE,
} pf_rule_kind;

typedef struct pf_rule_file {
    pf_rule_kind kind;
    const char *name;  /* the file's, without its ending */
    const char *roots; /* the operators that it can match, separated by spaces */
    const char *says;
    const char *text;
    const char *loses; /* of a mend that is not exact; else NULL */
    const char *path;  /* NULL if it is built in */
    bool was_run;      /* a user's mend gave the right values on all its examples */
} pf_rule_file;

typedef PF_VECTOR(const pf_rule_file *) pf_rule_files;

/* The files of rules/, by kind and then by name. The build makes the list. */
extern const pf_rule_file pf_built_in_rules[];
extern const size_t pf_built_in_rule_count;

/* NULL if there is none. `users` may be NULL. */
const pf_rule_file *pf_rule_file_named(pf_rule_kind kind, const char *name,
                                       const pf_rule_files *users);

/* Whether the word is one of those that spaces or bars separate. */
bool pf_is_listed(const char *words, const char *word);

#endif
