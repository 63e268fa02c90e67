slicerMacroBuildScriptedModule(
  NAME VesselRegistration
  SCRIPTS VesselRegistration.py
  RESOURCES Resources/Icons/VesselRegistration.png
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  add_self_test(VesselRegistration)
endif()
