"""Small models from scikit-learn, LightGBM and XGBoost, as skl2onnx and onnxmltools convert them."""

from collections.abc import Iterator
from typing import Any

import lightgbm
import numpy as np
import onnxmltools
import pandas as pd
import xgboost
from numpy.typing import NDArray
from onnx_ml_operators import Case, Feed
from onnxmltools.convert.common import data_types as tool_types
from skl2onnx import to_onnx
from skl2onnx.common import data_types
from sklearn.base import is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import make_pipeline
from sklearn.utils import all_estimators

ESTIMATORS = dict(all_estimators())
ROWS, FEATURES, TESTED = 120, 4, 11

# The kinds of target.
TWO, THREE, NAMES, NUMBER, NUMBERS = "two", "three", "names", "number", "numbers"

CLASSIFIERS = """AdaBoostClassifier BaggingClassifier BernoulliNB CalibratedClassifierCV DecisionTreeClassifier
    ExtraTreesClassifier GaussianNB GradientBoostingClassifier KNeighborsClassifier LinearDiscriminantAnalysis
    LinearSVC LogisticRegression MLPClassifier NuSVC Perceptron QuadraticDiscriminantAnalysis RandomForestClassifier
    RidgeClassifier SGDClassifier SVC HistGradientBoostingClassifier"""
REGRESSORS = """AdaBoostRegressor BaggingRegressor BayesianRidge DecisionTreeRegressor ElasticNet ExtraTreesRegressor
    GradientBoostingRegressor HuberRegressor KNeighborsRegressor LinearRegression LinearSVR MLPRegressor NuSVR
    PLSRegression RandomForestRegressor SVR TweedieRegressor HistGradientBoostingRegressor"""
OTHERS = """Binarizer GaussianMixture GaussianRandomProjection IsolationForest KBinsDiscretizer KMeans KNNImputer
    KernelPCA LocalOutlierFactor MaxAbsScaler MinMaxScaler Normalizer OneClassSVM PCA PolynomialFeatures
    PowerTransformer RobustScaler SelectKBest SimpleImputer StandardScaler TruncatedSVD VarianceThreshold
    RandomTreesEmbedding QuantileTransformer"""
DENSE: dict[str, dict[str, Any]] = {
    "KBinsDiscretizer": {"encode": "onehot-dense"},
    "RandomTreesEmbedding": {"sparse_output": False},
}
SMALL = {"n_estimators": 4, "max_iter": 8, "n_components": 2, "random_state": 0, "k": 2, "novelty": True}


def make(name: str, **settings: Any) -> Any:
    estimator = ESTIMATORS[name]()
    small = {key: value for key, value in SMALL.items() if key in estimator.get_params()}
    small |= DENSE.get(name, {})
    if "SV" in name or name == "LinearDiscriminantAnalysis":
        small = {key: value for key, value in small.items() if key == "random_state"}
    return estimator.set_params(**small | settings)


def data(target: str, gaps: bool = False) -> tuple[NDArray[np.float32], NDArray[Any]]:
    rng = np.random.default_rng(1)
    x = rng.standard_normal((ROWS, FEATURES)).astype(np.float32)
    x[:, 3] = rng.integers(0, 6, ROWS)
    number = x[:, 0] + x[:, 1] * x[:, 2] + x[:, 3] % 2 + rng.normal(0, 0.5, ROWS)
    three = np.digitize(number, [0, 1])
    targets = {TWO: three // 2, THREE: three, NAMES: np.array(["low", "mid", "high"])[three], NUMBER: number}
    if gaps:
        x[rng.random(x.shape) < 0.1] = np.nan
    return x, (targets | {NUMBERS: np.stack([number, x[:, 0]], 1)})[target]


def with_own_answers(case: Case, estimator: Any) -> Case:
    """Expect a classifier's own labels and probabilities."""

    def answers(feed: Feed, outputs: Feed) -> Feed:
        label, scores = outputs
        probabilities = estimator.predict_proba(feed["X"]).astype(np.float32)
        if isinstance(outputs[scores], list):
            probabilities = [dict(zip(estimator.classes_.tolist(), row, strict=True)) for row in probabilities]
        return {label: estimator.predict(feed["X"]), scores: probabilities}

    case.answers = answers
    return case


def converted(
    name: str, estimator: Any, target: str, gaps: bool = False, dtype: Any = np.float32, **options: Any
) -> Case:
    x, y = data(target, gaps)
    x = x.astype(dtype)
    estimator.fit(x[TESTED:], y[TESTED:])
    model = to_onnx(estimator, x[:1], options=options or None, target_opset={"": 21, "ai.onnx.ml": 3})
    return Case(f"{name}_{target}", model, [{"X": x[:TESTED]}, {"X": x[:1]}])


def boosted(name: str, estimator: Any, target: str, **fitting: Any) -> Case:
    x, y = data(target, gaps=True)
    estimator.fit(x[TESTED:], y[TESTED:], **fitting)
    convert = onnxmltools.convert_lightgbm if name.startswith("lightgbm") else onnxmltools.convert_xgboost
    model = convert(estimator, initial_types=[("X", tool_types.FloatTensorType([None, FEATURES]))])
    case = Case(f"{name}_{target}", model, [{"X": x[:TESTED]}, {"X": x[:1]}])
    # The converter gets the probabilities of LightGBM's random forests wrong.
    return with_own_answers(case, estimator) if is_classifier(estimator) and "forest" not in name else case


def table(name: str, encoder: Any, last: Any) -> Case:
    """A pipeline over columns of strings and of numbers with gaps."""
    x, y = data(NAMES)
    towns = np.array(["Oslo", "Århus", "Köln", "", "Rome", "Bern"])[x[:, 3].astype(int)]
    frame = pd.DataFrame({"town": towns, "side": np.where(x[:, 1] > 0, "left", "right"), "size": x[:, 0]})
    frame.loc[::7, "size"] = np.nan
    numbers = make_pipeline(make("SimpleImputer"), make("StandardScaler"))
    columns = ColumnTransformer([("texts", encoder, ["town", "side"]), ("numbers", numbers, ["size"])])
    pipeline = make_pipeline(columns, last).fit(frame, y)
    types = [(column, data_types.StringTensorType([None, 1])) for column in ["town", "side"]]
    model = to_onnx(pipeline, initial_types=[*types, ("size", data_types.FloatTensorType([None, 1]))])
    frame.loc[2, "town"] = "unseen"
    feeds = [{column: frame[[column]][:rows].to_numpy() for column in frame} for rows in [TESTED, 1]]
    return Case(name, model, feeds)


def texts(name: str, vectorizer: Any, **options: Any) -> Case:
    documents = np.array(["The cat sat on the mat.", "A dog, a DOG and the cat", "Stocks fell", "the stocks rose"])
    pipeline = make_pipeline(vectorizer, make("LogisticRegression")).fit(documents, ["pet", "pet", "money", "money"])
    types = [("X", data_types.StringTensorType([None, 1]))]
    model = to_onnx(pipeline, initial_types=types, options={type(vectorizer): {"locale": "C"} | options})
    feeds = [[*documents, "unseen words", ""], ["the cat fell"], [""]]
    return Case(name, model, [{"X": np.array(feed)[:, None]} for feed in feeds])


def dictionaries() -> Case:
    rows = [{"a": 1.0, "b": 2.0}, {"b": -1.0, "c": 3.0}, {"a": 0.5, "c": 1.0}]
    pipeline = make_pipeline(make("DictVectorizer"), make("Ridge")).fit(rows, [1, 2, 4])
    entries = data_types.DictionaryType(data_types.StringTensorType([1]), data_types.FloatTensorType([]))
    return Case("dictionaries", to_onnx(pipeline, initial_types=[("X", entries)]), [{"X": row} for row in rows])


def stored() -> Iterator[Case]:
    for target in [TWO, NAMES]:
        scaled = make_pipeline(make("StandardScaler"), make("LogisticRegression"))
        for name, estimator in {"forest": make("RandomForestClassifier", n_estimators=10), "logistic": scaled}.items():
            yield with_own_answers(converted(name, estimator, target), estimator)
        model = lightgbm.LGBMClassifier(n_estimators=5, min_child_samples=4, num_leaves=6, verbose=-1, n_jobs=1)
        categories = {"min_data_per_group": 2, "cat_smooth": 1, "max_cat_to_onehot": 2}
        yield boosted("lightgbm", model.set_params(**categories), target, categorical_feature=[3])
    for target in [TWO, THREE]:
        yield boosted("xgboost", xgboost.XGBClassifier(n_estimators=4, max_depth=3, n_jobs=1), target)
    yield converted("svc", make("SVC", probability=True), NAMES)
    yield table("one_hot_table", make("OneHotEncoder", handle_unknown="ignore"), make("LogisticRegression"))
    yield texts("tfidf", make("TfidfVectorizer", ngram_range=(1, 2)))
    yield dictionaries()


def others() -> Iterator[Case]:
    for name in CLASSIFIERS.split():
        for target in [TWO, NAMES]:
            yield converted(name, make(name), target)
    for name in REGRESSORS.split() + OTHERS.split():
        yield converted(name, make(name), NUMBER if name in REGRESSORS.split() else THREE, gaps="Imputer" in name)
    for name in ["LinearRegression", "RandomForestRegressor", "KNeighborsRegressor"]:
        yield converted(name, make(name), NUMBERS)
    for name in ["LogisticRegression", "GaussianNB", "MLPClassifier"]:
        yield converted(f"double_{name}", make(name), THREE, dtype=np.float64, zipmap=False)
    yield converted("double_process", make("GaussianProcessRegressor"), NUMBER, dtype=np.float64)
    yield converted("cdist", make("KNeighborsRegressor"), NUMBER, optim="cdist")
    yield converted("raw", make("GradientBoostingClassifier"), TWO, raw_scores=True)
    yield converted("columns", make("LogisticRegression"), NAMES, zipmap="columns")
    yield converted("class_labels", make("LogisticRegression"), NAMES, zipmap=False, output_class_labels=True)
    yield converted(
        "paths", make("DecisionTreeClassifier"), THREE, decision_path=True, decision_leaf=True, zipmap=False
    )
    yield converted("forest_paths", make("RandomForestRegressor"), NUMBER, decision_path=True)
    yield converted("forest_gaps", make("RandomForestClassifier"), THREE, gaps=True)
    yield converted("svc", make("SVC", probability=True, kernel="poly"), TWO)
    parts = [("linear", make("LogisticRegression")), ("tree", make("DecisionTreeClassifier"))]
    for name, estimator in {
        "soft_voting": ESTIMATORS["VotingClassifier"](parts, voting="soft", flatten_transform=False),
        "hard_voting": ESTIMATORS["VotingClassifier"](parts, flatten_transform=False),
        "stacking": ESTIMATORS["StackingClassifier"](parts),
        "one_versus_rest": ESTIMATORS["OneVsRestClassifier"](make("LogisticRegression")),
        "one_versus_one": ESTIMATORS["OneVsOneClassifier"](make("LogisticRegression")),
        "isotonic": make("CalibratedClassifierCV", method="isotonic"),
    }.items():
        yield converted(name, estimator, THREE)
    for objective in ["regression", "poisson", "quantile"]:
        model = lightgbm.LGBMRegressor(n_estimators=5, objective=objective, verbose=-1, n_jobs=1)
        yield boosted(f"lightgbm_{objective}", model, THREE)
    model = lightgbm.LGBMClassifier(boosting_type="rf", subsample=0.5, subsample_freq=1, verbose=-1, n_jobs=1)
    yield boosted("lightgbm_forest", model.set_params(n_estimators=5, min_child_samples=4), TWO)
    yield boosted("xgboost", xgboost.XGBRegressor(n_estimators=4, n_jobs=1), NUMBER)
    ordinal = make("OrdinalEncoder", handle_unknown="use_encoded_value", unknown_value=-1)
    yield table("ordinal_table", ordinal, make("RandomForestClassifier"))
    imputed = make_pipeline(make("SimpleImputer", strategy="constant", missing_values="", fill_value="none"), ordinal)
    yield table("imputed_table", imputed, make("GaussianNB"))
    yield texts("counts", make("CountVectorizer", stop_words=["the"], binary=True))
    yield texts("characters", make("TfidfVectorizer", analyzer="char", ngram_range=(1, 3), sublinear_tf=False))


def cases(everything: bool) -> Iterator[Case]:
    yield from stored()
    if everything:
        yield from others()
