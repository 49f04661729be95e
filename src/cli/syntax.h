/* The commands and flags, as tables that the parser and --help both read. */
#ifndef POOLFIX_CLI_SYNTAX_H
#define POOLFIX_CLI_SYNTAX_H

#include <stdio.h>

typedef enum command_id {
    COMMAND_FIX,
    COMMAND_CHECK,
    COMMAND_RESHAPE,
    COMMAND_VERIFY,
    COMMAND_EXPLAIN,
    COMMAND_TARGETS,
    COMMAND_PROBE,
    COMMAND_LEARN,
    COMMAND_COMPARE, /* Python reads its arguments */
    COMMAND_COUNT,
    COMMAND_NONE = COMMAND_COUNT,
} command_id;

typedef enum flag_id {
    FLAG_OUTPUT,
    FLAG_OUT_DIR,
    FLAG_IN_PLACE,
    FLAG_DRY_RUN,
    FLAG_TAIL,
    FLAG_REPLACE_DATA,
    FLAG_STRATEGY,
    FLAG_TARGET,
    FLAG_RULES,
    FLAG_OPSET,
    FLAG_MAX_OPSET,
    FLAG_ANY_SIZE,
    FLAG_GUESS,
    FLAG_INPUT_SHAPE,
    FLAG_TRACED_SHAPE,
    FLAG_RESAMPLE,
    FLAG_KEEP,
    FLAG_RUN,
    FLAG_RUNNER,
    FLAG_DATA,
    FLAG_LEARN,
    FLAG_SAVE,
    FLAG_BUDGET,
    FLAG_TIMEOUT,
    FLAG_OPERATORS_OF,
    FLAG_TOLERANCE,
    FLAG_FAIL_ON,
    FLAG_FILES_FROM,
    FLAG_NULL,
    FLAG_RELATIVE_TO,
    FLAG_JOBS,
    FLAG_FORMAT,
    FLAG_QUIET,
    FLAG_VERBOSE,
    FLAG_COLOR,
    FLAG_HELP,
    FLAG_VERSION,
    FLAG_COUNT,
} flag_id;

typedef struct command_syntax {
    const char *name, *operands, *summary, *details, *examples;
} command_syntax;

typedef struct flag_syntax {
    const char *name;
    const char *value; /* a placeholder, or the choices in their enum's order; NULL for a switch */
    const char *help;
    unsigned commands; /* a bit for each command_id that takes it */
    char letter;
} flag_syntax;

extern const command_syntax commands[COMMAND_COUNT];
extern const flag_syntax flags[FLAG_COUNT];

/* On one command, or on all for COMMAND_NONE. */
void print_help(command_id command, FILE *stream);

#endif
