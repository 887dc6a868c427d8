"""Builds the lessons that the default model is taught, validated and calibrated on."""
