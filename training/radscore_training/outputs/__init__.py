"""What a study leaves for people: the findings for its report, and its predictions."""
