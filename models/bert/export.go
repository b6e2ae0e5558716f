package bert

import (
	"context"
	"slices"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/onnx"
)

// Export writes the model as an ONNX file for any batch size and length, with the names that transformers uses.
// To export fine-tuned weights, load the model with [Options.Weights].
//
// The inputs are input_ids, attention_mask and, if the model tells segments apart, token_type_ids. Each is
// {batch, seq} of I64. Padding goes at the end, and a mask with a 1 after a 0 fails the run.
// A model with a head gives logits, or start_logits and end_logits for answers. Any other gives
// last_hidden_state and sentence_embedding, which are [Output.States] and [Output.Vectors].
func (m *Model) Export(ctx context.Context, path string) error {
	row := tenon.Zeros(tenon.I64, 1, 1).Named(Batch, Seq)
	example := map[string]tenon.Tensor{"input_ids": row, "attention_mask": row}
	if m.config.Segments > 1 {
		example["token_type_ids"] = row
	}
	options := onnx.ExportOptions{Varying: []onnx.VaryingAxis{{Axis: Batch}, {Axis: Seq, Max: m.MaxTokens()}}}
	return onnx.Export(ctx, path, tenon.Compile(m.exported), example, options)
}

func (m *Model) exported(in map[string]tenon.Tensor) map[string]tenon.Tensor {
	out := m.Apply(nil, Input{in["input_ids"], in["token_type_ids"], maskedLengths(in["attention_mask"])}, nil)
	switch {
	case absent(out.Logits):
		return map[string]tenon.Tensor{"last_hidden_state": out.States, "sentence_embedding": out.Vectors}
	case slices.Contains(m.Tasks(), "answer"):
		start, end := out.Logits.Index(Class, 0), out.Logits.Index(Class, 1)
		return map[string]tenon.Tensor{"start_logits": start, "end_logits": end}
	}
	return map[string]tenon.Tensor{"logits": out.Logits}
}

// maskedLengths counts each row's tokens. A row whose padding is not all at its end gets a length that is out of range.
func maskedLengths(mask tenon.Tensor) tenon.Tensor {
	isToken := mask.Cast(tenon.Bool)
	lengths := isToken.Cast(tenon.I64).Sum(Seq)
	expected := tenon.Iota(mask.SymbolicShape(), Seq).Less(lengths)
	misplaced := isToken.Xor(expected).Cast(tenon.I64).Sum(Seq)
	return lengths.Add(tenon.Zeros(tenon.I64, 1).Take(0, misplaced))
}
