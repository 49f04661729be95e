/* What the two models say about themselves: their fields, inputs, outputs and declared shapes. */
#include <inttypes.h>

#include "shape/infer.h"
#include "verify/verifier.h"

static void warn_if(pf_verifier *verifier, bool changed, const char *field)
{
    if (changed)
        pf_report_add(verifier->report, PF_CODE_OTHER_CHANGE, POOLFIX_LEVEL_WARNING, NULL,
                      "the model's %s has changed, which affects no result", field);
}

/* Applications keep class names and the like there. */
static void compare_metadata(pf_verifier *verifier, const Onnx__ModelProto *original,
                             const Onnx__ModelProto *fixed)
{
    pf_map entries = {0};
    for (size_t i = fixed->n_metadata_props; i-- > 0;)
        *pf_map_slot(verifier->arena, &entries, pf_or_empty(fixed->metadata_props[i]->key)) =
            fixed->metadata_props[i];
    for (size_t i = 0; i < original->n_metadata_props; i++) {
        const Onnx__StringStringEntryProto *entry = original->metadata_props[i];
        const Onnx__StringStringEntryProto *now = pf_map_get(&entries, pf_or_empty(entry->key));
        if (i < fixed->n_metadata_props &&
            pf_messages_equal(entry, fixed->metadata_props[i], verifier->arena))
            continue;
        if (!now || !pf_equal(entry->value, now->value))
            pf_verify_changed(verifier, NULL, "the metadata entry %s %s", pf_or_empty(entry->key),
                              now ? "has changed" : "is gone");
    }
    warn_if(verifier, fixed->n_metadata_props > original->n_metadata_props, "list of metadata");
}

static void compare_fields(pf_verifier *verifier)
{
    const Onnx__ModelProto *original = verifier->original->model->proto;
    const Onnx__ModelProto *fixed = verifier->fixed->model->proto;
    if (!pf_equal(original->producer_name, fixed->producer_name))
        pf_verify_changed(verifier, NULL,
                          "producer_name was '%s' and is now '%s'; some runtimes average by it",
                          pf_or_empty(original->producer_name), pf_or_empty(fixed->producer_name));
    if (original->n_training_info != fixed->n_training_info)
        pf_verify_changed(verifier, NULL, "the training information has changed");
    compare_metadata(verifier, original, fixed);
    warn_if(verifier, original->ir_version != fixed->ir_version, "IR version");
    warn_if(verifier, !pf_equal(original->producer_version, fixed->producer_version),
            "producer_version");
    warn_if(verifier, !pf_equal(original->domain, fixed->domain), "domain");
    warn_if(verifier, original->model_version != fixed->model_version, "model_version");
    warn_if(verifier, !pf_equal(original->doc_string, fixed->doc_string), "doc_string");
}

/* The next input that a caller can set, or NULL. */
static const pf_value *next_input(const pf_scope *scope, size_t *position)
{
    while (*position < scope->inputs.count) {
        const pf_value *input = scope->inputs.items[(*position)++];
        if (!pf_is_constant(input))
            return input;
    }
    return NULL;
}

static const Onnx__TypeProto *type_of(const Onnx__ValueInfoProto *info)
{
    return info ? info->type : NULL;
}

static void compare_inputs(pf_verifier *verifier)
{
    for (size_t ours = 0, theirs = 0;;) {
        const pf_value *original = next_input(verifier->original->main, &ours);
        const pf_value *fixed = next_input(verifier->fixed->main, &theirs);
        if (!original && !fixed)
            return;
        if (!original || !fixed || !pf_equal(original->name, fixed->name)) {
            pf_verify_changed(verifier, NULL, "the list of inputs has changed, at %s",
                              (original ? original : fixed)->name);
            return;
        }
        if (!pf_messages_equal(type_of(original->as_input), type_of(fixed->as_input),
                               verifier->arena))
            pf_verify_changed(verifier, NULL, "the input %s has another type or shape",
                              original->name);
        pf_verify_pair(verifier, original, fixed);
    }
}

static void compare_outputs(pf_verifier *verifier)
{
    const pf_values *ours = &verifier->original->main->outputs;
    const pf_values *theirs = &verifier->fixed->main->outputs;
    for (size_t i = 0; i < ours->count || i < theirs->count; i++) {
        if (i < ours->count && i < theirs->count &&
            pf_equal(ours->items[i]->name, theirs->items[i]->name))
            continue;
        pf_verify_changed(verifier, NULL, "the list of outputs has changed, at %s",
                          (i < ours->count ? ours : theirs)->items[i]->name);
        return;
    }
}

void pf_verify_interface(pf_verifier *verifier)
{
    compare_fields(verifier);
    compare_inputs(verifier);
    compare_outputs(verifier);
}

static const Onnx__TypeProto__Tensor *declared_tensor(const pf_value *value)
{
    const Onnx__TypeProto *type = type_of(value->as_output ? value->as_output : value->as_info);
    return type && type->value_case == ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE ? type->tensor_type
                                                                           : NULL;
}

static int64_t declared_size(const Onnx__TypeProto__Tensor *tensor, size_t axis)
{
    if (!tensor || !tensor->shape || axis >= tensor->shape->n_dim)
        return PF_UNKNOWN;
    const Onnx__TensorShapeProto__Dimension *dim = tensor->shape->dim[axis];
    bool given = dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
    return given && dim->dim_value >= 0 ? dim->dim_value : PF_UNKNOWN;
}

/* A declared shape may be corrected, but not spoilt. */
void pf_verify_declaration(pf_verifier *verifier, pf_pair pair)
{
    const Onnx__TypeProto__Tensor *before = declared_tensor(pair.original);
    const Onnx__TypeProto__Tensor *after = declared_tensor(pair.fixed);
    const pf_node *node = pair.original->producer;
    if (before && after && before->elem_type != after->elem_type)
        pf_verify_changed(verifier, node, "%s is declared with another type", pair.fixed->name);
    int64_t rank = pf_value_rank(pair.original);
    if (!after || !after->shape || rank == PF_UNKNOWN)
        return;
    if (after->shape->n_dim != (size_t)rank) {
        if (!before || !before->shape || before->shape->n_dim != after->shape->n_dim)
            pf_verify_changed(verifier, node, "%s is declared with another rank", pair.fixed->name);
        return;
    }
    for (size_t i = 0; i < after->shape->n_dim; i++) {
        int64_t declared = declared_size(after, i), size = pf_value_size(pair.original, i);
        if (declared == PF_UNKNOWN || size == PF_UNKNOWN || declared == size)
            continue;
        bool inherited = declared == declared_size(before, i);
        if (!inherited || pair.fixed->is_output)
            pf_report_add(verifier->report, PF_CODE_DECLARED_SHAPE,
                          inherited ? POOLFIX_LEVEL_WARNING : POOLFIX_LEVEL_ERROR, node,
                          "%s is %sdeclared with %" PRId64 " cells on axis %zu, but has %" PRId64,
                          pair.fixed->name, inherited ? "still " : "", declared, i, size);
        return;
    }
}
