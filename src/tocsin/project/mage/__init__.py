"""What is particular to the files of a Mage project."""
