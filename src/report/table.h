/* The table of verdicts that ends a text report: a row for each model, a column for each runtime.
 */
#ifndef POOLFIX_REPORT_TABLE_H
#define POOLFIX_REPORT_TABLE_H

#include "finding/finding.h"

typedef struct pf_verdict_table {
    pf_words headings;
    PF_VECTOR(pf_words) rows; /* the file, and then a cell for each heading so far, or NULL */
} pf_verdict_table;

/* `report` is NULL for a file that could not be processed. */
void pf_verdict_table_add(pf_verdict_table *table, const char *file, const pf_report *report,
                          pf_arena *arena);
void pf_verdict_table_write(const pf_verdict_table *table, pf_text *text);

#endif
