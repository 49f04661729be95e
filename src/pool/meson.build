library_sources += files('intent.c', 'operator.c')
