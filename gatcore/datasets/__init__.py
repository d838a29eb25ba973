"""Real graphs: importing, storing and splitting them."""
