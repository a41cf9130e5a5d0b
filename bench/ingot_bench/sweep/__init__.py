"""Races single layers of every operator family, at sizes that are drawn from a seed."""
