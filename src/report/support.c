#include "report/support.h"

#include <inttypes.h>

#include "op/schema.h"

enum {
    FIRST_OPSET = 7, /* no runtime is measured below it */
    FLOAT = ONNX__TENSOR_PROTO__DATA_TYPE__FLOAT,
    COMPLEX64 = ONNX__TENSOR_PROTO__DATA_TYPE__COMPLEX64,
    COMPLEX128 = ONNX__TENSOR_PROTO__DATA_TYPE__COMPLEX128,
};

#define WITHOUT_DATA "Constant Shape Size"

#define WORD(id, word, meaning) word,
#define MEANING(id, word, meaning) meaning,
#define FACT_KEY(id, key, words) key,

const char *pf_support_word(pf_support_level level)
{
    static const char *const words[] = {PF_SUPPORT_LEVELS(WORD)};
    return words[level];
}

const char *pf_support_meaning(pf_support_level level)
{
    static const char *const meanings[] = {PF_SUPPORT_LEVELS(MEANING)};
    return meanings[level];
}

/* ---- Nodes, by type and opset ---- */

pf_operator_nodes pf_nodes_of_operator(const char *op_type)
{
    pf_operator_nodes nodes = {.name = op_type};
    for (int64_t opset = FIRST_OPSET; opset <= PF_NEWEST_OPSET; opset++) {
        const pf_schema *schema = pf_schema_of("", op_type, opset);
        if (!schema || pf_schema_has(schema, PF_DEPRECATED))
            continue;
        /* As for the condition `type`, a Where is known by what it chooses from. */
        const pf_port *port = pf_schema_input(schema, pf_equal(op_type, "Where"));
        bool has_type = false;
        for (int32_t type = 1; port && type < PF_SUPPORT_TYPES; type++) {
            bool takes = type != COMPLEX64 && type != COMPLEX128 && pf_port_takes(port, type);
            nodes.opsets[type] |= (uint64_t)takes << opset;
            has_type = has_type || takes;
        }
        nodes.opsets[0] |= (uint64_t)!has_type << opset;
    }
    return nodes;
}

static bool tests(const pf_condition *condition, pf_fact fact)
{
    return !condition->attribute && !condition->quirk && condition->fact == fact;
}

static size_t count_tests(const pf_clause *clause, pf_fact fact)
{
    size_t count = 0;
    for (size_t i = 0; i < clause->conditions.count; i++)
        count += tests(&clause->conditions.items[i], fact);
    return count;
}

static uint64_t admitted_opsets(const pf_condition *condition)
{
    uint64_t opsets = 0;
    for (int64_t opset = FIRST_OPSET; opset <= PF_NEWEST_OPSET; opset++)
        opsets |= (uint64_t)pf_condition_admits(condition, (pf_datum){.number = opset}) << opset;
    return opsets;
}

/* The nodes are those that read data, since converters work out the others ahead. And a clause
 * about all pools may ask for what only one of them can have. */
static bool can_hold(const pf_condition *condition, const char *op_type)
{
    if (tests(condition, PF_FACT_ON_DATA))
        return pf_condition_admits(condition,
                                   (pf_datum){.number = !pf_is_listed(WITHOUT_DATA, op_type)});
    if (tests(condition, PF_FACT_INDICES) && !pf_equal(op_type, "MaxPool"))
        return pf_condition_admits(condition, (pf_datum){.word = "none"});
    if (tests(condition, PF_FACT_COUNT_INCLUDE_PAD) && !pf_equal(op_type, "AveragePool"))
        return pf_condition_admits(condition, (pf_datum){0});
    return true;
}

/* Such a clause may also name behaviours that only an average can show. */
static pf_behaviours behaviours_for(const pf_clause *clause, const char *op_type)
{
    static const pf_behaviour of_averages[] = {
        PF_DIVIDES_BY_KERNEL,     PF_DIVIDES_BY_KERNEL_IF_PADDED, PF_CLIPS_WITH_WRONG_PAD,
        PF_CLIPS_WITH_BEGIN_PAD,  PF_NEVER_COUNTS_PADS,           PF_ALWAYS_COUNTS_PADS,
        PF_COUNTS_PADS_BUT_DEPTH, PF_FUSED_PAD_IS_NOT_COUNTED,    PF_REFUSES_LARGE_UNCOUNTED_PAD};
    pf_behaviours kept = clause->behaviours;
    for (size_t i = 0; kept && !pf_equal(op_type, "AveragePool") && i < PF_COUNT(of_averages); i++)
        kept &= ~((pf_behaviours)1 << of_averages[i]);
    return kept;
}

static void narrow(pf_operator_nodes *nodes, const pf_condition *condition)
{
    uint64_t opsets = tests(condition, PF_FACT_OPSET) ? admitted_opsets(condition) : UINT64_MAX;
    for (int32_t type = 0; type < PF_SUPPORT_TYPES; type++) {
        const pf_datum word = {.word = type > 0 ? pf_element_name(type) : "unknown"};
        bool fits = !tests(condition, PF_FACT_TYPE) || pf_condition_admits(condition, word);
        nodes->opsets[type] &= fits && can_hold(condition, nodes->name) ? opsets : 0;
    }
}

pf_operator_nodes pf_nodes_of_clause(const pf_operator_nodes *nodes, const pf_clause *clause)
{
    pf_operator_nodes met = *nodes;
    for (size_t i = 0; i < clause->conditions.count; i++)
        narrow(&met, &clause->conditions.items[i]);
    return met;
}

/* A bit for each type that has any node. */
static uint32_t types_of(const pf_operator_nodes *nodes)
{
    uint32_t types = 0;
    for (int type = 0; type < PF_SUPPORT_TYPES; type++)
        types |= (uint32_t)(nodes->opsets[type] != 0) << type;
    return types;
}

/* ---- Conditions in words ---- */

static void add_bounds(pf_text *text, const pf_condition *condition)
{
    size_t start = text->length;
    if (condition->least > INT64_MIN && condition->most < INT64_MAX)
        pf_text_format(text, "%" PRId64 " to %" PRId64, condition->least, condition->most);
    else if (condition->least > INT64_MIN)
        pf_text_format(text, "at least %" PRId64, condition->least);
    else if (condition->most < INT64_MAX)
        pf_text_format(text, "at most %" PRId64, condition->most);
    if (condition->multiple_of > 1)
        pf_text_format(text, "%sa multiple of %" PRId64, text->length > start ? " and " : "",
                       condition->multiple_of);
}

static void add_condition(pf_text *text, const pf_condition *condition)
{
    static const char *const keys[] = {PF_FACTS(FACT_KEY)};
    const char *name = condition->quirk       ? condition->quirk->name
                       : condition->attribute ? condition->attribute
                                              : keys[condition->fact];
    pf_text_format(text, "%s is %s", name, condition->negated ? "not " : "");
    for (size_t i = 0; i < condition->choices.count; i++) {
        const pf_datum *choice = &condition->choices.items[i];
        pf_text_add(text, i == 0 ? "" : i + 1 < condition->choices.count ? ", " : " or ");
        if (choice->word)
            pf_text_add(text, choice->word);
        else
            pf_text_format(text, "%" PRId64, choice->number);
    }
    if (condition->choices.count == 0)
        add_bounds(text, condition);
}

static const char *conditions_text(const pf_clause *clause, pf_arena *arena)
{
    pf_text text = {.arena = arena};
    for (size_t i = 0; clause && i < clause->conditions.count; i++) {
        if (tests(&clause->conditions.items[i], PF_FACT_ON_DATA))
            continue;
        pf_text_add(&text, text.length > 0 ? "; " : "");
        add_condition(&text, &clause->conditions.items[i]);
    }
    return text.length > 0 ? pf_text_string(&text) : NULL;
}

/* ---- Faults ---- */

static pf_support_level level_of(pf_outcome outcome)
{
    static const pf_support_level levels[] = {
        [PF_RIGHT] = PF_SUPPORT_RIGHT,       [PF_FALLBACK] = PF_SUPPORT_FALLBACK,
        [PF_UNTRIED] = PF_SUPPORT_UNKNOWN,   [PF_WRONG_VALUES] = PF_SUPPORT_WRONG,
        [PF_WRONG_SHAPE] = PF_SUPPORT_WRONG, [PF_REFUSED] = PF_SUPPORT_REFUSED};
    return levels[outcome];
}

static bool decides_fault(const pf_clause *clause)
{
    return clause->decides && clause->outcome != PF_RIGHT && clause->outcome != PF_UNTRIED;
}

static const char *sentence_of(const pf_clause *clause)
{
    for (size_t i = 0; !clause->says && i < clause->conditions.count; i++) {
        const pf_condition *condition = &clause->conditions.items[i];
        if (condition->quirk && !pf_condition_admits(condition, (pf_datum){0}))
            return condition->quirk->says;
    }
    return clause->says;
}

/* A clause without a sentence is told by its conditions. */
static void word_fault(pf_known_fault *fault, pf_arena *arena)
{
    static const char *const verbs[] = {[PF_FALLBACK] = "leaves a node to the CPU",
                                        [PF_WRONG_VALUES] = "miscomputes a node",
                                        [PF_WRONG_SHAPE] = "misshapes a node",
                                        [PF_REFUSED] = "refuses a node"};
    const char *when = conditions_text(fault->clause, arena);
    if (fault->says)
        fault->when = when;
    else
        fault->says = pf_format(arena, "%s %s%s", verbs[fault->clause->outcome],
                                when ? "where " : "of this operator", pf_or_empty(when));
}

static void add_fault(pf_support *support, pf_known_fault fault, pf_arena *arena)
{
    for (size_t i = 0; i < support->faults.count; i++) {
        pf_known_fault *known = &support->faults.items[i];
        if (known->clause == fault.clause && known->behaviours == fault.behaviours) {
            known->last = fault.last;
            return;
        }
    }
    word_fault(&fault, arena);
    PF_PUSH(arena, &support->faults, fault);
}

static void add_faults(pf_support *support, const pf_clause *clause, const char *op_type,
                       const pf_target *target, pf_arena *arena)
{
    pf_behaviours behaviours = behaviours_for(clause, op_type);
    if (decides_fault(clause) || clause->says) {
        const char *says = sentence_of(clause);
        add_fault(support,
                  (pf_known_fault){clause, decides_fault(clause) ? 0 : behaviours, says, NULL,
                                   target, target},
                  arena);
        return;
    }
    for (pf_behaviour one = 0; one < PF_BEHAVIOUR_COUNT; one++)
        if (pf_has(behaviours, one))
            add_fault(support,
                      (pf_known_fault){clause, (pf_behaviours)1 << one,
                                       pf_behaviour_description(one), NULL, target, target},
                      arena);
}

/* ---- One release ---- */

/* A walk through the clauses, in their order. */
typedef struct walk {
    pf_operator_nodes open;    /* that no clause has decided whatever else a node may have */
    pf_operator_nodes running; /* that are not refused in that way */
    uint32_t reached[PF_SUPPORT_LEVEL_COUNT], faulty; /* types */
    uint32_t usual; /* float, or all types of an operator that does not take that */
} walk;

/* Returns the types of the nodes for which the clause is a fault. */
static uint32_t pass_clause(walk *state, const pf_clause *clause)
{
    const pf_operator_nodes decided = pf_nodes_of_clause(&state->open, clause),
                            behaving = pf_nodes_of_clause(&state->running, clause);
    bool is_certain = clause->conditions.count == count_tests(clause, PF_FACT_TYPE) +
                                                      count_tests(clause, PF_FACT_OPSET) +
                                                      count_tests(clause, PF_FACT_ON_DATA);
    is_certain = is_certain && !clause->mend; /* a cure is for the nodes that its mend applies to */
    if (clause->decides && clause->outcome == PF_RIGHT) {
        /* A clause that names no type was measured on the usual one. */
        uint32_t measured = count_tests(clause, PF_FACT_TYPE) > 0 ? UINT32_MAX : state->usual;
        state->reached[PF_SUPPORT_RIGHT] |= types_of(&decided) & measured;
        state->reached[PF_SUPPORT_ASSUMED] |= types_of(&decided);
    } else if (clause->decides && is_certain) {
        state->reached[level_of(clause->outcome)] |= types_of(&decided);
    }
    for (int type = 0; clause->decides && is_certain && type < PF_SUPPORT_TYPES; type++) {
        state->open.opsets[type] &= ~decided.opsets[type];
        if (clause->outcome == PF_REFUSED)
            state->running.opsets[type] &= ~decided.opsets[type];
    }
    uint32_t faulty = (decides_fault(clause) ? types_of(&decided) : 0) |
                      (behaviours_for(clause, behaving.name) ? types_of(&behaving) : 0);
    state->faulty |= faulty;
    return faulty;
}

/* The level of the whole is that of the best usual type. */
static pf_release_support conclude(const walk *state, uint32_t all)
{
    pf_release_support release = {.level = PF_SUPPORT_REFUSED};
    uint32_t left = all, judged = state->usual;
    for (pf_support_level level = 0; level < PF_SUPPORT_LEVEL_COUNT; level++) {
        release.types[level] = level == PF_SUPPORT_REFUSED ? left : left & state->reached[level];
        left &= ~release.types[level];
        if (!(release.types[level] & judged) || level >= release.level)
            continue;
        bool may_run = level < PF_SUPPORT_PARTLY || level == PF_SUPPORT_UNKNOWN;
        bool has_quirks = may_run && release.types[level] & judged & state->faulty;
        release.level = has_quirks ? PF_SUPPORT_PARTLY : level;
    }
    return release;
}

static pf_release_support judge_release(const pf_operator_nodes *nodes, pf_clauses clauses,
                                        const pf_target *target, pf_support *support,
                                        pf_arena *arena)
{
    const pf_runtime *runtime = target->runtime;
    uint32_t all = types_of(nodes);
    walk state = {.open = *nodes, .usual = all >> FLOAT & 1 ? 1U << FLOAT : all};
    narrow(&state.open, &(pf_condition){.fact = PF_FACT_OPSET,
                                        .least = target->opset.least,
                                        .most = target->opset.most,
                                        .multiple_of = 1});
    state.running = state.open;
    if (!types_of(&state.open))
        add_fault(support,
                  (pf_known_fault){NULL, 0, "loads no opset that has it", NULL, target, target},
                  arena);
    for (size_t i = 0; i < clauses.count; i++)
        if (pf_clause_is_about(clauses.items[i], target) && pass_clause(&state, clauses.items[i]))
            add_faults(support, clauses.items[i], nodes->name, target, arena);
    state.reached[runtime->unlisted == PF_RIGHT ? PF_SUPPORT_ASSUMED
                                                : level_of(runtime->unlisted)] |=
        types_of(&state.open);
    return conclude(&state, all);
}

static pf_clauses cures_and_clauses(const pf_runtime *runtime, const char *op_type, pf_arena *arena)
{
    pf_clauses all = {0};
    for (size_t i = 0; i < runtime->cures.count; i++)
        if (pf_is_listed(runtime->cures.items[i]->operators, op_type))
            PF_PUSH(arena, &all, runtime->cures.items[i]);
    const pf_clauses *clauses = &pf_clauses_for(runtime, op_type, arena)->clauses;
    for (size_t i = 0; i < clauses->count; i++)
        PF_PUSH(arena, &all, clauses->items[i]);
    return all;
}

pf_support pf_support_of(const pf_operator_nodes *nodes, const pf_target *first,
                         const pf_target *last, pf_arena *arena)
{
    pf_support support = {.releases =
                              PF_NEW_ARRAY(arena, pf_release_support, (size_t)(last - first) + 1)};
    const pf_clauses clauses = cures_and_clauses(first->runtime, nodes->name, arena);
    for (const pf_target *target = first; target <= last; target++)
        support.releases[target - first] = judge_release(nodes, clauses, target, &support, arena);
    return support;
}
