#include "cli/signals.h"

#include <stdatomic.h>

#include "system/process.h"

enum {
    DYING = -1
};

static atomic_int pending_signal;
static atomic_int saves_under_way; /* or DYING, after which none may begin */

static void die_if_idle(void)
{
    int number = pending_signal;
    int idle = 0;
    if (number != 0 && atomic_compare_exchange_strong(&saves_under_way, &idle, DYING))
        pf_process_die_of(number);
}

static void handle(int number)
{
    pending_signal = number;
    die_if_idle();
}

void signals_install(void)
{
    pf_process_catch_interrupts(handle);
}

void signals_defer(void)
{
    for (;;) {
        int count = saves_under_way;
        if (count == DYING || pending_signal != 0)
            pf_process_await_end();
        if (atomic_compare_exchange_weak(&saves_under_way, &count, count + 1))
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
