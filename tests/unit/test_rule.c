/* The parser and the matcher of rule files. */
#include "rule/example.h"
#include "rule/match.h"
#include "unit.h"

#define HEAD "format poolfix-rule/1\nsays so\n"
#define ANY "13 (float[2] x) => (float[2] y) { y = Relu (x) }\n"

static bool is_in(const pf_rule_body *rule, const pf_rule_example *example, pf_arena *arena)
{
    pf_error error;
    pf_graph *graph = pf_example_graph(example, arena, &error);
    if (!graph) {
        fail_msg("%s", error.message);
        return false;
    }
    pf_match match;
    PF_EACH_NODE(node, graph->main)
        if (pf_match_rule(rule, node, example->opset, &match, arena))
            return true;
    return false;
}

ARENA_TEST(each_built_in_file_is_as_the_index_says_and_matches_its_examples)
{
    for (size_t i = 0; i < pf_built_in_rule_count; i++) {
        const pf_rule_file *file = &pf_built_in_rules[i];
        pf_error error;
        const pf_rule_body *rule = pf_rule_parse(file->kind, file->text, arena, &error);
        if (!rule) {
            fail_msg("%s: %s", file->name, error.message);
            return;
        }
        assert_string_equal(rule->roots, file->roots);
        assert_string_equal(rule->says, file->says);
        assert_ptr_equal(pf_rule_file_named(file->kind, file->name, NULL), file);
        for (size_t j = 0; j < rule->examples.count; j++)
            if (is_in(rule, &rule->examples.items[j], arena) == rule->examples.items[j].passes)
                fail_msg("%s: example %zu", file->name, j + 1);
    }
}

static bool matches(pf_rule_kind kind, const char *pattern, const char *example, pf_arena *arena)
{
    const char *text =
        kind == PF_MEND_FILE
            ? pf_format(arena, HEAD "match %s write y = Neg (x) example %s", pattern, example)
            : pf_format(arena, HEAD "match %s fails %s passes " ANY, pattern, example);
    pf_error error;
    const pf_rule_body *rule = pf_rule_parse(kind, text, arena, &error);
    if (!rule)
        fail_msg("%s: %s", pattern, error.message);
    return rule && is_in(rule, rule->examples.items, arena);
}

#define GRAPH(opset, nodes)                                                             \
    opset " (float[2,N] x, float[2,N] z) => (float[] y) <float one = {1}, float two = " \
          "{2}, float[1,1,1] deep = {1}, int64[1] last = {-1}, int64[1] first = {0}, "  \
          "int64[1] far = {-9223372036854775807}> { " nodes " }"
#define GATED "s = Sigmoid (x) y = Mul (x, s)"

ARENA_TEST(patterns_match_what_they_should)
{
    static const struct {
        const char *pattern, *example;
        bool as_quirk, as_mend;
    } rows[] = {
        {GATED, GRAPH("13", "s = Sigmoid (x) y = Mul (s, x)"), true, true},
        {GATED, GRAPH("13", "s = Sigmoid (z) y = Mul (x, s)"), false, false},
        {GATED, GRAPH("13", "i = Identity (x) s = Sigmoid (i) m = Mul (one, s) y = Mul (x, m)"),
         true, true},
        {GATED, GRAPH("13", "s = Sigmoid (x) m = Mul (two, s) y = Mul (x, m)"), false, false},
        {GATED, GRAPH("13", "s = Sigmoid (x) m = Mul (deep, s) y = Mul (x, m)"), false, false},
        {GATED,
         GRAPH("13", "s = Sigmoid (x) h = Cast <to = 7> (s) f = Cast <to = 1> (h) "
                     "y = Mul (x, f)"),
         false, false},
        {GATED, GRAPH("13", "s = Sigmoid (x) r = Slice (s, last, far, first, last) y = Mul (x, r)"),
         false, false},
        {"s = Exp (x) y = Sub (x, s)", GRAPH("13", "s = Exp (x) y = Sub (s, x)"), false, false},
        {GATED " when name(s) != name(x)", GRAPH("13", GATED), true, true},
        {GATED " when name(s) == name(x)", GRAPH("13", GATED), false, false},
        {GATED " when readers(s) == 1", GRAPH("13", GATED), true, true},
        {GATED " when readers(s) == 1",
         GRAPH("13", "s = Sigmoid (x) i = Identity (s) m = Mul (x, i) y = Add (m, s)"), false,
         false},
        {"y = Elu (x)", GRAPH("13", "y = Elu <alpha = 2.0> (x)"), true, false},
        {"y = Elu (x)", GRAPH("13", "y = Elu <alpha = 1.0> (x)"), true, true},
        {"y = Elu <alpha = 1> (x)", GRAPH("13", "y = Elu (x)"), true, true},
        {"y = Elu <alpha = @a> (x) when stated(@a)", GRAPH("13", "y = Elu (x)"), false, false},
        {"y = Elu <alpha = @a> (x) when @a > 0.1", GRAPH("13", "y = Elu (x)"), true, true},
        {"y = ReduceMax|ReduceMin <axes = [-1]> (x)", GRAPH("18", "y = ReduceMin (x, last)"), true,
         true},
        {"y = ReduceMin <axes = [-1]> (x)", GRAPH("13", "y = ReduceMin <axes = [0]> (x)"), false,
         false},
        {"y = ReduceMin (x)", GRAPH("18", "y = ReduceMin (x, last)"), false, false},
        {"y = ReduceMin (x, ...)", GRAPH("18", "y = ReduceMin (x, last)"), true, true},
        {"y = Add (x, c) when value(c) == 2", GRAPH("13", "y = Add (two, x)"), true, true},
        {"y = Add (x, c) when value(c) != 2", GRAPH("13", "y = Add (z, x)"), false, false},
        {"y = Add (x, c) when not constant(x) and constant(c)", GRAPH("13", "y = Add (z, x)"),
         false, false},
        {"y = Relu (x) when type(x) == real and rank(x) == 1|2 and size(x, -1) == dynamic "
         "when size(x, 0) <= 2 and opset >= 13 and shape(x) == shape(y)",
         GRAPH("13", "y = Relu (x)"), true, true},
        {"y = ReduceMin <axes = @a> (x) when axes(x, @a) == [1]",
         GRAPH("18", "y = ReduceMin (x, last)"), true, true},
        {"y = ReduceMin <axes = @a> (x) when axes(x, @a) == 1", GRAPH("18", "y = ReduceMin (x)"),
         false, false},
        {"y = Relu (x) when type(x) != float|bool", GRAPH("13", "y = Relu (x)"), false, false},
    };
    for (size_t i = 0; i < PF_COUNT(rows); i++)
        if (matches(PF_QUIRK_FILE, rows[i].pattern, rows[i].example, arena) != rows[i].as_quirk ||
            matches(PF_MEND_FILE, rows[i].pattern, rows[i].example, arena) != rows[i].as_mend)
            fail_msg("%s in %s", rows[i].pattern, strrchr(rows[i].example, '{'));
}

ARENA_TEST(a_quirk_may_reach_readers_and_siblings_of_its_root)
{
    const char *later = GATED " root s", *beside = "a = Exp (x) y = Exp (x)";
    assert_true(matches(PF_QUIRK_FILE, later,
                        GRAPH("13", "s = Sigmoid (x) i = Identity (s) y = Mul (i, x)"), arena));
    assert_false(
        matches(PF_QUIRK_FILE, later, GRAPH("13", "s = Sigmoid (x) y = Mul (s, z)"), arena));
    assert_true(matches(PF_QUIRK_FILE, beside,
                        GRAPH("13", "a = Exp (x) b = Exp (x) y = Add (a, b)"), arena));
    assert_false(matches(PF_QUIRK_FILE, beside, GRAPH("13", "y = Exp (x)"), arena));
}

ARENA_TEST(a_node_with_a_star_stands_for_any_number)
{
    const char *run = "e = Exp (x) r = Abs|Neg (e)* y = Relu (r)";
    assert_true(matches(PF_QUIRK_FILE, run, GRAPH("13", "e = Exp (x) y = Relu (e)"), arena));
    assert_true(matches(
        PF_QUIRK_FILE, run,
        GRAPH("13", "e = Exp (x) a = Abs (e) i = Identity (a) n = Neg (i) y = Relu (n)"), arena));
    assert_false(matches(PF_QUIRK_FILE, run,
                         GRAPH("13", "e = Exp (x) t = Tanh (e) a = Abs (t) y = Relu (a)"), arena));
    pf_error error;
    assert_null(pf_rule_parse(PF_QUIRK_FILE, HEAD "match y = Abs (x)*", arena, &error));
    assert_non_null(strstr(error.message, "line 3, column 7: a node with '*' leads to the root"));
}

ARENA_TEST(a_mistake_has_its_line_column_and_cause)
{
    static const char *const rows[][2] = {
        {"", "line 1, column 1: a rule file starts with 'format poolfix-rule/1'"},
        {"\r\nformat poolfix-rule/2", "line 2, column 1: a rule file starts with 'format "
                                      "poolfix-rule/1'; this one needs a newer poolfix"},
        {HEAD "match y = relu (x)",
         "line 3, column 11: ONNX has no operator 'relu'; did you mean Relu?"},
        {HEAD "match y = Elu <alfa = 1> (x)", "line 3, column 16: Elu has no attribute 'alfa'"},
        {HEAD "match y = Softmax <axis = 1.5> (x)",
         "line 3, column 27: 'axis' of Softmax takes an integer"},
        {HEAD "match y = Relu (x\nwrite",
         "line 4, column 1: expected ',' or ')', but found 'write'"},
        {HEAD "match y = Relu (x)\nwhen type(x) == flaot",
         "line 4, column 17: a type is never flaot"},
        {HEAD "match y = Relu (x)\nwhen rank(z) == 1", "line 4, column 11: the pattern has no 'z'"},
        {HEAD "match y = Relu (x)\nwrite y = Max (x, 0)",
         "line 4, column 19: expected a name; a number comes from a Constant node"},
        {HEAD "match y = Relu (x)\nwrite y = Relu (y)",
         "line 4, column 7: 'y' is neither matched nor written before"},
        {HEAD "match y = Relu (x)\nwrite z = Abs (x)",
         "line 4, column 1: nothing here defines 'y', the pattern's result"},
        {HEAD "match a = Abs (z) y = Relu (x)",
         "line 3, column 1: the nodes of this pattern are not connected"},
        {HEAD "match y = Relu (x)\nexample " ANY, "line 3, column 1: this 'match' has no 'write'"},
        {HEAD "match y = Relu (x)\nwrite y = Abs (x)",
         "line 4, column 18: the rule has no 'example'"},
    };
    for (size_t i = 0; i < PF_COUNT(rows); i++) {
        pf_error error;
        assert_null(pf_rule_parse(PF_MEND_FILE, rows[i][0], arena, &error));
        assert_string_equal(error.message, rows[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_built_in_file_is_as_the_index_says_and_matches_its_examples),
        cmocka_unit_test(patterns_match_what_they_should),
        cmocka_unit_test(a_quirk_may_reach_readers_and_siblings_of_its_root),
        cmocka_unit_test(a_node_with_a_star_stands_for_any_number),
        cmocka_unit_test(a_mistake_has_its_line_column_and_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
