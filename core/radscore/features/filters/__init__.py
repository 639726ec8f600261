"""The filters that make other images of an image."""
