"""Training of the pretrained network. `docs/pretrained.md` has the recipe.

Everything here except `prepare` also runs on Python 3.12, which GPU machines often have.
"""
