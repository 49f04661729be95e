#include "report/guide.h"

enum {
    LINE_WIDTH = 80
};

const char *pf_guide_as_markdown(pf_code code, pf_arena *arena)
{
    const pf_guide *guide = pf_guide_for(code);
    pf_text text = {.arena = arena};
    pf_text_format(&text, "**Cause.** %s\n\n**Cure.** %s", guide->cause, guide->cure);
    for (size_t i = 0; guide->links[i]; i++)
        pf_text_format(&text, "%s\n- <%s>", i == 0 ? "\n\nPublic reports:\n" : "", guide->links[i]);
    return pf_text_string(&text);
}

static void add_paragraph(pf_text *text, const char *heading, const char *words)
{
    pf_text_format(text, "\n  %s", heading);
    size_t column = 2 + strlen(heading);
    while (*words) {
        size_t length = strcspn(words, " ");
        bool fits = column + 1 + length <= LINE_WIDTH;
        pf_text_add(text, fits ? " " : "\n  ");
        pf_text_add_bytes(text, words, length);
        column = (fits ? column + 1 : 2) + length;
        words += length + (words[length] == ' ');
    }
    pf_text_add(text, "\n");
}

static void add_entry(pf_text *text, pf_code code)
{
    const pf_guide *guide = pf_guide_for(code);
    pf_text_format(text, "%s%s: %s\n", text->length > 0 ? "\n" : "", pf_code_name(code),
                   guide->title);
    add_paragraph(text, "Cause:", guide->cause);
    add_paragraph(text, "Cure:", guide->cure);
    for (size_t i = 0; guide->links[i]; i++)
        pf_text_format(text, "%s    %s\n", i == 0 ? "\n  Public reports:\n" : "", guide->links[i]);
}

bool pf_guide_describe(const char *name, pf_text *text, pf_error *error)
{
    pf_text names = {.arena = text->arena};
    for (pf_code code = 0; code < PF_CODE_COUNT; code++) {
        if (!name || pf_equal(name, pf_code_name(code)))
            add_entry(text, code);
        pf_text_format(&names, "%s%s", code > 0 ? ", " : "", pf_code_name(code));
    }
    return text->length > 0 || PF_FAIL(error, POOLFIX_ERROR_USAGE,
                                       "'%.200s' is not the code of a finding; the codes are %s",
                                       name, pf_text_string(&names));
}
