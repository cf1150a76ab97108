"""A DICOM node: CT comes in, and contours go out."""
