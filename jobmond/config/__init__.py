"""Settings: how one is declared, which ones exist, and the file that holds them."""
