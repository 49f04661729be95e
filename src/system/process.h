/* The running program: its arguments, its streams and its end. Not for the library. */
#ifndef POOLFIX_SYSTEM_PROCESS_H
#define POOLFIX_SYSTEM_PROCESS_H

#include "system/folder.h"

/* Where Python is, seen from the folder into which its pip installs programs. */
#ifdef _WIN32
#define PF_PYTHON_PLACES "python.exe", "../python.exe"
#else
#define PF_PYTHON_PLACES "python", "python3"
#endif

/* Readies the standard streams for bytes, UTF-8 and colour, and makes the arguments UTF-8.
 * False if memory runs out. */
bool pf_process_start(int *argc, char ***argv);

/* Whether the terminal at `fd` takes colours and can erase a line. */
bool pf_terminal_takes_escapes(int fd);

/* Whether `name` has wildcards that no shell has had the chance to expand, as on Windows. */
bool pf_is_wildcard(const char *name);
bool pf_wildcard_matches(const char *wildcard, const char *name);

int pf_core_count(void);

/* Has Ctrl-C and its kin call `handle`, on any thread, with a number that is not 0. */
void pf_process_catch_interrupts(void (*handle)(int number));
/* Ends the process as that interrupt would have, so that a calling loop stops too. */
_Noreturn void pf_process_die_of(int number);
/* Blocks this thread while another ends the process. */
_Noreturn void pf_process_await_end(void);

/* The program's own file, without links. */
bool pf_process_path(pf_path_buffer *path);
/* Runs the program `arguments[0]` in place of this one. It returns only on failure, with errno. */
void pf_process_hand_over(char *const *arguments);

#endif
