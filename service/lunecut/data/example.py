"""A made-up churn table to try things on: numbers, categories, gaps, and one label in twelve flipped."""

import csv
import io

import numpy as np

ROWS = 1000
FLIPPED_SHARE = 1 / 12
EXAMPLE_ROW = {"months": 3, "monthly_charge": 95.5, "support_calls": 4, "contract": "monthly"}


def example_csv() -> bytes:
    rng = np.random.default_rng(7)
    months = rng.integers(1, 73, ROWS)
    charge = rng.uniform(20, 120, ROWS).round(2)
    calls = rng.poisson(1.5, ROWS)
    contract = rng.choice(["monthly", "yearly"], ROWS, p=[0.7, 0.3])
    overpaying = charge - 1.3 * months - 25 * (contract == "yearly") + rng.normal(0, 4, ROWS) > 40
    neglected = (calls >= 4) & (contract == "monthly")
    churned = (overpaying | neglected) ^ (rng.random(ROWS) < FLIPPED_SHARE)
    columns = {
        "customer_id": [f"C{number:05}" for number in range(1, ROWS + 1)],
        "months": months,
        "monthly_charge": charge,
        "support_calls": np.where(rng.random(ROWS) < 0.02, "", calls.astype(str)),
        "contract": contract,
        "churned": np.where(churned, "yes", "no"),
    }
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([columns, *zip(*columns.values(), strict=True)])
    return text.getvalue().encode()
