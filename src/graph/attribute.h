/* Reading and writing a node's attributes. */
#ifndef POOLFIX_GRAPH_ATTRIBUTE_H
#define POOLFIX_GRAPH_ATTRIBUTE_H

#include "base/arena.h"
#include "onnx.pb-c.h"

typedef struct pf_ints {
    const int64_t *items;
    size_t count;
} pf_ints;

static inline int64_t pf_ints_item(pf_ints list, size_t index, int64_t fallback)
{
    return index < list.count ? list.items[index] : fallback;
}

/* NULL if absent. In a function the result may be a reference, which has no value of its own. */
Onnx__AttributeProto *pf_attribute_find(const Onnx__NodeProto *node, const char *name);
bool pf_attribute_is_reference(const Onnx__AttributeProto *attribute);
bool pf_has_references(const Onnx__NodeProto *node);

static inline bool pf_attribute_has_graphs(const Onnx__AttributeProto *attribute)
{
    return attribute->g || attribute->n_graphs > 0;
}

/* These give the fallback, or nothing, for an attribute that is absent or a reference. */
int64_t pf_attribute_int(const Onnx__NodeProto *node, const char *name, int64_t fallback);
float pf_attribute_float(const Onnx__NodeProto *node, const char *name, float fallback);
pf_ints pf_attribute_ints(const Onnx__NodeProto *node, const char *name);
static inline int64_t pf_attribute_item(const Onnx__NodeProto *node, const char *name, size_t index,
                                        int64_t fallback)
{
    return pf_ints_item(pf_attribute_ints(node, name), index, fallback);
}
const char *pf_attribute_string(const Onnx__NodeProto *node, const char *name, const char *fallback,
                                pf_arena *arena);
/* Whether a string attribute, or else `fallback`, equals `expected`. */
bool pf_attribute_is(const Onnx__NodeProto *node, const char *name, const char *fallback,
                     const char *expected);

/* These replace or add an attribute. They change neither the old attribute nor the old list, which
 * a copy of the node may share. `tensor` must outlive the node; the rest is copied. */
void pf_attribute_put(pf_arena *arena, Onnx__NodeProto *node, Onnx__AttributeProto *attribute);
void pf_attribute_set_int(pf_arena *arena, Onnx__NodeProto *node, const char *name, int64_t value);
void pf_attribute_set_float(pf_arena *arena, Onnx__NodeProto *node, const char *name, float value);
void pf_attribute_set_ints(pf_arena *arena, Onnx__NodeProto *node, const char *name,
                           const int64_t *values, size_t count);
void pf_attribute_set_string(pf_arena *arena, Onnx__NodeProto *node, const char *name,
                             const char *value);
void pf_attribute_set_tensor(pf_arena *arena, Onnx__NodeProto *node, const char *name,
                             Onnx__TensorProto *tensor);
void pf_attribute_remove(pf_arena *arena, Onnx__NodeProto *node, const char *name);

#endif
