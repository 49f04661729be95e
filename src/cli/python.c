#include "cli/python.h"

#include <errno.h>
#include <stdlib.h>

#include "cli/paths.h"
#include "system/file.h"
#include "system/process.h"

#define HOW_TO_GET_IT "run `pip install \"poolfix[compare]\"`, then `python -m poolfix`"

/* As `-m poolfix`, except that nothing is imported from the current folder. Python's own -I would
 * also hide the runtimes in the user's site and on PYTHONPATH, and -P needs version 3.11. */
static char launcher[] =
    "import sys\n"
    "sys.path[:] = filter(None, sys.path)\n"
    "import importlib.util as util, runpy\n"
    "if not (util.find_spec('poolfix') and util.find_spec('poolfix.__main__')):\n"
    "    print('poolfix: running models needs the poolfix module, and', sys.executable,\n"
    "          'lacks it; " HOW_TO_GET_IT "', file=sys.stderr)\n"
    "    sys.exit(2)\n"
    "runpy.run_module('poolfix', run_name='__main__', alter_sys=True)\n";

/* Its path keeps its links: a virtual environment's Python knows itself by its place. */
static char *python_beside(const char *program)
{
    static const char *const places[] = {PF_PYTHON_PLACES};
    for (size_t i = 0; i < COUNT(places); i++) {
        char *python = path_beside(program, places[i]);
        if (pf_file_exists(python))
            return python;
        free(python);
    }
    return NULL;
}

static void hand_over(char *python, char *const *arguments)
{
    char *const start[] = {python, "-c", launcher};
    size_t count = 0;
    while (arguments[count])
        count++;
    char **command = must_have(calloc(COUNT(start) + count + 1, sizeof *command));
    memcpy(command, start, sizeof start);
    memcpy(command + COUNT(start), arguments, count * sizeof *arguments);
    pf_process_hand_over(command);
    complain("cannot start %s: %s", python, pf_reason_for(errno).text);
    free(command);
}

exit_code run_in_python(const char *reason, char *const *arguments)
{
    pf_path_buffer program;
    bool located = pf_process_path(&program);
    char *python = located ? python_beside(program.text) : NULL;
    if (python)
        hand_over(python, arguments);
    else
        complain("%s needs Python, and there is none beside %s; " HOW_TO_GET_IT, reason,
                 located ? program.text : "this program");
    free(python);
    return EXIT_TROUBLE;
}
