from hyperspec.evaluation.averaging import joint_prediction as outcome
from hyperspec.methods.protocol.ensemble import Ensemble

__all__ = ["Ensemble", "outcome"]
