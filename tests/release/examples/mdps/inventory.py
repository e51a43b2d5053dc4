"""A shop's stock, as a function of state and action: `tdcheck solve inventory.py:shop --gamma 0.95`."""

import mdps

SHELF = 5
DEMAND = {0: 0.2, 1: 0.4, 2: 0.3, 3: 0.1}
PRICE, COST, DELIVERY, STORAGE = 4.0, 2.0, 1.5, 0.1


def orders(stock):
    return range(SHELF - stock + 1)


def day(stock, order):
    spent = COST * order + DELIVERY * (order > 0) + STORAGE * (stock + order)
    for demand, probability in DEMAND.items():
        sold = min(demand, stock + order)
        yield probability, stock + order - sold, PRICE * sold - spent


def shop():
    return mdps.explore(day, start=0, actions=orders)
