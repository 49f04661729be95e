# protobuf-c 1.5.1 deprecates protoc-c in favour of protoc and a plug-in. Both take --c_out.
protoc = find_program('protoc-c', 'protoc')

onnx_proto = custom_target(
  'onnx-proto',
  input: 'onnx.proto',
  output: ['onnx.pb-c.c', 'onnx.pb-c.h'],
  command: [protoc, '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@', '@INPUT@'],
)
proto_include = include_directories('.')
