/* The program as WebAssembly: one thread, with no terminal, signals or other programs. */
#include "system/process.h"

#ifdef __wasi__
#include <errno.h>
#include <stdlib.h>

/* The exception that longjmp throws. Clang leaves it to a runtime library, and Zig's lacks it. */
__asm__(".globl __c_longjmp\n.tagtype __c_longjmp i32\n__c_longjmp:");

bool pf_process_start(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    return true;
}

bool pf_terminal_takes_escapes(int fd)
{
    (void)fd;
    return false;
}

bool pf_is_wildcard(const char *name)
{
    (void)name;
    return false;
}

bool pf_wildcard_matches(const char *wildcard, const char *name)
{
    return strcmp(wildcard, name) == 0;
}

int pf_core_count(void)
{
    return 1;
}

void pf_process_catch_interrupts(void (*handle)(int number))
{
    (void)handle;
}

void pf_process_die_of(int number)
{
    _Exit(128 + number);
}

void pf_process_await_end(void)
{
    abort();
}

bool pf_process_path(pf_path_buffer *path)
{
    (void)path;
    errno = ENOSYS;
    return false;
}

void pf_process_hand_over(char *const *arguments)
{
    (void)arguments;
    errno = ENOSYS;
}

#endif
