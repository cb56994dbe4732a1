"""What models and queries cost: prices that an admin sets, laid over what was used."""

from agent.cost.prices import delete_price, known_models, list_prices, set_price
from agent.cost.summary import DIMENSIONS, Dimension, Line, Summary, summarise

__all__ = [
    "DIMENSIONS",
    "Dimension",
    "Line",
    "Summary",
    "delete_price",
    "known_models",
    "list_prices",
    "set_price",
    "summarise",
]
