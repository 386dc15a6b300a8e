"""What is printed; nothing is computed here."""
