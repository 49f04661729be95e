#include "report/document.h"

#include "report/escape.h"

static void release_document(void *renderer)
{
    json_decref(((pf_renderer *)renderer)->document);
}

pf_json pf_json_root(pf_renderer *renderer)
{
    if (!renderer->document) {
        pf_arena_on_free(renderer->arena, release_document, renderer);
        renderer->document = json_object();
        if (!renderer->document)
            pf_arena_exhausted(renderer->arena);
    }
    return (pf_json){renderer->arena, renderer->document};
}

/* jansson calls this, so it must not unwind: the text's room is reserved beforehand. */
static int take_piece(const char *piece, size_t size, void *context)
{
    pf_renderer *renderer = context;
    while (size > 0) {
        size_t room = PF_RENDER_CHUNK - renderer->pending.length;
        size_t taken = size < room ? size : room;
        pf_text_add_bytes(&renderer->pending, piece, taken);
        pf_render_flush(renderer, PF_RENDER_CHUNK);
        piece += taken;
        size -= taken;
    }
    return 0;
}

void pf_json_write(pf_renderer *renderer)
{
    renderer->pending = (pf_text){.arena = renderer->arena, .capacity = PF_RENDER_CHUNK + 1};
    renderer->pending.bytes = pf_alloc(renderer->arena, renderer->pending.capacity, 1);
    if (json_dump_callback(renderer->document, take_piece, renderer, JSON_INDENT(2)) != 0)
        pf_arena_exhausted(renderer->arena);
    pf_text_add(&renderer->pending, "\n");
}

const char *pf_json_text(pf_renderer *renderer)
{
    size_t size = json_dumpb(renderer->document, NULL, 0, JSON_INDENT(2));
    char *text = pf_alloc(renderer->arena, size + 2, 1);
    if (size == 0 || json_dumpb(renderer->document, text, size, JSON_INDENT(2)) != size)
        pf_arena_exhausted(renderer->arena);
    text[size] = '\n';
    return text;
}

/* jansson takes the value over even when this fails, and fails on NULL. */
static pf_json attach(pf_json parent, const char *key, json_t *value)
{
    if (key ? json_object_set_new_nocheck(parent.value, key, value)
            : json_array_append_new(parent.value, value))
        pf_arena_exhausted(parent.arena);
    return (pf_json){parent.arena, value};
}

pf_json pf_json_member(pf_json parent, const char *key)
{
    return (pf_json){parent.arena,
                     key ? json_object_get(parent.value, key) : json_array_get(parent.value, 0)};
}

pf_json pf_json_object(pf_json parent, const char *key)
{
    return attach(parent, key, json_object());
}

pf_json pf_json_array(pf_json parent, const char *key)
{
    return attach(parent, key, json_array());
}

void pf_json_string(pf_json parent, const char *key, const char *string)
{
    attach(parent, key,
           string ? json_string_nocheck(pf_valid_utf8(parent.arena, string)) : json_null());
}

void pf_json_strings(pf_json parent, const char *key, const pf_words *strings)
{
    pf_json list = pf_json_array(parent, key);
    for (size_t i = 0; i < strings->count; i++)
        pf_json_string(list, NULL, strings->items[i]);
}

void pf_json_count(pf_json parent, const char *key, size_t count)
{
    attach(parent, key, json_integer((json_int_t)count));
}

void pf_json_bool(pf_json parent, const char *key, bool truth)
{
    attach(parent, key, json_boolean(truth));
}
