"""What is done to images and regions before features are computed."""
