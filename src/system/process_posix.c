#include "system/process.h"

#if !defined(_WIN32) && !defined(__wasi__)
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef __APPLE__
#include <mach-o/dyld.h>
#endif

bool pf_process_start(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    /* Otherwise a model's file could get the number of stdout, and the report would land in it. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDONLY);
    }
    /* A closed pipe and a file size limit become ordinary failed writes. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    return true;
}

bool pf_terminal_takes_escapes(int fd)
{
    const char *terminal = getenv("TERM");
    return isatty(fd) && !(terminal && strcmp(terminal, "dumb") == 0);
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
    return (int)sysconf(_SC_NPROCESSORS_ONLN);
}

void pf_process_catch_interrupts(void (*handle)(int number))
{
    static const int fatal[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    for (size_t i = 0; i < sizeof fatal / sizeof fatal[0]; i++) {
        /* One that is ignored, as under nohup, stays so. */
        struct sigaction action;
        if (sigaction(fatal[i], NULL, &action) != 0 || action.sa_handler == SIG_IGN)
            continue;
        action.sa_handler = handle;
        action.sa_flags = SA_RESTART;
        sigaction(fatal[i], &action, NULL);
    }
}

void pf_process_die_of(int number)
{
    signal(number, SIG_DFL);
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, number);
    pthread_sigmask(SIG_UNBLOCK, &blocked, NULL);
    raise(number);
    /* A container's first process outlives its own signals. */
    _Exit(128 + number);
}

void pf_process_await_end(void)
{
    for (;;)
        pause();
}

bool pf_process_path(pf_path_buffer *path)
{
#ifdef __APPLE__
    char started[PF_PATH_SIZE];
    uint32_t size = sizeof started;
    return _NSGetExecutablePath(started, &size) == 0 && pf_path_real(started, path);
#else
    return pf_path_real("/proc/self/exe", path);
#endif
}

void pf_process_hand_over(char *const *arguments)
{
    execv(arguments[0], arguments);
}

#endif
