"""One module for each family of operations, each with a build(suite) function."""
