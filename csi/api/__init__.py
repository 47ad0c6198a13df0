"""What users can ask of a CSI. Pages, commands and the Python API all call these."""
