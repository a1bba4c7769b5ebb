"""The 2014 paper: tree GP and BPGP. To read it, start with `generation` and follow it downwards.

settings, objectives   Table 2, and equation 5
generation             the loop that all six configurations share
operators, node_store  variation (section 4.2), and where programs and their traces are kept
evaluation, behavior   the error f, and the model of the trace (section 2.1)
archive                useful subprograms (sections 2.2 and 2.3)
survival, nsga2        who goes on to breed (section 4.2)
evolution, search      a run as Python sees it
explain                the method at work on one program
drivers, measures      beyond the paper: functions that take a step's place, and what they read
parts, aiming          beyond the paper: lexicase, the open ends, and the parts of BPGP+
"""
