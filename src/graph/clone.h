/* Deep copies of protobuf messages. */
#ifndef POOLFIX_GRAPH_CLONE_H
#define POOLFIX_GRAPH_CLONE_H

#include <protobuf-c/protobuf-c.h>

#include "base/arena.h"

/* Copies every message and list. Strings and bytes, which nothing edits in place, are shared. */
void *pf_clone(pf_arena *arena, const ProtobufCMessage *message);

#endif
