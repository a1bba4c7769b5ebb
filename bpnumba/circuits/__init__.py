"""BPGPX for truth tables: resubstitution in a graph of AND gates."""
