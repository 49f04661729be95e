#include "report/digest.h"

#include "graph/fingerprint.h"
#include "report/escape.h"

enum {
    MAX_PLACES = 3, /* that are named */
    BATCH_LINES = 34,
};

/* From what needs the user most. */
typedef enum urgency {
    STAYS,
    MENDABLE,
    WARNS,
    INFORMS,
    URGENCY_COUNT,
} urgency;

typedef struct pf_kind_of_finding {
    pf_text first;
    urgency urgency;
    const char *places[MAX_PLACES], *last_place;
    size_t others;
} kind;

static urgency urgency_of(const pf_finding *finding)
{
    if (finding->fixed || finding->level == POOLFIX_LEVEL_NOTE)
        return INFORMS;
    return finding->level == POOLFIX_LEVEL_WARNING ? WARNS : finding->fix ? MENDABLE : STAYS;
}

/* Shapes, cells and the attributes of a cure differ from layer to layer, and are left out. */
static pf_text key_of(const pf_finding *finding, pf_arena *arena)
{
    pf_text key = {.arena = arena};
    const char *count = strstr(finding->message, PF_MORE_LIKE_IT);
    PF_FINGERPRINT_NUMBERS(&key, finding->code, finding->fixed, urgency_of(finding));
    pf_text_add_bytes(&key, finding->message,
                      count ? (size_t)(count - finding->message) : strlen(finding->message));
    pf_fingerprint_text(&key, finding->hint);
    pf_fingerprint_text(&key, finding->guess);
    for (size_t i = 0; i < finding->deviations.count; i++) {
        const pf_deviation *deviation = &finding->deviations.items[i];
        pf_fingerprint_text(&key, deviation->targets.label);
        pf_fingerprint_text(&key, finding->expected ? NULL : deviation->detail);
    }
    return key;
}

pf_text *pf_digest_add(pf_digest *digest, const char *file, const pf_finding *finding)
{
    pf_arena *arena = digest->arena;
    if (!digest->scratch)
        digest->scratch = pf_arena_child(arena);
    pf_arena_reset(digest->scratch);
    const pf_text key = key_of(finding, digest->scratch);
    kind **slot = (kind **)pf_result_slot(arena, &digest->by_key, &key), *known = *slot;
    const char *place = digest->is_batch ? file : pf_or_empty(finding->node);
    if (!known) {
        *slot = known = PF_NEW(arena, kind);
        *known =
            (kind){{.arena = arena}, urgency_of(finding), {0}, pf_copy_string(arena, place), 0};
        PF_PUSH(arena, &digest->kinds, known);
        return &known->first;
    }
    if (!pf_equal(known->last_place, place)) {
        known->last_place = pf_copy_string(arena, place);
        if (known->others++ < MAX_PLACES)
            known->places[known->others - 1] = known->last_place;
    }
    return NULL;
}

static void add_kind(const kind *told, bool is_batch, pf_text *text)
{
    pf_text_add(text, pf_text_string(&told->first));
    for (size_t i = 0; i < told->others && i < MAX_PLACES; i++) {
        pf_text_add(text, i > 0 ? ", " : is_batch ? "  also in: " : "  also at: ");
        pf_text_add_escaped(text, told->places[i]);
    }
    if (told->others > MAX_PLACES)
        pf_text_format(text, " and %zu more", told->others - MAX_PLACES);
    pf_text_add(text, told->others > 0 ? "\n" : "");
}

static size_t count_lines(const kind *told)
{
    size_t lines = told->others > 0;
    for (size_t i = 0; i < told->first.length; i++)
        lines += told->first.bytes[i] == '\n';
    return lines;
}

static void add_gravest(const pf_digest *digest, pf_text *text)
{
    size_t lines = 0, untold = 0;
    for (urgency wanted = 0; wanted < URGENCY_COUNT; wanted++) {
        for (size_t i = 0; i < digest->kinds.count; i++) {
            const kind *next = digest->kinds.items[i];
            if (next->urgency != wanted)
                continue;
            if ((lines += count_lines(next)) <= BATCH_LINES)
                add_kind(next, true, text);
            else
                untold++;
        }
    }
    if (untold > 0)
        pf_text_format(text, "%zu more %s of finding: --quiet lists every error, --verbose all\n",
                       untold, untold == 1 ? "kind" : "kinds");
}

void pf_digest_write(const pf_digest *digest, pf_text *text)
{
    if (digest->is_batch)
        add_gravest(digest, text);
    for (size_t i = 0; !digest->is_batch && i < digest->kinds.count; i++)
        add_kind(digest->kinds.items[i], false, text);
}
