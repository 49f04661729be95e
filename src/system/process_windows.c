#include "system/process.h"

#ifdef _WIN32
#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <stdio.h>
#include <stdlib.h>
#include <wchar.h>

#include "system/file.h"
#include "system/win32.h"

#include <shellapi.h>
#include <shlwapi.h>

/* ---- The console ---- */

/* A console outlives the program, so what is changed is put back. */
static struct {
    UINT code_page;
    DWORD modes[PF_STDERR + 1];
    bool takes_escapes[PF_STDERR + 1];
} console;

static void prepare_console(void)
{
    console.code_page = GetConsoleOutputCP();
    SetConsoleOutputCP(CP_UTF8);
    for (int fd = PF_STDOUT; fd <= PF_STDERR; fd++) {
        HANDLE screen = (HANDLE)_get_osfhandle(fd);
        console.takes_escapes[fd] =
            GetConsoleMode(screen, &console.modes[fd]) &&
            SetConsoleMode(screen, console.modes[fd] | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
    }
}

static void restore_console(void)
{
    for (int fd = PF_STDERR; fd >= PF_STDOUT; fd--) {
        if (console.takes_escapes[fd])
            SetConsoleMode((HANDLE)_get_osfhandle(fd), console.modes[fd]);
    }
    SetConsoleOutputCP(console.code_page);
}

bool pf_terminal_takes_escapes(int fd)
{
    return console.takes_escapes[fd];
}

/* ---- Arguments ---- */

/* Those that main gets are in the local code page, which cannot spell every name. */
static bool read_arguments(int *argc, char ***argv)
{
    wchar_t **wide = CommandLineToArgvW(GetCommandLineW(), argc);
    char **arguments = wide ? calloc((size_t)*argc + 1, sizeof *arguments) : NULL;
    bool read = arguments != NULL;
    for (int i = 0; read && i < *argc; i++) {
        size_t size = 3 * wcslen(wide[i]) + 1;
        arguments[i] = malloc(size);
        read = arguments[i] && pf_win32_narrow(wide[i], arguments[i], size);
    }
    LocalFree(wide);
    *argv = arguments;
    return read;
}

bool pf_process_start(int *argc, char ***argv)
{
    for (int fd = PF_STDIN; fd <= PF_STDERR; fd++)
        _setmode(fd, _O_BINARY);
    prepare_console();
    atexit(restore_console);
    return read_arguments(argc, argv);
}

bool pf_is_wildcard(const char *name)
{
    return strpbrk(name, "*?") != NULL;
}

bool pf_wildcard_matches(const char *wildcard, const char *name)
{
    wchar_t *wide_wildcard = pf_win32_widen(wildcard);
    wchar_t *wide_name = pf_win32_widen(name);
    bool matches = wide_wildcard && wide_name && PathMatchSpecW(wide_name, wide_wildcard);
    free(wide_wildcard);
    free(wide_name);
    return matches;
}

int pf_core_count(void)
{
    SYSTEM_INFO system;
    GetSystemInfo(&system);
    return (int)system.dwNumberOfProcessors;
}

/* ---- Interrupts ---- */

static void (*handle_interrupt)(int number);

/* This has a thread of its own. Once the window is closed, returning would end the process. */
static BOOL WINAPI on_console_event(DWORD event)
{
    handle_interrupt((int)event + 1);
    pf_process_await_end();
}

void pf_process_catch_interrupts(void (*handle)(int number))
{
    handle_interrupt = handle;
    SetConsoleCtrlHandler(on_console_event, TRUE);
}

void pf_process_die_of(int number)
{
    (void)number;
    restore_console();
    ExitProcess(STATUS_CONTROL_C_EXIT);
}

void pf_process_await_end(void)
{
    for (;;)
        Sleep(INFINITE);
}

/* ---- Another program ---- */

bool pf_process_path(pf_path_buffer *path)
{
    wchar_t wide[PF_WIDE_PATH_SIZE];
    char started[PF_PATH_SIZE];
    return (GetModuleFileNameW(NULL, wide, PF_WIDE_PATH_SIZE) > 0 || pf_win32_fail()) &&
           pf_win32_narrow(wide, started, sizeof started) && pf_path_real(started, path);
}

/* Backslashes are doubled where a quote follows, be it the closing one. Returns the new end. */
static char *append_quoted(char *end, const char *argument)
{
    *end++ = '"';
    for (const char *next = argument; *next; next++) {
        char after_backslashes = next[strspn(next, "\\")];
        if (after_backslashes == '"' || after_backslashes == '\0')
            *end++ = '\\';
        *end++ = *next;
    }
    *end++ = '"';
    *end++ = ' ';
    return end;
}

static wchar_t *command_line_for(char *const *arguments)
{
    size_t size = 1;
    for (char *const *argument = arguments; *argument; argument++)
        size += 2 * strlen(*argument) + 3;
    char *line = calloc(size, 1);
    if (!line)
        return NULL;
    char *end = append_quoted(line, arguments[0]);
    for (char *slash = line; (slash = strchr(slash, '/'));)
        *slash = '\\';
    for (char *const *argument = arguments + 1; *argument; argument++)
        end = append_quoted(end, *argument);
    wchar_t *wide = pf_win32_widen(line);
    free(line);
    return wide;
}

/* The other program gets the event too, and decides. */
static BOOL WINAPI leave_event_to_child(DWORD event)
{
    (void)event;
    return TRUE;
}

/* Whoever kills this process means the other. The system closes the job then, and ends both. */
static void tie_fate_to(HANDLE child)
{
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {.BasicLimitInformation.LimitFlags =
                                                       JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE};
    HANDLE job = CreateJobObjectW(NULL, NULL);
    if (job &&
        SetInformationJobObject(job, JobObjectExtendedLimitInformation, &limits, sizeof limits))
        AssignProcessToJobObject(job, child);
}

/* Windows cannot replace a process, so this one waits and passes the status on. */
void pf_process_hand_over(char *const *arguments)
{
    wchar_t *line = command_line_for(arguments);
    if (!line)
        return;
    STARTUPINFOW start = {
        .cb = sizeof start,
        .dwFlags = STARTF_USESTDHANDLES,
        .hStdInput = GetStdHandle(STD_INPUT_HANDLE),
        .hStdOutput = GetStdHandle(STD_OUTPUT_HANDLE),
        .hStdError = GetStdHandle(STD_ERROR_HANDLE),
    };
    PROCESS_INFORMATION child;
    SetConsoleCtrlHandler(leave_event_to_child, TRUE);
    bool started = CreateProcessW(NULL, line, NULL, NULL, TRUE, 0, NULL, NULL, &start, &child) ||
                   pf_win32_fail();
    free(line);
    if (!started)
        return;
    tie_fate_to(child.hProcess);
    WaitForSingleObject(child.hProcess, INFINITE);
    DWORD status = STATUS_CONTROL_C_EXIT;
    GetExitCodeProcess(child.hProcess, &status);
    exit((int)status);
}

#endif
