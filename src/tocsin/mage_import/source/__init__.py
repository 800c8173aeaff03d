"""Reading the database of a Mage server, for `tocsin import-mage`. Nothing here writes to it."""
