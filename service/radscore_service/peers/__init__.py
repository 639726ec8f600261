"""What the service asks of other systems: storing reports, fetching images, drawing contours."""
