/* Lets an allocator tell AddressSanitizer which bytes are in use. Without it these do nothing. */
#ifndef POOLFIX_SYSTEM_SANITIZER_H
#define POOLFIX_SYSTEM_SANITIZER_H

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define PF_WITH_ASAN 1
#endif
#endif

/* PF_POISON_GAP bytes are to follow each allocation, so that an overrun is caught. */
#if defined(PF_WITH_ASAN) || defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#define PF_POISON_GAP 16
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)0)
#define PF_POISON_GAP 0
#endif

#endif
