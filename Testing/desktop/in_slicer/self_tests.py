"""The modules' own self-tests, found and run as CTest does it."""

import unittest


def run_self_test(module):
    outcome = unittest.TextTestRunner().run(unittest.TestLoader().loadTestsFromName(module))
    assert outcome.testsRun > 0 and outcome.wasSuccessful(), outcome.failures + outcome.errors


def check_the_vessel_module():
    run_self_test("VesselRegistration")


def check_the_shape_module():
    run_self_test("ShapeRegistration")
