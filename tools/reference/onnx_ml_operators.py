"""Single operators of ai.onnx.ml and on strings, at the edges that converters seldom reach."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Feed = dict[str, Any]

ML = "ai.onnx.ml"
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"]
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
THRESHOLDS = [-np.inf, -1.0, -0.0, 0.0, 0.1, 1.0, np.inf]
FEATURES = 3


@dataclass
class Case:
    name: str
    model: onnx.ModelProto
    feeds: list[Feed]
    answers: Callable[[Feed, Feed], Feed] = lambda _feed, _outputs: {}


def type_of(value: Any) -> onnx.TypeProto:
    if isinstance(value, list):
        return helper.make_sequence_type_proto(type_of(value[0]))
    if isinstance(value, dict):
        key = next(iter(value))
        key_type = TensorProto.STRING if isinstance(key, str) else TensorProto.INT64
        return helper.make_map_type_proto(key_type, helper.make_tensor_type_proto(TensorProto.FLOAT, []))
    dtype = np.dtype(object) if value.dtype.kind == "U" else value.dtype
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(dtype), None)


class Graph:
    """Nodes side by side, all of whose outputs are the graph's."""

    def __init__(self, ml_opset: int = 3, **inputs: Any) -> None:
        self.inputs, self.ml_opset = inputs, ml_opset
        self.nodes: list[onnx.NodeProto] = []

    def add(self, op: str, *inputs: str, outputs: int = 1, **attributes: Any) -> str:
        domain, _, op = op.rpartition(".")
        names = [f"{op}{len(self.nodes)}_{i}" for i in range(outputs)]
        self.nodes.append(helper.make_node(op, inputs, names, domain={"ml": ML}.get(domain, domain), **attributes))
        return names[0]

    def case(self, name: str, *other_feeds: Feed) -> Case:
        inputs = [helper.make_value_info(port, type_of(value)) for port, value in self.inputs.items()]
        outputs = [onnx.ValueInfoProto(name=port) for node in self.nodes for port in node.output]
        versions = {"": 21, ML: self.ml_opset, "com.microsoft": 1}
        opsets = [helper.make_opsetid(domain, version) for domain, version in versions.items()]
        graph = helper.make_graph(self.nodes, name, inputs, outputs)
        return Case(name, helper.make_model(graph, opset_imports=opsets, ir_version=10), [self.inputs, *other_feeds])


def floats(*values: Any) -> NDArray[np.float32]:
    return np.array(values, np.float32)


def edge_rows(rng: np.random.Generator, dtype: type[np.floating[Any]]) -> NDArray[Any]:
    """Rows of the thresholds, their neighbours and NaN."""
    exact = np.array([*THRESHOLDS, np.float32(0.1), np.nan], dtype)
    values = np.concatenate([exact, np.nextafter(exact, dtype(np.inf)), np.nextafter(exact, dtype(-np.inf))])
    return np.asarray(rng.choice(values, (27, FEATURES)))


def random_trees(
    rng: np.random.Generator, prefix: str, targets: list[int], weights: list[float], trees: int, each: int = 1
) -> dict[str, Any]:
    """Whole trees of three levels. Each leaf votes for `each` of the targets."""
    splits, size = 7, 15
    ids = list(range(size)) * trees
    leaves = [(tree, leaf) for tree in range(trees) for leaf in range(splits, size)]
    votes = [(*leaf, int(target)) for leaf in leaves for target in rng.choice(targets, each, replace=False)]
    return {
        "nodes_treeids": [tree for tree in range(trees) for _ in range(size)],
        "nodes_nodeids": ids,
        "nodes_modes": [str(rng.choice(MODES)) if i < splits else "LEAF" for i in ids],
        "nodes_featureids": rng.integers(0, FEATURES, len(ids)).tolist(),
        "nodes_values": rng.choice(THRESHOLDS, len(ids)).tolist(),
        "nodes_truenodeids": [2 * i + 1 if i < splits else 0 for i in ids],
        "nodes_falsenodeids": [2 * i + 2 if i < splits else 0 for i in ids],
        "nodes_missing_value_tracks_true": rng.integers(0, 2, len(ids)).tolist(),
        prefix + "treeids": [vote[0] for vote in votes],
        prefix + "nodeids": [vote[1] for vote in votes],
        prefix + "ids": [vote[2] for vote in votes],
        prefix + "weights": rng.choice(weights, len(votes)).tolist(),
    }


def tree_regressors(rng: np.random.Generator) -> Case:
    g = Graph(x=edge_rows(rng, np.float32), wide=edge_rows(rng, np.float64), ints=rng.integers(-1, 2, (9, FEATURES)))
    for aggregate, targets in product(["SUM", "AVERAGE", "MIN", "MAX"], [1, 4]):
        trees = random_trees(rng, "target_", list(range(targets)), [-2, -0.5, 0, 0.25, 3], 9 // targets)
        base = [0.5] if targets == 1 else None  # ONNX Runtime drops that of a target without a vote
        g.add(
            "ml.TreeEnsembleRegressor", "x", n_targets=targets, aggregate_function=aggregate, base_values=base, **trees
        )
    for transform, targets in product(TRANSFORMS, [1, 2]):
        trees = random_trees(rng, "target_", list(range(targets)), [0.125, 0.25], 2, targets)
        g.add("ml.TreeEnsembleRegressor", "x", n_targets=targets, post_transform=transform, **trees)
    trees = random_trees(rng, "target_", [0], [0.5, 2, 4, 8], 9)
    g.add("ml.TreeEnsembleRegressor", "wide", n_targets=1, **trees)
    for name in ["nodes_values", "target_weights"]:
        trees[name + "_as_tensor"] = numpy_helper.from_array(np.array(trees.pop(name), np.float64))
    g.add("ml.TreeEnsembleRegressor", "wide", n_targets=1, **trees)
    return g.case("tree_regressors")


def tree_classifiers(rng: np.random.Generator) -> Iterator[Case]:
    probabilities, margins = [0.0625, 0.25, 0.375], [-0.5, -0.25, 0.25, 0.5]
    for voted, weights, bases in product([[0], [1], [0, 1]], [probabilities, margins], range(3)):
        g = Graph(x=edge_rows(rng, np.float32), ints=rng.integers(-1, 2, (9, FEATURES)))
        attributes = random_trees(rng, "class_", voted, weights, 2, len(voted))
        if bases:
            attributes["base_values"] = [0.125, 0.0625][:bases]
        for transform in TRANSFORMS[:3]:
            attributes["post_transform"] = transform
            g.add("ml.TreeEnsembleClassifier", "x", outputs=2, classlabels_int64s=[0, 1], **attributes)
        g.add("ml.TreeEnsembleClassifier", "ints", outputs=2, classlabels_strings=["no", "yes"], **attributes)
        kind = "margins" if weights is margins else "probabilities"
        yield g.case(f"binary_trees_{''.join(map(str, voted))}_{kind}_{bases}")
    g = Graph(x=edge_rows(rng, np.float32))
    for transform in TRANSFORMS[:4]:
        attributes = random_trees(rng, "class_", [0, 1, 2, 3], margins, 2) | {"post_transform": transform}
        g.add("ml.TreeEnsembleClassifier", "x", outputs=2, classlabels_int64s=[7, 5, 3, 1], **attributes)
        g.add(
            "ml.TreeEnsembleClassifier",
            "x",
            outputs=2,
            classlabels_strings=list("abcd"),
            base_values=margins,
            **attributes,
        )
    yield g.case("tree_classifiers")


def tree_ensembles(rng: np.random.Generator) -> Case:
    g = Graph(5, float32=edge_rows(rng, np.float32), float64=edge_rows(rng, np.float64))
    for rows in g.inputs.values():
        rows[:, 0] = rng.choice([0, 1, 2, 3, 40, np.nan], len(rows))  # ONNX Runtime's sets hold only integers
    for dtype, aggregate in product(["float32", "float64"], range(4)):
        trees, splits = 6, 3
        count = trees * splits
        modes = rng.integers(0, 7, count).astype(np.uint8)
        modes[0] = 6
        members = [v for _ in range(sum(modes == 6)) for v in [*rng.choice([0, 1, 2, 40], 3, replace=False), np.nan]]
        is_leaf = [int(i % splits > 0) for i in range(count)]
        g.add(
            "ml.TreeEnsemble",
            dtype,
            tree_roots=list(range(0, count, splits)),
            nodes_modes=numpy_helper.from_array(modes),
            nodes_featureids=(rng.integers(0, FEATURES, count) * (modes != 6)).tolist(),
            nodes_splits=numpy_helper.from_array(rng.choice(THRESHOLDS, count).astype(dtype)),
            nodes_missing_value_tracks_true=rng.integers(0, 2, count).tolist(),
            nodes_truenodeids=[2 * i if is_leaf[i] else i + 1 for i in range(count)],
            nodes_falsenodeids=[2 * i + 1 if is_leaf[i] else i + 2 for i in range(count)],
            nodes_trueleafs=is_leaf,
            nodes_falseleafs=is_leaf,
            membership_values=numpy_helper.from_array(np.array(members, dtype)),
            leaf_targetids=rng.integers(0, 2, 2 * count).tolist(),
            leaf_weights=numpy_helper.from_array(rng.standard_normal(2 * count).astype(dtype)),
            n_targets=2,
            aggregate_function=aggregate,
        )
    return g.case("tree_ensembles")


def linear_models(rng: np.random.Generator) -> Case:
    x = np.concatenate([rng.random((5, FEATURES)), np.zeros((1, FEATURES))]).astype(np.float32)
    g = Graph(x=x, row=x[0])
    for transform, count in product(TRANSFORMS, [1, 2, 3]):
        least = 0 if transform == "PROBIT" else -0.2
        model = {"coefficients": rng.uniform(least, 0.2, count * FEATURES).tolist(), "post_transform": transform}
        model["intercepts"] = [0.2 + least] * count
        g.add("ml.LinearRegressor", "x", targets=count, **model)
        if (transform, count) != ("PROBIT", 1):  # where ONNX Runtime leaves half of the scores unwritten
            g.add("ml.LinearClassifier", "x", outputs=2, classlabels_ints=[4, 2, 9][: max(count, 2)], **model)
    g.add("ml.LinearClassifier", "row", outputs=2, classlabels_strings=["a", "b", "c"], **model)
    return g.case("linear_models")


def svms(rng: np.random.Generator) -> Case:
    def numbers(count: int) -> Any:
        return rng.standard_normal(count).tolist()

    g = Graph(x=rng.standard_normal((9, FEATURES)).astype(np.float32))
    for i, kernel in enumerate(["LINEAR", "POLY", "RBF", "SIGMOID"]):
        model = {"kernel_type": kernel, "kernel_params": [0.3, 0.5, 3.0], "support_vectors": numbers(6 * FEATURES)}
        g.add("ml.SVMRegressor", "x", n_supports=6, coefficients=numbers(6), rho=[0.1], one_class=i % 2, **model)
        for counts in [[2, 4], [1, 3, 2]]:
            pairs = len(counts) * (len(counts) - 1) // 2
            model |= {"vectors_per_class": counts, "classlabels_ints": [5, 3, 8][: len(counts)], "rho": numbers(pairs)}
            model["coefficients"] = numbers(6 * (len(counts) - 1))
            g.add("ml.SVMClassifier", "x", outputs=2, post_transform=TRANSFORMS[i], **model)
            g.add("ml.SVMClassifier", "x", outputs=2, prob_a=numbers(pairs), prob_b=numbers(pairs), **model)
    linear: dict[str, Any] = {"rho": [0.1], "kernel_params": [0.0, 0.0, 0.0]}
    g.add("ml.SVMRegressor", "x", n_supports=0, coefficients=numbers(FEATURES), **linear)
    for labels in [["a", "b"], ["a", "b", "c"]]:
        weights = numbers(len(labels) * FEATURES)
        g.add("ml.SVMClassifier", "x", outputs=2, classlabels_strings=labels, coefficients=weights, **linear)
    return g.case("svms")


def preprocessing() -> Case:
    x, ints = floats([1, -2, 3], [0, 0, 0], [-1, -4, -0.5]), np.array([[1, 0, 7], [-3, 2, 0]])
    g = Graph(x=x, ints=ints, wide=x.astype(np.float64), row=x[0], gaps=floats([np.nan, 1, 2], [3, np.nan, -0.0]))
    for name in ["x", "ints", "wide", "row"]:
        g.add("ml.Scaler", name, offset=[1.0, 2.0, 3.0], scale=[0.5, 2.0, -1.0])
        g.add("ml.Scaler", name, offset=[1.0], scale=[3.0])
        for norm in ["MAX", "L1", "L2"]:
            g.add("ml.Normalizer", name, norm=norm)
        g.add("ml.ArrayFeatureExtractor", name, g.add("Constant", value_ints=[2, 0]))
        g.add("ml.FeatureVectorizer", name, name, inputdimensions=[2, 5])
        g.add("ml.OneHotEncoder", name, cats_int64s=[0, 3, 1])
    g.add("ml.Binarizer", "x", threshold=1.0)
    g.add("ml.Imputer", "gaps", imputed_value_floats=[7.0, 8.0, 9.0], replaced_value_float=np.nan)
    g.add("ml.Imputer", "gaps", imputed_value_floats=[7.0], replaced_value_float=0.0)
    g.add("ml.Imputer", "ints", imputed_value_int64s=[7, 8, 9], replaced_value_int64=0)
    return g.case("preprocessing")


def encoders() -> Iterator[Case]:
    texts, ints = np.array([["b", "?"], ["", "é"]]), np.array([2, 0, 9])
    g = Graph(4, strings=texts, int64s=ints, floats=floats(0.5, np.nan, -0.0, 3))
    columns: dict[str, Any] = {"strings": ["é", "b", ""], "int64s": [0, 1, 2], "floats": [np.nan, 0.0, 0.5]}
    for keys, values in product(columns, columns):
        g.add("ml.LabelEncoder", keys, **{f"keys_{keys}": columns[keys], f"values_{values}": columns[values]})
    values_tensor, default = (numpy_helper.from_array(np.array(v, np.int16)) for v in [[4, 5, 6], [42]])
    keys_tensor = numpy_helper.from_array(np.array(columns["strings"], object))
    g.add("ml.LabelEncoder", "strings", keys_tensor=keys_tensor, values_tensor=values_tensor, default_tensor=default)
    g.add("ml.OneHotEncoder", "strings", cats_strings=columns["strings"])
    yield g.case("encoders")
    g = Graph(1, texts=texts, ints=ints, words={"b": 2.0, "z": 1.0, "a": -1.5}, numbers={4: 2.5, 1: -1.0, 9: 3.0})
    for name in ["texts", "ints"]:
        defaults: dict[str, Any] = {"default_string": "other", "default_int64": -7}
        g.add("ml.LabelEncoder", name, classes_strings=columns["strings"], **defaults)
        g.add("ml.CategoryMapper", name, cats_strings=columns["strings"], cats_int64s=[9, 2, 5], **defaults)
    g.add("ml.DictVectorizer", "words", string_vocabulary=["a", "c", "b"])
    row = g.add("ml.DictVectorizer", "numbers", int64_vocabulary=[9, 0, 4])
    g.add("ml.ZipMap", row, classlabels_strings=["x", "y", "z"])
    for to, form in product(["TO_FLOAT", "TO_INT64"], ["DENSE", "SPARSE"]):
        g.add("ml.CastMap", "numbers", cast_to=to, map_form=form, max_map=6)
    yield g.case("old_encoders")


def strings() -> Iterator[Case]:
    a, numerals = np.array([["a b  c", "Ünï"], ["", " x,,y "]]), np.array(["1", "-2.5e1", "INF", "NaN"])
    g = Graph(a=a, b=np.array(["Ünï", "a b  c"]), numerals=numerals, x=floats(0.1, 1e10, -np.inf, np.nan, 3))
    joined = g.add("StringConcat", "a", "b")
    is_equal = g.add("Equal", joined, g.add("Constant", value_string="Ünï"))
    both = g.add("Concat", g.add("Where", is_equal, "a", "b"), g.add("Transpose", g.add("Identity", "a")), axis=1)
    flat = g.add("Reshape", both, g.add("Constant", value_ints=[-1]))
    g.add("Gather", flat, g.add("Constant", value_ints=[7, 1]))
    g.add("Cast", g.add("Shape", both), to=TensorProto.STRING)
    g.add("Cast", "x", to=TensorProto.STRING)
    g.add("Cast", "numerals", to=TensorProto.FLOAT)
    g.add("Cast", g.add("Constant", value_strings=["12", "-7"]), to=TensorProto.INT64)
    g.add("RegexFullMatch", "a", pattern=r"a|a.*c|\pL+")
    g.add("SequenceConstruct", "a", "b")
    options: dict[str, Any]
    for options in ({}, {"maxsplit": 1}, {"delimiter": ","}, {"delimiter": " ", "maxsplit": 2}):
        g.add("StringSplit", "a", outputs=2, **options)
    for options in ({"tokenexp": r"\w+"}, {"tokenexp": "."}, {"separators": [" ", ","]}):
        g.add("com.microsoft.Tokenizer", "a", mark=len(g.nodes) % 2, mincharnum=1, pad_value="#", **options)
    yield g.case("strings")
    items = np.array([[1, 1, 3, 3, 3, 7], [8, 6, 7, 5, 6, 8]])
    g = Graph(items=items, row=items[1])
    pool: dict[str, Any] = {"pool_int64s": [3, 5, 7, 5, 6, 8, 7, 6, 7, 3, 3, 7], "ngram_counts": [0, 3, 9]}
    pool["ngram_indexes"] = [6, 5, 4, 0, 1, 2, 3]
    for name, (mode, shortest, skips) in product(g.inputs, [("TF", 1, 0), ("IDF", 2, 1), ("TFIDF", 1, 5)]):
        lengths = {"min_gram_length": shortest, "max_gram_length": 3, "max_skip_count": skips}
        g.add("TfIdfVectorizer", name, mode=mode, weights=[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0], **lengths, **pool)
    yield g.case("ngrams")


def sequences() -> Case:
    g = Graph(items=[floats(1, 2), floats(3)], x=floats(4, 5, 6))
    g.add("ConcatFromSequence", g.add("SequenceInsert", "items", g.add("Neg", "x")), axis=0)
    g.add("OptionalHasElement", g.add("Optional", "x"))
    return g.case("sequences", {"items": [], "x": floats(1)})


def cases() -> Iterator[Case]:
    rng = np.random.default_rng(0)
    yield from [tree_regressors(rng), *tree_classifiers(rng), tree_ensembles(rng), linear_models(rng), svms(rng)]
    yield from [preprocessing(), *encoders(), *strings(), sequences()]
