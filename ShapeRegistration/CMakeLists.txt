slicerMacroBuildScriptedModule(
  NAME ShapeRegistration
  SCRIPTS ShapeRegistration.py
  RESOURCES Resources/Icons/ShapeRegistration.png
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  add_self_test(ShapeRegistration)
endif()
