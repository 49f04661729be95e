#include "cli/signals.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/console.h"

enum {
    DYING = -1
};

static atomic_int pending_signal;
static atomic_int saves_under_way; /* or DYING, after which none may begin */

/* Dying of the signal, rather than exiting, lets a calling shell loop stop too. */
static void die_if_idle(void)
{
    int number = pending_signal;
    int idle = 0;
    if (number != 0 && atomic_compare_exchange_strong(&saves_under_way, &idle, DYING)) {
        signal(number, SIG_DFL);
        sigset_t blocked;
        sigemptyset(&blocked);
        sigaddset(&blocked, number);
        pthread_sigmask(SIG_UNBLOCK, &blocked, NULL);
        raise(number);
        /* A container's first process outlives its own signals. */
        _Exit(128 + number);
    }
}

static void handle(int number)
{
    pending_signal = number;
    die_if_idle();
}

void signals_install(void)
{
    static const int fatal[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    for (size_t i = 0; i < COUNT(fatal); i++) {
        /* One that is ignored, as under nohup, stays so. */
        struct sigaction action;
        if (sigaction(fatal[i], NULL, &action) != 0 || action.sa_handler == SIG_IGN)
            continue;
        action.sa_handler = handle;
        action.sa_flags = SA_RESTART;
        sigaction(fatal[i], &action, NULL);
    }
    /* A closed pipe and a file size limit become ordinary failed writes. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

void signals_defer(void)
{
    for (;;) {
        int count = saves_under_way;
        if (count == DYING || pending_signal != 0)
            pause();
        else if (atomic_compare_exchange_weak(&saves_under_way, &count, count + 1))
            return;
    }
}

void signals_resume(void)
{
    saves_under_way--;
    die_if_idle();
}

bool signal_is_pending(void *unused)
{
    (void)unused;
    return pending_signal != 0;
}
