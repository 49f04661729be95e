library_sources += files('intent.c', 'operator.c', 'pool.c')
