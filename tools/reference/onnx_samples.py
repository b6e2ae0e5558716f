"""Write the tiny ONNX models that the command is tested with."""

from pathlib import Path

import onnx.parser

HEADER = '<ir_version: 10, opset_import: ["": 18, "org.example": 1{}], metadata_props: ["purpose": "tests"]>\n'
SAMPLES = {
    "cmd/tenon/testdata/affine.onnx": """
        affine (float[batch, 2] x, float[3] bias) => (float[batch, 3] y, int64[batch] best)
        <float[2, 3] w = {1, 2, 3, 4, 5, 6}> {
            p = MatMul(x, w)
            y = Add(p, bias)
            best = ArgMax<axis=1, keepdims=0>(y)
        }""",
    "cmd/tenon/testdata/lookup.onnx": """
        lookup (int64[batch, length] ids, float[batch, length, 2] x) => (float[batch, length, 2] y)
        <float[1, 2] table = {1, 2}, float[2, 2] w = {1, 2, 3, 4}> {
            [find] rows = Gather(table, ids)
            [a_name_that_tests_replace_with_another_as_long] p = MatMul(x, w)
            [weigh] s = Softmax(p)
            [mix] q = MatMul(s, w)
            [join] y = Sum(q, rows, x)
        }""",
    "cmd/tenon/testdata/classical.onnx": """
        classical (string[rows, 2] words, map(string, float) counts, seq(float[]) items)
        => (string[rows] label, seq(map(string, float)) scores, float[1, 2] row, seq(float[]) longer) {
            x = ai.onnx.ml.LabelEncoder<keys_strings=["é", "yes"], values_floats=[1.0, 2.0]>(words)
            label, table = ai.onnx.ml.LinearClassifier<
                classlabels_strings=["left", "right"], coefficients=[1.0, 0.0, 0.0, 1.0], intercepts=[0.0, 0.5]>(x)
            scores = ai.onnx.ml.ZipMap<classlabels_strings=["left", "right"]>(table)
            row = ai.onnx.ml.DictVectorizer<string_vocabulary=["a", "b"]>(counts)
            longer = SequenceInsert(items, row)
        }""",
    "cmd/tenon/testdata/unsupported.onnx": """
        unsupported (float[2] x) => (float[2] y) <float[2] w = {1, 2}> {
            p = org.example.Knead(x, w)
            y = org.example.Bake(p)
        }""",
}

if __name__ == "__main__":
    for name, text in SAMPLES.items():
        header = HEADER.format(', "ai.onnx.ml": 3' if "ai.onnx.ml" in text else "")
        Path(__file__).parents[2].joinpath(name).write_bytes(onnx.parser.parse_model(header + text).SerializeToString())
