/* The STFT of a real signal is a Conv with a cosine and a sine for each frequency. */
#include <math.h>

#include "mend/parts.h"
#include "op/empty.h"

#define TURN 6.283185307179586

enum {
    MAX_FRAME = 4096, /* the kernels grow with its square */
};

static const char *add_kernels(pf_mending *mending, int64_t frame, int64_t bins)
{
    pf_patch *patch = mending->patch;
    pf_arena *scratch = pf_arena_child(mending->node->scope->graph->arena);
    double *weights = PF_NEW_ARRAY(scratch, double, (size_t)(2 * bins * frame));
    for (int64_t bin = 0; bin < bins; bin++) {
        for (int64_t i = 0; i < frame; i++) {
            double angle = TURN * (double)(bin * i % frame) / (double)frame;
            weights[2 * bin * frame + i] = cos(angle);
            weights[(2 * bin + 1) * frame + i] = -sin(angle);
        }
    }
    Onnx__TensorProto *waves =
        pf_tensor_of_reals(patch->arena, mending->element, PF_INTS(2 * bins, 1, frame), weights);
    pf_arena_free(scratch);
    const char *kernels = pf_patch_tensor(patch, "waves", waves);
    const char *window = pf_mend_input(mending, 2);
    return window ? PF_BUILD(patch, "Mul", "windowed", kernels, window) : kernels;
}

static bool write_stft(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const pf_node *node = mending->node;
    double step = 0, length = (double)pf_value_size(pf_node_input(node, 2), 0);
    if (!pf_read_number(node, "frame_step", patch->arena, &step) ||
        !pf_read_number(node, "frame_length", patch->arena, &length) ||
        !(step >= 1 && step <= INT32_MAX && length >= 1 && length <= MAX_FRAME))
        return pf_mend_refuse(mending, "its frames are not constant, or longer than 4096");
    /* The default exporter leaves out the last axis of a real signal. */
    if ((pf_value_rank(node->inputs[0]) != 2 && pf_value_size(node->inputs[0], 2) != 1) ||
        !pf_element_is_real(mending->element))
        return pf_mend_refuse(mending, "its signal is not known to be real");
    int64_t frame = (int64_t)length, bins = pf_read_int(node, "onesided") ? frame / 2 + 1 : frame;
    const char *signal = pf_build_regroup(patch, "signal", pf_mend_input(mending, 0),
                                          pf_sizes_of(node->inputs[0], patch->arena), 1, 1);
    const char *kernels = add_kernels(mending, frame, bins);
    Onnx__NodeProto *conv = PF_PATCH_ADD(patch, "Conv", "Conv", signal, kernels);
    pf_set_ints(patch, conv, NULL, "kernel_shape", PF_INTS(frame));
    pf_set_ints(patch, conv, NULL, "strides", PF_INTS((int64_t)step));
    const char *y = pf_build_transpose(patch, "frames_first", conv->output[0], PF_INTS(0, 2, 1));
    return pf_mend_finish(mending, pf_build_reshape(patch, "complex", y, PF_INTS(0, 0, bins, 2)));
}

const pf_mend pf_stft_mend = {
    .op_types = "STFT",
    .name = "stft",
    .writes = "Conv",
    .write = write_stft,
    .examples = "17 (float[N,50,1] x, float[16] w) => (float[N,7,9,2] y) <int64 s = {5}> "
                "{ y = STFT <onesided = 1> (x, s, w) }\n"
                "17 (float[1,30,1] x) => (float[1,6,8,2] y) <int64 s = {4}, int64 n = {8}> "
                "{ y = STFT <onesided = 0> (x, s, , n) }\n",
};
