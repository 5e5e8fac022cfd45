"""FastAPI as its tutorial teaches: a typed body, a response model and a `def` route.

With the argument `catboost` it serves default CatBoost in place of the network.
"""

import sys

import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel, create_model
from scoring import CATEGORIES, NUMBERS, PORT, TEXTS, OnnxModel, as_rows, load_catboost

Row = create_model(
    "Row",
    **dict.fromkeys(NUMBERS, float | None),
    **dict.fromkeys([*CATEGORIES, *TEXTS], str | None),
)


class Request(BaseModel):
    rows: list[Row]


class Prediction(BaseModel):
    label: str
    probabilities: dict[str, float]


class Response(BaseModel):
    predictions: list[Prediction]


def catboost_scorer():
    model = load_catboost()
    return lambda rows: model.predict_proba([list(row.values()) for row in rows], thread_count=1)


score = catboost_scorer() if "catboost" in sys.argv else OnnxModel().from_rows
app = FastAPI()


@app.post("/predict")
def predict(request: Request) -> Response:
    return {"predictions": as_rows(score([row.__dict__ for row in request.rows]))}


uvicorn.run(app, host="127.0.0.1", port=PORT, access_log=False)
