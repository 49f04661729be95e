/* What the command line asks for. */
#ifndef POOLFIX_CLI_REQUEST_H
#define POOLFIX_CLI_REQUEST_H

#include <string.h>

#include "cli/console.h"
#include "cli/syntax.h"

typedef enum color_choice {
    COLOR_AUTO,
    COLOR_ALWAYS,
    COLOR_NEVER,
} color_choice;

typedef struct request {
    command_id command;
    const char **operands;
    size_t operand_count;
    const char **targets; /* the value of each --target */
    size_t target_count;
    bool given[FLAG_COUNT];
    poolfix_options *options;
    const char *output, *out_dir, *tail, *relative_to, *files_from;
    poolfix_format format;
    color_choice color;
    int jobs;
    const char *tolerance_text;
    double tolerance;
} request;

/* Complains and returns false on bad usage. Free the request either way. */
bool request_parse(request *asked, int argc, char **argv);
void request_free(request *asked);

static inline bool is_dash(const char *path)
{
    return path && strcmp(path, "-") == 0;
}

static inline bool is_stdout(const char *path)
{
    return is_dash(path) || (path && strcmp(path, "/dev/stdout") == 0);
}

#endif
