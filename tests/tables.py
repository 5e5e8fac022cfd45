"""Made-up tables with known answers."""

import numpy as np
import pandas as pd

CUSTOMER = {
    "price": 39.5,
    "größe": 1200,
    "a b": 3.25,
    "class": "Private",
    "model_config": "2",
    "member": "true",
    "postcode": "02116",
    "month": "01",
    "country": "NA",
    "holiday": "None",
    "joined": "2023-03-25",
}
CUSTOMER_OPTIONS = ["--categorical", "model_config", "--na", "-999", "--na", "unknown"]


def customers(n=600, seed=0):
    """Every column moves the label, so that a misread cell changes the prediction."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "customer_id": [f"C{i:05}" for i in range(n)],
            "price": rng.uniform(10, 100, n).round(2),
            "größe": rng.integers(500, 5000, n),
            "a b": np.where(rng.random(n) < 0.1, np.nan, rng.normal(3, 1, n).round(2)),
            "class": rng.choice(["Private", "Städtisch", "Self, employed", None], n),
            "model_config": rng.choice(["1", "2", "3"], n),
            "member": rng.choice(["true", "false"], n),
            "postcode": rng.choice(["02116", "2116", "10115"], n),
            "month": rng.choice([f"{month:02}" for month in range(1, 13)], n),
            "country": rng.choice(["NA", "DE", "US"], n),
            "holiday": rng.choice(["None", "Easter"], n),
            "joined": (np.datetime64("2022-01-01") + rng.integers(0, 730, n)).astype(str),
        }
    )
    score = (frame["price"] - 55) / 15 + (frame["größe"] - 2750) / 1500 + frame["a b"].fillna(3) - 3
    for name in ["class", "model_config", "member", "postcode", "month", "country", "holiday"]:
        score += np.where(frame[name] == CUSTOMER[name], 0.8, -0.3)
    score += np.where(frame["joined"] > "2023", 0.5, -0.5)
    return frame.assign(churn=np.where(score + rng.logistic(size=n) > 0.5, "yes", "no"))


def planted(n=1500, n_noise=4, seed=0):
    """Only `x` and `colour` matter, to the label `y` and to the quantity `amount`."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n, n_noise)).round(3)).add_prefix("noise")
    frame["x"] = rng.normal(size=n).round(3)
    frame["colour"] = rng.choice(["red", "green", "blue"], n)
    signal = 2 * frame["x"] + 3 * (frame["colour"] == "red") - 1
    frame["y"] = np.where(signal + rng.logistic(size=n) / 3 > 0, "up", "down")
    frame["amount"] = (1e9 + 100 * signal + rng.normal(0, 10, n)).round(2)
    return frame
