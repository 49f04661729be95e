#include "report/explain.h"

#include "api/commands.h"
#include "api/error.h"
#include "report/guide.h"

/* About a model's pools, or without a model about a code. */
typedef struct question {
    pf_arena *arena;
    pf_model *model;
    const poolfix_options *options;
    const char *subject;
    char **answer;
} question;

static bool explain_model(const question *asked, pf_text *text, pf_error *error)
{
    pf_run run = {.model = pf_working_copy(asked->model, asked->arena),
                  .options = pf_options_or_defaults(asked->options, asked->arena),
                  .report = pf_report_new(asked->arena, "check", asked->model->name),
                  .arena = asked->arena};
    return pf_explain_model(&run, asked->subject, text, error) &&
           pf_model_check_input(run.model, error);
}

static bool answer_guarded(void *context, pf_error *error)
{
    const question *asked = context;
    pf_text text = {.arena = asked->arena};
    if (asked->model ? !explain_model(asked, &text, error)
                     : !pf_guide_describe(asked->subject, &text, error))
        return false;
    *asked->answer = pf_text_for_caller(pf_text_string(&text), asked->arena);
    return true;
}

static poolfix_status answer(question asked, poolfix_error **error)
{
    *asked.answer = NULL;
    asked.arena = pf_arena_new();
    pf_arena *arenas[] = {asked.arena, asked.model ? asked.model->arena : NULL};
    pf_error failure;
    bool done = asked.arena
                    ? pf_guard(arenas, asked.model ? 2 : 1, answer_guarded, &asked, &failure)
                    : PF_FAIL(&failure, POOLFIX_ERROR_MEMORY, "out of memory");
    pf_arena_free(asked.arena);
    return pf_conclude(done, &failure, error);
}

poolfix_status poolfix_explain_model(poolfix_model *model, const char *node,
                                     const poolfix_options *options, char **text,
                                     poolfix_error **error)
{
    if (model && !model->abandoned)
        return answer((question){NULL, model, options, node, text}, error);
    *text = NULL;
    pf_error failure;
    pf_error_set(&failure, POOLFIX_ERROR_USAGE,
                 "explain needs a model on which no command has stopped halfway");
    return pf_conclude(false, &failure, error);
}

poolfix_status poolfix_explain_code(const char *code, char **text, poolfix_error **error)
{
    return answer((question){.subject = code, .answer = text}, error);
}
