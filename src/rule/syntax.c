#include "rule/syntax.h"

#include "base/spelling.h"
#include "graph/constant.h"
#include "io/bounds.h"
#include "op/schema.h"

typedef PF_VECTOR(pf_numeral) numerals;
typedef PF_VECTOR(Onnx__ValueInfoProto *) declarations;

enum {
    MAX_ELEMENT = 60
};

int32_t pf_element_named(const char *name)
{
    for (int32_t element = PF_FLOAT; element < MAX_ELEMENT; element++)
        if (pf_equal(pf_element_name(element), name))
            return element;
    return PF_UNDEFINED;
}

/* Steps to the next item of a list that `count` items precede. False once it has taken the end. */
static bool has_item(pf_scanner *scanner, size_t count, size_t most, const char *end)
{
    if (pf_scan_accept(scanner, end))
        return false;
    if (count > 0 && !pf_scan_accept(scanner, ","))
        return pf_scan_expected(scanner, pf_format(scanner->arena, "',' or '%s'", end));
    if (count >= most)
        return pf_scan_fail(scanner, scanner->token.start, "this list has more than %zu items",
                            most);
    return !scanner->failed;
}

static numerals parse_numbers(pf_scanner *scanner, const char *end)
{
    numerals list = {0};
    while (has_item(scanner, list.count, PF_MAX_RULE_CELLS, end))
        PF_PUSH(scanner->arena, &list, pf_scan_number(scanner));
    return list;
}

static bool has_real(const numerals *list)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].is_real)
            return true;
    return false;
}

/* ---- Types and tensors ---- */

static Onnx__TensorShapeProto__Dimension *parse_dimension(pf_scanner *scanner)
{
    Onnx__TensorShapeProto__Dimension *dim =
        PF_NEW(scanner->arena, Onnx__TensorShapeProto__Dimension);
    onnx__tensor_shape_proto__dimension__init(dim);
    if (scanner->token.kind == PF_TOKEN_NUMBER) {
        dim->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
        dim->dim_value = pf_scan_integer(scanner);
    } else if (!pf_scan_accept(scanner, "?")) {
        dim->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM;
        dim->dim_param = pf_scan_name(scanner, "a size");
    }
    return dim;
}

static Onnx__TypeProto__Tensor *parse_type(pf_scanner *scanner)
{
    pf_arena *arena = scanner->arena;
    const char *at = scanner->token.start, *name = pf_scan_word(scanner, "a type");
    Onnx__TypeProto__Tensor *type = PF_NEW(arena, Onnx__TypeProto__Tensor);
    onnx__type_proto__tensor__init(type);
    type->has_elem_type = true;
    type->elem_type = pf_element_named(name);
    if (type->elem_type == PF_UNDEFINED)
        pf_scan_fail(scanner, at, "'%s' is no element type", name);
    PF_VECTOR(Onnx__TensorShapeProto__Dimension *) dims = {0};
    bool has_axes = pf_scan_accept(scanner, "[");
    while (has_axes && has_item(scanner, dims.count, PF_LIMIT_RANK, "]"))
        PF_PUSH(arena, &dims, parse_dimension(scanner));
    if (has_axes && dims.count == 0) /* "float[]" has any rank, and "float" none */
        return type;
    type->shape = PF_NEW(arena, Onnx__TensorShapeProto);
    onnx__tensor_shape_proto__init(type->shape);
    type->shape->dim = dims.items;
    type->shape->n_dim = dims.count;
    return type;
}

/* False unless every size is a number. */
static bool read_sizes(const Onnx__TensorShapeProto *shape, int64_t *dims, int64_t *cells)
{
    *cells = 1;
    for (size_t i = 0; shape && i < shape->n_dim; i++) {
        if (shape->dim[i]->value_case != ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE)
            return false;
        dims[i] = shape->dim[i]->dim_value;
        if (!pf_mul(*cells, dims[i], cells))
            return false;
    }
    return shape != NULL;
}

/* ONNX spells a real of 16 bits as the integer that has its bits. */
static Onnx__TensorProto *tensor_of(pf_arena *arena, int32_t element, pf_ints dims,
                                    const numerals *cells)
{
    double *reals = PF_NEW_ARRAY(arena, double, cells->count);
    int64_t *integers = PF_NEW_ARRAY(arena, int64_t, cells->count);
    for (size_t i = 0; i < cells->count; i++) {
        reals[i] = cells->items[i].real;
        integers[i] = cells->items[i].integer;
    }
    if (element == PF_FLOAT || element == PF_DOUBLE)
        return pf_tensor_of_reals(arena, element, dims, reals);
    Onnx__TensorProto *tensor =
        pf_tensor_of_ints(arena, pf_element_is_real(element) ? PF_UINT16 : element, dims, integers);
    tensor->data_type = element;
    return tensor;
}

/* NULL after a failure. */
static Onnx__TensorProto *parse_cells(pf_scanner *scanner, const Onnx__TypeProto__Tensor *type)
{
    const char *at = scanner->token.start;
    int32_t element = type->elem_type;
    int64_t dims[PF_LIMIT_RANK], count;
    pf_scan_expect(scanner, "{");
    const numerals cells = parse_numbers(scanner, "}");
    if (!read_sizes(type->shape, dims, &count) || pf_element_size(element) == 0)
        pf_scan_fail(scanner, at, "a constant needs fixed sizes, and a type of plain numbers");
    else if ((uint64_t)count != cells.count)
        pf_scan_fail(scanner, at, "the sizes ask for other than the %zu values here", cells.count);
    else if (element != PF_FLOAT && element != PF_DOUBLE && has_real(&cells))
        pf_scan_fail(scanner, at, "ONNX writes the values of %s as integers%s",
                     pf_element_name(element), pf_element_is_real(element) ? ", their bits" : "");
    else if (!scanner->failed)
        return tensor_of(scanner->arena, element, (pf_ints){dims, type->shape->n_dim}, &cells);
    return NULL;
}

/* ---- Attributes ---- */

static Onnx__AttributeProto *new_attribute(pf_arena *arena, int type)
{
    Onnx__AttributeProto *attribute = PF_NEW(arena, Onnx__AttributeProto);
    onnx__attribute_proto__init(attribute);
    attribute->has_type = true;
    attribute->type = (Onnx__AttributeProto__AttributeType)type;
    return attribute;
}

static Onnx__AttributeProto *parse_list(pf_scanner *scanner, bool of_reals)
{
    const numerals list = parse_numbers(scanner, "]");
    of_reals = of_reals || has_real(&list);
    Onnx__AttributeProto *attribute = new_attribute(
        scanner->arena, of_reals ? PF_ATTRIBUTE_TYPE(FLOATS) : PF_ATTRIBUTE_TYPE(INTS));
    attribute->n_floats = of_reals ? list.count : 0;
    attribute->n_ints = of_reals ? 0 : list.count;
    attribute->floats = PF_NEW_ARRAY(scanner->arena, float, attribute->n_floats);
    attribute->ints = PF_NEW_ARRAY(scanner->arena, int64_t, attribute->n_ints);
    for (size_t i = 0; i < attribute->n_floats; i++)
        attribute->floats[i] = (float)list.items[i].real;
    for (size_t i = 0; i < attribute->n_ints; i++)
        attribute->ints[i] = list.items[i].integer;
    return attribute;
}

/* An integer becomes a real where `wanted` is one. */
static Onnx__AttributeProto *parse_literal_as(pf_scanner *scanner, int wanted)
{
    if (pf_scan_accept(scanner, "["))
        return parse_list(scanner, wanted == PF_ATTRIBUTE_TYPE(FLOATS));
    Onnx__AttributeProto *attribute = new_attribute(scanner->arena, PF_ATTRIBUTE_TYPE(STRING));
    if (!pf_scan_sees_number(scanner)) {
        char *text = pf_scan_name(scanner, "a value");
        attribute->has_s = true;
        attribute->s = (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
        return attribute;
    }
    const pf_numeral number = pf_scan_number(scanner);
    attribute->has_f = number.is_real || wanted == PF_ATTRIBUTE_TYPE(FLOAT);
    attribute->has_i = !attribute->has_f;
    attribute->f = attribute->has_f ? (float)number.real : 0;
    attribute->i = attribute->has_i ? number.integer : 0;
    attribute->type = attribute->has_f ? PF_ATTRIBUTE_TYPE(FLOAT) : PF_ATTRIBUTE_TYPE(INT);
    return attribute;
}

Onnx__AttributeProto *pf_parse_literal(pf_scanner *scanner)
{
    return parse_literal_as(scanner, PF_ATTRIBUTE_TYPE(UNDEFINED));
}

static Onnx__AttributeProto *parse_value(pf_scanner *scanner, int wanted)
{
    if (pf_scan_accept(scanner, "@")) {
        Onnx__AttributeProto *reference = new_attribute(scanner->arena, wanted);
        reference->ref_attr_name = pf_scan_word(scanner, "a name");
        return reference;
    }
    if (scanner->token.kind != PF_TOKEN_WORD || pf_scan_sees_number(scanner))
        return parse_literal_as(scanner, wanted);
    Onnx__AttributeProto *tensor = new_attribute(scanner->arena, PF_ATTRIBUTE_TYPE(TENSOR));
    if (wanted == PF_ATTRIBUTE_TYPE(STRING))
        pf_scan_expected(scanner, "a string in double quotes");
    tensor->t = parse_cells(scanner, parse_type(scanner));
    return tensor;
}

/* The attribute's type at the last opset that has it, or UNDEFINED. */
static int type_in_schema(const char *op_type, const char *name)
{
    for (const pf_schema *schema = pf_schema_of("", op_type, PF_NEWEST_OPSET); schema;
         schema = pf_schema_of("", op_type, schema->since - 1))
        if (pf_schema_attribute(schema, name))
            return pf_schema_attribute(schema, name)->type;
    return PF_ATTRIBUTE_TYPE(UNDEFINED);
}

/* `op_type` is NULL outside the standard domain. */
static Onnx__AttributeProto *parse_attribute(pf_scanner *scanner, const char *op_type)
{
    static const char *const types[] = {"",         "a real", "an integer", "a string",
                                        "a tensor", NULL,     "reals",      "a list of integers"};
    const char *at = scanner->token.start;
    char *name = pf_scan_word(scanner, "an attribute");
    int wanted = op_type ? type_in_schema(op_type, name) : PF_ATTRIBUTE_TYPE(UNDEFINED);
    if (op_type && !wanted)
        pf_scan_fail(scanner, at, "%s has no attribute '%s'", op_type, name);
    if ((size_t)wanted >= PF_COUNT(types) || !types[wanted])
        pf_scan_fail(scanner, at, "a rule cannot spell out graphs, types or lists of strings");
    if (pf_scan_accept(scanner, ":"))
        pf_scan_word(scanner, "the attribute's type");
    pf_scan_expect(scanner, "=");
    at = scanner->token.start;
    Onnx__AttributeProto *attribute = parse_value(scanner, wanted);
    if (!scanner->failed && op_type && (int)attribute->type != wanted)
        pf_scan_fail(scanner, at, "'%s' of %s takes %s", name, op_type, types[wanted]);
    attribute->name = name;
    return attribute;
}

static void parse_attributes(pf_scanner *scanner, const char *op_type, pf_written_node *node)
{
    for (size_t count = 0; has_item(scanner, count, PF_MAX_RULE_PORTS, ">"); count++) {
        if (pf_scan_accept(scanner, "...")) {
            node->more_attributes = pf_scan_expect(scanner, ">");
            return;
        }
        const char *at = scanner->token.start;
        Onnx__AttributeProto *attribute = parse_attribute(scanner, op_type);
        if (pf_attribute_find(node->proto, attribute->name))
            pf_scan_fail(scanner, at, "the attribute '%s' is given twice", attribute->name);
        pf_attribute_put(scanner->arena, node->proto, attribute);
    }
}

/* ---- Nodes ---- */

static void refuse_operator(pf_scanner *scanner, const char *at, const char *name)
{
    pf_suggestion found = pf_suggest_for(name);
    for (size_t i = 0; !scanner->failed && pf_standard_schema_at(i); i++)
        pf_suggest(&found, pf_standard_schema_at(i)->name);
    pf_scan_fail(scanner, at, "ONNX has no operator '%s'%s", name,
                 found.nearest ? pf_format(scanner->arena, "; did you mean %s?", found.nearest)
                               : "");
}

/* Returns the first of the operators, or NULL if they are not of the standard domain. */
static const char *parse_operators(pf_scanner *scanner, Onnx__NodeProto *node)
{
    pf_text all = {.arena = scanner->arena};
    const char *first = NULL;
    do {
        const char *at = scanner->token.start;
        char *name = pf_scan_word(scanner, "an operator"), *dot = strrchr(name, '.');
        if (dot)
            *dot = '\0';
        char *domain = dot && !pf_is_standard_domain(name) ? name : NULL;
        name = dot ? dot + 1 : name;
        if (!domain && !pf_schema_of("", name, PF_NEWEST_OPSET))
            refuse_operator(scanner, at, name);
        if (first && !pf_equal(domain, node->domain))
            pf_scan_fail(scanner, at, "these operators are not of one domain");
        node->domain = domain;
        pf_text_add(&all, first ? "|" : "");
        pf_text_add(&all, name);
        first = first ? first : name;
    } while (pf_scan_accept(scanner, "|"));
    node->op_type = (char *)pf_text_string(&all);
    return node->domain ? NULL : first;
}

static void parse_names(pf_scanner *scanner, const char *end, char ***names, size_t *count,
                        bool *more)
{
    PF_VECTOR(char *) list = {0};
    while (has_item(scanner, list.count, PF_MAX_RULE_PORTS, end)) {
        if (more && pf_scan_accept(scanner, "...")) {
            *more = pf_scan_expect(scanner, end);
            break;
        }
        if (pf_scan_sees_number(scanner) && scanner->token.kind != PF_TOKEN_WORD)
            pf_scan_fail(scanner, scanner->token.start,
                         "expected a name; a number comes from a Constant node");
        bool is_blank = pf_scan_sees(scanner, ",") || pf_scan_sees(scanner, end);
        PF_PUSH(scanner->arena, &list, is_blank ? "" : pf_scan_name(scanner, "a name"));
    }
    *names = list.items;
    *count = list.count;
}

bool pf_sees_node(const pf_scanner *scanner)
{
    return pf_scan_sees(scanner, "[") || pf_scan_sees_second(scanner, "=") ||
           pf_scan_sees_second(scanner, ",");
}

pf_written_node pf_parse_node(pf_scanner *scanner)
{
    Onnx__NodeProto *proto = PF_NEW(scanner->arena, Onnx__NodeProto);
    onnx__node_proto__init(proto);
    pf_written_node node = {.proto = proto, .at = scanner->token.start};
    if (pf_scan_accept(scanner, "[")) {
        proto->name = pf_scan_name(scanner, "the node's name");
        pf_scan_expect(scanner, "]");
    }
    parse_names(scanner, "=", &proto->output, &proto->n_output, NULL);
    if (proto->n_output == 0 || !*proto->output[0])
        pf_scan_fail(scanner, node.at, "a node starts with the name of its output");
    const char *op_type = parse_operators(scanner, proto);
    if (pf_scan_accept(scanner, "<"))
        parse_attributes(scanner, op_type, &node);
    pf_scan_expect(scanner, "(");
    parse_names(scanner, ")", &proto->input, &proto->n_input, &node.more_inputs);
    return node;
}

/* ---- Graphs ---- */

static Onnx__ValueInfoProto *parse_declaration(pf_scanner *scanner, bool needs_type)
{
    Onnx__ValueInfoProto *info = PF_NEW(scanner->arena, Onnx__ValueInfoProto);
    onnx__value_info_proto__init(info);
    if (!needs_type && (pf_scan_sees_second(scanner, ",") || pf_scan_sees_second(scanner, ")"))) {
        info->name = pf_scan_name(scanner, "a name");
        return info;
    }
    info->type = PF_NEW(scanner->arena, Onnx__TypeProto);
    onnx__type_proto__init(info->type);
    info->type->value_case = ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
    info->type->tensor_type = parse_type(scanner);
    info->name = pf_scan_name(scanner, "a name");
    return info;
}

static void parse_ends(pf_scanner *scanner, bool need_types, Onnx__ValueInfoProto ***infos,
                       size_t *count)
{
    declarations list = {0};
    pf_scan_expect(scanner, "(");
    while (has_item(scanner, list.count, PF_MAX_RULE_PORTS, ")"))
        PF_PUSH(scanner->arena, &list, parse_declaration(scanner, need_types));
    *infos = list.items;
    *count = list.count;
}

static void parse_constants(pf_scanner *scanner, Onnx__GraphProto *graph)
{
    declarations infos = {0};
    PF_VECTOR(Onnx__TensorProto *) tensors = {0};
    while (has_item(scanner, infos.count + tensors.count, PF_MAX_RULE_NODES, ">")) {
        Onnx__ValueInfoProto *info = parse_declaration(scanner, true);
        Onnx__TensorProto *tensor =
            pf_scan_accept(scanner, "=") ? parse_cells(scanner, info->type->tensor_type) : NULL;
        if (!tensor) {
            PF_PUSH(scanner->arena, &infos, info);
            continue;
        }
        tensor->name = info->name;
        PF_PUSH(scanner->arena, &tensors, tensor);
    }
    graph->value_info = infos.items;
    graph->n_value_info = infos.count;
    graph->initializer = tensors.items;
    graph->n_initializer = tensors.count;
}

Onnx__GraphProto *pf_parse_graph(pf_scanner *scanner)
{
    Onnx__GraphProto *graph = PF_NEW(scanner->arena, Onnx__GraphProto);
    onnx__graph_proto__init(graph);
    parse_ends(scanner, true, &graph->input, &graph->n_input);
    pf_scan_expect(scanner, "=>");
    parse_ends(scanner, false, &graph->output, &graph->n_output);
    if (pf_scan_accept(scanner, "<"))
        parse_constants(scanner, graph);
    pf_scan_expect(scanner, "{");
    PF_VECTOR(Onnx__NodeProto *) nodes = {0};
    while (pf_sees_node(scanner)) {
        const pf_written_node node = pf_parse_node(scanner);
        if (node.more_inputs || node.more_attributes || strchr(node.proto->op_type, '|') ||
            pf_has_references(node.proto))
            pf_scan_fail(scanner, node.at, "an example is plain ONNX, without '...', '|' or '@'");
        if (nodes.count == PF_MAX_RULE_NODES)
            pf_scan_fail(scanner, node.at, "an example has at most %d nodes", PF_MAX_RULE_NODES);
        PF_PUSH(scanner->arena, &nodes, node.proto);
    }
    if (!pf_scan_accept(scanner, "}"))
        pf_scan_expected(scanner, "a node or '}'");
    graph->node = nodes.items;
    graph->n_node = nodes.count;
    return graph;
}
