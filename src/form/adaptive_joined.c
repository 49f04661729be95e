/* An adaptive pool without Gather: along each axis, a Slice and a plain pool for each run of
 * windows that have one length and one spacing, and a Concat of the results. */
#include "form/adaptive.h"
#include "form/forms.h"

enum {
    MAX_RUNS = 64 /* of one axis; each costs two nodes */
};

typedef struct run {
    int64_t first, end; /* cells */
    int64_t windows, kernel, stride;
} run;

static run run_from(const pf_intent *intent, size_t axis, int64_t size, int64_t index)
{
    pf_window window = pf_window_at(intent, axis, size, index);
    run found = {window.first, window.first + window.cells, 1, window.cells, window.cells};
    while (index + found.windows < intent->axes[axis].adaptive) {
        window = pf_window_at(intent, axis, size, index + found.windows);
        int64_t step = window.first - (found.end - found.kernel);
        if (window.cells != found.kernel || step < 1 || (found.windows > 1 && step != found.stride))
            break;
        found = (run){found.first, found.end + step, found.windows + 1, found.kernel, step};
    }
    return found;
}

static pf_stream pool_run(const pf_lane *lane, pf_stream input, const run *part, int64_t size,
                          size_t number)
{
    pf_draft *draft = lane->draft;
    pf_patch *patch = &draft->patch;
    const char *suffix = pf_format(patch->arena, "%zu", number);
    if (part->end - part->first < size) {
        const char *role = pf_format(patch->arena, "%s%s", pf_lane_role(lane, "Slice"), suffix);
        input = (pf_stream){pf_build_slice(patch, role, input.name, (int64_t)lane->dimension,
                                           part->first, part->end),
                            .element = input.element};
    }
    if (part->kernel == 1)
        return input;
    pf_intent pool = {.kind = draft->pool->intent.kind, .rank = draft->pool->intent.rank};
    for (size_t i = 0; i < pool.rank; i++)
        pool.axes[i] = (pf_axis){.kernel = 1, .stride = 1, .dilation = 1};
    pool.axes[lane->dimension - 2].kernel = part->kernel;
    pool.axes[lane->dimension - 2].stride = part->stride;
    const char *role = pf_format(patch->arena, "%s%s", pf_lane_role(lane, "pool"), suffix);
    return pf_draft_extra_pool(draft, input, role, &pool);
}

static bool join_axis(pf_draft *draft, pf_stream *stream, size_t axis)
{
    const pf_intent *intent = &draft->pool->intent;
    const pf_lane lane = {draft, axis + 2, NULL};
    int64_t size = pf_draft_rely_on(draft, axis);
    const char *parts[MAX_RUNS] = {0};
    size_t count = 0;
    for (int64_t index = 0; index < intent->axes[axis].adaptive; count++) {
        if (size == PF_DYNAMIC || size > PF_MAX_TAPS || count == MAX_RUNS)
            return false;
        const run part = run_from(intent, axis, size, index);
        parts[count] = pool_run(&lane, *stream, &part, size, count).name;
        index += part.windows;
    }
    *stream = (pf_stream){parts[0], .element = stream->element};
    if (count > 1) {
        const char *role = pf_lane_role(&lane, "Concat");
        Onnx__NodeProto *concat = pf_patch_add(&draft->patch, "Concat", role, parts, count);
        stream->name = pf_with_int(&draft->patch, concat, "axis", (int64_t)lane.dimension);
    }
    return true;
}

static bool write_joined(pf_draft *draft)
{
    const pf_intent *intent = &draft->pool->intent;
    if (!pf_draft_is_adaptive(draft) || intent->indices != PF_INDICES_NONE ||
        pf_has_computed_count(draft->pool))
        return false;
    pf_stream stream = pf_draft_strided_axes(draft, pf_draft_input(draft));
    for (size_t i = 0; i < intent->rank; i++)
        if (intent->axes[i].adaptive > 0 && !join_axis(draft, &stream, i))
            return false;
    return draft->patch.nodes.count > 0 && pf_draft_finish(draft, stream);
}

const pf_form pf_joined_form = {"joined", PF_FAMILY_MIXED, write_joined};
