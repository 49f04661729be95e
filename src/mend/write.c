/* What is checked before and after each mend. */
#include "mend/equation.h"
#include "mend/parts.h"
#include "op/fit.h"

/* After an unknown operator, the type may still be known where the schema says it is the same. */
static int32_t element_of(const pf_node *node)
{
    const pf_schema *schema = pf_node_schema(node);
    int group = pf_schema_input(schema, 0)->group;
    int32_t element = PF_UNDEFINED;
    for (size_t i = 0; !element && i < node->proto->n_input; i++)
        if (pf_schema_input(schema, i)->group == group)
            element = pf_value_element(node->inputs[i]);
    if (!element && pf_schema_output(schema, 0)->group == group)
        element = pf_value_element(node->outputs[0]);
    return element;
}

bool pf_mend_write(const pf_mend *mend, pf_mending *mending)
{
    const pf_node *node = mending->node;
    if (pf_has_references(node->proto))
        return pf_mend_refuse(mending, "it takes an attribute from its caller");
    if (!pf_node_input(node, 0) || !pf_node_output(node, 0) ||
        !pf_node_has_ports(node, pf_node_schema(node)))
        return pf_mend_refuse(mending, "it lacks an input or an output, or has too many");
    mending->element = element_of(node);
    if (!(mend->file ? pf_write_equation(mend->file, mending) : mend->write(mending)) ||
        mending->refusal)
        return false;
    mending->refusal = pf_patch_misfit(mending->patch);
    return !mending->refusal;
}
