"""Other tools' transcript formats, in and out."""
