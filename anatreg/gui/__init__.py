"""The panel that both Slicer modules share, and the only place for Qt.

Slicer imports `module`, `logic` and `self_test` as it starts, so those import the rest only when it is needed.
"""
