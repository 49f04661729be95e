library_sources += files('arena.c', 'error.c', 'map.c', 'spelling.c', 'text.c')
