"""What Bothways remembers: typed records, their stored form, and the stores."""
