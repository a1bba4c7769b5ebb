"""BPGPX for classes: description-length trees and sparse logistic scores."""
