#include "pool/operator.h"

#include <inttypes.h>

#include "graph/attribute.h"

#define TYPE(name) ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__##name

enum {
    OPSET_WITH_COUNT_INCLUDE_PAD = 7
};

static const struct {
    const char *name, *domain;
    pf_kind kind;
} operators[] = {
    [PF_OP_MAX_POOL] = {"MaxPool", NULL, PF_MAX},
    [PF_OP_AVERAGE_POOL] = {"AveragePool", NULL, PF_AVERAGE},
    [PF_OP_LP_POOL] = {"LpPool", NULL, PF_LP},
    [PF_OP_QLINEAR_AVERAGE_POOL] = {"QLinearAveragePool", "com.microsoft", PF_AVERAGE},
    [PF_OP_NHWC_MAX_POOL] = {"NhwcMaxPool", "com.microsoft", PF_MAX},
};

static const char *const auto_pad_names[] = {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"};

pf_operator pf_operator_of(const Onnx__NodeProto *node)
{
    for (pf_operator op = PF_OP_MAX_POOL; op < PF_COUNT(operators); op++) {
        if (!pf_equal(node->op_type, operators[op].name))
            continue;
        const char *domain = operators[op].domain;
        bool same = domain ? pf_equal(node->domain, domain) : pf_is_standard_domain(node->domain);
        return same ? op : PF_OP_NONE;
    }
    return PF_OP_NONE;
}

const char *pf_operator_name(pf_operator op)
{
    return operators[op].name;
}

const char *pf_operator_domain(pf_operator op)
{
    return operators[op].domain;
}

bool pf_operator_channels_last(const Onnx__NodeProto *node)
{
    return pf_operator_of(node) == PF_OP_NHWC_MAX_POOL ||
           pf_attribute_int(node, "channels_last", 0) != 0;
}

bool pf_has_empty_strides(const Onnx__NodeProto *node)
{
    return pf_attribute_find(node, "strides") && pf_attribute_ints(node, "strides").count == 0;
}

/* A value of the wrong type would otherwise read as absent, or as zero. */
static bool check_types(const Onnx__NodeProto *node, pf_error *error)
{
    static const struct {
        const char *name, *expected;
        Onnx__AttributeProto__AttributeType type;
    } known[] = {
        {"kernel_shape", "a list of integers", TYPE(INTS)},
        {"strides", "a list of integers", TYPE(INTS)},
        {"dilations", "a list of integers", TYPE(INTS)},
        {"pads", "a list of integers", TYPE(INTS)},
        {"ceil_mode", "an integer", TYPE(INT)},
        {"count_include_pad", "an integer", TYPE(INT)},
        {"storage_order", "an integer", TYPE(INT)},
        {"auto_pad", "a string", TYPE(STRING)},
    };
    for (size_t i = 0; i < PF_COUNT(known); i++) {
        const Onnx__AttributeProto *attribute = pf_attribute_find(node, known[i].name);
        if (attribute && attribute->has_type && attribute->type != known[i].type)
            return PF_FAIL(error, POOLFIX_ERROR_MODEL, "%s must be %s", known[i].name,
                           known[i].expected);
    }
    return true;
}

/* An absent or empty list stands for `least` everywhere, which is each list's default. */
static bool read_list(const Onnx__NodeProto *node, const char *name, size_t count, int64_t least,
                      int64_t *values, pf_error *error)
{
    pf_ints list = pf_attribute_ints(node, name);
    if (list.count != 0 && list.count != count)
        return PF_FAIL(error, POOLFIX_ERROR_MODEL, "%s has length %zu, but kernel_shape needs %zu",
                       name, list.count, count);
    for (size_t i = 0; i < count; i++) {
        values[i] = list.count > 0 ? list.items[i] : least;
        if (values[i] < least)
            return PF_FAIL(error, POOLFIX_ERROR_MODEL,
                           "%s[%zu] is %" PRId64 ", but must be at least %" PRId64, name, i,
                           values[i], least);
        if (values[i] > PF_MAX_EXTENT)
            return PF_FAIL(error, POOLFIX_ERROR_MODEL,
                           "%s[%zu] is %" PRId64 ", so large that window arithmetic would overflow",
                           name, i, values[i]);
    }
    return true;
}

static bool read_strides(const Onnx__NodeProto *node, size_t rank, const int64_t *kernel,
                         int64_t *strides, pf_error *error)
{
    pf_ints given = pf_attribute_ints(node, "strides");
    if (pf_has_empty_strides(node)) {
        memcpy(strides, kernel, rank * sizeof *kernel);
        return true;
    }
    for (size_t i = 0; i < given.count; i++)
        if (given.items[i] == 0)
            return PF_FAIL(
                error, POOLFIX_ERROR_MODEL,
                "strides[%zu] is 0, but must be at least 1; old exporters wrote that for "
                "an adaptive pool with more outputs than cells, so export the model "
                "again, with operator_export_type=ONNX_ATEN_FALLBACK",
                i);
    return read_list(node, "strides", rank, 1, strides, error);
}

static bool read_axes(const Onnx__NodeProto *node, pf_intent *intent, pf_error *error)
{
    size_t rank = intent->rank;
    int64_t kernel[PF_MAX_AXES], stride[PF_MAX_AXES], dilation[PF_MAX_AXES], pads[2 * PF_MAX_AXES];
    if (!read_list(node, "kernel_shape", rank, 1, kernel, error) ||
        !read_strides(node, rank, kernel, stride, error) ||
        !read_list(node, "dilations", rank, 1, dilation, error) ||
        !read_list(node, "pads", 2 * rank, 0, pads, error))
        return false;
    for (size_t i = 0; i < rank; i++) {
        intent->axes[i] = (pf_axis){kernel[i], stride[i], dilation[i], pads[i], pads[rank + i], 0};
        if (pf_axis_span(&intent->axes[i]) > PF_MAX_EXTENT)
            return PF_FAIL(error, POOLFIX_ERROR_MODEL,
                           "kernel_shape[%zu] times dilations[%zu] would overflow", i, i);
    }
    return true;
}

static bool read_auto_pad(const Onnx__NodeProto *node, pf_auto_pad *auto_pad, pf_error *error)
{
    *auto_pad = PF_PAD_EXPLICIT;
    if (pf_attribute_is(node, "auto_pad", "", ""))
        return true;
    for (; *auto_pad < PF_COUNT(auto_pad_names); ++*auto_pad)
        if (pf_attribute_is(node, "auto_pad", "", auto_pad_names[*auto_pad]))
            return true;
    return PF_FAIL(error, POOLFIX_ERROR_MODEL,
                   "auto_pad must be NOTSET, VALID, SAME_UPPER or SAME_LOWER");
}

static bool read_flag(const Onnx__NodeProto *node, const char *name, bool *flag, pf_error *error)
{
    int64_t value = pf_attribute_int(node, name, 0);
    *flag = value == 1;
    return value == 0 || value == 1 ||
           PF_FAIL(error, POOLFIX_ERROR_MODEL, "%s is %" PRId64 ", but must be 0 or 1", name,
                   value);
}

static bool read_norm(const Onnx__NodeProto *node, double *p, pf_error *error)
{
    const Onnx__AttributeProto *attribute = pf_attribute_find(node, "p");
    *p = !attribute ? 2 : attribute->has_f ? attribute->f : (double)attribute->i;
    return (*p > 0 && *p <= (double)PF_MAX_EXTENT) ||
           PF_FAIL(error, POOLFIX_ERROR_MODEL, "p is %g, but must be a positive norm", *p);
}

static bool read_modes(const Onnx__NodeProto *node, pf_intent *intent, pf_error *error)
{
    if (!read_flag(node, "ceil_mode", &intent->ceil_mode, error))
        return false;
    if (intent->kind == PF_AVERAGE)
        return read_flag(node, "count_include_pad", &intent->count_include_pad, error);
    if (intent->kind == PF_LP)
        return read_norm(node, &intent->p, error);
    bool column_major;
    if (!read_flag(node, "storage_order", &column_major, error))
        return false;
    if (node->n_output > 1 && *node->output[1])
        intent->indices = column_major ? PF_INDICES_COLUMN_MAJOR : PF_INDICES_ROW_MAJOR;
    return true;
}

static pf_reading give_up(pf_reading reading, const char *cause, pf_error *error)
{
    pf_error_set(error, POOLFIX_ERROR_MODEL, "%s", cause);
    return reading;
}

pf_reading pf_intent_read(const Onnx__NodeProto *node, pf_intent *intent, pf_error *error)
{
    memset(intent, 0, sizeof *intent);
    if (pf_has_references(node))
        return give_up(PF_READ_UNSUPPORTED, "its attributes are references that no call binds",
                       error);
    if (node->n_input == 0 || !*node->input[0] || node->n_output == 0 || !*node->output[0])
        return give_up(PF_READ_INVALID, "it needs an input and an output", error);
    if (!check_types(node, error))
        return PF_READ_INVALID;
    intent->kind = operators[pf_operator_of(node)].kind;
    intent->rank = pf_attribute_ints(node, "kernel_shape").count;
    if (intent->rank == 0)
        return give_up(PF_READ_INVALID, "kernel_shape is missing or empty", error);
    if (intent->rank > PF_MAX_AXES)
        return give_up(PF_READ_UNSUPPORTED, "it pools more than three axes", error);

    pf_auto_pad auto_pad;
    if (!read_axes(node, intent, error) || !read_modes(node, intent, error) ||
        !read_auto_pad(node, &auto_pad, error))
        return PF_READ_INVALID;
    if (auto_pad != PF_PAD_EXPLICIT && pf_intent_has_pads(intent))
        return give_up(PF_READ_UNSUPPORTED, "it has both pads and auto_pad", error);
    intent->auto_pad = auto_pad;
    return PF_READ;
}

static void write_flag(pf_arena *arena, Onnx__NodeProto *node, const char *name, bool flag)
{
    if (flag)
        pf_attribute_set_int(arena, node, name, 1);
    else
        pf_attribute_remove(arena, node, name);
}

static void write_axes(const pf_intent *intent, Onnx__NodeProto *node, pf_arena *arena)
{
    size_t rank = intent->rank;
    int64_t kernel[PF_MAX_AXES], stride[PF_MAX_AXES], dilation[PF_MAX_AXES], pads[2 * PF_MAX_AXES];
    for (size_t i = 0; i < rank; i++) {
        kernel[i] = intent->axes[i].kernel;
        stride[i] = intent->axes[i].stride;
        dilation[i] = intent->axes[i].dilation;
        pads[i] = intent->axes[i].pad_begin;
        pads[rank + i] = intent->axes[i].pad_end;
    }
    pf_attribute_set_ints(arena, node, "kernel_shape", kernel, rank);
    pf_attribute_set_ints(arena, node, "strides", stride, rank);
    if (pf_intent_is_dilated(intent))
        pf_attribute_set_ints(arena, node, "dilations", dilation, rank);
    else
        pf_attribute_remove(arena, node, "dilations");
    if (intent->auto_pad == PF_PAD_EXPLICIT) {
        pf_attribute_set_ints(arena, node, "pads", pads, 2 * rank);
        pf_attribute_remove(arena, node, "auto_pad");
    } else {
        pf_attribute_set_string(arena, node, "auto_pad", auto_pad_names[intent->auto_pad]);
        pf_attribute_remove(arena, node, "pads");
    }
}

void pf_intent_write(const pf_intent *intent, int64_t opset, Onnx__NodeProto *node, pf_arena *arena)
{
    write_axes(intent, node, arena);
    write_flag(arena, node, "ceil_mode", intent->ceil_mode);
    /* Where these two are absent, some runtimes assume 1. */
    if (pf_operator_of(node) == PF_OP_QLINEAR_AVERAGE_POOL)
        pf_attribute_set_int(arena, node, "ceil_mode", intent->ceil_mode);
    if (intent->kind == PF_AVERAGE && opset >= OPSET_WITH_COUNT_INCLUDE_PAD)
        pf_attribute_set_int(arena, node, "count_include_pad", intent->count_include_pad);
    write_flag(arena, node, "storage_order", intent->indices == PF_INDICES_COLUMN_MAJOR);
    if (intent->kind == PF_LP && opset == 1)
        pf_attribute_set_float(arena, node, "p", (float)intent->p);
    else if (intent->kind == PF_LP)
        pf_attribute_set_int(arena, node, "p", (int64_t)intent->p);
}
