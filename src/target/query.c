#include "target/query.h"

#include "base/checked.h"
#include "graph/fingerprint.h"
#include "shape/infer.h"
#include "shape/type.h"
#include "target/meeting.h"
#include "target/operand.h"
#include "target/traits.h"
#include "target/windows.h"
#include "target/work.h"

static pf_datum word(const char *text)
{
    return (pf_datum){.word = pf_or_empty(text)};
}

static pf_datum number(int64_t value)
{
    return (pf_datum){.number = value};
}

static pf_datum size(int64_t value)
{
    return value < 0 ? word("dynamic") : number(value);
}

static pf_datum type_word(int32_t element)
{
    static const char *const names[] = {"unknown", "float",  "uint8",  "int8",  "uint16",  "int16",
                                        "int32",   "int64",  "string", "bool",  "float16", "double",
                                        "uint32",  "uint64", "other",  "other", "bfloat16"};
    return word((size_t)element < PF_COUNT(names) ? names[element] : "other");
}

static pf_datum input_word(const pf_value *input)
{
    const pf_type *type = input && input->type ? input->type : &pf_any_type;
    if (!input)
        return word("absent");
    if (pf_value_is_constant(input))
        return word("constant");
    return word(pf_type_is_static(type) ? "computed" : "dynamic");
}

static bool reads(const pf_node *node, const pf_value *value)
{
    for (size_t i = 0; node && value && i < node->proto->n_input; i++)
        if (node->inputs[i] == value)
            return true;
    return false;
}

static bool differ_in_shape(const pf_value *left, const pf_value *right)
{
    bool differ = pf_value_rank(left) != pf_value_rank(right);
    for (int64_t i = 0; !differ && i < pf_value_rank(left); i++)
        differ = pf_value_size(left, (size_t)i) != pf_value_size(right, (size_t)i);
    return differ;
}

static void describe_operands(const pf_node *node, int64_t rank, pf_datum *facts)
{
    bool all_constant = true;
    for (size_t i = 0; i < node->proto->n_input; i++)
        all_constant = all_constant && pf_value_is_constant(node->inputs[i]);
    for (size_t i = 0; i < node->proto->n_input; i++) {
        const pf_value *input = node->inputs[i];
        facts[PF_FACT_STORED_BOOL].number |=
            pf_value_element(input) == PF_BOOL && pf_value_is_stored(input);
        facts[PF_FACT_READS_SIZES].number |=
            input && input->type && input->type->items && !pf_value_is_constant(input);
        facts[PF_FACT_COMPUTED_ROW].number |= rank > 1 && pf_value_rank(input) == 1 &&
                                              pf_value_size(input, 0) != 1 &&
                                              (all_constant || !pf_value_is_stored(input));
    }
}

static bool asks(const pf_query *query, const pf_fact *facts, size_t count)
{
    bool any = !query->asked;
    for (size_t i = 0; !any && i < count; i++)
        any = query->asked->has[facts[i]];
    return any;
}

/* Whether any of these facts is wanted. */
#define ASKS(query, ...) \
    asks(query, (pf_fact[]){__VA_ARGS__}, sizeof((pf_fact[]){__VA_ARGS__}) / sizeof(pf_fact))

static void describe_sizes(const pf_value *widest, int64_t rank, pf_datum *facts)
{
    facts[PF_FACT_BATCH] = size(pf_value_size(widest, 0));
    facts[PF_FACT_CHANNELS] = size(pf_value_size(widest, 1));
    facts[PF_FACT_HEIGHT] = size(pf_value_size(widest, (size_t)rank - 2));
    facts[PF_FACT_WIDTH] = size(pf_value_size(widest, (size_t)rank - 1));
    if (rank > 0 && widest->type)
        facts[PF_FACT_LEAST_WIDTH] = number(pf_max(1, pf_dim_least(widest->type->dims[rank - 1])));
    for (int64_t i = 2; i < rank; i++)
        facts[PF_FACT_DYNAMIC].number |= pf_value_size(widest, (size_t)i) == PF_UNKNOWN;
}

static const pf_value *typed_input(const pf_node *node)
{
    return pf_node_input(node, pf_node_is(node, "Where"));
}

/* The input that has the highest rank, unless that of `first` is not known. */
static const pf_value *widest_input(const pf_node *node, const pf_value *first)
{
    const pf_value *widest = first;
    for (size_t i = 0; pf_value_rank(first) != PF_UNKNOWN && i < node->proto->n_input; i++)
        if (node->inputs[i] != widest && pf_value_rank(node->inputs[i]) > pf_value_rank(widest))
            widest = node->inputs[i];
    return widest;
}

static void describe_inputs(pf_query *query)
{
    const pf_node *node = query->node;
    pf_datum *facts = query->facts;
    const pf_value *first = typed_input(node), *widest = widest_input(node, first);
    int64_t rank = pf_value_rank(widest);
    for (size_t i = 0; i < node->proto->n_input; i++) {
        const pf_value *input = node->inputs[i];
        facts[PF_FACT_BLANK_INPUT] = number(!input);
        facts[PF_FACT_READS_INPUT].number |= input && input->is_input && !input->initializer;
        facts[PF_FACT_EMPTY].number |= ASKS(query, PF_FACT_EMPTY) && pf_is_empty_data(input);
        if (input && input != first && ASKS(query, PF_FACT_BROADCAST))
            facts[PF_FACT_BROADCAST].number |= differ_in_shape(first, input);
    }
    for (pf_fact fact = PF_FACT_INPUT_0; fact <= PF_FACT_INPUT_3; fact++)
        if (ASKS(query, fact))
            facts[fact] = input_word(pf_node_input(node, fact - PF_FACT_INPUT_0));
    facts[PF_FACT_TYPE] = type_word(pf_value_element(first));
    facts[PF_FACT_RANK] = size(rank);
    if (ASKS(query, PF_FACT_ONLY_BATCH_VARIES))
        facts[PF_FACT_ONLY_BATCH_VARIES] = number(!node->scope->graph->dynamic_input);
    if (ASKS(query, PF_FACT_STORED_BOOL, PF_FACT_READS_SIZES, PF_FACT_COMPUTED_ROW))
        describe_operands(node, rank, facts);
    if (ASKS(query, PF_FACT_BATCH, PF_FACT_CHANNELS, PF_FACT_HEIGHT, PF_FACT_WIDTH,
             PF_FACT_LEAST_WIDTH, PF_FACT_DYNAMIC))
        describe_sizes(widest, rank, facts);
}

static void describe_ports(pf_query *query, pf_arena *arena)
{
    const pf_node *node = query->node;
    pf_datum *facts = query->facts;
    const pf_value *second = pf_node_input(node, 1), *output = pf_node_output(node, 0);
    facts[PF_FACT_EMPTY].number |= ASKS(query, PF_FACT_EMPTY) && pf_is_empty_data(output);
    facts[PF_FACT_SECOND_TYPE] = type_word(pf_value_element(second));
    facts[PF_FACT_OUTPUT_TYPE] = type_word(pf_value_element(output));
    facts[PF_FACT_SECOND_RANK] = size(pf_value_rank(second));
    facts[PF_FACT_OUTPUT_RANK] = size(pf_value_rank(output));
    if (ASKS(query, PF_FACT_CELLS))
        facts[PF_FACT_CELLS] = size(pf_value_cells(output));
    for (size_t i = 0; i < node->proto->n_input; i++)
        facts[PF_FACT_INPUTS].number += node->inputs[i] != NULL;
    for (size_t i = 0; i < node->proto->n_output; i++)
        facts[PF_FACT_OUTPUTS].number += node->outputs[i] != NULL;
    if (ASKS(query, PF_FACT_ON_DATA, PF_FACT_FIRST_DATA, PF_FACT_LAST_DATA)) {
        const pf_data_inputs data = pf_data_inputs_of(node);
        facts[PF_FACT_ON_DATA] = number(data.any);
        facts[PF_FACT_FIRST_DATA] = number((int64_t)data.first);
        facts[PF_FACT_LAST_DATA] = number((int64_t)data.last);
    }
    if (ASKS(query, PF_FACT_ALONG))
        facts[PF_FACT_ALONG] = word(pf_axes_word(node, arena));
    if (ASKS(query, PF_FACT_DYNAMIC_SIZES))
        facts[PF_FACT_DYNAMIC_SIZES] = word(pf_meeting_word(node));
    if (ASKS(query, PF_FACT_MOVES_BATCH))
        facts[PF_FACT_MOVES_BATCH] = number(pf_moves_batch(node, arena));
    if (ASKS(query, PF_FACT_BATCHED))
        facts[PF_FACT_BATCHED] = number(pf_is_batched(node, arena));
    if (ASKS(query, PF_FACT_READS_STATIC_SIZE))
        facts[PF_FACT_READS_STATIC_SIZE] = number(pf_reads_static_size(node));
    if (ASKS(query, PF_FACT_NEGATIVE_INDEX))
        facts[PF_FACT_NEGATIVE_INDEX] = number(pf_has_negative_index(node, arena));
}

static void describe(pf_query *query, bool any_size, pf_arena *arena)
{
    const pf_node *node = query->node;
    const Onnx__NodeProto *proto = node->proto;
    query->op = pf_operator_of(proto);
    query->operator_name = pf_or_empty(proto->op_type);
    if (!pf_is_standard_domain(proto->domain))
        query->operator_name = pf_format(arena, "%s.%s", proto->domain, query->operator_name);
    const pf_value *input = pf_node_input(node, 0), *output = pf_node_output(node, 0);
    const pf_node *source = input && ASKS(query, PF_FACT_AFTER)
                                ? pf_source_of(input, &(bool){0}, arena)->producer
                                : NULL;
    const pf_node *reader =
        ASKS(query, PF_FACT_BEFORE, PF_FACT_SELF_GATED) ? pf_reader_of(output, arena) : NULL;

    pf_datum *facts = query->facts;
    describe_inputs(query);
    describe_ports(query, arena);
    facts[PF_FACT_SELF_GATED] = number(reads(reader, input));
    facts[PF_FACT_OPSET] = number(node->scope->opset);
    facts[PF_FACT_AUTO_PAD] = facts[PF_FACT_INDICES] = word("none");
    pf_describe_fill(query->op == PF_OP_NONE ? node : source, facts, arena);
    if (pf_node_is(node, "Pad"))
        pf_describe_pad(node, facts, arena);
    pf_describe_traits(node, facts, arena);
    facts[PF_FACT_AFTER] = word(source ? source->proto->op_type : "input");
    facts[PF_FACT_BEFORE] = word(reader                        ? reader->proto->op_type
                                 : output && output->is_output ? "output"
                                                               : "several");
    facts[PF_FACT_PRODUCER] = word(node->scope->graph->model->proto->producer_name);

    pf_error unused;
    if (query->op == PF_OP_NONE || pf_intent_read(proto, &query->attributes, &unused) != PF_READ) {
        query->op = PF_OP_NONE;
        return;
    }
    const pf_pool_view view = {node,          query->op, &query->attributes, &query->operand,
                               &query->front, facts};
    pf_describe_pool(&view, any_size, source, reader, arena);
    facts[PF_FACT_TYPE] = type_word(query->operand.element);
    facts[PF_FACT_RANK] = number((int64_t)query->attributes.rank + 2);
    facts[PF_FACT_CHANNELS] = size(query->operand.channels);
}

pf_query pf_query_of(const pf_node *node, bool any_size, pf_arena *arena)
{
    pf_query query = {.node = node};
    describe(&query, any_size, arena);
    return query;
}

void pf_query_in_part(pf_query *query, const pf_node *node, const pf_fact_set *asked,
                      pf_arena *arena)
{
    *query = (pf_query){.node = node, .asked = asked};
    describe(query, false, arena);
}

pf_outline pf_outline_of(const pf_node *node)
{
    const pf_value *first = typed_input(node);
    return (pf_outline){node->scope->opset, pf_value_element(first),
                        pf_value_rank(widest_input(node, first)),
                        input_word(pf_node_input(node, 0)).word};
}

bool pf_is_in_outline(pf_fact fact)
{
    return fact == PF_FACT_OPSET || fact == PF_FACT_TYPE || fact == PF_FACT_RANK ||
           fact == PF_FACT_INPUT_0;
}

pf_datum pf_query_attribute(const pf_query *query, const char *name, pf_arena *arena)
{
    const Onnx__AttributeProto *attribute = pf_attribute_find(query->node->proto, name);
    if (!attribute || attribute->has_s)
        return word(pf_attribute_string(query->node->proto, name, "absent", arena));
    if (attribute->has_f)
        return word(pf_format(arena, "%.9g", attribute->f));
    int64_t largest = attribute->n_ints > 0 ? INT64_MIN : attribute->i;
    for (size_t i = 0; i < attribute->n_ints; i++)
        largest = pf_max(largest, attribute->ints[i]);
    return number(largest);
}

void pf_query_add_to_key(const pf_query *query, pf_text *key)
{
    /* Most facts are 0, and are left out. These words are literals, so their addresses will do. */
    const pf_fact_set *asked = query->asked;
    uint8_t kinds[PF_FACT_COUNT];
    int64_t values[PF_FACT_COUNT];
    size_t count = 0;
    for (size_t i = 0; i < (asked ? asked->listed.count : PF_FACT_AFTER); i++) {
        size_t fact = asked ? asked->listed.items[i] : i;
        const pf_datum *datum = &query->facts[fact];
        if (fact >= PF_FACT_AFTER || (!datum->word && datum->number == 0))
            continue;
        kinds[count] = (uint8_t)(2 * fact + !datum->word);
        values[count++] = datum->word ? (int64_t)(intptr_t)datum->word : datum->number;
    }
    _Static_assert(2 * PF_FACT_COUNT <= UINT8_MAX, "a byte tells the facts apart");
    kinds[count] = UINT8_MAX;
    pf_text_add_bytes(key, (const char *)kinds, count + 1);
    pf_text_add_bytes(key, (const char *)values, count * sizeof *values);
    for (pf_fact fact = PF_FACT_AFTER; fact <= PF_FACT_BEFORE; fact++)
        if (ASKS(query, fact))
            pf_fingerprint_text(key, query->facts[fact].word);
    pf_fingerprint_operator(key, query->node->proto);
    PF_FINGERPRINT_NUMBERS(key, (int64_t)query->quirks.count);
    for (size_t i = 0; i < query->quirks.count; i++)
        pf_fingerprint_text(key, query->quirks.items[i]->name);
    if (query->op != PF_OP_NONE)
        pf_operand_add_to_key(&query->operand, &query->front, key);
}
