# example/ is a project of its own.
foreach(family IN LISTS SLABFLOW_PLUGINS)
  add_subdirectory(${family})
endforeach()
