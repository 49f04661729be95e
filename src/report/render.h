/* The renderer, and the formats that it writes. */
#ifndef POOLFIX_REPORT_RENDER_H
#define POOLFIX_REPORT_RENDER_H

#include "report/digest.h"
#include "report/table.h"

typedef struct pf_totals {
    size_t files, failed, changed, refused;
    size_t compared, verified; /* by `verify` */
    size_t pools, pools_rewritten;
    size_t fixed;
    size_t fixable;                            /* remaining errors that `fix` would mend */
    size_t remaining[POOLFIX_LEVEL_ERROR + 1]; /* by level */
} pf_totals;

typedef struct poolfix_renderer pf_renderer;

/* The totals include a report by the time that the format sees it. */
typedef struct pf_report_format {
    void (*start)(pf_renderer *renderer);
    void (*add)(pf_renderer *renderer, const pf_report *report, const char *output);
    void (*add_failure)(pf_renderer *renderer, const char *file, const pf_error *failure);
    void (*finish)(pf_renderer *renderer);
} pf_report_format;

extern const pf_report_format pf_text_report, pf_json_report, pf_sarif_report;

struct poolfix_renderer {
    pf_arena *arena; /* a root arena */
    const pf_report_format *format;
    unsigned flags;
    poolfix_sink sink;
    void *context;
    bool sink_failed;
    bool closed; /* finished, or stopped halfway by an error */

    pf_totals totals;
    pf_text pending;  /* not yet given to the sink */
    pf_digest digest; /* of text: the findings that wait for the end of a batch */
    pf_verdict_table table;
    struct json_t *document; /* JSON and SARIF are written whole, at the end */
};

void pf_render_report(pf_renderer *renderer, const pf_report *report, const char *output);
void pf_render_failure(pf_renderer *renderer, const char *file, const pf_error *failure);

/* Gives the pending text to the sink, if there are at least `threshold` bytes of it. */
void pf_render_flush(pf_renderer *renderer, size_t threshold);
enum {
    PF_RENDER_CHUNK = 1 << 16
};

const char *pf_level_name(poolfix_level level);

/* Such as "my-npu gives 1x8x8". `expected` is the finding's. */
void pf_render_deviation(const pf_deviation *deviation, const char *expected, pf_text *text);

/* Adds the lines that follow a finding's message, each after a newline and `indent`. */
void pf_render_details(const pf_finding *finding, const char *indent, pf_text *text);

#endif
