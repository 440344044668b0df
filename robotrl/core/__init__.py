"""The types that everything else meets through. No I/O."""
