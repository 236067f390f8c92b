"""The ways to fit one plain model, behind one contract; cross-fitting and blending."""
