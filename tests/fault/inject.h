/* Makes one chosen allocation or system call fail. */
#ifndef POOLFIX_TESTS_INJECT_H
#define POOLFIX_TESTS_INJECT_H

#include <stdbool.h>

typedef enum fault_kind {
    FAULT_NONE,
    FAULT_ALLOCATION, /* from the C library, and from an arena */
    FAULT_SYSTEM_CALL,
} fault_kind;

typedef struct fault_plan {
    fault_kind kind;
    long calls_to_spare; /* this many succeed first */
    bool lasting;        /* all later calls fail too, as on a full disk */
    bool posix_only;     /* no unnamed files, and no copying in the kernel */
    bool in_targets;     /* also while the built-in targets load, as they do for every command */
    bool struck;
    long live_blocks;
    bool synced, renamed_unsynced;
} fault_plan;

extern fault_plan faults;

#endif
