/* Finds the clauses of a user's file that can never match. Such a file has always loaded, so they
 * are findings and no failure. */
#include <ctype.h>

#include "base/spelling.h"
#include "op/schema.h"
#include "target/item.h"

enum {
    MAX_MISTAKES = 20 /* that are told */
};

#define ML_DOMAIN "ai.onnx.ml"
#define NAME_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-"
#define REDUCTIONS                                                                              \
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd " \
    "ReduceSum ReduceSumSquare"
#define FACT_KEY(id, key, words) key,

typedef struct linter {
    pf_runtime *runtime;
    pf_arena *arena;
    const char *place; /* such as "operators.Conv[0]" */
    pf_words operators;
} linter;

static void add_mistake(linter *state, const char *text, const char *nearest, bool is_certain)
{
    const pf_mistake mistake = {pf_format(state->arena, "%s: %s", state->place, text), nearest,
                                is_certain};
    PF_PUSH(state->arena, &state->runtime->mistakes, mistake);
}

/* ---- Operators ---- */

static const pf_schema *newest_schema(const char *name)
{
    if (pf_starts_with(name, ML_DOMAIN "."))
        return pf_schema_of(ML_DOMAIN, name + strlen(ML_DOMAIN "."), INT64_MAX);
    return pf_schema_of("", name, INT64_MAX);
}

/* Without a prefix such as "onnx::" or "nn.", a comma and what follows it, or PyTorch's "2d". */
static const char *bare_name(const char *name, pf_arena *arena)
{
    size_t start = strspn(name, ","), end = start + strcspn(name + start, ",;|/");
    for (size_t i = start; i < end; i++)
        start = name[i] == ':' || name[i] == '.' ? i + 1 : start;
    if (end > start + 2 && isdigit((unsigned char)name[end - 2]) && name[end - 1] == 'd')
        end -= 2;
    return pf_format(arena, "%.*s", (int)(end - start), name + start);
}

static const char *nearest_operator(const char *name, pf_arena *arena)
{
    static const char *const from_pytorch[][2] = {
        {"Linear", "Gemm"}, {"AvgPool", "AveragePool"}, {"Interpolate", "Resize"},
        {"SiLU", "Swish"},  {"Embedding", "Gather"},    {"Permute", "Transpose"},
        {"Cat", "Concat"},  {"View", "Reshape"},        {"PixelShuffle", "DepthToSpace"},
        {"Clamp", "Clip"},  {"pool", "pools"},          {"AdaptiveAvgPool", "GlobalAveragePool"},
    };
    pf_suggestion found = pf_suggest_for(bare_name(name, arena));
    for (size_t i = 0; i < PF_COUNT(from_pytorch); i++)
        pf_suggest(&found, from_pytorch[i][0]);
    for (size_t i = 0; pf_standard_schema_at(i); i++)
        pf_suggest(&found, pf_standard_schema_at(i)->name);
    for (size_t i = 0; i < PF_COUNT(from_pytorch); i++)
        if (found.nearest == from_pytorch[i][0])
            return from_pytorch[i][1];
    return found.nearest;
}

/* The operators of other domains are not known, so any name will do there. */
static bool may_be_an_operator(const char *name)
{
    bool is_foreign = strchr(name, '.') && !pf_starts_with(name, "ai.onnx.") &&
                      !pf_starts_with(name, "nn.") && !name[strspn(name, NAME_LETTERS)];
    return is_foreign || pf_starts_with(name, "ai.onnx.preview.") ||
           pf_starts_with(name, "ai.onnx.contrib.") || newest_schema(name);
}

/* Vendors do put operators of their own into ONNX's domain, so a name that is like none of ONNX's
 * may be meant. */
static void check_operator(linter *state, const char *name)
{
    if (may_be_an_operator(name))
        return;
    const char *nearest = nearest_operator(name, state->arena);
    bool is_list = strpbrk(name, ",;|/");
    add_mistake(state,
                pf_format(state->arena, "'%.80s' is no operator of ONNX%s", name,
                          is_list ? ", and only spaces separate names" : ""),
                nearest, nearest || name[strspn(name, NAME_LETTERS)]);
}

/* ---- Conditions ---- */

static bool is_about(const linter *state, const char *operators)
{
    for (size_t i = 0; i < state->operators.count; i++)
        if (pf_word_position(operators, state->operators.items[i]) >= 0)
            return true;
    return false;
}

static bool knows_operators(const linter *state)
{
    for (size_t i = 0; i < state->operators.count; i++)
        if (!newest_schema(state->operators.items[i]) &&
            !pf_equal(state->operators.items[i], "pools") &&
            !pf_equal(state->operators.items[i], "*"))
            return false;
    return true;
}

/* Among the attributes of every version of the clause's operators. */
static const char *nearest_attribute(const linter *state, const char *name)
{
    pf_suggestion found = pf_suggest_for(name);
    const pf_schema *schema;
    for (size_t i = 0; (schema = pf_standard_schema_at(i)); i++) {
        bool is_meant = is_about(state, "*") || is_about(state, schema->name) ||
                        (is_about(state, "pools") && pf_word_position(PF_POOLS, schema->name) >= 0);
        for (size_t j = 0; is_meant && j < schema->attribute_count; j++) {
            if (pf_equal(schema->attributes[j].name, name))
                return name;
            pf_suggest(&found, schema->attributes[j].name);
        }
    }
    return found.nearest;
}

static void check_attribute(linter *state, const char *name)
{
    for (size_t i = 0; i < state->operators.count; i++)
        if (strchr(state->operators.items[i], '.'))
            return;
    const char *nearest = nearest_attribute(state, name);
    if (knows_operators(state) && nearest != name)
        add_mistake(state, pf_format(state->arena, "the operator has no attribute '%.80s'", name),
                    nearest, nearest || !is_about(state, "* pools"));
}

/* The operators for which a fact is worked out, or NULL for all. For the others it is 0 or none. */
static const char *operators_with(pf_fact fact)
{
    static const struct {
        pf_fact first, last;
        const char *operators;
    } rows[] = {
        {PF_FACT_KERNEL_HEIGHT, PF_FACT_KERNEL_WIDTH, "pools Conv Add Sum"},
        {PF_FACT_QUANTIZED, PF_FACT_QUANTIZED, "pools Pad"},
        {PF_FACT_UNEVEN_PADS, PF_FACT_UNEVEN_PADS, "pools Pad Conv ConvTranspose"},
        {PF_FACT_CEIL_MODE, PF_FACT_ZERO_POINT, "pools"},
        {PF_FACT_PADDED, PF_FACT_PAD_RIGHT, "pools Pad"},
        {PF_FACT_PADS_CHANNELS, PF_FACT_CROPS, "Pad"},
        {PF_FACT_STRIDED, PF_FACT_STRIDED, "Slice"},
        {PF_FACT_INDEX_LIST, PF_FACT_COMPUTED_INDEX, "Gather GatherElements"},
        {PF_FACT_DYNAMIC_MODEL, PF_FACT_INFERRED_AXIS, "Reshape"},
        {PF_FACT_SERVES_RESIZE, PF_FACT_SERVES_RESIZE, "Shape"},
        {PF_FACT_ROUNDS_SIZE, PF_FACT_OFF_IF_EXACT, "Resize"},
        {PF_FACT_SHARES_CONSTANT, PF_FACT_APPENDS_CONSTANT, "Concat"},
        {PF_FACT_SHARED_INDEX, PF_FACT_SHARED_INDEX, "Gather GatherElements"},
        {PF_FACT_AXES, PF_FACT_AXES, "Squeeze Unsqueeze Expand Tile " REDUCTIONS},
        {PF_FACT_OUTER_REDUCED, PF_FACT_OUTER_KEPT, REDUCTIONS},
        {PF_FACT_ALONG_LAST, PF_FACT_ALONG_LAST, "CumSum"},
        {PF_FACT_LAST_GROWN_AXIS, PF_FACT_GROWS_APART, "Expand Tile"},
        {PF_FACT_UNEVEN_PARTS, PF_FACT_UNEVEN_PARTS, "Split"},
        {PF_FACT_ELLIPSIS, PF_FACT_DIAGONAL, "Einsum"},
        {PF_FACT_BROADCAST_STACK, PF_FACT_BROADCAST_STACK, "MatMul"},
        {PF_FACT_DEPTHWISE, PF_FACT_GROUP_FILTERS, "Conv Add Sum"},
        {PF_FACT_RESIDUAL, PF_FACT_RESIDUAL, "Add Sum"},
        {PF_FACT_FILL, PF_FACT_INFINITE_FILL, "pools Pad"},
    };
    for (size_t i = 0; i < PF_COUNT(rows); i++)
        if (rows[i].first <= fact && fact <= rows[i].last)
            return rows[i].operators;
    return NULL;
}

static bool holds_by_default(const pf_condition *condition)
{
    static const char *const with_words = "auto_pad indices residual fill";
    static const char *const keys[] = {PF_FACTS(FACT_KEY)};
    const bool is_word = pf_word_position(with_words, keys[condition->fact]) >= 0;
    return pf_condition_admits(condition, (pf_datum){.word = is_word ? "none" : NULL});
}

static void check_fact(linter *state, const pf_condition *condition, const char *key)
{
    const char *operators = operators_with(condition->fact);
    if (!operators || !knows_operators(state) || is_about(state, "*") ||
        is_about(state, operators) ||
        (pf_starts_with(operators, "pools") && is_about(state, PF_POOLS)) ||
        holds_by_default(condition))
        return;
    const char *nearest = nearest_attribute(state, key);
    if (!nearest)
        nearest =
            nearest_attribute(state, pf_format(state->arena, "%.*s", (int)strcspn(key, "_"), key));
    add_mistake(state, pf_format(state->arena, "'%s' is known only of: %s", key, operators),
                nearest ? pf_format(state->arena, "attributes.%s", nearest) : NULL, true);
}

static void check_neighbours(linter *state, const pf_condition *condition)
{
    const char *others = condition->fact == PF_FACT_AFTER ? "input" : "output several";
    for (size_t i = 0; i < condition->choices.count; i++) {
        const char *name = pf_or_empty(condition->choices.items[i].word);
        /* Neighbours go without their domain, so only a near miss tells. */
        if (pf_word_position(others, name) < 0 && nearest_operator(name, state->arena))
            check_operator(state, name);
    }
}

static void check_quirk(linter *state, const pf_condition *condition)
{
    const pf_rule_file *quirk = condition->quirk;
    if (!is_about(state, "* pools") && !is_about(state, quirk->roots) &&
        !pf_condition_admits(condition, (pf_datum){0}))
        add_mistake(state,
                    pf_format(state->arena, "'%s' is known only of: %s", quirk->name, quirk->roots),
                    NULL, true);
}

static void check_condition(linter *state, const pf_condition *condition)
{
    static const char *const keys[] = {PF_FACTS(FACT_KEY)};
    const char *key = condition->attribute ? condition->attribute : keys[condition->fact];
    if (condition->quirk)
        check_quirk(state, condition);
    else if (condition->least > condition->most)
        add_mistake(state, pf_format(state->arena, "the min of '%.80s' is above its max", key),
                    NULL, true);
    else if (condition->attribute)
        check_attribute(state, key);
    else if (condition->fact == PF_FACT_AFTER || condition->fact == PF_FACT_BEFORE)
        check_neighbours(state, condition);
    else
        check_fact(state, condition, key);
}

static void start_key(linter *state, const char *key, const char *place)
{
    state->place = place;
    state->operators = (pf_words){0};
    for (const char *name = key; *(name += strspn(name, " ")); name += strcspn(name, " "))
        PF_PUSH(state->arena, &state->operators,
                pf_format(state->arena, "%.*s", (int)strcspn(name, " "), name));
    for (size_t i = 0; i < state->operators.count && state->runtime->mistakes.count < MAX_MISTAKES;
         i++)
        if (pf_word_position("* pools", state->operators.items[i]) < 0)
            check_operator(state, state->operators.items[i]);
}

void pf_lint_clauses(pf_runtime *runtime, pf_arena *arena)
{
    linter state = {runtime, arena, NULL, {0}};
    const pf_clause *const *clauses = runtime->loaded.clauses.items;
    for (size_t i = 0, first = 0;
         i < runtime->loaded.clauses.count && runtime->mistakes.count < MAX_MISTAKES; i++) {
        const char *key = clauses[i]->is_learnt ? "learnt" : "operators";
        if (i == 0 || clauses[i]->operators != clauses[first]->operators)
            start_key(&state, clauses[first = i]->operators,
                      pf_format(arena, "%s.%.80s", key, clauses[i]->operators));
        state.place = pf_format(arena, "%s.%.80s[%zu].when", key, clauses[i]->operators, i - first);
        for (size_t j = 0; j < clauses[i]->conditions.count; j++)
            check_condition(&state, &clauses[i]->conditions.items[j]);
    }
    for (size_t i = 0; i < runtime->cures.count && runtime->mistakes.count < MAX_MISTAKES; i++) {
        const pf_clause *cure = runtime->cures.items[i];
        start_key(&state, cure->operators, pf_format(arena, "cures[%zu]", i));
        for (size_t j = 0; j < cure->conditions.count; j++)
            check_condition(&state, &cure->conditions.items[j]);
    }
}
