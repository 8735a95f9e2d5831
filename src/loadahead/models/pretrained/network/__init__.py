"""The features and the forward pass of the pretrained network, for NumPy and JAX alike.

`training/` imports this package, so it must stay valid on Python 3.12 and import nothing else from
loadahead. A change to a feature or a layer requires new weights.
"""
