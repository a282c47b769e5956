"""Tables in files: from bytes, through a header and columns, to a model's data arguments."""
