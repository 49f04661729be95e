/* A quantizer that meets an infinity while it calibrates writes a scale that ruins every cell. */
#include <math.h>

#include "pass/pass.h"
#include "shape/infer.h"

static bool has_ruined_scale(const pf_node *node, pf_arena *scratch)
{
    double scale;
    return pf_equal(node->proto->op_type, "QuantizeLinear") && !node->callee &&
           pf_value_is_used(pf_node_output(node, 0)) &&
           pf_value_scalar(pf_node_input(node, 1), scratch, &scale) && !isfinite(scale);
}

/* The nodes that follow inherit the scale, so the first stands for all. */
bool pf_pass_scales(pf_run *run, pf_error *error)
{
    (void)error;
    if (!pf_graph_may_have(run->graph, "QuantizeLinear"))
        return true;
    for (size_t i = 0; i < run->graph->scopes.count; i++) {
        PF_EACH_NODE(node, run->graph->scopes.items[i]) {
            if (!has_ruined_scale(node, run->arena))
                continue;
            pf_report_add(run->report, PF_CODE_RUINED_SCALE, POOLFIX_LEVEL_ERROR, node,
                          "this QuantizeLinear has a scale that is not finite, so no value "
                          "survives it")
                ->hint = "fix the original export anew and quantize that, or quantize first and "
                         "fix last; a Pad of the model's own must be left out of quantization";
            return true;
        }
    }
    return true;
}
