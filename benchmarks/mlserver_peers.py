"""The models that MLServer serves beside Lunecut. Each is fitted to `table.json` when it loads.

This runs in MLServer's own environment. Its runtimes for CatBoost and LightGBM take one tensor of numbers, or go
through pandas. These take a tensor for each column, and build no frame, which is quicker.
"""

import json
from pathlib import Path

import numpy as np
from mlserver import MLModel
from mlserver.codecs import NumpyCodec
from mlserver.types import InferenceResponse


class Booster(MLModel):
    async def load(self):
        table = json.loads(Path("table.json").read_text())
        columns = table["columns"]
        self.codes = {
            place: {text: code for code, text in enumerate(dict.fromkeys(filter(None, column)))}
            for place, column in enumerate(columns)
            if str in map(type, column)
        }
        self.fit(self.matrix(columns), table["labels"])
        return True

    async def predict(self, payload):
        probabilities = self.probabilities(self.matrix([tensor.data.root for tensor in payload.inputs]))
        return InferenceResponse(model_name=self.name, outputs=[NumpyCodec.encode_output("predict", probabilities)])


class LightGBM(Booster):
    def matrix(self, columns):
        coded = [list(map(self.codes[n].get, cells)) if n in self.codes else cells for n, cells in enumerate(columns)]
        return np.array(coded, float).T

    def fit(self, rows, labels):
        from lightgbm import LGBMClassifier

        self.model = (
            LGBMClassifier(n_jobs=1, verbose=-1).fit(rows, labels, categorical_feature=list(self.codes)).booster_
        )

    def probabilities(self, rows):
        return self.model.predict(rows, num_threads=1)


class CatBoost(Booster):
    def matrix(self, columns):
        filled = [[cell or "" for cell in cells] if n in self.codes else cells for n, cells in enumerate(columns)]
        return np.array(filled, object).T

    def fit(self, rows, labels):
        from catboost import CatBoostClassifier

        options = {"thread_count": 1, "verbose": 0, "allow_writing_files": False}
        self.model = CatBoostClassifier(cat_features=list(self.codes), **options).fit(rows, labels)

    def probabilities(self, rows):
        return self.model.predict_proba(rows, thread_count=1)


class TextSVM(MLModel):
    """A linear SVM on TF-IDF of words, word pairs and runs of 2 to 5 letters. It answers with class numbers alone."""

    async def load(self):
        from sklearn.feature_extraction.text import TfidfVectorizer
        from sklearn.pipeline import make_pipeline, make_union
        from sklearn.svm import LinearSVC

        table = json.loads(Path("table.json").read_text())
        words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
        letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
        self.model = make_pipeline(make_union(words, letters), LinearSVC()).fit(table["columns"][0], table["labels"])
        self.model[-1].coef_ = np.asfortranarray(self.model[-1].coef_)  # so that no prediction copies it
        return True

    async def predict(self, payload):
        labels = self.model.predict(payload.inputs[0].data.root)
        return InferenceResponse(model_name=self.name, outputs=[NumpyCodec.encode_output("predict", labels)])
