/* A 1-D pool run as a 2-D one of height 1, for runtimes that misread uneven pads in 1-D. Unlike a
 * Pad, an optimiser cannot fold this away. */
#include "form/forms.h"

static const char *add_or_drop_height(pf_draft *draft, const char *op_type, const char *input)
{
    return pf_build_axes(&draft->patch, op_type, op_type, input, PF_INTS(2))->output[0];
}

static bool write_plane(pf_draft *draft)
{
    const pf_pool *line = draft->pool;
    if (line->intent.rank != 1 || line->indices || line->operand.channels_last ||
        !pf_element_is_real(line->operand.element) || pf_intent_pads_same(&line->intent))
        return false;
    pf_value input = {.name = (char *)add_or_drop_height(draft, "Unsqueeze", line->input->name)};
    pf_value output = {.name = pf_patch_name(&draft->patch, "plane")};
    pf_pool plane = *line;
    plane.intent.rank = 2;
    plane.intent.axes[0] = (pf_axis){.kernel = 1, .stride = 1, .dilation = 1};
    plane.intent.axes[1] = line->intent.axes[0];
    plane.operand.sizes[0] = 1;
    plane.operand.sizes[1] = line->operand.sizes[0];
    plane.front = (pf_front_pad){0};
    plane.input = &input;
    plane.output = &output;

    draft->pool = &plane;
    bool written = (line->intent.kind == PF_AVERAGE ? pf_counted_form : pf_floor_form).write(draft);
    draft->pool = line;
    draft->relies_on[0] = draft->relies_on[1];
    draft->relies_on[1] = false;
    if (!written)
        return false;
    return pf_draft_finish(draft,
                           (pf_stream){.name = add_or_drop_height(draft, "Squeeze", output.name)});
}

const pf_form pf_plane_form = {"plane", PF_FAMILY_MIXED, write_plane};
