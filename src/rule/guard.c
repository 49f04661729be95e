#include "rule/guard.h"

#include "op/schema.h"
#include "shape/infer.h"
#include "shape/type.h"

enum {
    MAX_STORED_CELLS = 4096 /* that `value` reads */
};

/* What a term comes to. A number is a list of one. */
typedef struct reading {
    enum {
        UNKNOWN,
        NUMBERS,
        TEXT,
        SHAPE,
    } kind;
    double number;
    const double *numbers; /* NULL if there is just `number` */
    size_t count;
    const char *text, *family; /* such as "float", and "real" */
    const pf_value *tensor;    /* of a shape */
} reading;

typedef reading reader(const pf_rule_term *term, const pf_bindings *bound);

typedef struct pf_rule_property {
    const char *name;
    enum {
        OF_NOTHING,
        OF_TENSOR,
        OF_AXIS, /* a tensor and an axis */
        OF_AXES, /* a tensor, and an attribute that lists axes of it */
        OF_ATTRIBUTE,
    } subject;
    bool is_truth;
    const char *words; /* that it can equal, besides element types */
    reader *read;
} property;

static reading number(double value)
{
    return (reading){.kind = NUMBERS, .number = value, .count = 1};
}

static double number_at(const reading *list, size_t index)
{
    return list->numbers ? list->numbers[index] : list->number;
}

static reading reading_of(const Onnx__AttributeProto *attribute, pf_arena *arena)
{
    if (!attribute || attribute->t || attribute->n_strings || pf_attribute_has_graphs(attribute))
        return (reading){0};
    if (attribute->has_s || attribute->type == PF_ATTRIBUTE_TYPE(STRING)) {
        pf_text text = {.arena = arena};
        pf_text_add_bytes(&text, (const char *)attribute->s.data, attribute->s.len);
        return (reading){.kind = TEXT, .text = pf_text_string(&text)};
    }
    if (attribute->has_f || attribute->type == PF_ATTRIBUTE_TYPE(FLOAT))
        return number(attribute->f);
    if (attribute->has_i || attribute->type == PF_ATTRIBUTE_TYPE(INT))
        return number((double)attribute->i);
    size_t count = attribute->n_floats ? attribute->n_floats : attribute->n_ints;
    double *numbers = PF_NEW_ARRAY(arena, double, count);
    for (size_t i = 0; i < count; i++)
        numbers[i] = attribute->n_floats ? attribute->floats[i] : (double)attribute->ints[i];
    return (reading){.kind = NUMBERS, .numbers = numbers, .count = count};
}

/* ---- The properties ---- */

static const pf_value *tensor_of(const pf_rule_term *term, const pf_bindings *bound)
{
    return bound->names[term->name].place.value;
}

static reading read_type(const pf_rule_term *term, const pf_bindings *bound)
{
    int32_t element = pf_value_element(tensor_of(term, bound));
    const char *name = pf_element_name(element);
    return (reading){.kind = element == PF_UNDEFINED ? UNKNOWN : TEXT,
                     .text = name,
                     .family = pf_element_is_real(element) ? "real"
                               : strstr(name, "int")       ? "integer"
                                                           : NULL};
}

static reading read_rank(const pf_rule_term *term, const pf_bindings *bound)
{
    int64_t rank = pf_value_rank(tensor_of(term, bound));
    return rank == PF_UNKNOWN ? (reading){0} : number((double)rank);
}

static reading read_size(const pf_rule_term *term, const pf_bindings *bound)
{
    int64_t rank = pf_value_rank(tensor_of(term, bound));
    if (rank == PF_UNKNOWN || term->axis >= rank || term->axis < -rank)
        return (reading){0};
    size_t axis = (size_t)(term->axis < 0 ? term->axis + rank : term->axis);
    int64_t size = pf_value_size(tensor_of(term, bound), axis);
    return size == PF_UNKNOWN ? (reading){.kind = TEXT, .text = "dynamic"} : number((double)size);
}

/* Counted from the front, where the rank is known. */
static reading read_axes(const pf_rule_term *term, const pf_bindings *bound)
{
    const reading listed = reading_of(bound->names[term->attribute].attribute, bound->sight.arena);
    double rank = (double)pf_max(pf_value_rank(tensor_of(term, bound)), 0);
    double *axes = PF_NEW_ARRAY(bound->sight.arena, double, listed.count);
    for (size_t i = 0; i < listed.count; i++)
        axes[i] = number_at(&listed, i) + (number_at(&listed, i) < 0 ? rank : 0);
    return (reading){listed.count > 0 ? NUMBERS : UNKNOWN, .numbers = axes, .count = listed.count};
}

static reading read_shape(const pf_rule_term *term, const pf_bindings *bound)
{
    const pf_value *tensor = tensor_of(term, bound);
    return (reading){.kind = pf_value_rank(tensor) == PF_UNKNOWN ? UNKNOWN : SHAPE,
                     .tensor = tensor};
}

static reading read_constant(const pf_rule_term *term, const pf_bindings *bound)
{
    return number(pf_value_is_constant(tensor_of(term, bound)));
}

static reading read_value(const pf_rule_term *term, const pf_bindings *bound)
{
    const pf_value *tensor = tensor_of(term, bound);
    pf_arena *arena = bound->sight.arena;
    double scalar;
    if (pf_value_scalar(tensor, arena, &scalar))
        return number(scalar);
    const pf_type *type = tensor->type ? tensor->type : &pf_any_type;
    pf_constant stored;
    bool is_inferred = pf_type_is_constant(type);
    if (!is_inferred && !pf_constant_of(tensor, MAX_STORED_CELLS, arena, &stored))
        return (reading){0};
    size_t count = is_inferred ? type->count : stored.count;
    double *numbers = PF_NEW_ARRAY(arena, double, count);
    for (size_t i = 0; i < count; i++)
        numbers[i] = is_inferred ? pf_item_real(type->element, type->items[i])
                                 : pf_constant_real(&stored, i);
    return (reading){.kind = NUMBERS, .numbers = numbers, .count = count};
}

static reading read_name(const pf_rule_term *term, const pf_bindings *bound)
{
    return (reading){.kind = TEXT, .text = pf_bound_origin(bound, term->name).value->name};
}

static reading read_readers(const pf_rule_term *term, const pf_bindings *bound)
{
    size_t count;
    pf_readers_of(&bound->sight, pf_bound_origin(bound, term->name), &count);
    return number((double)count);
}

static reading read_stated(const pf_rule_term *term, const pf_bindings *bound)
{
    return number(bound->names[term->name].is_stated);
}

static reading read_opset(const pf_rule_term *term, const pf_bindings *bound)
{
    (void)term;
    const double opsets[] = {(double)bound->opsets[0], (double)bound->opsets[1]};
    if (opsets[0] == opsets[1])
        return number(opsets[0]);
    return (reading){.kind = NUMBERS,
                     .numbers = pf_copy(bound->sight.arena, opsets, 2, sizeof *opsets),
                     .count = 2};
}

static const property properties[] = {
    {"type", OF_TENSOR, .words = "real integer", .read = read_type},
    {"rank", OF_TENSOR, .read = read_rank},
    {"size", OF_AXIS, .words = "dynamic", .read = read_size},
    {"axes", OF_AXES, .read = read_axes},
    {"shape", OF_TENSOR, .read = read_shape},
    {"constant", OF_TENSOR, .is_truth = true, .read = read_constant},
    {"value", OF_TENSOR, .read = read_value},
    {"name", OF_TENSOR, .read = read_name},
    {"readers", OF_TENSOR, .read = read_readers},
    {"stated", OF_ATTRIBUTE, .is_truth = true, .read = read_stated},
    {"opset", OF_NOTHING, .read = read_opset},
};

/* ---- Testing ---- */

static reading read_term(const pf_rule_term *term, const pf_bindings *bound)
{
    if (term->property)
        return term->property->read(term, bound);
    return reading_of(term->literal ? term->literal : bound->names[term->name].attribute,
                      bound->sight.arena);
}

/* A single number stands against each item of a list. */
static bool compare_numbers(const pf_rule_guard *guard, const reading *left, const reading *right)
{
    bool spreads = right->count == 1 && !right->numbers;
    bool holds = spreads || left->count == right->count;
    for (size_t i = 0; holds && i < left->count; i++) {
        double one = number_at(left, i), other = number_at(right, spreads ? 0 : i);
        holds = (guard->less && one < other) || (guard->equal && one == other) ||
                (guard->greater && one > other);
    }
    return holds;
}

static bool has_sizes(const pf_value *tensor, const reading *sizes)
{
    bool same = (size_t)pf_value_rank(tensor) == sizes->count;
    for (size_t i = 0; same && i < sizes->count; i++)
        same = pf_value_size(tensor, i) != PF_UNKNOWN &&
               (double)pf_value_size(tensor, i) == number_at(sizes, i);
    return same;
}

static bool compare(const pf_rule_guard *guard, const reading *left, const reading *right)
{
    if (left->kind == NUMBERS && right->kind == NUMBERS)
        return compare_numbers(guard, left, right);
    if (guard->less || guard->greater)
        return false;
    if (left->kind == SHAPE)
        return right->kind == SHAPE ? pf_same_sizes(left->tensor, right->tensor)
                                    : right->kind == NUMBERS && has_sizes(left->tensor, right);
    return left->kind == TEXT && right->kind == TEXT &&
           (pf_equal(left->text, right->text) ||
            (left->family && pf_equal(left->family, right->text)));
}

/* A dynamic size may equal another size or not. */
static bool is_unsettled(const pf_rule_guard *guard, const pf_rule_term *other, const reading *left,
                         const reading *right)
{
    return guard->left.property && guard->left.property->read == read_size && other->property &&
           (left->kind == TEXT || right->kind == TEXT);
}

bool pf_rule_guard_holds(const pf_rule_guard *guard, const pf_bindings *bound)
{
    const reading left = read_term(&guard->left, bound);
    if (left.kind == UNKNOWN)
        return false;
    bool holds = guard->right.count == 0 && left.number != 0;
    for (size_t i = 0; !holds && i < guard->right.count; i++) {
        const reading right = read_term(&guard->right.items[i], bound);
        if (right.kind == UNKNOWN || is_unsettled(guard, &guard->right.items[i], &left, &right))
            return false;
        holds = compare(guard, &left, &right);
    }
    return holds != guard->negated;
}

bool pf_same_attribute_value(const Onnx__AttributeProto *left, const Onnx__AttributeProto *right,
                             pf_arena *arena)
{
    const reading one = reading_of(left, arena), other = reading_of(right, arena);
    return left == right ||
           (one.count == other.count && compare(&(pf_rule_guard){.equal = true}, &one, &other));
}

/* ---- Parsing ---- */

static int parse_name(pf_scanner *scanner, const pf_rule_case *one, bool of_attribute)
{
    const char *at = scanner->token.start;
    if (of_attribute)
        pf_scan_expect(scanner, "@");
    const char *name = pf_scan_name(scanner, "a name");
    if (!of_attribute && *name == '@')
        pf_scan_fail(scanner, at, "only the name of an attribute starts with '@'");
    name = of_attribute ? pf_format(scanner->arena, "@%s", name) : name;
    if (pf_rule_name(one, name) == PF_NO_NAME)
        pf_scan_fail(scanner, at, "the pattern has no '%s'", name);
    return pf_rule_name(one, name);
}

/* False, with nothing taken, if no property or attribute is next. */
static bool parse_subject(pf_scanner *scanner, const pf_rule_case *one, pf_rule_term *term)
{
    if (pf_scan_sees(scanner, "@")) {
        term->name = parse_name(scanner, one, true);
        return true;
    }
    for (size_t i = 0; !term->property && i < PF_COUNT(properties); i++)
        if (pf_scan_accept(scanner, properties[i].name))
            term->property = &properties[i];
    if (!term->property || term->property->subject == OF_NOTHING)
        return term->property;
    pf_scan_expect(scanner, "(");
    term->name = parse_name(scanner, one, term->property->subject == OF_ATTRIBUTE);
    if (term->property->subject == OF_AXIS && pf_scan_expect(scanner, ","))
        term->axis = pf_scan_integer(scanner);
    if (term->property->subject == OF_AXES && pf_scan_expect(scanner, ","))
        term->attribute = parse_name(scanner, one, true);
    pf_scan_expect(scanner, ")");
    return true;
}

/* A value that the property never has is a slip of the pen. */
static pf_rule_term parse_object(pf_scanner *scanner, const pf_rule_case *one, const property *left)
{
    const char *at = scanner->token.start;
    pf_rule_term term = {0};
    if (parse_subject(scanner, one, &term))
        return term;
    term.literal = pf_parse_literal(scanner);
    const char *word = term.literal->has_s ? (const char *)term.literal->s.data : NULL;
    bool is_type = left && left->read == read_type;
    bool fits = !word ? !is_type
                      : !left || pf_is_listed(pf_or_empty(left->words), word) ||
                            (is_type && pf_element_named(word) != PF_UNDEFINED);
    if (!fits)
        pf_scan_fail(scanner, at, "a %s is never %.*s", left->name, (int)(scanner->taken - at), at);
    return term;
}

static void parse_relation(pf_scanner *scanner, pf_rule_guard *guard)
{
    static const char *const signs[] = {"==", "!=", "<", "<=", ">", ">="};
    for (size_t i = 0; i < PF_COUNT(signs); i++) {
        if (!pf_scan_accept(scanner, signs[i]))
            continue;
        guard->less = *signs[i] == '<';
        guard->greater = *signs[i] == '>';
        guard->equal = signs[i][1] == '=';
        guard->negated ^= *signs[i] == '!';
        return;
    }
    pf_scan_expected(scanner, "==, !=, <, <=, > or >=");
}

static const char *list_subjects(pf_arena *arena)
{
    pf_text list = {.arena = arena};
    for (size_t i = 0; i < PF_COUNT(properties); i++)
        pf_text_format(&list, "%s, ", properties[i].name);
    return pf_format(arena, "%sor an @attribute", pf_text_string(&list));
}

pf_rule_guard pf_parse_guard(pf_scanner *scanner, const pf_rule_case *one)
{
    const char *at = scanner->token.start;
    pf_rule_guard guard = {.negated = pf_scan_accept(scanner, "not")};
    if (!parse_subject(scanner, one, &guard.left))
        pf_scan_expected(scanner, list_subjects(scanner->arena));
    if (!guard.left.property || !guard.left.property->is_truth) {
        parse_relation(scanner, &guard);
        do
            PF_PUSH(scanner->arena, &guard.right, parse_object(scanner, one, guard.left.property));
        while (pf_scan_accept(scanner, "|"));
    }
    if (!scanner->failed)
        guard.text = pf_format(scanner->arena, "%.*s", (int)(scanner->taken - at), at);
    return guard;
}
