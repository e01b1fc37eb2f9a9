"""Steps: the stages of the call path that follow the route. `call_path.py` has their order."""
