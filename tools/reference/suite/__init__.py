"""What the families share: element types, inputs, and the file of cases."""
