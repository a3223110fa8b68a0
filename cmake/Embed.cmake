# The script behind slabflow_embed_sources.
set(text "#include \"slabflow/plugin.h\"\nnamespace ${namespace} {\nextern const slabflow_source ${symbol}[] = {\n")
foreach(name path IN ZIP_LISTS names paths)
  file(READ ${path} content)
  string(APPEND text "{\"${name}\", R\"embedded(${content})embedded\"},\n")
endforeach()
file(WRITE ${output} "${text}{nullptr, nullptr}};\n}\n")
