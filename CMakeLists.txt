cmake_minimum_required(VERSION 3.20.6...3.28.0 FATAL_ERROR)

project(AnatomyRegistration)

# The Extensions Index reads these lines by a regular expression, so they cannot hold a variable.
set(EXTENSION_HOMEPAGE "https://github.com/AnatomyRegistration/SlicerAnatomyRegistration#readme")
set(EXTENSION_CONTRIBUTORS "The AnatomyRegistration developers")
set(EXTENSION_DESCRIPTION "Aligns deformed vessel trees and organ surfaces with nothing to tune, shows how far the result can be trusted, and carries tumours, plans and scans across. For research only.")
set(EXTENSION_ICONURL "https://raw.githubusercontent.com/AnatomyRegistration/SlicerAnatomyRegistration/main/Resources/AnatomyRegistration.png")
set(EXTENSION_SCREENSHOTURLS "https://raw.githubusercontent.com/AnatomyRegistration/SlicerAnatomyRegistration/main/docs/images/vessels-overlay.png https://raw.githubusercontent.com/AnatomyRegistration/SlicerAnatomyRegistration/main/docs/images/shapes-carried.png")
set(EXTENSION_DEPENDS PyTorch)

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

# The package that both modules share goes into their folder.
file(GLOB_RECURSE package_scripts RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS anatreg/*.py)
file(GLOB_RECURSE package_resources RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS anatreg/*)
list(FILTER package_resources EXCLUDE REGEX "\\.py$|/__pycache__/")
slicerMacroBuildScriptedModule(NAME anatreg SCRIPTS ${package_scripts} RESOURCES ${package_resources})

function(add_self_test module)
  slicer_add_python_unittest(SCRIPT ${module}.py)
  # Slicer's runner also passes when it finds no test.
  set_tests_properties(py_${module} PROPERTIES FAIL_REGULAR_EXPRESSION "Ran 0 tests")
endfunction()

add_subdirectory(ShapeRegistration)
add_subdirectory(VesselRegistration)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
