"""The compiled parts that searches share: interpreters, tree learners and containers."""
