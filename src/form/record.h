/* The line in a rewritten pool's doc_string that says what was meant. It is a stored format, which
 * docs/pools.md defines. */
#ifndef POOLFIX_FORM_RECORD_H
#define POOLFIX_FORM_RECORD_H

#include "form/catalog.h"

typedef struct pf_pool_record {
    pf_intent intent;
    const pf_form *form;
    pf_variant variant;
    int32_t element;
    int32_t dequantized_element; /* PF_UNDEFINED unless between Dequantize and Quantize */
    int64_t sizes[PF_MAX_AXES];  /* PF_DYNAMIC where the form relies on none */
    bool has_computed_count; /* the model computes the output size, so `intent` only stands in for
                                it */
} pf_pool_record;

/* Whether the text has a record of any version, readable or not. */
bool pf_record_present(const char *doc_string);

/* False if there is none, or if it holds anything that this release does not know. */
bool pf_record_parse(const char *doc_string, pf_arena *arena, pf_pool_record *record);

/* The text with this record as its last line, and without an earlier one. */
char *pf_record_append(const char *doc_string, const pf_pool_record *record, pf_arena *arena);

#endif
