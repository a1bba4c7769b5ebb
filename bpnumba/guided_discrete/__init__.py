"""BPGPX for Boolean and categorical problems: semantic backpropagation over a library."""
