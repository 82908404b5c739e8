"""Mail to users: the site's wording, sendmail, and the log of who was told when."""
