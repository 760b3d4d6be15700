"""Price lists for the models that reports compare."""

from shiftgear.base.usage import Price
from shiftgear.config.catalogue import Model
from shiftgear.config.prices import Listing, Period, look_up


def flat(price: Price) -> Listing:
    return Listing(periods=(Period([(-1, price)]),))


def listing_for(model: Model) -> Listing:
    """Every price that `Catalogue.price` can give for the model."""
    if model.settings.price:
        return flat(model.settings.price)
    catalogue = model.provider.settings.catalogue
    return look_up(catalogue, model.id) if catalogue else Listing()
