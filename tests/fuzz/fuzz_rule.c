/* Reads the bytes as a mend and as a quirk, and tries what parses on its own examples. */
#include "fuzz.h"
#include "legalise/examine.h"
#include "rule/read.h"

typedef struct attempt {
    const uint8_t *data;
    size_t size;
    pf_rule_kind kind;
    pf_arena *arena;
} attempt;

static bool read_rule(void *context, pf_error *error)
{
    const attempt *given = context;
    pf_rule_file file = {.kind = given->kind, .name = "fuzz", .path = "fuzz"};
    file.text = pf_rule_text((const char *)given->data, given->size, given->arena, error);
    const pf_rule_body *rule =
        file.text ? pf_rule_parse(file.kind, file.text, given->arena, error) : NULL;
    if (!rule)
        return false;
    file.roots = rule->roots;
    file.says = rule->says;
    return pf_examine_rule(&file, rule, given->arena, error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (pf_rule_kind kind = PF_MEND_FILE; kind <= PF_QUIRK_FILE; kind++) {
        attempt given = {data, size, kind, pf_arena_new()};
        pf_error error;
        require(pf_guard(&given.arena, 1, read_rule, &given, &error) ||
                    pf_starts_with(error.message, "line "),
                "a mistake has its place");
        pf_arena_free(given.arena);
    }
    return 0;
}
