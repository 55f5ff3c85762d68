# Add-ons: small modules without JavaScript glue, which web/add-ons.ts fetches when they are first needed.
# Each row of the registry that names one builds that folder of src/models, if the folder is there.

set(REGISTRY ${CMAKE_SOURCE_DIR}/src/models/registry.cpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${REGISTRY})
file(READ ${REGISTRY} rows)
string(REGEX MATCHALL "(inAddOn\\([ \n]*|\\.expander = )\"[a-z_0-9]+" names "${rows}")
list(TRANSFORM names REPLACE "^[^\"]*\"" "")
list(REMOVE_DUPLICATES names)

# Takes the sources of each add-on, and the ones that all may link, out of CORE_SOURCES.
set(IMPORTER_ADD_ONS)
foreach(name ${names})
  file(GLOB_RECURSE ${name}_SOURCES CONFIGURE_DEPENDS src/models/${name}/*.cpp)
  file(GLOB ${name}_HEADER CONFIGURE_DEPENDS src/models/${name}/importer.h src/models/${name}/expand.h)
  list(REMOVE_ITEM CORE_SOURCES ${${name}_SOURCES} "")
  if(${name}_HEADER)
    list(APPEND IMPORTER_ADD_ONS ${name})
  endif()
endforeach()

# All that links no graph code.
set(READER_SOURCES ${CORE_SOURCES})
list(FILTER READER_SOURCES INCLUDE REGEX
     "/src/(core/|io/|checkpoint/(formats/|stored)|models/(program|add_on|tfjs)/)")
list(REMOVE_ITEM CORE_SOURCES ${READER_SOURCES})

# add_add_on(<name> <format|tool> <library>...) links dist/reflexarc-<name>.wasm, which exports the functions
# marked EMSCRIPTEN_KEEPALIVE. `reflexarc/formats` exports those that are formats.
function(add_add_on name kind)
  add_executable(${name}_add_on EXCLUDE_FROM_ALL)
  target_link_libraries(${name}_add_on PRIVATE ${ARGN})
  target_link_options(
    ${name}_add_on PRIVATE -fwasm-exceptions -fno-rtti --no-entry -Wno-version-check -sSTANDALONE_WASM -sFILESYSTEM=0
    -sASSERTIONS=0 -sINITIAL_MEMORY=2MB -sSTACK_SIZE=1MB -Wl,--stack-first -sALLOW_MEMORY_GROWTH -sABORTING_MALLOC=0
    ${OPTIMISING_FLAGS})
  set_target_properties(${name}_add_on PROPERTIES LINKER_LANGUAGE CXX OUTPUT_NAME ${name} SUFFIX .wasm
                                                  RUNTIME_OUTPUT_DIRECTORY add-ons)
  add_dependencies(add_ons ${name}_add_on)
  file(APPEND ${ADD_ON_LIST} "${name} ${kind}\n")
endfunction()

# Lets exceptions pass through these files without running destructors, which keeps the largest add-on under its
# cap. That only leaks memory in an instance that serves one read. A file that catches, or that holds a guard whose
# destructor restores state, keeps its clean-up: name any new kind of guard here.
function(drop_clean_up)
  foreach(source ${ARGN})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
    file(STRINGS ${source} needs REGEX "catch \\(|ScopedValue|Descent|Visit")
    if(NOT needs)
      set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS -fignore-exceptions)
    endif()
  endforeach()
endfunction()

# Makes an object library of each importer, with these compiler flags.
function(add_importer_objects)
  foreach(name ${IMPORTER_ADD_ONS})
    add_objects(${name} SOURCES ${${name}_SOURCES} FLAGS ${ARGN})
    if(REFLEXARC_RELEASE AND name STREQUAL torch)
      drop_clean_up(${${name}_SOURCES})
    else()
      use_precompiled(${name} core)
    endif()
  endforeach()
  # TFLite's operators are translated into TensorFlow's.
  target_link_libraries(tflite INTERFACE $<TARGET_OBJECTS:tensorflow>)
  add_dependencies(tflite tensorflow)
endfunction()

# Builds the add-on of each importer with these compiler flags, against the library `readers`.
function(add_importer_add_ons)
  add_importer_objects(${ARGN})
  foreach(name ${IMPORTER_ADD_ONS})
    add_objects(${name}_entry SOURCES bindings/add_on/entry.cpp bindings/spare_exceptions.cpp FLAGS ${ARGN})
    use_precompiled(${name}_entry core)
    file(RELATIVE_PATH header ${CMAKE_SOURCE_DIR}/src ${${name}_HEADER})
    if(header MATCHES "expand.h$")
      set(functions REFLEXARC_IMPORTER=nullptr REFLEXARC_EXPANDER=${name}::expandOperators)
    else()
      set(functions REFLEXARC_IMPORTER=${name}::makeImporter REFLEXARC_EXPANDER=nullptr)
    endif()
    target_compile_definitions(${name}_entry PRIVATE REFLEXARC_ADD_ON_HEADER="${header}" ${functions})
    add_add_on(${name} format ${name} ${name}_entry readers)
  endforeach()
endfunction()

# add_archive(<name> <object library>...): of these objects, a link takes only what it needs.
function(add_archive name)
  add_library(${name} STATIC EXCLUDE_FROM_ALL)
  target_link_libraries(${name} PRIVATE ${ARGN})
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX)
endfunction()

if(EMSCRIPTEN)
  add_custom_target(add_ons)
  set(ADD_ON_LIST ${CMAKE_BINARY_DIR}/add-ons/list.txt)
  file(WRITE ${ADD_ON_LIST} "")
endif()
