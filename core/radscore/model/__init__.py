"""Recipes, bundles and ONNX scoring."""
