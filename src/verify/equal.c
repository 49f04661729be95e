/* Whether two nodes, or two constants, of different models are the same. */
#include "shape/infer.h"
#include "verify/verifier.h"

enum {
    MAX_LISTED_CONSTANT = 1 << 24, /* of a Constant that is written as a list of numbers */
    MAX_SHOWN_INTS = 12,
};

static pf_model *model_of(const pf_scope *scope)
{
    return scope->graph->model;
}

bool pf_messages_equal(const void *left, const void *right, pf_arena *arena)
{
    if (!left || !right)
        return left == right;
    size_t size = protobuf_c_message_get_packed_size(left);
    if (size != protobuf_c_message_get_packed_size(right))
        return false;
    uint8_t *bytes = pf_alloc(arena, 2, size);
    protobuf_c_message_pack(left, bytes);
    protobuf_c_message_pack(right, bytes + size);
    return memcmp(bytes, bytes + size, size) == 0;
}

static pf_likeness compare_tensors(pf_model *left_model, const Onnx__TensorProto *left,
                                   pf_model *right_model, const Onnx__TensorProto *right)
{
    if (!left || !right)
        return left == right ? PF_TENSORS_SAME : PF_TENSORS_DIFFER;
    return pf_tensor_compare(left_model, left, right_model, right);
}

pf_likeness pf_compare_sparse(pf_model *left_model, const Onnx__SparseTensorProto *left,
                              pf_model *right_model, const Onnx__SparseTensorProto *right)
{
    if (!left || !right)
        return left == right ? PF_TENSORS_SAME : PF_TENSORS_DIFFER;
    if (left->n_dims != right->n_dims ||
        (left->n_dims > 0 && memcmp(left->dims, right->dims, left->n_dims * sizeof(int64_t)) != 0))
        return PF_TENSORS_DIFFER;
    pf_likeness values = compare_tensors(left_model, left->values, right_model, right->values);
    return values != PF_TENSORS_SAME
               ? values
               : compare_tensors(left_model, left->indices, right_model, right->indices);
}

/* The attribute without its tensors and graphs, and with its defaults written out. */
static Onnx__AttributeProto plain_part(const Onnx__AttributeProto *attribute)
{
    Onnx__AttributeProto plain = *attribute;
    plain.has_f = plain.has_i = plain.has_s = true;
    plain.has_type = false;
    plain.doc_string = NULL;
    plain.ref_attr_name = (char *)pf_or_empty(plain.ref_attr_name);
    plain.t = NULL;
    plain.g = NULL;
    plain.sparse_tensor = NULL;
    plain.n_tensors = plain.n_graphs = plain.n_sparse_tensors = 0;
    return plain;
}

static bool attributes_equal(pf_model *left_model, const Onnx__AttributeProto *left,
                             pf_model *right_model, const Onnx__AttributeProto *right,
                             pf_arena *arena)
{
    const Onnx__AttributeProto ours = plain_part(left), theirs = plain_part(right);
    bool same = pf_messages_equal(&ours, &theirs, arena) && !left->g == !right->g &&
                left->n_graphs == right->n_graphs && left->n_tensors == right->n_tensors &&
                left->n_sparse_tensors == right->n_sparse_tensors &&
                compare_tensors(left_model, left->t, right_model, right->t) == PF_TENSORS_SAME &&
                pf_compare_sparse(left_model, left->sparse_tensor, right_model,
                                  right->sparse_tensor) == PF_TENSORS_SAME;
    for (size_t i = 0; same && i < left->n_tensors; i++)
        same = compare_tensors(left_model, left->tensors[i], right_model, right->tensors[i]) ==
               PF_TENSORS_SAME;
    for (size_t i = 0; same && i < left->n_sparse_tensors; i++)
        same = pf_compare_sparse(left_model, left->sparse_tensors[i], right_model,
                                 right->sparse_tensors[i]) == PF_TENSORS_SAME;
    return same;
}

/* NULL for a value that is not short and simple. */
static const char *show(const Onnx__AttributeProto *attribute, pf_arena *arena)
{
    if (!attribute)
        return "absent";
    if (attribute->has_f)
        return pf_format(arena, "%.9g", attribute->f);
    pf_text text = {.arena = arena};
    if (attribute->has_i) {
        pf_text_add_ints(&text, &attribute->i, 1, "");
    } else if (attribute->n_ints > 0 && attribute->n_ints <= MAX_SHOWN_INTS) {
        pf_text_add(&text, "[");
        pf_text_add_ints(&text, attribute->ints, attribute->n_ints, ",");
        pf_text_add(&text, "]");
    }
    return text.bytes;
}

static const char *attribute_change(const char *name, const Onnx__AttributeProto *before,
                                    const Onnx__AttributeProto *after, pf_arena *arena)
{
    const char *was = show(before, arena), *is = show(after, arena);
    return was && is ? pf_format(arena, "%s was %s, and is now %s", pf_or_empty(name), was, is)
                     : pf_format(arena, "%s has changed", pf_or_empty(name));
}

static bool pads_zeros(const pf_node *node, pf_arena *arena)
{
    if (!pf_node_is(node, "Pad") || pf_has_references(node->proto))
        return false;
    const pf_value *input = pf_node_input(node, 2);
    double fill = pf_attribute_float(node->proto, "value", 0);
    pf_constant constant;
    if (pf_constant_of(input, 1, arena, &constant) && constant.count == 1)
        fill = pf_constant_real(&constant, 0);
    else if (input && !pf_value_scalar(input, arena, &fill))
        return false;
    return fill == 0;
}

bool pf_both_pad_zeros(const pf_node *original, const pf_node *fixed, pf_arena *arena)
{
    return pads_zeros(original, arena) && pads_zeros(fixed, arena);
}

/* Functions are told apart by their bodies, since specialising renames them. */
static bool same_operator(const pf_node *original, const pf_node *fixed)
{
    const Onnx__NodeProto *left = original->proto, *right = fixed->proto;
    if (original->callee || fixed->callee)
        return original->callee && fixed->callee;
    const char *domain = pf_is_standard_domain(left->domain) ? "" : left->domain;
    return pf_equal(left->op_type, right->op_type) && pf_equal(left->overload, right->overload) &&
           pf_equal(domain, pf_is_standard_domain(right->domain) ? "" : right->domain) &&
           pf_scope_opset(original->scope, domain) == pf_scope_opset(fixed->scope, domain);
}

/* A call's arguments, or else the defaults of its function. */
static const Onnx__AttributeProto *attribute_at(const pf_node *node, size_t index)
{
    if (index < node->proto->n_attribute)
        return node->proto->attribute[index];
    index -= node->proto->n_attribute;
    const Onnx__FunctionProto *function = node->callee ? node->callee->function : NULL;
    return function && index < function->n_attribute_proto ? function->attribute_proto[index]
                                                           : NULL;
}

static const Onnx__AttributeProto *attribute_named(const pf_node *node, const char *name)
{
    const Onnx__AttributeProto *attribute;
    for (size_t i = 0; (attribute = attribute_at(node, i)); i++)
        if (pf_equal(attribute->name, name))
            break;
    return attribute;
}

const char *pf_node_difference(const pf_node *original, const pf_node *fixed, pf_arena *arena)
{
    if (!same_operator(original, fixed))
        return pf_equal(original->proto->op_type, fixed->proto->op_type)
                   ? "the operator's domain or version has changed"
                   : pf_format(arena, "%s has become %s", pf_or_empty(original->proto->op_type),
                               pf_or_empty(fixed->proto->op_type));
    const char *exempt = pf_both_pad_zeros(original, fixed, arena) ? "value" : NULL;
    const Onnx__AttributeProto *listed;
    for (size_t i = 0; (listed = attribute_at(original, i)); i++) {
        const char *name = listed->name;
        const Onnx__AttributeProto *before = attribute_named(original, name),
                                   *after = attribute_named(fixed, name);
        if (!(exempt && pf_equal(name, exempt)) &&
            (!after || !attributes_equal(model_of(original->scope), before, model_of(fixed->scope),
                                         after, arena)))
            return attribute_change(name, before, after, arena);
    }
    for (size_t i = 0; (listed = attribute_at(fixed, i)); i++)
        if (!(exempt && pf_equal(listed->name, exempt)) && !attribute_named(original, listed->name))
            return attribute_change(listed->name, NULL, listed, arena);
    return NULL;
}

bool pf_is_constant(const pf_value *value)
{
    if (!pf_node_is(value->producer, "Constant"))
        return value->initializer && !pf_value_is_overridable(value);
    const Onnx__NodeProto *node = value->producer->proto;
    return node->n_attribute == 1 && !pf_has_references(node);
}

static const Onnx__TensorProto *tensor_of(const pf_value *value)
{
    return value->producer ? value->producer->proto->attribute[0]->t : value->initializer;
}

pf_likeness pf_compare_constants(const pf_value *original, const pf_value *fixed, pf_arena *arena)
{
    const Onnx__TensorProto *left = tensor_of(original), *right = tensor_of(fixed);
    if ((left && right) || (!original->producer && !fixed->producer))
        return compare_tensors(model_of(original->scope), left, model_of(fixed->scope), right);
    if (original->producer && fixed->producer &&
        !pf_node_difference(original->producer, fixed->producer, arena))
        return PF_TENSORS_SAME;
    pf_constant ours, theirs;
    bool same = pf_constant_of(original, MAX_LISTED_CONSTANT, arena, &ours) &&
                pf_constant_of(fixed, MAX_LISTED_CONSTANT, arena, &theirs) &&
                ours.element == theirs.element && ours.rank == theirs.rank && ours.rank <= 1 &&
                ours.count == theirs.count &&
                memcmp(ours.bytes, theirs.bytes, ours.count * pf_element_size(ours.element)) == 0;
    return same ? PF_TENSORS_SAME : PF_TENSORS_DIFFER;
}
