/* Deep copies of protobuf messages. */
#ifndef POOLFIX_GRAPH_CLONE_H
#define POOLFIX_GRAPH_CLONE_H

#include <protobuf-c/protobuf-c.h>

#include "base/arena.h"

/* Copies every message and list, but shares what nothing edits in place: strings, bytes, attributes
 * without graphs, and the types in `value_info`. */
void *pf_clone(pf_arena *arena, const ProtobufCMessage *message);

#endif
