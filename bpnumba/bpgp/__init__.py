"""The 2014 paper: tree GP and BPGP. Start with `evolve`, and follow it downwards."""
