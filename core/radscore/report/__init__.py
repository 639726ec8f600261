"""What goes to the PACS."""
