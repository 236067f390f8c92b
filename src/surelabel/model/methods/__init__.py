"""The training methods, by name."""

from surelabel.model.methods.auto import Auto
from surelabel.model.methods.correct import BLEND, CORRECT
from surelabel.model.methods.gradient import CE, CO_TEACHING, NetworkLoss
from surelabel.model.methods.prune import PRUNE
from surelabel.model.methods.weighted import CONF_MWN, MetaWeighted

METHODS = {
    method.name: method
    for method in (
        Auto("auto"),
        BLEND,
        CORRECT,
        CE,
        PRUNE,
        CONF_MWN,
        MetaWeighted("ce_mwn"),
        NetworkLoss("gce"),
        CO_TEACHING,
        NetworkLoss("conftr"),
        NetworkLoss("ce_conftr"),
    )
}
