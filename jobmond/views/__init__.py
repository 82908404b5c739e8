"""Shows the answers of queries: as text, JSON, CSV, HTML or mail. A view asks nothing itself."""
