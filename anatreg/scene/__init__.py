"""Registration inside a MRML scene, with no Qt. `workspace.Workspace` is the way in.

Only `job` imports torch, so a panel can open, and a saved result can be used, without it.
"""
