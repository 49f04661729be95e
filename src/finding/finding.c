#include "finding/finding.h"

const char *pf_code_name(pf_code code)
{
#define NAME(id, name) name,
    static const char *const names[] = {PF_CODES(NAME)};
#undef NAME
    return names[code];
}

const char *pf_verdict_name(pf_model_verdict verdict)
{
    static const char *const names[] = {"right", "fixed", "not known", "fails", "ran right"};
    return names[verdict];
}

pf_finding *pf_report_copy(pf_report *report, const pf_finding *model, const pf_node *node)
{
    pf_arena *arena = report->arena;
    pf_finding *finding = pf_copy(arena, model, 1, sizeof *model);
    if (node) {
        finding->node = pf_copy_string(arena, pf_node_label(node));
        finding->op_type = pf_copy_string(arena, pf_or_empty(node->proto->op_type));
        if (node->scope != node->scope->graph->main)
            finding->scope = pf_scope_path(node->scope, arena);
    }
    PF_PUSH(arena, &report->findings, finding);
    return finding;
}

pf_finding *pf_report_add(pf_report *report, pf_code code, poolfix_level level, const pf_node *node,
                          const char *format, ...)
{
    pf_text message = {.arena = report->arena};
    va_list arguments;
    va_start(arguments, format);
    pf_text_vformat(&message, format, arguments);
    va_end(arguments);
    const pf_finding finding = {.code = code, .level = level, .message = pf_text_string(&message)};
    return pf_report_copy(report, &finding, node);
}

size_t pf_report_remaining(const pf_report *report, poolfix_level level)
{
    size_t remaining = 0;
    for (size_t i = 0; i < report->findings.count; i++)
        remaining += !report->findings.items[i]->fixed && report->findings.items[i]->level >= level;
    return remaining;
}
