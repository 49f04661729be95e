#include "report/showcase.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/checked.h"
#include "io/element.h"
#include "io/source.h"
#include "mend/mend.h"
#include "pass/pass.h"
#include "rule/example.h"
#include "shape/type.h"

enum {
    MOST_WEIGHT_BYTES = 1 << 20,
    WEIGHT_BYTE = 0x3c, /* in any element type it makes a value that is neither 0 nor 1 */
};

#define WEIGHTS_NOTE "\n# an input whose name starts with w stands for stored weights"

/* All of targets/examples, which the build embeds. */
extern const char pf_target_examples[];

typedef struct candidate {
    int64_t opset;
    const char *graph;
    bool has_weights; /* by the convention of targets/examples */
    const char *kin;  /* the operator that it was written for, if that is another */
    bool is_indexed;
    const pf_graph *index; /* NULL if it is not valid */
} candidate;

struct pf_showcase {
    const pf_operator_nodes *nodes;
    const pf_options *options;
    pf_arena *arena;
    PF_VECTOR(candidate) own, borrowed;
};

/* ---- Collecting ---- */

static const char *replaced(const char *text, const char *old, const char *new, pf_arena *arena)
{
    pf_text result = {.arena = arena};
    for (const char *at; (at = strstr(text, old)); text = at + strlen(old))
        pf_text_format(&result, "%.*s%s", (int)(at - text), text, new);
    pf_text_add(&result, text);
    return pf_text_string(&result);
}

static Onnx__GraphProto *parse(const char *text, const char **end, pf_arena *arena)
{
    pf_error unused;
    pf_scanner scanner = pf_scanner_start(text, arena, &unused);
    Onnx__GraphProto *graph = pf_parse_graph(&scanner);
    *end = scanner.taken;
    return scanner.failed ? NULL : graph;
}

static bool is_pool(const char *op_type)
{
    return pf_is_listed("MaxPool AveragePool LpPool", op_type);
}

static bool is_cellwise(const char *op_type)
{
    return pf_schema_has(pf_schema_of("", op_type, PF_NEWEST_OPSET), PF_CELLWISE);
}

/* Whether either gives the same shapes in the place of the other. */
static bool are_kin(const char *one, const char *other)
{
    return (is_pool(one) && is_pool(other)) || (is_cellwise(one) && is_cellwise(other)) ||
           (pf_starts_with(one, "Reduce") && pf_starts_with(other, "Reduce"));
}

/* `text` starts with an opset, and may go on after the graph. */
static void offer(pf_showcase *showcase, const char *text, bool has_weights)
{
    pf_arena *arena = showcase->arena;
    const char *wanted = showcase->nodes->name, *end;
    char *start;
    candidate one = {strtol(text, &start, 10), .has_weights = has_weights};
    const Onnx__GraphProto *graph = parse(start, &end, arena);
    for (size_t i = 0; graph && i < graph->n_node; i++) {
        const char *op_type = graph->node[i]->op_type;
        if (!pf_equal(op_type, wanted) && !are_kin(op_type, wanted))
            continue;
        one.graph =
            replaced(pf_format(arena, "%.*s", (int)(end - start), start),
                     pf_format(arena, "= %s ", op_type), pf_format(arena, "= %s ", wanted), arena);
        one.kin = pf_equal(op_type, wanted) ? NULL : op_type;
        PF_PUSH(arena, one.kin ? &showcase->borrowed : &showcase->own, one);
    }
}

/* Each example is at the start of a line, or after `keyword` there. */
static void offer_lines(pf_showcase *showcase, const char *text, const char *keyword,
                        bool has_weights)
{
    for (const char *line = text; *line; line += strcspn(line, "\n"), line += *line == '\n') {
        const char *start = pf_starts_with(line, keyword) ? line + strlen(keyword) : "";
        if (isdigit((unsigned char)start[*keyword ? strspn(start, " \t") : 0]))
            offer(showcase, start, has_weights);
    }
}

static void offer_quirk(pf_showcase *showcase, const pf_rule_file *file)
{
    if (file->kind == PF_QUIRK_FILE && pf_is_listed(file->roots, showcase->nodes->name))
        offer_lines(showcase, file->text, "fails", false);
}

static void offer_plain_node(pf_showcase *showcase)
{
    const char *name = showcase->nodes->name;
    const pf_schema *schema = pf_schema_of("", name, PF_NEWEST_OPSET);
    const pf_port *second = pf_schema_input(schema, 1);
    bool is_binary = second && second->arity != PF_OPTIONAL;
    offer(showcase,
          pf_format(showcase->arena, "%d (float[2,3] x%s) => (y) { y = %s (x%s) }",
                    (int)schema->since, is_binary ? ", float[2,3] z" : "", name,
                    is_binary ? ", z" : ""),
          false);
}

pf_showcase *pf_showcase_of(const pf_operator_nodes *nodes, const pf_options *options,
                            pf_arena *arena)
{
    pf_showcase *showcase = PF_NEW(arena, pf_showcase);
    *showcase = (pf_showcase){nodes, options, .arena = arena};
    offer_lines(showcase, pf_target_examples, "", true);
    for (size_t i = 0; i < pf_built_in_rule_count; i++)
        offer_quirk(showcase, &pf_built_in_rules[i]);
    for (size_t i = 0; i < options->rules.count; i++)
        offer_quirk(showcase, options->rules.items[i]);
    const pf_mends *mends = pf_mends_of_operator(nodes->name, &options->rules, arena);
    for (size_t i = 0; i < mends->count; i++) {
        const pf_mend *mend = mends->items[i];
        offer_lines(showcase, mend->file ? mend->file->text : mend->examples,
                    mend->file ? "example" : "", false);
    }
    if (is_cellwise(nodes->name))
        offer_plain_node(showcase);
    return showcase;
}

/* ---- As a model ---- */

/* NULL unless its size is fixed and small. */
static Onnx__TensorProto *weights_for(const Onnx__ValueInfoProto *input, pf_arena *arena)
{
    const Onnx__TensorShapeProto *shape = pf_declared_shape(input);
    if (input->name[0] != 'w' || !shape)
        return NULL;
    Onnx__TensorProto *tensor = PF_NEW(arena, Onnx__TensorProto);
    onnx__tensor_proto__init(tensor);
    tensor->name = input->name;
    tensor->has_data_type = tensor->has_raw_data = true;
    tensor->data_type = input->type->tensor_type->elem_type;
    tensor->n_dims = shape->n_dim;
    tensor->dims = PF_NEW_ARRAY(arena, int64_t, shape->n_dim);
    int64_t size = (int64_t)pf_element_size(tensor->data_type);
    for (size_t i = 0; i < shape->n_dim; i++)
        if (!pf_declared_size(shape->dim[i], &tensor->dims[i]) ||
            !pf_mul(size, tensor->dims[i], &size) || size > MOST_WEIGHT_BYTES)
            return NULL;
    tensor->raw_data.len = (size_t)size;
    tensor->raw_data.data = memset(pf_alloc(arena, (size_t)size, 1), WEIGHT_BYTE, (size_t)size);
    return tensor;
}

static bool store_weights(Onnx__GraphProto *graph, pf_arena *arena)
{
    PF_VECTOR(Onnx__TensorProto *)
    stored = {graph->initializer, graph->n_initializer, graph->n_initializer};
    size_t inputs = graph->n_input;
    graph->n_input = 0;
    for (size_t i = 0; i < inputs; i++) {
        Onnx__TensorProto *tensor = weights_for(graph->input[i], arena);
        if (tensor)
            PF_PUSH(arena, &stored, tensor);
        else
            graph->input[graph->n_input++] = graph->input[i];
    }
    graph->initializer = stored.items;
    graph->n_initializer = stored.count;
    return graph->n_input < inputs;
}

static const pf_graph *index_of(candidate *one, pf_arena *arena)
{
    if (one->is_indexed)
        return one->index;
    const char *end;
    const pf_rule_example example = {.opset = one->opset, .graph = parse(one->graph, &end, arena)};
    one->is_indexed = true;
    if (!example.graph)
        return NULL;
    one->has_weights = one->has_weights && store_weights(example.graph, arena);
    pf_error unused;
    one->index = pf_example_graph(&example, arena, &unused);
    if (one->index) {
        one->index->model->proto->producer_name = "pytorch";
        one->index->model->source = PF_NEW(arena, pf_source);
    }
    return one->index;
}

/* ---- Choosing ---- */

/* Unlike pf_ask, it gives a clause of this arena. */
static const pf_clause *deciding_clause(const pf_target *target, const pf_query *query,
                                        pf_arena *arena)
{
    const pf_clauses *clauses =
        &pf_clauses_for(target->runtime, query->operator_name, arena)->clauses;
    for (size_t i = 0; i < clauses->count; i++)
        if (clauses->items[i]->decides &&
            pf_clause_matches(clauses->items[i], target, query, arena))
            return clauses->items[i];
    return NULL;
}

static bool is_cured(pf_node *node, const pf_mend *mend, pf_arena *arena)
{
    pf_patch patch = pf_patch_start(node, arena);
    return mend && pf_mend_write(
                       mend, &(pf_mending){.node = node, .written = node->proto, .patch = &patch});
}

/* Behaviours show in a pool that goes wrong with them, and would not without. */
static bool shows(const pf_showcase *showcase, pf_node *node, const pf_known_fault *fault)
{
    pf_arena *arena = showcase->arena;
    const pf_query query = pf_query_of(node, false, arena);
    if (!fault->clause)
        return true;
    if (!pf_clause_matches(fault->clause, fault->last, &query, arena))
        return false;
    if (fault->clause->mend)
        return is_cured(node, pf_mend_for(node, fault->clause->mend, &showcase->options->rules),
                        arena);
    if (!fault->behaviours)
        return deciding_clause(fault->last, &query, arena) == fault->clause;
    pf_answer answer = pf_ask(fault->last, &query, arena);
    const pf_prediction with = pf_predict_from(answer, &query, NULL, arena);
    answer.behaviours &= ~fault->behaviours;
    const pf_prediction without = pf_predict_from(answer, &query, NULL, arena);
    return pf_is_broken(&with) && with.outcome != without.outcome;
}

static bool has_fault(pf_showcase *showcase, candidate *one, const pf_known_fault *fault)
{
    const pf_graph *graph = index_of(one, showcase->arena);
    if (!graph ||
        (fault->clause && pf_target_objection(fault->last, graph->model->proto, showcase->arena)))
        return false;
    PF_EACH_NODE(node, graph->main)
        if (pf_node_is(node, showcase->nodes->name) && shows(showcase, node, fault))
            return true;
    return false;
}

/* The example at a type and an opset that the clause is about, as near to its own as can be. */
static candidate adapted(const pf_showcase *showcase, const candidate *one,
                         const pf_known_fault *fault)
{
    const pf_operator_nodes met = pf_nodes_of_clause(showcase->nodes, fault->clause);
    int32_t type = 1;
    while (type + 1 < PF_SUPPORT_TYPES && !met.opsets[type])
        type++;
    const char *declared = pf_format(showcase->arena, "%s[", pf_element_name(type));
    candidate other = {one->opset, replaced(one->graph, "float[", declared, showcase->arena),
                       .has_weights = one->has_weights};
    int64_t nearest = INT32_MAX;
    for (int64_t opset = 1; opset <= pf_min(PF_NEWEST_OPSET, fault->last->opset.most); opset++)
        if (met.opsets[type] >> opset & 1 &&
            llabs(opset - one->opset) < llabs(nearest - one->opset))
            other.opset = nearest = opset;
    return other;
}

/* Another operator's example may serve a clause that is about both. */
static bool may_serve(const candidate *one, const pf_known_fault *fault)
{
    return !one->kin || is_pool(one->kin) ||
           (fault->clause && pf_is_listed(fault->clause->operators, one->kin));
}

static bool find_among(pf_showcase *showcase, candidate *all, size_t count,
                       const pf_known_fault *fault, candidate *found)
{
    for (size_t i = 0; i < count; i++) {
        if (may_serve(&all[i], fault) && has_fault(showcase, &all[i], fault)) {
            *found = all[i];
            return true;
        }
    }
    size_t shortest = SIZE_MAX;
    for (size_t i = 0; fault->clause && i < count; i++) {
        if (strlen(all[i].graph) >= shortest || !may_serve(&all[i], fault))
            continue;
        candidate other = adapted(showcase, &all[i], fault);
        if (has_fault(showcase, &other, fault)) {
            *found = other;
            shortest = strlen(all[i].graph);
        }
    }
    return shortest < SIZE_MAX;
}

/* ---- Fixing ---- */

static bool is_fault(const pf_finding *finding)
{
    return finding->level == POOLFIX_LEVEL_ERROR || finding->code == PF_CODE_CPU_FALLBACK;
}

static void try_fix(const pf_showcase *showcase, const pf_model *model, const pf_target *target,
                    pf_exhibit *exhibit)
{
    pf_arena *arena = showcase->arena;
    pf_options options = *showcase->options;
    options.targets = (pf_target_set){0};
    pf_target_set_add(&options.targets, target, PF_PINNED, arena);
    pf_report *report = pf_copy(arena, &(pf_report){arena, .command = "fix"}, 1, sizeof *report);
    pf_run run = {pf_working_copy(model, arena), &options, report, .arena = arena};
    pf_error unused;
    exhibit->is_mended = pf_run_fix(&run, &unused) && report->changed;
    for (size_t i = 0; i < report->findings.count; i++) {
        const pf_finding *finding = report->findings.items[i];
        if (!finding->fixed && is_fault(finding)) {
            exhibit->is_mended = false;
            exhibit->fix = finding->hint;
            return;
        }
        if (finding->fixed && (!exhibit->fix || is_fault(finding)))
            exhibit->fix = finding->fix ? finding->fix : finding->message;
    }
}

pf_exhibit pf_exhibit_for(pf_showcase *showcase, const pf_known_fault *fault)
{
    pf_exhibit exhibit = {0};
    candidate found;
    if (!find_among(showcase, showcase->own.items, showcase->own.count, fault, &found) &&
        !find_among(showcase, showcase->borrowed.items, showcase->borrowed.count, fault, &found))
        return exhibit;
    exhibit.example = pf_format(showcase->arena, "%d%s%s", (int)found.opset, found.graph,
                                found.has_weights ? WEIGHTS_NOTE : "");
    try_fix(showcase, found.index->model, fault->last, &exhibit);
    return exhibit;
}
