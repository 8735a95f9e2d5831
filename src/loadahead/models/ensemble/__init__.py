"""The ensemble members of `auto` and `linear`, their combination and its postprocessing."""
