/* What the loader refuses, so that a hostile file cannot use up the stack, memory or disk.
 * docs/ci.md states the same numbers. */
#ifndef POOLFIX_IO_BOUNDS_H
#define POOLFIX_IO_BOUNDS_H

#include <stdint.h>

/* Protobuf's own limit on a message. It also bounds what gzip or a pipe may deliver. */
#define PF_LIMIT_FILE_BYTES ((uint64_t)INT32_MAX)
/* Memory for all that is not weights. */
#define PF_LIMIT_STRUCTURE_BYTES ((uint64_t)1 << 31)

enum {
    PF_LIMIT_SUBGRAPH_DEPTH = 64,
    PF_LIMIT_MESSAGE_DEPTH = 256,
    PF_LIMIT_RANK = 64,
    PF_LIMIT_NODES = 2000000,
};

#endif
