/* Fourier transforms are products with a cosine and a sine for each frequency: the STFT of a real
 * signal is a Conv, and a DFT is a MatMul. Frames must be constant, and of at most 4,096
 * samples. */
#include <math.h>

#include "mend/moves.h"
#include "op/empty.h"
#include "shape/step.h"

#define TURN 6.283185307179586

enum {
    MAX_FRAME = 4096,  /* the kernels grow with its square */
    MAX_LENGTH = 1024, /* and a DFT's matrix has up to four times as many cells */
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

/* Each side of a DFT has some cells along its axis, of one part if they are real and else two. */
typedef struct side {
    int64_t cells, parts;
} side;

static const char *add_waves(pf_mending *mending, side from, side to, int64_t length)
{
    pf_arena *scratch = pf_arena_child(mending->node->scope->graph->arena);
    bool is_inverse = pf_read_int(mending->node, "inverse");
    int64_t rows = from.cells * from.parts, columns = to.cells * to.parts;
    double *waves = PF_NEW_ARRAY(scratch, double, (size_t)(rows * columns));
    for (int64_t i = 0; i < rows * columns; i++) {
        int64_t row = i / columns, column = i % columns, cell = row / from.parts;
        double turns = (double)(cell * (column / to.parts) % length) / (double)length;
        /* An imaginary part is a quarter of a turn ahead. */
        turns = (is_inverse ? turns : -turns) + (double)(row % from.parts - column % to.parts) / 4;
        /* In half a spectrum, a bin stands for its mirror image too. */
        double times = to.parts == 1 && 2 * cell % length != 0 ? 2 : 1;
        bool is_zero = fabs(fmod(turns, 0.5)) == 0.25;
        waves[i] = is_zero ? 0 : cos(TURN * turns) * times / (is_inverse ? (double)length : 1);
    }
    Onnx__TensorProto *matrix =
        pf_tensor_of_reals(mending->patch->arena, mending->element, PF_INTS(rows, columns), waves);
    pf_arena_free(scratch);
    return pf_patch_tensor(mending->patch, "waves", matrix);
}

static bool write_dft(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const pf_node *node = mending->node;
    pf_cells x;
    size_t axis;
    double listed = node->scope->opset < 20 ? (double)pf_read_int(node, "axis") : -2;
    if (!pf_cells_of(node->inputs[0], &x) ||
        !pf_read_number(node, "axis", patch->scratch, &listed) || fabs(listed) > PF_MAX_RANK ||
        !pf_resolve_axis((int64_t)listed, x.shape.rank, &axis) || axis + 1 == x.shape.rank ||
        !pf_element_is_real(mending->element))
        return false;
    size_t last = x.shape.rank - 2;
    side from = {pf_value_size(x.value, axis), pf_value_size(x.value, last + 1)};
    bool is_half = pf_read_int(node, "onesided"),
         gives_real = is_half && pf_read_int(node, "inverse");
    double stated = gives_real ? 2 * ((double)from.cells - 1) : (double)from.cells;
    if (!pf_read_number(node, "dft_length", patch->scratch, &stated) || from.cells < 1 ||
        from.parts < 1 || from.parts > 2 || !(stated >= 1 && stated <= MAX_LENGTH))
        return pf_mend_refuse(mending, "its length is not constant, or over 1024");
    int64_t length = (int64_t)stated, needed = gives_real ? length / 2 + 1 : length;
    const side to = {is_half && !gives_real ? length / 2 + 1 : length, gives_real ? 1 : 2};
    if (from.cells > needed) {
        x = (pf_cells){pf_build_slice(patch, "needed", x.name, (int64_t)axis, 0, needed), x.shape,
                       NULL};
        from.cells = needed;
    }
    int64_t order[PF_MAX_RANK];
    for (size_t i = 0; i < x.shape.rank; i++)
        order[i] = (int64_t)(i == axis ? last : i == last ? axis : i);
    const pf_ints swap = {order, x.shape.rank};
    if (axis != last)
        x = (pf_cells){pf_build_transpose(patch, "swapped", x.name, swap), x.shape, NULL};
    x.shape.dims[axis] = x.shape.dims[last];
    x.shape.dims[last] = (pf_dim){.offset = from.cells};
    pf_shape rows = {
        2, {pf_mend_span(mending, &x.shape, 0, last), {.offset = from.cells * from.parts}}};
    const char *y = pf_mend_shaped(mending, &x, &rows);
    y = PF_BUILD(patch, "MatMul", "MatMul", y, add_waves(mending, from, to, length));
    rows.dims[1].offset = to.cells * to.parts;
    x.shape.dims[last].offset = to.cells;
    x.shape.dims[last + 1].offset = to.parts;
    y = pf_mend_shaped(mending, &(pf_cells){y, rows, NULL}, &x.shape);
    return pf_mend_finish(mending, axis == last ? y : pf_build_transpose(patch, "back", y, swap));
}

const pf_mend pf_dft_mend = {
    .op_types = "DFT",
    .name = "dft-as-matmul",
    .writes = "MatMul",
    .write = write_dft,
    .examples = "17 (float[N,7,3,1] x) => (float[N,4,3,2] y) <int64 n = {6}> "
                "{ y = DFT <onesided = 1> (x, n) }\n"
                "20 (float[2,3,5,2] x) => (float[2,3,8,2] y) <int64 n = {8}> "
                "{ y = DFT <inverse = 1> (x, n) }\n"
                "20 (float[2,4,2] x) => (float[2,6,1] y) <int64 n = {6}, int64 a = {1}> "
                "{ y = DFT <inverse = 1, onesided = 1> (x, n, a) }\n",
};
