library_sources += files('arena.c', 'error.c', 'map.c', 'text.c')
