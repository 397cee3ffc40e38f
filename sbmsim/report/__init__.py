"""What the commands write: pages, figures, tables and summaries."""
