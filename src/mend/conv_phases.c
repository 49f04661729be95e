/* A dilated window meets only cells of one phase, which lie a dilation apart. With each phase as a
 * sample of the batch, a plain Conv does the same work. */
#include "mend/sliding.h"

static const char *keep_first(pf_patch *patch, const char *x, size_t axis, pf_length count)
{
    const char *ends = pf_build_shape(patch, PF_LENGTHS(count));
    const char *starts = pf_build_ints(patch, "starts", PF_INTS(0));
    return PF_BUILD(patch, "Slice", "Slice", x, starts, ends,
                    pf_build_ints(patch, "axes", PF_INTS((int64_t)axis)));
}

/* Moves the phases of an axis into the batch, or back. `outer` has the lengths with the phases
 * neither here nor there. */
static const char *move_phases(pf_patch *patch, const char *x, const pf_lengths *outer, size_t axis,
                               int64_t phases, bool to_batch)
{
    const pf_length rows = pf_cells_between(patch, outer, 1, axis + 1);
    const pf_length rest = pf_cells_between(patch, outer, axis + 1, outer->rank);
    const pf_length pair[] = {pf_fixed(phases), rows};
    x = pf_build_sized(patch, "phases", x,
                       PF_LENGTHS(outer->of[0], pair[to_batch], pair[!to_batch], rest));
    return pf_build_transpose(patch, "moved", x, PF_INTS(0, 2, 1, 3));
}

/* Pads each axis, to a whole number of cells for each phase. */
static const char *pad_to_phases(const pf_sliding *layer, pf_lengths *all)
{
    pf_patch *patch = layer->patch;
    pf_sliding grown = *layer;
    for (size_t i = 0; i < layer->rank; i++) {
        pf_slide *axis = &grown.axes[i];
        const pf_length padded = pf_length_plus(patch, all->of[2 + i], axis->begin + axis->end);
        const pf_length each = pf_length_over(patch, padded, axis->dilation);
        all->of[2 + i] = pf_length_times(patch, each, pf_fixed(axis->dilation));
        axis->end += padded.list ? axis->dilation - 1 : all->of[2 + i].number - padded.number;
    }
    const char *x = pf_add_margins(&grown, layer->rank, 0);
    for (size_t i = 0; i < layer->rank; i++)
        if (all->of[2 + i].list && layer->axes[i].dilation > 1)
            x = keep_first(patch, x, 2 + i, all->of[2 + i]);
    return x;
}

/* Drops what the longer pads added, and the windows between strides. */
static const char *crop(const pf_sliding *layer, const char *y, const pf_lengths *all)
{
    pf_patch *patch = layer->patch;
    const pf_lengths in = pf_sliding_lengths(layer, layer->x, layer->inputs, 0);
    for (size_t i = 0; i < layer->rank; i++) {
        const pf_slide *axis = &layer->axes[i];
        const pf_length windows =
            pf_length_plus(patch, in.of[2 + i], axis->begin + axis->end + 1 - pf_slide_span(axis));
        if (windows.list ? axis->dilation > 1 : windows.number != all->of[2 + i].number)
            y = keep_first(patch, y, 2 + i, windows);
        y = pf_add_steps(patch, y, 2 + i, 0, 0, axis->stride);
    }
    return y;
}

static bool write_by_phases(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    pf_sliding layer;
    if (!pf_read_sliding(mending, &layer) || !pf_sliding_dilates(&layer))
        return false;
    pf_sliding plain = layer;
    pf_lengths all = pf_sliding_lengths(&layer, layer.x, layer.inputs, 0);
    pf_length batches[PF_SLIDING_AXES];
    const char *x = pad_to_phases(&layer, &all);
    for (size_t i = 0; i < layer.rank; i++) {
        int64_t phases = layer.axes[i].dilation;
        plain.axes[i] = (pf_slide){.kernel = layer.axes[i].kernel, .stride = 1, .dilation = 1};
        batches[i] = all.of[0];
        all.of[2 + i] = pf_length_over(patch, all.of[2 + i], phases);
        x = phases > 1 ? move_phases(patch, x, &all, 2 + i, phases, true) : x;
        all.of[0] = pf_length_times(patch, all.of[0], pf_fixed(phases));
    }
    plain.x = pf_build_sized(patch, "samples", x, &all);
    x = pf_add_sliding(&plain);
    all.of[1] = pf_fixed(layer.outputs);
    for (size_t i = 0; i < layer.rank; i++)
        all.of[2 + i] = pf_length_plus(patch, all.of[2 + i], 1 - layer.axes[i].kernel);
    for (size_t i = layer.rank; i-- > 0;) {
        int64_t phases = layer.axes[i].dilation;
        all.of[0] = batches[i];
        x = phases > 1 ? move_phases(patch, x, &all, 2 + i, phases, false) : x;
        all.of[2 + i] = pf_length_times(patch, all.of[2 + i], pf_fixed(phases));
    }
    return pf_mend_finish(mending, crop(&layer, pf_build_sized(patch, "Reshape", x, &all), &all));
}

const pf_mend pf_space_to_batch_mend = {
    .op_types = "Conv",
    .name = "space-to-batch",
    .writes = "a Conv without dilations, with their phases in the batch",
    .write = write_by_phases,
    .examples = "13 (float[2,4,8,10] x, float[6,2,3,2] w, float[6] b) => (float[2,6,6,4] y) { y = "
                "Conv <group = 2, dilations = [2, 3], pads = [1, 0, 1, 0], strides = [1, 2]> "
                "(x, w, b) }\n"
                "11 (float[N,2,T] x, float[3,2,3] w) => (float[N,3,T] y) "
                "{ y = Conv <pads = [4, 4], dilations = [4]> (x, w) }\n",
};
