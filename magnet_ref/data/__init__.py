"""What is known about a graph's nodes and links, and what is held out."""
