# The script behind slabflow_embed.
set(text "#include \"slabflow/plugin.h\"\nnamespace ${namespace} {\nextern const slabflow_source ${symbol}[] = {\n")
foreach(file IN LISTS files)
  file(READ ${root}/${file} content)
  string(REGEX REPLACE "^core/sdk/" "" name ${file})
  string(APPEND text "{\"${name}\", R\"embedded(${content})embedded\"},\n")
endforeach()
file(WRITE ${output} "${text}{nullptr, nullptr}};\n}\n")
