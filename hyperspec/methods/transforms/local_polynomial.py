from hyperspec.bandmath.local_polynomial import LocalPolynomial

__all__ = ["LocalPolynomial"]
