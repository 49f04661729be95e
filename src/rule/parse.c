/* Reads the lines of a rule file, and checks that its names fit together. */
#include "op/schema.h"
#include "rule/guard.h"

#define FORMAT "poolfix-rule/1"

typedef struct parser {
    pf_scanner scanner;
    pf_rule_body *rule;
    pf_rule_case *current; /* the last case, or NULL */
} parser;

static bool has_name(const int *names, size_t count, int name)
{
    for (size_t i = 0; i < count; i++)
        if (names[i] == name)
            return true;
    return false;
}

static bool produces(const pf_rule_node *node, int name)
{
    return has_name(node->outputs, node->written.proto->n_output, name);
}

static int add_name(parser *state, const char *name)
{
    PF_PUSH(state->scanner.arena, &state->current->names, name);
    return (int)state->current->names.count - 1;
}

typedef int resolver(parser *state, const char *name, const char *at);

static int *resolve(parser *state, char *const *names, size_t count, resolver *find, const char *at)
{
    int *found = PF_NEW_ARRAY(state->scanner.arena, int, count);
    for (size_t i = 0; i < count; i++)
        found[i] = *names[i] && !state->scanner.failed ? find(state, names[i], at) : PF_NO_NAME;
    return found;
}

static pf_rule_node parse_node(parser *state, resolver *find_input, resolver *find_output)
{
    pf_arena *arena = state->scanner.arena;
    pf_rule_node node = {.written = pf_parse_node(&state->scanner)};
    const Onnx__NodeProto *proto = node.written.proto;
    const char *at = node.written.at;
    char **references = PF_NEW_ARRAY(arena, char *, proto->n_attribute);
    for (size_t i = 0; i < proto->n_attribute; i++) {
        const char *name = proto->attribute[i]->ref_attr_name;
        references[i] = name ? pf_format(arena, "@%s", name) : "";
    }
    for (size_t i = 0; i < proto->n_input + proto->n_output; i++)
        if (*(i < proto->n_input ? proto->input[i] : proto->output[i - proto->n_input]) == '@')
            pf_scan_fail(&state->scanner, at, "only the name of an attribute starts with '@'");
    if (proto->domain && state->rule->kind == PF_MEND_FILE)
        pf_scan_fail(&state->scanner, at, "a mend takes only operators of the standard domain");
    node.references = resolve(state, references, proto->n_attribute, find_input, at);
    node.inputs = resolve(state, proto->input, proto->n_input, find_input, at);
    node.outputs = resolve(state, proto->output, proto->n_output, find_output, at);
    return node;
}

/* ---- match ---- */

static int find_or_add(parser *state, const char *name, const char *at)
{
    int known = pf_rule_name(state->current, name);
    if (known != PF_NO_NAME)
        return known;
    if (state->current->names.count < PF_MAX_PATTERN_NAMES)
        return add_name(state, name);
    pf_scan_fail(&state->scanner, at, "a pattern has at most %d names", PF_MAX_PATTERN_NAMES);
    return PF_NO_NAME;
}

static int add_produced(parser *state, const char *name, const char *at)
{
    if (pf_rule_name(state->current, name) != PF_NO_NAME)
        pf_scan_fail(&state->scanner, at, "'%s' is used before this node defines it", name);
    int added = find_or_add(state, name, at);
    if (added != PF_NO_NAME)
        state->current->produced |= (uint64_t)1 << added;
    return added;
}

static uint64_t set_of(const int *names, size_t count)
{
    uint64_t set = 0;
    for (size_t i = 0; i < count; i++)
        set |= names[i] == PF_NO_NAME ? 0 : (uint64_t)1 << names[i];
    return set;
}

/* A value has one producer and maybe many readers, so the way to a producer comes first. */
static bool find_step(const pf_rule_case *one, uint64_t bound, const bool *is_planned,
                      pf_rule_step *step)
{
    for (int is_reader = 0; is_reader < 2; is_reader++) {
        for (size_t i = one->pattern.count; i-- > 0;) {
            const pf_rule_node *node = &one->pattern.items[i];
            uint64_t shared =
                bound & (is_reader ? set_of(node->inputs, node->written.proto->n_input)
                                   : set_of(node->outputs, node->written.proto->n_output));
            if (is_planned[i] || !shared)
                continue;
            *step = (pf_rule_step){i, __builtin_ctzll(shared), is_reader};
            return true;
        }
    }
    return false;
}

static bool is_plain_link(const pf_rule_node *node)
{
    const Onnx__NodeProto *proto = node->written.proto;
    return proto->n_input == 1 && proto->n_output == 1 && proto->n_attribute == 0;
}

static void plan_steps(parser *state, size_t root)
{
    pf_rule_case *one = state->current;
    bool is_planned[PF_MAX_PATTERN_NODES] = {0};
    uint64_t bound = 0;
    one->steps[0] = (pf_rule_step){.node = root, .name = PF_NO_NAME};
    for (size_t i = 0; i < one->pattern.count && !state->scanner.failed; i++) {
        if (i > 0 && !find_step(one, bound, is_planned, &one->steps[i]))
            pf_scan_fail(&state->scanner, one->at, "the nodes of this pattern are not connected");
        const pf_rule_node *node = &one->pattern.items[one->steps[i].node];
        if (one->steps[i].is_reader && state->rule->kind == PF_MEND_FILE)
            pf_scan_fail(&state->scanner, node->written.at,
                         "this node does not lead to the last, which the mend replaces");
        if (node->repeats && (i == 0 || one->steps[i].is_reader || !is_plain_link(node)))
            pf_scan_fail(&state->scanner, node->written.at,
                         "a node with '*' leads to the root, and names one input and no attribute");
        is_planned[one->steps[i].node] = true;
        bound |= set_of(node->inputs, node->written.proto->n_input) |
                 set_of(node->outputs, node->written.proto->n_output);
    }
}

static size_t parse_root(parser *state)
{
    const pf_rule_case *one = state->current;
    if (state->rule->kind == PF_MEND_FILE || !pf_scan_accept(&state->scanner, "root"))
        return one->pattern.count - 1;
    const char *at = state->scanner.token.start, *name = pf_scan_name(&state->scanner, "a name");
    int wanted = pf_rule_name(one, name);
    for (size_t i = 0; wanted != PF_NO_NAME && i < one->pattern.count; i++)
        if (produces(&one->pattern.items[i], wanted))
            return i;
    pf_scan_fail(&state->scanner, at, "no node of the pattern produces '%s'", name);
    return 0;
}

static void check_pattern_node(pf_scanner *scanner, const pf_written_node *node)
{
    if (pf_is_listed(node->proto->op_type, "Constant"))
        pf_scan_fail(scanner, node->at,
                     "a constant may be stored in other ways; test it with 'when value(name)'");
    for (size_t i = 0; i < node->proto->n_attribute; i++)
        if (node->proto->attribute[i]->t)
            pf_scan_fail(scanner, node->at, "a pattern cannot compare tensors");
}

static void parse_pattern(parser *state, const char *at)
{
    pf_scanner *scanner = &state->scanner;
    if (state->rule->cases.count == PF_MAX_RULE_PARTS)
        pf_scan_fail(scanner, at, "a rule has at most %d patterns", PF_MAX_RULE_PARTS);
    PF_PUSH(scanner->arena, &state->rule->cases, (pf_rule_case){.at = at});
    pf_rule_case *one = state->current = &state->rule->cases.items[state->rule->cases.count - 1];
    do {
        pf_rule_node node = parse_node(state, find_or_add, add_produced);
        node.repeats = state->rule->kind != PF_MEND_FILE && pf_scan_accept(scanner, "*");
        check_pattern_node(scanner, &node.written);
        if (one->pattern.count == PF_MAX_PATTERN_NODES)
            pf_scan_fail(scanner, node.written.at, "a pattern has at most %d nodes",
                         PF_MAX_PATTERN_NODES);
        PF_PUSH(scanner->arena, &one->pattern, node);
    } while (pf_sees_node(scanner));
    one->pattern_names = one->names.count;
    plan_steps(state, parse_root(state));
}

/* ---- write ---- */

static bool is_written(const pf_rule_case *one, int name)
{
    for (size_t i = 0; i < one->replacement.count; i++)
        if (produces(&one->replacement.items[i], name))
            return true;
    return false;
}

static int find_defined(parser *state, const char *name, const char *at)
{
    const pf_rule_case *one = state->current;
    int known = pf_rule_name(one, name);
    if (known == PF_NO_NAME || (produces(pf_rule_root(one), known) && !is_written(one, known)))
        pf_scan_fail(&state->scanner, at, "'%s' is neither matched nor written before", name);
    return known;
}

static int add_written(parser *state, const char *name, const char *at)
{
    const pf_rule_case *one = state->current;
    int known = pf_rule_name(one, name);
    if (known == PF_NO_NAME)
        return add_name(state, name);
    if (!produces(pf_rule_root(one), known) || is_written(one, known))
        pf_scan_fail(&state->scanner, at, "'%s' is defined already", name);
    return known;
}

static void find_like(parser *state, pf_rule_node *node)
{
    const pf_written_node *written = &node->written;
    for (node->like = state->current->pattern.count; node->like-- > 0;) {
        const pf_written_node *like = &state->current->pattern.items[node->like].written;
        if (pf_equal(like->proto->op_type, written->proto->op_type) &&
            like->more_attributes >= written->more_attributes &&
            like->more_inputs >= written->more_inputs &&
            (!written->more_inputs || like->proto->n_input == written->proto->n_input))
            return;
    }
    if (written->more_inputs || written->more_attributes || strchr(written->proto->op_type, '|'))
        pf_scan_fail(&state->scanner, written->at,
                     "the pattern has no node with the same operators and the same '...'");
}

static bool is_read(const pf_rule_case *one, const pf_rule_node *node)
{
    for (size_t i = 0; i < node->written.proto->n_output; i++) {
        int name = node->outputs[i];
        if (name != PF_NO_NAME && produces(pf_rule_root(one), name))
            return true;
        for (size_t j = 0; name != PF_NO_NAME && j < one->replacement.count; j++) {
            const pf_rule_node *reader = &one->replacement.items[j];
            if (has_name(reader->inputs, reader->written.proto->n_input, name))
                return true;
        }
    }
    return false;
}

static void check_replacement(parser *state, const char *at)
{
    const pf_rule_case *one = state->current;
    const pf_rule_node *root = pf_rule_root(one);
    for (size_t i = 0; i < root->written.proto->n_output; i++)
        if (root->outputs[i] != PF_NO_NAME && !is_written(one, root->outputs[i]))
            pf_scan_fail(&state->scanner, at, "nothing here defines '%s', the pattern's result",
                         root->written.proto->output[i]);
    for (size_t i = 0; i < one->replacement.count; i++) {
        const pf_written_node *node = &one->replacement.items[i].written;
        if (!is_read(one, &one->replacement.items[i]))
            pf_scan_fail(&state->scanner, node->at, "nothing reads '%s'", node->proto->output[0]);
        if (pf_equal(node->proto->op_type, "Constant") &&
            (node->proto->n_attribute != 1 || node->proto->n_input + node->proto->n_output != 1))
            pf_scan_fail(&state->scanner, node->at,
                         "a Constant has one attribute, one output and no input");
    }
}

static void parse_replacement(parser *state, const char *at)
{
    pf_scanner *scanner = &state->scanner;
    pf_rule_case *one = state->current;
    do {
        pf_rule_node node = parse_node(state, find_defined, add_written);
        find_like(state, &node);
        if (one->replacement.count == PF_MAX_RULE_NODES)
            pf_scan_fail(scanner, node.written.at, "a mend writes at most %d nodes",
                         PF_MAX_RULE_NODES);
        PF_PUSH(scanner->arena, &one->replacement, node);
    } while (pf_sees_node(scanner));
    if (!scanner->failed)
        check_replacement(state, at);
}

/* ---- The other lines ---- */

static void parse_guards(parser *state, const char *at)
{
    do {
        if (state->current->guards.count == PF_MAX_RULE_PARTS)
            pf_scan_fail(&state->scanner, at, "a pattern has at most %d guards", PF_MAX_RULE_PARTS);
        PF_PUSH(state->scanner.arena, &state->current->guards,
                pf_parse_guard(&state->scanner, state->current));
    } while (pf_scan_accept(&state->scanner, "and"));
}

static void parse_example(parser *state, const char *at, bool passes)
{
    pf_scanner *scanner = &state->scanner;
    pf_rule_example example = {.at = at, .passes = passes};
    if (state->rule->examples.count == PF_MAX_RULE_PARTS)
        pf_scan_fail(scanner, at, "a rule has at most %d examples", PF_MAX_RULE_PARTS);
    at = scanner->token.start;
    if (scanner->token.kind != PF_TOKEN_NUMBER)
        pf_scan_expected(scanner, "the example's opset");
    example.opset = pf_scan_integer(scanner);
    if (example.opset < 1 || example.opset > PF_NEWEST_OPSET)
        pf_scan_fail(scanner, at, "the opset must be from 1 to %d", PF_NEWEST_OPSET);
    example.graph = pf_parse_graph(scanner);
    PF_PUSH(scanner->arena, &state->rule->examples, example);
}

static void parse_format(pf_scanner *scanner)
{
    const char *at = scanner->token.start;
    const char *stated = pf_scan_sees(scanner, "format") ? pf_scan_line(scanner) : "";
    if (!pf_equal(stated, FORMAT))
        pf_scan_fail(scanner, at, "a rule file starts with 'format " FORMAT "'%s",
                     pf_starts_with(stated, "poolfix-rule/") ? "; this one needs a newer poolfix"
                                                             : "");
}

static void parse_line(parser *state)
{
    pf_scanner *scanner = &state->scanner;
    const char *at = scanner->token.start;
    bool is_mend = state->rule->kind == PF_MEND_FILE;
    bool is_open = state->current && state->current->replacement.count == 0;
    if (!state->rule->says && pf_scan_sees(scanner, "says"))
        state->rule->says = pf_scan_line(scanner);
    else if (is_mend && !state->current && !state->rule->loses && pf_scan_sees(scanner, "loses"))
        state->rule->loses = pf_scan_line(scanner);
    else if (pf_scan_accept(scanner, "match"))
        parse_pattern(state, at);
    else if (is_open && pf_scan_accept(scanner, "when"))
        parse_guards(state, at);
    else if (is_open && is_mend && pf_scan_accept(scanner, "write"))
        parse_replacement(state, at);
    else if (pf_scan_accept(scanner, is_mend ? "example" : "fails"))
        parse_example(state, at, false);
    else if (!is_mend && pf_scan_accept(scanner, "passes"))
        parse_example(state, at, true);
    else
        pf_scan_expected(scanner, pf_format(scanner->arena, "%s'match'%s%s",
                                            state->rule->says ? "" : "'says', ",
                                            !is_open  ? ""
                                            : is_mend ? ", 'when', 'write'"
                                                      : ", 'when'",
                                            is_mend ? " or 'example'" : ", 'fails' or 'passes'"));
}

static void check_whole(parser *state)
{
    const pf_rule_body *rule = state->rule;
    pf_scanner *scanner = &state->scanner;
    bool is_mend = rule->kind == PF_MEND_FILE, has_example[2] = {false, is_mend};
    for (size_t i = 0; is_mend && i < rule->cases.count; i++)
        if (rule->cases.items[i].replacement.count == 0)
            pf_scan_fail(scanner, rule->cases.items[i].at, "this 'match' has no 'write'");
    for (size_t i = 0; i < rule->examples.count; i++)
        has_example[rule->examples.items[i].passes] = true;
    const char *missing = !*pf_or_empty(rule->says) ? "says"
                          : rule->cases.count == 0  ? "match"
                          : !has_example[0]         ? (is_mend ? "example" : "fails")
                          : !has_example[1]         ? "passes"
                                                    : NULL;
    if (missing)
        pf_scan_fail(scanner, scanner->taken, "the rule has no '%s'", missing);
}

static const char *list_roots(const pf_rule_body *rule, pf_arena *arena)
{
    pf_text roots = {.arena = arena};
    for (size_t i = 0; i < rule->cases.count; i++) {
        const Onnx__NodeProto *root = pf_rule_root(&rule->cases.items[i])->written.proto;
        for (const char *at = root->op_type; *at; at += *at == '|') {
            int length = (int)strcspn(at, "|");
            const char *name = pf_format(arena, "%s%s%.*s", pf_or_empty(root->domain),
                                         root->domain ? "." : "", length, at);
            if (!pf_is_listed(pf_text_string(&roots), name))
                pf_text_format(&roots, "%s%s", roots.length ? " " : "", name);
            at += length;
        }
    }
    return pf_text_string(&roots);
}

const pf_rule_body *pf_rule_parse(pf_rule_kind kind, const char *text, pf_arena *arena,
                                  pf_error *error)
{
    parser state = {pf_scanner_start(text, arena, error), PF_NEW(arena, pf_rule_body), NULL};
    state.rule->kind = kind;
    parse_format(&state.scanner);
    while (state.scanner.token.kind != PF_TOKEN_END)
        parse_line(&state);
    check_whole(&state);
    if (state.scanner.failed)
        return NULL;
    state.rule->roots = list_roots(state.rule, arena);
    /* For pf_rule_body_of, since a user's rule is next tried on its examples. */
    const void *key = pf_copy(arena, &text, 1, sizeof text);
    *pf_map_slot_bytes(arena, pf_map_of_arena(arena), key, sizeof text) = state.rule;
    return state.rule;
}

const pf_rule_body *pf_rule_body_of(const pf_rule_file *file, const pf_node *node)
{
    static const pf_rule_body empty;
    pf_arena *arena = node->scope->root->graph->arena; /* a stage's own is short-lived */
    const pf_rule_body *rule =
        pf_map_get_bytes(pf_map_of_arena(arena), &file->text, sizeof file->text);
    if (rule)
        return rule;
    pf_error unused;
    rule = pf_rule_parse(file->kind, file->text, arena, &unused);
    if (!rule)
        *pf_map_slot_bytes(arena, pf_map_of_arena(arena), &file->text, sizeof file->text) =
            (void *)&empty;
    return rule ? rule : &empty;
}
