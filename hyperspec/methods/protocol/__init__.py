"""What the base classes are made of: parameters, chains, records and data frames."""
