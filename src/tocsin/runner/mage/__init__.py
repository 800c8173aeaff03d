"""What the code of a Mage project expects around it: the `mage_ai` stand-in, templates and databases."""
