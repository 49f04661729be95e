library_sources += files('carry.c', 'cursor.c', 'decode.c', 'draft.c', 'encode.c', 'extent.c',
                         'external.c', 'gzip.c', 'load.c', 'path.c', 'save.c', 'sniff.c',
                         'source.c', 'system.c', 'tensor.c', 'writer.c', )
